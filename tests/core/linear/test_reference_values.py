"""The fit against R's sandwich package, NIST's certified values and statsmodels."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import drift_monitor as dm
from tests.samples import OUTSIDE, houses, severities

SANDWICH = Path(__file__).parents[2] / "data" / "sandwich"
CASES = json.loads((SANDWICH / "expected.json").read_text())["cases"]
COVARIANCES = [
    (case, fit, kind)
    for case in CASES
    for fit in ("ols", "wls")
    for kind in CASES[case][fit]["covariances"]
]
NIST = OUTSIDE / "reference" / "nist"
NIST_SETS = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST_SETS += [f"Wampler{i}" for i in range(1, 6)]


@pytest.mark.parametrize(("name", "fit", "kind"), COVARIANCES)
def test_covariance_matches_r(name, fit, kind):
    case = CASES[name]
    target, terms = case["formula"].split(" ~ ")
    options = {"covariance": kind, "weights": "weight" if fit == "wls" else None}
    if kind.startswith("CL_"):
        adjust = "unadjusted" not in kind
        options |= {"covariance": kind[3:6], "cluster": case["cluster"], "cluster_adjust": adjust}
    if kind == "NeweyWest":
        options["lags"] = case["lag"]
    train, production = (
        SANDWICH / f"{case['data']}_{part}.csv" for part in ("train", "production")
    )
    baseline = dm.fit(train, target, features=terms.split(" + "), **options)

    expected = case[fit]["covariances"][kind]
    errors = np.sqrt(np.diag(expected["vcov"]))
    assert_allclose(baseline.coefficients, case[fit]["coefficients"], rtol=1e-9)
    assert_allclose(baseline.standard_errors, errors, rtol=1e-9)
    scale = np.outer(errors, errors)
    assert_allclose(baseline.covariance / scale, expected["vcov"] / scale, rtol=0, atol=1e-9)
    ols = baseline.check(production).ols
    assert ols.sigma2 == pytest.approx(case[fit]["sigma2"], rel=1e-9)
    assert ols.estimation_error == pytest.approx(expected["mean_xVx"], rel=1e-9)
    if kind == "const":
        assert ols.gaussian_mse == pytest.approx(ols.sigma2 + expected["mean_xVx"], rel=1e-9)


def nist(name):
    if not NIST.exists():
        pytest.skip("NIST's reference sets are not beside the checkout")
    certified = json.loads((NIST / "certified.json").read_text())[name]
    frame = pd.read_csv(NIST / f"{name}.csv", dtype=str).map(float)
    for power in range(2, (certified["degree"] or 1) + 1):
        frame[f"x{power}"] = frame.x1**power
    return frame, certified


@pytest.mark.parametrize("name", NIST_SETS)
def test_coefficients_match_nist_to_six_digits(name):
    frame, certified = nist(name)
    options = {"rank_tolerance": 1e-13} if name == "Filip" else {}
    baseline = dm.fit(frame, "y", intercept=certified["intercept"], covariance="const", **options)
    assert_allclose(baseline.coefficients, np.array(certified["coefficients"], float), rtol=1e-6)
    errors = np.array(certified["standard_deviations"], float)
    assert_allclose(baseline.standard_errors, errors, rtol=1e-6, atol=0 if errors.any() else 1e-6)
    own = baseline.check(frame)
    assert own.ols.leverage == pytest.approx(len(errors), rel=1e-6)
    assert own.rank.production == own.rank.training == len(errors)


def test_filip_is_rank_deficient_by_default():
    frame, _ = nist("Filip")
    own = dm.fit(frame, "y").check(frame)
    assert own.rank.training < own.rank.columns
    assert severities(own)["rank_deficient_training"] == "info"
    assert not own.ols.unbounded


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"covariance": "HC3"}, {"cov_type": "HC3"}),
        ({"covariance": "newey-west", "lags": 7}, {"cov_type": "HAC", "cov_kwds": {"maxlags": 7}}),
        ({"covariance": "cluster", "cluster": "street"}, {"cov_type": "cluster"}),
    ],
)
@pytest.mark.parametrize("intercept", [True, False])
def test_many_blocks_match_statsmodels(ours, theirs, intercept):
    frame = houses(15_000)
    frame["street"] = np.random.default_rng(1).integers(0, 300, len(frame))
    frame["garden"] = frame.garden.astype(float)
    if "cluster" in ours:
        theirs = theirs | {"cov_kwds": {"groups": frame.street}}
    features = ["city", "area", "rooms", "garden", "age"]
    expected = smf.ols(f"price ~ {int(intercept)} + {' + '.join(features)}", frame).fit(**theirs)
    baseline = dm.fit(frame, "price", features=features, intercept=intercept, **ours)

    assert_allclose(baseline.coefficients, expected.params, rtol=1e-9)
    assert_allclose(baseline.standard_errors, expected.bse, rtol=1e-9)
    x, n = expected.model.exog, len(frame)
    assert_allclose(baseline.omega, x.T @ x / n, rtol=1e-9, atol=1e-12)
    sandwich = x.T @ x @ expected.cov_params().to_numpy() @ x.T @ x / n
    assert_allclose(baseline.m, sandwich, rtol=1e-8, atol=1e-7)
    summary = baseline.summarize(frame[:9000])
    assert_allclose(baseline.production_omega(summary), x[:9000].T @ x[:9000] / 9000, atol=1e-9)


def test_training_mse_is_what_leaving_each_row_out_gives():
    frame = houses(40).drop(columns="city").astype(float)
    frame["w"] = np.random.default_rng(0).uniform(1, 50, 40)
    x = np.column_stack([np.ones(40), frame[["area", "rooms", "garden", "age"]]])
    y, root = frame.price.to_numpy(), np.sqrt(frame.w.to_numpy())
    errors = []
    for i in range(40):
        rest = np.arange(40) != i
        errors.append(y[i] - x[i] @ np.linalg.lstsq((x * root[:, None])[rest], (y * root)[rest])[0])
    baseline = dm.fit(frame, "price", weights="w")
    assert baseline.training_mse == pytest.approx(np.mean(np.square(errors)), rel=1e-9)
    assert_allclose(baseline.omega, (x.T * root**2) @ x / 40, rtol=1e-9)
