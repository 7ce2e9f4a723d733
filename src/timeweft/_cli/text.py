"""The cells of a CSV-like file, as text. Arrow splits them, and guesses nothing."""

import io
import os
import re
import shutil
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import islice
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from .cells import Cells, bytes_of, first_of, matching
from .reading import Reading, find_column
from .stream import BadData

SEPARATORS = ",;\t|"
HEADER_WITHIN = 200  # lines
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


class TextTable:
    """The table whose header is the first line that names the time column."""

    def __init__(self, path: str, reading: Reading, folder: str) -> None:
        self._path = self._source = path
        self._compression = COMPRESSIONS.get(path[path.rfind(".") :].lower())
        if reading.encoding != "utf-8":
            # Arrow would decode in a thread of its own, which can hang Python's exit.
            with (
                io.TextIOWrapper(self._open()[1], reading.encoding, newline="") as text,
                NamedTemporaryFile(
                    "w", encoding="utf-8", newline="", dir=folder, delete=False
                ) as copy,
            ):
                shutil.copyfileobj(text, copy)
            self._source, self._compression = copy.name, None
        self.size = os.path.getsize(self._source)
        with io.TextIOWrapper(self._open()[1], "utf-8") as text:
            top = [line.lstrip("\ufeff").rstrip("\n") for line in islice(text, HEADER_WITHIN)]
        self._header, self.separator = self._find_header(top, reading)
        header = top[self._header]
        below = next(filter(str.strip, top[self._header + 1 :]), "")
        rivals = set() if reading.separator else set(SEPARATORS) - {",", self.separator}
        for other in sorted(rivals):
            if header.count(other) == below.count(other) > 0:  # as in "Time, s;Load, kg"
                raise BadData(
                    f"{path} could be separated by {self.separator!r} or by {other!r}: its header "
                    f"is {header[:100]!r}. Pass --separator."
                )
        names = self._split(header)
        if below.endswith(self.separator) and len(self._split(below)) == len(names) + 1:
            names.append("")
        self.unnamed = {position for position, name in enumerate(names) if not name}
        self.names = [name or f"column{position + 1}" for position, name in enumerate(names)]
        self._time = find_column(names, reading.on) or 0
        self._has_rows = bool(below) or len(top) == HEADER_WITHIN
        # Rows left out: Arrow's skipped ones by number, and ours by the data rows before them.
        self._skipped: list[int] = []
        self._dropped = array("q")

    def _open(self) -> tuple[pa.NativeFile, pa.NativeFile]:
        file = pa.OSFile(self._source)
        return file, pa.input_stream(file, self._compression)

    def _find_header(self, top: list[str], reading: Reading) -> tuple[int, str]:
        """The header's line, and the separator beside the time column's name."""
        separator = f"([{re.escape(reading.separator or SEPARATORS)}])"
        name = "|".join(map(re.escape, reading.on))
        cell = re.compile(rf'(?:^|{separator}) *"? *(?:{name}) *"? *(?:{separator}|$)', re.I)
        for number, line in enumerate(top):
            found = cell.search(line)
            # A line such as "Time,12:30" is a detail above the table.
            if found and not re.match(r'[ "]*\d+(:\d|[./-]\d+[./-]\d)', line[found.end() :]):
                return number, found[2] or found[1] or reading.separator or ";"
        start = next(filter(str.strip, top), None)
        if start is None:
            raise BadData(f"{self._path} is empty. It needs at least a header.")
        if "\0" in start:
            raise UnicodeError
        raise BadData(
            f"{self._path} has no column {' or '.join(map(repr, reading.on))}; it begins "
            f"{start[:100]!r}. Name the time column with --on, or the separator with --separator."
        )

    def _split(self, line: str) -> list[str]:
        text = f"{line}\n".encode()
        table = csv.read_csv(
            pa.py_buffer(text),
            csv.ReadOptions(use_threads=False, block_size=len(text) + 1),
            csv.ParseOptions(delimiter=self.separator),
        )
        return [re.sub(r'^"(.*)"$', r"\1", name.strip()) for name in table.column_names]

    def row_number(self, row: int) -> int:
        """The number that a spreadsheet shows beside a row of data."""
        number = self._header + 2 + row + bisect_right(self._dropped, row)
        for skipped in self._skipped:
            number += skipped <= number
        return number

    def batches(self, advance: Callable[[int], None]) -> Iterator[tuple[int, list[Cells]]]:
        """Each batch's first row and trimmed columns, less empty rows. `advance` counts bytes."""
        if not self._has_rows:
            return
        del self._skipped[:], self._dropped[:]
        ragged = []

        def skip_if_empty(row: Any) -> str:
            if row.text.strip(f' \t"{self.separator}'):
                ragged.append(row)
                return "error"
            self._skipped.append(row.number)
            return "skip"

        file, stream = self._open()
        start = position = 0
        try:
            for batch in self._reader(stream, skip_if_empty):
                trimmed = list(map(pc.utf8_trim_whitespace, batch.columns))
                columns = self._without_empty_rows(trimmed, start)
                for cells in columns:
                    self._check_quotes(cells, start)
                yield start, columns
                start += len(columns[0])
                before, position = position, file.tell()
                advance(position - before)
        except pa.ArrowInvalid as error:
            if ragged:
                row = ragged[0]
                raise BadData(
                    f"{self._path}, row {row.number}: {row.text[:100]!r} does not have the "
                    f"header's {row.expected_columns} cells. Correct or delete the row."
                ) from None
            if "UTF8" in str(error):
                raise UnicodeError from None
            if "straddl" in str(error):
                raise self._open_quote(start, "or a later one") from None
            raise

    def _reader(self, stream: pa.NativeFile, on_ragged_row: Callable[[Any], str]) -> Any:
        names = list(map(str, range(len(self.names))))
        return csv.open_csv(
            stream,
            csv.ReadOptions(
                use_threads=False,
                skip_rows=self._header + 1,
                column_names=names,
                block_size=max(1 << 20, len(names) << 12),
            ),
            csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged_row,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )

    def _without_empty_rows(self, columns: list[Cells], start: int) -> list[Cells]:
        if not pc.equal(columns[0], "").true_count:
            return columns
        empty = reduce(pc.and_, (pc.equal(column, "") for column in columns))
        rows = np.flatnonzero(empty)
        self._dropped.extend(start + rows - np.arange(len(rows)))
        return [column.filter(pc.invert(empty)) for column in columns]

    def _check_quotes(self, cells: Cells, start: int) -> None:
        """Refuse a cell that holds the rows below it, as a quote left open makes it do."""
        raw = bytes_of(cells)
        if b"\n" not in raw and b"\r" not in raw:
            return
        field = f"[^{re.escape(self.separator)}\n]*"
        mark = f"[{re.escape(self.separator)}]"
        rest = len(self.names) - self._time - 1
        row = rf'[\r\n]({field}{mark}){{{self._time}}}[ "]*\d({field}{mark}){{{rest}}}'
        if cell := first_of(cells, matching(cells, row), start):
            raise self._open_quote(cell.row)

    def _open_quote(self, row: int, doubt: str = "") -> BadData:
        place = f"row {self.row_number(row)} {doubt}".strip()
        return BadData(f"{self._path}, {place}: a quote is opened and not closed. Correct the row.")
