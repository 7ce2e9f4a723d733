"""A grid for each group, between that group's own first and last sample."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from .._core.axis import grid_ticks
from .._core.driver import arrange_alone
from .._core.series import read_series
from .._rules.options import options_for
from .._tables.arrow import LIBRARY
from .._tables.times import time_column
from .._time.grid import Grid
from .progress import Progress
from .stream import Batch, Stream, batch_rows


def group_grid(
    grid: Grid, streams: Mapping[str, Stream], options: Mapping[str, Any], progress: Progress
) -> Stream:
    """The axis that `align` would make, in its order. Only the groups are held in memory."""
    time, by = options["on"], options["by"]
    progress.begin("finding groups", sum(stream.rows for stream in streams.values()))
    ends = {name: _ends(stream, time, by, progress) for name, stream in streams.items()}
    checked = options_for("align", {"on": time, "by": by, "delay": options["delay"], "sort": True})
    series = read_series(ends, checked, False)
    groups = arrange_alone(series, checked)
    assert groups is not None
    ticks = grid_ticks(grid, series, groups)
    once = np.ones(len(groups.codes), np.intp)
    keys = [groups.column(key, LIBRARY, once).native.combine_chunks() for key in range(len(by))]

    def batch(first: int, stop: int) -> Batch:
        rows = np.arange(first, stop)
        found, owners = ticks.at(rows)
        times = LIBRARY.adopt(time_column(found))
        return pa.record_batch([*(key.take(owners) for key in keys), times.chunk(0)], [*by, time])

    def read(columns: list[str]) -> Iterator[Batch]:
        size = batch_rows(len(by) + 1)
        for first in range(0, ticks.total, size):
            yield batch(first, min(first + size, ticks.total)).select(columns)

    return Stream("the grid", batch(0, 0).schema, ticks.total, read)


def _ends(stream: Stream, time: str, by: list[str], progress: Progress) -> pa.Table:
    """Each group's first and last row of a stream in time order."""
    names = [*by, time]
    ends = stream.schema.empty_table().select(names)
    for batch in progress.count(stream.read(names)):
        rows = pa.concat_tables([ends, pa.Table.from_batches([batch])])
        keys = list(map(str, range(len(by))))
        numbered = pa.table([*rows.columns[:-1], np.arange(len(rows))], [*keys, "row"])
        found = numbered.group_by(keys).aggregate([("row", "min"), ("row", "max")])
        ends = rows.take(np.union1d(found["row_min"], found["row_max"]))
    return ends
