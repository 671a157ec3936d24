"""Records of sums over rows. The record of two sets of rows is the sum of their records."""

from typing import Any, Self


class Additive:
    """A dataclass that adds field by field, each by its own type's rule. None is "no rows"."""

    def __add__(self, other: Self) -> Self:
        theirs = vars(other)
        return type(self)(**{name: _plus(mine, theirs[name]) for name, mine in vars(self).items()})


def _plus(first: Any, second: Any) -> Any:
    if first is None or second is None:
        return second if first is None else first
    return first + second
