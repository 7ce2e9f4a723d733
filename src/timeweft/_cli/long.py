"""Splitting a long file into a stream for each name."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .._api.long import from_long
from .stream import BadData, Extent, Stream, cell_error, joined
from .workspace import Workspace

# Each name gets a piece of every batch, so small batches would be all overhead.
SPLIT_BYTES = 32 << 20


def check_names(stream: Stream, name: str) -> None:
    if not stream.rows:
        raise BadData(f"{stream.label} has no rows, so it names no series.")
    start = 0
    for batch in stream.read([name]):
        if batch[name].null_count:
            row = stream.row_number(start + pc.index(batch[name].is_null(), True).as_py())
            raise cell_error(stream.label, name, row, "the row has no name. Give it one.")
        start += batch.num_rows


def split(stream: Stream, time: str, long: tuple[str, str], space: Workspace) -> dict[str, Stream]:
    (name, value), scratch, progress = long, space.scratch, space.progress
    by = [column for column in stream.schema.names if column not in (time, name, value)]
    extents: dict[Any, list[Extent]] = defaultdict(list)
    progress.begin(f"splitting {stream.label}", stream.rows)
    for table in joined(progress.count(stream), SPLIT_BYTES):
        for key, piece in from_long(table, name=name, value=value, on=time, by=by).items():
            extents[key] += map(scratch.put, piece.to_batches())
    model = replace(stream, schema=pa.schema(map(stream.schema.field, [*by, time, value])))
    return {str(key): scratch.stream(model, extents[key]) for key in sorted(extents)}
