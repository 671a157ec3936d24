"""Fixtures that several kinds of source share."""

from tests.sources.s3 import bucket, endpoint  # noqa: F401
