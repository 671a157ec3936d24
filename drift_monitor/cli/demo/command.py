"""The demo: two models meet a year of real bike rentals."""

from pathlib import Path
from typing import Annotated

from typer import Option

from drift_monitor.cli.output import progress, say


def demo(
    folder: Annotated[
        Path, Option("--dir", metavar="DIR", help="Where the data, the store and the reports go.")
    ] = Path("drift-monitor-demo"),
    data_only: Annotated[
        bool, Option("--data-only", help="Only write the training file and the weekly files.")
    ] = False,
) -> None:
    """See it work on a year of bike rentals."""
    from drift_monitor.cli.demo.files import write_data

    folder = folder.resolve()
    train, weeks = write_data(folder / "data")
    if data_only:
        say(f"Wrote train.csv, weeks/ and labels/ in {train.parent}")
        return
    from drift_monitor.cli.demo import story, year

    story.introduce(weeks)
    with progress("Ingesting", "weeks", total=2 * len(weeks)) as advance:
        plain, seasonal = year.run(folder, train, weeks, advance or (lambda _: None))
    story.tell(plain, seasonal)
