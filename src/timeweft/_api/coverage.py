"""`coverage`: how well each series fills an axis."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from .._core.axis import Axis, generated_axis
from .._core.driver import arrange_alone
from .._core.groups import first_rows
from .._core.plan import check_distinct
from .._core.series import Series, SeriesArgument
from .._rules.options import CallOptions, Options, options_for
from .._stream.batch import Batch, join
from .._stream.feed import Feed
from .._stream.inputs import SeriesInput, open_axis
from .._stream.job import Job
from .._stream.pending import RowSource, TableRows
from .._tables import PANDAS, Column
from .._tables.times import read_times
from .._tables.values import absent
from .._time.times import Times
from .._time.units import FLOAT64, UNITS, Array, tick_of


def coverage(
    series: SeriesArgument, at: Any = None, **options: Unpack[CallOptions]
) -> pd.DataFrame:
    """How much of the axis each column would fill, and from how far away, as one row per column.

    The arguments are those of `align`, and each series or a table axis may also be a stream, as in
    `align_batches`. The columns of the result are:

        samples, first, last: The series' number of samples, and its earliest and latest time.
        duplicates: Samples that repeat the previous time of their group.
        matched: The share of the axis' rows that find a sample, from 0 to 1.
        median_age, max_age: The distance between those rows and their samples.
    """
    return table_of(survey(series, at, options))


class Ages(NamedTuple):
    """The distance from some rows to their samples. `dtype` is the type that those stand for."""

    matched: Array
    distances: Array  # of the matched rows alone
    dtype: np.dtype[Any]


class AgeCounts:
    """How often each age occurs, which is the least that gives an exact median."""

    def __init__(self) -> None:
        self.rows = self.matched = 0
        self.dtype: np.dtype[Any] = FLOAT64
        self._parts: list[tuple[Array, Array]] = []
        self._unmerged = 0

    def add(self, ages: Ages) -> None:
        self.rows += len(ages.matched)
        self.matched += len(ages.distances)
        self.dtype = ages.dtype
        self._parts.append(np.unique(ages.distances, return_counts=True))
        self._unmerged += len(self._parts[-1][0]) + 16
        if self._unmerged > 2 * len(self._parts[0][0]) + 4096:
            self._merge()

    def _merge(self) -> tuple[Array, Array]:
        ages, counts = map(np.concatenate, zip(*self._parts))
        self._parts.clear()
        order = np.argsort(ages, kind="stable")  # which merges sorted runs
        ages, counts = ages[order], counts[order]
        starts = np.flatnonzero(np.append(True, ages[1:] != ages[:-1])[: len(ages)])
        self._parts, self._unmerged = [(ages[starts], np.add.reduceat(counts, starts))], 0
        return self._parts[0]

    def median_and_max(self) -> tuple[Any, Any]:
        if not self.matched:
            return (pd.NaT, pd.NaT) if self.dtype.kind == "m" else (np.nan, None)
        ages, counts = self._merge()
        middles = np.cumsum(counts).searchsorted(
            [(self.matched - 1) // 2, self.matched // 2], "right"
        )
        twice, most = sum(ages[middles].tolist()), ages[-1].item()
        if self.dtype.kind != "m":
            return twice / 2, most
        tick = tick_of(self.dtype)
        if twice % 2 and tick > 1 and twice * 500 < 2**63:  # it needs a finer unit
            return _timedelta(twice * 500, tick // 1000), _timedelta(most, tick)
        return _timedelta(twice // 2, tick), _timedelta(most, tick)


def _timedelta(count: int, tick: int) -> pd.Timedelta:
    return pd.Timedelta(np.int64(count).view(f"m8[{UNITS[tick]}]"))


class Report:
    """What is found out about one series. Without `skipna`, its columns share their `ages`."""

    def __init__(self, one: SeriesInput, number: int, options: Options) -> None:
        self._threads = options.threads
        stream = one.as_values(_presence)
        model = one.model
        self.names = model.names
        self.title = str(
            model.key if one.named or not self.names else ", ".join(map(str, self.names))
        )
        self.ages = [AgeCounts() for _ in stream.head.columns]
        self.samples = self.duplicates = 0
        self.first = self.last = _time_of(stream.head.times, 0)
        self._at_last = stream.head.keys_only()[:0]  # a sample of each group at the latest time
        stream.listeners.append(self._count)
        model.names = [f"{number} {track}" for track in range(len(self.ages))]
        self.feed = Feed(model, stream, options)

    def _count(self, batch: Batch) -> None:
        self.samples += len(batch)
        self.last = _time_of(batch.times, len(batch) - 1)
        if batch.by:
            keys = join([self._at_last, batch.keys_only()])
            codes, groups = keys.group_codes(self._threads)
            times = keys.times.keys
            runs = np.append(0, np.cumsum(times[1:] != times[:-1]))
            distinct = first_rows(runs * groups + codes, self._threads)
            self.duplicates += len(keys) - len(distinct)
            self._at_last = keys[distinct[runs[distinct] == runs[-1]]]
        else:
            times = batch.times.keys
            self.duplicates += int(np.count_nonzero(times[1:] == times[:-1]))
            self.duplicates += int((self._at_last.times.keys == times[0]).sum())
            self._at_last = batch.keys_only()[np.array([len(batch) - 1])]


def _presence(series: Series) -> list[Column]:
    """Stand-ins that match the samples that the values would, at a fraction of the memory."""
    present = np.zeros(len(series.times.keys), np.float32)
    if not series.rule.skips(series.rule.methods[0]):
        return [PANDAS.column(present)][: len(series.columns)]
    return [
        PANDAS.column(present if flags is None else np.where(flags, np.float32("nan"), present))
        for flags in map(absent, series.columns)
    ]


def _time_of(times: Times, row: int) -> Any:
    if not len(times.keys):
        return pd.NaT if times.type.temporal else None
    return times.item(row)


def _ages_of(native: Any) -> Ages:
    ages = read_times(PANDAS.column(native))
    nulls = ages.nulls()
    matched = np.ones(len(ages.keys), bool) if nulls is None else ~nulls
    distances = np.abs(ages.keys if nulls is None else ages.keys[matched])
    return Ages(
        matched, distances if ages.type.real else distances.view(np.uint64), ages.type.dtype
    )


def survey(
    series: SeriesArgument,
    at: Any,
    given: CallOptions,
    watch: Callable[[Times, list[list[Ages]]], None] | None = None,
) -> list[Report]:
    """Match everything once. `watch` sees the times of each step, and each series' ages."""
    options = options_for("coverage", {**given, "age": True, "dtype": None})
    job = Job(series, at, options)
    inputs = job.open_series()
    for one in inputs:
        one.whole |= one.model.rule.sort or job.has_bounds_by_group
    source: RowSource | None = job.open_axis(inputs)
    reports = [Report(one, number, options) for number, one in enumerate(inputs[at is None :])]
    check_distinct([name for report in reports for name in report.names])
    job.feeds = [report.feed for report in reports]
    if source is None and all(one.whole for one in inputs):
        wholes = [feed.keys_series(feed.stream.peek()) for feed in job.feeds]
        axis = generated_axis(at, wholes, arrange_alone(wholes, options), options)
        axis.by = axis.columns[:-1]
        source = TableRows(*open_axis(axis, axis.library, options))
    source = source or job.generate()
    source.model = Axis(source.model.label, source.model.times, [], PANDAS, [], [])
    for rows, table in job.steps(source):
        columns = PANDAS.read(table).natives
        found = map(_ages_of, columns[len(columns) // 2 :])
        ages = [[next(found) for _ in report.ages] for report in reports]
        for report, own in zip(reports, ages):
            for counts, some in zip(report.ages, own):
                counts.add(some)
        if watch is not None:
            watch(rows.times, ages)
    return reports


def table_of(reports: Sequence[Report]) -> pd.DataFrame:
    names: list[Hashable] = []
    rows = []
    for report in reports:
        facts = report.samples, report.first, report.last, report.duplicates
        tracks = [
            (*facts, ages.matched / ages.rows if ages.rows else np.nan, *ages.median_and_max())
            for ages in report.ages
        ]
        names += report.names
        rows += (
            tracks
            if report.feed.model.rule.skips(report.feed.model.rule.methods[0])
            else tracks * len(report.names)
        )
    headings = ["samples", "first", "last", "duplicates", "matched", "median_age", "max_age"]
    columns = {name: _column([row[place] for row in rows]) for place, name in enumerate(headings)}
    return pd.DataFrame(columns).set_axis(pd.Index(names, name="column", tupleize_cols=False))


def _column(values: list[Any]) -> pd.Series:
    """Integers beside a gap stay integers, as floats would round nanosecond stamps."""
    kinds = set(map(type, values))
    if kinds == {int, type(None)}:
        return pd.Series(pd.array(values))
    return pd.Series(values, dtype=float if kinds <= {type(None)} else None)
