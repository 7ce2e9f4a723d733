"""A grid's times, worked out exactly and produced only when asked for."""

import datetime as dt
import math
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from .._core.samples import Samples
from .._core.series import Series
from .._errors import AlignError
from .._tables import PANDAS, Array
from .._tables.numpy import NANOSECONDS, NAT, UNITS, object_array, tick_of
from .._tables.times import FLOAT64, INT64, UINT64, UNTYPED, Times, TimeType, time_type
from .clock import finest_tick, is_real, wrapping_multiply_add
from .durations import coarsest_tick, nanoseconds_in, read_duration
from .grid import Grid

DAY = NANOSECONDS["D"]
# Zones have rules only for the years 1 to 9999.
ZONED_SECONDS = (-62_135_424_000, 253_402_128_000)


class Ticks:
    """Pieces of `counts[p]` times `(firsts[p] + i * step) / denominator`: spans within groups."""

    def __init__(
        self, type: TimeType, zone: Any, firsts: Array, counts: Array, step: int, denominator: int
    ) -> None:
        self.type, self.zone, self.step, self.denominator = type, zone, step, denominator
        self.total = int(counts.sum())
        # Whole days step by the wall clock, so those times are naive until they are produced.
        self.by_wall_clock = type.zoned and step * type.tick % DAY == 0
        used = counts > 0
        low = firsts[used].min(initial=0)
        high = (firsts + (counts - 1) * step)[used].max(initial=0)
        if type.real:
            self._in_64_bits = max(-low, high, denominator) <= 2**53
        else:
            self._in_64_bits = True
            least = 0 if type.key_dtype is UINT64 else NAT
            if low < least + type.temporal or high >= least + 2**64:
                raise AlignError(
                    f"the grid's times do not fit in {type.dtype}. Use nearer bounds or a "
                    "coarser unit."
                )
        self.firsts = (firsts % 2**64).astype(np.uint64) if self._in_64_bits else firsts
        self._counts = counts

    @property
    def counts(self) -> Array:
        if self.total >= 2**63:
            raise AlignError(f"the grid has {self.total:,} times, which is too many to count.")
        return self._counts.astype(np.intp)

    def times(self, firsts: Array, steps: Array) -> Times:
        """The times `steps` after some of `self.firsts`, broadcast together and flattened."""
        if not self._in_64_bits:
            keys = (firsts + steps.astype(object) * self.step) / self.denominator
            return Times(keys.astype(np.float64).ravel(), self.type)
        keys = (wrapping_multiply_add(steps, self.step, 0) + firsts).ravel()
        if self.type.real:
            return Times(keys.view(np.int64) / self.denominator, self.type)
        keys = keys.view(self.type.key_dtype)
        if self.by_wall_clock:
            keys = _localized(keys, self.type, self.zone)
        return Times(keys, self.type, self.zone)

    def all_times(self) -> Times:
        counts, steps = self.counts, np.arange(self.total, dtype=np.int64)
        if len(counts) == 1:
            return self.times(self.firsts, steps)
        steps -= np.repeat(np.cumsum(counts) - counts, counts)
        return self.times(np.repeat(self.firsts, counts), steps)


def _decimal(number: int | float) -> int | Fraction:
    """The number as its shortest decimal form says: 0.3 is three tenths."""
    if isinstance(number, int):
        return number
    if not math.isfinite(number):
        raise AlignError(f"a grid cannot reach the time {number}. Give it a finite start and end.")
    return Fraction(repr(number))


def _timestamp(bound: Any, type: TimeType, zone: Any, by_wall_clock: bool) -> int:
    if not isinstance(bound, str | dt.date | np.datetime64):
        raise ValueError(f"the times are {type.family}")
    stamp = pd.Timestamp(bound)
    if stamp is pd.NaT:
        raise ValueError("it is null")
    if stamp.tz is not None and not type.zoned:
        raise ValueError("it has a zone but the times are naive")
    if by_wall_clock:
        stamp = stamp if stamp.tz is None else stamp.tz_convert(zone).tz_localize(None)
    elif stamp.tz is None and type.zoned:
        midnight = stamp == stamp.normalize()  # a day starts even if its midnight is skipped
        stamp = stamp.tz_localize(zone, midnight or "NaT", "shift_forward" if midnight else "NaT")
        if stamp is pd.NaT:
            raise ValueError(f"the clocks of {zone} skip or repeat it, so give it an offset")
    return int(stamp.asm8.astype(np.int64)) * tick_of(stamp.asm8.dtype)


