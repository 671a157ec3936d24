"""The base class of results."""

from abc import ABC, abstractmethod
from typing import Any

from drift_monitor.display.card import Card


class Displayed(ABC):
    """A result, which gives people its card and programs its values."""

    @abstractmethod
    def card(self) -> Card:
        """Return what ``repr``, a notebook and the command line show."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Return plain values that serialise as strict JSON."""

    def __repr__(self) -> str:
        from drift_monitor.display.terminal import plain_text

        return plain_text(self.card())

    def _repr_html_(self) -> str:
        from drift_monitor.display.markup import notebook_html

        return notebook_html(self.card())
