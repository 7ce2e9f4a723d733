"""A short way to the kernels for the most common call, where reading the input is most of the cost.

It takes DataFrames of float columns that share one type of time, with the first as the axis. For
anything else, and for any fault, it gives None and leaves the answer or the error to the long way.
"""

from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from . import _kernels
from ._clock import clock_for
from ._errors import AlignError
from ._machine import threads_for
from ._options import Options
from ._pieces import whole_axis
from ._result import Label, Result
from ._samples import is_ascending
from ._series import keyed_names
from ._tables import PANDAS, Array, Native
from ._tables._pandas import column_names, column_natives
from ._times import FLOAT32, FLOAT64, INT64, read_times

SEGMENTS_PER_RUN = 8
FLOATS = (FLOAT32, FLOAT64)
TEMPORAL = (pd.arrays.DatetimeArray, pd.arrays.TimedeltaArray)
# Where a series' time column was, and the names and types of its others.
Schema: TypeAlias = tuple[int, list[Hashable], list[np.dtype[Any]]]


class NotPlain(Exception):
    pass


def align_plain(
    segments: Sequence[Any], options: Options, label: Label | None = None
) -> pd.DataFrame | None:
    if not options.only_picks_samples:
        return None
    running: _kernels.Run | None = None
    try:
        plan = _Plan(segments, options, label)
        # The other threads fill one batch of segments while this one reads the next.
        for start in range(0, len(segments), SEGMENTS_PER_RUN):
            run = plan.run_for(range(start, min(start + SEGMENTS_PER_RUN, len(segments))))
            if running is not None and running.finish():
                return None
            running = run
            run.start(threads_for(run.size, options.threads))
        table = plan.result.wrap(None)
        return None if run.finish() else table
    except (NotPlain, AlignError):
        return None
    finally:
        if running is not None:
            running.abandon()


def _read(segment: Any, on: Hashable) -> tuple[list[Schema], list[Native], list[list[Array]]]:
    """Each series' schema, times and value columns."""
    named = type(segment) is dict
    schemas, times, columns = [], [], []
    for key, frame in segment.items() if named else enumerate(segment):
        if type(frame) is not pd.DataFrame:
            raise NotPlain
        names = column_names(frame.columns)
        if names.count(on) != 1:
            raise NotPlain
        values = column_natives(frame, len(names))
        position = names.index(on)
        del names[position]
        times.append(values.pop(position))
        dtypes = []
        for native in values:
            if type(native) is not np.ndarray or native.dtype not in FLOATS:
                raise NotPlain
            dtypes.append(native.dtype)
        schemas.append((position, keyed_names(key, names) if named else names, dtypes))
        columns.append(values)
    return schemas, times, columns


def _axis_rows(segment: Any) -> int:
    if type(segment) not in (list, dict) or not segment:
        raise NotPlain
    first = next(iter(segment.values())) if type(segment) is dict else segment[0]
    if type(first) is not pd.DataFrame:
        raise NotPlain
    return len(first.index)


class _Plan:
    """The result that the first segment calls for, and the runs that fill it."""

    def __init__(self, segments: Sequence[Any], options: Options, label: Label | None) -> None:
        rule = options.rule
        self.segments, self.options = segments, options
        self.rows = list(map(_axis_rows, segments))
        self.first = schemas, (axis, *_), _ = _read(segments[0], rule.on)
        self.temporal = type(axis) in TEMPORAL
        if not self.temporal and not (type(axis) is np.ndarray and axis.dtype in (INT64, FLOAT64)):
            raise NotPlain
        self.reach = None
        if rule.reach is not None:
            time_type = read_times(PANDAS.column(axis)).type
            self.reach = clock_for(time_type, time_type, rule).reach

        result = self.result = Result(PANDAS, sum(self.rows))
        names = [name for _, own, _ in schemas for name in own]
        dtypes = [options.dtype or dtype for _, _, own in schemas for dtype in own]
        time_position = schemas[0][0]
        axes: list[Native] = []
        self.axes, self.offset = axes, 0
        self.slots = result.add_many(names[:time_position], dtypes[:time_position])
        result.add(rule.on, lambda: PANDAS.concat(axes))
        self.slots += result.add_many(names[time_position:], dtypes[time_position:])
        if label is not None:
            result.add_label(label, self.rows)
        result.allocate()

    def run_for(self, numbers: range) -> _kernels.Run:
        rule, run = self.options.rule, _kernels.Run(self.result.blocks)
        for number in numbers:
            schemas, times, columns = (
                _read(self.segments[number], rule.on) if number else self.first
            )
            dtypes = [own.dtype for own in times]
            if schemas != self.first[0] or dtypes.count(self.first[1][0].dtype) < len(times):
                raise NotPlain
            keys = [own.asi8 for own in times] if self.temporal else times
            axis = keys[0]
            programs = _kernels.plain_programs(
                keys, columns, self.slots, rule.method, rule.exact, self.reach
            )
            if (
                programs is None
                or len(axis) != self.rows[number]
                or not is_ascending(axis, self.options.threads)
            ):
                raise NotPlain
            if len(keys) > 1:
                run.add(programs[1], axis, whole_axis(len(axis)), self.offset)
            run.add(programs[0], None, None, self.offset)
            self.axes.append(times[0])
            self.offset += len(axis)
        return run
