"""How far back a call may ask, and so what the buffers must keep."""

import math
from typing import Any, NamedTuple

import numpy as np

from .. import _kernels
from .._errors import AT, AlignError, Option
from .._rules.reach import Reach
from .._rules.rule import Rule
from .._time.anchor_offsets import Offsets
from .._time.durations import Duration, as_float, meant, read_duration
from .._time.float_margin import margin_of
from .._time.moved_times import Moved
from .._time.rescaling import as_numbers, order_keys
from .._time.row_edges import SampleScale, finest_tick
from .._time.single_times import Moment, moment_at
from .._time.time_types import REAL, WHOLE, TimeType
from .._time.times import Times
from .._time.units import SECOND, Array

NO_OFFSET = Duration("offsets", 0, False)


def _number(amount: Any) -> Moment:
    return int(amount) if amount == math.floor(amount) else as_float(amount)


def _earliest(times: Times, duration: Duration) -> Moment:
    """The earliest of some times plus a duration."""
    if not duration.varies(times.type):
        return moment_at(times, int(times.keys.argmin())) + _number(duration.amount)
    moved, tick = Moved(times).by(duration), finest_tick(times.type, duration)
    keys = moved.keys(tick)
    keys = moved.keys(tick, True) if keys is None else keys
    assert keys is not None
    return int(as_numbers(keys).min()) * tick


def ends_of(offsets: Offsets | None) -> tuple[Duration, Duration]:
    return (NO_OFFSET,) * 2 if offsets is None else (offsets.durations[0], offsets.durations[-1])


def extent(offsets: Offsets | None, type: TimeType) -> tuple[Moment, Moment]:
    """No row is shifted by less than the first of these, or by more than the second."""
    varies = offsets is not None and offsets.grain.varies(type)
    durations = offsets.durations if offsets is not None and varies else ends_of(offsets)
    least, most = zip(*(own.limits(type) for own in durations))
    return _number(min(least)), _number(max(most))


class History:
    """A call may always go back by `length`, and on the calendar as far as that says."""

    def __init__(self, given: Any, covers_anchors: bool) -> None:
        """With `covers_anchors`, a call's own time counts even if all its offsets are ahead."""
        self._covers_anchors = covers_anchors
        self.given, self.duration = given, read_duration("history", given)
        self.length = _number(self.duration.limits(WHOLE)[0])

    def slack(self, offsets: Offsets | None) -> Moment:
        """How far an `at` with these fixed offsets may surely lie before the clock."""
        least = meant(ends_of(offsets)[0].amount)
        return _number(meant(self.length) + (min(least, 0) if self._covers_anchors else least))

    def rounding(self, clock: Moment) -> float:
        return _kernels.margin_width(as_float(clock), margin_of([self.duration], None))

    def earliest(self, clock: Moment, type: TimeType) -> Moment:
        """No row of a call lies before this."""
        if type.temporal:
            return clock - int(self.duration.limits(None if type.zoned else type)[1])
        return clock - self.length - 4 * self.rounding(clock)

    def check(self, at: Times, offsets: Offsets | None, clock: Moment | None) -> None:
        """`at` has no null."""
        if self._covers_anchors and offsets is not None:
            self.check(at, None, clock)
        row = int(at.keys.argmin())
        own = moment_at(at, row)
        latest = own if clock is None else max(own, clock)
        if own == latest and abs(own) == math.inf:
            return
        first, bound = own + extent(offsets, at.type)[0], latest - self.length
        if isinstance(first, float) or isinstance(bound, float):
            bound -= self.rounding(latest)
        if first < bound and offsets is not None and offsets.grain.varies(at.type):
            most = offsets.durations[0].limits()[1]
            first = min(_earliest(at, d) for d in offsets.durations if d.limits()[0] <= most)
        if first < bound and self.duration.varies(at.type):
            seconds, rest = divmod(int(latest), SECOND)
            if abs(seconds) < 2**63:
                start = Times(np.array([seconds], np.int64), at.type.with_tick(SECOND), at.zone)
                bound = _earliest(start, -self.duration) + rest
        if first < bound:
            shifted = "" if offsets is None else " plus the earliest offset"
            raise AlignError(
                *(AT, f" {at.show(row)}{shifted} lies {_shown(latest - first, at.type)} before "),
                *("the latest ", AT, " so far, but only ", Option("history", self.given)),
                " is kept. Pass a longer history to Aligner.live. For a replay, or after a clock "
                "was set back, call clear() first.",
            )


def _shown(length: Moment, type: TimeType) -> str:
    return (
        f"{length / SECOND:,.9f}".rstrip("0").rstrip(".") + " s" if type.temporal else f"{length}"
    )


def _key(moment: Moment, type: TimeType) -> Moment:
    """The key at the moment or the one before it, as far as keys go."""
    if type.real:
        return as_float(moment)
    whole = math.floor(min(max(moment, -(2**200)), 2**200))
    return min(max(whole // type.tick, -(2**63)), 2**63 - 1)


class SeriesKind(NamedTuple):
    """What decides which samples of a series are needed."""

    rule: Rule
    type: TimeType
    known: TimeType | None


class Needs:
    """A rule's reach in the keys of a series. See `Limits` in the kernels."""

    def __init__(self, kind: SeriesKind, axis: TimeType | None) -> None:
        self._kind = kind
        self._reach = Reach(kind.rule, kind.type, axis, complete=False)

    def limits(self, first: Moment, last: Moment) -> tuple[Moment, ...]:
        reach, (_, type, known) = self._reach, self._kind
        oldest, start = reach.oldest(first), reach.start(first)
        stop, farthest = reach.stop(last), reach.farthest(last)
        known_by = 2**63 - 1 if known is None else _key(min(first, start), known)
        if isinstance(known_by, float):
            known_by = order_keys(np.array([known_by])).item()
        if reach.keeps_all:
            start, stop = oldest, farthest
        keys = [_key(moment, type) for moment in (oldest, start, stop, farthest)]
        return *keys, known_by, -(-reach.delay_spread // type.tick)


class Horizon(_kernels.HorizonBase):
    def __init__(self, kind: SeriesKind, history: History) -> None:
        self._type, self._history = kind.type, history
        self._needs = Needs(kind, None if kind.type.temporal else REAL)

    def limits_at(self, clock: Moment) -> tuple[Moment, ...]:
        return self._needs.limits(self._history.earliest(clock, self._type), math.inf)


class Rescaler(Needs):
    """Puts the keys that a call needs on its clock, for a series that has them on another."""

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

    def keys(self, bits: Array, all_bits: Array | None) -> tuple[Array, Array | None] | None:
        """The keys and their expiries, or None if they must be wide.

        `all_bits` are the times of all samples around these, which a delay may make them wait for.
        """
        tolerance = self._kind.rule.tolerance
        places: slice | Array = slice(None)
        if all_bits is not None and self._scale.delay is not None:
            bits, places = all_bits, all_bits.searchsorted(bits, "right") - 1
        times = bits.view(self._kind.type.key_dtype)
        keys = self._scale.keys(times, self._zone, None, self._wide)
        if keys is None or not self._expires or tolerance is None:
            return None if keys is None else (keys[places], None)
        expiries = self._scale.expiries(times, self._zone, None, tolerance, self._wide)
        return None if expiries is None else (keys[places], expiries[places])
