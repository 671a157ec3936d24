"""Settings and data that all tests share."""

import os

import pytest
from hypothesis import settings

from tests.samples import houses

os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def house_baseline():
    import drift_monitor as dm

    return dm.fit(houses(3000), target="price")
