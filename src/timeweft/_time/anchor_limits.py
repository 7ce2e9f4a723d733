"""Whether anchors, once they are shifted, pass some time: the end of a recording, or a split."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .anchor_offsets import NAME, Offsets
from .anchor_shifts import shifts_for
from .durations import Duration, as_float, meant
from .float_margin import margin_of
from .grid import read_bound
from .grid_steps import steps_in
from .rescaling import Scale, as_numbers, exact_floats, rescale
from .row_edges import SHIFTS, Lane, Move, finest_tick, is_real
from .time_types import UNSIGNED, WHOLE, TimeType
from .times import Times, times_of
from .units import DAY, NAT, SECOND, Array, coarsest_tick

# More than the relative error of a few sums of floats.
SLACK = 1e-12


def read_limit(value: Any, like: Times, what: str) -> Times:
    """One time that the caller gave. A naive one is read in the zone of the times."""
    number = read_bound(value, like.type, like.zone, what=what)
    if like.type.temporal:
        tick = coarsest_tick(number, SECOND)
        key = min(max(number // tick, NAT + 1), -NAT - 1)
        return Times(np.array([key], np.int64), like.type.with_tick(tick), like.zone)
    if type(number) is int and NAT <= number < 2**64 and not like.type.real:
        kind = WHOLE if number < -NAT else UNSIGNED
        return Times(np.array([number], kind.dtype), kind)
    with np.errstate(over="ignore"):  # beside narrow floats, 0.1 is their 0.1
        return times_of(np.array([as_float(number)], like.type.dtype if like.type.real else float))


def no_offsets(type: TimeType) -> Offsets:
    return Offsets([Duration(NAME, 0, type.temporal)])


def lengths(durations: Iterable[Duration | None], type: TimeType) -> tuple[Any, Any]:
    """The least and the most by which some durations move times of that type, on any grid."""
    each = []
    for own in durations:
        if own is not None and not own.is_zero:
            by_steps = own.temporal and own.amount % DAY == 0  # as "24h" on a grid of days may be
            own = own._replace(amount=meant(own.amount), calendar=own.calendar or by_steps)
            each.append(own.limits(type))
    return sum(least for least, _ in each), sum(most for _, most in each)


class Shift(NamedTuple):
    """From an anchor by each of `offsets`, then a rule's `offset`, and then by one `more`."""

    offsets: Offsets
    offset: Duration | None = None
    more: Duration | None = None

    def farthest(self, type: TimeType) -> Any:
        """No anchor moves farther ahead than this."""
        most = max(lengths([own], type)[1] for own in self.offsets.durations)
        return most + lengths([self.offset, self.more], type)[1]

    def doubt(self, type: TimeType) -> Any:
        """By how much the calendar lets the distance differ from anchor to anchor."""
        least, most = lengths([self.offsets.grain, self.offset, self.more], type)
        return most - least if self.varies(type) else 0

    def varies(self, type: TimeType) -> bool:
        return any(own and own.varies(type) for own in (self.offsets.grain, self.offset, self.more))

    def safe_until(self, limits: Times, type: TimeType) -> Array:
        """Floats, in the unit of `type`. An anchor that is not after one stays within its limit."""
        farthest = as_float(self.farthest(type))
        with np.errstate(invalid="ignore", over="ignore"):
            times = limits.keys * float(limits.type.tick)
            safe = (times - farthest - SLACK * (np.abs(times) + abs(farthest))) / type.tick
        return np.where(np.isnan(safe), -math.inf, safe)

    def passes(self, anchors: Times, limits: Times) -> Array:
        """Whether each anchor, at each offset, is after each of its limits.

        The keys of the limits are shaped (anchors or 1, limits). No time may be null.
        """
        type, step, grain = anchors.type, anchors.step, self.offsets.grain
        steps = 0 if self.offset is None else steps_in(self.offset, step, type)
        durations = tuple(d for d in (self.offset, self.more) if d is not None and not d.is_zero)
        move = Move(steps, durations[bool(steps) :], durations)
        if limits.type.real or is_real(type, grain, *move.durations):
            keys, moved_by = self._arrays(anchors, None, (move, SHIFTS), False) or []
            margin = margin_of(move.durations, step, type, limits.type)
            if margin.size or margin.least or moved_by.any():  # Given times compare exactly.
                keys = margin.ends(keys, -1, moved_by)
            ends = exact_floats(limits.keys.ravel())
        else:
            tick = min(finest_tick(type, grain, *durations), limits.type.tick)
            for wide in (False, True):
                found = self._arrays(anchors, tick, (move,), wide)
                scaled = rescale(limits.keys.ravel(), Scale(limits.type.tick // tick), wide)
                if found is not None and scaled is not None:
                    keys, ends = as_numbers(found[0]), as_numbers(scaled)
                    break
        keys = keys.reshape(len(anchors.keys), len(self.offsets), 1)
        return np.asarray(keys > ends.reshape(limits.keys.shape)[:, None], bool)

    def _arrays(
        self, anchors: Times, tick: int | None, moves: tuple[Move, ...], wide: bool
    ) -> list[Array] | None:
        lane = Lane(tick, moves, None, False, False, False)
        return shifts_for(self.offsets, anchors.type, anchors.step).arrays(lane, anchors, wide)
