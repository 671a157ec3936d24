"""The table of what a monitor has recorded."""

from collections.abc import Mapping, Sequence
from typing import Any

from drift_monitor.display.sections import Badge, Cell, Section, table
from drift_monitor.display.wording import minute, times
from drift_monitor.report.by_itself import HEADER, own_word


def history_table(entries: Sequence[Mapping[str, Any]]) -> Section:
    """Lay out the entries of ``Monitor.history``, whose keys are a public interface."""

    def row(entry: Mapping[str, Any]) -> list[Cell]:
        kind = entry["kind"] + (" (retracted)" if entry["retracted"] else "")
        own, status = entry["status"], entry["monitor_status"]
        # An entry does not say where the alert line was, so no figure gets a green neighbour.
        monitor = (status or "") if status in (None, "ok") else Badge(status)
        errors = [entry["error_ratio"], None]
        if entry["kind"] == "labels":
            errors = [entry["foreseen_ratio"], entry["error_ratio"]]
        figures = ("" if ratio is None else times(ratio) for ratio in errors)
        what = entry["labels_id"] or entry["batch_id"] or " ".join((entry["message"] or "").split())
        found = own_word(own) if own not in (None, "ok") else ""
        return [minute(entry["timestamp"]), kind, monitor, found, *figures, what]

    headers = ("Time (UTC)", "Record", "Monitor", HEADER, "Projected", "Realised", "Id")
    return table("", headers, "llllrrl", map(row, entries), limit=len(entries))
