"""Keeps the credentials in a URL out of names and error messages."""

import contextlib
import re
from collections.abc import Iterator
from urllib.parse import unquote

from drift_monitor.errors import InputError, StoreError

URL = re.compile(r"[A-Za-z][\w+.-]+(://|::)")
# What follows a colon and is not a port is a password, and may hold any character.
_USER = re.compile(r"://(?:[^/:@]*:(?!\d+(?:[/?#]|$))(?:[^?]*@|.*?@)|[^/?#]*@)", re.S)


def redact(location: str) -> str:
    """Return a path or URL without its user, password, query and fragment.

    >>> redact("https://ann:s3cret@example.org/a.csv?token=t")
    'https://example.org/a.csv'
    """
    if not URL.match(location):
        return location
    return re.sub(r"(?s)[?#].*", "", _USER.sub("://", location))


@contextlib.contextmanager
def explained(name: str, location: str | None) -> Iterator[None]:
    """Turn a failure to reach a file into an error that holds no credentials."""
    try:
        yield
    except InputError:
        raise
    except ImportError as error:
        remedy = scrub(error, location)
        if re.search(r"\bs3a?://", location or ""):
            remedy = 'run pip install ".[s3]" in the drift-monitor checkout.'
        raise InputError(f"{name} needs a package that is not installed: {remedy}") from None
    except Exception as error:
        # fsspec reports a web server that is down as a missing file.
        cause = error.__cause__ if isinstance(error.__cause__, OSError) else error
        if isinstance(cause, FileNotFoundError | NotADirectoryError):
            raise InputError(f"{name}: no such file or folder.") from None
        users = isinstance(error, ValueError) or (location is None and type(error) is not OSError)
        kind = InputError if users else StoreError
        raise kind(f"{name} cannot be read: {scrub(cause, location)}") from None


def scrub(error: BaseException, location: str | None) -> str:
    """Return an error's first line, without the secrets that `location` holds."""
    text = str(error).strip() or type(error).__name__
    if location is not None:
        text = re.sub(r"[\w+.-]+://\S+", lambda url: redact(url[0]), text)
        shown = redact(location)
        for secret in sorted(re.findall(r"[^:@?&=#/'{}, ]{3,}", location), key=len, reverse=True):
            if secret not in shown:
                spellings = f"{re.escape(secret)}|{re.escape(unquote(secret))}"
                text = re.sub(rf"(?<![^\W_])({spellings})(?![^\W_])", "…", text)
    return text.splitlines()[0][:300]
