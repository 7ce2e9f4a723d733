"""The pending rows of a grid."""

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core.axis import Axis, grid_ticks
from .._core.driver import arrange_alone
from .._core.groups import ascending, encode_groups, first_rows, group_labels
from .._core.plan import output_names
from .._rules.options import Options
from .._tables import READERS, Column, Table
from .._tables.samples import Samples, concatenate
from .._tables.values import join_columns, rows_of_column
from .._time.grid import Grid
from .._time.row_edges import finest_tick
from .._time.single_times import Moment, moment_at
from .._time.times import Times
from .._time.union import delayed_keys
from .._time.units import Array, arange
from .batch import STEP_ROWS
from .feed import Feed
from .pending import Pending, pending_rows
from .row_sources import GeneratedRows


class GridTimes:
    """The times of a grid by position, as far as the samples read so far decide them."""

    def __init__(self, grid: Grid, series: Sequence[tuple[Feed, Times]], options: Options) -> None:
        stand_ins = [feed.model.with_samples(Samples(times)) for feed, times in series]
        arrange_alone(stand_ins, options)
        self._ticks = grid_ticks(grid, stand_ins, None)
        counts = self._ticks.counts
        self._stops = np.cumsum(counts)
        self._starts = self._stops - counts
        self.known = self._ticks.total
        # Where each span starts, or a later one does if that is earlier.
        self._floors = [math.inf] * (len(counts) + 1)
        for span in reversed(range(len(counts))):
            own = self._moment(int(self._starts[span])) if counts[span] else math.inf
            self._floors[span] = min(own, self._floors[span + 1])
        growing = [span for span, (_, end) in enumerate(grid.spans) if end is None]
        self.final = not growing or all(feed.stream.ended for feed, _ in series)
        if not self.final:
            self.known = int(self._stops[growing[0]])

    def at(self, positions: Array) -> Times:
        return self._ticks.at(positions)[0]

    def _moment(self, position: int) -> Moment:
        return moment_at(self.at(np.array([position])), 0)

    def floor_from(self, position: int) -> Moment:
        """No time at or after this position is earlier."""
        if position == self.known:
            if self.final or not position:
                return math.inf
            position -= 1  # its span may grow
        span = int(self._stops.searchsorted(position, "right"))
        return min(self._moment(position), self._floors[span + 1])


class StreamedGrid(GeneratedRows):
    """A grid without groups. Its default end moves on as the series are read."""

    def __init__(self, grid: Grid, feeds: Sequence[Feed], model: Axis, options: Options) -> None:
        self._grid, self._options = grid, options
        # Of each series, the first sample and the one that is known last, of those read.
        self._extents = {feed: feed.stream.head.times for feed in feeds}
        for feed in feeds if not grid.is_bounded else ():
            feed.stream.listeners.append(functools.partial(self._note, feed))
        self._listed = 0
        self._times = self._resolve()
        super().__init__(feeds, replace(model, times=self._times.at(arange(0))), options)

    def _note(self, feed: Feed, batch: Samples) -> None:
        extent, delay = self._extents[feed], feed.model.rule.delay
        latest = batch.times.keys[-1:]
        if delay is not None and delay.varies(extent.type):
            times = extent.with_keys(np.append(extent.keys[-1:], batch.times.keys))
            type = extent.type.with_tick(finest_tick(extent.type, delay))
            latest = times.keys[[delayed_keys(times, delay, None, type).argmax()]]
        self._extents[feed] = extent.with_keys(np.append(extent.keys[:1], latest))

    def _resolve(self) -> GridTimes:
        return GridTimes(self._grid, list(self._extents.items()), self._options)

    def pending(self, least: int) -> Pending | None:
        if len(self._rows) < least:
            if self._listed == self._times.known and not self._times.final:
                self._times = self._resolve()
            stop = min(self._listed + max(least, STEP_ROWS), self._times.known)
            times = self._times.at(arange(self._listed, stop))
            batch = concatenate([self._rows.batch, self._with_columns(Samples(times, [], []))])
            self._rows, self._listed = pending_rows(batch, self._times.floor_from(stop)), stop
        return self._rows if len(self._rows) or not self._times.final else None


@dataclass
class Cohort:
    """Groups that all have their rows for the first `done` times of the grid."""

    keys: list[Column]
    done: int = 0

    def __len__(self) -> int:
        return len(self.keys[0].native)


