"""`validate` finds what would make a tick fail, and records nothing."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import drift_monitor as dm
from drift_monitor.daemon.validation import validate
from tests.samples import houses
from tests.servers import free_port
from tests.sites import rows
from tests.sources.sql.test_source import Database


def failures(site, **options):
    return {one.subject: one.message for one in validate(site.config, **options) if not one.ok}


def test_a_good_configuration_passes_and_sends_only_when_asked(site, webhook):
    site.configure(alerts=[webhook.url], labels={"files": "incoming"}, segments="city")
    site.write("a.csv", houses(50))
    assert failures(site) == {}
    assert webhook.messages == []
    assert failures(site, send_test=True) == {}
    assert webhook.messages[0]["title"].startswith("[TEST]")
    assert len(site.monitor.history()) == 1
    webhook.status = 500
    assert list(failures(site, send_test=True)) == ["alerts[0] (json)"]


@pytest.mark.parametrize(
    ("settings", "subject", "cause"),
    [
        ({"source": {"files": "elsewhere/*.csv"}}, "source", "does not exist"),
        ({"source": {"files": "incoming", "split": {"column": "when"}}}, "source", "'when'"),
        ({"segments": "region"}, "source", "'region'"),
        ({"labels": {"files": "incoming"}}, "label source", "'price'"),
        ({"name": "absent"}, "baseline", "no monitor 'absent'"),
        ({"follow": "models:/absent@live"}, "baseline", "models:/absent@live"),
    ],
)
def test_each_mistake_is_named(site, settings, subject, cause):
    site.configure(**settings)
    site.write("a.csv", rows(50))
    found = failures(site)
    assert list(found) == [subject]
    assert cause in found[subject]


def test_a_query_must_give_the_features(site, tmp_path):
    database = Database(f"sqlite:///{tmp_path}/rows.db")
    site.configure(database.source("id"))
    assert failures(site) == {}
    query = f"SELECT id, area, city, rooms, garden FROM {database.table.name}"
    site.configure({"sql": database.url, "query": query, "cursor": "id"})
    assert "'age'" in failures(site)["source"]


def test_a_baseline_that_needs_its_model_blames_no_file(site):
    train = houses(300)[["area", "age", "price"]]
    model = make_pipeline(FunctionTransformer(np.sqrt), LinearRegression())
    model.fit(train[["area", "age"]], train.price)
    site.monitor.set_baseline(dm.fit(train, target="price", model=model))
    site.write("a.csv", rows(50))
    assert "load_model" in failures(site)["baseline"]
    site.tick()
    assert [failure.kind for failure in site.failures] == ["input"]


def test_no_secret_from_the_environment_is_shown(site, monkeypatch):
    monkeypatch.setenv("PASSWORD", "hunter2")
    address = f"ann:${{PASSWORD}}@127.0.0.1:{free_port()}"
    site.configure(
        {"sql": f"postgresql+psycopg://{address}/rows", "table": "t", "cursor": "id"},
        alerts=[f"json://{address}/${{PASSWORD}}"],
        top={"tracking_uri": f"http://{address}"},
    )
    found = failures(site, send_test=True)
    assert list(found) == ["store", "source", "alerts[0] (json)"]
    assert "hunter2" not in str(found)
