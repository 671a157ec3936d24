"""Bringing the dashboard up to the ledger. Every step here can be repeated, by any worker."""

from __future__ import annotations

import logging
from collections.abc import Iterator

from drift_monitor.analysis.baseline import Baseline
from drift_monitor.errors import StoreError
from drift_monitor.monitor.results import MonitorStatus
from drift_monitor.report.page import render_report
from drift_monitor.report.timeline import Point, Timeline
from drift_monitor.storage.dashboard import REPORT, publish_metrics
from drift_monitor.storage.ledger.commits import Commit
from drift_monitor.storage.ledger.state import State
from drift_monitor.storage.tracking.baselines import write_baseline
from drift_monitor.storage.tracking.registry import tag_version

log = logging.getLogger("drift_monitor")

#: How many commits are published at a time. They fit in the ledger's memory.
STRIDE = 50


def _point(commit: Commit) -> Point:
    record = commit.record
    if commit.kind == "batch":
        assessment = record["assessment"] | {"status": record["status"]}
        name = record["batch_id"]
        return Point.of_batch(assessment, name, time=record["timestamp"], step=commit.seq)
    return Point.of_labels(
        record["review"],
        record["batch_id"] or record["labels_id"],
        time=record["timestamp"],
        step=commit.seq,
        training_mse=record["training_mse"],
    )


def _extend(timeline: Timeline, state: State, commits: list[Commit]) -> Timeline:
    for commit in commits:
        if commit.kind == "batch":
            timeline = timeline.with_batch(_point(commit))
        elif commit.kind == "labels":
            timeline = timeline.with_labels(_point(commit))
        elif commit.kind == "baseline":
            timeline = timeline.with_baseline()
        elif commit.kind == "retraction":
            gone = state.ledger.read(commit.record["retracts"])
            remove = timeline.without_batch if gone.kind == "batch" else timeline.without_labels
            timeline = remove(_point(gone))
    return timeline


def _unpublished(state: State) -> Iterator[tuple[list[Commit], Timeline]]:
    """Yield the commits that the dashboard lacks, a stride at a time, with the timeline so far."""
    timeline = Timeline() if state.timeline is None else Timeline.from_dict(state.timeline)
    yield [], timeline
    for start in range(state.published, state.length, STRIDE):
        stop = min(start + STRIDE, state.length)
        commits = [state.ledger.read(seq) for seq in range(start, stop)]
        timeline = _extend(timeline, state, commits)
        yield commits, timeline


def _render(status: MonitorStatus, timeline: Timeline, baseline: Baseline) -> str:
    return render_report(status.to_dict(), timeline, baseline.to_dict())


def report(state: State, status: MonitorStatus, baseline: Baseline) -> str:
    """Return the HTML page, whether or not the latest commits have been published."""
    *_, timeline = (timeline for _, timeline in _unpublished(state))
    return _render(status, timeline, baseline)


def publish(state: State, status: MonitorStatus, baseline: Baseline) -> None:
    """Publish charts, baselines, tags and the report, and last the snapshot that says so."""
    home = state.ledger.home
    folder = home.folder(home.dashboard)
    timeline, visible, versions = Timeline(), False, {}
    done = state.published_by_anyone()
    for commits, timeline in _unpublished(state):  # noqa: B007 (the last timeline is wanted)
        if shown := [commit for commit in commits if commit.kind != "mark" and commit.seq >= done]:
            visible = True
            publish_metrics(home, shown, status.status)
        for commit in shown:
            if commit.kind == "baseline":
                path = f"baselines/{commit.record['facts']['baselines']}"
                write_baseline(folder, path, Baseline.from_bytes(commit.payload))
            elif commit.kind == "batch":
                versions[commit.record["model_version"]] = commit.record["status"]
        visible = visible or any(commit.record["facts"] for commit in commits)
    if visible:
        if status.batches or status.labels:
            versions[status.model_version] = status.status
        for version in filter(None, versions):
            try:
                tag_version(home.store, version, f"drift_monitor.{home.name}", versions[version])
            except StoreError as error:  # A deleted or read-only version must not stop the monitor.
                log.warning("%s: %s", home.name, error)
        folder.write(REPORT, _render(status, timeline, baseline).encode(errors="replace"))
    state.save(timeline.to_dict())
