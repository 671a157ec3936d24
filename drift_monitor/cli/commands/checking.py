"""The commands that look at a batch and record nothing."""

from pathlib import Path
from typing import Annotated

from typer import Option

from drift_monitor.cli.options import (
    Batch,
    Batches,
    FailOn,
    Json,
    Keep,
    Limits,
    MaxSegments,
    Reading,
    Reference,
    column_names,
    given,
    writable,
)
from drift_monitor.cli.output import Output, opened, safe, say
from drift_monitor.errors import InputError


def check(
    *,
    batches: Batches,
    by: Annotated[
        str | None, Option(metavar="COL", help="Also judge each value of this column apart.")
    ] = None,
    max_segments: MaxSegments = None,
    fail_on: FailOn = "alert",
    as_json: Json = False,
    reference: Reference,
    limits: Limits,
    reading: Reading,
) -> None:
    """Judge production rows, and record nothing."""
    if max_segments and by is None:
        raise InputError("--max-segments needs --by COL.")
    baseline, monitor = reference.load()
    thresholds, output, several = limits.on(monitor), Output(as_json, fail_on), len(batches) > 1

    def judge(source: str) -> None:
        with opened(source, reading, "Checking") as table:
            if by is None:
                values = baseline.check(table, thresholds).to_dict()
            else:
                parts = baseline.summarize_segments(table, by, **given(max_segments=max_segments))
                segments = [part.to_dict() for part in baseline.assess_segments(parts, thresholds)]
                values = baseline.assess(parts.total, thresholds).to_dict() | {"segments": segments}
        values |= {"file": safe(source)} if several else {}
        output.result(values, title=source if several else table.name, brief=several)

    output.each(batches, judge)
    output.finish()


def rows(
    *,
    batch: Batch,
    out: Annotated[Path, Option(metavar="FILE.parquet", help="Where the rows' scores go.")],
    keep: Keep = None,
    reference: Reference,
    reading: Reading,
) -> None:
    """Write each row's projected error to a Parquet file."""
    if writable(out, batch, reference.baseline).suffix.lower() != ".parquet":
        raise InputError(f"Cannot write {out}: the name must end in .parquet.")
    baseline, _ = reference.load()
    with opened(batch, reading, "Scoring") as table:
        count = baseline.write_rows(table, out, keep=column_names(keep))
    say(f"Wrote the scores of {count:,} rows to {out}")


def suggest(
    *,
    batch: Batch,
    count: Annotated[
        int, Option("--count", "-k", metavar="N", min=1, help="How many rows you can label.")
    ] = 50,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Save the rows as .csv or .parquet.")
    ] = None,
    keep: Keep = None,
    as_json: Json = False,
    reference: Reference,
    reading: Reading,
) -> None:
    """Choose the rows whose labels would help the model most."""
    from drift_monitor.report.export import writer_for

    write = writer_for(writable(out, batch, reference.baseline)) if out else None
    baseline, _ = reference.load()
    with opened(batch, reading, "Searching") as table:
        plan = baseline.suggest_labels(table, count, keep=column_names(keep))
    if write:
        write(plan.rows)
    output = Output(as_json)
    output.result(plan.to_dict())
    if out:
        output.note(f"\nWrote {out}")
