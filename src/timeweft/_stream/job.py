"""The loop that reads whichever series is behind, and matches the rows that are ready."""

import functools
import heapq
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from .._core.axis import generated_axis, is_generated
from .._core.driver import arrange_alone
from .._core.series import SeriesArgument, named_items, read_series
from .._errors import AT, AlignError, SeriesName
from .._rules.options import Options, Source
from .._rules.reach import Reach
from .._tables import PANDAS, Column, Library
from .._tables.samples import Samples
from .._time.grid import Grid
from .._time.single_times import Moment, count_before, count_through, moment_at
from .batch import STEP_ROWS
from .feed import Feed
from .grids import StreamedGrid, StreamedGridByGroup
from .inputs import ArrowValues, SeriesInput, open_axis
from .pending import Pending
from .reading import InputReader, batches_of, is_series_stream
from .row_sources import RowSource, TableRows
from .step import Step, key_slices
from .union import UnionRows

# A grid by group starts after so many samples, to know most groups from its first time on.
SCOUTED_ROWS = 1 << 18
# The most cells in one table, unless more samples than that are held anyway.
STEP_CELLS = 1 << 22
# While other threads fill a table of so many rows, the next one is read and laid out.
OVERLAPPED_ROWS = 1 << 15


class StreamJob:
    """One pass over the input. Nothing is read until a table is asked for."""

    def __init__(self, series: SeriesArgument, at: Any, options: Options) -> None:
        self._items, self._named = named_items(series, "series")
        self.at, self.options = at, options
        self.generated = is_generated(at)
        self.rules = []
        readers: dict[int, object] = {id(at): AT}
        for key, item in self._items:
            data, label = item.data if isinstance(item, Source) else item, SeriesName(key)
            if isinstance(data, Iterator) and id(data) in readers:
                raise AlignError(
                    f"{label} and {readers[id(data)]} are one iterator, so each would get only "
                    "some of its batches. Open a stream for each."
                )
            readers[id(data)] = label
            try:
                self.rules.append(options.rule_for(item))
            except AlignError as error:
                raise error.about(label) from None
        self.feeds: list[Feed] = []
        self._least = 1  # how many rows to read at a time

    @property
    def has_bounds_by_group(self) -> bool:
        """Whether the axis is a grid whose bounds each group takes from its own samples."""
        return (
            isinstance(self.at, Grid)
            and any(rule.by for rule in self.rules)
            and any(bound is None for span in self.at.spans for bound in span)
        )

    def tables(self) -> Iterator[Any]:
        inputs = self.open_series()
        given = self.open_axis(inputs)
        library = inputs[0].model.table.library if given is None else given.model.library
        self.feeds = [self._feed(one, library) for one in inputs[self.at is None :]]
        for _, table in self.steps(given or self.generate()):
            yield table

    def open_series(self) -> list[SeriesInput]:
        """Read each series' first batch, and check the options against those."""
        firsts, rests = {}, []
        for key, item in self._items:
            data = item.data if isinstance(item, Source) else item
            streamed = is_series_stream(data)
            rest = batches_of(data, SeriesName(key)) if streamed else iter([data])
            first = next(rest)
            firsts[key] = Source(first, **item.options) if isinstance(item, Source) else first
            rests.append((chain(iter([first]), rest), not streamed))
        argument = firsts if self._named else list(firsts.values())
        found = read_series(argument, self.options, self.at is None)
        return [
            SeriesInput(first, rest, self._named, whole, self.options.threads)
            for first, (rest, whole) in zip(found, rests)
        ]

    def open_axis(self, inputs: Sequence[SeriesInput]) -> TableRows | None:
        """The axis, unless it is worked out from the series."""
        series = [one.model for one in inputs]
        if self.at is None:
            return TableRows(*inputs[0].as_axis(series[1:], self.options))
        return None if self.generated else TableRows(*open_axis(self.at, series, self.options))

    def _feed(self, one: SeriesInput, library: Library) -> Feed:
        rule = one.model.rule
        computed = self.options.dtype or all(m.computes or m.counts for m in rule.methods)
        if library.arrow_based and not computed:
            stream = one.as_values(ArrowValues(library, one.whole))
        else:
            stream = one.as_values(lambda series: series.columns)
        return Feed(one.model, stream, self.options)

    def generate(self) -> RowSource:
        feeds, options = self.feeds, self.options
        # The engine checks the first samples, and names and types the axis from them.
        heads = [feed.model.with_samples(_open_to_nulls(feed.stream)) for feed in feeds]
        model = generated_axis("union", heads, arrange_alone(heads, options), options)
        if not isinstance(self.at, Grid):
            return UnionRows(feeds, model, options)
        grouped = any(feed.model.by for feed in feeds)
        return (StreamedGridByGroup if grouped else StreamedGrid)(self.at, feeds, model, options)

    def steps(self, source: RowSource) -> Iterator[tuple[Samples, Any]]:
        """Rows of the axis with their table. If there are none, one step without rows."""
        empty = self._step(source, source.no_rows, 0).table()
        most = min(STEP_ROWS, STEP_CELLS // max(empty.shape[1], 1))
        planned = self._planned(source, most)
        current = next(planned, None)
        if current is None:
            yield source.no_rows, empty
        while current is not None:
            step, complete = current
            following = functools.cache(functools.partial(next, planned, None))
            meanwhile = following if len(step.rows) >= OVERLAPPED_ROWS else None
            yield step.rows, complete(step.table(meanwhile))
            current = following()
        for feed in self.feeds:
            while feed.stream.read(1) is not None:  # to check its order
                pass

    def _planned(self, source: RowSource, most: int) -> Iterator[tuple[Step, Callable[[Any], Any]]]:
        """Each step, and what completes its table."""
        reach, times = functools.cache(Reach), source.no_rows.times
        for feed in self.feeds:
            feed.reach = reach(feed.model.rule, feed.model.time_type, times.type, times.step)
            feed.key_columns = key_slices(source.model, source.no_rows)[feed.key_in(source.model)]
            scouts = isinstance(source, StreamedGridByGroup) and feed.model.by
            feed.advance(SCOUTED_ROWS if scouts else 1)
        done = 0
        while (rows := self._ready_rows(source, most)) is not None:
            yield self._step(source, rows, done), source.consume(len(rows))
            done += len(rows)

    def _step(self, source: RowSource, rows: Samples, done: int) -> Step:
        windows = [feed.windows(len(rows)) for feed in self.feeds]
        return Step(source.model, rows, done, windows, self.options)

    def _ready_rows(self, source: RowSource, most: int) -> Samples | None:
        """Read until no later sample can change the next rows. None at the end of the axis."""
        until: Moment | None = None  # the rows that wait end here, or reading would add to them
        while (rows := source.pending(self._least)) is not None:
            floor = rows.floor_from(0)
            for feed in self.feeds:
                feed.forget(floor)
            # A step costs as much as is held, so it must get about as far.
            held = max([source.groups, *(len(feed.held) for feed in self.feeds)])
            least = self._least = held // 2 + 1
            reading = [feed for feed in self.feeds if not feed.stream.ended]
            behind = [feed for feed in reading if feed.horizon <= rows.first]
            if not len(rows) and source.awaited is not None:
                behind = behind or [source.awaited]
            for feed in behind:
                feed.thin(rows)
                feed.advance(least)
            if behind:
                continue

            count, groups = min(max(most, least), len(rows)), source.groups
            cap = moment_at(rows.highs, count - 1) if until is None else max(until, rows.first)
            count = _read_towards(cap, reading, rows, least, until is None and source.keeps_rows)
            if source.groups > groups:  # which voids the rows
                continue
            waiting = [feed for feed in reading if not feed.settles(rows, count)]
            if not waiting:
                return rows.batch[:count]
            until = moment_at(rows.highs, count - 1)
            for feed in waiting:
                feed.thin(rows)
                feed.look_further(count)
        return None


def _read_towards(
    cap: Moment, feeds: list[Feed], rows: Pending, least: int, may_set_aside: bool
) -> int:
    """Read on while the series furthest behind allows it, and count the rows up to `cap` in view.

    A step for every batch of every series would be quadratic in the series.
    """
    queue = [(feed.horizon, number) for number, feed in enumerate(feeds)]
    heapq.heapify(queue)
    while queue and queue[0][0] <= cap:
        feed = feeds[number := queue[0][1]]
        if not feed.extend(rows, least, may_set_aside):
            return count_before(rows.highs, feed.horizon)
        heapq.heappop(queue)
        if not feed.stream.ended:
            heapq.heappush(queue, (feed.horizon, number))
    return count_through(rows.highs, cap)


def _open_to_nulls(stream: InputReader) -> Samples:
    """The first sample, with group keys that stay nullable in pandas, as a null may come later."""
    head = stream.head
    by = [
        key
        if key.library is PANDAS or key.data is None or key.mask is not None
        else Column(
            key.library, key.native, key.data, np.zeros(len(head), bool), key.zone, key.type.style
        )
        for key in head.by
    ]
    return Samples(head.times, by, [])
