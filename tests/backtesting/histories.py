"""Dated tables whose true error is known."""

import numpy as np
import pandas as pd

import drift_monitor as dm

START = pd.Timestamp("2026-03-01")


def history(days=30, rows=100, seed=0, *, noise=lambda day: 1.0, shift=lambda day: 0.0):
    """Return 20 days of training before START, then ``days`` more. Noise grows with x."""
    rng, parts = np.random.default_rng(seed), []
    for day in range(-20, days):
        n = 100 if day < 0 else rows(day) if callable(rows) else rows
        scale, moved = (1, 0) if day < 0 else (noise(day), shift(day))
        x, z = rng.normal(moved, size=n), rng.normal(size=n)
        y = 2 * x - z + scale * np.exp(0.3 * x) * rng.normal(size=n)
        at = START + pd.to_timedelta(day * 86400 + np.sort(rng.integers(86400, size=n)), "s")
        shop = rng.choice(["north", "south"], n)
        parts.append(pd.DataFrame({"at": at, "x": x, "z": z, "shop": shop, "y": y}))
    return pd.concat(parts, ignore_index=True)


def backtest(table, **options):
    return dm.backtest(table, "y", **{"time": "at", "train_until": START, **options})
