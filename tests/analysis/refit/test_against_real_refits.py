"""The advised gain is a real refit's, on the same window and on rows that neither has seen."""

from collections import defaultdict

import numpy as np
import pytest

from benchmarks.refit import simulated

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize(
    ("kind", "size", "since", "seeds"),
    [
        ("least squares", 15, (3, 30), 4),
        ("least squares", 50, (1, 3), 8),
        ("least squares", 1000, (1, 3, 30), 1),
        ("prediction", 50, (3, 30), 2),
        ("model", 1000, (1, 3), 1),
    ],
)
def test_the_gain_is_within_ten_points_on_average(kind, size, since, seeds):
    gaps, gains = defaultdict(list), []
    for seed in range(seeds):
        for change, n, advice, real in simulated(kind, size, seed, since=since, healthy=8):
            if advice is None:
                assert n * size <= 50
                continue
            assert advice.correction == (kind != "least squares")
            gaps[change, n].append(advice.gain - real)
            if change == "noise":
                assert advice.gain == 0
                assert advice.sentence.startswith("A refit would not help")
                assert advice.sentence.endswith("the noise itself has grown.")
            elif n * size >= 150:
                gains.append(real)
    assert np.mean(gains) > 0.55  # The windows are good ones: two thirds can be gained.
    assert len(gaps) == 3 * len(since)
    assert all(abs(np.mean(gap)) < 0.1 for gap in gaps.values()), gaps
