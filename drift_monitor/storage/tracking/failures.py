"""Saying why a call to MLflow failed, from the kinds of the errors that led up to it."""

from __future__ import annotations

from collections.abc import Iterator

from drift_monitor.errors import with_install_command
from drift_monitor.plumbing.redaction import scrub

MISSING, INVALID = "RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"
UNAUTHENTICATED, FORBIDDEN = "UNAUTHENTICATED", "PERMISSION_DENIED"
_CREDENTIALS = (
    "set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN, to "
    "credentials that it accepts."
)
_LONGEST_CAUSE = 400


def error_code(error: BaseException) -> str | None:
    """Return the code of an MLflow exception or of an HTTP refusal, or None for any other."""
    status = getattr(getattr(error, "response", None), "status_code", None)
    return getattr(error, "error_code", {401: UNAUTHENTICATED, 403: FORBIDDEN}.get(status or 0))


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """Yield an error, and then each that it was raised from."""
    while error is not None:
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def is_timeout(error: BaseException) -> bool:
    return any(isinstance(cause, TimeoutError) for cause in _chain(error))


def describe(error: Exception, uri: str) -> str:
    """Cut a nest of retry errors or an SQL dump down to its cause, and say what to do."""
    if isinstance(error, ImportError):
        return with_install_command(error, scrub(str(error), uri))
    causes = list(_chain(error))
    if error_code(error) == UNAUTHENTICATED:
        return f"the server refuses access: {_CREDENTIALS}"
    if error_code(error) == FORBIDDEN:
        return (
            "the server refuses access. If it does not know this host name, add the name and its "
            f"port to its --allowed-hosts. Otherwise {_CREDENTIALS}"
        )
    system = (c for c in causes if isinstance(c, TimeoutError) or getattr(c, "errno", None))
    drivers = (c.orig for c in causes if hasattr(c, "orig"))
    root = next(system, None) or next(drivers, None) or error
    text = scrub(str(root) or type(root).__name__, uri)
    cause = " ".join(text.split())[:_LONGEST_CAUSE].rstrip(".: ")
    return f"{cause}. Check that the store is running, reachable and has space, then try again."
