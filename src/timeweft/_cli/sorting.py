"""Checking and changing the order of streams that may be larger than memory. DuckDB sorts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._errors import unsorted_error
from .stream import BadData, Batch, Stream, batch_rows
from .workspace import Workspace

MEMORY_PER_THREAD = 128 << 20


class Sorter:
    def __init__(self, space: Workspace) -> None:
        self._scratch, self._progress, self._threads = space.scratch, space.progress, space.threads
        self._folder = space.folder.name

    def ascends(self, stream: Stream, time: str) -> bool:
        self._progress.begin(f"checking {stream.label}", stream.rows)
        last = pa.array([], stream.schema.field(time).type)
        for batch in self._progress.count(stream.read([time])):
            times = pa.concat_arrays([last, batch[time]])
            if times.null_count or (len(times) and pc.less(times[1:], times[:-1]).true_count):
                return False
            last = times[-1:]
        return True

    def check_groups(self, stream: Stream, time: str, groups: Sequence[str]) -> None:
        """Refuse a stream that steps back in time within a group."""
        names = [time, *groups]
        keys = replace(stream, schema=pa.schema(map(stream.schema.field, names)))
        with self._database(keys, "checking") as database:
            partition = ", ".join(f"c{place}" for place in range(1, len(names)))
            found = database.execute(
                f"SELECT n, lag(n) OVER w FROM rows WINDOW w AS (PARTITION BY {partition} "
                "ORDER BY n) QUALIFY c0 < lag(c0) OVER w ORDER BY n LIMIT 1"
            ).fetchone()
        if found:
            row, before = found
            (now, *group), (then, *_) = (_row_of(keys, place) for place in found)
            label = f"file {stream.label!r}"
            raise unsorted_error(label, tuple(group), (row, str(now)), (before, str(then)))

    def sorted(self, stream: Stream, keys: Sequence[str]) -> tuple[Stream, Stream]:
        """The stream in stable order of `keys`, nulls last, and the row that each came from."""
        schema, scratch = stream.schema, self._scratch
        order = "".join(f"c{schema.names.index(key)} NULLS LAST, " for key in keys)
        kept, origins = [], []
        with self._database(stream, "sorting") as database:
            result = database.sql(f"FROM rows ORDER BY {order} n")
            reader = result.to_arrow_reader(batch_rows(len(schema)))
            for batch in self._progress.count(reader):
                columns = [_restored(cells, field.type) for cells, field in zip(batch, schema)]
                kept.append(scratch.put(pa.record_batch(columns, schema)))
                origins.append(scratch.put(batch.select(["n"])))
        numbers = Stream(stream.label, pa.schema({"n": pa.int64()}))
        return scratch.stream(stream, kept), scratch.stream(numbers, origins)

    def unsorted(self, stream: Stream, origins: Stream) -> Stream:
        """Undo `sorted`, for a stream that has a row for each of its rows."""
        key = max(stream.schema.names, key=len) + "'"  # longer than any name
        schema = stream.schema.append(pa.field(key, pa.int64()))

        def read(_: list[str]) -> Iterator[Batch]:
            source, waiting = iter(origins), pa.array([], pa.int64())
            for batch in stream:
                while len(waiting) < batch.num_rows:
                    waiting = pa.concat_arrays([waiting, next(source)["n"]])
                yield pa.record_batch([*batch.columns, waiting[: batch.num_rows]], schema)
                waiting = waiting[batch.num_rows :]

        restored, _ = self.sorted(replace(stream, schema=schema, read=read), [key])
        return replace(restored, schema=stream.schema)

    @contextmanager
    def _database(self, stream: Stream, step: str) -> Iterator[Any]:
        """DuckDB, with the stream as `rows(c0, c1, ..., n)`. It sees no name or path of a user."""
        import duckdb

        types = [_sortable(field.type) for field in stream.schema]
        schema = pa.schema([*((f"c{i}", type) for i, type in enumerate(types)), ("n", pa.int64())])
        failures: list[BaseException] = []

        def numbered() -> Iterator[Batch]:
            start = 0
            try:
                for batch in self._progress.count(stream):
                    numbers = np.arange(start, start := start + batch.num_rows)
                    yield pa.record_batch([*map(_stored, batch.columns), numbers], schema)
            except (BadData, KeyboardInterrupt, SystemExit) as error:
                failures.append(error)  # DuckDB turns it into text
                raise

        self._progress.begin(f"{step} {stream.label}", stream.rows * (1 + (step == "sorting")))
        # DuckDB holds some blocks of every column for each thread.
        memory = self._threads * (MEMORY_PER_THREAD + (len(schema) << 20))
        settings: dict[str, Any] = {
            "temp_directory": self._folder,
            "memory_limit": f"{memory}B",
            "threads": self._threads,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
        }
        try:
            with duckdb.connect(config=settings) as database:
                database.execute("SET enable_progress_bar = false")
                rows = pa.RecordBatchReader.from_batches(schema, numbered())
                database.register("rows", rows.__arrow_c_stream__())
                yield database
        except (duckdb.Error, OSError, RuntimeError) as error:
            if failures:
                raise failures[0] from None
            if "interrupted" in str(error).lower():
                raise KeyboardInterrupt from None
            cause = str(error).partition("\n")[0]
            raise BadData(f"{stream.label} cannot be sorted: {cause}") from None


def _sortable(type: pa.DataType) -> pa.DataType:
    """A type with the same bits that DuckDB gives back whole. It would cut nanoseconds."""
    types = pa.types
    if types.is_temporal(type) or types.is_float16(type):
        return {16: pa.int16(), 32: pa.int32(), 64: pa.int64()}[type.bit_width]
    if types.is_struct(type):
        return pa.struct([field.with_type(_sortable(field.type)) for field in type])
    if types.is_map(type):
        return pa.map_(_sortable(type.key_type), _sortable(type.item_type))
    if types.is_fixed_size_list(type):
        return pa.list_(_sortable(type.value_type), type.list_size)
    if types.is_list(type) or types.is_large_list(type):
        return (pa.list_ if types.is_list(type) else pa.large_list)(_sortable(type.value_type))
    return type.storage_type if isinstance(type, pa.BaseExtensionType) else type


def _stored(cells: pa.Array) -> pa.Array:
    return cells.view(_sortable(cells.type))


def _restored(cells: pa.Array, type: pa.DataType) -> pa.Array:
    return pa.nulls(len(cells)) if type == pa.null() else cells.cast(_sortable(type)).view(type)


def _row_of(stream: Stream, row: int) -> list[Any]:
    for batch in stream:
        if row < batch.num_rows:
            break
        row -= batch.num_rows
    return [column[row].as_py() for column in batch.columns]
