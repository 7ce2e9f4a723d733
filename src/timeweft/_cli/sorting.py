"""Sorting streams that may be larger than memory. Arrow sorts each run, so any type can move."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._time.units import arange
from .stream import ORIGIN, Batch, Cursor, Stream, batch_rows, joined
from .workspace import Extent, Workspace

PIECES_PER_RUN = 128  # a merge holds up to one piece of every run


def steps_back(stream: Stream, time: str) -> int:
    """How often a time is null, or earlier than the one above it."""
    count, last = 0, pa.nulls(0, stream.schema.field(time).type)
    for batch in stream.read([time]) if last.type != pa.null() else ():
        times = pa.concat_arrays([last, batch[time]])
        count += times.null_count + pc.less(times[1:], times[:-1]).true_count
        last = times[-1:]
    return count


def sort(stream: Stream, keys: Sequence[str], space: Workspace) -> Stream:
    """In stable order of `keys`, nulls last. The result can also read the column `ORIGIN`."""
    model = stream if ORIGIN in keys else stream.with_origins()
    space.begin(f"sorting {stream.label}", stream.rows)
    pieces, firsts, ties = list[Extent](), [], [*dict.fromkeys([*keys, ORIGIN])]
    for run in joined(space.count(model)):
        run = run.take(_order(run, keys))
        size = len(run) // PIECES_PER_RUN + 1
        batches = run.to_batches(batch_rows(run.num_columns) if len(run) == stream.rows else size)
        pieces += map(space.put, batches)
        firsts.append(run.select(ties).take(np.cumsum([0, *map(len, batches)])[:-1]))
    if len(firsts) > 1:
        order = _order(pa.concat_tables(firsts), ties).tolist()
        space.begin(f"merging {stream.label}", stream.rows)
        merged = _merged(space.count(space.stream(model, map(pieces.__getitem__, order))), ties)
        pieces = list(map(space.put, merged))
    return stream.moved(space.stream(model, pieces))


def _merged(pieces: Iterable[Batch], keys: list[str]) -> Iterator[Batch]:
    """The pieces come in the order of their first rows, so the rows before such a one are final."""
    held: list[Batch] = []
    for fresh in (table.to_batches() for table in joined(pieces)):
        rows = pa.Table.from_batches(held + fresh)
        order = _order(rows, keys)
        final = pc.index(order, len(rows) - len(fresh[-1])).as_py()
        yield from rows.take(order[:final]).to_batches(batch_rows(rows.num_columns))
        held = rows.take(order[final:]).to_batches()
    yield from held


def _order(table: pa.Table, keys: Sequence[str]) -> pa.Array:
    """A stable sort by each key, from the last: Arrow compares several keys at once slowly."""
    order = pa.array(arange(len(table)))
    for cells in (table[key].combine_chunks() for key in reversed(keys)):
        cells = cells.dictionary_encode() if cells.type == pa.string() else cells
        order = order.take(pc.array_sort_indices(cells.take(order)))
    return order


def unsort(stream: Stream, sorted_axis: Stream, space: Workspace) -> Stream:
    """Undo the `sort` of an axis, for a stream that has a row for each of its rows."""

    def read(_: list[str]) -> Iterator[Batch]:
        origins = Cursor(replace(sorted_axis, schema=pa.schema({ORIGIN: pa.int64()})))
        for batch in stream:
            yield batch.append_column(ORIGIN, pa.concat_batches(origins.take(len(batch)))[0])

    return sort(replace(stream.with_origins(), read=read), [ORIGIN], space)
