"""A store is never migrated, and one that cannot keep the guarantees is refused."""

import shutil

import pytest
import sqlalchemy as sa
from alembic import command
from mlflow.store.db.utils import _get_alembic_config
from mlflow.store.tracking.dbmodels.initial_models import Base

import drift_monitor as dm
from drift_monitor.cli.app import invoke
from tests.servers import postgres  # noqa: F401

#: The head of MLflow 2.22's own migrations.
OLD_SCHEMA = "0584bdc529eb"


def make_old(uri):
    engine = sa.create_engine(uri, poolclass=sa.NullPool)
    Base.metadata.create_all(engine)
    config = _get_alembic_config(uri)
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, OLD_SCHEMA)


def tables(uri):
    return sorted(sa.inspect(sa.create_engine(uri, poolclass=sa.NullPool)).get_table_names())


@pytest.fixture(scope="module")
def old_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("old") / "mlflow.db"
    make_old(f"sqlite:///{path}")
    return path


@pytest.mark.parametrize(
    "arguments",
    [
        "status --name m",
        "history --name m",
        "set-baseline b.npz --name m",
        "check rows.csv --baseline models:/m@live",
        "check rows.csv --baseline runs:/0123",
        "validate m.yaml",
        "run m.yaml --once",
    ],
)
def test_no_command_migrates_an_old_database(
    old_file, baseline, tmp_path, monkeypatch, capsys, arguments
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(old_file, "mlflow.db")
    baseline.save("b.npz")
    (tmp_path / "m.yaml").write_text("monitors: [{name: m, source: {files: '*.csv'}}]")
    assert invoke([*arguments.split(), "--tracking-uri", "sqlite:///mlflow.db"]) == 1
    assert "mlflow db upgrade" in "".join(capsys.readouterr())
    assert (tmp_path / "mlflow.db").read_bytes() == old_file.read_bytes()


def test_an_old_registry_is_not_migrated(old_file, monitor, store_uri, tmp_path, monkeypatch):
    registry = shutil.copy(old_file, tmp_path / "registry.db")
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", f"sqlite:///{registry}")
    with pytest.raises(dm.StoreError, match=OLD_SCHEMA):
        dm.resolve_baseline("models:/m@live", store_uri)
    assert registry.read_bytes() == old_file.read_bytes()
    assert dm.Monitor("m", store_uri).exists()  # It needs no registry.


def new_database(server, name):
    engine = sa.create_engine(server, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    return sa.make_url(server).set(database=name).render_as_string()


def test_an_old_postgres_database_is_not_migrated(postgres, baseline):  # noqa: F811
    uri = new_database(postgres, "old")
    make_old(uri)
    before = tables(uri)
    with pytest.raises(dm.StoreError, match=OLD_SCHEMA):
        dm.Monitor("m", uri).set_baseline(baseline)
    assert tables(uri) == before
