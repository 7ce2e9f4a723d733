"""Converting the columns of a stream as it is read, with errors that say where the fault is."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import pyarrow as pa

from .._disk.streams import Batch, Stream, numbered
from .cells import Cells
from .errors import BadCell, BadData

# Each column's converter is given a batch of its cells, and the position of their first row.
Converters: TypeAlias = Mapping[str, Callable[[Cells, int], Cells]]


def converted(stream: Stream, converters: Converters) -> Stream:
    """Return a stream that converts some columns whenever they are read."""
    types = {field.name: field.type for field in stream.schema}
    for name, converter in converters.items():
        types[name] = converter(pa.nulls(0, types[name]), 0).type
    read = partial(converted_batches, stream, converters)
    return replace(stream, schema=pa.schema(types), read=read)


def converted_batches(stream: Stream, converters: Converters, names: list[str]) -> Iterator[Batch]:
    """Yield the columns `names`. A converter may give each batch a different type."""
    for start, batch in numbered(stream.read(names)):
        columns = dict(zip(names, batch.columns))
        for name in names:
            if name in converters:
                with blaming(stream, name):
                    columns[name] = converters[name](columns[name], start)
        yield pa.record_batch(columns)


@contextmanager
def blaming(stream: Stream, column: str) -> Iterator[None]:
    """Turn BadCell or ArrowInvalid into BadData that names the file, column and any known row."""
    try:
        yield
    except BadCell as error:
        number = stream.row_number(error.row)
        raise BadData(f"{stream.label}, column {column!r}, row {number}: {error}") from None
    except pa.ArrowInvalid as error:
        raise BadData(f"{stream.label}, column {column!r}: {error}") from None
