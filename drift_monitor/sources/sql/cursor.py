"""Cursor values as JSON, so that the database gets back exactly what it gave."""

from __future__ import annotations

from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from drift_monitor.errors import InputError

_PARSERS: dict[str, Callable[[str], Any]] = {
    "int": int,
    "float": float,
    "str": str,
    "Decimal": Decimal,
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
}


def encode_cursor(value: Any) -> list[str] | None:
    """Return ``[type, text]``, or None for None."""
    if value is None:
        return None
    kind = type(value).__name__
    if kind not in _PARSERS:
        raise InputError(f"The cursor column holds {kind} values. Use a number, a time or text.")
    return [kind, str(value)]


def decode_cursor(stored: list[str] | None) -> Any:
    """Undo `encode_cursor`."""
    return None if stored is None else _PARSERS[stored[0]](stored[1])
