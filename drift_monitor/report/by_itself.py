"""The verdict on some rows alone, worded so that nobody takes it for the monitor's status.

Only the monitor's status is ever "OK" and green: one batch can show harm, but not prove health.
"""

from dataclasses import replace

from drift_monitor.display.sections import Badge, Cell, Section
from drift_monitor.display.wording import STATUSES

HEADER = "By itself"


def own_word(status: str) -> str:
    return "no harm proven" if status == "ok" else STATUSES[status][1].lower()


def own_cell(status: str) -> Cell:
    return own_word(status) if status == "ok" else Badge(status)


def own_section(section: Section) -> Section:
    """Reword a table of assessments, such as those of a batch's segments."""
    return replace(
        section,
        headers=tuple(HEADER if header == "Status" else header for header in section.headers),
        rows=[
            [own_cell(cell.status) if isinstance(cell, Badge) else cell for cell in row]
            for row in section.rows
        ],
    )


def own_sentence(subject: str, status: str, sentence: str) -> str:
    """Say whose verdict a sentence is. ``subject`` is such as "This batch by itself"."""
    return (
        f"{subject}: {sentence}"
        if status == "ok"
        else f"{subject} ({own_word(status)}): {sentence}"
    )
