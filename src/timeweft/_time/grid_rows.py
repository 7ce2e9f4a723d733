"""A grid's rows: its bounds worked out from the series, and its times made when asked for."""

import functools
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .._caching import cached_property
from .._errors import AlignError, Option
from .durations import Duration, as_float
from .float_margin import check_fine_enough, margin_of
from .grid import Grid, guess_type
from .grid_spans import Spans, Timing, read_spans
from .grid_steps import EvenSteps, Places, Steps, WallSteps, ceil_div
from .moved_times import Moved
from .rescaling import Scale, as_numbers, rescale
from .row_edges import Clock
from .time_types import UNTYPED, TimeType
from .times import Binning, Times
from .units import FLOAT64, INT64, Array, arange

# Sums and differences of numbers below this fit in int64.
SAFE = 2**62
FEW_STEPS = 8


class Extent(NamedTuple):
    """The first and last sample in each group of some series that are alike, if it is `seen`."""

    earliest: Times
    latest: Times
    seen: Array
    timing: Timing

    def has_samples(self) -> bool:
        return bool(self.seen if len(self.seen) == 1 else self.seen.any())


class SpanBins(NamedTuple):
    """For each piece of a grid whose bins stay inside their spans."""

    first_steps: Array  # From the piece's origin to its first row.
    bounds: Array  # The keys of the span's start and end, shaped (pieces, 2).


class GridRows:
    """A grid as pieces, a span of a group each: `counts[p]` times from `origins[p]`."""

    def __init__(
        self,
        step: Duration,
        steps: Steps,
        zone: Any,
        origins: Array,
        counts: Array,
        binning: Binning,
        span_bins: SpanBins | None,
    ) -> None:
        self.step, self.type, self.zone, self.binning = step, steps.type, zone, binning
        self.origins, self.counts = origins, counts
        self.total: int = counts.item(0) if len(counts) == 1 else int(counts.sum())
        self._steps, self._span_bins = steps, span_bins
        # Only where some duration may move by steps do times need to know their place.
        self._placed = (
            span_bins is not None
            or not isinstance(steps, EvenSteps)
            or (step.calendar and self.type.changes)
        )

    @property
    def row_bytes(self) -> int:
        """The most memory that `all_times` and the edges made from them take for a row."""
        if isinstance(self._steps, WallSteps) or self._span_bins is not None:
            return 96
        return 40 + 8 * (len(self.counts) > 1) if self._placed else 8

    @cached_property
    def stops(self) -> Array:
        """The row after each piece's last."""
        return np.cumsum(self.counts)

    def placed(
        self, origins: Array, steps: Array, spans: Array | None = None, spare: bool = False
    ) -> Times:
        """The times at some `Places`. With `spare`, `steps` may be overwritten."""
        places, steps = None, steps.astype(np.int64, copy=False)
        if self._placed:
            if origins.size > 1:
                origins, steps = np.broadcast_arrays(origins, steps)
            places = Places(self._steps, origins.ravel(), steps.ravel(), spans)
        # Float steps are only read, so they can be both spare and kept.
        keys = self._steps.keys(origins, steps, spare and (not self._placed or self.type.real))
        return Times(keys.ravel(), self.type, self.zone, None, self.step, places, self.binning)

    def times(self, pieces: Array, steps: Array) -> Times:
        """The times so many int64 rows into some pieces, broadcast together and flattened."""
        if self._span_bins is None:
            return self.placed(self.origins[pieces], steps)
        pieces, steps = (part.ravel() for part in np.broadcast_arrays(pieces, steps))
        first_steps, bounds = self._span_bins
        return self.placed(self.origins[pieces], first_steps[pieces] + steps, bounds[pieces])

    def at(self, rows: Array) -> tuple[Times, Array]:
        """The times of some rows of the whole grid, and the piece of each."""
        pieces = self.stops.searchsorted(rows, "right")
        if len(self.counts) == 1 and self._span_bins is None:
            return self.placed(self.origins, rows), pieces
        return self.times(pieces, rows - (self.stops[pieces] - self.counts[pieces])), pieces

    def all_times(self) -> Times:
        counts = self.counts
        if isinstance(self._steps, EvenSteps) and not self._placed:
            keys = self._steps.all_keys(self.origins, counts, self.total)
            return Times(keys, self.type, self.zone, None, self.step, None, self.binning)
        steps = arange(self.total)
        if len(counts) == 1 and self._span_bins is None:
            return self.placed(self.origins, steps, spare=True)
        first_rows, spans = self.stops - counts, None
        if self._span_bins is not None:
            first_rows = first_rows - self._span_bins.first_steps
            spans = self._span_bins.bounds.repeat(counts, axis=0)
        steps -= first_rows.repeat(counts)
        return self.placed(self.origins.repeat(counts), steps, spans, spare=True)


