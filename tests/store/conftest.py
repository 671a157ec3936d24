import pytest

import drift_monitor as dm
from drift_monitor.service import courier
from drift_monitor.tracking.store import Folder
from tests.servers import mlflow_server, store_uri, webhook  # noqa: F401
from tests.store.data import rows


@pytest.fixture(scope="session")
def baseline():
    return dm.fit(rows(0, 3000), target="y")


@pytest.fixture
def monitor(store_uri, baseline):  # noqa: F811
    monitor = dm.Monitor("m", store_uri, window=3)
    monitor.set_baseline(baseline)
    return monitor


@pytest.fixture
def alerting(store_uri, baseline, webhook, monkeypatch):  # noqa: F811
    """A monitor whose writes wait for their alerts, however busy the machine is."""
    monkeypatch.setattr("drift_monitor.service.monitor.core.PROMPT_SECONDS", 60)
    monkeypatch.setattr(courier, "PROMPT_SECONDS", 60)
    monitor = dm.Monitor("m", store_uri, alerts=[webhook.url])
    monitor.set_baseline(baseline)
    return monitor


@pytest.fixture
def reads(monkeypatch):
    """The paths of the artifacts that are read."""
    paths, read = [], Folder.read
    monkeypatch.setattr(Folder, "read", lambda self, path: paths.append(path) or read(self, path))
    return paths


@pytest.fixture
def small_pages(monkeypatch):
    """Shrink the ledger's pages and the index's tail, so that a dozen batches fill several."""
    for module in ("tracking.ledger", "tracking.sums", "tracking.journal", "service.courier"):
        monkeypatch.setattr(f"drift_monitor.{module}.PAGE", 4)
    monkeypatch.setattr("drift_monitor.tracking.index.TAIL", 5)
