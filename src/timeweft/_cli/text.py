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
from .values import NULLS

SEPARATORS = ",;\t|"
HEADER_WITHIN = 200  # lines
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_DETAIL = r'[ "]*\d+(:\d|[./-]\d+[./-]\d)'  # as in "Time,12:30", above a table
_LIKE_A_TIME = r"[-+.]?\d|[A-Za-z]{3,9}\.? \d"
_TIME_OF_DAY = r"(?i)\d\d?:\d\d[\d:.,]* ?([ap]m)? ?(z|utc|gmt|[+-][\d:]+)?"


class TextTable:
    """The table whose header is the last line above the data that names the time column."""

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
            lines = [line.lstrip("\ufeff") for line in islice(text, HEADER_WITHIN)]
        top = _rows_of("".join(lines), reading.separator or SEPARATORS)
        self._header, self.separator = self._find_header(top, reading)
        # Arrow counts the lines that it skips, where a spreadsheet counts rows.
        self._wraps = sum(row.count("\n") for row in top[: self._header + 1])
        header = top[self._header]
        below = next(filter(str.strip, top[self._header + 1 :]), "")
        rivals = set() if reading.separator else set(SEPARATORS) - {",", self.separator}
        for other in sorted(rivals):
            if header.count(other) == below.count(other) > 0:  # as in "Time, s;Load, kg"
                raise BadData(
                    f"{path} could be separated by {self.separator!r} or by {other!r}: its header "
                    f"is {header[:100]!r}. Pass --separator."
                )
        names, first = (_split(row, self.separator) for row in (header, below))
        if not names:
            raise self._open_quote(self._header + 1)
        if first[len(names) :] == [""]:
            names.append("")
        self.unnamed = {position for position, name in enumerate(names) if not name}
        self.names = _numbered(names)
        self._time = find_column(self.names, reading.on) or 0
        # The column that completes times of day.
        self.date: int | None = None
        if re.fullmatch(_TIME_OF_DAY, "".join(first[self._time : self._time + 1])):
            date = find_column(names, ["date"])
            self.date = None if date == self._time else date
        self._has_rows = bool(below) or len(lines) == HEADER_WITHIN
        # Rows left out: Arrow's skipped ones by number, and ours by the data rows before them.
        self._skipped: list[int] = []
        self._dropped = array("q")

    def _open(self) -> tuple[pa.NativeFile, pa.NativeFile]:
        file = pa.OSFile(os.fsencode(self._source))
        return file, pa.input_stream(file, self._compression)

    def _find_header(self, top: list[str], reading: Reading) -> tuple[int, str]:
        """The header's line, and the separator beside the time column's name."""
        separator = f"([{re.escape(reading.separator or SEPARATORS)}])"
        name = "|".join(re.escape(name).replace(r"\ ", r"\s+") for name in reading.on)
        space = r"[^\S\t]*"
        cell = rf'(?:^|{separator}){space}"?{space}(?:{name}){space}"?{space}(?:{separator}|$)'
        if find_column(_numbered([""]), reading.on) is not None:
            cell += rf'|^(?:"")?{separator}(?=.*\w)'  # as pandas writes an index without a name
        header: tuple[int, str] | None = None
        place, is_detail = None, False
        for number, line in enumerate(top):
            found = re.search(cell, line, re.I)
            if header and place is not None and not is_detail:
                for time in _split(line, header[1])[place : place + 1]:
                    # A row without a time may still hold the time column's name as a value.
                    if re.match(_LIKE_A_TIME, time) or (found and time in (*NULLS, *reading.null)):
                        return header
            if found:
                detail = bool(re.match(_DETAIL, line[found.end() :]))
                if header is None or not detail:
                    beside = [*filter(None, found.groups())] or [reading.separator or ";"]
                    header, is_detail = (number, beside[-1]), detail
                    place = find_column(_numbered(_split(line, header[1])), reading.on)
        if header:
            return header
        start = next(filter(str.strip, top), None)
        if start is None:
            raise BadData(f"{self._path} is empty. It needs at least a header.")
        if "\0" in start:
            raise UnicodeError
        unnamed = " column1" if start.removeprefix('""').startswith(tuple(SEPARATORS)) else ""
        raise BadData(
            f"{self._path} has no column {' or '.join(map(repr, reading.on))}; it begins "
            f"{start[:100]!r}. Name the time column with --on{unnamed}, or the separator with "
            "--separator."
        )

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
            self._skipped.append(row.number - self._wraps)
            return "skip"

        file, stream = self._open()
        start = position = 0
        try:
            for batch in self._reader(stream, skip_if_empty):
                trimmed = list(map(_trimmed, batch.columns))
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
                    f"{self._path}, row {row.number - self._wraps}: {row.text[:100]!r} does not "
                    f"have the header's {row.expected_columns} cells. Correct or delete the row."
                ) from None
            if "UTF8" in str(error):
                raise UnicodeError from None
            if "straddl" in str(error):
                raise self._open_quote(self.row_number(start), "or a later one") from None
            raise

    def _reader(self, stream: pa.NativeFile, on_ragged_row: Callable[[Any], str]) -> Any:
        names = list(map(str, range(len(self.names))))
        return csv.open_csv(
            stream,
            csv.ReadOptions(
                use_threads=False,
                skip_rows=self._header + 1 + self._wraps,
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
            raise self._open_quote(self.row_number(cell.row))

    def _open_quote(self, number: int, doubt: str = "") -> BadData:
        place = f"row {number} {doubt}".strip()
        return BadData(f"{self._path}, {place}: a quote is opened and not closed. Correct the row.")


def _rows_of(text: str, separators: str) -> list[str]:
    """The lines, joined where a quoted cell spans them."""
    inside = f"[^{re.escape(separators)}\n]"
    return re.findall(rf'(?!\Z)((?:(?<!{inside})"(?:[^"]|"")*+"(?!{inside})|.)*+)\n?', text)


def _split(row: str, separator: str) -> list[str]:
    """The cells of a row near the top, each on one line. There are none if a quote is left open."""
    text = f"{row}\n".encode()
    try:
        table = csv.read_csv(
            pa.py_buffer(text),
            csv.ReadOptions(use_threads=False, block_size=len(text) + 1),
            csv.ParseOptions(delimiter=separator, newlines_in_values=True),
        )
    except pa.ArrowInvalid:
        return []
    return [re.sub(r"\s*\n\s*", " ", c) for c in _trimmed(pa.array(table.column_names)).to_pylist()]


def _numbered(names: list[str]) -> list[str]:
    return [name or f"column{position + 1}" for position, name in enumerate(names)]


def _trimmed(cells: Cells) -> Cells:
    """Without spaces around them. Arrow leaves the quotes on a cell that begins with a space."""
    trimmed = pc.utf8_trim_whitespace(cells)
    if b' "' not in bytes_of(cells):
        return trimmed
    inner = pc.replace_substring(pc.utf8_slice_codeunits(trimmed, 1, -1), '""', '"')
    quoted = matching(cells, r'^ +"([^"]|"")*"\s*$')
    return pc.if_else(quoted, pc.utf8_trim_whitespace(inner), trimmed)
