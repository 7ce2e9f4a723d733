"""The type of each result column, and which buffers it needs."""

from collections.abc import Hashable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd

from .. import _kernels
from .._errors import AlignError
from .._rules.options import Options
from .._tables import PANDAS, Column, Library, Native, native_of
from .._tables.numpy import NANOSECONDS, UNITS, tick_of
from .._tables.times import FLOAT32, FLOAT64, INT64
from .axis import Axis
from .engine import Slot, Target, clock_of, source_of
from .group_list import join_labels
from .matcher import numbers_of
from .result import Result
from .series import Series

# pandas arrays that are a bare NumPy array, if they have no zone.
BARE = (np.ndarray, pd.arrays.DatetimeArray, pd.arrays.TimedeltaArray)


def unify(name: Hashable, columns: Sequence[Column], library: Library) -> list[Column]:
    """One column's segments, once it is known that their types differ at most in units."""
    first = columns[0]
    type = first.library.type_of(first.native)
    if all(c.library is first.library and c.library.type_of(c.native) == type for c in columns):
        return list(columns)
    natives = [column.native_in(library) for column in columns]
    blank = [column.is_blank() for column in columns]
    model = blank.index(False) if False in blank else 0
    for position, native in enumerate(natives):
        if blank[position]:
            natives[position] = natives[model][:0]
        elif library.family(native) != library.family(natives[model]):
            raise AlignError(
                f"column {name!r} is {columns[model].type_name()} in one segment but "
                f"{columns[position].type_name()} in another (at positions {model} and "
                f"{position}). Convert them to one type."
            )
    return list(map(library.column, natives))


def _finest(dtypes: Sequence[np.dtype[Any]]) -> np.dtype[Any]:
    return min(dtypes, key=tick_of) if dtypes[0].kind in "Mm" else dtypes[0]


