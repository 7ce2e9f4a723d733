"""One live series: what it is, and how times and values of any form get into its buffers."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import _kernels
from .._arrays.arguments import flatten
from .._core import views
from .._core.arrange import arrange
from .._core.series import Series, is_unnamed
from .._errors import AlignError, SeriesName
from .._rules.rule import Rule
from .._tables import Column, table_library
from .._tables.values import absent, array_column, as_numbers
from .._tables.vectors import as_matrix
from .._time.rescaling import Scale, exact_floats, rescale
from .._time.time_types import REAL, UNTYPED, WHOLE, TimeType
from .._time.times import Times
from .._time.units import FLOAT32, FLOAT64, INT64, SECOND, Array
from .history import Horizon, SeriesKind
from .labels import KeyLabels

FAMILIES = {
    "naive datetimes": _kernels.NAIVE_TIME,
    "zoned datetimes": _kernels.ZONED_TIME,
    "timedeltas": _kernels.ELAPSED_TIME,
}
# The largest size of an integer whose bits, as those of a double, are no NaN.
MOST_RANKED = 0x7FF0 << 48


class Outline(NamedTuple):
    """A series without its samples."""

    key: Hashable
    named: bool
    rule: Rule
    names: list[Hashable]  # of its columns in the result
    inputs: dict[Hashable, int]  # those in its table, and how many of the result's each gives
    dtypes: list[np.dtype[Any]]  # as they are held
    type: TimeType
    zone: Any
    known: TimeType | None  # None unless its first samples have `known_at`
    unit: int = SECOND  # of its first times, in nanoseconds. They are never held in a coarser one

    @classmethod
    def of(cls, series: Series, dtype: np.dtype[Any]) -> "Outline":
        dtypes = [dtype if dtype == INT64 else FLOAT64] * len(series.columns)
        if not series.rule.only_counts:
            own = map(series.number_type, range(len(dtypes)))
            dtypes = [FLOAT32 if a == FLOAT32 and b != INT64 else b for a, b in zip(own, dtypes)]
        inputs = dict(Counter(series.table.names[place] for place in series.positions))
        known = series.known.type if series.known is not None and len(series.samples) else None
        return cls(
            *(series.key, series.named, series.rule, series.names, inputs, dtypes),
            *(UNTYPED, None, known),
        )

    @property
    def kind(self) -> SeriesKind:
        return SeriesKind(self.rule, self.type, self.known)

    def model(self) -> Series:
        """A series to plan with. Its one sample has no value, so no two searches are shared."""
        series = Series()
        series.key, series.segment, series.named = self.key, (), self.named
        series.rule, series.names, series.by = self.rule, self.names, []
        series.time_type = self.type
        series.parsed_times = Times(np.zeros(1, self.type.key_dtype), self.type, self.zone)
        if self.known is not None:
            series.known = Times(np.zeros(1, self.known.key_dtype), self.known)
        series.columns = [
            array_column(np.zeros(1, dtype), np.ones(1, bool))
            if dtype == INT64
            else array_column(np.full(1, np.nan, dtype))
            for dtype in self.dtypes
        ]
        arrange([series], 0, 1)
        return series


def _columns(count: int) -> str:
    return f"{count} value column{'s' * (count != 1)}"


def _flat_values(values: Any) -> tuple[tuple[int, ...], Column]:
    """As `flatten`, for which a column of vectors has one dimension."""
    shape, column = ((len(values),), values) if isinstance(values, Column) else flatten(values)
    if (found := as_matrix(column)) is None:
        return shape, column
    data, nulls = found
    return (*shape, data.shape[1]), array_column(
        data.ravel(), None if nulls is None else nulls.ravel()
    )


def _exact_keys(times: Times, type: TimeType) -> Array | None:
    """The keys in another type of their family, or None unless it holds them all."""
    keys, own = times.keys, times.type
    if not len(keys):
        return np.empty(0, type.key_dtype)
    if type.real:
        return exact_floats(keys) + 0.0
    if own.real:
        whole = (keys == np.floor(keys)).all() and np.abs(keys).max() < 2.0**63
        return keys.astype(np.int64) if whole else None
    if own.tick >= type.tick:
        return rescale(keys, Scale(own.tick // type.tick))
    coarse, rest = np.divmod(keys, type.tick // own.tick)
    return None if rest.any() else coarse


def _types_for(type: TimeType, floats: bool, unit: int) -> Iterator[TimeType]:
    """What such times may be held as, the best first. Calls in any unit can use nanoseconds."""
    if type.temporal:
        yield from (type.with_tick(tick) for tick in (1, 10**3, 10**6, SECOND) if tick <= unit)
    elif type.real:
        yield type
    else:
        yield REAL if floats else WHOLE


class LiveSeries(_kernels.Buffers):
    def __init__(
        self,
        outline: Outline,
        shelves: list[views.Need],
        horizon: Callable[[SeriesKind], Horizon],
        labels: KeyLabels,
    ) -> None:
        """`shelves` are the sets of samples that are searched, as a plan names them."""
        self.outline, self.shelves, self._horizon = outline, shelves, horizon
        self.labels = labels if outline.rule.by else None
        self.label = SeriesName(outline.key)
        rule, width = outline.rule, len(outline.dtypes)
        self._whole = INT64 in outline.dtypes
        self._ranked = self._whole and any(method.compares for method in rule.methods)
        self._narrow = np.array([dtype == FLOAT32 for dtype in outline.dtypes], bool)
        columns = [
            (need[1], need[1] + 1, True)
            if isinstance(need, tuple) and need[0] is views.present
            else (0, width, need is not None)
            for need in shelves
        ]
        label_types = labels.usual_types if rule.by else ()
        may_wait = rule.delay is not None and rule.delay.calendar and any(shelves)
        super().__init__(
            *(columns, self._narrow.tobytes(), label_types, self._whole, self._ranked),
            *(rule.revisions == "replace", outline.known is not None, may_wait),
        )
        if outline.type is not UNTYPED:
            self.retype(outline.type, outline.zone, np.empty(0, np.int64))

    def fit(self, times: Times) -> tuple[Array, TimeType, Array | None]:
        """The times' keys, a type for them and those held, and the held keys if it is another."""
        type = self.outline.type
        if type is not UNTYPED and (keys := _exact_keys(times, type)) is not None:
            return keys, type, None
        held = Times(self.all_keys().view(type.key_dtype), type)
        model = times.type if type is UNTYPED else type
        for other in _types_for(model, times.type.real, self.outline.unit):
            keys, others = _exact_keys(times, other), _exact_keys(held, other)
            if keys is not None and others is not None:
                return keys, other, others
        ends = dict.fromkeys(times.show(int(find(times.keys))) for find in (np.argmin, np.argmax))
        raise AlignError(
            f"no signed 64-bit type holds {' to '.join(ends)} and the times that it takes, exactly."
        )

    def begin(self, times: Times, type: TimeType, held: Array) -> None:
        """Take the zone and unit of the first times."""
        self.outline = self.outline._replace(unit=times.type.tick)
        self.retype(type, times.zone, held)

    def retype(self, type: TimeType, zone: Any, held: Array) -> None:
        outline = self.outline._replace(type=type, zone=zone)
        numbers = _kernels.REAL_TIME if type.real else _kernels.WHOLE_TIME
        self.set_keys(
            FAMILIES.get(type.family, numbers), type.tick, self._horizon(outline.kind), held
        )
        self.outline = outline

    def _parts(self, values: Any, single: bool) -> list[Any]:
        """The values as a part for each input column, or as one for all."""
        inputs, library = self.outline.inputs, table_library(values)
        nameless = any(map(is_unnamed, inputs))
        if library is not None:
            table = library.read(values)
            names, parts = table.names, list(map(table.column, range(len(table.names))))
        elif isinstance(values, Mapping) or (single and isinstance(values, pd.Series)):
            names, parts = list(values.keys()), [part for _, part in values.items()]
        elif single and isinstance(values, list | tuple) and any(map(np.ndim, values)):
            return list(values)
        else:
            return [] if values is None and not inputs else [values]
        counts, by_name = Counter(names), dict(zip(names, parts))
        if all(counts[name] == 1 for name in inputs):
            return [by_name[name] for name in inputs]
        # pandas numbers what has no names.
        if not isinstance(values, Mapping) and (nameless or names == list(range(len(names)))):
            return parts if library is not None else [values]
        if nameless:
            raise AlignError("its value columns have no names, so pass the values in their order.")
        raise AlignError(f"its value columns are {[*inputs]}, but the values are for {names}.")

    def read_values(self, values: Any, count: int | None) -> tuple[Array, Array]:
        """`cells` for so many samples, or for one that is no array."""
        rows, size = ((), 1) if count is None else ((count,), count)
        parts, total = self._parts(values, count is None), len(self.outline.dtypes)
        widths = [*self.outline.inputs.values()] if len(parts) != 1 else [total]
        if len(parts) != len(widths):
            raise AlignError(f"it has {_columns(len(widths))}, but the values have {len(parts)}.")
        columns = []
        for part, name, width in zip(parts, [*self.outline.inputs, None], widths):
            is_null_vector = part is None and count is None and self.outline.inputs[name] == width
            shape, column = _flat_values([None] * width if is_null_vector else part)
            flat = len(shape) <= len(rows) + 1 or self.outline.inputs.get(name) == width > 1
            if shape[: len(rows)] != rows or len(column) != size * width or not flat:
                subject = f"those of {name!r}" if len(parts) > 1 else "the values"
                raise AlignError(
                    f"it has {_columns(total)}, so {subject} need the shape "
                    f"{rows if width == 1 else (*rows, width)}, but they have {shape}."
                )
            columns.append(column)
        return self.cells(columns, size)

    def cells(self, columns: Sequence[Column], size: int) -> tuple[Array, Array]:
        """For each sample, its cells and which values it lacks. A column may have several each."""
        width, start = len(self.outline.dtypes), 0
        cells: Array = np.zeros((size, width, 1 + self._ranked), INT64 if self._whole else FLOAT64)
        gaps = np.zeros((size, width), bool)
        for column in columns if size else ():
            stop = start + len(column) // size
            if not self.outline.rule.only_counts:
                try:
                    column = as_numbers(column)
                except AlignError as error:
                    raise AlignError("a column of the values ", *error.args, ".") from None
            if (flags := absent(column)) is not None:
                gaps[:, start:stop] = flags.reshape(size, -1)
            if not self.outline.rule.only_counts:
                cells[:, start:stop, 0] = self._numbers(column, flags).reshape(size, -1)
            start = stop
        if self._narrow.any():
            with np.errstate(over="ignore"):
                cells[:, self._narrow] = cells[:, self._narrow].astype(np.float32)
        if self._ranked:
            whole = cells[..., 0]
            if size and max(-int(whole.min()), int(whole.max())) > MOST_RANKED:
                raise AlignError(f"min and max take integers up to {MOST_RANKED:.4g} in size.")
            cells[..., 1] = np.abs(whole) | (whole & np.int64(-(2**63)))
        return cells, gaps

    def _numbers(self, column: Column, gaps: Array | None) -> Array:
        data = column.data
        assert data is not None
        if not self._whole:
            return data if gaps is None else np.where(gaps, np.nan, data)
        present = data if gaps is None else data[~gaps]
        if not np.can_cast(data.dtype, INT64):
            wrong = (np.floor(present) != present) | (np.abs(present) >= 2**63)
            if wrong.any():
                raise AlignError(f"the value {present[wrong][0]} is no int64, which `dtype` needs.")
        if gaps is None:
            return data.astype(np.int64)
        return np.where(gaps, -1, np.where(gaps, 0, data).astype(np.int64))
