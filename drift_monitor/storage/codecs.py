"""How commits and facts are stored, key by key. A changed key needs a migration in `COMMIT`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from drift_monitor.analysis.assessment import Finding, Thresholds
from drift_monitor.analysis.codecs.assessments import decode_assessment, encode_assessment
from drift_monitor.analysis.scan.segments import SegmentAssessment
from drift_monitor.plumbing.archive import Format
from drift_monitor.policy.alerts import Alert
from drift_monitor.policy.events import BatchJudged, LabelsJudged
from drift_monitor.policy.step import Standing
from drift_monitor.storage.records import (
    BaselineRecord,
    BatchRecord,
    Commit,
    EventRecord,
    Facts,
    LabelsRecord,
    MarkRecord,
    Move,
    Points,
    Record,
    RetractionRecord,
)

COMMIT = Format("commit")
Json = dict[str, Any]


def encode_commit(commit: Commit) -> bytes:
    moves = {
        str(key): {"value": m.value, "previous": m.previous} for key, m in commit.moves.items()
    }
    optional = {
        "alerts": [_encode_alert(alert) for alert in commit.alerts],
        "keys": commit.keys,
        "forget": commit.forgotten,
        "positions": moves,
    }
    values = {
        "kind": commit.kind,
        "recorded": commit.recorded,
        "token": commit.token,
        "facts": commit.changes,
        **_encode_record(commit.record),
        **{name: value for name, value in optional.items() if value},
    }
    return COMMIT.pack(values, {"payload": np.frombuffer(commit.payload, np.uint8)})


def decode_commit(seq: int, content: bytes) -> Commit:
    values, arrays = COMMIT.unpack(content)
    moves = values.get("positions", {})
    return Commit(
        seq=seq,
        recorded=values["recorded"],
        token=values["token"],
        record=DECODERS[values["kind"]](values),
        payload=arrays["payload"].tobytes(),
        changes=values["facts"],
        alerts=[_decode_alert(alert) for alert in values.get("alerts", ())],
        keys=values.get("keys", []),
        forgotten=values.get("forget", []),
        moves={int(key): Move(move["value"], move["previous"]) for key, move in moves.items()},
    )


def _encode_record(record: Record) -> Json:
    match record:
        case BaselineRecord():
            return {
                "content": record.baseline_id,
                "origin": record.origin,
                "restart": record.restart,
                "message": record.message,
                **({} if record.time is None else {"timestamp": record.time}),
            }
        case BatchRecord():
            return _encode_batch(record)
        case LabelsRecord():
            return _encode_labels(record)
        case RetractionRecord():
            return {
                "retracts": record.retracts,
                "batch_id": record.batch_id,
                "labels_id": record.labels_id,
                **_encode_points(record.points),
            }
        case EventRecord():
            return {"status": record.status, "message": record.message}
        case MarkRecord():
            return {}


def _decode_baseline(values: Json) -> BaselineRecord:
    return BaselineRecord(
        number=values["facts"]["baselines"],
        baseline_id=values["content"],
        origin=values["origin"],
        restart=values["restart"],
        message=values["message"],
        time=values.get("timestamp"),
    )


def _encode_batch(record: BatchRecord) -> Json:
    judged = record.judged
    return {
        "batch_id": judged.batch_id,
        "timestamp": judged.time,
        "status": judged.status,
        "assessment": encode_assessment(judged.assessment),
        "segments": [[s.segment, encode_assessment(s.assessment)] for s in judged.segments],
        "content": record.content,
        "origin": record.origin,
        "model_version": record.model_version,
        "judged_by": record.judged_by,
        "likeness": record.likeness,
        **_encode_points(record.points),
    }


def _decode_batch(values: Json) -> BatchRecord:
    judged = BatchJudged(
        batch_id=values["batch_id"],
        time=values["timestamp"],
        status=values["status"],
        assessment=decode_assessment(values["assessment"]),
        segments=[SegmentAssessment(name, decode_assessment(a)) for name, a in values["segments"]],
    )
    return BatchRecord(
        judged=judged,
        content=values["content"],
        origin=values["origin"],
        model_version=values["model_version"],
        judged_by=tuple(values["judged_by"]),
        likeness=values["likeness"],
        points=_decode_points(values),
    )


def _encode_labels(record: LabelsRecord) -> Json:
    judged = record.judged
    review = {
        "status": judged.status,
        "rows": judged.rows,
        "realised_mse": judged.realised_mse,
        "projected_mse": judged.projected_mse,
        "interval": judged.interval,
        "findings": [
            {"kind": f.kind, "severity": f.severity, "columns": f.columns, "message": f.message}
            for f in judged.findings
        ],
    }
    return {
        "labels_id": record.name,
        "batch_id": judged.batch_id,
        "timestamp": judged.time,
        "status": judged.status,
        "training_mse": judged.training_mse,
        "review": review,
        "content": record.content,
        "origin": record.origin,
        "previous": record.previous,
        "message": record.message,
        **_encode_points(record.points),
    }


def _decode_labels(values: Json) -> LabelsRecord:
    review = values["review"]
    judged = LabelsJudged(
        batch_id=values["batch_id"],
        time=values["timestamp"],
        status=values["status"],
        rows=review["rows"],
        training_mse=values["training_mse"],
        realised_mse=review["realised_mse"],
        projected_mse=review["projected_mse"],
        interval=review["interval"],
        findings=[
            Finding(f["kind"], f["severity"], f["columns"], f["message"])
            for f in review["findings"]
        ],
    )
    return LabelsRecord(
        name=values["labels_id"],
        judged=judged,
        content=values["content"],
        origin=values["origin"],
        previous=values["previous"],
        points=_decode_points(values),
        message=values.get("message"),
    )


def _decode_retraction(values: Json) -> RetractionRecord:
    ids = values.get("batch_id"), values.get("labels_id")
    return RetractionRecord(values["retracts"], *ids, _decode_points(values))


DECODERS: dict[str, Callable[[Json], Record]] = {
    "baseline": _decode_baseline,
    "batch": _decode_batch,
    "labels": _decode_labels,
    "retraction": _decode_retraction,
    "event": lambda values: EventRecord(values.get("status"), values.get("message")),
    "mark": lambda _: MarkRecord(),
}


def _encode_points(points: Points) -> Json:
    return {"step": points.step, "chart_time": points.time, "metrics": points.values}


def _decode_points(values: Json) -> Points:
    return Points(values["step"], values["chart_time"], values["metrics"])


def _encode_alert(alert: Alert) -> Json:
    return {
        "topic": alert.topic,
        "status": alert.status,
        "title": alert.title,
        "body": alert.body,
        "causes": alert.causes,
        "id": alert.id,
        "number": alert.number,
        "time": alert.time,
    }


def _decode_alert(values: Json) -> Alert:
    names = ("topic", "status", "title", "body", "causes", "id", "number", "time")
    return Alert(*(values[name] for name in names))


def encode_facts(facts: Facts) -> Json:
    standing = facts.standing
    return {
        "window": facts.window,
        "thresholds": vars(facts.thresholds),  # By the names that users give them.
        "segments": facts.segments,
        "max_segments": facts.max_segments,
        "baseline": facts.baseline,
        "baseline_id": facts.baseline_id,
        "baselines": facts.baselines,
        "follow": facts.follow,
        "model_version": facts.model_version,
        "labels": facts.labels,
        "steps": facts.steps,
        "alerting_batches": facts.alerting_batches,
        "heard": standing.last_arrival,
        "alerts": standing.alerts,
        "open_alerts": {topic: _encode_alert(a) for topic, a in standing.open_alerts.items()},
        "bad_times": standing.bad_times,
        "targets": facts.targets,
    }


def decode_facts(values: Json) -> Facts:
    standing = Standing(
        open_alerts={topic: _decode_alert(a) for topic, a in values["open_alerts"].items()},
        bad_times=values["bad_times"],
        alerts=values["alerts"],
        last_arrival=values["heard"],
    )
    return Facts(
        window=values["window"],
        thresholds=Thresholds(**values["thresholds"]),
        segments=values["segments"],
        max_segments=values["max_segments"],
        baseline=values["baseline"],
        baseline_id=values["baseline_id"],
        baselines=values["baselines"],
        follow=values["follow"],
        model_version=values["model_version"],
        labels=values["labels"],
        steps=values["steps"],
        alerting_batches=values["alerting_batches"],
        standing=standing,
        targets=values["targets"],
    )


def changes_between(before: Facts, after: Facts) -> Json:
    """Return what a commit must carry to turn one into the other."""
    old = encode_facts(before)
    return {name: value for name, value in encode_facts(after).items() if value != old[name]}


def with_changes(facts: Facts, changes: Json) -> Facts:
    return decode_facts(encode_facts(facts) | changes) if changes else facts
