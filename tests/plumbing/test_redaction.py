"""Credentials stay out of names and messages."""

import pytest

from drift_monitor.plumbing.redaction import redact, scrub


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://key:a/b@c+d@bucket/a.csv", "s3://bucket/a.csv"),
        ("https://token@host/a.csv", "https://host/a.csv"),
        ("https://host:8000/a@2.csv?user=a@b&token=t", "https://host:8000/a@2.csv"),
        ("data/a@b?.csv", "data/a@b?.csv"),
    ],
)
def test_redaction(url, shown):
    assert redact(url) == shown


@pytest.mark.parametrize(
    ("text", "uris", "expected"),
    [
        ("at http://ann:p@ss@host:80/x, bye", [], "at http://host:80/x, bye"),
        ("at http://ann:p@s?s@host/x", [], "at http://host/x"),
        ("at http://to#ken@host/x", [], "at http://host/x"),
        ("at http://ann:p/ss@host/x", [], "at http://host/x"),
        ("http://host:80/a@b models:/m@live", [], "http://host:80/a@b models:/m@live"),
        ("s3://b/k?X-Amz-Signature=abc&v=1", [], "s3://b/k?X-Amz-Signature=***&v=1"),
        ("password 'p@ss' refused", ["db://ann:p%40ss@host"], "password '***' refused"),
        ("db://ann:a b@host is down", ["db://ann:a b@host"], "db://host is down"),
    ],
)
def test_scrub(text, uris, expected):
    assert scrub(text, *uris) == expected
