"""The command that replays a labelled history."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import drift_monitor as dm
from drift_monitor.cli.options import (
    TABLE,
    FitOptions,
    JsonFlag,
    MaxSegments,
    TableOptions,
    Target,
    ThresholdOptions,
    given,
    writable,
)
from drift_monitor.cli.output import Output, progress


def backtest(
    *,
    table: Annotated[str, Argument(metavar="TABLE", help=TABLE)],
    target: Target,
    time: Annotated[str, Option(metavar="COL", help="The column of dates or timestamps.")],
    train_until: Annotated[
        str, Option(metavar="DATE", help="Fit on the rows before this, and replay the others.")
    ],
    every: Annotated[
        Literal["hour", "day", "week"] | None, Option(help="One batch's period. Default: day.")
    ] = None,
    label_delay: Annotated[
        str | None,
        Option(metavar="TIME", help="When a batch's labels come: 12h, 5d or never. Default: 1d."),
    ] = None,
    label_share: Annotated[
        float | None, Option(metavar="SHARE", help="The share of rows that get a label.")
    ] = None,
    by: Annotated[
        str | None, Option(metavar="COL", help="Also watch each value of this column.")
    ] = None,
    max_segments: MaxSegments = None,
    out: Annotated[Path | None, Option(metavar="FILE.html", help="Write the report.")] = None,
    as_json: JsonFlag = False,
    fit_options: FitOptions,
    threshold_options: ThresholdOptions,
    table_options: TableOptions,
) -> None:
    """Show what a monitor would have said of a labelled history."""
    from drift_monitor.cli.export import write_page

    if out is not None:
        writable(out, table)
    options = given(every=every, label_delay=label_delay, label_share=label_share)
    if label_delay == "never":
        options["label_delay"] = None
    with progress(f"Replaying {table}", "batches") as advance:
        result = dm.backtest(
            table_options.open(table, None),
            target,
            time=time,
            train_until=train_until,
            thresholds=threshold_options.on(None),
            segments=by,
            max_segments=max_segments,
            progress=advance,
            **options,
            **fit_options.chosen,
        )
    output = Output(as_json)
    output.result(result)
    if out is not None:
        write_page(out, result.report())
        output.note(f"\nWrote {out}")
