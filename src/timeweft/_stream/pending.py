"""The rows of the axis that are not in the result yet."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._core.axis import Axis
from .._core.order import times_ascend
from .._rules.options import Options
from .._tables import Column
from .._tables.times import time_column
from .._time.moments import Moment, moment_at
from .._time.times import Times
from .._time.units import Array
from .batch import Batch, join
from .feed import Feed
from .reading import Stream


class Pending:
    """The next rows of the axis, in any order. No row after them is earlier than `later`.

    Of the rows with a time, none up to row i is after `highs[i]`, and none from row i on is
    before `lows[i]`. Both ascend.
    """

    def __init__(self, batch: Batch, lows: Array, highs: Array, later: Moment) -> None:
        self.batch, self.later = batch, later
        self.lows, self.highs = Times(lows, batch.times.type), Times(highs, batch.times.type)

    def __len__(self) -> int:
        return len(self.batch)

    @property
    def first(self) -> Moment:
        """Every series must be read past this before any row can be matched."""
        return moment_at(self.highs, 0) if len(self) else self.later

    def floor_from(self, row: int) -> Moment:
        """No row from this one on is earlier."""
        return min(moment_at(self.lows, row), self.later) if row < len(self) else self.later

    def after(self, count: int) -> "Pending":
        lows, highs = self.lows.keys[count:], self.highs.keys[count:]
        return Pending(self.batch[count:], lows, highs, self.later)


def pending_rows(batch: Batch, later: Moment) -> Pending:
    times = batch.times
    keys = times.keys
    times.checked = times_ascend(times, 1)
    if times.checked:
        return Pending(batch, keys, keys, later)
    lows = highs = keys
    if (nulls := times.nulls()) is not None:
        limits = None if times.type.real else np.iinfo(keys.dtype)
        least, most = (-math.inf, math.inf) if limits is None else (limits.min, limits.max)
        lows, highs = (np.where(nulls, keys.dtype.type(end), keys) for end in (most, least))
    lows, highs = np.minimum.accumulate(lows[::-1])[::-1], np.maximum.accumulate(highs)
    return Pending(batch, lows, highs, later)


class RowSource(ABC):
    """An axis as it unfolds. `model` has its label, library and column names."""

    groups = 0  # how many it keeps track of
    keeps_rows = True  # whether reading the series only ever adds to the pending rows
    awaited: Feed | None = None  # the series to read for more rows, if not just any that is behind

    def __init__(self, model: Axis, no_rows: Batch) -> None:
        self.model, self.no_rows = model, no_rows
        self._rows = pending_rows(no_rows, -math.inf)

    @abstractmethod
    def pending(self, least: int) -> Pending | None:
        """The next rows, `least` of them if that many are known. None after the last.

        No rows means that the series must be read past `later` first.
        """

    def consume(self, count: int) -> Callable[[Any], Any]:
        """Let go of the first pending rows, and return what completes their table."""
        self._rows = self._rows.after(count)
        return lambda table: table


class TableRows(RowSource):
    def __init__(self, model: Axis, stream: Stream) -> None:
        super().__init__(model, stream.head[:0])
        self._stream = stream

    def pending(self, least: int) -> Pending | None:
        rows, stream = self._rows, self._stream
        if len(rows) < least and not stream.ended:
            more = stream.read(least)
            if more is None:
                rows.later = math.inf
            else:
                later = rows.later
                rows = self._rows = pending_rows(join([rows.batch, more]), later)
                rows.later = math.inf if stream.whole else max(later, moment_at(rows.highs, -1))
        return rows if len(rows) else None


class GeneratedRows(RowSource):
    """An axis that is worked out from the series, in time order."""

    def __init__(self, feeds: Sequence[Feed], model: Axis, options: Options) -> None:
        """`model` is the union of the first samples."""
        self._library, self._options = model.library, options
        # Series that are shared with every group add no groups and no times.
        self._shaping = [feed for feed in feeds if feed.model.by] or list(feeds)
        self._key_types = model.columns[:-1]
        super().__init__(model, self._with_columns(Batch(model.times, self._key_types, [])[:0]))

    def _with_columns(self, keys: Batch) -> Batch:
        return Batch(keys.times, keys.by, [*keys.by, time_column(keys.times)])

    def _typed(self, by: Sequence[Column]) -> list[Column]:
        """Group keys in the result's types, whichever series they come from."""
        library, typed = self._library, []
        for column, model in zip(by, self._key_types):
            native = library.adopt(column)
            if library.type_of(native) != library.type_of(model.native):
                if library.family(native) != library.family(model.native):
                    native = library.decoded(native)
                native = library.concat([model.native, native])[len(model.native) :]
            typed.append(library.column(native))
        return typed
