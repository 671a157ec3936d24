"""The table of what a monitor has recorded."""

from collections.abc import Mapping, Sequence
from typing import Any

from drift_monitor.display.sections import Badge, Cell, Section, table
from drift_monitor.display.wording import minute, times


def history_table(entries: Sequence[Mapping[str, Any]]) -> Section:
    """Lay out the entries of ``Monitor.history``, whose keys are a public interface."""

    def row(entry: Mapping[str, Any]) -> list[Cell]:
        kind = entry["kind"] + (" (retracted)" if entry["retracted"] else "")
        status = Badge(entry["status"]) if entry["status"] else ""
        ratio = times(entry["error_ratio"]) if entry["error_ratio"] is not None else ""
        what = entry["labels_id"] or entry["batch_id"] or entry["message"] or ""
        return [minute(entry["timestamp"]), kind, status, ratio, what]

    headers = ("Time (UTC)", "Record", "Status", "Error", "Id")
    return table("", headers, "lllrl", map(row, entries), limit=len(entries))
