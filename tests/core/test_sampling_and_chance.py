import numpy as np
import pytest
from scipy.stats import betabinom

from drift_monitor.core.chance import tail
from drift_monitor.core.sampling import Reservoir, uniform


@pytest.mark.parametrize(
    "case", [(1, 5, 0, 3000), (20, 300, 90, 3000), (40_000, 1_000_000, 90, 3000), (7, 7, 3, 10)]
)
def test_tail_matches_scipy(case):
    count, rows, known, known_rows = case
    expected = betabinom.sf(count - 1, rows, known + 0.5, known_rows - known + 0.5)
    assert tail(*case) == pytest.approx(expected, rel=1e-5)


def draw(values, importance, block, offset=0):
    reservoir = Reservoir(200)
    for start in range(0, len(values), block):
        rows = np.arange(start, min(start + block, len(values)))
        priority = importance[rows] / uniform(rows + offset)
        reservoir.add(reservoir.offer(priority, importance[rows], values[rows]))
    return reservoir.draw()


def test_the_sample_is_unbiased_and_ignores_block_boundaries():
    values = np.random.default_rng(0).lognormal(size=5000)
    importance = 1 + np.sqrt(values)
    np.testing.assert_array_equal(draw(values, importance, 70), draw(values, importance, 5000))
    totals = [np.dot(*draw(values, importance, 1000, 5000 * i)) for i in range(300)]
    assert np.mean(totals) == pytest.approx(values.sum(), abs=4 * np.std(totals) / 300**0.5)
