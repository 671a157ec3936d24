"""Score a monitor's status over time beside NannyML's alerts, and print Markdown tables."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.status import contestants, scoring, streams
from benchmarks.timing import print_table

SETS = {"development": streams.DEVELOPMENT, "held-out": streams.HELD_OUT}


def report(title, groups):
    """Print a row for each named group of scores."""
    rows = [{"": name, **scoring.totals(scores)} for name, scores in groups.items()]
    print_table(title, list(rows[0]), [row.values() for row in rows])


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.status", description=__doc__)
    parser.add_argument("--set", choices=SETS, default="held-out", help="the streams to score")
    parser.add_argument("--cache", type=Path, help="a folder that keeps NannyML's results")
    options = parser.parse_args()
    built = [recipe.build() for recipe in SETS[options.set]]
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.cache or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        records = {"NannyML": contestants.nannyml(built, folder)}
    records["drift-monitor"] = map(contestants.monitored, built)
    errors = [scoring.weekly_error(stream) for stream in built]
    scores = {tool: list(map(scoring.score, errors, found)) for tool, found in records.items()}
    report(f"{len(built)} {options.set} streams", scores)
    for tool, found in scores.items():
        report(tool, {stream.name: [one] for stream, one in zip(built, found, strict=True)})


if __name__ == "__main__":
    main()
