"""Ω* for the latest batches and for all since the baseline was set, by adding only."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from itertools import islice
from operator import add

from drift_monitor.analysis.scan.summary import Summary
from drift_monitor.storage.ledger.cache import Cache
from drift_monitor.storage.ledger.commits import PAGE, Ledger
from drift_monitor.storage.records import Commit


def merge(parts: Iterable[Summary | None]) -> Summary | None:
    """Add the summaries that are there."""
    present = (part for part in parts if part is not None)
    first = next(present, None)
    return None if first is None else reduce(add, present, first)


@dataclass
class Totals:
    """The batches that count, with a subtotal for each page of the ledger.

    A retraction adds its page's other batches again, and then the subtotals. Subtracting would
    leave rounding errors as large as the retracted batch, which is often a wild one.
    """

    ledger: Ledger
    cache: Cache
    #: For each page, a bit for each of its commits that is a batch that counts.
    pages: dict[int, int] = field(default_factory=dict)
    #: The file with the subtotal of each of those pages but the open one.
    subtotals: dict[int, str] = field(default_factory=dict)
    closed: Summary | None = None
    open: Summary | None = None

    def __len__(self) -> int:
        return sum(bits.bit_count() for bits in self.pages.values())

    def __contains__(self, seq: int) -> bool:
        return bool(self.pages.get(seq // PAGE, 0) >> seq % PAGE & 1)

    @property
    def total(self) -> Summary | None:
        return merge([self.closed, self.open])

    def _newest_first(self, page: int) -> Iterator[Commit]:
        places = range(self.pages[page].bit_length() - 1, -1, -1)
        return (self.ledger.read(page * PAGE + i) for i in places if self.pages[page] >> i & 1)

    def newest_first(self) -> Iterator[Commit]:
        """Yield the batches that count, reading each only when it is asked for."""
        for page in reversed(self.pages):
            yield from self._newest_first(page)

    def _subtotal(self, page: int) -> Summary | None:
        if page not in self.subtotals:
            return self.open
        return Summary.from_bytes(self.cache.get(self.subtotals[page]))

    def latest(self, count: int) -> Summary | None:
        """Return the sum of the latest ``count`` batches."""
        if count >= len(self):
            return self.total
        parts: list[Summary | None] = []
        for page, bits in reversed(self.pages.items()):
            if count <= 0:
                break
            if count >= bits.bit_count() and (page not in self.subtotals or count >= PAGE // 2):
                parts.append(self._subtotal(page))
            else:
                parts += [commit.summary for commit in islice(self._newest_first(page), count)]
            count -= bits.bit_count()
        return merge(parts)

    def add(self, commit: Commit) -> None:
        page = commit.seq // PAGE
        if page not in self.pages and self.open is not None:
            self.subtotals[max(self.pages)] = self.cache.put(self.open.to_bytes())
            self.closed, self.open = self.total, None
        self.pages[page] = self.pages.get(page, 0) | 1 << commit.seq % PAGE
        self.open = merge([self.open, commit.summary])

    def without(self, seq: int) -> Totals:
        """Return these sums as they would be had batch ``seq`` never come."""
        if seq not in self:
            return self
        page = seq // PAGE
        new = Totals(self.ledger, self.cache, dict(self.pages), dict(self.subtotals))
        new.pages[page] &= ~(1 << seq % PAGE)
        rest = merge(commit.summary for commit in new._newest_first(page))
        if rest is None:
            del new.pages[page]
        if new.subtotals.pop(page, None) is None:
            new.closed, new.open = self.closed, rest
        else:
            if rest is not None:
                new.subtotals[page] = self.cache.put(rest.to_bytes())
            new.closed = merge(new._subtotal(number) for number in sorted(new.subtotals))
            new.open = self.open
        return new
