"""The one path to the matching kernels: checked series in, filled blocks out."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .. import _kernels
from .._errors import AlignError
from .._machine import threads_for
from .._tables import Array, Column
from .._tables.numpy import NANOSECONDS, in_unit, tick_of
from .._tables.times import INT64, TimeType
from .._time.clock import Clock, Scale, check_comparable, clock_for, rescale, widen
from .matcher import Matcher, Track, numbers_of
from .rows import Rows
from .samples import Samples, changed_error
from .series import Series

# A block's number, and a column in that block.
Slot: TypeAlias = tuple[int, int]


class Target:
    """Where the kernels write one value column. Columns matched together share rows and misses."""

    __slots__ = ("age", "age_dtype", "age_misses", "dtype", "misses", "numeric", "rows", "values")

    def __init__(self, values: Slot | None, dtype: np.dtype[Any], numeric: bool) -> None:
        self.values = values
        self.dtype = dtype
        self.numeric = numeric  # whether the values are converted to floats
        self.misses: Slot | None = None
        self.rows: Slot | None = None
        self.age: Slot | None = None
        self.age_dtype = dtype
        self.age_misses: Slot | None = None


class Lane(NamedTuple):
    """What the tracks of one kernel program need of the axis."""

    scale: Scale
    wide: bool
    by_group: bool


Programs: TypeAlias = dict[Lane, _kernels.Program]


def _compile(
    matcher: Matcher,
    axis: TimeType,
    axis_label: str,
    targets: Sequence[Sequence[Target]],
    wide: frozenset[Scale],
) -> Programs:
    """Kernel programs for axes of one type. The axis needs 128 bits on the `wide` scales."""
    programs: Programs = {}
    previous: tuple[Any, ...] = ()
    for series, tracks, own_targets in zip(matcher.series, matcher.tracks, targets):
        rule, type = series.rule, series.times.type
        coarsest = _age_tick(own_targets[0]) if own_targets and own_targets[0].age else None
        if (rule, type, coarsest) != previous:  # series are mostly alike
            previous = (rule, type, coarsest)
            clock = clock_of(series, axis, axis_label, coarsest)
            as_is = clock.axis not in wide and type.key_dtype.kind == "if"[clock.series.real]
            as_is = as_is and clock.series[1:] == (1, 0)
            lanes = [Lane(clock.axis, False, False), Lane(clock.axis, False, True)]
        if not tracks[0].columns:
            matcher.check(series, tracks[0].samples)
            continue
        for track in tracks:
            samples = track.samples
            keys, lane = samples.keys, lanes[samples.starts is not None]
            if not as_is:
                keys = _rescaled(matcher, series, samples, clock, clock.axis in wide)
                lane = lane._replace(wide=keys.itemsize > INT64.itemsize)
            program = programs.get(lane)
            if program is None:
                program = programs[lane] = _kernels.Program()
            program.add_track(keys, samples, rule.method, rule.exact, clock.reach, track.summary)
            for position in track.columns:
                _add_fills(program, series, track, position, own_targets[position], clock)
    return programs


def _rescaled(
    matcher: Matcher, series: Series, samples: Samples, clock: Clock, wide: bool
) -> Array:
    matcher.check(series, samples)
    try:
        keys = samples.on_scale(clock.series, wide)
    except AlignError as error:
        raise AlignError(f"{series.label}: {error}") from None
    return _rescaled(matcher, series, samples, clock, True) if keys is None else keys


def clock_of(series: Series, axis: TimeType, axis_label: str, coarsest: int | None) -> Clock:
    if axis.family != series.times.type.family:
        check_comparable(axis, axis_label, series.times.type, series.label)
    try:
        return clock_for(axis, series.times.type, series.rule, coarsest)
    except AlignError as error:
        raise AlignError(f"{series.label}: {error}") from None


def _age_tick(target: Target) -> int:
    return tick_of(target.age_dtype) if target.age_dtype.kind == "m" else NANOSECONDS["s"]


def source_of(column: Column, dtype: np.dtype[Any]) -> Array:
    """A column's data, in a form that the kernels can write as `dtype`."""
    data = column.data
    assert data is not None
    if dtype.kind in "Mm" and data.dtype != dtype:
        return in_unit(data, np.datetime_data(dtype)[0])
    return data


