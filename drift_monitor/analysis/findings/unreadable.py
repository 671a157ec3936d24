"""The cells that a lenient table took for nulls. No summary holds them, so the table tells."""

from collections import Counter

from drift_monitor.analysis.assessment import Finding, Severity
from drift_monitor.display.wording import count
from drift_monitor.tables import Table
from drift_monitor.tables.names import quote

# Finding a row's line takes a pass over the file, so only so many columns are spelt out.
_MOST_NAMED = 3


def unreadable_cells(table: Table, severity: Severity) -> Finding | None:
    """Say where the latest pass over a table met cells that it could not read, if it did."""
    rows: Counter[str] = Counter()
    first: dict[str, int] = {}
    for cells in sorted(table.unreadable):
        rows[cells.column] += cells.rows
        first.setdefault(cells.column, cells.first)
    if not rows:
        return None
    sentences = []
    for column, number in rows.most_common(_MOST_NAMED):
        what = f"{count(number, 'cell')} of {quote(column)}" if column else count(number, "line")
        name, place = table.locate(first[column])
        where = f"{'first ' * (number > 1)}in {name}, {place}"
        sentences.append(f"{what} could not be read, {where}.")
    if more := len(rows) - len(sentences):
        sentences.append(f"So it is with {count(more, 'more column')}.")
    sentences.append("Such cells count as nulls.")
    return Finding("unreadable_cells", severity, list(filter(None, rows)), " ".join(sentences))
