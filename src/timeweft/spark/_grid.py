"""A grid's rows as a DataFrame, from each group's first and last times."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import LongType, StructField, StructType

from .._core.axis import grid_ticks
from .._core.driver import standalone_matcher
from .._core.group_list import list_groups
from .._core.series import Series, read_series
from .._errors import AlignError
from .._rules.options import Options, Source
from .._tables import Array
from .._tables.arrow import LIBRARY as ARROW
from .._time.grid import Grid
from .._time.ticks import Ticks
from ._parcels import slices
from ._parts import TIME, Input, stacked
from ._types import arrow_schema, conformed

MOST_ROWS = 10**11


def _ticks(grid: Grid, series: list[Series], options: Options) -> Ticks:
    matcher = standalone_matcher(series, options, check_later=False)
    return grid_ticks(grid, matcher, list_groups(matcher))


def small_grid(grid: Grid, examples: list[Series], options: Options) -> Grid:
    """A grid of the same type with a row for each bound, once the real one is known to be sound."""
    _ticks(grid, examples, options)
    bounds = [bound for span in grid.spans for bound in span if bound is not None]
    return Grid(grid.every, tuple((bound, bound) for bound in bounds))


@dataclass(frozen=True)
class _Expansion:
    """Works on rows of a group's keys, then its `first<i>` and `last<i>` times for each kind."""

    grid: Grid
    keys: list[str]
    kinds: list[tuple[pa.DataType, Any]]  # of series: the type of their times, and their delay
    schema: pa.Schema
    piece: int  # the most grid rows that one input row stands for

    def _resolve(self, extents: pa.RecordBatch) -> tuple[Ticks, Array, Array]:
        """The ticks, and where each row's group starts among them and how many it has."""
        groups = extents if self.keys else extents[:1]
        numbers = np.tile(np.arange(len(groups)), 2)
        sources = []
        for i, (type, delay) in enumerate(self.kinds):
            times = pa.chunked_array([groups[f"first{i}"], groups[f"last{i}"]]).cast(type)
            table = pa.table({"time": times, "group": numbers}).filter(pc.is_valid(times))
            sources.append(Source(table, delay=delay))
        options = Options("align", {"by": "group" if self.keys else None})
        ticks = _ticks(self.grid, read_series(sources, options, first_is_axis=False), options)
        sizes = ticks.counts.reshape(len(groups), len(self.grid.spans)).sum(axis=1)
        owners = np.arange(len(extents)) % len(groups)
        return ticks, (sizes.cumsum() - sizes)[owners], sizes[owners]

    def add_sizes(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for extents in filter(len, batches):
            sizes = pa.array(self._resolve(extents)[2], pa.int64())
            yield extents.append_column("size", sizes)

    def expand(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Each row's piece of its group's grid, which begins at its `offset`."""
        for pieces in filter(len, batches):
            ticks, starts, sizes = self._resolve(pieces)
            offsets = pieces["offset"].to_numpy()
            lengths = np.minimum(sizes - offsets, self.piece)
            for first in range(0, int(lengths.sum()), self.piece):
                wanted = np.arange(first, min(first + self.piece, lengths.sum()))
                rows, within = _locate(wanted, lengths)
                spans, steps = _locate(starts[rows] + offsets[rows] + within, ticks.counts)
                times = ticks.times(ticks.firsts[spans], steps).native_in(ARROW)
                keys = [pieces[key].take(rows) for key in self.keys]
                yield from slices(conformed([*keys, times], self.schema))


def _locate(indices: Array, lengths: Array) -> tuple[Array, Array]:
    """Which of some runs, laid end to end, each index is in, and how far into it."""
    ends = lengths.cumsum()
    runs = ends.searchsorted(indices, "right")
    return runs, indices - (ends - lengths)[runs]


def grid_rows(
    grid: Grid, series: Sequence[Input], schema: StructType, zone: str, piece: int
) -> DataFrame:
    """The keys and times of `schema`, made in parallel. One job counts them."""
    keys = schema.names[:-1]
    shaping = [one for one in series if one.part.keys == keys]
    kinds = [(one.part.schema.field(TIME).type, one.part.options["delay"]) for one in shaping]
    distinct = list(dict.fromkeys(kinds))
    slots = [f"time{i}" for i in range(len(distinct))]
    times = stacked(
        [
            one.frame.selectExpr(
                *keys, *(f"{TIME if k == own else 'null'} as {s}" for k, s in zip(distinct, slots))
            )
            for one, own in zip(shaping, kinds)
        ]
    )
    times = times.dropna("all", subset=slots)  # which drops NaN too
    extents = times.groupBy(*keys).agg(
        *(F.min(slot).alias(f"first{i}") for i, slot in enumerate(slots)),
        *(F.max(slot).alias(f"last{i}") for i, slot in enumerate(slots)),
    )
    expansion = _Expansion(grid, keys, distinct, arrow_schema(schema, zone), piece)
    sized = extents.mapInArrow(
        expansion.add_sizes, StructType([*extents.schema, StructField("size", LongType())])
    )
    total = sized.selectExpr("sum(double(size))").collect()[0][0] or 0
    if total > MOST_ROWS:
        raise AlignError(
            f"the grid would have {total:,.0f} rows, and the limit is {MOST_ROWS:,}. "
            "Use a coarser or shorter grid."
        )
    pieces = sized.where("size > 0").selectExpr(
        "*", f"explode(sequence(0L, size - 1, {piece}L)) as offset"
    )
    # The pieces are tiny until they are expanded, so Spark would give them all to one task.
    spread = pieces.repartition(max(1, math.ceil(total / piece)), *keys, "offset")
    return spread.mapInArrow(expansion.expand, schema)
