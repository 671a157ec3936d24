"""Refusing a database whose schema MLflow would change by opening it.

MLflow migrates a database in place as soon as it misses a table, and the MLflow that wrote the
database can then no longer open it. So its version is read first, over a connection of our own.
"""

from functools import cache

from drift_monitor.errors import StoreError
from drift_monitor.plumbing.redaction import scrub

#: MLflow would keep trying to connect for 100 seconds.
CONNECT_SECONDS = 5


def is_database(uri: str) -> bool:
    """Tell whether MLflow opens ``uri`` with SQLAlchemy, and so may migrate it."""
    return uri.startswith(("sqlite", "postgresql", "mysql", "mssql"))


@cache
def _installed_schema() -> str:
    """Return the installed MLflow's schema. It parses every migration script to find that."""
    from mlflow.store.db.utils import _get_latest_schema_revision

    return str(_get_latest_schema_revision())


def require_current_schema(uri: str) -> None:
    """Raise StoreError unless the database has the installed MLflow's schema, or none of it."""
    from mlflow import __version__
    from mlflow.store.db.utils import _get_schema_version
    from sqlalchemy import NullPool, create_engine, inspect

    limit = {"connect_timeout": CONNECT_SECONDS} if uri.startswith(("postgresql", "mysql")) else {}
    engine = create_engine(uri, poolclass=NullPool, connect_args=limit)
    found = _get_schema_version(engine)
    if found is None and not inspect(engine).has_table("experiments"):
        return
    if found != (wanted := _installed_schema()):
        raise StoreError(
            f"The database {scrub(uri, uri)} has schema {found}, and the installed MLflow "
            f"{__version__} needs {wanted}. It was left as it is. Give the URL of an MLflow server "
            "that runs on it, or another database. If an older MLflow wrote it, you can instead "
            "back it up and run `mlflow db upgrade URI`, after which that MLflow cannot open it. "
            "If a newer one did, upgrade MLflow here."
        )
