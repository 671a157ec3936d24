"""A store is never migrated, and one that cannot keep the guarantees is refused."""

import shutil
import subprocess
import sys

import pytest
import sqlalchemy as sa
from alembic import command
from mlflow.store.db.utils import _get_alembic_config
from mlflow.store.tracking.dbmodels.initial_models import Base

import drift_monitor as dm
from drift_monitor.cli.app import invoke
from drift_monitor.storage.tracking.store import Store
from tests.monitors import assert_omega, rows
from tests.servers import MlflowServer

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


def test_an_old_postgres_database_is_not_migrated(postgres, baseline):
    uri = new_database(postgres, "old")
    make_old(uri)
    before = tables(uri)
    with pytest.raises(dm.StoreError, match=OLD_SCHEMA):
        dm.Monitor("m", uri).set_baseline(baseline)
    assert tables(uri) == before


def test_a_server_on_the_file_store_is_only_read_until_it_is_migrated(
    baseline, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    server = MlflowServer(tmp_path, backend=str(tmp_path / "mlruns"))
    with server:
        with monkeypatch.context() as unguarded:  # As a release that did not look would write.
            unguarded.setattr(Store, "require_atomic_claims", lambda _: None)
            dm.Monitor("m", server.url).set_baseline(baseline)
            dm.Monitor("m", server.url).ingest(rows(1))
        files = sorted(tmp_path.rglob("*"))
        monitor = dm.Monitor("m", server.url)
        assert monitor.status().batches == 1
        with pytest.raises(dm.StoreError, match="mlflow migrate-filestore"):
            monitor.ingest(rows(2))
        with pytest.raises(dm.StoreError, match="mlflow migrate-filestore"):
            dm.Monitor("new", server.url).set_baseline(baseline)
        assert sorted(tmp_path.rglob("*")) == files
        config = tmp_path / "m.yaml"
        config.write_text("monitors: [{name: m, source: {files: '*.csv'}}]")
        assert invoke(["validate", str(config), "--tracking-uri", server.url]) == 1
        assert "plain files" in capsys.readouterr().out

    remedy = "mlflow migrate-filestore --source mlruns --target sqlite:///mlflow.db"
    subprocess.run([sys.executable, "-m", *remedy.split()], cwd=tmp_path, check=True)
    server.backend = "sqlite:///mlflow.db"
    with server:
        monitor.ingest(rows(2))
        assert_omega(dm.Monitor("m", server.url), [rows(1), rows(2)])


def test_a_name_that_mysql_takes_for_another_is_refused(mariadb, baseline, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    uri = new_database(mariadb, "names")
    dm.Monitor("prices", uri).set_baseline(baseline)
    other = dm.fit(rows(5), target="y")
    for name in ("Prices", "prîces"):
        with pytest.raises(dm.InputError, match=r"cannot tell .* from its 'drift-monitor/prices"):
            dm.Monitor(name, uri).set_baseline(other)
        with pytest.raises(dm.InputError, match="cannot tell"):
            dm.Monitor(name, uri).ingest(rows(1))
    status = dm.Monitor("prices", uri).status()
    assert (status.baseline_id, status.batches) == (baseline.id, 0)
