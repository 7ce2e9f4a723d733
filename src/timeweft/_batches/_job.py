"""The loop that reads whichever series is behind, and matches the rows that are ready."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from .._axis import Axis, generated_axis, is_generated
from .._errors import AlignError
from .._grid import Grid
from .._kernels import COUNT
from .._options import Options, Source
from .._segment import build_table, prepare, standalone_matcher
from .._series import SeriesArgument, named_items, read_series, series_label
from .._tables import PANDAS, Library
from .._values import as_numbers
from ._batch import STEP_ROWS, Batch, Moment
from ._feed import Feed
from ._grids import GridRows, GroupedGridRows
from ._inputs import ArrowValues, SeriesInput, emptied, open_axis
from ._pending import RowSource, TableRows, UnionRows
from ._stream import batches_of, is_series_stream

# A grid by group starts after so many samples, to know most groups from its first time on.
SCOUTED_ROWS = 1 << 18
# The most cells in one table, unless more samples than that are held anyway.
STEP_CELLS = 1 << 22


class Job:
    """One pass over the input. Nothing is read until a table is asked for."""

    def __init__(self, series: SeriesArgument, at: Any, options: Options) -> None:
        self._items, self._named = named_items(series, "series")
        self.at, self.options = at, options
        self.generated = is_generated(at)
        self.rules = []
        for key, item in self._items:
            try:
                self.rules.append(options.rule_for(item))
            except AlignError as error:
                raise AlignError(f"{series_label(key)}: {error}") from None
        self.feeds: list[Feed] = []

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
            rest = batches_of(data, series_label(key)) if streamed else iter([data])
            first = next(rest)
            firsts[key] = Source(first, **item.options) if isinstance(item, Source) else first
            rests.append((rest, not streamed))
        argument = firsts if self._named else list(firsts.values())
        found = read_series(argument, self.options, first_is_axis=self.at is None)
        return [
            SeriesInput(first, rest, self._named, whole, self.options.threads)
            for first, (rest, whole) in zip(found, rests)
        ]

    def open_axis(self, inputs: Sequence[SeriesInput]) -> TableRows | None:
        """The axis, unless it is worked out from the series."""
        if self.at is None:
            return TableRows(*inputs[0].as_axis(self.options))
        if self.generated:
            return None
        return TableRows(*open_axis(self.at, inputs[0].model.table.library, self.options))

    def _feed(self, one: SeriesInput, library: Library) -> Feed:
        rule = one.model.rule
        computed = self.options.dtype or rule.interpolates_or_sums or rule.method == COUNT
        if library.arrow_based and not computed:
            stream = one.as_values(ArrowValues(library, one.whole))
        else:
            stream = one.as_values(lambda series: series.columns)
        return Feed(one.model, stream, self.options)

    def generate(self) -> RowSource:
        feeds, options = self.feeds, self.options
        # The engine checks the first samples, and names and types the axis from them.
        heads = [feed.keys_series(feed.stream.head) for feed in feeds]
        matcher = standalone_matcher(heads, options, check_later=False)
        model = emptied(generated_axis("union", matcher, options))
        if not isinstance(self.at, Grid):
            return UnionRows(feeds, model, options)
        grouped = any(feed.model.by for feed in feeds)
        return (GroupedGridRows if grouped else GridRows)(self.at, feeds, model, options)

    def steps(self, source: RowSource) -> Iterator[tuple[Batch, Any]]:
        """Rows of the axis with their table. If there are none, one step without rows."""
        feeds = self.feeds
        empty = source.no_rows, self._match(source.model, source.no_rows, 0)
        for feed in feeds:
            scouts = isinstance(source, GroupedGridRows) and feed.model.by
            feed.advance(SCOUTED_ROWS if scouts else 1)
        most = min(STEP_ROWS, STEP_CELLS // max(empty[1].shape[1], 1))
        done = 0
        until: Moment = math.inf  # the rows that wait end here, or reading on would add to them
        while True:
            # A step costs as much as is held, so it must get about as far.
            least = max([source.groups, *(len(feed.held) for feed in feeds)]) // 2 + 1
            rows = source.pending(least)
            if rows is None:
                break
            floor = rows.floor
            for feed in feeds:
                feed.forget(floor)
            reading = [feed for feed in feeds if not feed.stream.ended]
            behind = min(reading, key=lambda feed: feed.horizon, default=None)
            if behind is not None and behind.horizon <= rows.first:
                behind.thin(rows)
                behind.advance(least)
                continue
            cap = rows.highs[min(max(most, least), len(rows)) - 1]
            count = rows.highs.count_through(max(min(until, cap), rows.first))
            if behind is not None:
                count = min(count, rows.highs.count_before(behind.horizon))
            waiting = next((feed for feed in reading if not feed.settles(rows, count)), None)
            if waiting is not None:
                until = rows.highs[count - 1]
                waiting.thin(rows)
                waiting.look_further(count)
                continue
            batch = rows.batch[:count]
            yield batch, source.consume(count, self._match(source.model, batch, done))
            done, until = done + count, math.inf
        for feed in feeds:
            while feed.stream.read(1) is not None:  # to check its order
                pass
        if not done:
            yield empty

    def _match(self, model: Axis, rows: Batch, done: int) -> Any:
        library, index = model.library, rows.index
        if index is None and library is PANDAS:
            index = pd.RangeIndex(done, done + len(rows))
        natives = [column.native for column in rows.columns]
        numbers = {place: as_numbers(library.column(natives[place])) for place in model.numbers}
        axis = Axis(model.label, rows.times, rows.by, library, model.names, natives, index)
        axis.numbers = numbers
        series = [feed.held.as_series(feed.model) for feed in self.feeds]
        return build_table([prepare(series, axis, self.options)], self.options)
