"""Large batches without any shift, against small training tables.

A large batch has no chance of its own to speak of, so each accident of the training rows looks
proven. Those accidents differ between tables, so every batch here has a baseline of its own.
"""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import drift_monitor as dm

TABLES, TRAINING_ROWS, BATCH_ROWS = 100, 300, 10_000


def table(kind, seed):
    rng, size = np.random.default_rng(seed), TRAINING_ROWS + BATCH_ROWS
    a, b, z = rng.normal(size=(3, size))
    if kind == "heavy tails":
        a, z = np.exp(a), rng.standard_t(3, size)
    if kind == "autocorrelated":
        a, b, z = lfilter([0.19**0.5], [1, -0.9], [a, b, z])
        z *= np.exp(a / 2)
    frame = pd.DataFrame({"a": a, "b": b, "y": 2 * a + b + z})
    if kind == "usual nulls":
        frame["a"] = frame.a.mask(rng.random(size) < 0.15)
    if kind == "rare levels":
        frequency = 1 / np.arange(1, 61)
        frame["shop"] = pd.Categorical(rng.choice(60, size, p=frequency / frequency.sum()))
    return frame


@pytest.mark.parametrize("kind", ["heavy tails", "autocorrelated", "usual nulls", "rare levels"])
def test_one_large_batch_in_a_hundred_at_most_alerts_without_a_shift(kind):
    statuses = Counter(
        dm.fit(frame[:TRAINING_ROWS], "y").check(frame[TRAINING_ROWS:]).status
        for frame in (table(kind, seed) for seed in range(TABLES))
    )
    assert statuses["alert"] <= 0.01 * TABLES
    assert statuses["warning"] <= 0.05 * TABLES
