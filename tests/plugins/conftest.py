import os

import pytest

from tests.plugins.common import BATCH, LABELLED, TRAIN
from tests.servers import fresh_store


@pytest.fixture
def project(tmp_path, monkeypatch, house_baseline):
    """A working directory with the manual's files, and an MLflow store of its own."""
    import mlflow
    from mlflow.tracking import fluent

    monkeypatch.chdir(tmp_path)
    for name, frame in {"train": TRAIN, "batch": BATCH, "labelled": LABELLED}.items():
        frame.to_parquet(f"{name}.parquet")
    house_baseline.save("prices.npz")
    before = dict(os.environ)
    mlflow.set_tracking_uri(fresh_store(tmp_path / "store"))  # It sets the variable too.
    monkeypatch.setattr(fluent, "_active_experiment_id", None)
    yield tmp_path
    mlflow.set_tracking_uri(None)
    os.environ.clear()
    os.environ.update(before)
