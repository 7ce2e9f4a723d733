"""Rows of a series or an axis that can be cut and joined without being read again."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from .._core.axis import rows_of_column
from .._core.groups import encode_groups, first_rows
from .._core.series import Series
from .._tables import Column
from .._tables.values import join_columns
from .._time.times import Times, join_times
from .._time.units import Array, arange

# The most rows that one step takes from an input, unless more than that are held anyway.
STEP_ROWS = 1 << 20


class Batch:
    """`columns` are the values of a series, or all that an axis passes through.

    `origin` has the `lazy_copies` of the table whose memory it shares.
    """

    __slots__ = ("by", "columns", "index", "known", "origin", "times")

    def __init__(
        self,
        times: Times,
        by: list[Column],
        columns: list[Column],
        index: Any = None,
        known: Times | None = None,
    ) -> None:
        self.times, self.by, self.columns, self.index, self.known = times, by, columns, index, known
        self.origin: list[object] = []

    def __len__(self) -> int:
        return len(self.times.keys)

    def __getitem__(self, rows: slice | Array) -> "Batch":
        """A slice shares this batch's memory, and an array of positions lets go of it."""
        part = Batch(
            self.times.take(rows),
            [rows_of_column(column, rows) for column in self.by],
            [rows_of_column(column, rows) for column in self.columns],
            None if self.index is None else self.index[rows],
            None if self.known is None else self.known.take(rows),
        )
        if isinstance(rows, slice):
            part.origin = self.origin
        return part

    def as_series(self, model: Series) -> Series:
        return model.with_rows(self.times, self.by, self.columns, self.known)

    def keys_only(self) -> "Batch":
        return Batch(self.times, self.by, [], None, self.known)

    def group_codes(self, threads: int | None) -> tuple[Array, int]:
        """Each row's group and the number of groups, which is one without `by`."""
        if not self.by:
            return np.zeros(len(self), np.int32), 1
        (codes,), count = encode_groups([self.by], [""], threads)
        return codes, count

    def at_last_time(self, threads: int | None) -> "Batch":
        """The keys of one sample for each group that has one at the last of ascending times."""
        keys = self.times.keys
        if not self.by or len(keys) < 2:
            return self.keys_only()[arange(max(len(keys) - 1, 0), len(keys))]
        last = self.keys_only()[int(keys.searchsorted(keys[-1])) :]
        return last[first_rows(last.group_codes(threads)[0], threads)]


def join(batches: Sequence[Batch]) -> Batch:
    """The rows of batches of one type."""
    batches = [batch for batch in batches if len(batch)] or batches[:1]
    first = batches[0]
    if len(batches) == 1:
        return first
    times = join_times([batch.times for batch in batches])
    times.checked = all(batch.times.checked for batch in batches) and all(
        a.times.keys[-1] <= b.times.keys[0] for a, b in pairwise(batches)
    )
    return Batch(
        times,
        list(map(join_columns, zip(*(batch.by for batch in batches)))),
        list(map(join_columns, zip(*(batch.columns for batch in batches)))),
        None if first.index is None else first.index.append([b.index for b in batches[1:]]),
        None if first.known is None else join_times([b.known for b in batches if b.known]),
    )
