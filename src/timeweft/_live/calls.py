"""A plan's programs, bound once and then pointed at the buffers for each call."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .. import _kernels
from .._arrays.keys import GroupKeys
from .._arrays.shifted import ShiftedRows
from .._core.axis import Axis
from .._core.layout import ArrayLayout
from .._core.plan import Plan, plan_for
from .._core.rows import Rows
from .._core.series import Series
from .._errors import AT, AlignError
from .._rules.options import Options
from .._tables import PANDAS
from .._time.anchor_offsets import Offsets
from .._time.durations import Duration
from .._time.float_margin import check_fine_enough
from .._time.grid import Grid
from .._time.row_edges import SHIFTS, Lane
from .._time.single_times import Moment
from .._time.time_types import REAL, WHOLE, TimeType
from .._time.times import Times
from .._time.units import Array
from .history import Rescaler
from .series import LiveSeries

WHOLE_MISS = -1
# Float times are checked once for up to so many times their size.
GROWTHS = (1024, 2, 1.001)


def plan_of(series: list[Series], options: Options, times: Times, grain: Duration | None) -> Plan:
    return plan_for(Axis(AT, times, [], PANDAS, [], [], grain=grain), series, options, ArrayLayout)


class CallPlan:
    """For one type of `at`, and of offsets.

    `programs` has each of the plan's programs once for each key that its series have.
    """

    def __init__(
        self,
        feeds: Sequence[LiveSeries],
        keys: GroupKeys,
        options: Options,
        times: Times,
        grain: Duration | None,
    ) -> None:
        self._feeds, self._key_numbers, self._type = feeds, keys.numbers, times.type
        self._models = [feed.outline.model() for feed in feeds]
        self.plan = plan_of(self._models, options, times, grain)
        self.programs = [
            (lane, program, key)
            for lane, program in self.plan.programs
            for key in {keys.numbers[output.series] for output in self.plan.outputs_of[program]}
        ]
        self._readers: dict[Hashable, _kernels.Reader | None] = {}

    def reader(self, program: _kernels.Program, key: int, wide: bool) -> _kernels.Reader | None:
        """None if the times must be wide."""
        if (program, key, wide) not in self._readers:
            on_key = [m if n == key else None for m, n in zip(self._models, self._key_numbers)]
            bound = program.bind(on_key, False, wide)
            places = self._places(program, key, wide)
            reader = None if bound is None else _kernels.Reader(bound, places)
            self._readers[program, key, wide] = reader
        return self._readers[program, key, wide]

    def _places(self, program: _kernels.Program, key: int, wide: bool) -> list[tuple[Any, ...]]:
        places, rescalers = [], {}
        for output in self.plan.outputs_of[program]:
            if self._key_numbers[output.series] != key:
                continue
            feed, scale = self._feeds[output.series], output.finding.clock.scale
            hold, outline = output.finding.search.hold, feed.outline
            expires = hold is not None and hold.kind == _kernels.AT_TIMES
            scaling = output.series, scale, expires
            if scaling not in rescalers and (wide or expires or not scale.changes_nothing):
                axis = REAL if scale.tick is None and not self._type.real else self._type
                rescalers[scaling] = Rescaler(
                    outline.kind, outline.zone, axis, scale, expires, wide
                )
            shelf = feed.shelves.index(output.samples)
            places.append((feed, shelf, output.column or 0, rescalers.get(scaling)))
        return places

    def check(self, times: Times) -> None:
        if self.plan.margins:
            check_fine_enough(times.keys, self.plan.margins)


def run_of(reader: _kernels.Reader, found: tuple[Any, Any], out: Array) -> _kernels.Run:
    """A run of the reader for a lane's arrays and pieces."""
    block = np.asarray(out).reshape(math.prod(out.shape[:-1]), out.shape[-1]).T
    run = _kernels.Run([block], WHOLE_MISS)
    run.add(reader.bound, *found, 0)
    return run


def rows_of(times: Times, codes: Array | None, offsets: Offsets | None, model: Times) -> Rows:
    return (
        Rows(times, codes, 1) if offsets is None else ShiftedRows(times, codes, offsets, model, 1)
    )


def shortcut_type(type: TimeType) -> TimeType:
    """The type that the kernels read a single time as."""
    return type.with_tick(1) if type.temporal else REAL if type.real else WHOLE


def kept_copy(offsets: Any) -> Any:
    """What later offsets can be compared with, or NotImplemented for an iterator or the like."""
    if type(offsets) is list or (type(offsets) is np.ndarray and offsets.dtype != object):
        return offsets.copy()
    fixed = offsets is None or isinstance(offsets, tuple | range | pd.Index | Grid)
    return offsets if fixed else NotImplemented


def lanes_at_zero(
    reading: CallPlan, zero: Times, offsets: Offsets | None, model: Times, result: Array
) -> list[tuple[_kernels.Reader, _kernels.Run, list[Array], list[int], int]] | None:
    """What a Shortcut takes, or None unless every array just moves with the time."""
    if any(lane.varies for lane, _ in reading.plan.programs):
        return None
    rows, found = rows_of(zero, None, offsets, model), []
    for lane, program, key in reading.programs:
        reader, both = reading.reader(program, key, False), rows.for_lane(lane, False, False)
        if reader is None or both is None:
            return None
        arrays, kinds = [keys.copy() for keys in both[0]], _kinds(lane)
        if lane.cutoff is not None:  # a shortcut is for times at which all samples are known
            arrays[-1][:] = 2**63 - 2
        found.append((reader, run_of(reader, (arrays, both[1]), result), arrays, kinds, key))
    return found


def _kinds(lane: Lane) -> list[int]:
    moving = _kernels.MOVES_REAL if lane.tick is None else _kernels.MOVES_WHOLE
    return [_kernels.STAYS if move == SHIFTS else moving for move in lane.moves]


def safe_range(
    reading: CallPlan, lanes: list[Any], at: Times, offsets: Offsets | None, model: Times
) -> tuple[Moment, Moment]:
    """The times around `at` for which no key overflows, and floats are fine enough."""
    low: Moment = -math.inf
    high: Moment = math.inf
    for _, _, arrays, kinds, _ in lanes:
        for keys, kind in zip(arrays, kinds):
            if kind == _kernels.MOVES_WHOLE:
                low = max(low, -(2**63) - int(keys.min()))
                high = min(high, 2**63 - 1 - int(keys.max()))
    real = [lane for lane, _ in reading.plan.programs if lane.tick is None]
    if not real:
        return low, high
    for growth in (*GROWTHS, 1):
        size = min(
            (abs(at.keys.item()) + (growth > 1)) * growth, 2**53 if at.type is WHOLE else 1e300
        )
        largest = Times(np.array([size], at.keys.dtype), at.type)
        try:
            reading.check(largest)
            rows_of(largest, None, offsets, model).for_lane(real[0], False, False)
        except AlignError:
            continue
        return max(low, -size), min(high, size)
    return math.inf, -math.inf
