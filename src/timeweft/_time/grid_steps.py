"""The three ways in which a grid gets from an origin to its times.

Origins, steps and times broadcast against each other. Where they stand for whole numbers they are
Python ints, or arrays of a type that holds them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .. import _kernels
from .._errors import AlignError
from .calendar import DAY_SECONDS, month_of, months_later, skipped_days, utc_offsets, wall_offsets
from .durations import Duration, as_float, meant
from .rescaling import Scale, rescale, whole_seconds
from .time_types import TimeType
from .units import DAY, NAT, SECOND, UINT64, Array, arange

FIRST_MONDAY = 4 * DAY


def follows_wall(step: Duration, type: TimeType) -> bool:
    """Whether a grid's steps may differ in length."""
    return bool(step.months or (type.changes and step.amount % DAY == 0))


def steps_in(duration: Duration, step: Duration | None, type: TimeType) -> int:
    """How many steps of a grid a duration moves by, or 0 if it is simply added to the times."""
    if step is None or not (type.real or type.changes or step.months):
        return 0
    if step.months:
        return (
            0
            if duration.amount or duration.months % step.months
            else duration.months // step.months
        )
    if type.real:
        ratio = as_float(duration.amount) / as_float(step.amount)
        return (
            round(ratio)
            if abs(ratio) < 2**40 and abs(ratio - round(ratio)) <= 2**-50 * abs(ratio)
            else 0
        )
    # "24h" is elapsed time on a grid of "1D", but a step on a grid of "24h".
    if duration.months or duration.amount % step.amount or abs(duration.amount) > 2**70:
        return 0
    whole_days = step.amount % DAY == 0
    moves = (
        duration.calendar >= step.calendar if whole_days else duration.calendar and step.calendar
    )
    return int(duration.amount // step.amount) if moves else 0


def too_far(type: TimeType) -> AlignError:
    return AlignError(
        f"the grid's times do not fit in {type.dtype}. Use nearer bounds or a coarser unit."
    )


def ceil_div(a: Any, b: Any) -> Any:
    return -(-a // b)


class EvenSteps:
    """Steps of one length in integer keys. An origin is a key."""

    doubt = 0  # how many steps `count_to` may be off by

    def __init__(self, step: Duration, type: TimeType, zone: Any) -> None:
        self.type, self.zone, self.size = type, zone, step.amount // type.tick
        self._monday = FIRST_MONDAY // type.tick if step.weeks and type.dtype.kind == "M" else 0

    def origin_at(self, bounds: Any) -> Any:
        return bounds

    def default_origin(self, near: Any) -> Any:
        """An origin that puts grid times on multiples of the step, as the wall clock counts."""
        if self.zone is None:
            return self._monday
        # The clocks may change between the earliest sample and the start.
        origin = self._monday - self._offsets(near)
        first = self.advanced(origin, self.count_to(origin, near))
        later = self._monday - self._offsets(first)
        first = self.advanced(later, self.count_to(later, near))
        return first + self.size * (self._monday - self._offsets(first) != later).astype(object)

    def _offsets(self, keys: Any) -> Array:
        keys = np.atleast_1d(np.asarray(keys, object))
        seconds = (keys * self.type.tick // SECOND).clip(-(2**60), 2**60).astype(np.int64)
        offsets: Array = utc_offsets(seconds, self.zone).astype(object) * SECOND // self.type.tick
        return offsets

    def count_to(self, origins: Any, keys: Any) -> Any:
        """The first step at or after each key."""
        return ceil_div(keys - origins, self.size)

    def advanced(self, origins: Any, steps: Any) -> Any:
        return origins + steps * self.size

    def stored(self, origins: Any, counts: Any) -> Any:
        """Origins as `keys` takes them, once it is known that so many times from each fit."""
        ends = [origins, self.advanced(origins, counts - 1)]
        if isinstance(ends[1], np.ndarray):
            used = np.broadcast_to(counts > 0, ends[1].shape)
            ends = [np.broadcast_to(end, used.shape)[used] for end in ends]
            ends = [int(ends[0].min(initial=0)), int(ends[1].max(initial=0))]
        elif counts < 1:
            return 0
        least = 0 if self.type.key_dtype is UINT64 else NAT
        if ends[0] < least + self.type.temporal or ends[1] >= least + 2**64:
            raise too_far(self.type)
        wide = not isinstance(origins, np.ndarray) or origins.dtype == object
        return (origins - NAT) % 2**64 + NAT if wide else origins

    def keys(self, origins: Array, steps: Array, spare: bool = False) -> Array:
        """With `spare`, `steps` has the result's shape and may be overwritten."""
        size = (self.size - NAT) % 2**64 + NAT  # wrapping is exact whenever the result fits
        room = steps if spare else None
        keys: Array = np.add(np.multiply(steps, size, out=room), origins, out=room)
        return keys.view(self.type.key_dtype)

    def all_keys(self, origins: Array, counts: Array, total: int) -> Array:
        """So many from each origin, end to end."""
        keys = _kernels.progressions(origins, counts, self.size % 2**64, total)
        return keys.view(UINT64) if self.type.key_dtype is UINT64 else keys


class WallSteps:
    """Whole days or months on the wall clock. An origin is a wall-clock time, as a key."""

    doubt = 3

    def __init__(self, step: Duration, type: TimeType, zone: Any) -> None:
        self.type, self.zone, self._step = type, zone, step
        self._days = step.amount // DAY
        # A day that the zone skipped would share its row with the next, so it is not counted.
        self._skipped = skipped_days(zone) if zone is not None and self._days == 1 else arange(0)

    def origin_at(self, bounds: Any) -> Array:
        try:
            return np.atleast_1d(np.asarray(bounds, object)).astype(np.int64)
        except OverflowError:
            raise too_far(self.type) from None

    def default_origin(self, near: Any) -> Array:
        return self.origin_at(FIRST_MONDAY // self.type.tick if self._step.weeks else 0)

    def count_to(self, origins: Array, keys: Any) -> Array:
        start, end = (whole_seconds(self.origin_at(k), self.type.tick) for k in (origins, keys))
        if self._step.months:
            return np.asarray(ceil_div(month_of(end) - month_of(start), self._step.months))
        return np.asarray(ceil_div((end - start) // DAY_SECONDS, min(self._days, 2**40)))

    def _plus(self, keys: Array, seconds: Array) -> Array:
        """Sums that do not fit stop at the ends of int64."""
        tick = self.type.tick
        ticks, per = (seconds // DAY_SECONDS, 1) if tick == DAY else (seconds, SECOND // tick)
        keys, ticks = (np.array(part) for part in np.broadcast_arrays(keys, ticks))
        exact = rescale(keys.ravel(), Scale(), more=(ticks.ravel(), per))
        if exact is None:
            far = keys.astype(object) + ticks.astype(object) * per
            return np.asarray(far.clip(NAT, 2**63 - 1), np.int64)
        return exact.reshape(keys.shape)

    def _seconds(self, origins: Array, steps: Array) -> Array:
        if self._step.months:
            most = 2**40 // self._step.months
            months = np.clip(steps, -most, most) * self._step.months
            wall = whole_seconds(origins, self.type.tick)
            return months_later(wall, months, keeps_month_end=False)
        days = min(self._days, 2**40)
        seconds = np.clip(steps, -(2**41) // days, 2**41 // days) * (days * DAY_SECONDS)
        if len(self._skipped):
            seconds = seconds + self._skipped_within(origins, seconds) * DAY_SECONDS
        return np.asarray(seconds)

    def _skipped_within(self, origins: Array, seconds: Array) -> Array:
        """How many skipped days lie between each origin and so many seconds of real days on."""
        wall, skipped = whole_seconds(origins, self.type.tick), self._skipped
        before_origin = (skipped + DAY_SECONDS).searchsorted(wall, "right")
        # On a wall clock that leaves the skipped days out, each of them is a single moment.
        gaps = skipped - arange(len(skipped)) * DAY_SECONDS
        before_end = gaps.searchsorted(wall - before_origin * DAY_SECONDS + seconds, "right")
        return np.asarray(before_end - before_origin)

    def advanced(self, origins: Array, steps: Array) -> Array:
        return self._plus(origins, self._seconds(origins, steps))

    def stored(self, origins: Array, counts: Array) -> Array:
        for steps in (0 * counts, counts - 1):
            if (np.isin(self.keys(origins, steps), (NAT, 2**63 - 1)) & (counts > 0)).any():
                raise too_far(self.type)
        return origins

    def keys(self, origins: Array, steps: Array, spare: bool = False) -> Array:
        seconds = self._seconds(origins, steps)
        if self.zone is not None:
            wall = whole_seconds(origins, self.type.tick) + seconds
            seconds = seconds - wall_offsets(wall, self.zone)
        return self._plus(origins, seconds)


class RealSteps:
    """Floats, as fractions of one denominator so that each is rounded only once.

    An origin is a numerator. Those too long to be exact in a float have the denominator 1.
    """

    doubt = 3

    def __init__(self, step: Duration, type: TimeType, starts: Sequence[Any]) -> None:
        self.type = type
        numbers = [Fraction(meant(number)) for number in (step.amount, *starts)]
        whole = math.lcm(*(number.denominator for number in numbers))
        exact = max(map(abs, numbers)) * whole <= 2**53 and as_float(whole) == whole
        self._denominator = whole if exact else 1
        self._size = self._numerator(step.amount)

    def _numerator(self, number: Any) -> float:
        return as_float(meant(number) * self._denominator)

    def origin_at(self, bounds: Any) -> Array:
        return np.array(list(map(self._numerator, np.atleast_1d(bounds).tolist())))

    def default_origin(self, near: Any) -> Array:
        return np.zeros(1)

    def count_to(self, origins: Array, keys: Any) -> Array:
        from_origin = np.asarray(keys, np.float64) - origins / float(self._denominator)
        return np.asarray(np.ceil(from_origin / (self._size / self._denominator)), np.int64)

    def advanced(self, origins: Array, steps: Array) -> Array:
        return np.asarray(origins + steps * self._size)

    def stored(self, origins: Array, counts: Array) -> Array:
        return origins

    def keys(self, origins: Array, steps: Array, spare: bool = False) -> Array:
        keys = steps * self._size
        keys = np.add(keys, origins, out=keys if spare else None)
        return np.divide(keys, float(self._denominator), out=keys)


Steps: TypeAlias = EvenSteps | WallSteps | RealSteps


class Places(NamedTuple):
    """Where some times lie on their grid. One origin may stand for all.

    Where bins are cut to their spans, `spans` has the start and the end of each time's span.
    """

    grid: Steps
    origins: Array
    steps: Array
    spans: Array | None = None

    def keys(self, later: int) -> Array:
        """The grid's times so many steps on."""
        return self.grid.keys(self.origins, self.steps + later, spare=True)

    def take(self, rows: Array | slice) -> Places:
        origins = self.origins if len(self.origins) == 1 else self.origins[rows]
        spans = None if self.spans is None else self.spans[rows]
        return Places(self.grid, origins, self.steps[rows], spans)

    def joined(self, others: Sequence[Places]) -> Places:
        parts = [self, *others]
        origins = np.concatenate([np.broadcast_to(p.origins, p.steps.shape) for p in parts])
        steps = np.concatenate([part.steps for part in parts])
        spans = [part.spans for part in parts if part.spans is not None]
        return Places(self.grid, origins, steps, np.concatenate(spans) if spans else None)