class StreamedGridByGroup(GeneratedRows):
    """A grid for every group. Groups that turn up late first catch up with the others.

    By then the samples of shared series are forgotten, so their columns are kept for each time.
    """

    keeps_rows = False

    def __init__(self, grid: Grid, feeds: Sequence[Feed], model: Axis, options: Options) -> None:
        heads = [(feed, feed.stream.head.times) for feed in feeds]
        self._times = GridTimes(grid, heads, options)
        super().__init__(feeds, replace(model, times=self._times.at(arange(0))), options)
        self._cohorts: list[Cohort] = []  # each is behind the one before it
        self._size = 0  # how many rows were listed last
        shared = [feed.model for feed in feeds if not feed.model.by]
        self._shared = SharedColumns(output_names(shared, options.age))
        for feed in self._shaping:
            feed.stream.listeners.append(functools.partial(self._note, feed.stream.label))

    def _note(self, label: object, batch: Samples) -> None:
        threads = self._options.threads
        tables = [batch.by, *(cohort.keys for cohort in self._cohorts)]
        owners = [label, *["the samples before"] * len(self._cohorts)]
        (codes, *known), count = encode_groups(tables, owners, threads)
        new = np.ones(count, bool)
        for own in known:
            new[own] = False
        rows = first_rows(codes, threads)
        rows = rows[new[codes[rows]]]
        if len(rows):
            keys = self._typed([rows_of_column(column, rows) for column in batch.by])
            self._cohorts.append(Cohort(_in_order(keys)))
            self.groups += len(rows)
            self._rows, self._size = self._rows.after(len(self._rows)), 0

    def pending(self, least: int) -> Pending | None:
        cohorts = self._cohorts
        while len(cohorts) > 1 and cohorts[-1].done == cohorts[-2].done:
            keys = map(join_columns, zip(cohorts[-2].keys, cohorts.pop().keys))
            cohorts[-1].keys = _in_order(list(keys))
        if cohorts and len(self._rows) < least:
            cohort = cohorts[-1]
            # A new group voids the rows listed, so they start few and double.
            self._size = max(2 * least, min(2 * self._size, STEP_ROWS), 4096)
            goal = cohorts[-2].done if len(cohorts) > 1 else self._times.known
            stop = min(cohort.done + -(-self._size // len(cohort)), goal)
            times = self._times.at(arange(cohort.done, stop))
            times = times.take(arange(len(times.keys)).repeat(len(cohort)))
            members = np.tile(arange(len(cohort)), stop - cohort.done)
            batch = Samples(times, [rows_of_column(key, members) for key in cohort.keys], [])
            self._rows = pending_rows(self._with_columns(batch), self._times.floor_from(stop))
        if cohorts and (len(self._rows) or not all(feed.stream.ended for feed in self._shaping)):
            return self._rows
        return None

    def consume(self, count: int) -> Callable[[Any], Any]:
        complete, cohort = super().consume(count), self._cohorts[-1]
        if self._shared.names and len(self._cohorts) > 1:
            times = cohort.done + arange(count) // len(cohort)
            complete = functools.partial(self._shared.restore, times)
        elif self._shared.names and not all(feed.stream.ended for feed in self._shaping):
            complete = functools.partial(self._shared.keep, arange(0, count, len(cohort)))
        cohort.done += count // len(cohort)
        return complete


class SharedColumns:
    """The result's columns from series without groups, with one row for each time so far."""

    def __init__(self, names: list[Hashable]) -> None:
        self.names = names
        self._parts: list[list[Column]] = []

    def keep(self, rows: Array, table: Any) -> Any:
        read, places = self._find(table)
        self._parts.append([rows_of_column(read.column(place), rows) for place in places])
        return table

    def restore(self, times: Array, table: Any) -> Any:
        if len(self._parts) > 1:
            self._parts = [list(map(join_columns, zip(*self._parts)))]
        read, places = self._find(table)
        natives = dict(enumerate(read.natives))
        for place, kept in zip(places, self._parts[0]):
            natives[place] = read.library.take(kept.native, times)
        return read.library.table(read.names, natives, [], read.index)

    def _find(self, table: Any) -> tuple[Table, list[int]]:
        read = READERS.any_table(table, None)
        names = map(str, self.names) if read.library.arrow_based else self.names
        return read, list(map(read.names.index, names))


def _in_order(keys: list[Column]) -> list[Column]:
    labels = group_labels(keys, arange(len(keys[0].native)))
    order = np.array(ascending(labels), np.intp)
    return [rows_of_column(key, order) for key in keys]
