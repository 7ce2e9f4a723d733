"""A grid's rows as a DataFrame, from each group's first and last times."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DoubleType, LongType, StructField, StructType

from .._errors import AlignError
from .._time.durations import Duration
from .._time.grid import Grid, PlacedRows
from .._time.grid_rows import Extent, GridRows, resolve
from .._time.grid_spans import Timing
from .._time.moved_times import Moved
from .._time.row_edges import finest_tick
from .._time.time_types import UNTYPED
from .._time.times import Binning, Times
from .._time.units import Array, arange
from ._parcels import slices
from ._parts import TIME, Part, SeriesPart, SparkSeries, read_times, stacked
from ._types import conformed

MOST_ROWS = 10**11
ORIGIN, STEPS, SIZE, START = "_tw_origin", "_tw_steps", "_tw_size", "_tw_start"
SPAN_BOUNDS = "_tw_span_start", "_tw_span_end"
DELAYED = "_tw_delayed"


class ExtentKind(NamedTuple):
    """What series must share to have one extent."""

    type: pa.DataType
    timing: Timing

    @property
    def reorders(self) -> bool:
        """Whether the last sample may be delayed to before another."""
        delay = self.timing.delay
        return delay is not None and delay.varies(_no_times(self.type).type)


def kind_of(part: SeriesPart) -> ExtentKind:
    return ExtentKind(part.schema.field(TIME).type, part.rule.timing)


def _no_times(type: pa.DataType) -> Times:
    return read_times(pa.chunked_array([], type))


def small_grid(grid: Grid) -> Grid:
    """A grid of the same type, with a row for each bound."""
    bounds = [bound for span in grid.spans for bound in span if bound is not None]
    return replace(grid, spans=tuple((bound, bound) for bound in bounds))


@dataclass(frozen=True)
class GridAxis:
    """Extents are rows of a group's keys, and its `_tw_first<i>` and `_tw_last<i>` of each kind."""

    grid: Grid
    keys: list[str]
    kinds: list[ExtentKind]  # of the series that give the bounds
    model: Times  # which have the type and zone of the first series
    bin_offsets: list[Duration | None]

    def _resolve(self, extents: pa.RecordBatch | None) -> GridRows:
        found = []
        for i, (type, timing) in enumerate(self.kinds):
            first, last = (
                read_times(
                    pa.chunked_array([] if extents is None else [extents[n].cast(type)], type)
                )
                for n in (f"_tw_first{i}", f"_tw_last{i}")
            )
            nulls = first.nulls()
            seen = np.ones(len(first.keys), bool) if nulls is None else ~nulls
            found.append(
                Extent(first.with_keys(first.keys), last.with_keys(last.keys), seen, timing)
            )
        groups = 0 if extents is None else len(extents)
        return resolve(self.grid, found, groups, self.model.type, self.model.zone, self.bin_offsets)

    @property
    def place_fields(self) -> list[StructField]:
        """The columns that say where a row is on the grid, if its time does not."""
        ticks = self._resolve(None)
        if ticks.placed(np.empty(0, ticks.origins.dtype), np.empty(0, np.int64)).places is None:
            return []
        key = DoubleType() if ticks.type.real else LongType()
        fields = [StructField(ORIGIN, key), StructField(STEPS, LongType())]
        if ticks.binning is Binning.IN_SPANS:
            fields += [StructField(name, key) for name in SPAN_BOUNDS]
        return fields

    def rows(self, table: pa.Table) -> PlacedRows:
        """Some of the rows that `expand` made, as an axis."""
        ticks = self._resolve(None)
        if ORIGIN not in table.column_names:
            times = read_times(table[TIME])
            times.step, times.binning = ticks.step, ticks.binning
            return PlacedRows(table, times)
        spans = None
        if ticks.binning is Binning.IN_SPANS:
            spans = np.stack([table[name].to_numpy() for name in SPAN_BOUNDS], axis=1)
        origins, steps = table[ORIGIN].to_numpy(), table[STEPS].to_numpy()
        return PlacedRows(table, ticks.placed(origins, steps, spans))

    def _ticks(self, extents: pa.RecordBatch) -> tuple[GridRows, Array, Array]:
        """The ticks, and where each row's group starts among them and how many it has."""
        groups = extents if self.keys else extents[:1]
        ticks = self._resolve(groups)
        sizes = ticks.counts.reshape(len(groups), len(self.grid.spans)).sum(axis=1)
        owners = arange(len(extents)) % len(groups)
        return ticks, (sizes.cumsum() - sizes)[owners], sizes[owners]

    def add_sizes(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for extents in filter(len, batches):
            yield extents.append_column(SIZE, pa.array(self._ticks(extents)[2], pa.int64()))

    def expand(
        self, schema: pa.Schema, most: int, batches: Iterable[pa.RecordBatch]
    ) -> Iterator[pa.RecordBatch]:
        """For each extent, at `most` so many rows of its group's grid from its `START` on."""
        for extents in filter(len, batches):
            ticks, firsts, sizes = self._ticks(extents)
            starts = extents[START].to_numpy()
            lengths = np.minimum(sizes - starts, most)
            ends = lengths.cumsum()
            shifts = firsts + starts - (ends - lengths)
            for first in range(0, int(ends[-1]), most):
                wanted = arange(first, min(first + most, ends[-1]))
                owners = ends.searchsorted(wanted, "right")
                times, _ = ticks.at(wanted + shifts[owners])
                columns = [*(extents[key].take(owners) for key in self.keys), times.values()]
                if times.places is not None:
                    columns += np.broadcast_arrays(times.places.origins, times.places.steps)
                    columns += [] if times.places.spans is None else list(times.places.spans.T)
                yield from slices(conformed(list(map(pa.array, columns)), schema))


def grid_axis(grid: Grid, series: Sequence[SeriesPart]) -> GridAxis:
    keys = max((part.keys for part in series), key=len)
    kinds = dict.fromkeys(kind_of(part) for part in series if part.keys == keys)
    typed = [part for part in series if part.time_type is not UNTYPED]
    model = _no_times(kind_of((typed or series)[0]).type)
    bin_offsets = [offset for part in series for offset in part.rule.bin_offsets]
    return GridAxis(grid, keys, list(kinds), model, bin_offsets)


def add_delayed(
    kind: ExtentKind, delay: Duration, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for batch in filter(len, batches):
        times = read_times(pa.chunked_array([batch[TIME].cast(kind.type)]))
        keys = Moved(times).by(delay).keys(finest_tick(times.type, delay))
        if keys is None:
            raise AlignError(f"a delayed time does not fit in {times.type.dtype}.")
        yield batch.append_column(DELAYED, pa.array(keys))


def _extents(axis: GridAxis, series: Sequence[SparkSeries]) -> DataFrame:
    frames, slots = [], [f"{TIME}{i}" for i in range(len(axis.kinds))]
    for one in series:
        if isinstance(one.part, SeriesPart) and one.part.keys == axis.keys:
            own = kind_of(one.part)
            frame = one.frame.selectExpr(*axis.keys, TIME).dropna(subset=[TIME])  # and NaN
            if own.reorders and own.timing.delay is not None:
                schema = StructType([*frame.schema, StructField(DELAYED, LongType())])
                frame = frame.mapInArrow(partial(add_delayed, own, own.timing.delay), schema)
            columns = [f"{TIME if k == own else 'null'} as {s}" for k, s in zip(axis.kinds, slots)]
            for kind, slot in zip(axis.kinds, slots):
                if kind.reorders:
                    columns.append(f"{DELAYED if kind == own else 'null'} as {slot}_delayed")
            frames.append(frame.selectExpr(*axis.keys, *columns))
    bounds = []
    for i, (kind, slot) in enumerate(zip(axis.kinds, slots)):
        last = f"max_by({slot}, {slot}_delayed)" if kind.reorders else f"max({slot})"
        bounds += [f"min({slot}) as _tw_first{i}", f"{last} as _tw_last{i}"]
    return stacked(frames).groupBy(*axis.keys).agg(*map(F.expr, bounds))


def grid_rows(
    axis: GridAxis, series: Sequence[SparkSeries], part: Part, schema: StructType, most: int
) -> DataFrame:
    """The rows, made in parallel, at `most` so many at a time. One job counts them."""
    extents = _extents(axis, series)
    sized = extents.mapInArrow(
        axis.add_sizes, StructType([*extents.schema, StructField(SIZE, LongType())])
    )
    total = sized.selectExpr(f"sum(cast({SIZE} as double))").collect()[0][0] or 0
    if total > MOST_ROWS:
        raise AlignError(
            f"the grid would have {total:,.0f} rows, and the limit is {MOST_ROWS:,}. "
            "Use a coarser or shorter grid."
        )
    stretches = sized.where(f"{SIZE} > 0").selectExpr(
        "*", f"explode(sequence(0L, {SIZE} - 1, {most}L)) as {START}"
    )
    # They are tiny until they are expanded, so Spark would give them all to one task.
    spread = stretches.repartition(max(1, math.ceil(total / most)), *axis.keys, START)
    return spread.mapInArrow(partial(axis.expand, part.schema, most), schema)