def read_bound(
    bound: Any, type: TimeType, zone: Any, by_wall_clock: bool = False
) -> int | Fraction | None:
    """A grid bound as an exact number: nanoseconds, for temporal keys."""
    if bound is None:
        return None
    is_flag = isinstance(bound, bool)
    try:
        if type.dtype.kind == "M":
            return _timestamp(bound, type, zone, by_wall_clock)
        if type.temporal and isinstance(bound, str):
            sign = -1 if bound.startswith("-") else 1
            return sign * int(read_duration("bound", bound.removeprefix("-")).amount)
        if isinstance(bound, dt.timedelta | np.timedelta64):
            if type.temporal and not pd.isna(bound):
                return nanoseconds_in(bound)
        elif not type.temporal and isinstance(bound, Real | Decimal) and not is_flag:
            exact = int(bound) if isinstance(bound, Integral) else _decimal(float(bound))
            return int(exact) if exact.denominator == 1 else exact
        raise ValueError(f"the times are {type.family}")
    except (ValueError, OverflowError) as error:
        raise AlignError(f"the grid bound {bound!r} cannot be used: {error}.") from None


def _guess_type(grid: Grid) -> tuple[TimeType, Any]:
    """A type for a grid over series that have no times at all."""
    if not grid.every.temporal:
        return time_type(INT64, False), None
    bound = next((bound for span in grid.spans for bound in span if bound is not None), None)
    if isinstance(bound, dt.timedelta | np.timedelta64):
        return time_type(np.dtype("m8[us]"), False), None
    zone = getattr(bound, "tzinfo", None)
    return time_type(np.dtype("M8[us]"), zone is not None), zone


def _extent(
    series: Sequence[Series], samples: Sequence[Samples], groups: Array, type: TimeType
) -> tuple[Array, Array, Array]:
    """Each group's earliest and latest delayed time as exact numbers, and whether it has any."""
    ends = np.empty((2, len(series), len(groups)), object)
    ends[0], ends[1] = math.inf, -math.inf
    for number, (one, own) in enumerate(zip(series, samples)):
        if own.starts is None or own.stops is None:
            if not len(own.keys):
                continue
            has: Any = 0
            first, last = own.keys.item(0), own.keys.item(-1)
        else:
            has = own.stops[groups] > own.starts[groups]
            first = own.keys[own.starts[groups[has]]].astype(object)
            last = own.keys[own.stops[groups[has]] - 1].astype(object)
        tick, delay = one.times.type.tick, one.rule.delay.amount if one.rule.delay else 0
        ends[0, number, has], ends[1, number, has] = first * tick + delay, last * tick + delay
    if type.real and (ends != ends).any():
        raise AlignError("a series has a null time.")
    low, high = ends[0].min(axis=0), ends[1].max(axis=0)
    seen = low <= high
    low[~seen] = high[~seen] = 0
    if type.real:
        low, high = (object_array(list(map(_decimal, own))) for own in (low, high))
    return low, high, seen