def _lesser(a: Any, b: Any) -> Any:
    return min(a, b) if type(a) is type(b) is int else np.minimum(*_arrays(a, b))


def _greater(a: Any, b: Any) -> Any:
    return max(a, b) if type(a) is type(b) is int else np.maximum(*_arrays(a, b))


def _arrays(*numbers: Any) -> list[Array]:
    """Python ints as arrays that hold them."""
    return [
        np.array([n], object if abs(n) >= SAFE else np.int64) if type(n) is int else n
        for n in numbers
    ]


class _Resolver:
    """Finds the first and last step of each group and span.

    Numbers are Python ints where there is one of them, and else int64 or object arrays.
    """

    def __init__(self, step: Duration, steps: Steps, zone: Any, extents: Sequence[Extent]) -> None:
        self.step, self.steps, self.type, self.zone = step, steps, steps.type, zone
        self.extents = list(filter(Extent.has_samples, extents))
        self.long_steps = step.amount >= SAFE // 2 * self.type.tick

    def whole(self, keys: Array, factor: int = 1, offset: int = 0) -> Any:
        if len(keys) == 1:
            return keys.item(0) * factor + offset
        scaled = None if keys.dtype == object else rescale(keys, Scale(factor, offset))
        if scaled is None or self.long_steps or max(-int(scaled.min()), scaled.max()) >= SAFE:
            return keys.astype(object) * factor + offset
        return scaled

    def reached(self, times: Times, timing: Timing, offset: Duration | None, strict: bool) -> Any:
        """The earliest time of a row that these samples reach. It is rough if `offset` varies."""
        tick, delay, back = self.type.tick, timing.delay, None if offset is None else -offset
        if self.type.real:
            return times.keys + margin_of([delay, back], None).shift
        if delay is not None and delay.varies(times.type):
            keys = Moved(times).by(delay).keys(tick)
            if keys is None:
                raise AlignError(f"a delayed time does not fit in {self.type.dtype}.")
            times, delay = Times(keys, self.type), None
        shift = (delay or back or 0) and sum(
            sum(d.limits(self.type)) // 2 if d.months else d.amount for d in (delay, back) if d
        )
        ticks = math.floor(shift // tick) + 1 if strict else math.ceil(ceil_div(shift, tick))
        return self.whole(times.keys, times.type.tick // tick, ticks)

    def each(self, late: bool, value: Callable[..., Any], better: Callable[[Any, Any], Any]) -> Any:
        """The best `value` over all extents and offsets, in each group that has a sample."""
        best, known = None, None
        for extent in self.extents:
            times, seen = extent.latest if late else extent.earliest, extent.seen
            everywhere = len(seen) == 1 or seen.all()
            if not everywhere:  # any real time keeps the arithmetic in range
                times = times.with_keys(np.where(seen, times.keys, times.keys[seen.argmax()]))
            for offset, strict in extent.timing.shifts:
                own = value(times, extent.timing, offset, strict)
                if best is None:
                    best, known = own, seen
                elif len(seen) == 1:
                    best = better(best, own)
                else:
                    best = np.where(seen & known, better(best, own), np.where(seen, own, best))
                    known = known | seen
        return best

    def settled(self, guess: Any, doubt: int, passes: Callable[[Array], Array]) -> Array:
        """The first step that `passes`, which is within `doubt` of the guess."""
        low = np.atleast_2d(np.asarray(guess, np.int64)) - doubt - 1
        if doubt <= FEW_STEPS and low.size <= 1000:  # one call for all costs less than bisecting
            failing = ~passes(low + arange(1, 2 * doubt + 1)[:, None, None])
            return np.asarray(low + 1 + failing.sum(axis=0))
        for bit in reversed(range((2 * doubt + 1).bit_length())):
            low = low + ~passes(low + (1 << bit)) * (1 << bit)
        return np.asarray(low + 1)

    def grid_times(self, origins: Any, steps: Array) -> Times:
        if isinstance(self.steps, EvenSteps):
            origins = np.asarray(self.steps.stored(origins, 1), np.int64)
        origins = np.broadcast_to(origins, steps.shape).ravel()
        keys = self.steps.keys(origins, steps.ravel())
        places = Places(self.steps, origins, steps.ravel())
        return Times(keys, self.type, self.zone, None, self.step, places)

    def first_step(
        self, origins: Any, times: Times, timing: Timing, offset: Duration | None, strict: bool
    ) -> Any:
        """The step of the first row that each sample reaches, by the rule of the kernels."""
        near = self.reached(times, timing, offset, strict)
        if self.type.real:
            self.check_fine_enough(
                np.append(near, self.steps.keys(origins, np.zeros(1))), times.type
            )
        guess = self.steps.count_to(origins, near)
        doubt = self.steps.doubt
        if offset is not None and offset.varies(self.type):
            least, most = offset.limits(self.type)
            doubt += 1 + (most - least) // max(self.step.limits()[0], self.step.amount)
        if not doubt:
            return guess
        clock = Clock(self.type, self.step, times.type, delay=timing.delay, offset=offset)
        lane, each_alone = clock.lane(), arange(len(times.keys))

        def passes(steps: Array, wide: bool = False) -> Array:
            arrays = lane.arrays(self.grid_times(origins, steps), wide)
            samples = clock.scale.keys(times.keys, times.zone, each_alone, wide)
            if arrays is None or samples is None:
                return passes(steps, True)
            rows, samples = as_numbers(arrays[0]), as_numbers(samples)
            if clock.now.margin is not None:
                rows = clock.now.margin.ends(rows, -1 if strict else 1)
            rows = rows.reshape(steps.shape)
            return np.asarray(samples < rows if strict else samples <= rows, bool)

        return self.settled(guess, doubt, passes)

    def check_fine_enough(self, keys: Array, type: TimeType) -> None:
        for key in keys[~np.isfinite(keys)]:
            if key != key:
                raise AlignError("a series has a null time.")
            raise AlignError(f"a grid cannot reach the time {key}. Give it a finite start and end.")
        check_fine_enough(keys, [(margin_of([], self.step, type), self.step)])

    def last_step(self, origins: Any, ends: Any) -> Any:
        """The last step at or before each end, which is given as an origin is."""
        steps = self.steps
        if isinstance(steps, EvenSteps):
            return steps.count_to(origins, ends + 1) - 1
        if isinstance(steps, WallSteps):
            guess = steps.count_to(origins, ends)
            return self.settled(guess, steps.doubt, lambda n: steps.advanced(origins, n) > ends) - 1
        self.check_fine_enough(np.append(ends, steps.keys(origins, np.zeros(1))), self.type)
        ends = margin_of([], self.step).ends(ends.ravel(), 1).reshape(ends.shape)
        guess = steps.count_to(origins, ends)
        return self.settled(guess, steps.doubt, lambda n: steps.keys(origins, n) > ends) - 1

    def bounds(self, numbers: list[Any], origins: bool) -> Any:
        """One bound of several spans, as a column."""
        if self.type.real and not origins:
            return np.array(list(map(as_float, numbers)))[:, None]
        if self.type.real:
            return self.steps.origin_at(np.array(numbers, object))[:, None]
        tick = self.type.tick
        if len(numbers) == 1 and abs(numbers[0]) < SAFE * tick:
            return self.steps.origin_at(numbers[0] // tick)
        keys = [number // tick for number in numbers] if tick > 1 else numbers
        with suppress(OverflowError):
            narrow = np.fromiter(keys, np.int64, len(keys))
            if narrow.min() > -SAFE and narrow.max() < SAFE and not self.long_steps:
                return self.steps.origin_at(narrow)[:, None]
        return self.steps.origin_at(np.array(keys, object))[:, None]

    def pieces(self, starts: list[Any], ends: list[Any]) -> tuple[Any, Any]:
        """Origins and counts by span and group, for spans that have the same bounds given."""
        open_start, open_end = starts[0] is None, ends[0] is None
        if (open_start or open_end) and not self.extents:
            return 0, 0
        if open_start:
            near = None if self.zone is None else self.each(False, self.reached, _lesser)
            origins = self.steps.default_origin(near)
            first = self.each(False, functools.partial(self.first_step, origins), _lesser)
            origins = self.steps.advanced(origins, first)
        else:
            origins = self.bounds(starts, True)
        if open_end:
            last = self.each(True, functools.partial(self.first_step, origins), _greater)
            counts = _greater(last, 0) + 1
        else:
            counts = _greater(self.last_step(origins, self.bounds(ends, False)) + 1, 0)
        if (open_start or open_end) and len(self.extents[0].seen) > 1:
            counts = counts * functools.reduce(np.logical_or, [e.seen for e in self.extents])
        total = (
            counts
            if type(counts) is int
            else counts.sum(dtype=object if counts.max() > 2**31 else None)
        )
        if total >= 2**63:
            raise AlignError(f"the grid has {total:,} times, which is too many to count.")
        return self.steps.stored(origins, counts), counts

    def keys_of_bounds(self, numbers: list[Any]) -> Array:
        """One bound of several spans, as a column of keys."""
        bounds = self.bounds(numbers, False)
        if self.type.real:
            return np.asarray(bounds)
        origins = np.asarray(self.steps.stored(bounds, np.ones(1, np.int64)), np.int64)
        return self.steps.keys(origins, np.zeros(origins.shape, np.int64))

    def rows_of_bins(
        self, spans: Spans, origins: Array, counts: Array, offset: Duration | None
    ) -> tuple[SpanBins, Array]:
        """Find the rows whose bins overlap each span, and how many there are.

        `origins` and `counts` are those that the grid would have without bins, shaped
        (groups, spans).
        """
        steps, shape = self.steps, origins.shape
        has_start, has_end = np.zeros((2, *shape), bool)
        starts = steps.keys(origins, np.zeros(shape, np.int64))
        ends = starts.copy()
        for places, given_starts, given_ends in spans.alike:
            has_start[:, places] = given_starts[0] is not None
            if given_ends[0] is not None:
                has_end[:, places] = True
                ends.T[places] = self.keys_of_bounds(given_ends)
        numbers = origins.ravel()
        if isinstance(steps, EvenSteps):
            numbers = self.whole(numbers.view(self.type.key_dtype))

        def step_reached(bounds: Array, strict: bool) -> Array:
            times = Times(bounds.ravel(), self.type, self.zone)
            step = np.array(self.first_step(numbers, times, Timing(), offset, strict), ndmin=1)
            steps.stored(steps.advanced(numbers, step), np.ones(1, np.int64))  # It must fit.
            return step.astype(np.int64).reshape(shape)

        first = np.where(has_start, step_reached(starts, True), 0)
        last = np.where(has_end, step_reached(ends, False), counts - 1)
        if not (has_start & has_end).all():
            # A bound that is left to the samples cuts nothing, so it goes beyond every bin.
            beyond = 2 + (0 if offset is None else self.most_steps_in(offset))
            starts = np.where(has_start, starts, steps.keys(origins, first - beyond))
            ends = np.where(has_end, ends, steps.keys(origins, last + beyond))
            seen = np.zeros(len(origins), bool)
            for extent in self.extents:
                seen |= extent.seen
            last = np.where(seen[:, None] | (has_start & has_end), last, first - 1)
        counts = np.where(starts < ends, np.maximum(last - first + 1, 0), 0)
        return SpanBins(first.ravel(), np.stack([starts.ravel(), ends.ravel()], axis=1)), counts

    def most_steps_in(self, duration: Duration) -> int:
        longest = max(map(abs, duration.limits(self.type)))
        return int(longest // max(self.step.limits()[0], self.step.amount))


def _common_offset(offsets: Sequence[Duration | None], type: TimeType) -> Duration | None:
    """The offset of bins that stay inside spans, which decides the rows and so must be one."""
    distinct = {
        (0, 0, False)
        if offset is None or offset.is_zero
        else (offset.amount, offset.months, offset.varies(type))
        for offset in offsets
    }
    if len(distinct) > 1:
        raise AlignError(
            *("bins that stay inside spans must all have the same ", Option("offset")),
            *(", which decides the rows. Give the others a ", Option("lookback"), "."),
        )
    if offsets[0] is not None:
        offsets[0].check_suits(type)
    return offsets[0]


def resolve(
    grid: Grid,
    extents: Sequence[Extent],
    groups: int,
    type: TimeType,
    zone: Any,
    bin_offsets: Sequence[Duration | None] = (),
) -> GridRows:
    """The grid for so many groups, with a piece for each span of each.

    `type` and `zone` are those of the first series. Only a grid with a default bound reads the
    times of the `extents`. `bin_offsets` has the offset of every bin that any series asks for.
    """
    if type is UNTYPED:
        type, zone = guess_type(grid)
    spans = read_spans(grid, type, zone, tuple([(e.earliest.type, e.timing) for e in extents]))
    resolver = _Resolver(grid.every, spans.steps, zone, [] if spans.bounded else extents)
    shape = groups, len(grid.spans)
    size = groups * len(grid.spans)
    origins = np.empty(size, FLOAT64 if spans.steps.type.real else INT64)
    counts = np.empty(size, INT64)
    for places, starts, ends in spans.alike:
        for array, found in zip((origins, counts), resolver.pieces(starts, ends)):
            if size == 1 and isinstance(found, int):
                array[0] = found
            else:
                array.reshape(shape).T[places] = found
    binning, span_bins = Binning.WHOLE if bin_offsets else Binning.NONE, None
    if bin_offsets and grid.cuts_bins:
        binning, offset = Binning.IN_SPANS, _common_offset(bin_offsets, spans.steps.type)
        span_bins = SpanBins(counts, np.empty((0, 2), spans.steps.type.key_dtype))
        if size:
            span_bins, counts = resolver.rows_of_bins(
                spans, origins.reshape(shape), counts.reshape(shape), offset
            )
    if size > 1 and counts.sum(dtype=np.float64) >= 2**63:
        raise AlignError("the grid has too many times to count.")
    return GridRows(grid.every, spans.steps, zone, origins, counts.ravel(), binning, span_bins)
