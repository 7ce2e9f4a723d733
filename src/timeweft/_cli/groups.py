"""Each group's samples and bounds, for checking a grid and for aligning a few groups at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from .. import Grid, align
from .._rules.options import options_for
from .._time.grid_rows import Extent, resolve
from .._time.grid_steps import follows_wall
from .._time.times import Times, times_of
from .stream import BadData, Stream, joined
from .workspace import Workspace

MOST_ROWS, MOST_ROWS_PER_SAMPLE = 10**8, 1000
RUN_CELLS = 1 << 22


class Groups:
    """The groups in the order of `align`, or one for all rows. No stream is empty or shared."""

    def __init__(
        self, streams: Mapping[str, Stream], at: Any, options: dict[str, Any], space: Workspace
    ) -> None:
        time, by, timing = options["on"], options["by"] or [], options_for("", options).rule.timing
        space.begin("finding the bounds", sum(stream.rows for stream in streams.values()))
        found = space.readers.map(lambda own: _summary(own, time, by, space), streams.values())
        # The union of one time is an outer join, with the library's rules for keys.
        table = align(dict(enumerate(found)), "union", by=list(map(str, range(len(by)))) or None)
        self._samples, extents = {}, {}
        for place, (name, stream) in enumerate(streams.items()):
            self._samples[name] = counts = table[f"{place}_n"].fill_null(0).to_numpy()
            type = stream.schema.field(time).type
            first, last = (_times(table[f"{place}_{end}"], type) for end in ("min", "max"))
            extents[stream.label] = Extent(first, last, counts > 0, timing)
        self._at, self._total = at, np.sum([*self._samples.values()], axis=0)
        self._rows = self._total  # at most, for a union
        if isinstance(at, Grid):
            model = next(iter(extents.values())).earliest
            self._ticks = resolve(at, [*extents.values()], len(table), model.type, model.zone)
            self._rows, most = self._ticks.counts, MOST_ROWS_PER_SAMPLE * int(self._total.sum())
            if self._ticks.total > max(MOST_ROWS, most) and not at.is_bounded:
                raise _too_long(self._ticks.total, extents, int(self._rows.argmax()))

    def runs(self, columns: int) -> Iterator[tuple[dict[str, int], Any, bool]]:
        """For a few groups at a time: each series' samples, the axis, and whether they fit.

        A group that does not fit in memory comes alone, with the bounds that a stream needs.
        """
        cells, start = np.cumsum(self._rows * float(columns) + 2 * self._total), 0
        while start < len(cells):
            stop = int(cells.searchsorted(RUN_CELLS + (cells[start - 1] if start else 0)))
            fit, stop = stop > start, max(stop, start + 1)
            samples = {name: int(own[start:stop].sum()) for name, own in self._samples.items()}
            yield samples, self._at if fit else self._bounded(start), fit
            start = stop

    def _bounded(self, group: int) -> Any:
        if not isinstance(self._at, Grid) or self._at.is_bounded:
            return self._at
        (start, end), last = self._at.spans[0], self._rows[group] - 1
        ends = self._ticks.times(np.array([group]), np.array([0, last]))
        if start is None:  # a day's midnight may have been skipped
            on_wall = follows_wall(self._at.every, ends.type)
            start = ends.item(0).tz_localize(None).normalize() if on_wall else ends.item(0)
        return replace(self._at, spans=((start, ends.item(1) if end is None else end),))


def _too_long(rows: int, extents: dict[str, Extent], group: int) -> BadData:
    ends = sorted(
        (times.keys.item(group) * times.type.tick, f"{times.show(group)} in {label}")
        for label, extent in extents.items()
        for times in (extent[:2] if extent.seen[group] else ())
    )
    return BadData(
        f"the grid would have {rows:,} rows, as the samples run from {ends[0][1]} to {ends[-1][1]}"
        ". Correct a stray time or, if all those rows are wanted, pass --start and --end."
    )


def _summary(stream: Stream, time: str, by: list[str], space: Workspace) -> pa.Table:
    """For each group, keyed 0, 1 and so on: the number `n` of its times, their `min` and `max`."""
    keys, parts = list(map(str, range(len(by)))), list[pa.Table]()
    names, ends = [*keys, "min", "max", "n"], [("min", "min"), ("max", "max")]

    def folded(table: pa.Table, count: str) -> pa.Table:
        groups = table.group_by(keys, use_threads=False)
        return groups.aggregate([*ends, ("n", count)]).rename_columns(names)

    for table in joined(space.count(stream.read([*by, time]))):
        *columns, times = table.columns
        times = times.cast(pa.int64()) if pa.types.is_duration(times.type) else times
        parts.append(folded(pa.table([*columns, times, times, times], names), "count"))
        if sum(map(len, parts)) > 2 * len(parts[0]):  # which keeps the work linear
            parts = [folded(pa.concat_tables(parts), "sum")]
    table = folded(pa.concat_tables(parts), "sum")
    return table.append_column("time", pa.repeat(0, len(table)))


def _times(ends: pa.ChunkedArray, type: pa.DataType) -> Times:
    values = ends.fill_null(ends.drop_null()[0]).cast(type).to_numpy()
    return times_of(values, getattr(type, "tz", None))
