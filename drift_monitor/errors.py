"""The errors that users are expected to meet. Each message says what to do next."""

import traceback
from collections.abc import Iterator


class InputError(ValueError):
    """The data, an option or a configuration file cannot be used as given."""


class UnendedRowError(InputError):
    """A row of a text file has no end, as when its writer has not yet closed a quote."""


class StoreError(RuntimeError):
    """The MLflow store or a data source is unreachable, damaged or of a newer format."""


_EXTRAS = {
    "great_expectations": "gx",
    "pyspark": "spark",
    "s3fs": "s3",
    "psycopg": "postgres",
    "deltalake": "delta",
}


def with_install_command(error: BaseException, text: str | None = None) -> str:
    """Return the text of a failed import, and how to install the package if an extra has it.

    `text` stands in for the error's own, for a caller that has removed secrets from it.
    """
    text = str(error) if text is None else text
    for module in _failed_modules(error):
        if extra := _EXTRAS.get(module.partition(".")[0]):
            return (
                f'{text.rstrip(".")}. Run pip install ".[{extra}]" in the drift-monitor checkout, '
                f'or pip install "mlflow-drift-monitor[{extra}] @ git+URL" with its git URL.'
            )
    return text


def _failed_modules(error: BaseException | None) -> Iterator[str]:
    """Yield the modules that could not be imported. fsspec wraps such an error in its own."""
    while isinstance(error, ImportError):
        # Without a name, a package has itself given up, as psycopg does without its binary part.
        raisers = [frame.f_globals for frame, _ in traceback.walk_tb(error.__traceback__)][-1:]
        yield from [error.name] if error.name else (one.get("__name__", "") for one in raisers)
        error = error.__cause__