def _add_fills(
    program: _kernels.Program,
    series: Series,
    track: Track,
    position: int,
    target: Target,
    clock: Clock,
) -> None:
    method = series.rule.method
    nulls = None
    if target.values is None:
        pass
    elif _kernels.LINEAR <= method <= _kernels.COUNT:
        program.add_fill(_kernels.COMPUTED, track.floats and track.floats[position], target.values)
        nulls = numbers_of(series, position).mask if method == _kernels.LINEAR else None
    else:
        column = numbers_of(series, position) if target.numeric else series.columns[position]
        program.add_fill(_kernels.VALUE, source_of(column, target.dtype), target.values)
        nulls = column.mask
    if target.misses is not None:
        program.add_fill(_kernels.MISSED if nulls is None else _kernels.NULLS, nulls, target.misses)
    if target.rows is not None:
        program.add_fill(_kernels.ROW, None, target.rows)
    if target.age is not None:
        per_second = 1 if clock.tick is None else NANOSECONDS["s"] / clock.tick
        program.add_fill(_kernels.AGE, None, target.age, per_second)
        if target.age_misses is not None:
            program.add_fill(_kernels.MISSED, None, target.age_misses)


class Filling:
    """The jobs that fill one result, run in a single entry to the kernels."""

    def __init__(self, blocks: list[Array]) -> None:
        self._run = _kernels.Run(blocks)
        self._matchers: list[Matcher] = []

    def copy(self, program: _kernels.Program, offset: int) -> None:
        self._run.add(program, None, None, offset)

    def match(
        self,
        matcher: Matcher,
        rows: Rows,
        label: str,
        targets: Sequence[Sequence[Target]],
        offset: int = 0,
        compiled: dict[Any, Programs] | None = None,
    ) -> None:
        """Fill `targets` for `rows`, from `offset` on. `compiled` keeps programs between calls."""
        compiled = {} if compiled is None else compiled
        type, wide = rows.times.type, frozenset[Scale]()
        while True:
            programs = compiled.get((type, wide))
            if programs is None:
                programs = compiled[type, wide] = _compile(matcher, type, label, targets, wide)
            keys = {lane: _axis_keys(rows, lane, label) for lane in programs}
            overflowing = [lane.scale for lane, found in keys.items() if found is None]
            if not overflowing:
                break
            wide = wide.union(overflowing)
        for lane, program in programs.items():
            self._run.add(program, keys[lane], rows.cut(lane.by_group)[1], offset)
        self._matchers.append(matcher)

    def finish(self, threads: int | None, meanwhile: Callable[[], object] | None = None) -> int:
        """Do the work, and return the flags of those faults that are no errors.

        This thread calls `meanwhile` before it joins the others.
        """
        self._run.start(threads_for(self._run.size, threads))
        if meanwhile is not None:
            try:
                meanwhile()
            except BaseException:
                self._run.abandon()
                raise
        faults = self._run.finish()
        if faults & _kernels.UNSORTED:
            for matcher in self._matchers:
                matcher.check_order()
            raise changed_error()
        if faults & _kernels.AGE_OVERFLOW:
            raise AlignError(
                "an age is too large for 64 bits in the unit of the times. "
                "Set a tolerance, or use a coarser unit."
            )
        return faults


def _axis_keys(rows: Rows, lane: Lane, label: str) -> Array | None:
    try:
        return (widen if lane.wide else rescale)(rows.cut(lane.by_group)[0], lane.scale)
    except AlignError as error:
        raise AlignError(f"{label}: {error}") from None
