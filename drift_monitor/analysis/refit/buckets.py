"""A bounded run of buckets of labelled rows, which get coarser with age."""

from dataclasses import dataclass
from math import log

from drift_monitor.analysis.refit.sums import Part
from drift_monitor.display.wording import DAY

# Older rows are forgotten. No bucket spans over a third of this, so they go a little at a time.
_MEMORY = 120 * DAY
_LONGEST = _MEMORY / 3
# As many buckets are kept as fit in about this many bytes, within these bounds.
_BYTES, _FEWEST, _MOST = 100_000, 10, 16
# The newest bucket takes further rows until it has this many.
_FEWEST_ROWS = 6
# Buckets of up to about this many rows are all as cheap to merge as each other.
_SMALL = 16
# A log-likelihood ratio of this size, for a change in the error, doubles the cost of a merge.
_CHANGE = 3.0


@dataclass(frozen=True)
class Bucket:
    """The sums of consecutive rows, and the times of their first and last deliveries."""

    first: float
    last: float
    part: Part

    def __add__(self, later: "Bucket") -> "Bucket":
        first, last = min(self.first, later.first), max(self.last, later.last)
        return Bucket(first, last, self.part + later.part)


def extended(buckets: tuple[Bucket, ...], time: float, parts: list[Part]) -> tuple[Bucket, ...]:
    """Add a delivery's parts, forget what is old, and merge until few enough buckets are left."""
    kept = [bucket for bucket in buckets if bucket.first >= time - _MEMORY]
    for part in parts:
        bucket = Bucket(time, time, part)
        if kept and kept[-1].part.rows < _FEWEST_ROWS and time - kept[-1].first <= _LONGEST:
            bucket = kept.pop() + bucket
        kept.append(bucket)
    most = min(max(2 * _BYTES // parts[0].gram.nbytes, _FEWEST), _MOST)
    while len(kept) > most:
        at = _cheapest_merge(kept)
        kept[at : at + 2] = [kept[at] + kept[at + 1]]
    return tuple(kept)


def _cheapest_merge(buckets: list[Bucket]) -> int:
    """Find the neighbours that are smallest for their age, and have no change between them."""
    costs, newer = [], _SMALL
    for at in reversed(range(len(buckets) - 1)):
        a, b = buckets[at], buckets[at + 1]
        size = (a.part.rows + b.part.rows) / newer
        cost = size * (1 + _change(a.part, b.part) / _CHANGE)
        costs.append((b.last - a.first > _LONGEST, cost, at))
        newer += b.part.rows
    return min(costs)[-1]


def _change(a: Part, b: Part) -> float:
    """Return the log-likelihood ratio for two parts having different mean squared errors."""
    first, second = a.gram.item(-1), b.gram.item(-1)
    if not (first and second):
        return 0.0
    pooled = log((first + second) / (a.rows + b.rows))
    return (a.rows * (pooled - log(first / a.rows)) + b.rows * (pooled - log(second / b.rows))) / 2
