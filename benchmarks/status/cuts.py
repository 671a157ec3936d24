"""The same real rows, 1,000 a day, cut into batches of 10, 100 and 1,000."""

from itertools import islice

import numpy as np
import pandas as pd

import drift_monitor as dm
from benchmarks.status.quiet import tables
from benchmarks.timing import print_table
from drift_monitor.policy.series import DAY
from tests.policy.watch import START, Watch

PER_DAY, SIZES = 1000, (10, 100, 1000)
#: The days before the harm, of it and after it. Its rows are the tenth with the most error.
CALM, HARM, AFTER, SHARE = 3, 3, 10, 0.1


def history(baseline, pool, seed):
    """Return rows of which some days come from where the model is projected to be worst."""
    scores = baseline.score_rows(pool)["projected_error"].to_numpy()
    worst = pool[scores >= np.nanquantile(scores, 1 - SHARE)]
    parts = [(pool, CALM), (worst, HARM), (pool, AFTER)]
    rng = np.random.default_rng(seed)
    return pd.concat(
        rows.sample(days * PER_DAY, replace=True, random_state=rng) for rows, days in parts
    )


def incidents(baseline, rows, size):
    """Describe each incident by its level, its first and last row, and when it was over."""
    watch = Watch(fitted=baseline)
    for first in range(0, len(rows), size):
        watch.batch(rows[first : first + size], first / PER_DAY)
    health = watch.state.health

    def row(time):
        return round((time - START) / DAY * PER_DAY)

    found = [f"{one.worst_level} {row(one.start)}-{row(one.end) + size}" for one in health.past]
    if health.incident:
        found.append(f"{health.incident.worst_level} from {row(health.incident.start)}")
    over = len(watch.statuses.rstrip("o")) * size
    return f"{', '.join(found)}; ok from {over}" if found else "none"


def main():
    found = []
    for seed, (name, training, target, pool) in enumerate(islice(tables(), 0, None, 2)):
        baseline = dm.fit(training, target)
        rows = history(baseline, pool, seed)
        ratio = baseline.check(rows[CALM * PER_DAY :][: HARM * PER_DAY]).error_ratio
        found.append([name, f"{ratio:.2f}", *(incidents(baseline, rows, size) for size in SIZES)])
    title = f"Incidents, with harm in rows {CALM * PER_DAY}-{(CALM + HARM) * PER_DAY}"
    print_table(title, ["Table", "Projected ratio", *(f"Batches of {n}" for n in SIZES)], found)


if __name__ == "__main__":
    main()
