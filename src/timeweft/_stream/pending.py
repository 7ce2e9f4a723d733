"""The rows of the axis that are not in the result yet."""

import math

import numpy as np

from .._core.order import times_ascend
from .._tables.samples import Samples
from .._time.single_times import Moment, moment_at
from .._time.times import Times
from .._time.units import Array


class Pending:
    """The next rows of the axis, in any order. No row after them is earlier than `later`.

    Of the rows with a time, none up to row i is after `highs[i]`, and none from row i on is
    before `lows[i]`. Both ascend.
    """

    def __init__(self, batch: Samples, lows: Array, highs: Array, later: Moment) -> None:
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


def pending_rows(batch: Samples, later: Moment) -> Pending:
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
