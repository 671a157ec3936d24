"""Saving what people will open: the report, and the rows to label."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from drift_monitor.errors import InputError
from drift_monitor.plumbing.files import replacing
from drift_monitor.plumbing.spreadsheet import as_text

if TYPE_CHECKING:
    import pandas as pd

# The mark of a report is among the first lines of its head.
_HEAD_BYTES = 1000


def write_page(path: Path, page: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


def is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return b'<meta name="generator" content="drift-monitor">' in file.read(_HEAD_BYTES)


def _as_text(value: object) -> object:
    return as_text(value) if isinstance(value, str) else value


def writer_for(path: Path) -> Callable[[pd.DataFrame], None]:
    """Return the function that saves a frame at ``path``, so that a bad name is refused early."""
    kind = path.suffix.lower()
    if kind not in (".csv", ".parquet"):
        raise InputError(f"Cannot write {path}: the name must end in .csv or .parquet.")

    def write(frame: pd.DataFrame) -> None:
        with replacing(path) as temporary:
            if kind == ".parquet":
                frame.to_parquet(temporary, index=False)
            else:  # Without the byte order mark, Excel misreads accents.
                text = frame.astype(object).map(_as_text).rename(columns=_as_text)
                text.to_csv(temporary, index=False, lineterminator="\r\n", encoding="utf-8-sig")

    return write
