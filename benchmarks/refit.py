"""Compare the advised gain of a refit with a real refit's, on the same window and later rows."""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

import drift_monitor as dm
from benchmarks.accuracy import development, held_out
from benchmarks.accuracy.reference import ols
from benchmarks.timing import print_table, seconds, shown, synthetic
from drift_monitor.analysis.refit.history import RefitHistory
from drift_monitor.display.wording import DAY

CHANGES, SIZES, SINCE = ("slope", "level", "noise"), (15, 50, 1000), (1, 3, 30)
#: The deliveries before a change, the rows that score a real refit, and the simulation's repeats.
HEALTHY, LATER, SEEDS = 20, 4000, 10


@dataclass(frozen=True)
class Deployed:
    """A baseline, and how its model predicts."""

    baseline: dm.Baseline
    predict: object

    @classmethod
    def of(cls, train, target, kind):
        """Deploy least squares, or a boosted model that is given by ``prediction`` or ``model``."""
        x, y = train.drop(columns=target), train[target].to_numpy()
        if kind == "least squares":

            def predict(rows):
                return ols(pd.concat([x, rows[x.columns]]), y, np.arange(len(x)))[0][len(x) :]

            return cls(dm.fit(train, target), predict)
        fitted, columns = 3 * len(train) // 5, pd.get_dummies(x).columns

        def coded(rows):
            return pd.get_dummies(rows).reindex(columns=columns, fill_value=0).astype(float)

        model = HistGradientBoostingRegressor(max_iter=60, max_depth=3, random_state=0)
        model.fit(coded(x[:fitted]), y[:fitted])
        held = train[fitted:]
        if kind == "model":
            baseline = dm.fit(held, target, model=model)
        else:
            baseline = dm.fit(
                held.assign(served=model.predict(coded(held))), target, prediction="served"
            )
        return cls(baseline, lambda rows: model.predict(coded(rows)))

    def serve(self, rows):
        return rows.assign(served=self.predict(rows))

    def deliver(self, rows, size, history=None, day=0):
        """Yield the history after each daily delivery of ``size`` rows."""
        history = history or RefitHistory()
        for i, start in enumerate(range(0, len(rows) - size + 1, size)):
            review = self.baseline.review_labels(rows[start : start + size])
            history = history.with_delivery((day + i) * DAY, review.refit_sums)
            yield history

    def real_gain(self, seen, advice, later):
        """Refit on the advised window's rows, and return the share of later error removed.

        A refit that does harm would not be deployed, and gains 0.
        """
        rows, n = pd.concat([seen[-advice.rows :], later]), advice.rows
        y = rows.pop(self.baseline.target).to_numpy()
        served = (rows["served"] if advice.correction else rows.pop("served")).to_numpy()
        refitted = ols(rows, y, np.arange(n))[0]
        return max(1 - np.sum((y - refitted)[n:] ** 2) / np.sum((y - served)[n:] ** 2), 0)


def changed(rows, change, baseline, seed):
    """Add twice the training MSE to the error: by a slope, by a constant or by noise."""
    column = rows[baseline.schema.numeric[0].name]
    added = {
        "slope": (column - column.mean()) / column.std(),
        "level": 1,
        "noise": np.random.default_rng(seed).standard_normal(len(rows)),
    }[change]
    target = baseline.target
    return rows.assign(**{target: rows[target] + added * (2 * baseline.training_mse) ** 0.5})


def planted(deployed, rows, size, seed, *, changes=CHANGES, since=SINCE, healthy=HEALTHY):
    """Yield the change, the deliveries since it, the advice and a real refit's gain.

    ``rows`` holds the healthy deliveries, the changed ones and then the later rows.
    """
    rows, start, stop = deployed.serve(rows), healthy * size, (healthy + max(since)) * size
    *_, before = deployed.deliver(rows[:start], size)
    for change in changes:
        stream = pd.concat([rows[:start], changed(rows[start:], change, deployed.baseline, seed)])
        for n, history in enumerate(deployed.deliver(stream[start:stop], size, before, healthy), 1):
            if n in since:
                advice, seen = history.advice(deployed.baseline), stream[: start + n * size]
                yield change, n, advice, advice and deployed.real_gain(seen, advice, stream[stop:])


