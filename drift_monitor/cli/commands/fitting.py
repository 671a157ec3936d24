"""The commands that give a monitor its baseline."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import drift_monitor as dm
from drift_monitor.cli.options import (
    TABLE,
    JsonFlag,
    LoadModel,
    MonitorName,
    TableOptions,
    TrackingUri,
    column_names,
    given,
    writable,
)
from drift_monitor.cli.output import Output, opened, say

Columns = list[str] | None


def fit(
    *,
    train: Annotated[str, Argument(metavar="TRAIN", help=TABLE)],
    target: Annotated[str, Option(metavar="COL", help="The column that the model predicts.")],
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="Make it this monitor's baseline.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Save it to this file.")] = None,
    features: Annotated[
        Columns, Option(metavar="A,B", help="The model's inputs. Default: all other columns.")
    ] = None,
    categorical: Annotated[
        Columns, Option(metavar="A,B", help="Columns whose numbers are codes for categories.")
    ] = None,
    intercept: Annotated[bool, Option(help="Whether the model has an intercept.")] = True,
    weights: Annotated[str | None, Option(metavar="COL", help="Each row's precision.")] = None,
    prediction: Annotated[
        str | None, Option(metavar="COL", help="The deployed model's held-out predictions.")
    ] = None,
    covariance: Annotated[
        str | None, Option(metavar="KIND", help="HC0 to HC3 (default), cluster, NeweyWest, const.")
    ] = None,
    cluster: Annotated[
        str | None, Option(metavar="COL", help="Groups of rows whose errors are correlated.")
    ] = None,
    cluster_adjust: Annotated[
        bool, Option(help="Whether clustered HC0 and HC1 carry the factor G / (G - 1).")
    ] = True,
    lags: Annotated[int | None, Option(metavar="N", help="Lags for NeweyWest.")] = None,
    rank_tolerance: Annotated[
        float | None, Option(metavar="X", help="Smaller standardised singular values are zero.")
    ] = None,
    coefficient_bound: Annotated[
        float | None, Option(metavar="B", help="A bound on the coefficients' Euclidean norm.")
    ] = None,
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
    options = given(
        features=None if features is None else column_names(features),
        categorical=None if categorical is None else column_names(categorical),
        weights=weights,
        prediction=prediction,
        covariance=covariance,
        cluster=cluster,
        cluster_adjust=cluster_adjust,
        lags=lags,
        rank_tolerance=rank_tolerance,
        coefficient_bound=coefficient_bound,
    )
    with opened(train, table_options, "Fitting") as table:
        baseline = dm.fit(table, target=target, intercept=intercept, **options)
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
