"""Opening the input files as streams with typed columns and common names for their keys."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .cells import BadCell, Cells, cast_or_none, without
from .progress import Progress
from .reading import Reading, find_column, pick_columns
from .stamps import Stamps, on_the_clock
from .stream import BadData, Batch, Stream, batch_rows, cell_error
from .text import TextTable
from .values import MARKS, NULLS, Keys, Marks, Values
from .workspace import Workspace

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
PANDAS_INDEX = "__index_level_0__"
VALUE_ADVICE = (
    "Correct or delete the row, read the cell as missing with --null TEXT, or keep the column as "
    "text with --text COLUMN."
)


def open_files(
    paths: Sequence[str], at: str | None, reading: Reading, space: Workspace
) -> list[Stream]:
    """A stream for each path, and a last one for `at` if that is given."""
    files: list[ParquetFile | TextFile] = []
    for path, is_axis in [*((path, False) for path in paths), *([(at, True)] if at else [])]:
        with _naming(path):
            if _is_parquet(path):
                files.append(ParquetFile(path, reading, is_axis, len(paths)))
            else:
                files.append(TextFile(path, reading, is_axis, space.folder.name))
    texts = [file for file in files if isinstance(file, TextFile)]
    size = sum(file.size for file in texts)
    space.progress.begin("checking", size, "B")
    list(space.readers.map(lambda file: file.survey(space.progress), texts))
    key_types = {name: _key_type(name, files) for name in reading.by}
    with_commas = {file.separator for file in texts if "comma" in file.proven_marks()}
    for file in texts:
        file.settle(key_types, file.separator in {";", *with_commas})
    space.progress.begin("reading", size, "B")
    return list(space.readers.map(lambda file: file.stream(space), files))


def _is_parquet(path: str) -> bool:
    with open(path, "rb") as file:
        return path.lower().endswith(PARQUET_SUFFIXES) or file.read(5) == b"PAR1\x15"


@contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise BadData(
            f"{path} is neither Parquet nor text in the expected encoding. Save it as UTF-8 CSV, "
            "or name its encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from None
    except (pa.ArrowException, OSError) as error:
        raise BadData(f"{path} cannot be read: {error}") from None


class InputFile:
    """What both formats do to their columns."""

    def __init__(self, path: str, reading: Reading, is_axis: bool) -> None:
        self.path, self.reading, self.is_axis = path, reading, is_axis
        self.readers: dict[str, Values | Stamps] = {}  # of the columns that are parsed

    def row_number(self, row: int) -> int:
        return row + 1

    @contextmanager
    def blaming(self, column: str) -> Iterator[None]:
        try:
            yield
        except BadCell as error:
            raise cell_error(self.path, column, self.row_number(error.row), error) from None

    def typed(self, columns: dict[str, Cells], start: int) -> Batch:
        for name, cells in columns.items():
            with self.blaming(name):
                if name in self.readers:
                    cells = self.readers[name].read(cells, start)
                if name not in self.reading.keys:
                    cells = _without_numbers(cells, self.reading.null)
                columns[name] = self._times(cells, start) if name == self.reading.time else cells
        return pa.record_batch(columns)

    def _times(self, times: Cells, start: int) -> Cells:
        if pa.types.is_floating(times.type):
            times = pc.if_else(pc.is_nan(times), pa.scalar(None, times.type), times)
        if times.null_count and not self.is_axis:
            row = self.row_number(start + pc.index(times.is_null(), True).as_py())
            problem = "the row has no time. Give it one, or delete it."
            raise cell_error(self.path, self.reading.time, row, problem)
        return on_the_clock(times, start, self.reading)


class TextFile(InputFile):
    """Read twice: to see every cell before a type is chosen, and to convert into scratch."""

    def __init__(self, path: str, reading: Reading, is_axis: bool, folder: str) -> None:
        super().__init__(path, reading, is_axis)
        self._table = TextTable(path, reading, folder)
        self.size, self.separator = self._table.size, self._table.separator
        self._positions = pick_columns(path, self._table.names, reading, is_axis)
        for name, position in list(self._positions.items()):
            if position == self._table.date and name not in reading.keys:
                del self._positions[name]
        names = list(self._positions)
        as_text = {
            find_column(names, [name]) for name in (*reading.text, *(reading.long or ())[:1])
        }
        self._texts = {names[position] for position in as_text if position is not None}
        self.readers = {
            name: Keys([""]) if name in reading.by else Values([*NULLS, *reading.null])
            for name in names
        }
        self.readers[reading.time] = Stamps(reading)

    def row_number(self, row: int) -> int:
        return self._table.row_number(row)

    def _batches(self, progress: Progress) -> Iterator[tuple[int, dict[str, Cells]]]:
        with _naming(self.path):
            for start, columns in self._table.batches(progress.advance):
                picked = {name: columns[place] for name, place in self._positions.items()}
                if self._table.date is not None:
                    time = self.reading.time
                    picked[time] = _dated(columns[self._table.date], picked[time])
                yield start, picked

    def survey(self, progress: Progress) -> None:
        for start, columns in self._batches(progress):
            for name, cells in columns.items():
                self.readers[name].survey(cells, start)
        for name, reader in list(self.readers.items()):
            unnamed = self._positions[name] in self._table.unnamed
            if unnamed and isinstance(reader, Values) and not reader.counts:
                del self.readers[name], self._positions[name]

    def key_type(self, name: str) -> pa.DataType | None:
        keys = self.readers.get(name)
        whole = not isinstance(keys, Keys) or (keys.are_whole and name not in self._texts)
        return None if whole else pa.string()

    def proven_marks(self) -> set[str]:
        """The decimal marks that the columns of numbers show."""
        numbers = (
            reader.numbers if isinstance(reader, Stamps) else reader
            for name, reader in self.readers.items()
            if name not in self._texts and not isinstance(reader, Keys)
        )
        seen = {kind for one in numbers if one and one.are_numbers for kind in one.counts}
        return seen & set(MARKS)

    def settle(self, key_types: dict[str, pa.DataType | None], commas_likely: bool) -> None:
        texts = self._texts | {name for name, type in key_types.items() if type == pa.string()}
        marks = Marks(self.reading.decimal, self.proven_marks(), commas_likely)
        for name, reader in self.readers.items():
            if name not in texts or name == self.reading.time:
                with self.blaming(name):
                    reader.settle(marks, VALUE_ADVICE)

    def stream(self, space: Workspace) -> Stream:
        schema = self.typed({name: pa.array([], pa.string()) for name in self.readers}, 0).schema
        batches = (self.typed(columns, start) for start, columns in self._batches(space.progress))
        return space.scratch.keep(Stream(self.path, schema, row_number=self.row_number), batches)


class ParquetFile(InputFile):
    def __init__(self, path: str, reading: Reading, is_axis: bool, file_count: int) -> None:
        super().__init__(path, reading, is_axis)
        with pa.OSFile(os.fsencode(path)) as source:
            file = pq.ParquetFile(source)
        self._metadata, schema = file.metadata, file.schema_arrow
        names = schema.names
        if PANDAS_INDEX in names and pa.types.is_temporal(schema.field(PANDAS_INDEX).type):
            reading = replace(reading, on=(*reading.on, PANDAS_INDEX))
        self._fields = {
            name: schema.field(position)
            for name, position in pick_columns(path, names, reading, is_axis).items()
            if name != PANDAS_INDEX  # what is left of a pandas table's row labels
        }
        # A batch of every file is held at once, so many files get smaller ones.
        self._batch_rows = batch_rows(len(self._fields) * (1 + file_count // 20))

    def key_type(self, name: str) -> pa.DataType | None:
        return _plain(self._fields[name].type) if name in self._fields else None

    def _columns(self, names: list[str]) -> Iterator[tuple[int, dict[str, Cells]]]:
        fields = {name: self._fields[name] for name in names}
        own_names = [field.name for field in fields.values()]
        start = 0
        with _naming(self.path), pa.OSFile(os.fsencode(self.path)) as source:
            file = pq.ParquetFile(
                source, metadata=self._metadata, buffer_size=1 << 16, pre_buffer=False
            )
            for batch in file.iter_batches(self._batch_rows, columns=own_names, use_threads=False):
                yield start, {n: batch[f.name].cast(_plain(f.type)) for n, f in fields.items()}
                start += batch.num_rows

    def stream(self, space: Workspace) -> Stream:
        time = self.reading.time
        empty = {name: pa.array([], _plain(field.type)) for name, field in self._fields.items()}
        if empty[time].type == pa.string():
            stamps = self.readers[time] = Stamps(self.reading)
            for start, columns in self._columns([time]):
                stamps.survey(columns[time], start)
                space.progress.advance(0)  # stops here after Ctrl-C
            with self.blaming(time):
                stamps.settle(Marks(self.reading.decimal, set(), False), "")

        def read(names: list[str]) -> Iterable[Batch]:
            return (self.typed(columns, start) for start, columns in self._columns(names))

        return Stream(self.path, self.typed(empty, 0).schema, self._metadata.num_rows, read)


def _dated(dates: Cells, times: Cells) -> Cells:
    """A date without its time of day is no time, rather than midnight."""
    return pc.if_else(pc.equal(times, ""), times, pc.binary_join_element_wise(dates, times, " "))


def _without_numbers(cells: Cells, markers: Sequence[str]) -> Cells:
    """With null for the markers that are numbers, so that -999 stands for -999.0 too."""
    if pa.types.is_integer(cells.type) or cells.type in (pa.float32(), pa.float64()):
        for marker in markers:
            number = cast_or_none(pa.array([re.sub(r"\.0+$", "", marker)]), cells.type)
            cells = cells if number is None else without(cells, number)
    return cells


def _plain(type: pa.DataType) -> pa.DataType:
    """One type for text, and no dictionaries, which may differ from batch to batch."""
    if pa.types.is_dictionary(type):
        return _plain(type.value_type)
    return pa.string() if type in (pa.large_string(), pa.string_view()) else type


def _key_type(name: str, files: Sequence[ParquetFile | TextFile]) -> pa.DataType | None:
    """A group key's type in the Parquet files, or else string if any text file needs that."""
    parquet_first = sorted(files, key=lambda file: isinstance(file, TextFile))
    return next((type for file in parquet_first if (type := file.key_type(name))), None)
