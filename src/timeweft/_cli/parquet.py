"""The columns of a Parquet file, or of a folder of them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .._tables.arrow import without_views
from .._time.units import arange
from .cells import Cells
from .reading import Reading, find_column
from .stream import BadData, Batch, batch_rows, numbered

SUFFIXES = (".parquet", ".parq", ".pq")
_UNNAMED_INDEX, _NULL_KEY = re.compile(r"__index_level_\d+__"), "__HIVE_DEFAULT_PARTITION__"


def is_parquet(path: str) -> bool:
    try:
        named = os.path.isdir(path) or path.lower().endswith(SUFFIXES)
        return named or bool(pq.read_metadata(pa.OSFile(os.fsencode(path))))
    except pa.ArrowInvalid:
        return False


class ParquetPart:
    """One file. `given` holds the columns that it does not store: its folders' keys, or a range."""

    def __init__(self, path: Path, folders: tuple[str, ...]) -> None:
        self._path, self._int96_unit = os.fsencode(path), "ms"
        file = self._open()
        pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
        self.given: dict[str, Any] = {name: key for name, key in pairs if key != _NULL_KEY}
        self.rows: int = file.metadata.num_rows
        by_pandas = file.schema_arrow.pandas_metadata or {}
        types = {c.get("field_name"): str(c["numpy_type"]) for c in by_pandas.get("columns", ())}
        self.periods = {name for name in types if types[name].startswith("period")}
        for index in by_pandas.get("index_columns", ()):
            if isinstance(index, dict) and index["name"] is not None:
                steps = range(index["start"], index["stop"], index["step"])
                self.given |= {str(index["name"]): steps} if len(steps) == self.rows else {}
        # Spark's times may have any year, and as nanoseconds the far ones would wrap round.
        int96 = [column.path for column in file.schema if column.physical_type == "INT96"]
        columns = (c for batch in self.batches(int96, 1 << 16) for c in batch) if int96 else ()
        self._int96_unit = "ns" if all(map(_fits_nanoseconds, columns)) else "us"
        schema = (self._open() if int96 else file).schema_arrow
        self.fields = [(field.name, _plain(field.type, field.name in int96)) for field in schema]

    def _open(self) -> Any:
        options = {"coerce_int96_timestamp_unit": self._int96_unit, "pre_buffer": False}
        return pq.ParquetFile(pa.OSFile(self._path), buffer_size=1 << 16, **options)

    def batches(self, names: list[str], rows: int) -> Iterator[Batch]:
        yield from self._open().iter_batches(rows, columns=names, use_threads=False)

    def column(self, name: str, batch: Batch, start: int) -> Cells:
        if name in batch.schema.names:
            return batch[name]
        if isinstance(given := self.given.get(name), range):
            return pa.array(arange(start, start + len(batch)) * given.step + given.start)
        return pa.repeat(given, len(batch))


class ParquetTable:
    separator, unnamed, row_number = None, set[str](), staticmethod(lambda row: row + 1)

    def __init__(self, reading: Reading, file_count: int) -> None:
        self._parts = parts = _parts(Path(reading.path))
        self.rows, fields = sum(part.rows for part in parts), list(parts[0].fields)
        if len(parts) > 1:
            schemas = [pa.schema(part.fields) for part in parts]
            fields = [
                (f.name, f.type) for f in pa.unify_schemas(schemas, promote_options="permissive")
            ]
        for name in dict.fromkeys(n for part in parts for n in part.given if n not in dict(fields)):
            keys = {key for part in parts if isinstance(key := part.given.get(name), str)}
            whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", key) for key in keys)
            fields.append((name, pa.int64() if whole else pa.string()))
        self.from_text = {name for part in parts for name in part.given}
        # An index without a name is what is left of pandas' row labels, unless it holds the times.
        timeless = find_column([name for name, _ in fields], reading.on) is None
        periods = set[str]().union(*(part.periods for part in parts))
        timed = {name for name, type in fields if pa.types.is_temporal(type)} | periods
        levels = [name for name, _ in fields if _UNNAMED_INDEX.fullmatch(name)]
        time_level = next((name for name in levels if timeless and name in timed), None)
        self._fields = [f for f in fields if f[0] not in levels or f[0] == time_level]
        self.periods = {place for place, f in enumerate(self._fields) if f[0] in periods}
        self.names = [reading.on[0] if name == time_level else name for name, _ in self._fields]
        self.types = [type for _, type in self._fields]
        self._crowding = 1 + file_count // 20  # a batch of every file is held at once
        self.first = [""] * len(self.names)  # of the columns that could be dates or times of day
        wall = r"string|date|time\d|timestamp\[\w+\]"  # no zones, which Arrow may fail to print
        places = [i for i, t in enumerate(self.types) if re.match(wall, str(t))]
        any_clock = any(re.match(r"string|time\d", str(type)) for type in self.types)
        for place, cells in zip(places, next(self.read(places, 1), ()) if any_clock else ()):
            self.first[place] = cells.cast(pa.string())[0].as_py() or ""

    def read(self, positions: list[int], rows: int = 0) -> Iterator[list[Cells]]:
        fields = [self._fields[position] for position in positions]
        rows = rows or batch_rows(max(len(fields), 2) * self._crowding)
        for part, stored in ((part, dict(part.fields)) for part in self._parts):
            for start, batch in numbered(part.batches([n for n, _ in fields if n in stored], rows)):
                yield [part.column(name, batch, start).cast(type) for name, type in fields]


def _parts(path: Path) -> list[ParquetPart]:
    """In the order of their names, with day=9 before day=10. Names with . or _ are not data."""
    if not path.is_dir():
        return [ParquetPart(path, ())]
    if (path / "_delta_log").exists() or (path / ".hoodie").exists():
        raise BadData(f"{path} is a Delta or Hudi table, which keeps outdated files. Export it.")
    files = [f.relative_to(path) for f in path.rglob("*") if f.is_symlink() or not f.is_dir()]
    files = [f for f in files if not any(re.match(r"\.|_[^=]*$", name) for name in f.parts)]
    files.sort(key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))
    for link in (path / file for file in files if not (path / file).is_file()):
        raise BadData(f"{link} is no file, and links to folders are not followed. Copy the files.")
    for stray in [file for file in files if not is_parquet(str(path / file))] if files else [""]:
        raise BadData(f"{path / stray} is not Parquet. A folder must hold Parquet files alone.")
    return [ParquetPart(path / file, file.parts[:-1]) for file in files]


def _fits_nanoseconds(times: Cells) -> bool:
    is_flat = pa.types.is_timestamp(times.type)
    return is_flat and (pc.max(pc.abs(times.view(pa.int64()))).as_py() or 0) < 2**63 // 10**6


def _plain(type: pa.DataType, is_int96: bool) -> pa.DataType:
    """One type for text, and no dictionaries, which may differ from batch to batch."""
    if is_int96:
        return pa.timestamp(type.unit, type.tz or "UTC")
    type = type.value_type if pa.types.is_dictionary(type) else type
    return pa.string() if type in (pa.large_string(), pa.string_view()) else without_views(type)
