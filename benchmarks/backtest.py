"""Time the backtest of a year of daily batches, with labels five days late."""

import time

import numpy as np
import pandas as pd

import drift_monitor as dm
from benchmarks.timing import print_table, shown, synthetic

TRAINING_DAYS, DAYS = 60, 365
#: Rows a day, numeric columns, and categorical ones of 20 levels.
SHAPES = [(50, 5, 1), (1000, 5, 1), (10_000, 5, 1), (50, 50, 2), (1000, 50, 2)]


def year(rows, columns, categories):
    """Return a history whose inputs drift away in its second half."""
    days = [
        synthetic(rows, columns, day, categories=categories, shift=max(day - 240, 0) / 100)
        for day in range(TRAINING_DAYS + DAYS)
    ]
    dates = pd.date_range("2025-01-01", periods=len(days))
    return pd.concat(days, ignore_index=True).assign(day=np.repeat(dates, rows)), dates


def measure(*shape):
    table, dates = year(*shape)
    wall, processor = time.perf_counter(), time.process_time()
    dm.backtest(table, "y", time="day", train_until=dates[TRAINING_DAYS], label_delay="5d")
    times = time.perf_counter() - wall, time.process_time() - processor
    return [*(f"{number:,}" for number in shape), *map(shown, times)]


if __name__ == "__main__":
    header = ["Rows a day", "Numeric columns", "Categorical", "Time", "Processor time"]
    print_table("A year's backtest", header, (measure(*shape) for shape in SHAPES))
