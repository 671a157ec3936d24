"""A metric that is only listed in the catalogue reaches every result and every stored form."""

import json

import numpy as np
import pytest

import drift_monitor as dm
from drift_monitor.analysis.codecs.assessments import decode_assessment, encode_assessment
from drift_monitor.core.families import Gaussian
from drift_monitor.core.metrics import catalogue
from drift_monitor.core.metrics.estimate import flatten
from drift_monitor.core.metrics.metric import Metric
from tests.worlds import rows, truth

NORMAL_MAE = (2 / np.pi) ** 0.5


class NormalAbsoluteError(Metric):
    name = "absolute"
    families = (Gaussian,)

    def observed(self, y, residuals):
        return np.array([np.abs(residuals).sum()])

    def realised(self, means):
        return float(means[0])

    def expected(self, rows, weights):
        return np.array([np.sqrt(rows.parts.sum(axis=0)) @ weights])

    def projected(self, means, unit):
        return NORMAL_MAE * float(means[0]) * unit**0.5

    def interval(self, projected, reach):
        return projected / reach**0.5, projected * reach**0.5


def add_metric(monkeypatch):
    monkeypatch.setattr(catalogue, "METRICS", (*catalogue.METRICS, NormalAbsoluteError()))


def test_the_mse_is_a_metric_and_keeps_its_own_keys():
    baseline, batch = dm.fit(rows("uneven", 2000, 0), "y"), rows("uneven", 500, 1, shift=1.0)
    check, review = baseline.check(batch).to_dict(), baseline.review_labels(batch).to_dict()
    mse = {
        "reference": baseline.training_mse,
        "projected": check["projected_mse"],
        "interval": check["interval"],
    }
    assert check["metrics"]["mse"] == mse
    assert review["metrics"]["mse"] == mse | {"realised": pytest.approx(truth(baseline, batch))}
    nothing = baseline.check(batch[:0]).to_dict()["metrics"]["mse"]
    assert nothing == mse | {"projected": None, "interval": None}


def test_a_new_metric_is_fitted_stored_merged_projected_and_realised(monkeypatch):
    add_metric(monkeypatch)
    baseline = dm.Baseline.from_bytes(dm.fit(rows("linear", 4000, 0, noise=3), "y").to_bytes())
    batch = rows("linear", 4000, 1, noise=6)
    halves = (baseline.summarize(half).to_bytes() for half in (batch[:2000], batch[2000:]))
    result = baseline.assess(sum(map(dm.Summary.from_bytes, halves)))
    assert decode_assessment(json.loads(json.dumps(encode_assessment(result)))) == result
    assert result.metrics["absolute"].projected == pytest.approx(3 * NORMAL_MAE, rel=0.05)
    figures = {f.name: f.value for f in flatten(baseline.review_labels(batch).metrics)}
    assert figures["training_absolute"] == pytest.approx(3 * NORMAL_MAE, rel=0.05)
    assert figures["realised_absolute"] == pytest.approx(6 * NORMAL_MAE, rel=0.05)
    assert figures["interval_low_absolute"] < 3 * NORMAL_MAE < figures["interval_high_absolute"]


def test_what_was_summed_before_a_metric_existed_gives_no_figure_for_it(monkeypatch):
    train, batch = rows("linear", 500, 0), rows("linear", 100, 1)
    older = dm.fit(train, "y")
    with monkeypatch.context() as patch:
        add_metric(patch)
        newer = dm.fit(train, "y")
    before = newer.summarize(batch)
    add_metric(monkeypatch)
    assert "absolute" not in older.review_labels(batch).metrics
    assert newer.assess(before + newer.summarize(batch)).metrics["absolute"].projected is None
