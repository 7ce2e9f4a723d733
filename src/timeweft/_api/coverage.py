"""`coverage`: how well each series fills an axis."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, TypeAlias, Unpack

import numpy as np
import pandas as pd

from .._core.arrange import ordered_samples
from .._core.axis import Axis
from .._core.driver import arrange_alone, build_table, prepare
from .._core.plan import check_distinct, matched_names
from .._core.series import Series, SeriesArgument
from .._errors import AlignError, Option
from .._kernels import SearchOrder
from .._machine import take_each
from .._rules.options import CallOptions, Options, options_for
from .._stream.batch import at_last_time, group_codes
from .._stream.feed import Feed
from .._stream.inputs import SeriesInput
from .._stream.job import STEP_CELLS, StreamJob
from .._stream.reading import is_axis_stream
from .._tables import PANDAS, Column
from .._tables.samples import Samples, concatenate
from .._tables.times import read_times
from .._tables.values import absent, array_column
from .._time.times import Times
from .ages import AgeCounts, AgeSummary, summarise

# Takes the times of some rows and the number of series, and gives what takes the number of one
# series and its ages at those rows.
Watch: TypeAlias = Callable[[Times, int], Callable[[int, list[Times]], None]]


def coverage(
    series: SeriesArgument, at: Any = None, **options: Unpack[CallOptions]
) -> pd.DataFrame:
    """How much of the axis each column would fill, and from how far away, as one row per column.

    The arguments are those of `align`, and each series or a table axis may also be a stream, as in
    `align_batches`, unless `unique` is set. The result's columns are:

        samples, first, last: The series' number of samples, and its earliest and latest time.
        duplicates: SearchOrder that repeat the previous time of their group.
        matched: The share of the axis' rows that find a sample, from 0 to 1.
        median_age, max_age: The distance between those rows and their samples.
    """
    return table_of(survey(series, at, options))


class Report:
    """What is found out about one series. `ages` has an entry for each column of ages."""

    def __init__(self, series: Series, number: int) -> None:
        """The series has its stand-ins for columns, and is renamed to suit them."""
        self.names = matched_names(series)
        named = series.named or not series.names
        self.title = str(series.key if named else ", ".join(map(str, series.names)))
        series.named = bool(self.names)
        series.names = [f"{number} {place}" for place in range(len(series.columns))]
        self.width = len(matched_names(series))
        self.ages: list[AgeSummary] = []
        self.samples = self.duplicates = 0
        self.first = self.last = pd.NaT if series.time_type.temporal else None

    def count(self, series: Series, samples: SearchOrder, counted: int = 0) -> None:
        """Add later samples, the first few of which may be `counted` already."""
        keys, times = samples.keys, series.times
        if len(keys):
            repeats = np.append(False, keys[1:] == keys[:-1])
            ends = [0, len(keys) - 1]
            if samples.starts is not None:
                repeats[samples.starts[samples.starts < len(keys)]] = False
                ends = [int(keys.argmin()), int(keys.argmax())]
            extent = times.with_keys(keys[ends])
            self.first, self.last = self.first if self.samples else extent.item(0), extent.item(1)
            self.samples += len(keys) - counted
            self.duplicates += int(np.count_nonzero(repeats))

    def follow(self, feed: Feed, threads: int | None) -> None:
        """Count a stream's samples as they are read."""
        before = feed.stream.head.keys_only()[:0]

        def count(batch: Samples) -> None:
            nonlocal before
            keys = concatenate([before, batch.keys_only()])
            series = feed.model.with_samples(keys)
            series.codes, groups = group_codes(keys, threads) if keys.by else (None, 0)
            self.count(series, ordered_samples(series, groups, threads), len(before))
            before = at_last_time(keys, threads)

        feed.stream.listeners.append(count)


def _stand_ins(series: Series) -> list[Column]:
    """Columns that get the ages that the values would, at a fraction of the memory.

    Where no value has a say there are none, and all columns share the ages of the bare samples.
    """
    rule = series.rule
    # A quaternion of no length is a miss, and so is the mean of angles that cancel out.
    if any(m.columns_together > 1 or (rule.wrap and m.covers and m.computes) for m in rule.methods):
        return series.columns
    if not rule.skipna and not any(method.covers for method in rule.methods):
        return []
    present = np.zeros(len(series.times.keys), np.float32)
    return [
        array_column(present if flags is None else np.where(flags, np.float32("nan"), present))
        for flags in map(absent, series.columns)
    ]


def _ages_in(table: pd.DataFrame, reports: Sequence[Report]) -> list[list[Times]]:
    natives = PANDAS.read(table).natives
    found = iter(natives[len(natives) - sum(report.width for report in reports) :])
    return [[read_times(PANDAS.column(next(found))) for _ in range(r.width)] for r in reports]


def _reports(series: Sequence[Series]) -> list[Report]:
    reports = [Report(one, number) for number, one in enumerate(series)]
    check_distinct([name for report in reports for name in report.names])
    return reports


