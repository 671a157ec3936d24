"""Score the projection beside NannyML's DLE, and print Markdown tables."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import drift_monitor as dm
from benchmarks import peers
from benchmarks.accuracy import causes, development, held_out, reference, scenarios

ESTIMATES = {
    "training": "Training MSE",
    "projected": "drift-monitor",
    "late": "drift-monitor, late labels",
    "refitted": "DLE, refitted on them",
}


def project(scenario):
    """Return, per batch, the projections and intervals without labels and with earlier ones."""
    baseline, found = dm.fit(scenario.train, scenario.target), []
    for number, batch in enumerate(scenario.batches):
        learnt = baseline
        masks = reference.learnable(scenario, number)
        for earlier, mask in zip(scenario.batches, masks, strict=False):
            learnt = learnt.with_labels(earlier[mask]) if mask.any() else learnt
        plain, late = (b.check(batch[scenario.features]) for b in (baseline, learnt))
        found.append([plain.projected_mse, *plain.interval, late.projected_mse, *late.interval])
    names = ["projected", "low", "high", "late", "late_low", "late_high"]
    return pd.DataFrame(found, columns=names).assign(training=baseline.training_mse)


def score(scenario, dle, refitted):
    """Return each estimate's mean |log error| over DLE's, and how many batches were covered."""
    real = reference.realised(scenario)
    found = project(scenario).assign(dle=dle, refitted=refitted)
    errors = np.log(found[[*ESTIMATES, "dle"]].div(real, axis=0)).abs().mean()
    return {
        "name": scenario.name,
        "kind": scenario.kind,
        **errors / errors.dle,
        "batches": len(real),
        "covered": np.sum((found.low <= real) & (real <= found.high)),
        "late_covered": np.sum((found.late_low <= real) & (real <= found.late_high)),
        "reach": np.median(found.high / found.projected),
    }


def line(label, scores):
    means = np.exp(np.log(scores[list(ESTIMATES)]).mean())
    coverage = scores[["covered", "late_covered"]].sum() / scores.batches.sum()
    cells = [label, len(scores), *(f"{mean:.2f}" for mean in means)]
    cells += [f"{scores.projected.max():.2f}", *(f"{share:.0%}" for share in coverage)]
    return "| " + " | ".join(map(str, [*cells, f"×/÷ {scores.reach.median():.1f}"])) + " |"


def report(title, scores):
    headers = ["", "Scenarios", *ESTIMATES.values(), "Worst", "Coverage", "With labels", "Width"]
    print(f"\n## {title}\n\n| {' | '.join(headers)} |\n{'|---' * len(headers)}|")
    print(line("All", scores))
    for kind, part in scores.groupby("kind"):
        print(line(kind, part))
    for name, part in scores.groupby("name"):
        print(line(name, part))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("--development", action="store_true", help="score these, not the held-out")
    parser.add_argument("--core", type=Path, help="a folder with a module core_scenarios.py")
    parser.add_argument("--cache", type=Path, help="a folder that keeps DLE's estimates")
    options = parser.parse_args()
    title, source = ("Development", development) if options.development else ("Held-out", held_out)
    sets = {title: [recipe.build() for recipe in source.RECIPES]}
    if options.core:
        sets["Core"] = list(scenarios.from_module(options.core / "core_scenarios.py"))
    python = peers.python("nannyml")
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.cache or Path(temporary)
        folder.mkdir(exist_ok=True)
        for title, found in sets.items():
            dle = [reference.dle_estimates(found, python, folder, refit=r) for r in (False, True)]
            report(title, pd.DataFrame(map(score, found, *dle)))
    causes.report()


if __name__ == "__main__":
    main()
