"""Which rows of its anchors a dataset has, and in what order.

The rows are stored as runs, so that even millions of evenly spaced rows take almost no memory:

    starts  10        40          item  0   1   2   3   4
    counts  3         2           row   10  11  12  40  41
"""

from collections.abc import Callable

import numpy as np

from .._time.units import Array, arange

# `Selection.where` tests this many rows at a time, which bounds the memory that it needs.
ROWS_PER_TEST = 1 << 16


def joined_ranges(counts: Array) -> Array:
    """Return `range(count)` for each count, end to end, so that [3, 2] gives [0, 1, 2, 0, 1]."""
    stops = np.cumsum(counts, dtype=np.int64)
    return arange(counts.sum()) - np.repeat(stops - counts, counts)


class Selection:
    """The rows of a dataset's items, which are numbered from 0.

    Run `r` has `counts[r]` items, whose rows begin at `starts[r]` and are `stride` apart. Only
    windows have a stride above 1, and `joined` and `within` do not support one.
    """

    def __init__(self, starts: Array, counts: Array, stride: int = 1) -> None:
        used = counts > 0
        self.starts = starts[used].astype(np.int64)
        self.stride = stride
        # This holds the number of each run's first item, followed by the total item count.
        self._first_items = np.concatenate([[0], np.cumsum(counts[used])], dtype=np.int64)
        self.size = int(self._first_items[-1])

    @classmethod
    def first(cls, count: int) -> "Selection":
        """Select the first `count` rows."""
        return cls(np.zeros(1, np.int64), np.array([count], np.int64))

    @classmethod
    def of_rows(cls, rows: Array) -> "Selection":
        """Select these rows in this order."""
        # Rows are not negative, so prepending -2 makes the first row always start a run.
        run_starts = np.flatnonzero(np.diff(rows, prepend=-2) != 1)
        return cls(rows[run_starts], np.diff(run_starts, append=len(rows)))

    @classmethod
    def joined(cls, selections: "list[Selection]") -> "Selection":
        """Concatenate selections, whose stride must be 1."""
        selections = selections or [cls.first(0)]
        starts = np.concatenate([selection.starts for selection in selections])
        return cls(starts, np.concatenate([selection.counts for selection in selections]))

    @property
    def counts(self) -> Array:
        return np.diff(self._first_items)

    def rows(self, items: Array) -> Array:
        """Return the rows of the items with these numbers."""
        if len(self.starts) != 1:
            runs = self._first_items[1:].searchsorted(items, "right")
            return np.asarray(self.starts[runs] + (items - self._first_items[runs]) * self.stride)
        # A single run is the usual case, so it skips the arithmetic that would change nothing.
        rows = items if self.stride == 1 else items * self.stride
        return rows + self.starts if self.starts.item() else rows

    def where(self, test: Callable[[Array], Array]) -> "Selection":
        """Return the items whose rows pass `test`, which maps an array of rows to flags."""
        kept = []
        for first in range(0, self.size, ROWS_PER_TEST):
            rows = self.rows(arange(first, min(first + ROWS_PER_TEST, self.size)))
            kept.append(Selection.of_rows(rows[test(rows)]))
        return Selection.joined(kept)

    def within(self, allowed: "Selection") -> "Selection":
        """Return the items whose rows are also in `allowed`, which must not repeat a row."""
        order = np.argsort(allowed.starts)
        allowed_starts = allowed.starts[order]
        allowed_stops = allowed_starts + allowed.counts[order]
        stops = self.starts + self.counts
        # Each overlap between a run of `self` and a run of `allowed` becomes a run of the result.
        first_overlapped = allowed_stops.searchsorted(self.starts, "right")
        overlaps = allowed_starts.searchsorted(stops) - first_overlapped
        overlapped = first_overlapped.repeat(overlaps) + joined_ranges(overlaps)
        starts = np.maximum(self.starts.repeat(overlaps), allowed_starts[overlapped])
        stops = np.minimum(stops.repeat(overlaps), allowed_stops[overlapped])
        return Selection(starts, stops - starts)
