"""The commands that give a monitor its baseline."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import drift_monitor as dm
from drift_monitor.cli.options import (
    TABLE,
    FitOptions,
    JsonFlag,
    LoadModel,
    MonitorName,
    TableOptions,
    Target,
    TrackingUri,
    writable,
)
from drift_monitor.cli.output import Output, opened, say


def fit(
    *,
    train: Annotated[str, Argument(metavar="TRAIN", help=TABLE)],
    target: Target,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="Make it this monitor's baseline.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Save it to this file.")] = None,
    fit_options: FitOptions,
    tracking_uri: TrackingUri = None,
    as_json: JsonFlag = False,
    table_options: TableOptions,
) -> None:
    """Learn a baseline from a model's training rows."""
    if name is None and out is None:
        raise dm.InputError("Say where the baseline goes: --name NAME, --out FILE, or both.")
    if out is not None:
        writable(out, train)
    monitor = None if name is None else dm.Monitor(name, tracking_uri)
    if monitor is not None and out is None:
        monitor.exists()  # An unreachable store should fail now, not after a long fit.
    options = fit_options.chosen
    with opened(train, table_options, "Fitting") as table:
        baseline = dm.fit(table, target=target, **options)
    notes = [""]
    if out is not None:
        baseline.save(out)
        notes.append(f"Saved to {out}")
    if monitor is not None:
        notes += [_adopted(monitor.set_baseline(baseline), monitor), *where_to_look(monitor)]
    output = Output(as_json)
    output.result(baseline)
    output.note("\n".join(notes))


def set_baseline(
    source: Annotated[
        str, Argument(metavar="BASELINE", help="A file, a runs:/ or models:/ URI, or a monitor.")
    ],
    name: MonitorName,
    follow: Annotated[
        bool, Option("--follow", help="Keep to whichever version models:/NAME@ALIAS points at.")
    ] = False,
    tracking_uri: TrackingUri = None,
    load_model: LoadModel = False,
) -> None:
    """Give a monitor a baseline that is already fitted."""
    monitor = dm.Monitor(name, tracking_uri, load_model=load_model)
    say(_adopted(monitor.follow(source) if follow else monitor.set_baseline(source), monitor))


def _adopted(changed: bool, monitor: "dm.Monitor") -> str:
    if changed:
        return f"Monitor {monitor.name!r} now uses this baseline."
    return f"Monitor {monitor.name!r} already uses this baseline."


def where_to_look(monitor: "dm.Monitor") -> list[str]:
    """Return the dashboard's link, and the command that serves it if nothing does."""
    command = [f"Serve it:  {monitor.ui_command}"] if monitor.ui_command else []
    return [f"Dashboard: {monitor.dashboard_url}", *command]
