"""The answer to "would a refit help?"."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Refit:
    """What a refit on the last ``rows`` labelled rows, from the last ``days``, would gain."""

    #: The share of the deployed model's error on later rows that it removes, or 0.
    gain: float
    rows: int
    #: None if the rows' times span less than a day.
    days: float | None
    #: Whether the model is not least squares, so that the gain is a linear correction's.
    correction: bool
    sentence: str

    def to_dict(self) -> dict[str, Any]:
        """Return plain values that serialise as strict JSON."""
        return asdict(self)
