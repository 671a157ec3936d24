"""Labels by id: the cost of joining them to many large batches, in a process of their own."""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

import drift_monitor as dm
from benchmarks.timing import print_table, shown

DAY, START = 86_400, 1_704_067_200


def batch(day, rows):
    x, noise = np.random.default_rng(day).standard_normal((2, rows))
    return pd.DataFrame({"id": day * rows + np.arange(rows), "x": x, "y": 2 * x + noise})


def fill(uri, days, rows, labels):
    """Ingest the batches. Return labels of a random part of each, and their MSE by NumPy."""
    baseline, parts = dm.fit(batch(days, 10_000)[["x", "y"]], "y"), []
    monitor = dm.Monitor("m", uri, key="id")
    monitor.set_baseline(baseline)
    with monitor.deferred():
        for day in range(days):
            frame = batch(day, rows)
            monitor.ingest(frame[["id", "x"]], f"day {day}", timestamp=START + day * DAY)
            parts.append(frame.sample(len(range(day, labels, days)), random_state=day))
    table, line = pd.concat(parts).sample(frac=1, random_state=0), baseline.coefficients
    return table[["id", "y"]], np.mean((table.y - line["intercept"] - line["x"] * table.x) ** 2)


def join(uri, labels):
    monitor = dm.Monitor("m", uri)
    monitor.status()
    wall, cpu = time.perf_counter(), time.process_time()
    result = monitor.add_labels(labels)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return result.to_dict(), wall, cpu, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def apart(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=90)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--labels", type=int, default=100_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        uri = f"sqlite:///{folder}/mlflow.db"
        labels, expected = apart(fill, uri, options.days, options.rows, options.labels)
        before = set(Path(folder).rglob("rows/*/*.npz"))
        result, wall, cpu, peak = apart(join, uri, labels)
        stored = sum(f.stat().st_size for f in set(Path(folder).rglob("rows/*/*.npz")) - before)
    figures = {
        "Matched": f"{result['rows']:,}",
        "Time": shown(wall),
        "CPU time": shown(cpu),
        "Peak memory": f"{peak:.0f} MB",
        "Bytes a label": f"{stored / len(labels):.1f}",
        "Relative error of the MSE": f"{abs(result['realised_mse'] / expected - 1):.1e}",
    }
    title = f"{len(labels):,} labels for {options.days} batches of {options.rows:,} rows"
    print_table(title, figures, [figures.values()])


if __name__ == "__main__":
    main()
