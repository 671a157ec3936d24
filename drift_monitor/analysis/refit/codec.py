"""The stored forms of a refit's history and of its advice."""

from collections.abc import Sequence
from typing import Any

from drift_monitor.analysis.refit.buckets import Bucket
from drift_monitor.analysis.refit.result import Refit
from drift_monitor.analysis.refit.sums import Part
from drift_monitor.plumbing.archive import Format

HISTORY = Format("refit history")


def encode_refit(refit: Refit) -> dict[str, Any]:
    """Return the advice as JSON values."""
    return {
        "gain": refit.gain,
        "rows": refit.rows,
        "days": refit.days,
        "correction": refit.correction,
        "sentence": refit.sentence,
    }


def decode_refit(stored: dict[str, Any]) -> Refit:
    """Invert :func:`encode_refit`."""
    return Refit(
        stored["gain"], stored["rows"], stored["days"], stored["correction"], stored["sentence"]
    )


def encode_buckets(geometry_id: str | None, buckets: Sequence[Bucket]) -> bytes:
    """Return a history's archive."""
    entries = [
        {"first": float(b.first), "last": float(b.last), "rows": b.part.rows, "wild": b.part.wild}
        for b in buckets
    ]
    grams = {f"gram/{i}": bucket.part.gram for i, bucket in enumerate(buckets)}
    return HISTORY.pack({"geometry_id": geometry_id, "buckets": entries}, grams)


def decode_buckets(data: bytes) -> tuple[str | None, tuple[Bucket, ...]]:
    """Invert :func:`encode_buckets`."""
    meta, arrays = HISTORY.unpack(data)
    return meta["geometry_id"], tuple(
        Bucket(b["first"], b["last"], Part(b["rows"], b["wild"], arrays[f"gram/{i}"]))
        for i, b in enumerate(meta["buckets"])
    )
