"""What every kind of source offers to the daemon."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar, Generic, TypeVar

from drift_monitor.sources.feed import Feed
from drift_monitor.sources.settings import SourceSettings
from drift_monitor.tables import Table

S = TypeVar("S", bound=SourceSettings)


class Source(ABC, Generic[S]):
    """Somewhere that rows arrive.

    `conditions` spells out the monitor's own settings that can make it refuse rows, so that a
    source which remembers refusals can try again when they change.
    """

    #: The keys of this kind of source in a configuration file.
    settings_type: ClassVar[type[SourceSettings]]

    def __init__(self, settings: S, conditions: str) -> None:
        self._settings = settings
        self._conditions = conditions

    @abstractmethod
    def read(self, feed: Feed) -> None:
        """Record what is new. Raise `StalePosition` if another worker got there first."""

    @property
    def place(self) -> str:
        """Where it looks for rows, for a message that says that none have come."""
        return "the source's settings"

    @abstractmethod
    def describe(self, columns: list[str]) -> str:
        """Reach the source, check that it has `columns`, and say what it holds."""


def check_columns(table: Table, columns: list[str]) -> None:
    """Raise InputError if the table lacks one of the columns."""
    if columns:
        next(table.batches(list(dict.fromkeys(columns))), None)
