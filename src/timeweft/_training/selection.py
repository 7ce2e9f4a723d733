"""Which rows of an axis a dataset has, as runs, so that regular ones take no memory."""

from collections.abc import Callable

import numpy as np

from .._time.units import Array, arange

# So many rows are tested at a time.
CHUNK = 1 << 16


def counting(counts: Array) -> Array:
    """0 to `count - 1` for each count, end to end."""
    stops = np.cumsum(counts, dtype=np.int64)
    return arange(counts.sum()) - np.repeat(stops - counts, counts)


class Selection:
    """Items numbered from 0. Each run has `counts[r]` of them, `stride` rows apart."""

    def __init__(self, starts: Array, counts: Array, stride: int = 1) -> None:
        used = counts > 0
        self.starts, self.stride = starts[used].astype(np.int64), stride
        self._firsts = np.concatenate([[0], np.cumsum(counts[used])], dtype=np.int64)
        self.size = int(self._firsts[-1])

    @classmethod
    def first(cls, count: int) -> "Selection":
        return cls(np.zeros(1, np.int64), np.array([count], np.int64))

    @classmethod
    def of_rows(cls, rows: Array) -> "Selection":
        starts = np.flatnonzero(np.diff(rows, prepend=-2) != 1)
        return cls(rows[starts], np.diff(starts, append=len(rows)))

    @classmethod
    def joined(cls, parts: "list[Selection]") -> "Selection":
        parts = parts or [cls.first(0)]
        starts = np.concatenate([part.starts for part in parts])
        return cls(starts, np.concatenate([part.counts for part in parts]))

    @property
    def counts(self) -> Array:
        return np.diff(self._firsts)

    def rows(self, numbers: Array) -> Array:
        if len(self.starts) != 1:
            runs = self._firsts[1:].searchsorted(numbers, "right")
            return np.asarray(self.starts[runs] + (numbers - self._firsts[runs]) * self.stride)
        rows = numbers if self.stride == 1 else numbers * self.stride
        return rows + self.starts if self.starts.item() else rows

    def where(self, test: Callable[[Array], Array]) -> "Selection":
        """The items whose rows pass a test, which gets them a chunk at a time."""
        parts = []
        for first in range(0, self.size, CHUNK):
            rows = self.rows(arange(first, min(first + CHUNK, self.size)))
            parts.append(Selection.of_rows(rows[test(rows)]))
        return Selection.joined(parts)

    def within(self, other: "Selection") -> "Selection":
        """The items whose rows another selection has. That must not repeat a row."""
        order = np.argsort(other.starts)
        lows, highs = other.starts[order], (other.starts + other.counts)[order]
        stops = self.starts + self.counts
        first = highs.searchsorted(self.starts, "right")
        overlaps = lows.searchsorted(stops) - first
        theirs = first.repeat(overlaps) + counting(overlaps)
        starts = np.maximum(self.starts.repeat(overlaps), lows[theirs])
        return Selection(starts, np.minimum(stops.repeat(overlaps), highs[theirs]) - starts)
