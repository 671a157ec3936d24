"""Refit with 50 suggested rows and with random ones, and compare the errors on other rows."""

import argparse

import numpy as np
import pandas as pd

import drift_monitor as dm
from benchmarks.accuracy import development, held_out
from benchmarks.accuracy.reference import ols
from benchmarks.timing import print_table

SUGGESTED, SPLITS, DRAWS = 50, 5, 6
SIZES = np.array([0, 12, 25, 50, 75, 100, 150, 200, 300, 400])


def compare(scenario):
    """Return the errors before, with suggested and with random rows, and the rows that match."""
    rows = pd.concat([scenario.train, *scenario.batches], ignore_index=True)
    y, train = rows.pop(scenario.target).to_numpy(), np.arange(len(scenario.train))
    baseline, rng = dm.fit(scenario.train, scenario.target), np.random.default_rng(0)

    def realised(labelled, test):
        return np.mean((y - ols(rows, y, np.r_[train, labelled])[0])[test] ** 2)

    suggested, random = [], []
    for _ in range(SPLITS):
        pool, test = np.array_split(len(train) + rng.permutation(len(y) - len(train)), 2)
        plan = baseline.suggest_labels(rows.iloc[pool], SUGGESTED)
        suggested.append(realised(pool[plan.rows.row], test))
        for order in (rng.permutation(pool) for _ in range(DRAWS)):
            random.append([realised(order[:size], test) for size in SIZES])
    ours, curve = np.mean(suggested), np.mean(random, axis=0)
    # A few random labels can be worse than none, so find the size from which they stay as good.
    matching = np.interp(-ours, -np.maximum.accumulate(curve[::-1])[::-1], SIZES)
    return curve[0], ours, curve[SIZES == SUGGESTED][0], matching


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--development", action="store_true", help="use the design scenarios")
    recipes = (development if parser.parse_args(arguments).development else held_out).RECIPES
    scenarios = [recipe.build() for recipe in recipes if recipe.kind in ("small", "unseen")]
    results = np.array([compare(scenario) for scenario in scenarios])
    rows = [
        (s.name, len(s.train), *(f"{mse:.4g}" for mse in errors), f"{matching:.0f}")
        for s, (*errors, matching) in zip(scenarios, results, strict=True)
    ]
    header = ["Scenario", "Training rows", "MSE before", "50 suggested", "50 random"]
    print_table("What to label next", [*header, f"Random to match (at most {SIZES[-1]})"], rows)
    before, ours, random, matching = results.T
    print(f"\nBetter than random in {np.sum(ours < random)} of {len(results)}.")
    print(f"Better than no labels in {np.sum(ours < before)}; random in {np.sum(random < before)}.")
    print(f"Median random labels to match: {np.median(matching):.0f}.")


if __name__ == "__main__":
    main()
