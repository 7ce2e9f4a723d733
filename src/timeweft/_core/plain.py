"""A short way to the kernels for the most common call, where reading the input is most of the cost.

It takes DataFrames of float columns that share one type of time, and a sorted axis of that type.
For anything else, and for any fault, it gives None and leaves the answer or error to the long way.
"""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import _kernels
from .._errors import AlignError
from .._machine import threads_for
from .._rules.options import Options
from .._tables import PANDAS, Array, Native
from .._tables.pandas import column_names, column_natives
from .._tables.times import FLOAT32, FLOAT64, INT64, read_times
from .._time.clock import clock_for
from .result import Label, Result
from .rows import whole_axis
from .samples import is_ascending
from .series import keyed_names

SEGMENTS_PER_RUN = 8
FLOATS = (FLOAT32, FLOAT64)
TEMPORAL = (pd.arrays.DatetimeArray, pd.arrays.TimedeltaArray)


class NotPlain(Exception):
    pass


class Frames(NamedTuple):
    """The axis and the series of one segment."""

    layout: list[tuple[int, list[Hashable]]]  # each frame's time position and value names
    dtypes: list[np.dtype[Any]]  # of all value columns
    times: list[Native]
    columns: list[list[Array]]


def align_plain(
    segments: Sequence[Any], at: Any, options: Options, label: Label | None = None
) -> pd.DataFrame | None:
    if not options.only_picks_samples or not (at is None or type(at) is pd.DataFrame):
        return None
    running: _kernels.Run | None = None
    try:
        plan = Plan(segments, at, options, label)
        # The other threads fill one batch of segments while this one reads the next.
        for start in range(0, len(segments), SEGMENTS_PER_RUN):
            run = plan.run_for(range(start, min(start + SEGMENTS_PER_RUN, len(segments))))
            if running is not None and running.finish():
                return None
            running = run
            run.start(threads_for(run.size, options.threads))
        # Wrapping copies no block, so it need not wait for them to be filled.
        table = plan.result.wrap(None if at is None else at.index.copy(deep=True))
        return None if run.finish() else table
    except (NotPlain, AlignError):
        return None
    finally:
        if running is not None:
            running.abandon()


def _read(segment: Any, at: pd.DataFrame | None, on: Hashable) -> Frames:
    named = type(segment) is dict
    items = list(segment.items() if named else enumerate(segment))
    layout, dtypes, times, columns = frames = Frames([], [], [], [])
    for key, frame in items if at is None else [(on, at), *items]:
        if type(frame) is not pd.DataFrame:
            raise NotPlain
        names = column_names(frame.columns)
        if names.count(on) != 1:
            raise NotPlain
        values = column_natives(frame, len(names))
        position = names.index(on)
        del names[position]
        renamed = named and (at is None or layout)
        layout.append((position, keyed_names(key, names) if renamed else names))
        times.append(values.pop(position))
        columns.append(values)
        for native in values:
            if type(native) is not np.ndarray or native.dtype not in FLOATS:
                raise NotPlain
            dtypes.append(native.dtype)
    return frames


def _axis_rows(segment: Any, at: pd.DataFrame | None) -> int:
    if type(segment) not in (list, dict) or not segment:
        raise NotPlain
    if at is None:
        at = next(iter(segment.values())) if type(segment) is dict else segment[0]
    if type(at) is not pd.DataFrame:
        raise NotPlain
    return len(at.index)


class Plan:
    """The result that the first segment calls for, and the runs that fill it."""

    def __init__(
        self, segments: Sequence[Any], at: Any, options: Options, label: Label | None
    ) -> None:
        rule = options.rule
        self.segments, self.options = segments, options
        self.rows = [_axis_rows(segment, at) for segment in segments]
        self.first = layout, dtypes, (axis, *_), columns = _read(segments[0], at, rule.on)
        self.temporal = type(axis) in TEMPORAL
        if not self.temporal and not (type(axis) is np.ndarray and axis.dtype in (INT64, FLOAT64)):
            raise NotPlain
        self.reach = None
        if rule.reach is not None:
            time_type = read_times(PANDAS.column(axis)).type
            self.reach = clock_for(time_type, time_type, rule).reach

        names = [name for _, own in layout for name in own]
        if options.dtype is not None:
            kept = 0 if at is None else len(columns[0])
            dtypes = dtypes[:kept] + [options.dtype] * (len(dtypes) - kept)
        result = self.result = Result(PANDAS, sum(self.rows))
        time_position = layout[0][0]
        axes: list[Native] = []
        self.axes, self.offset = axes, 0
        self.slots = result.add_many(names[:time_position], dtypes[:time_position])
        result.add(rule.on, lambda: PANDAS.concat(axes))
        self.slots += result.add_many(names[time_position:], dtypes[time_position:])
        if label is not None:
            result.add_label(label, self.rows)
        result.allocate()

    def run_for(self, numbers: range) -> _kernels.Run:
        rule, first, run = self.options.rule, self.first, _kernels.Run(self.result.blocks)
        for number in numbers:
            frames = _read(self.segments[number], None, rule.on) if number else first
            times = frames.times
            alike = [own.dtype for own in times].count(first.times[0].dtype) == len(times)
            if not alike or frames[:2] != first[:2]:
                raise NotPlain
            keys = [own.asi8 for own in times] if self.temporal else times
            axis = keys[0]
            programs = _kernels.plain_programs(
                keys, frames.columns, self.slots, rule.method, rule.exact, self.reach
            )
            if programs is None or not is_ascending(axis, self.options.threads):
                raise NotPlain
            copies, matches = programs
            if len(keys) > 1:
                run.add(matches, axis, whole_axis(len(axis)), self.offset)
            run.add(copies, None, None, self.offset)
            self.axes.append(times[0])
            self.offset += self.rows[number]
        return run
