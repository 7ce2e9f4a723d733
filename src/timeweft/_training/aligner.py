"""Series that are checked once and aligned many times."""

import functools
import math
import pickle
from collections.abc import Hashable
from typing import Any, Unpack

import numpy as np

from .._core.axis import Axis, generated_axis, given_axis, is_generated, model_times
from .._core.driver import Segment, arrange_alone, build_table, check_axis_has_groups, prepare
from .._core.groups import check_alike, encode_groups, first_rows, group_labels
from .._core.layout import ArrayLayout
from .._core.plan import Plan, check_distinct, output_names, plan_for
from .._core.result import Result
from .._core.rows import SHORT_PIECE, Rows
from .._core.series import SeriesArgument, named_items, read_series
from .._errors import AT, AlignError, Option
from .._machine import check_result_fits
from .._rules.options import CallOptions, Source, options_for
from .._tables import PANDAS, Column, Table
from .._tables.times import read_times
from .._time.durations import DurationLike
from .._time.offsets import read_offsets
from .._time.units import FLOAT32, NAT, Array
from .arguments import check_out, flatten, group_columns
from .live import Live
from .pickling import dumps
from .shifted import ShiftedRows
from .windows import Windows


class Aligner:
    """Checks `series` once, copying only what it must convert. The options are those of `align`.

    It pickles, and works in forked and spawned workers and from several threads.
    """

    __module__ = "timeweft"

    def __init__(self, series: SeriesArgument, **options: Unpack[CallOptions]) -> None:
        items, named = named_items(series, "series")
        self._options = options_for("Aligner", options)
        argument = dict(items) if named else [item for _, item in items]
        found = self._series = read_series(argument, self._options, False)
        # A Polars table can be changed in place, so its columns are taken now.
        tables = [
            Table(t.library, t.names, t.natives, t.index, t.indexed, t.header)
            for t in (one.table for one in found)
        ]
        sources = [Source(table, **one.rule.own) for table, one in zip(tables, found)]
        self._arguments = (
            dict(zip(dict(items), sources)) if named else sources,
            self._options.given,
        )
        model = self._model = model_times(found)
        for one in found:
            for duration in one.rule.durations:
                try:
                    duration.check_suits(model.type)
                except AlignError as error:
                    raise error.about(one.label) from None
        self._groups = arrange_alone(found, self._options)
        self._dtype = self._options.dtype or FLOAT32
        self._plans: dict[Hashable, tuple[Plan, dict[Hashable, Any]]] = {}
        self._columns = output_names(found, self._options.age)
        check_distinct(self._columns)
        if self._options.dtype is not None:
            self._check_numeric()

    @property
    def columns(self) -> list[Hashable]:
        """The names along the last dimension of `array`, ages included."""
        return list(self._columns)

    def __repr__(self) -> str:
        return f"<Aligner of {len(self._series)} series, {len(self._columns)} columns>"

    def __getstate__(self) -> bytes:
        return dumps(self._arguments)

    def __setstate__(self, state: bytes) -> None:
        series, options = pickle.loads(state)
        Aligner.__init__(self, series, **options)

    def frame(self, at: Any = None) -> Any:
        """What `align(series, at, **options)` returns."""
        options, series = self._options, self._series
        if at is None:
            found = read_series(self._arguments[0], options, True)
            return build_table(prepare(found, None, options), options)
        if is_generated(at):
            axis = generated_axis(at, series, self._groups, options)
        else:
            axis = given_axis(at, options, series[0].table.library)
            check_axis_has_groups(axis, series)
            if self._groups is not None:
                axis.codes = self._codes_of(axis.by, AT)
        rows = Rows(axis.times, axis.codes, options.threads, axis.pieces)
        return build_table(Segment(axis, rows, series), options)

    def array(
        self, at: Any, *, offsets: Any = None, groups: Any = None, out: Array | None = None
    ) -> Array:
        """The values at times of any shape and order, shaped `at.shape + (len(columns),)`.

        Args:
            at: The times.
            offsets: Signed durations, as a list or a grid. Each acts as `offset` does, and the
                shape becomes `at.shape + (len(offsets), len(columns))`.
            groups: With `by`, each time's group, broadcast against `at`. A tuple for several
                `by` columns.
            out: A C-contiguous array of that shape and of the Aligner's dtype (float32 by
                default) to fill and return.
        """
        try:
            shape, column = flatten(at)
            times = read_times(column)
        except AlignError as error:
            raise error.about(AT) from None
        codes = None
        if (groups is None) != (self._groups is None):
            raise AlignError("pass `groups` if the Aligner has `by`, and only then.")
        if groups is not None:
            codes = self._broadcast_groups(groups, shape)
        if offsets is not None:
            offsets = read_offsets(offsets)
            shape = (*shape, len(offsets))
        if out is not None:
            check_out(out, (*shape, len(self._columns)), self._dtype, [times.keys, *self._arrays])
        if offsets is not None:
            shifted = ShiftedRows(times, codes, offsets, self._model, self._options.threads)
            return self._fill(shifted, shape, out)
        rows = Rows(times, codes, self._options.threads)
        if shape and SHORT_PIECE <= shape[-1] < len(times.keys):
            rows.cut_into_windows(shape[-1])
        return self._fill(rows, shape, out)

    def windows(self, at: Any, length: int, *, stride: int = 1) -> Windows:
        """A map-style dataset of `length` consecutive rows of a grid, or of sorted times."""
        self._check_numeric()  # a column that is not numeric should fail here, not in a worker
        return Windows(self, at, length, stride)

    def live(self, history: DurationLike) -> Live:
        """These rules and a copy of these samples, to `push` more to and take arrays from.

        A call may ask for times up to `history` before the latest that any call has asked for.
        """
        return Live.of(self._series, self._groups, self._options, self._columns, history)

    def _check_numeric(self) -> None:
        for one in self._series:
            if any(method.name != "count" for method in one.rule.methods):
                for position in range(len(one.columns)):
                    one.number_type(position)

    @functools.cached_property
    def _code_of_label(self) -> dict[tuple[Hashable, ...], int]:
        assert self._groups is not None
        return dict(zip(self._groups.labels, self._groups.codes.tolist()))

    def _codes_of(self, columns: list[Column], owner: object) -> Array:
        """The series' code for each row. A group that they lack gets a code with no samples."""
        assert self._groups is not None
        known, threads = self._code_of_label, self._options.threads
        expected = self._groups.keys
        if len(columns) != expected:
            raise AlignError(f"{owner} has {len(columns)} keys, but `by` has {expected}.")
        (codes,), count = encode_groups([columns], [owner], threads)
        rows = first_rows(codes, threads)
        labels = group_labels(columns, rows)
        if not any(label in known for label in labels):
            for ours, theirs in zip(zip(*known), zip(*labels)):
                check_alike([ours, theirs], ["the series", owner])
        replacements = np.zeros(count, np.int32)
        replacements[codes[rows]] = [known.get(label, self._groups.count) for label in labels]
        return replacements[codes]

    def _broadcast_groups(self, groups: Any, shape: tuple[int, ...]) -> Array:
        assert self._groups is not None
        joint, keys = group_columns(groups, self._groups.keys, shape, Option("groups"))
        return np.broadcast_to(
            self._codes_of(keys, Option("groups")).reshape(joint), shape
        ).flatten()

    @functools.cached_property
    def _arrays(self) -> list[Array]:
        series = self._series
        values = [c.data for one in series for c in one.columns if c.data is not None]
        return values + [one.times.keys for one in series]

    def _fill(self, rows: Rows, shape: tuple[int, ...], out: Array | None = None) -> Array:
        size, width = math.prod(shape), len(self._columns)
        if out is None:
            check_result_fits(size, width * self._dtype.itemsize)
            out = np.empty((*shape, width), self._dtype)
        times = rows.times
        grain = rows.grain if isinstance(rows, ShiftedRows) else None
        if (times.type, times.step, grain) not in self._plans:
            axis = Axis(AT, times, [], PANDAS, [], [], grain=grain)
            self._plans[times.type, times.step, grain] = (
                plan_for(axis, self._series, self._options, ArrayLayout),
                {},
            )
        plan, bindings = self._plans[times.type, times.step, grain]
        result = Result(plan, size, out=np.asarray(out).reshape(size, width).T)
        result.match(plan, self._series, rows, AT, 0, bindings)
        result.fill(self._options.threads)
        if self._dtype.kind == "i":
            np.putmask(out, out == NAT, -1)
        return out
