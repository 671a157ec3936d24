import pytest

from tests.servers import mlflow_server, postgres, store_uri, webhook  # noqa: F401
from tests.service.sites import Site


@pytest.fixture
def site(tmp_path, store_uri, house_baseline):  # noqa: F811
    return Site(tmp_path, store_uri, house_baseline)
