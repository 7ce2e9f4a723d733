"""Where a row's edges lie among a series' samples: its own time, its tolerance, its look-back.

A `Clock` settles this once for a type of axis and a kind of series. Fixed distances between
integers, and all float arithmetic, are left to the kernels. What depends on the calendar or on
a grid's steps goes to them as arrays, which the clock's `Lane` makes from the axis.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _kernels
from .durations import Duration, as_float
from .float_margin import Margin, margin_of
from .grid_steps import steps_in
from .moved_times import Moved
from .rescaling import (
    FARTHEST,
    Scale,
    as_numbers,
    exact_floats,
    order_keys,
    rescale,
    running_latest,
)
from .time_types import UNTYPED, TimeType
from .times import Binning, Times
from .units import DAY, FLOAT64, INT64, SECOND, UNITS, Array, coarsest_tick


class Edge(NamedTuple):
    """A time that the kernels work out. See `Edge` there."""

    kind: int
    array: int = 0
    ticks: int = 0
    length: float = math.inf
    margin: Margin | None = None
    shifts: int = 0


class SpanBound(NamedTuple):
    """The start or the end of each row's span, plus the durations that put it on a clock."""

    is_end: bool
    durations: tuple[Duration, ...]


class Move(NamedTuple):
    """From a row's time: so many of its grid's steps, then some durations, but not past `bound`."""

    steps: int = 0
    durations: tuple[Duration, ...] = ()
    # The whole move as durations, for a row that an array's offset has taken off its grid.
    unstepped: tuple[Duration, ...] = ()
    bound: SpanBound | None = None


# Among a lane's moves, this stands for the array of how far each float time was shifted.
SHIFTS = Move(2**63)


class Cutoff(NamedTuple):
    """The times up to which rows see samples, in the order keys of `known` times."""

    known: TimeType
    move: Move
    margin: Margin | None = None  # where floats are involved
    follows_offsets: bool = False  # Whether a row that is shifted ahead sees what is known then.


class Lane(NamedTuple):
    """The arrays that some tracks need of an axis: its keys, further edges, and any cutoffs."""

    tick: int | None  # None for floats
    moves: tuple[Move, ...]
    cutoff: Cutoff | None
    varies: bool  # whether the arrays may step back where the times do not
    paired: bool
    as_is: bool  # whether the only array is the times' own keys

    def arrays(self, times: Times, wide: bool = False) -> list[Array] | None:
        """None if they must be `wide`. `times` must have no null."""
        if self.as_is and not wide:
            return [times.keys]
        arrays = []
        for move in self.moves:
            keys = self._keys(times, move, wide)
            if keys is not None and move.bound is not None:
                keys = self._cut_to_spans(keys, times, move.bound, wide)
            if keys is None:
                return None
            arrays.append(keys)
        return arrays if self.cutoff is None else [*arrays, cutoff_keys(times, self.cutoff)]

    def _keys(self, times: Times, move: Move, wide: bool) -> Array | None:
        if self.tick is None:
            return exact_floats(_stepped(times, move.steps).keys)
        return _moved(times, move).keys(self.tick, wide)

    def _cut_to_spans(
        self, keys: Array, times: Times, bound: SpanBound, wide: bool
    ) -> Array | None:
        assert times.places is not None and times.places.spans is not None
        bounds = times.with_keys(np.ascontiguousarray(times.places.spans[:, int(bound.is_end)]))
        limits = self._keys(bounds, Move(0, bound.durations), wide)
        if limits is None:
            return None
        if self.tick is None:
            limits = limits + margin_of(bound.durations, None).shift
        inside = np.less if bound.is_end else np.greater
        return np.where(inside(as_numbers(keys), as_numbers(limits)), keys, limits)


def _stepped(times: Times, steps: int) -> Times:
    if not steps:
        return times
    assert times.places is not None
    return times.with_keys(times.places.keys(steps))


def _moved(times: Times, move: Move) -> Moved:
    moved = Moved(_stepped(times, move.steps))
    for duration in move.durations:
        moved = moved.by(duration)
    return moved


