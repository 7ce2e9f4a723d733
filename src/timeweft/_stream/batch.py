"""Rows of a series or an axis that can be cut and joined without being read again."""

import bisect
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from .._core.axis import rows_of_column
from .._core.groups import encode_groups
from .._core.series import Series
from .._tables import Column
from .._time.times import Times, join_times
from .._time.units import INT64, Array

# A time that compares exactly with those of other types: nanoseconds, for temporal keys.
Moment: TypeAlias = int | float

# The most rows that one step takes from an input, unless more than that are held anyway.
STEP_ROWS = 1 << 20


class Batch:
    """`columns` are the values of a series, or all that an axis passes through."""

    __slots__ = ("by", "columns", "index", "times")

    def __init__(
        self, times: Times, by: list[Column], columns: list[Column], index: Any = None
    ) -> None:
        self.times, self.by, self.columns, self.index = times, by, columns, index

    def __len__(self) -> int:
        return len(self.times.keys)

    def __getitem__(self, rows: slice | Array) -> "Batch":
        """A slice shares this batch's memory, and an array of positions lets go of it."""
        return Batch(
            self.times.take(rows),
            [rows_of_column(column, rows) for column in self.by],
            [rows_of_column(column, rows) for column in self.columns],
            None if self.index is None else self.index[rows],
        )

    def as_series(self, model: Series) -> Series:
        return model.with_rows(self.times, self.by, self.columns)

    def keys_only(self) -> "Batch":
        return Batch(self.times, self.by, [])

    def group_codes(self, threads: int | None) -> tuple[Array, int]:
        """Each row's group and the number of groups, which is one without `by`."""
        if not self.by:
            return np.zeros(len(self), np.int32), 1
        (codes,), count = encode_groups([self.by], [""], threads)
        return codes, count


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
    )


def join_columns(columns: Sequence[Column]) -> Column:
    library, natives = columns[0].library, [column.native for column in columns]
    bare = all(type(native) is np.ndarray for native in natives)
    return library.column(np.concatenate(natives) if bare else library.concat(natives))


class Timeline:
    """Ascending keys as moments. They are converted one at a time, so nothing can overflow."""

    __slots__ = ("delay", "keys", "tick")

    def __init__(self, keys: Array, tick: int, delay: Moment = 0) -> None:
        self.keys, self.tick, self.delay = keys, tick, delay

    def __getitem__(self, row: int) -> Moment:
        moment: Moment = self.keys.item(row) * self.tick + self.delay
        return moment

    def count_before(self, moment: Moment) -> int:
        if self._counts_whole(moment):
            return self._count_through_key(-((self.delay - moment) // self.tick) - 1)
        return bisect.bisect_left(self, moment, 0, len(self.keys))

    def count_through(self, moment: Moment) -> int:
        if self._counts_whole(moment):
            return self._count_through_key((moment - self.delay) // self.tick)
        return bisect.bisect_right(self, moment, 0, len(self.keys))

    def _counts_whole(self, moment: Moment) -> bool:
        """Whether the moment can be turned into a key exactly, which is faster to look for."""
        return type(moment) is type(self.delay) is int and self.keys.dtype == INT64

    def _count_through_key(self, key: Moment) -> int:
        if key < -(2**63):
            return 0
        return int(self.keys.searchsorted(np.int64(min(key, 2**63 - 1)), "right"))

    def count_while(self, holds: Callable[[Moment], bool]) -> int:
        return bisect.bisect_left(self, True, 0, len(self.keys), key=lambda at: not holds(at))
