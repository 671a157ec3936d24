"""The errors that users are expected to meet. Each message says what to do next."""

import re


class InputError(ValueError):
    """The data, an option or a configuration file cannot be used as given."""


class StoreError(RuntimeError):
    """The MLflow store or a data source is unreachable, damaged or of a newer format."""


_EXTRAS = {"great_expectations": "gx", "pyspark": "spark", "s3fs": "s3", "psycopg": "postgres"}


def with_install_command(cause: str) -> str:
    """Return the text of a failed import, and how to install the package if an extra has it."""
    for package, extra in _EXTRAS.items():
        if re.search(rf"\b{package}\b", cause):
            return (
                f'{cause.rstrip(".")}. Run pip install ".[{extra}]" in the drift-monitor checkout, '
                f'or pip install "mlflow-drift-monitor[{extra}] @ git+URL" with its git URL.'
            )
    return cause
