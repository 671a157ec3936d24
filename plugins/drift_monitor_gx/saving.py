"""What may be saved in a context, which keeps every field as plain text."""

import os
import re

from drift_monitor.plumbing.redaction import scrub


def saved_baseline(source: object) -> str:
    # Nothing reads a baseline from a URL, and one may hold a password or a signature.
    if not isinstance(source, str | os.PathLike) or "://" in os.fsdecode(source):
        raise ValueError(
            "A suite is saved as text, so baseline must be a file, a runs:/ or models:/ URI or a "
            "monitor's name. Write a Baseline to a file with its save method."
        )
    return os.fsdecode(source)


def saved_uri(uri: str | None) -> str | None:
    if uri is not None and scrub(uri, uri) != uri:
        raise ValueError(
            "tracking_uri holds credentials, and would be saved as plain text. Leave it out, and "
            "set MLFLOW_TRACKING_URI."
        )
    return uri


def saved_alert(url: str) -> str:
    if not re.fullmatch(r"\$\{\w+\}", url):
        raise ValueError(
            "An alert URL is a secret, and would be saved as plain text. Put it in an environment "
            "or configuration variable, and write ${NAME} here."
        )
    return url