def cutoff_keys(times: Times, cutoff: Cutoff) -> Array:
    """Each row's own time, or its shifted time if that is later."""
    if cutoff.margin is not None:
        keys = exact_floats(_stepped(times, max(cutoff.move.steps, 0)).keys)
        computed = cutoff.margin.size or times.step is not None
        return real_cutoffs(cutoff.margin.ends(keys, 1) if computed else keys, cutoff.known)
    own = whole_cutoffs(times, Move(), cutoff.known)
    if cutoff.move == Move():
        return own
    return np.asarray(np.maximum(own, whole_cutoffs(times, cutoff.move, cutoff.known)))


def real_cutoffs(keys: Array, known: TimeType) -> Array:
    if known.real:
        return order_keys(keys)
    return np.asarray(np.floor(keys).clip(-(2.0**63), 2.0**63 - 1024), np.int64)


def whole_cutoffs(times: Times, move: Move, known: TimeType) -> Array:
    amounts = [duration.amount for duration in move.durations]
    tick = min(times.type.tick, known.tick, coarsest_tick(SECOND, *amounts))
    moved = _moved(times, move)
    exact = moved.keys(tick)
    exact = moved.keys(tick, True) if exact is None else exact
    assert exact is not None
    keys = as_numbers(exact)
    keys = keys // (known.tick // tick) if known.tick > tick else keys
    # The last key stands for never.
    return np.asarray(keys.clip(-(2**63), 2**63 - 2), np.int64)


