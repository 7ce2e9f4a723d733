"""The cells of a CSV-like file, as text. Libraries decode and split them, and guess nothing."""

import csv
import io
import os
import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import compress, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from .._time.units import arange
from .cells import Cells, bytes_of, first_of, without
from .header import COMMENT, OPEN_QUOTE, SPACES, Header, split, tidy
from .reading import SKIP_ADVICE, Reading, find_column
from .stream import BadData, Batch, batch_rows, joined
from .workspace import Workspace

HEADER_WITHIN = 200  # lines
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
BLOCK_BYTES = 1 << 20
_BETWEEN = "\x1f"  # joins a row's cells, to compare rows


class TextTable:
    rows, periods = 0, set[int]()  # rows are not known until it is read

    def __init__(self, reading: Reading, space: Workspace) -> None:
        self._path, self._encoding = reading.path, reading.encoding or "utf-8-sig"
        self._reading, self._space = reading, space
        with io.TextIOWrapper(self._open()[1], self._encoding) as text:
            lines = HEADER_WITHIN + int(reading.header_line or 0)
            top = list(islice(text, lines))
        csv.field_size_limit(1 << 30)
        self._header = header = Header(top, reading)
        self.names, self.first, self.separator = header.names, header.first, header.separator
        self.types, self.unnamed = [pa.string()] * len(self.names), header.unnamed
        self.from_text = set(self.names)
        self._has_rows = header.first_line < len(top) or len(top) == lines
        # Arrow cannot take a run of spaces as one, nor a quote that follows a space.
        spaced_quote = re.compile(f'{re.escape(self.separator)} +"')
        self._is_padded = self.separator == SPACES or any(map(spaced_quote.search, top))
        # Files that are joined end to end repeat what stands above their data.
        above = (row.cells for row in header.above if not row.cell(header.time)[:1].isdigit())
        self._idle = {"", *(_BETWEEN.join(cells).rstrip(_BETWEEN) for cells in above)}
        # Rows left out: ragged ones by number, and the others by the rows of data before them.
        self._skipped: list[int] = []
        self._dropped = array("q")
        self._ragged: BadData | None = None

    def _open(self) -> tuple[pa.NativeFile, pa.NativeFile]:
        file, suffix = pa.OSFile(os.fsencode(self._path)), os.path.splitext(self._path)[1]
        return file, pa.input_stream(file, COMPRESSIONS.get(suffix.lower()))

    def row_number(self, row: int) -> int:
        """The number that a spreadsheet shows beside a row of data."""
        number = len(self._header.above) + 1 + row + bisect_right(self._dropped, row)
        for skipped in self._skipped:
            number += skipped <= number
        return number

    def read(self, positions: list[int]) -> Iterator[list[Cells]]:
        """Batches of some columns, trimmed, without the rows that hold no data."""
        del self._skipped[:], self._dropped[:]
        file, stream = self._open()
        start = position = 0
        batches = self._padded_batches if self._is_padded else self._batches
        try:
            for table in joined(batches(stream) if self._has_rows else (), 4 * BLOCK_BYTES):
                columns, suspect = zip(*map(_trimmed, table.columns))
                columns = self._without_idle_rows(columns, start)
                self._refuse_other_header(columns[self._header.time], start)
                for cells in compress(columns, suspect):
                    self._check_quotes(cells, columns[self._header.time], start)
                yield [columns[place] for place in positions]
                start += len(columns[0])
                self._space.advance(0 if file.closed else -position + (position := file.tell()))
        except (pa.ArrowInvalid, csv.Error):
            unclosed = f"{self._path}, row {self.row_number(start)} or a later one: {OPEN_QUOTE}"
            raise self._ragged or BadData(unclosed) from None

    def _batches(self, stream: pa.NativeFile) -> Any:
        names, lines = list(map(str, range(len(self.names)))), self._header.first_line

        def on_ragged(row: Any) -> str:
            cells = next(split([row.text], self.separator))
            return "skip" if self._skips(cells, row.number - lines) else "error"

        reading = arrow_csv.ReadOptions(use_threads=False, skip_rows=lines, column_names=names)
        reading.block_size, reading.encoding = max(BLOCK_BYTES, len(names) << 12), self._encoding
        parsing = arrow_csv.ParseOptions(delimiter=self.separator, invalid_row_handler=on_ragged)
        parsing.newlines_in_values, parsing.ignore_empty_lines = True, False
        types = dict.fromkeys(names, pa.string())
        as_text = arrow_csv.ConvertOptions(column_types=types, check_utf8=False)
        return arrow_csv.open_csv(stream, reading, parsing, as_text)

    def _padded_batches(self, stream: pa.NativeFile) -> Iterator[Batch]:
        width = len(self.names)
        text = io.TextIOWrapper(stream, self._encoding, newline="")
        rows = enumerate(split(islice(text, self._header.first_line, None), self.separator), 1)
        while some := list(islice(rows, batch_rows(16 * width))):
            cells = []
            for number, row in some:
                if len(row) == width:
                    cells += row
                elif not self._skips(row, number):
                    raise csv.Error
            columns = [pa.array(cells[place::width], pa.string()) for place in range(width)]
            yield pa.record_batch(columns, self.names)

    def _skips(self, cells: list[str], number: int) -> bool:
        """Whether a row of another width holds no data. `number` counts from the data's start."""
        number += len(self._header.above)
        row = _BETWEEN.join(map(tidy, cells)).rstrip(_BETWEEN)
        time = "".join(map(tidy, cells[self._header.time : self._header.time + 1]))
        # A short row may be one that was cut off, unless it goes on past its empty time.
        is_untimed = self._reading.skip_untimed and not time and len(cells) > self._header.time + 1
        if row in self._idle or re.match(COMMENT, row) or is_untimed:
            self._skipped.append(number)
            return True
        advice = "" if time else SKIP_ADVICE
        if find_column(list(map(tidy, cells)), self._reading.on) is not None:
            advice = f" {self._header_advice(number)}"
        self._ragged = BadData(
            f"{self._path}, row {number}: {self.separator[0].join(cells)[:100]!r} does not have "
            f"the header's {len(self.names)} cells. Correct or delete the row.{advice}"
        )
        return False

    def _header_advice(self, number: int) -> str:
        flag = self._reading.flag("header-line", str(number))
        return f"If it is the header of the data, and the rows above are not wanted, pass {flag}."

    def _without_idle_rows(self, columns: tuple[Cells, ...], start: int) -> tuple[Cells, ...]:
        """Without empty rows, comments, and repeats of the rows above the data."""
        opening, raw = columns[0], bytes_of(columns[0])
        openings = pa.array([row.partition(_BETWEEN)[0] for row in self._idle])
        if without(opening, openings) is opening and b"#" not in raw and b"\xef" not in raw:
            return columns
        opening = pc.utf8_ltrim(opening, "\ufeff")
        rows = pc.binary_join_element_wise(opening, *columns[1:], _BETWEEN)
        idle = pc.is_in(pc.ascii_rtrim(rows, _BETWEEN), pa.array(self._idle))
        if self._header.time == 0 or self.separator[0] == " ":  # else it could be a value
            idle = pc.or_(idle, pc.match_substring_regex(opening, f"^{COMMENT}"))
        places = np.flatnonzero(idle)
        self._dropped.extend(start + places - arange(len(places)))
        return tuple(column.filter(pc.invert(idle)) for column in columns)

    def _refuse_other_header(self, times: Cells, start: int) -> None:
        words = pa.array(self._header.words, pa.string())
        if len(words) and (others := without(times, words)) is not times:
            number = self.row_number(first_of(times, others.is_null(), start).row)
            raise BadData(
                f"{self._path}, row {number}: the header comes again, with other names or units. "
                f"Split the file there. {self._header_advice(number)}"
            )

    @cached_property
    def _escaped_line(self) -> int | None:
        """The first line with a \\" that would end a quoted cell, though the cell goes on."""
        part = re.escape(self.separator[0])
        escape = re.compile(rf'(^|{part})"([^"]|"")*\\"(?!"|\s*({part}|$))')
        with io.TextIOWrapper(self._open()[1], self._encoding) as text:
            lines = islice(enumerate(text, 1), self._header.first_line, None)
            return next((n for n, line in lines if '\\"' in line and escape.search(line)), None)

    def _check_quotes(self, cells: Cells, times: Cells, start: int) -> None:
        """Refuse a cell that holds the rows below it, as a quote left open makes it do."""
        if pc.match_substring_regex(cells, r'\\.*"').true_count and self._escaped_line:
            raise BadData(
                f"{self._path}, line {self._escaped_line}: a quote is escaped with a backslash. "
                "Write it twice instead, as Spark does with escape='\"'."
            )
        for row in np.flatnonzero(pc.match_substring_regex(cells, "[\r\n]")).tolist():
            own = _shape(times[row].as_py().splitlines()[0] if times[row].as_py() else "0")
            for line in cells[row].as_py().splitlines()[1:]:
                inner = next(split([line.replace('"', "")], self.separator))
                if len(inner) >= len(self.names) and _shape(inner[self._header.time]) == own:
                    raise BadData(f"{self._path}, row {self.row_number(start + row)}: {OPEN_QUOTE}")


def _trimmed(column: pa.ChunkedArray) -> tuple[Cells, bool]:
    """The cells without spaces around them, and whether their quoting needs a check."""
    cells = column.combine_chunks()
    raw = bytes_of(cells)
    trim = pc.ascii_trim_whitespace if raw.isascii() else pc.utf8_trim_whitespace
    cells = pc.ascii_trim(cells, "\0") if b"\0" in raw else cells  # as fixed-width exports pad
    if b' "' in raw:  # Arrow takes a quote that follows a space for text
        inner = pc.replace_substring_regex(cells, r'^ +"(.*)" *$', r"\1")
        cells = pc.if_else(pc.equal(inner, cells), cells, pc.replace_substring(inner, '""', '"'))
    has_break = b"\n" in raw or b"\r" in raw
    is_bare = raw.isascii() and not (has_break or b" " in raw or b"\t" in raw)
    return cells if is_bare else trim(cells), has_break or (b"\\" in raw and b'"' in raw)


def _shape(time: str) -> str:
    """What the times of one column have in common: how they begin."""
    return re.sub(r"[^\W\d]+", "a", re.sub(r"-?\d.*", "0", time.strip()))
