"""The tables of a call, as the driver and the tasks both see them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructField

from .._rules.options import Source
from .._rules.reach import Reach
from .._rules.rule import MATCHING_DEFAULTS, Rule, is_many
from .._time.durations import Duration
from .._time.time_types import UNTYPED, TimeType
from .._time.times import Times, times_of
from .._time.units import Array

TIME, KNOWN, HASH, PART = "_tw_time", "_tw_known", "_tw_hash", "_tw_part"
# Moments that all edges of shards lie between, and the zone of the times.
Period: TypeAlias = tuple[int, int, Any]


def key_names(count: int) -> list[str]:
    return [f"_tw_key{number}" for number in range(count)]


@dataclass(frozen=True)
class Part:
    """The columns of the axis or of a series, and which of them are `by` keys."""

    schema: pa.Schema
    keys: list[str]

    @property
    def time_type(self) -> TimeType:
        return read_times(pa.chunked_array([], self.schema.field(TIME).type)).type


class ResultColumn(NamedTuple):
    name: str
    picks: str | None = None  # the column whose values it holds, if it makes no new ones


@dataclass(frozen=True)
class SeriesPart(Part):
    label: Hashable  # its dict key or list position
    number: int
    rule: Rule
    values: list[str]
    tiebreak: list[str]
    events: bool  # whether it has a dict key and no values
    reaches: Sequence[Reach] = ()

    def source(self, table: pa.Table) -> Source:
        rule = self.rule
        options: Any = {n: rule.given[n] for n in MATCHING_DEFAULTS if n not in rule.ignores}
        options["known_at"] = None if rule.known_at is None else KNOWN
        return Source(table, on=TIME, by=self.keys or None, columns=self.values, **options)

    def times_source(self, table: pa.Table) -> Source:
        """The series as a union sees it."""
        delay = self.rule.given["delay"]
        return Source(table, on=TIME, by=self.keys or None, columns=[], delay=delay)

    def outputs(self, ages: bool) -> list[ResultColumn]:
        """Its values in the result, or their ages."""
        found = []
        for place, column in enumerate([None] if self.events else self.values):
            for turn, (method, *_) in enumerate(self.rule.matches):
                name = f"_tw_{'age' if ages else 'out'}{self.number}_{place}_{turn}"
                if ages or method.counts:
                    found.append(ResultColumn(name))
                elif column is not None:
                    found.append(ResultColumn(name, None if method.computes else column))
        return found

    @property
    def needs_whole_times(self) -> bool:
        """Whether a correction can bring back an older sample, so must be routed with its own."""
        return self.rule.revisions == "replace" and any(reach.skips for reach in self.reaches)


def reaches_of(
    part: SeriesPart, axis: Part, step: Duration | None, union: bool, period: Period | None = None
) -> list[Reach]:
    """One for each offset, since rows need nothing of what lies between two."""
    given, caller = part.rule.given, part.rule.caller
    offsets = given["offset"] if is_many(given["offset"]) else [given["offset"]]
    rules = [{**given, "offset": offset} for offset in offsets]
    if union and part.keys == axis.keys and (given["offset"] is not None or part.rule.skipna):
        # The union needs each time in a shard, even if no row uses its sample.
        rules.append({**given, **MATCHING_DEFAULTS, "delay": given["delay"], "tolerance": 0})
    types = part.time_type, axis.time_type
    return [
        Reach(Rule(rule, {}, caller), *types, step, in_chunks=True, period=period) for rule in rules
    ]


def with_reaches(
    parts: Sequence[Part], axis: Part, step: Duration | None, union: bool, drawn: Array
) -> list[Part]:
    """The parts, each series knowing its reach for shards that are cut among `drawn` positions."""
    series = [part for part in parts if isinstance(part, SeriesPart)]
    drawn, period = drawn[np.isfinite(drawn)], None
    if len(drawn) and axis.time_type.temporal:
        reaches = [reach for part in series for reach in reaches_of(part, axis, step, union)]
        shift = max(abs(int(edge(0))) for reach in reaches for edge in (reach.start, reach.stop))
        zone = getattr(axis.schema.field(TIME).type, "tz", None)
        period = int(drawn.min()) - shift, int(drawn.max()) + shift, zone
    return [
        replace(part, reaches=reaches_of(part, axis, step, union, period))
        if isinstance(part, SeriesPart)
        else part
        for part in parts
    ]


def outputs_of(series: Sequence[SeriesPart], age: bool) -> list[ResultColumn]:
    """The columns that follow the axis' own."""
    kinds = (False, True) if age else (False,)
    return [output for ages in kinds for part in series for output in part.outputs(ages)]


@dataclass(frozen=True)
class SparkSeries:
    """A part with its rows, for the driver. The frame may have further columns."""

    frame: DataFrame
    part: Part
    fields: dict[str, StructField]  # by our names for them


def read_times(column: pa.ChunkedArray) -> Times:
    type, size = column.type, len(column)
    if pa.types.is_null(type):
        return Times(np.zeros(size, np.int64), UNTYPED, None, np.ones(size, bool))
    if pa.types.is_integer(type) and column.null_count:
        return times_of(column.fill_null(0).to_numpy(), None, column.is_null().to_numpy())
    return times_of(column.to_numpy(), getattr(type, "tz", None))


def positions_of(column: pa.ChunkedArray) -> Array:
    """Times of any type on one float scale, NaN for null. They route rows, and never match them."""
    times = read_times(column)
    positions: Array = times.keys * np.float64(times.type.tick)
    nulls = times.nulls()
    if nulls is not None:
        positions[nulls] = np.nan
    return positions


def stacked(frames: Sequence[DataFrame]) -> DataFrame:
    """The union of all frames. Halving keeps Spark from analysing the first ones many times."""
    half = len(frames) // 2
    return stacked(frames[:half]).union(stacked(frames[half:])) if half else frames[0]
