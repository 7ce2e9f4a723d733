"""The table of one step, in which each series may change its samples part of the way through."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import pandas as pd

from .._core.axis import Axis
from .._core.driver import copied_index, prepare, result_names
from .._core.plan import plan_for
from .._core.result import Result
from .._core.series import Series
from .._core.unify import unify_values
from .._rules.keys import Key
from .._rules.options import Options
from .._tables import PANDAS
from .._tables.samples import Samples
from .._tables.values import as_numbers, with_nan


class StepSamples(NamedTuple):
    """The samples of one series: `series[i]` serve the rows `offsets[i]:offsets[i + 1]`."""

    series: list[Series]
    offsets: list[int]
    origins: list[list[object]]  # See `Samples`.


class Step:
    """Rows of the axis, with their table laid out but not yet filled."""

    def __init__(
        self,
        model: Axis,
        rows: Samples,
        first_row: int,
        windows: Sequence[StepSamples],
        options: Options,
    ) -> None:
        self.rows, self._windows, self._threads = rows, windows, options.threads
        axis, index = axis_of(model, rows), rows.index
        if index is None and model.library is PANDAS:
            index = pd.RangeIndex(first_row, first_row + len(rows))
        for own in windows:
            if len(own.series) > 1:
                unify_values(own.series, model.library, options)
        firsts = [own.series[0] for own in windows]
        plan = plan_for(axis, firsts, options)
        self._names, self._index = result_names(axis, firsts, plan), copied_index(index)
        result = self._result = Result(plan, len(rows))
        result.copy(axis)

        by_range: dict[tuple[int, int], list[Series | None]] = defaultdict(
            lambda: [None] * len(firsts)
        )
        for number, own in enumerate(windows):
            for series, edges in zip(own.series, pairwise(own.offsets)):
                by_range[edges][number] = series
        for (start, stop), together in by_range.items():
            part = axis_of(model, rows.keys_only()[start:stop])
            segment = prepare([series for series in together if series is not None], part, options)
            for keyed_rows, on_key in segment.by_key(together):
                result.match(plan, on_key, keyed_rows, model.label, start)

    def table(self, meanwhile: Callable[[], object] | None = None) -> Any:
        self._result.fill(self._threads, meanwhile)
        return self._result.table(self._names, self._index, None)


def key_slices(model: Axis, rows: Samples) -> dict[Key | None, slice]:
    """Where each key's columns are in the `by` of an axis' rows. None is the common key."""
    stop = len(rows.by) - sum(map(len, model.own_keys))
    slices: dict[Key | None, slice] = {None: slice(stop)}
    for key in model.own_keys:
        slices[key] = slice(stop, stop + len(key))
        stop += len(key)
    return slices


def axis_of(model: Axis, rows: Samples) -> Axis:
    """Some rows of a stream's axis, as the driver takes them."""
    columns = [
        with_nan(as_numbers(column)) if place in model.numeric else column
        for place, column in enumerate(rows.columns[: len(model.names)])
    ]
    slices = key_slices(model, rows)
    by = rows.by[slices[None]]
    axis = Axis(
        model.label, rows.times, by, model.library, model.names, columns, None, model.numeric
    )
    axis.own_keys = {key: rows.by[slices[key]] for key in model.own_keys}
    return axis