def simulated(kind, size, seed, **options):
    """Plant changes in a simulated table of five columns."""
    deployed = Deployed.of(synthetic(4000, 5, 2 * seed), "y", kind)
    length = (HEALTHY + max(SINCE)) * size + LATER
    return planted(deployed, synthetic(length, 5, 2 * seed + 1), size, seed, **options)


HEADER = ["Answered", "Advised gain", "Real gain", "Mean gap", "Within 10 points"]


def figures(results):
    """Summarise pairs of advice and real gain."""
    ours, real = 100 * np.reshape([(a.gain, gain) for a, gain in results if a], (-1, 2)).T
    answered, gaps = f"{len(ours)} of {len(results)}", np.abs(ours - real)
    if not len(ours):
        return [answered, *"––––"]
    means = [f"{ours.mean():.0f}%", f"{real.mean():.0f}%", f"{gaps.mean():.1f}"]
    return [answered, *means, f"{np.mean(gaps <= 10):.0%}"]


def print_groups(title, names, groups):
    rows = [(*key, *figures(results)) for key, results in sorted(groups.items())]
    print_table(title, [*names, *HEADER], rows)


def simulations():
    by_rows, by_model = defaultdict(list), defaultdict(list)
    for kind, size, seed in product(("least squares", "prediction", "model"), SIZES, range(SEEDS)):
        for change, since, *result in simulated(kind, size, seed + SEEDS * len(kind)):
            by_rows["noise" if change == "noise" else "slope or level", size, since].append(result)
            by_model[kind, change].append(result)
    print_groups("Simulated", ["Change", "Rows a delivery", "Deliveries since"], by_rows)
    print_groups("Simulated, by model", ["Model", "Change"], by_model)


def real_tables(recipes):
    """Plant changes in shuffled real rows, and follow real rows in their own order."""
    shuffled, ordered, size = defaultdict(list), defaultdict(list), 50
    for recipe, kind in product(recipes, ("least squares", "prediction")):
        scenario = recipe.build()
        train, rows = scenario.train, pd.concat(scenario.batches, ignore_index=True)
        if len(rows) < 1500:
            continue
        if recipe.kind in ("time", "group"):
            deployed = Deployed.of(train.sample(frac=1, random_state=0), scenario.target, kind)
            stream = deployed.serve(rows[:4000])
            for n, history in enumerate(deployed.deliver(stream[:-500], size), 1):
                if n % 10 == 0:
                    advice, seen = history.advice(deployed.baseline), stream[: n * size]
                    later = stream[n * size :][:500]
                    ordered[kind,].append(
                        (advice, advice and deployed.real_gain(seen, advice, later))
                    )
        rows = pd.concat([train, rows]).sample(frac=1, random_state=0, ignore_index=True)
        deployed = Deployed.of(rows[: len(rows) // 3], scenario.target, kind)
        if deployed.baseline.schema.numeric:
            rest = rows[len(rows) // 3 :]
            for change, since, *result in planted(
                deployed, rest, size, 0, since=(3, 10), healthy=10
            ):
                shuffled[change, since].append(result)
    print_groups("Real tables with a planted change", ["Change", "Deliveries since"], shuffled)
    print_groups("Real tables in their own order", ["Model"], ordered)


def cost(columns, levels):
    """Return a full history's size, and the time to add 50 rows to it and advise."""
    options = {"categories": int(levels > 0), "levels": levels or 1}
    deployed = Deployed.of(synthetic(10_000, columns, 0, **options), "y", "least squares")
    baseline, rows = deployed.baseline, synthetic(2000, columns, 1, **options)
    *_, history = deployed.deliver(rows[50:], 50)
    sums = baseline.review_labels(rows[:50]).refit_sums
    taken = seconds(lambda: history.with_delivery(40 * DAY, sums).advice(baseline))
    return columns, levels, f"{len(history.to_bytes()) / 1000:.0f} kB", shown(taken)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--development", action="store_true", help="use the design scenarios")
    recipes = (development if parser.parse_args(arguments).development else held_out).RECIPES
    simulations()
    real_tables(recipes)
    costs = [cost(*shape) for shape in [(5, 0), (50, 0), (500, 0), (5, 500)]]
    print_table("Cost", ["Numeric columns", "Levels", "History", "A delivery and advice"], costs)


if __name__ == "__main__":
    main()
