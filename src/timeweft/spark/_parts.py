"""The tables of a job, as the driver and the tasks both see them.

Columns go by names of our own, so no name of the user's ever reaches an expression.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructField

from .._core.plan import age_name
from .._rules.options import MATCHING_DEFAULTS, UNUSABLE, Rule, Source
from .._tables import Array
from .._tables.arrow import LIBRARY as ARROW
from .._tables.times import Times, read_times
from .._time.durations import Duration

TIME = "_tw_time"


def key_names(count: int) -> list[str]:
    return [f"_tw_key{number}" for number in range(count)]


@dataclass(frozen=True)
class Part:
    """The axis, or a series if it has a `rule`."""

    schema: pa.Schema
    keys: list[str]
    rule: Rule | None = None
    name: Hashable = None
    options: dict[str, Any] = field(default_factory=dict)  # for its Source
    values: list[str] = field(default_factory=list)
    tiebreak: list[str] = field(default_factory=list)

    @property
    def delay(self) -> float:
        return _length(self.rule.delay if self.rule else None)

    @property
    def lookback(self) -> float:
        return _length(self.rule.reach if self.rule and self.rule.aggregates else None)

    def source(self, table: pa.Table, values: Sequence[str]) -> Source:
        return Source(table, on=TIME, by=self.keys or None, columns=values, **self.options)


@dataclass(frozen=True)
class Input:
    """A part with its rows, for the driver. The frame may have further columns."""

    frame: DataFrame
    part: Part
    fields: dict[str, StructField]  # by our names for them


def result_names(axis: Sequence[str], series: Sequence[Part], age: bool) -> list[str]:
    values = [name for part in series for name in part.values]
    return [*axis, *values, *(map(age_name, values) if age else ())]


def usable_options(rule: Rule, inherited: dict[str, Any]) -> dict[str, Any]:
    """The matching options in force for a series, less those that its method ignores."""
    given = {**inherited, **rule.own}
    return {n: given[n] for n in MATCHING_DEFAULTS if n not in UNUSABLE[rule.method_name]}


def _length(duration: Duration | None) -> float:
    return 0.0 if duration is None else float(min(duration.amount, np.finfo(float).max.item()))


def times_of(column: pa.ChunkedArray) -> Times:
    return read_times(ARROW.column(column))


def positions_of(column: pa.ChunkedArray) -> Array:
    """Times of any type on one float scale, NaN for null. They route rows, and never match them."""
    times = times_of(column)
    positions: Array = times.keys * np.float64(times.type.tick)
    nulls = times.nulls()
    if nulls is not None:
        positions[nulls] = np.nan
    return positions


def stacked(frames: Sequence[DataFrame]) -> DataFrame:
    """The union of all frames. Halving keeps Spark from analysing the first ones many times."""
    half = len(frames) // 2
    return stacked(frames[:half]).union(stacked(frames[half:])) if half else frames[0]
