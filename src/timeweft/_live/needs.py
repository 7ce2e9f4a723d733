"""Which samples of a live series are needed: a rule's `Reach`, converted to the series' keys.

A `Horizon` tells the kernels which samples any later call can need, so that they can discard the
rest. A `Rescaler` tells them which samples one call needs, so that only those are converted.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .. import _kernels
from .._rules.reach import Reach
from .._rules.rule import Rule
from .._time.durations import as_float
from .._time.rescaling import order_keys
from .._time.row_edges import SampleScale
from .._time.single_times import Moment
from .._time.time_types import REAL, TimeType
from .._time.units import Array
from .history import History

LEAST_KEY, GREATEST_KEY = -(2**63), 2**63 - 1


def _key_at(moment: Moment, type: TimeType) -> Moment:
    """Return a moment as a key of `type`. An integer key is rounded down and clipped to int64."""
    if type.real:
        return as_float(moment)
    finite = min(max(moment, -(2**200)), 2**200)  # An infinity has no floor.
    return min(max(math.floor(finite) // type.tick, LEAST_KEY), GREATEST_KEY)


class SeriesKind(NamedTuple):
    """The properties of a series that decide which of its samples are needed."""

    rule: Rule
    type: TimeType
    known_type: TimeType | None


class SeriesReach:
    """A rule's `Reach`, in a series' keys. `axis` is the rows' time type, or None if unknown."""

    def __init__(self, kind: SeriesKind, axis: TimeType | None) -> None:
        self._kind = kind
        self._reach = Reach(kind.rule, kind.type, axis, complete=False)

    def key_reach(self, first: Moment, last: Moment) -> tuple[Moment, ...]:
        """Return the fields of the kernels' `KeyReach`, for rows from `first` to `last`."""
        reach, (_, type, known_type) = self._reach, self._kind
        oldest, start = reach.oldest(first), reach.start(first)
        stop, farthest = reach.stop(last), reach.farthest(last)
        known_by = GREATEST_KEY if known_type is None else _key_at(min(first, start), known_type)
        # The buffers store a float `known_at` as an int64 that sorts the same way.
        if isinstance(known_by, float):
            known_by = order_keys(np.array([known_by])).item()
        if reach.keeps_all:
            start, stop = oldest, farthest
        keys = [_key_at(moment, type) for moment in (oldest, start, stop, farthest)]
        spread_rounded_up = -(-reach.delay_spread // type.tick)
        return *keys, known_by, spread_rounded_up


class Horizon(_kernels.HorizonBase):
    """Tells the kernels which samples a series must keep for later calls.

    Series of one `SeriesKind` share an instance, so `reach_at` runs only once per clock value.
    """

    def __init__(self, kind: SeriesKind, history: History) -> None:
        self._type, self._history = kind.type, history
        # A call may pass float times even to an integer series, so allow for their margin.
        self._reach = SeriesReach(kind, None if kind.type.temporal else REAL)

    def reach_at(self, clock: Moment) -> tuple[Moment, ...]:
        return self._reach.key_reach(self._history.earliest(clock, self._type), math.inf)


class Rescaler(SeriesReach):
    """Converts a series' keys for a call that cannot search them as they are held.

    Conversion is needed for a call in another unit, for a calendar delay, for `wide` keys of 128
    bits, and for a calendar tolerance (`expires`), which gives each sample its own expiry time.
    """

    def __init__(
        self,
        kind: SeriesKind,
        zone: Any,
        axis: TimeType,
        scale: SampleScale,
        expires: bool,
        wide: bool,
    ) -> None:
        super().__init__(kind, axis)
        self._zone, self._scale, self._expires, self._wide = zone, scale, expires, wide

    def rescale(self, held: Array, surrounding: Array | None) -> tuple[Array, Array | None] | None:
        """Return the converted keys and any expiry times, or None if they overflow 64 bits.

        `surrounding` has the keys of all samples in the range of `held`, including those without a
        value. They matter under a calendar delay, where a sample may have to wait for an earlier
        one. Both arrays are int64. Float times are passed as their bit patterns.
        """
        tolerance = self._kind.rule.tolerance
        places: slice | Array = slice(None)
        if surrounding is not None and self._scale.delay is not None:
            places = surrounding.searchsorted(held, "right") - 1
            held = surrounding
        times = held.view(self._kind.type.key_dtype)
        keys = self._scale.keys(times, self._zone, None, self._wide)
        if keys is None:
            return None
        if not self._expires or tolerance is None:
            return keys[places], None
        expiries = self._scale.expiries(times, self._zone, None, tolerance, self._wide)
        return None if expiries is None else (keys[places], expiries[places])
