"""Sorting a stream that may be larger than memory.

The stream is cut into runs that fit in memory. Arrow sorts each run, so columns of any type can
be moved, and the run is stored as many small pieces. The pieces of all runs are then read in the
order of their first rows:

    run A   [1 4] [6 9]
    run B   [2 3] [7 8]        read as   [1 4] [2 3] [6 9] [7 8]

Once [6 9] has been read, no unread piece can hold a row below 6, so 1, 2, 3 and 4 are final. Only
the rows that are not yet final stay in memory, and they are at most one piece of every run.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._time.units import arange
from .scratch import ScratchFile, StoredBatch
from .streams import ORIGIN, Batch, Cursor, Stream, batch_rows, joined

# A progress hook is given the name of a step and the stream that the step reads, and passes that
# stream's batches on. It may count them, or raise an exception to stop the sort.
ProgressHook: TypeAlias = Callable[[str, Stream], Iterable[Batch]]
PIECES_PER_RUN = 128


def _unwatched(step: str, stream: Stream) -> Stream:
    return stream


def steps_back(stream: Stream, time: str) -> int:
    """Count the times that are null or earlier than the row above, so 0 means sorted.

    A column of the null type gives 0.
    """
    time_type = stream.schema.field(time).type
    if time_type == pa.null():
        return 0
    count, last = 0, pa.nulls(0, time_type)
    for batch in stream.read([time]):
        times = pa.concat_arrays([last, batch[time]])
        count += times.null_count + pc.less(times[1:], times[:-1]).true_count
        last = times[-1:]
    return count


def sort(
    stream: Stream, keys: Sequence[str], scratch: ScratchFile, progress: ProgressHook = _unwatched
) -> Stream:
    """Return the stream in stable order of `keys`, with nulls last.

    The result keeps the stream's row numbers, and can also read the hidden column `ORIGIN`.
    """
    source = stream if ORIGIN in keys else stream.with_origins()
    # Each row's original position breaks ties between runs, which keeps the merge stable.
    merge_keys = list(dict.fromkeys([*keys, ORIGIN]))
    pieces: list[StoredBatch] = []
    first_rows = []  # Each run adds a table with the first row of each of its pieces.
    for run in joined(progress(f"sorting {stream.label}", source)):
        run = run.take(_order(run, keys))
        if len(run) == stream.rows:  # A single run needs no merge, so its pieces may be large.
            batches = run.to_batches(batch_rows(run.num_columns))
        else:
            batches = run.to_batches(len(run) // PIECES_PER_RUN + 1)
        pieces += map(scratch.put, batches)
        starts = np.cumsum([0, *map(len, batches)])[:-1]
        first_rows.append(run.select(merge_keys).take(starts))
    if len(first_rows) > 1:
        order = _order(pa.concat_tables(first_rows), merge_keys).tolist()
        interleaved = scratch.stream(source, (pieces[position] for position in order))
        merged = _merged(progress(f"merging {stream.label}", interleaved), merge_keys)
        pieces = list(map(scratch.put, merged))
    return scratch.stream(source, pieces).traced_to(stream)


def _merged(pieces: Iterable[Batch], keys: list[str]) -> Iterator[Batch]:
    """Merge sorted pieces that come in the order of their first rows."""
    held: list[Batch] = []
    for table in joined(pieces):
        new_pieces = table.to_batches()
        rows = pa.Table.from_batches(held + new_pieces)
        order = _order(rows, keys)
        # Every row that sorts before the first row of the last piece is final.
        final_count = pc.index(order, len(rows) - len(new_pieces[-1])).as_py()
        yield from rows.take(order[:final_count]).to_batches(batch_rows(rows.num_columns))
        held = rows.take(order[final_count:]).to_batches()
    yield from held


def _order(table: pa.Table, keys: Sequence[str]) -> pa.Array:
    """Return the positions of the rows in stable order of `keys`.

    Arrow is slow to compare several keys at once, so this sorts by each key in turn, last first.
    """
    order = pa.array(arange(len(table)))
    for key in reversed(keys):
        cells = table[key].combine_chunks()
        if cells.type == pa.string():
            cells = cells.dictionary_encode()
        order = order.take(pc.array_sort_indices(cells.take(order)))
    return order


def unsort(
    stream: Stream, sorted_axis: Stream, scratch: ScratchFile, progress: ProgressHook = _unwatched
) -> Stream:
    """Put `stream` in the order that `sorted_axis` had before it was sorted.

    `sorted_axis` must be a result of `sort`, and the two streams must correspond row by row.
    """

    def read(_: list[str]) -> Iterator[Batch]:
        origins = Cursor(replace(sorted_axis, schema=pa.schema({ORIGIN: pa.int64()})))
        for batch in stream:
            yield batch.append_column(ORIGIN, pa.concat_batches(origins.take(len(batch)))[0])

    return sort(replace(stream.with_origins(), read=read), [ORIGIN], scratch, progress)
