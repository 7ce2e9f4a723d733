"""Writing a result, so that a file is either whole or as it was."""

import csv
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from .._time.units import NANOSECONDS
from .files import PARQUET_SUFFIXES
from .stream import BadData, Batch, joined
from .text import COMPRESSIONS

TEXT_SUFFIXES = {
    suffix + packed: (separator, COMPRESSIONS.get(packed))
    for suffix, separator in {".csv": ",", ".tsv": "\t"}.items()
    for packed in ("", *COMPRESSIONS)
}
TABLE_SUFFIXES = (*PARQUET_SUFFIXES, *TEXT_SUFFIXES)
ROW_GROUP_BYTES = 32 << 20


@contextmanager
def replacing(path: str) -> Iterator[str]:
    """A path to write to, which takes the place of `path` if all goes well."""
    target = os.path.realpath(path)
    if os.path.exists(target) and not os.access(target, os.W_OK):  # a rename would not ask
        raise BadData(f"{path} is read-only. Write to another file.")
    try:
        with tempfile.TemporaryDirectory(prefix=".timeweft-", dir=os.path.dirname(target)) as near:
            draft = os.path.join(near, os.path.basename(path))
            yield draft
            if os.path.exists(target):
                shutil.copymode(target, draft)
            os.replace(draft, target)
    except OSError as error:
        raise BadData(f"{path} cannot be written: {error.strerror or error}.") from None


def write(schema: pa.Schema, batches: Iterable[Batch], path: str | None) -> None:
    """In the format of the path's extension. With no path, CSV to standard output."""
    if path is None:
        print_out(_text(schema, batches, ","))
        return
    with pa.OSFile(os.fsencode(path), "w") as file:
        for suffix, (separator, compression) in TEXT_SUFFIXES.items():
            if path.lower().endswith(suffix):
                with pa.output_stream(file, compression) as packed:
                    for text in _text(schema, batches, separator):
                        packed.write(text)
                return
        _write_parquet(schema, batches, file)


def print_out(texts: Iterable[bytes]) -> None:
    try:
        for text in texts:
            sys.stdout.buffer.write(text)
        sys.stdout.buffer.flush()
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            raise BadData(f"the output cannot be written: {error.strerror}.") from None


def _write_parquet(schema: pa.Schema, batches: Iterable[Batch], file: pa.NativeFile) -> None:
    # Trying a dictionary on measurements and times takes most of the time, and seldom pays.
    repetitive = [
        field.name
        for field in schema
        if not (pa.types.is_floating(field.type) or pa.types.is_temporal(field.type))
    ]
    with pq.ParquetWriter(file, schema, use_dictionary=repetitive) as writer:
        for table in joined(batches, ROW_GROUP_BYTES):
            writer.write_table(table)


def _text(schema: pa.Schema, batches: Iterable[Batch], separator: str) -> Iterator[bytes]:
    for field in schema:
        type = field.type
        if (
            pa.types.is_nested(type)
            or isinstance(type, pa.BaseExtensionType)
            or "binary" in str(type)
        ):
            raise BadData(
                f"column {field.name!r} is {type}, which text cannot hold. Write Parquet "
                "with -o, or pick other columns with --column."
            )
    line = io.StringIO()
    csv.writer(line, delimiter=separator, lineterminator="\n").writerow(schema.names)
    header = line.getvalue().encode()
    options = arrow_csv.WriteOptions(include_header=False, delimiter=separator)
    for batch in batches:
        text = io.BytesIO()
        columns = list(map(_printable, batch.columns))
        arrow_csv.write_csv(pa.record_batch(columns, schema.names), text, options)
        yield header + text.getvalue()  # no header goes out before an early error
        header = b""
    yield header


def _printable(cells: pa.Array) -> pa.Array:
    """Lengths of time as seconds: Arrow would print a count of some unit, without the unit."""
    if not pa.types.is_duration(cells.type):
        return cells
    per_second = NANOSECONDS["s"] / NANOSECONDS[cells.type.unit]
    return pc.divide(cells.view(pa.int64()).cast(pa.float64(), safe=False), per_second)
