"""What a result shows, whatever the medium."""

from dataclasses import dataclass, field

from drift_monitor.display.sections import Section
from drift_monitor.display.wording import printable

# A title may hold a path and a monitor's name, which three lines of a terminal have room for.
_TITLE_LENGTH = 300


@dataclass(frozen=True)
class Card:
    """A result ready to be drawn. The first sentence sums it up.

    The title is made printable here. Whoever makes a card sees to its sentences and facts.
    """

    title: str
    status: str = ""
    sentences: list[str] = field(default_factory=list)
    reliable: bool = True
    facts: list[tuple[str, str]] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    #: The user's own words in the sentences, whose full stops end none of them.
    names: list[str] = field(default_factory=list)
    #: Whether a figure on the card is past the alert line, so that an "OK" must not be green.
    muted: bool = False
    #: The sentences that a line in a list of many cards leaves out.
    background: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        object.__setattr__(self, "title", printable(self.title, _TITLE_LENGTH))