class SampleScale(NamedTuple):
    """How a series' keys get onto a clock."""

    type: TimeType
    tick: int | None  # None for floats
    delay: Duration | None = None  # only one that varies, as the axis takes any other

    @property
    def changes_nothing(self) -> bool:
        if self.tick is None:
            return self.type.real
        return self.type.key_dtype is INT64 and self.tick == self.type.tick and self.delay is None

    def keys(self, keys: Array, zone: Any, starts: Array | None, wide: bool) -> Array | None:
        """None if they must be `wide`. `starts` are those of the groups."""
        if self.tick is None:
            return exact_floats(keys)
        if self.delay is None:
            return rescale(keys, Scale(self.type.tick // self.tick), wide)
        delayed = Moved(Times(keys, self.type, zone)).by(self.delay).keys(self.tick, wide)
        # No sample is known before an earlier one.
        return None if delayed is None else running_latest(delayed, starts)

    def expiries(
        self, keys: Array, zone: Any, starts: Array | None, tolerance: Duration, wide: bool
    ) -> Array | None:
        """When each sample's value stops lasting, for a tolerance that varies."""
        assert self.tick is not None
        times = Times(keys, self.type, zone)
        if self.delay is not None and (delayed := self.keys(keys, zone, starts, False)) is not None:
            return (
                Moved(Times(delayed, self.type.with_tick(self.tick), zone))
                .by(tolerance)
                .keys(self.tick, wide)
            )
        return Moved(times).by(self.delay).by(tolerance).keys(self.tick, wide)


def finest_tick(type: TimeType, *durations: Duration | None) -> int:
    """The unit that holds these times plus any of the durations."""
    if not type.temporal:
        return 1
    tick = min(type.tick, coarsest_tick(*(d.amount for d in durations if d is not None)))
    return min(tick, SECOND) if any(d and d.varies(type) for d in durations) else tick


def is_real(type: TimeType, *durations: Duration | None) -> bool:
    return type.real or any(d is not None and d.is_fractional for d in durations)


class Clock:
    """One scale for an axis and a series, on which the rows are shifted by `offset - delay`.

    `reaches` are the tolerances and look-backs that edges will be asked for. With `ages`, a tick is
    at most that many nanoseconds. Without `rounds`, floats keep pandas' arithmetic. With a `grain`,
    rows come shifted by offsets of their own, and it stands for those. See `Offsets`.
    """

    def __init__(
        self,
        axis: TimeType,
        step: Duration | None,
        series: TimeType,
        *,
        delay: Duration | None = None,
        offset: Duration | None = None,
        reaches: Sequence[Duration] = (),
        ages: int = DAY,
        rounds: bool = True,
        grain: Duration | None = None,
    ) -> None:
        # An untyped column's keys are integers, which floats cannot share.
        axis = series if axis is UNTYPED and not series.real else axis
        series = axis if series is UNTYPED and not axis.real else series
        for duration in (*reaches, delay, offset, grain):
            if duration is not None:
                duration.check_suits(series)
        self._axis, self._series, self._step, self._rounds = axis, series, step, rounds
        self.real = axis.real or is_real(series, delay, offset, grain)
        self.tick = None
        if not self.real:
            varying = [reach for reach in reaches if reach.varies(axis) or reach.varies(series)]
            ticks = [finest_tick(type, delay, offset, grain, *varying) for type in (axis, series)]
            self.tick = min(*ticks, ages)

        late = delay is not None and delay.varies(series)
        self.scale = SampleScale(series, self.tick, delay if late else None)
        fixed = delay is not None and not (delay.is_zero or late)
        self._back = (-delay._replace(calendar=False),) if delay and fixed else ()
        steps = 0 if offset is None else steps_in(offset, step, axis)
        self._offset = () if steps or offset is None or offset.is_zero else (offset,)
        self._steps, self._stepped_offset = steps, (offset,) if offset and steps else ()
        # A float time plus zero counts as computed, so that it has the margin of its neighbours.
        self._is_computed = step is not None or offset is not None or grain is not None
        self._moves = [self._move()]
        self._shifts = self._array(SHIFTS) if self.real and grain is not None else 0
        self._varies = any(duration.varies(axis) for duration in self._offset)
        self.margins: list[tuple[Margin, Duration]] = []  # with the least that each must tell apart
        self.now = self._edge(0, 0, ())

    def _move(self, more: tuple[Duration, ...] = (), steps: int = 0) -> Move:
        """To the row's shifted time, and on by `more`. That may be so many `steps` instead."""
        total = self._steps + steps
        if self.real:
            return Move(total)
        unstepped = (*self._stepped_offset, *self._offset, *more, *self._back) if total else ()
        return Move(total, (*self._offset, *(() if steps else more), *self._back), unstepped)

    def _edge(self, array: int, length: float, more: tuple[Duration, ...]) -> Edge:
        moves = (*self._offset, *more, *self._back)
        if not (self.real and (moves or self._is_computed)):
            return Edge(_kernels.AT_TIMES, array, 0, length)
        margin = self._margin(moves, self._step)
        return Edge(_kernels.AT_ROUNDED_TIMES, array, 0, length, margin, self._shifts)

    def _margin(self, moves: tuple[Duration, ...], step: Duration | None) -> Margin:
        margin = margin_of(moves, step, self._axis, self._series)
        lengths = moves if step is None else (*moves, step)
        if lengths:
            self.margins.append((margin, min(lengths, key=lambda length: abs(length.amount))))
        return margin

    def _array(self, move: Move) -> int:
        if move not in self._moves:
            self._moves.append(move)
        return self._moves.index(move)

    def _at_distance(self, duration: Duration, covers_end: bool = True) -> Edge:
        if self.tick is None:
            return Edge(_kernels.AT_DISTANCE, 0, 0, as_float(duration.amount))
        amount = min(duration.amount, FARTHEST)
        ticks = amount // self.tick if covers_end else -(-amount // self.tick) - 1
        return Edge(_kernels.AT_DISTANCE, 0, int(ticks), float(amount / self.tick))

    def _beside(self, duration: Duration, length: float) -> Edge:
        """The row's time plus a duration that is no fixed distance."""
        if self.real:
            return self._edge(0, length, () if duration.is_zero else (duration,))
        self._varies = True
        return self._edge(self._array(self._move((duration,))), length, ())

    def tolerance(self, tolerance: Duration | None) -> tuple[Edge | None, Edge | None]:
        """The earliest and the latest time that a match may have."""
        if tolerance is None or as_float(tolerance.amount) == math.inf:
            return None, None
        if tolerance.varies(self._axis) or (self.real and self._rounds):
            return self._beside(-tolerance, math.inf), self._beside(tolerance, math.inf)
        return (self._at_distance(tolerance),) * 2

    def hold(self, tolerance: Duration | None) -> Edge | None:
        """How long a sample lasts. One that is AT_TIMES needs the scale's `expiries`."""
        if tolerance is None or as_float(tolerance.amount) == math.inf:
            return None
        if tolerance.varies(self._series):
            return Edge(_kernels.AT_TIMES)
        if not self.real or tolerance.is_zero:
            return self._at_distance(tolerance)
        margin = self._margin((tolerance,), self._step)
        margin = margin._replace(share=2 * self._series.rounding)  # both ends are samples
        return Edge(_kernels.AT_ROUNDED_TIMES, 0, 0, as_float(tolerance.amount), margin)

    def opening(self, lookback: Duration, exact: bool, binning: Binning) -> Edge:
        """Where a look-back opens. It covers that time only if it leaves out the row's own."""
        steps = self._steps_back(lookback, binning)
        if binning is Binning.IN_SPANS:
            self._varies |= not steps
            return self._within_span(self._move((-lookback,), -steps), False)
        if steps:
            return self._edge(self._array(self._move((-lookback,), -steps)), math.nan, ())
        if self.real or lookback.varies(self._axis):
            return self._beside(-lookback, as_float(lookback.amount))
        return self._at_distance(lookback, covers_end=not exact)

    def _steps_back(self, lookback: Duration, binning: Binning) -> int:
        """How many steps of the grid a look-back takes, or 0 if it counts from the shifted time.

        Steps are taken before the offset is added. That makes a bin open where the one before it
        closed. But an offset in months can move neighbouring days to one day, or far apart.
        """
        if self._step is None:
            return 0
        if binning is Binning.NONE and self._offset and not self.real:
            return 0
        if not self._step.months and any(offset.months for offset in self._offset):
            return 0
        return 1 if binning is Binning.IN_SPANS else steps_in(lookback, self._step, self._axis)

    def closing(self) -> Edge:
        """Where a bin closes that is cut to its span."""
        return self._within_span(self._move(), True)

    def _within_span(self, move: Move, is_end: bool) -> Edge:
        # The kernels add the offset and the delay to floats, so their bounds go the other way.
        durations = tuple(-offset for offset in self._offset) if self.real else self._back
        move = move._replace(bound=SpanBound(is_end, durations))
        return self._edge(self._array(move), math.nan, ())

    def cutoff(self, known: TimeType, follows_offsets: bool) -> Cutoff:
        known = self._series if known is UNTYPED else known
        move = Move(self._steps, self._offset, self._stepped_offset) if follows_offsets else Move()
        if not (self.real or known.real):
            return Cutoff(known, move, None, follows_offsets)
        ahead = [duration for duration in move.durations if duration.amount > 0]
        margin = margin_of(ahead, self._step, self._axis, known)
        return Cutoff(known, move, margin, follows_offsets)

    def lane(self, cutoff: Cutoff | None = None, paired: bool = False) -> Lane:
        """Ask for this once all edges are made."""
        as_is = self._moves == [Move()] and SampleScale(self._axis, self.tick).changes_nothing
        return Lane(
            self.tick, tuple(self._moves), cutoff, self._varies, paired, as_is and not cutoff
        )

    @property
    def age_dtype(self) -> np.dtype[Any]:
        if self.tick is None:
            return FLOAT64
        return np.dtype(f"m8[{UNITS[self.tick]}]") if self._series.temporal else INT64

    @property
    def ticks_per_second(self) -> float:
        return SECOND / self.tick if self.tick and self._series.temporal else 1.0


def known_keys(known: Times) -> Array:
    """Times as the int64 order keys that a `Cutoff` gives."""
    if known.type.real:
        return order_keys(known.keys)
    if known.type.key_dtype is INT64:
        return known.keys
    return np.minimum(known.keys, np.uint64(2**63 - 1)).view(np.int64)
