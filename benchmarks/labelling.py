"""Refit with 50 suggested rows and with random ones, and compare the errors on other rows."""

import argparse

import numpy as np
import pandas as pd

import drift_monitor as dm
from benchmarks.accuracy import development, held_out
from benchmarks.timing import print_table

SUGGESTED, DRAWS = 50, 30
SIZES = np.array([0, 12, 25, 50, 75, 100, 150, 200, 300, 400])


def realised(train, labelled, test, target):
    """Return the test MSE of a least squares refit. An unseen level takes the mean effect."""
    rows = pd.concat([train, labelled])
    columns = [np.ones((len(rows) + len(test), 1))]
    for name in rows.columns.drop(target):
        values = pd.concat([rows[name], test[name]])
        if pd.api.types.is_numeric_dtype(values):
            columns.append(((values - rows[name].mean()) / (rows[name].std() or 1)).to_frame())
        else:
            levels = rows[name].unique()
            onehot = values.to_numpy()[:, None] == np.asarray(levels)
            columns.append(np.where(onehot.any(axis=1, keepdims=True), onehot, 1 / len(levels)))
    x = np.hstack(columns)
    beta = np.linalg.lstsq(x[: len(rows)], rows[target], rcond=1e-9)[0]
    return float(np.mean((test[target] - x[len(rows) :] @ beta) ** 2))


def compare(scenario):
    """Return the errors before, with suggested and with random rows, and the rows that match."""
    production = pd.concat(scenario.batches).sample(frac=1, random_state=0)
    pool, test = production[::2], production[1::2]
    train, target, rng = scenario.train, scenario.target, np.random.default_rng(0)
    plan = dm.fit(train, target).suggest_labels(pool.drop(columns=target), SUGGESTED)
    ours = realised(train, pool.iloc[plan.rows.row], test, target)
    orders = [rng.permutation(len(pool)) for _ in range(DRAWS)]
    curve = np.array(
        [np.mean([realised(train, pool.iloc[o[:k]], test, target) for o in orders]) for k in SIZES]
    )
    matching = np.interp(-ours, -np.minimum.accumulate(curve), SIZES)
    return curve[0], ours, curve[SIZES == SUGGESTED][0], matching


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--development", action="store_true", help="use the design scenarios")
    recipes = (development if parser.parse_args(arguments).development else held_out).RECIPES
    scenarios = [recipe.build() for recipe in recipes if recipe.kind in ("small", "unseen")]
    results = np.array([compare(scenario) for scenario in scenarios])
    rows = [
        (s.name, len(s.train), *(f"{mse:.4g}" for mse in r[:3]), f"{r[3]:.0f}{'+' * int(r[3] == SIZES[-1])}")
        for s, r in zip(scenarios, results, strict=True)
    ]
    header = ["Scenario", "Training rows", "MSE before", "50 suggested", "50 random"]
    print_table("What to label next", [*header, "Random labels to match"], rows)
    wins = np.sum(results[:, 1] < results[:, 2])
    print(f"\nBetter than random in {wins} of {len(results)}.")
    print(f"Median random labels to match: {np.median(results[:, 3]):.0f}.")


if __name__ == "__main__":
    main()