class Outputs:
    """Adds the columns of one or more segments to a result."""

    def __init__(self, axes: Sequence[Axis], options: Options) -> None:
        self.axes, self.options = axes, options
        self.offsets = [0, *accumulate([len(axis.times.keys) for axis in axes])]
        self.library = axes[0].library
        self.result = Result(self.library, self.offsets[-1])

    def pass_through(self) -> list[_kernels.Program]:
        """Add the axis' columns, and return each segment's program of copies."""
        copies = [_kernels.Program() for _ in self.axes]
        for program, (start, stop) in zip(copies, pairwise(self.offsets)):
            program.add_copy(stop - start)
        first = self.axes[0]
        for place, name in enumerate(first.names):
            if place in first.numbers:
                assert self.options.dtype is not None
                numbers = [axis.numbers[place] for axis in self.axes]
                self._write(name, numbers, self.options.dtype, None, copies)
            elif len(self.axes) == 1 and first.owned:
                self._add_ready(name, first.natives[place])
            elif first.owned and place < len(first.names) - 1:
                labels = [axis.library.column(axis.natives[place]) for axis in self.axes]
                labels = [column for column in labels if not column.is_blank()] or labels
                natives = [column.native_in(self.library) for column in labels]
                self._add_ready(name, join_labels(natives, self.library))
            else:
                self._copy(name, [a.library.column(a.natives[place]) for a in self.axes], copies)
        return copies

    def _add_ready(self, name: Hashable, native: Native) -> None:
        self.result.add(name, lambda: native)

    def _copy(self, name: Hashable, columns: list[Column], copies: list[_kernels.Program]) -> None:
        if len(columns) > 1:
            columns = unify(name, columns, self.library)
        dtypes = [c.data.dtype for c in columns if c.data is not None and self._kernels_copy(c)]
        if len(dtypes) == len(columns):
            self._write(name, columns, _finest(dtypes), columns[0], copies)
        else:
            natives = [column.native_in(self.library) for column in columns]
            self._add_ready(name, self.library.concat(natives))

    def _kernels_copy(self, column: Column) -> bool:
        # Arrow's numbers are immutable only if they do not lie in a NumPy array.
        return self.library.arrow_based or (type(column.native) in BARE and column.zone is None)

    def _write(
        self,
        name: Hashable,
        columns: list[Column],
        dtype: np.dtype[Any],
        like: Column | None,
        copies: list[_kernels.Program],
    ) -> None:
        masked = self.library.arrow_based and any(column.mask is not None for column in columns)
        nulls = self.result.mask() if masked else None
        values = self._add_plain(name, dtype, nulls, like)
        for program, column in zip(copies, columns):
            program.add_fill(_kernels.VALUE, source_of(column, dtype), values)
            if nulls is not None and column.mask is not None:
                program.add_fill(_kernels.NULLS, column.mask, nulls)

    def _add_plain(
        self, name: Hashable, dtype: np.dtype[Any], nulls: Slot | None, like: Column | None = None
    ) -> Slot:
        result, library = self.result, self.library
        model = like.native if like is not None and like.library is library else None
        zone = None if like is None else like.zone
        if (
            library is PANDAS
            and nulls is None
            and zone is None
            and (model is None or type(model) in BARE)
            and (dtype.kind != "M" or tick_of(dtype) < NANOSECONDS["D"])
        ):
            return result.add_direct(name, dtype)
        values = result.buffer(dtype)

        def make() -> Native:
            mask = None if nulls is None else result.filled(nulls)
            if mask is not None and not library.arrow_based:
                mask = mask.copy()  # pandas would write through it to other columns
            return library.build(result.filled(values), mask, zone, model)

        result.add(name, make)
        return values

    def match(self, segments: Sequence[Series], offsets: list[int] | None = None) -> list[Target]:
        """Add the value columns of one series, given in each segment or between own `offsets`."""
        series, offsets = segments[0], offsets or self.offsets
        if len(segments) > 1:
            for name, keys in zip(series.rule.by, zip(*[own.by for own in segments])):
                unify(name, keys, self.library)
        shared: dict[str, Slot] = {}
        targets = []
        for position, name in enumerate(series.names):
            if series.rule.skipna:  # its columns may match different samples
                shared = {}
            targets.append(self._match_column(name, segments, position, shared, offsets))
        return targets

    def _match_column(
        self,
        name: Hashable,
        segments: Sequence[Series],
        position: int,
        shared: dict[str, Slot],
        offsets: list[int],
    ) -> Target:
        rule, library, dtype = segments[0].rule, self.library, self.options.dtype
        if rule.method == _kernels.COUNT:
            dtype = dtype or INT64
            return Target(self._add_plain(name, dtype, None), dtype, False)
        numeric = dtype is not None or rule.interpolates_or_sums
        if len(segments) > 1 and dtype is None:
            unified = unify(name, [series.columns[position] for series in segments], library)
            for series, column in zip(segments, unified):
                series.columns[position] = column
        like = segments[0].columns[position]
        if numeric:
            columns = [numbers_of(series, position) for series in segments]
            dtype = dtype or (
                FLOAT32 if getattr(columns[0].data, "dtype", 0) == FLOAT32 else FLOAT64
            )
            nullable, model = library.arrow_based, None
        else:
            columns = [series.columns[position] for series in segments]
            if like.data is None:
                return self._add_taken(name, columns, shared, offsets)
            dtype = _finest([column.data.dtype for column in columns if column.data is not None])
            extension = like.library is PANDAS and type(like.native) not in BARE
            nullable = dtype.kind in "biu" or (
                dtype.kind == "f" and (library.arrow_based or extension)
            )
            model = like
        nulls = new = None
        if nullable and any(column.mask is not None for column in columns):
            nulls = new = self.result.mask()
        elif nullable:
            if "misses" not in shared:
                shared["misses"] = new = self.result.mask()
            nulls = shared["misses"]
        target = Target(self._add_plain(name, dtype, nulls, model), dtype, numeric)
        target.misses = new
        return target

    def _add_taken(
        self, name: Hashable, columns: list[Column], shared: dict[str, Slot], offsets: list[int]
    ) -> Target:
        """Add a column that the kernels cannot write, and its library takes by row."""
        result, library = self.result, self.library
        target = Target(None, INT64, False)
        if "rows" not in shared:
            shared["rows"] = target.rows = result.buffer(INT64)
        rows = shared["rows"]

        def make() -> Native:
            taken = [
                library.take(column.native_in(library), result.filled(rows)[start:stop])
                for column, (start, stop) in zip(columns, pairwise(offsets))
            ]
            return taken[0] if len(taken) == 1 else library.concat(taken)

        result.add(name, make, takes_rows=True)
        return target

    def add_ages(self, found: Sequence[Sequence[Series]], targets: list[list[Target]]) -> None:
        """`found` has the series of each segment."""
        for number, own_targets in enumerate(targets):
            segments = [series[number] for series in found]
            dtypes = [_age_dtype(series, axis) for series, axis in zip(segments, self.axes)]
            if len({dtype.kind for dtype in dtypes}) > 1:
                raise AlignError(
                    f"{segments[0].label} has another type of time in another segment."
                )
            dtype = _finest(dtypes)
            for name, target in zip(segments[0].names, own_targets):
                if dtype.kind == "i" or (dtype.kind == "f" and self.library.arrow_based):
                    target.age_misses = self.result.mask()
                target.age = self._add_plain(age_name(name), dtype, target.age_misses)
                target.age_dtype = dtype

    def index(self) -> Any:
        first = self.axes[0].index
        if first is None:
            return None
        if len(self.axes) == 1:
            return first.copy(deep=True)
        levels = []
        for level, name in enumerate(first.names):
            columns = [PANDAS.column(native_of(a.index.get_level_values(level))) for a in self.axes]
            native = PANDAS.concat([column.native for column in unify(name, columns, PANDAS)])
            levels.append(pd.Index(native, name=name, dtype=native.dtype))
        return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)


def age_name(name: Hashable) -> str:
    return f"{name}_age"


def _age_dtype(series: Series, axis: Axis) -> np.dtype[Any]:
    clock = clock_of(series, axis.times.type, axis.label, NANOSECONDS["s"])
    if clock.tick is not None:
        return np.dtype(f"m8[{UNITS[clock.tick]}]")
    return FLOAT64 if clock.axis.real else INT64