def _without_columns(axis: Axis) -> Axis:
    return Axis(axis.label, axis.times, axis.by, PANDAS, [], [], own_keys=axis.own_keys)


def survey(
    series: SeriesArgument, at: Any, given: CallOptions, watch: Watch | None = None
) -> list[Report]:
    """Match everything once."""
    options = options_for("coverage", {**given, "age": True, "dtype": None})
    job = StreamJob(series, at, options)
    inputs = job.open_series()
    streamed_axis = at is not None and not job.generated and is_axis_stream(at)
    if any(rule.unique for rule in job.rules) and (
        streamed_axis or any(one.streamed for one in inputs)
    ):
        raise AlignError(
            *(
                "coverage cannot use ",
                Option("unique"),
                " on streams, as any later row may change ",
            ),
            "the pairs. Pass whole tables.",
        )
    by_group = job.has_bounds_by_group
    for one in inputs:
        one.whole |= one.model.rule.sort or by_group
    if streamed_axis or not all(one.whole for one in inputs):
        return _survey_streams(job, inputs, watch)
    return _survey_tables(inputs, at, options, watch)


def _survey_tables(
    inputs: list[SeriesInput], at: Any, options: Options, watch: Watch | None
) -> list[Report]:
    """All rows at once, for as many series at a time as a step has room for."""
    threads, first = options.threads, None
    if at is None:
        at = inputs[0].gathered_axis([one.model for one in inputs[1:]], options)
        first, inputs = inputs[0].model.with_samples(Samples(at.times, at.by)), inputs[1:]
        at = _without_columns(at)
    series = [one.gathered(_stand_ins) for one in inputs]
    reports = _reports(series)
    segment = prepare(series, at, options)
    if first is not None and not segment.rows.ascends:
        arrange_alone([first], options)  # to check its order
    axis, size = _without_columns(segment.axis), len(segment.axis.times.keys)
    note = watch and watch(axis.times, len(reports))
    for part in _parts(reports, STEP_CELLS // max(size, 1)):
        table = build_table(segment._replace(axis=axis, series=series[part]), options)
        ages = _ages_in(table, reports[part])
        found = iter(take_each(summarise, [one for own in ages for one in own], size, threads))
        for number, own in enumerate(ages, part.start):
            reports[number].ages = [next(found) for _ in own]
            if note:
                note(number, own)
    for one, report in zip(series, reports):
        samples = one.samples
        if samples.codes is not None or one.rule.rearranges:
            samples = ordered_samples(one, samples.groups, threads)
        report.count(one, samples)
    return reports


def _parts(reports: Sequence[Report], columns: int) -> Iterator[slice]:
    """Runs of series that have about so many columns of ages."""
    start = width = 0
    for stop, report in enumerate(reports, 1):
        width += report.width
        if width >= columns or stop == len(reports):
            yield slice(start, stop)
            start, width = stop, 0


def _survey_streams(job: StreamJob, inputs: list[SeriesInput], watch: Watch | None) -> list[Report]:
    given, inputs = job.open_axis(inputs), inputs[job.at is None :]
    streams = [one.as_values(_stand_ins) for one in inputs]
    reports = _reports([one.model for one in inputs])
    job.feeds = [Feed(one.model, stream, job.options) for one, stream in zip(inputs, streams)]
    for feed, report in zip(job.feeds, reports):
        report.follow(feed, job.options.threads)
    source = given or job.generate()
    source.model = _without_columns(source.model)
    counts = [[AgeCounts() for _ in range(report.width)] for report in reports]
    for rows, table in job.steps(source):
        note = watch and watch(rows.times, len(reports))
        for number, own in enumerate(_ages_in(table, reports)):
            for so_far, ages in zip(counts[number], own):
                so_far.add(ages)
            if note:
                note(number, own)
    for report in reports:
        report.ages = [so_far.summary() for so_far in counts.pop(0)]
    return reports


def table_of(reports: Sequence[Report]) -> pd.DataFrame:
    names: list[Hashable] = []
    rows = []
    for report in reports:
        facts = report.samples, report.first, report.last, report.duplicates
        own = [
            (*facts, ages.matched / ages.rows if ages.rows else np.nan, ages.median, ages.greatest)
            for ages in report.ages
        ]
        names += report.names
        rows += own * (len(report.names) // max(report.width, 1))
    headings = ["samples", "first", "last", "duplicates", "matched", "median_age", "max_age"]
    index = pd.Index(names, name="column", tupleize_cols=False)
    columns = {name: _column([row[place] for row in rows]) for place, name in enumerate(headings)}
    return pd.DataFrame(columns, index, copy=False)


def _column(values: list[Any]) -> Any:
    """Integers beside a gap stay integers, as floats would round nanosecond stamps."""
    kinds = set(map(type, values))
    if kinds == {int, type(None)}:
        return pd.array(values)
    return np.array(values, float) if kinds <= {type(None)} else values
