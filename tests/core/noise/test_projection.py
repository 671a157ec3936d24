"""The projection against simulations whose true error is known."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import drift_monitor as dm
from benchmarks.accuracy.causes import planted
from tests.samples import houses, severities
from tests.worlds import rows, truth


@cache
def fitted(world, size=4000):
    return dm.fit(rows(world, size, seed=0), "y")


@pytest.mark.parametrize(
    ("world", "change", "part"),
    [
        ("uneven", {"shift": 1.0}, "noise"),
        ("bent", {"shift": 1.2}, "departure"),
        ("noisy site", {"sites": [0.05] * 5 + [0.75]}, "noise"),
    ],
)
def test_the_projection_follows_the_true_error_and_names_its_part(world, change, part):
    baseline, batch = fitted(world), rows(world, 20_000, seed=1, **change)
    result, real = baseline.check(batch), truth(baseline, batch)
    assert real > 2 * baseline.training_mse
    assert result.projected_mse == pytest.approx(real, rel=0.2)
    assert result.interval[0] < real < result.interval[1]
    assert getattr(result.parts, part) > 0.6 * result.projected_mse
    assert severities(result)["projected_error"] == "alert"
    assert result.causes[0].column == ("site" if "sites" in change else "a")
    assert result.causes[0].share > 0.8


def test_a_linear_model_with_even_noise_gets_the_gaussian_formula_even_far_away():
    result = fitted("linear").check(rows("linear", 2000, seed=1, shift=3.0))
    assert result.projected_mse == pytest.approx(result.ols.gaussian_mse, rel=0.1)
    assert result.parts.estimation == pytest.approx(result.ols.estimation_error, rel=1e-6)


def test_a_bend_that_stops_with_the_data_is_not_carried_far_beyond_it():
    def saturating(seed, low, high):
        rng = np.random.default_rng(seed)
        a, b, z = rng.uniform(low, high, 3000), *rng.normal(size=(2, 3000))
        return pd.DataFrame({"a": a, "b": b, "y": b + 2 * np.minimum(np.abs(a), 1) + z / 2})

    baseline, batch = dm.fit(saturating(0, -1, 1), "y"), saturating(1, 2, 4)
    assert baseline.check(batch).projected_mse == pytest.approx(truth(baseline, batch), rel=0.2)


@pytest.mark.parametrize("world", ["linear", "uneven", "bent"])
def test_the_interval_covers_about_nine_batches_in_ten(world):
    covered = []
    for seed in range(12):
        baseline = dm.fit(rows(world, 1000, seed), "y")
        for number in range(10):
            batch = rows(world, 100, [seed, number + 1])
            low, high = baseline.check(batch).interval
            covered.append(low < truth(baseline, batch) < high)
    assert 0.85 <= np.mean(covered) <= 0.99


def test_the_interval_widens_away_from_training():
    results = [fitted("bent").check(rows("bent", 1000, 1, shift=shift)) for shift in (0, 2, 5)]
    near, middle, far = (result.interval[1] / result.interval[0] for result in results)
    assert near < middle < far
    assert far > 2 * near


def test_a_sample_scores_a_large_batch_within_two_percent_however_it_is_split():
    baseline, batch = fitted("bent"), rows("bent", 150_000, seed=1, shift=1.0)
    every_row = baseline.score_rows(batch).projected_error.mean()
    assert baseline.check(batch).projected_mse == pytest.approx(every_row, rel=0.02)
    parts = sum(baseline.summarize(batch[start::7]) for start in range(7))
    assert baseline.assess(parts).projected_mse == pytest.approx(every_row, rel=0.02)


def test_small_batches_merge_exactly():
    baseline, batch = fitted("bent"), rows("bent", 900, seed=1, shift=1.0)
    merged = baseline.assess(baseline.summarize(batch[:200]) + baseline.summarize(batch[200:]))
    assert merged.interval == pytest.approx(baseline.check(batch).interval, rel=1e-9)


def test_an_outlier_in_the_training_sample_is_weighed_as_in_the_whole_table():
    train = rows("linear", 60_000, seed=0)
    batch = rows("linear", 2000, seed=1)
    for row in range(12):  # Some of these are in the sample, and some are not.
        spoilt = train.assign(y=train.y.mask(train.index == row, 150))
        assert dm.fit(spoilt, "y").check(batch).error_ratio < 1.15


def test_held_out_predictions_are_projected_with_their_own_bias():
    def with_guess(frame):
        return frame.assign(guess=frame.a + frame.b)  # The true slope of a is 2.

    baseline = dm.fit(with_guess(rows("linear", 4000, seed=0)), "y", prediction="guess")
    batch = with_guess(rows("linear", 5000, seed=1, shift=2.0))
    result = baseline.check(batch)
    assert result.projected_mse == pytest.approx(np.mean((batch.y - batch.guess) ** 2), rel=0.1)
    assert result.parts.estimation == 0


def test_thresholds_above_the_cap_on_a_row_can_be_reached():
    result = fitted("bent").check(
        rows("bent", 500, seed=1, shift=30.0), dm.Thresholds(warning=12, alert=15)
    )
    assert severities(result)["projected_error"] == "alert"


def test_autocorrelated_rows_with_uneven_noise_stay_quiet():
    rng = np.random.default_rng(0)
    a = lfilter([0.19**0.5], [1, -0.9], rng.normal(size=64_000))
    frame = pd.DataFrame({"a": a, "y": a + np.exp(a / 2) * rng.normal(size=len(a))})
    baseline = dm.fit(frame[:4000], "y")
    statuses = [baseline.check(frame[at : at + 300]).status for at in range(4000, 64_000, 300)]
    assert statuses.count("alert") <= 2
    assert statuses.count("warning") <= 10


@pytest.mark.parametrize("size", [200, 3000])
def test_an_irrelevant_column_that_moves_far_does_not_alert(size):
    for seed in range(15):
        baseline, batch = dm.fit(rows("uneven", size, seed), "y"), rows("uneven", 300, [seed, 1])
        result = baseline.check(batch.assign(idle=batch.idle + 5))
        assert severities(result).get("projected_error") != "alert"


def test_what_training_never_saw_is_the_unknown_part_and_is_blamed():
    train, batch = (houses(n, n).assign(total=lambda f: f.area + f.age) for n in (3000, 300))
    baseline = dm.fit(train, "price")
    assert baseline.check(batch).parts.unknown < 1e-9 * baseline.training_mse
    new = baseline.check(batch.assign(city=batch.city.mask(batch.index < 60, "Bodø")))
    broken = baseline.check(batch.assign(total=batch.total.to_numpy()[::-1]))
    for result, column in ((new, "city"), (broken, "total")):
        assert result.parts.unknown > 0.2 * baseline.training_mse
        assert result.causes[0].column == column


def test_the_harmful_one_of_two_equal_shifts_is_blamed():
    batch = rows("uneven", 1000, seed=1, shift=1.5)
    result = fitted("uneven").check(batch.assign(b=batch.b + 1.5, idle=batch.idle + 4))
    assert (result.causes[0].column, result.causes[0].share > 0.8) == ("a", True)


@pytest.mark.parametrize("size", [400, 2000])
def test_a_shift_planted_in_one_of_twenty_correlated_columns_is_blamed_first(size):
    first = [causes[:1] == [column] for column, causes in planted(size, shift=2)]
    assert np.mean(first) >= 0.9


def awkward_tables():
    rng = np.random.default_rng(0)
    plain = rows("linear", 200, seed=0)
    wide = pd.DataFrame(rng.normal(size=(1200, 301))).add_prefix("x").rename(columns={"x0": "y"})
    return {
        "two rows": plain[:2],
        "fewer rows than columns": wide[:20],
        "wide": wide,
        "exact fit": plain.assign(y=2 * plain.a - plain.b),
        "constant target": plain.assign(y=3.0),
        "zero target": plain.assign(y=0.0),
        "constant columns": plain.assign(a=1.0, b=0.0, idle=2.0, site="s"),
        "only a category": plain[["site", "y"]],
        "rows that fit themselves": plain.assign(site=[f"s{min(i, 60)}" for i in range(200)]),
        "tiny units": plain.assign(y=plain.y * 1e-90, a=plain.a * 1e-90),
        "huge units": plain.assign(y=plain.y * 1e90, a=plain.a * 1e90),
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("name", awkward_tables())
def test_awkward_tables_give_finite_figures_before_and_after_labels(name, intercept):
    train = awkward_tables()[name]
    baseline = dm.fit(train, "y", intercept=intercept)
    assert 0.3 < baseline.check(train).error_ratio < 2.1
    numbers = train.select_dtypes("number")
    far = train.assign(**(numbers * 1e6 + numbers.abs().max()))
    for labelled in (train[:1], far, train.assign(y=1e95), train):
        review = baseline.review_labels(labelled)
        json.dumps(review.to_dict(), allow_nan=False)
        baseline = dm.Baseline.from_bytes(review.baseline.to_bytes())
        assert baseline.id == review.baseline.id
        for batch in (train, far):
            result = baseline.check(batch)
            json.dumps(result.to_dict(), allow_nan=False)
            assert 0 < result.interval[0] <= result.projected_mse <= result.interval[1]
            assert np.isfinite(baseline.score_rows(batch).projected_error).all()


@pytest.mark.parametrize("size", [1500, 20_000])
@pytest.mark.parametrize("option", [{"intercept": False}, {"weights": "w"}])
def test_residuals_with_a_trend_are_projected_in_full(option, size):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(10, 2, 2 * size), "b": rng.normal(size=2 * size)})
    frame["y"] = 20 + 0.3 * (frame.a - 10) ** 2 - 3 * frame.b + rng.normal(size=2 * size)
    frame["w"] = np.exp(frame.a - 10)
    baseline = dm.fit(frame[:size], "y", features=["a", "b"], **option)
    review = baseline.review_labels(frame[size:])
    assert review.projected_mse == pytest.approx(review.realised_mse, rel=0.15)
