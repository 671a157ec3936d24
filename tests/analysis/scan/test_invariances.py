"""What must not matter: how rows are split or ordered; the columns' units, origins and order."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import drift_monitor as dm
from tests.samples import houses

NUMERIC = ["area", "rooms", "age"]
seeds = st.integers(0, 10_000)


def figures(assessment):
    ols = assessment.ols
    return [ols.sigma2, ols.leverage, ols.in_range.gaussian_mse, ols.in_range.estimation_error]


def new_units(frames, columns, rng, *, shift):
    scale = 10.0 ** rng.uniform(-8, 8, len(columns)) * rng.choice([-1, 1], len(columns))
    origin = rng.uniform(-1e4, 1e4, len(columns)) * shift
    order = rng.permutation(frames[0].columns)
    return [f.assign(**((f[columns] + origin) * scale))[order] for f in frames]


@given(seeds, st.lists(st.integers(0, 400), max_size=4))
def test_splitting_and_reordering_rows(house_baseline, seed, cuts):
    batch = houses(400, seed).assign(age=lambda f: f.age + 30)
    shuffled = batch.sample(frac=1, random_state=seed)
    edges = [0, *sorted(cuts), 400]
    parts = [house_baseline.summarize(shuffled[a:b]) for a, b in pairwise(edges)]
    whole, merged = house_baseline.check(batch), house_baseline.assess(sum(parts))
    assert figures(merged) == pytest.approx(figures(whole), rel=1e-11)
    assert (merged.rows, merged.rank, merged.status) == (400, whole.rank, whole.status)
    assert merged.projected_mse == pytest.approx(whole.projected_mse, rel=0.01)


def test_reordering_training_rows_across_blocks():
    train, batch = houses(20_000), houses(100, seed=1)
    results = [dm.fit(rows, "price").check(batch) for rows in (train, train.sort_values("area"))]
    assert figures(results[0]) == pytest.approx(figures(results[1]), rel=1e-10)


@given(seeds, st.booleans())
def test_units_and_order_of_columns(seed, intercept):
    frames = [houses(80, seed), houses(50, seed + 1)]
    if not intercept:
        frames = [frame.drop(columns="city") for frame in frames]
    changed = new_units(frames, NUMERIC, np.random.default_rng(seed), shift=intercept)
    before, after = (dm.fit(a, "price", intercept=intercept).check(b) for a, b in (frames, changed))
    assert figures(after) == pytest.approx(figures(before), rel=1e-9)
    assert after.rank == before.rank


@given(seeds, st.integers(0, 3))
def test_rank_decisions_ignore_units(seed, broken):
    frames = [houses(rows, seed + rows) for rows in (120, 60)]
    frames = [f.assign(size=f.area + 3 * f.rooms, fee=7.3) for f in frames]
    frames[1].loc[: broken - 1, "size"] += 1
    columns = [*NUMERIC, "size", "fee"]
    train, batch = new_units(frames, columns, np.random.default_rng(seed), shift=True)
    result = dm.fit(train, "price").check(batch)
    assert (result.rank.columns, result.rank.training) == (9, 7)
    assert result.rank.production == 7 + bool(broken)
    found = [(sorted(d.columns), d.rows) for d in result.missing_directions]
    assert found == [(["area", "rooms", "size"], broken)] * bool(broken)


def test_nearly_collinear_columns_lose_no_digits():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(700, 3))
    y = rng.normal(size=700)
    mixed = x @ np.array([[1, 1, 1], [0, 1e-5, 0], [0, 0, 1e-4]])
    plain, weak = (
        dm.fit(pd.DataFrame(v[:500]).add_prefix("x").assign(y=y[:500]), "y").check(v[500:])
        for v in (x, mixed)
    )
    assert figures(weak) == pytest.approx(figures(plain), rel=1e-9)


def test_counted_categories_equal_dense_dummies():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.choice(list("abcdefg"), 30_000) for name in "pqr"})
    frame = frame.assign(x=rng.normal(size=30_000), y=rng.normal(size=30_000))
    counted, dense = (
        dm.fit(f[:2000], "y").check(f[2000:])
        for f in (frame, pd.get_dummies(frame, drop_first=True))
    )
    assert figures(counted) == pytest.approx(figures(dense), rel=1e-10)