def _utc_offsets(nanoseconds: Array, zone: Any) -> Array:
    seconds = (nanoseconds // 10**9).clip(*ZONED_SECONDS).astype(np.int64)
    zoned = pd.DatetimeIndex(PANDAS.build(seconds.view("M8[s]"), None, zone))
    offsets: Array = (zoned.tz_localize(None).asi8 - seconds).astype(object) * 10**9
    return offsets


def _localized(wall: Array, type: TimeType, zone: Any) -> Array:
    """Instants for wall-clock times. One that is repeated or skipped keeps the earlier offset."""
    try:
        naive = pd.DatetimeIndex(wall.view(type.dtype))
        keys: Array = naive.tz_localize(zone, np.ones(len(wall), bool), "NaT").asi8.copy()
    except (OverflowError, ValueError, NotImplementedError) as error:
        raise AlignError(f"the grid's times do not fit in the zone {zone}: {error}.") from None
    skipped = keys == NAT
    if skipped.any():
        shortly_before = wall[skipped].astype(object) * type.tick - 2 * DAY
        keys[skipped] = wall[skipped] - _utc_offsets(shortly_before, zone) // type.tick
    return keys


def _next_multiple(times: Array, step: Any, offsets: Any = 0) -> Array:
    multiples: Array = -(-(times + offsets) // step) * step - offsets
    return multiples


def _default_starts(earliest: Array, step: Any, zone: Any, by_wall_clock: bool) -> Array:
    if zone is None:
        return _next_multiple(earliest, step)
    offsets = _utc_offsets(earliest, zone)
    if by_wall_clock:
        return _next_multiple(earliest + offsets, step)
    # The clocks may change between the earliest sample and the start.
    later = _utc_offsets(_next_multiple(earliest, step, offsets), zone)
    starts = _next_multiple(earliest, step, later)
    return np.where(_utc_offsets(starts, zone) == later, starts, starts + step)


def _grid_type(
    grid: Grid, series: Sequence[Series], model: TimeType, bounds: list[int | Fraction]
) -> TimeType:
    typed = [one for one in series if one.times.type is not UNTYPED]
    if model.temporal:
        ticks = [finest_tick(one.times.type, one.rule.delay) for one in typed] or [model.tick]
        tick = min(*ticks, coarsest_tick(int(grid.every.amount), *map(int, bounds)))
        return time_type(np.dtype(f"{model.dtype.kind}8[{UNITS[tick]}]"), model.zoned)
    if any(is_real(one.times.type, one.rule.delay) for one in typed) or not all(
        isinstance(number, int) for number in (grid.every.amount, *bounds)
    ):
        return time_type(FLOAT64, False)
    unsigned = typed and all(one.times.type.dtype == UINT64 for one in typed)
    return time_type(UINT64 if unsigned and min(bounds, default=0) >= 0 else INT64, False)


def resolve(
    grid: Grid, series: Sequence[Series], samples: Sequence[Samples], groups: Array, model: Times
) -> Ticks:
    """The grid over `series`, with a piece per span for each of the `groups` codes."""
    kind, zone = _guess_type(grid) if model.type is UNTYPED else (model.type, model.zone)
    grid.every.check_suits(kind)
    step: Any = _decimal(grid.every.amount)
    by_wall_clock = kind.zoned and step % DAY == 0
    spans = [
        [read_bound(bound, kind, zone, by_wall_clock) for bound in span] for span in grid.spans
    ]
    for (start, end), given in zip(spans, grid.spans):
        if start is not None and end is not None and end < start:
            raise AlignError(f"the grid ends at {given[1]!r}, before its start at {given[0]!r}.")
    bounds = [bound for span in spans for bound in span if bound is not None]
    type = _grid_type(grid, series, kind, bounds)

    if len(bounds) < 2 * len(spans):
        earliest, latest, seen = _extent(series, samples, groups, type)
        default_starts = _default_starts(earliest, step, zone, by_wall_clock)
        latest = latest + _utc_offsets(latest, zone) if by_wall_clock else latest
    firsts, counts = np.zeros((2, len(groups), len(spans)), object)
    for position, (start, end) in enumerate(spans):
        starts = default_starts if start is None else np.full(len(groups), start, object)
        if end is None:
            count = np.maximum(-(-(latest - starts) // step), 0) + 1
        else:
            count = np.maximum((end - starts) // step + 1, 0)
        firsts[:, position] = starts
        counts[:, position] = count * seen if start is None or end is None else count

    denominator = math.lcm(*(number.denominator for number in (step, *bounds)))
    numerators = firsts.ravel() * denominator // type.tick
    return Ticks(
        type, zone, numerators, counts.ravel(), step * denominator // type.tick, denominator
    )
