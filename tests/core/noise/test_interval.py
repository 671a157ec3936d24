"""The 90% interval against simulations, each of which needs one of its terms to be covered."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import drift_monitor as dm
from tests.worlds import rows, truth


def coverage(reviews):
    return np.mean([r.interval[0] < r.realised_mse < r.interval[1] for r in reviews])


def test_it_covers_a_new_level_whose_effect_is_like_the_known_ones():
    def shops(rng, effects, codes):
        a, z = rng.normal(size=(2, len(codes)))
        return pd.DataFrame({"a": a, "shop": [f"s{c}" for c in codes], "y": a + effects[codes] + z})

    reviews = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        effects = rng.normal(0, 2, 30)
        baseline = dm.fit(shops(rng, effects, rng.integers(20, size=2000)), "y")
        batches = (shops(rng, effects, np.full(300, new)) for new in range(20, 30))
        reviews += map(baseline.review_labels, batches)
    assert 0.85 <= coverage(reviews) <= 0.99


def test_it_covers_batches_whose_residuals_are_autocorrelated():
    reviews = []
    for seed in range(10):
        a, shocks = np.random.default_rng(seed).normal(size=(2, 6000))
        frame = pd.DataFrame({"a": a, "y": a + lfilter([1], [1, -0.95], shocks)})
        baseline = dm.fit(frame[:4000], "y")
        reviews += (baseline.review_labels(frame[at : at + 200]) for at in range(4000, 6000, 200))
    assert coverage(reviews) >= 0.85


@pytest.mark.parametrize(
    ("world", "shift"), [("uneven", 1), ("uneven", 3), ("bent", 1), ("bent", 2)]
)
def test_it_covers_batches_that_have_shifted(world, shift):
    covered = []
    for seed in range(40):
        baseline, batch = (
            dm.fit(rows(world, 1000, seed), "y"),
            rows(world, 1000, [seed, 1], shift=shift),
        )
        low, high = baseline.check(batch).interval
        covered.append(low < truth(baseline, batch) < high)
    assert np.mean(covered) >= 0.85


def test_it_covers_four_batches_in_five_where_the_target_bends_beyond_the_training_range():
    """Nothing in training shows that bend, so the interval falls short of its nine in ten."""

    def curve(rng, bends, low, high):
        a = rng.uniform(low, high, 1000)
        bend = bends[0] * np.abs(a) + bends[1] * np.maximum(a - 1, 0)
        return pd.DataFrame({"a": a, "y": 3 * a + bend + rng.normal(size=len(a))})

    reviews = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        bends = rng.normal(size=2)
        reviews.append(dm.fit(curve(rng, bends, -1, 1), "y").review_labels(curve(rng, bends, 1, 3)))
    assert coverage(reviews) >= 0.8
