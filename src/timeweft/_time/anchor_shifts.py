"""A lane's arrays for every anchor at every offset, each as if it were the rule's `offset`.

As there, an offset of whole steps moves along the anchor's grid, and any other is added to its
time. The rule's own durations come last.
"""

import functools

import numpy as np

from .._caching import cached_property
from .anchor_offsets import Offsets
from .calendar import seconds_later
from .durations import Duration, as_float
from .float_margin import check_fine_enough, margin_of
from .grid_steps import follows_wall, steps_in
from .moved_times import Moved
from .rescaling import Scale, exact_floats, rescale, whole_seconds
from .row_edges import SHIFTS, Cutoff, Lane, Move, cutoff_keys, real_cutoffs, whole_cutoffs
from .time_types import WHOLE, TimeType
from .times import Times
from .units import SECOND, Array

LEAST, MOST = -(2**63), 2**63 - 1


class Shifts:
    """Offsets for one type of anchor. Its arrays are flat, with each anchor's offsets together."""

    def __init__(self, offsets: Offsets, type: TimeType, step: Duration | None) -> None:
        offsets.check_suits(type)
        self._type, self._step, self._grain = type, step, offsets.grain
        self._moves = [
            Move(steps) if (steps := steps_in(own, step, type)) or own.is_zero else Move(0, (own,))
            for own in offsets.durations
        ]
        self._steps = np.array([move.steps for move in self._moves], np.int64)
        self._on_steps = bool(self._steps.any())
        self._added = [own for move in self._moves for own in move.durations]
        self._amounts = [sum(own.amount for own in move.durations) for move in self._moves]
        self._calendar = any(own.varies(type) for own in self._added)
        # Whether an anchor's times may fail to ascend.
        self.vary = self._calendar or (self._on_steps and bool(self._added))
        # Steps of unequal length mean nothing to a row that an offset has taken off the grid.
        self.leave_grid = bool(self._added) and step is not None and not type.real
        self._ticks: dict[int, Array | None] = {}

    def arrays(self, lane: Lane, anchors: Times, wide: bool = False) -> list[Array] | None:
        """As `Lane.arrays`."""
        if wide:
            return self._one_by_one(lane, anchors)
        arrays = []
        for move in lane.moves:
            if lane.tick is None:
                keys = self._each(anchors) if move == SHIFTS else self._floats(anchors, move.steps)
            elif (whole := self._whole(anchors, move, lane.tick)) is None:
                return None
            else:
                keys = whole
            arrays.append(keys)
        if lane.cutoff is not None:
            arrays.append(self._cutoffs(anchors, lane.cutoff))
        return arrays

    @cached_property
    def whole_steps(self) -> Array | None:
        """Each offset in steps of the anchors' grid, if they all lead to times of that grid."""
        step = self._step
        if not self._added:
            return self._steps
        if step is None or self.vary or self._type.real or follows_wall(step, self._type):
            return None
        if any(amount % step.amount or abs(amount) > MOST // 2 for amount in self._amounts):
            return None
        return np.array([amount // step.amount for amount in self._amounts], np.int64)

    def check_fine_enough(self, anchors: Times, series: TimeType) -> None:
        """Refuse an offset that the rounding of float times would swallow."""
        if self._added:
            margin = margin_of([self._least], self._step, self._type, series)
            check_fine_enough(anchors.keys, [(margin, self._least)])

    @cached_property
    def _least(self) -> Duration:
        return min(self._added, key=lambda own: abs(own.amount))

    def _one_by_one(self, lane: Lane, anchors: Times) -> list[Array]:
        """Wide keys, which are rare."""
        columns = []
        for first in self._moves:
            moves = tuple(_joined(first, move) for move in lane.moves)
            columns.append(lane._replace(moves=moves, cutoff=None).arrays(anchors, True) or [])
        arrays = [np.stack(parts, axis=1).ravel() for parts in zip(*columns)]
        return arrays if lane.cutoff is None else [*arrays, self._cutoffs(anchors, lane.cutoff)]

    def _stepped(self, anchors: Times, steps: int) -> Array:
        """Keys shaped (anchors, offsets), or (anchors, 1) if the offsets have no steps."""
        places = anchors.places
        if places is None or not (steps or self._on_steps):
            return anchors.keys[:, None]
        more = self._steps + steps if self._on_steps else steps
        return places.grid.keys(places.origins[:, None], places.steps[:, None] + more)

    @cached_property
    def _reals(self) -> Array:
        return np.array(list(map(as_float, self._amounts)))

    def _each(self, anchors: Times) -> Array:
        return self._reals[None].repeat(len(anchors.keys), axis=0).ravel()

    def _floats(self, anchors: Times, steps: int) -> Array:
        keys = self._stepped(anchors, steps)
        return np.asarray(exact_floats(keys.ravel()).reshape(keys.shape) + self._reals).ravel()

    def _in_ticks(self, tick: int) -> Array | None:
        if tick not in self._ticks:
            ticks = [amount // tick for amount in self._amounts]
            fit = min(ticks) >= LEAST and max(ticks) <= MOST
            self._ticks[tick] = np.array(ticks, np.int64) if fit else None
        return self._ticks[tick]

    @cached_property
    def _on_wall(self) -> tuple[Array, Array, Array]:
        """The months, seconds and nanoseconds of calendar offsets."""
        months = [sum(own.months for own in move.durations) for move in self._moves]
        seconds, rest = zip(*(divmod(amount, SECOND) for amount in self._amounts))
        return np.array(months, np.int64), np.array(seconds, np.int64), np.array(rest, np.int64)

    def _by_calendar(self, keys: Array, anchors: Times, tick: int) -> Array | None:
        months, seconds, rest = self._on_wall
        now = whole_seconds(keys, self._type.tick)
        more = seconds_later(now, anchors.zone, months, seconds, keeps_month_end=True)
        keys, more = np.broadcast_arrays(keys, more)
        scale = Scale(self._type.tick // tick)
        moved = rescale(keys.flatten(), scale, more=(more.flatten(), SECOND // tick))
        if moved is None or not rest.any():
            return moved
        return rescale(moved, Scale(), more=(np.tile(rest // tick, len(keys)), 1))

    def _shifted(self, anchors: Times, steps: int, tick: int) -> Array | None:
        keys = self._stepped(anchors, steps)
        if self._calendar:
            return self._by_calendar(keys, anchors, tick)
        scaled, ticks = rescale(keys.ravel(), Scale(self._type.tick // tick)), self._in_ticks(tick)
        if scaled is None or ticks is None:
            return None
        low, high = min(self._amounts[0], 0) // tick, max(self._amounts[-1], 0) // tick
        if self._on_steps:
            low, high = int(ticks.min()), int(ticks.max())
        if (low < 0 and rescale(scaled, Scale(1, low)) is None) or (
            high > 0 and rescale(scaled, Scale(1, high)) is None
        ):
            return None
        return np.asarray(scaled.reshape(keys.shape) + ticks).ravel()

    def _times(self, anchors: Times, steps: int, tick: int) -> Times | None:
        keys = self._shifted(anchors, steps, tick)
        type = self._type.with_tick(tick) if self._type.temporal else WHOLE
        return None if keys is None else Times(keys, type, anchors.zone)

    def _whole(self, anchors: Times, move: Move, tick: int) -> Array | None:
        keys = self._along_grid(anchors, move, tick)
        if keys is None or not (move.steps and self.leave_grid):
            return keys
        off_grid = self._along_grid(anchors, Move(0, move.unstepped), tick)
        has_left = np.tile([bool(own.durations) for own in self._moves], len(anchors.keys))
        return None if off_grid is None else np.where(has_left, off_grid, keys)

    def _along_grid(self, anchors: Times, move: Move, tick: int) -> Array | None:
        if not move.durations:
            return self._shifted(anchors, move.steps, tick)
        times = self._times(anchors, move.steps, tick)
        if times is None:
            return None
        return functools.reduce(Moved.by, move.durations, Moved(times)).keys(tick)

    def _cutoffs(self, anchors: Times, cutoff: Cutoff) -> Array:
        """Each anchor's own time, or its shifted time if that is later."""
        known, move, count = cutoff.known, cutoff.move, len(self._moves)
        if not cutoff.follows_offsets:
            return cutoff_keys(anchors, cutoff).repeat(count)
        if cutoff.margin is not None:
            return real_cutoffs(self._real_cutoffs(anchors, cutoff), known)
        tick = min(self._type.tick, self._grain.amount, SECOND)
        times = self._times(anchors, move.steps, tick)
        if times is None or (move.steps and self.leave_grid):
            each = [whole_cutoffs(anchors, _joined(own, move), known) for own in self._moves]
            later = np.stack(each, axis=1)
        else:
            later = whole_cutoffs(times, Move(0, move.durations), known).reshape(-1, count)
        return np.asarray(np.maximum(later, whole_cutoffs(anchors, Move(), known)[:, None])).ravel()

    def _real_cutoffs(self, anchors: Times, cutoff: Cutoff) -> Array:
        assert cutoff.margin is not None
        own = exact_floats(anchors.keys)
        if self._step is not None:
            own = cutoff.margin._replace(shift=0.0, size=0.0).ends(own, 1)
        margin = margin_of(cutoff.move.durations, self._step)._replace(share=cutoff.margin.share)
        later = margin.ends(self._floats(anchors, cutoff.move.steps), 1, self._each(anchors))
        ahead = self.ahead(cutoff.move)
        return np.where(ahead, later.reshape(-1, len(ahead)), own[:, None]).ravel()

    def ahead(self, move: Move) -> Array:
        """Which offsets add up with a move to more than zero, for times that are numbers."""
        size = 0.0 if self._step is None else as_float(self._step.amount)
        own = move.steps * size + sum(as_float(duration.amount) for duration in move.durations)
        return np.asarray(self._steps * size + self._reals + own > abs(own) * 2.0**-50)


def _joined(first: Move, second: Move) -> Move:
    if first.durations and second.steps:
        return Move(0, first.durations + second.unstepped)
    return Move(first.steps + second.steps, first.durations + second.durations)


shifts_for = functools.lru_cache(maxsize=64)(Shifts)
