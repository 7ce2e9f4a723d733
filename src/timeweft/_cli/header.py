"""Finding a text file's header by its time column, and the row where its data begins."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, takewhile, zip_longest
from typing import Any, NamedTuple

from .cells import NULLS
from .reading import Reading, find_column
from .stream import BadData
from .values import NUMBER

SEPARATORS = ",;\t|"
SPACES = "  "  # as a separator: any run of spaces and tabs
LIKE_A_TIME = re.compile(r"[-+.]?\d|([A-Za-z]{3},? )?[A-Za-z]{3,9}([.,]? +|[-/])\d")
COMMENT = r"#(\s|$)"
OPEN_QUOTE = "a quote is opened and not closed. Correct the row."
_DETAIL = re.compile(r"\d+(:\d|[./-]\d+[./-]\d)")  # as in "Time,12:30", above a table


class HeaderRow(NamedTuple):
    line: int  # where it begins, from 0
    separator: str
    number: int  # as in a spreadsheet
    cells: list[str]
    is_open: bool  # whether its last quote is never closed
    is_comment: bool

    def cell(self, place: int) -> str:
        return self.cells[place] if place < len(self.cells) else ""

    def is_data(self, time: int) -> bool:
        return not self.is_comment and bool(LIKE_A_TIME.match(self.cell(time)))


def split(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    if separator == SPACES:
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    return csv.reader(
        lines, delimiter=separator[0], skipinitialspace=separator != " ", strict=strict
    )


def tidy(cell: str) -> str:
    return re.sub(r"\s*[\r\n]\s*", " ", cell.strip("\0\ufeff").strip())


def _rows(lines: list[str], separator: str) -> Iterator[HeaderRow]:
    """A stray quote, as in a title, spoils no more than its own line."""
    line = number = 0
    while line < len(lines):
        reader = split(map(lines.__getitem__, range(line, len(lines))), separator, strict=True)
        try:
            cells, count = next(reader), reader.line_num
        except csv.Error:
            cells, count = next(split([lines[line]], separator)), 1
        is_open = count == 1 and "".join(cells[-1:]).endswith(("\n", "\r"))
        is_comment = bool(re.match(COMMENT, lines[line]))
        cells = list(map(tidy, cells))[is_comment and separator[0] == " " :]
        yield HeaderRow(line, separator, number := number + 1, cells, is_open, is_comment)
        line += count


class Header:
    """`above` holds the rows above the data, of which one has the `names`."""

    def __init__(self, lines: list[str], reading: Reading) -> None:
        self._lines, self._reading, self._nulls = lines, reading, {*NULLS, *reading.null}
        if not any(map(str.strip, lines)):
            raise BadData(f"{reading.path} is empty. It needs at least a header.")
        find = (
            self._given if reading.names else self._at_line if reading.header_line else self._found
        )
        header = find([reading.separator] if reading.separator else SEPARATORS)
        if not (header or reading.separator):
            header = find([SPACES])
        if not header:
            raise self._not_found()
        if header.is_open:
            raise BadData(f"{reading.path}, row {header.number}: {OPEN_QUOTE}")
        self.separator = header.separator
        rows = list(_rows(lines, self.separator))
        self.time = self._place(header.cells) or 0
        begin = header.number + self._notes(rows[header.number :])
        self.above = rows[:begin]
        heads = (row for row in [header, *rows[header.number : begin]] if not row.is_comment)
        words = {cell for row in heads for cell in row.cells if not LIKE_A_TIME.match(cell)}
        self.words = words - self._nulls  # of the names and units
        self.first_line = rows[begin].line if begin < len(rows) else len(lines)
        filled = [row for row in rows[begin:] if any(row.cells)]
        timed = [row for row in filled if reading.skip_untimed and row.is_data(self.time)]
        first = next(iter(timed or filled), header)
        self._refuse_rivals(header, first)
        # Either of the two rows may end in a separator that the other lacks.
        names, width = header.cells, len(first.cells)
        if not any(names[width:]) and first.cells[len(names) :] in ([], [""]):
            names = [*names, ""][:width]
        self.names = _numbered(names)
        self.unnamed = set(self.names) - set(names)
        self.first = ([] if first is header else first.cells) + [""] * len(names)

    def _place(self, cells: list[str]) -> int | None:
        return find_column(_numbered(cells), self._reading.on) if any(cells) else None

    def _found(self, separators: Sequence[str]) -> HeaderRow | None:
        """The last row above the data that names the time column."""
        header, place, is_detail = None, 0, False
        rows = [row for separator in separators for row in _rows(self._lines, separator)]
        widths = {(row.separator, len(row.cells)) for row in rows if not row.is_comment}
        # Of one line's readings the widest counts, and a lone column may have decimal commas.
        for row in sorted(rows, key=lambda row: (row.line, len(row.cells), row.separator == ";")):
            fits = not row.is_comment or (row.separator, len(row.cells)) in widths
            found = self._place(row.cells) if fits or row.cell(0) == "#" else None
            if header and row.separator == header.separator and not is_detail:
                # A row without a time may still hold the time column's name as a value.
                timeless = place < len(row.cells) and row.cell(place) in self._nulls
                if row.is_data(place) or (found is not None and timeless):
                    return header if self._may_separate(header, row) else None
                if row.cells == header.cells or _is_note_on(header, row, place):
                    continue
            if found is not None:
                detail = bool(_DETAIL.match(row.cell(found + 1)))
                if header is None or not detail or header.line == row.line:
                    header, place, is_detail = row, found, detail
        return header if header and self._may_separate(header, header) else None

    def _at_line(self, separators: Sequence[str]) -> HeaderRow | None:
        """The widest reading of the row of --header-line that names the time column."""
        number = int(self._reading.header_line or 0)
        readings = (islice(_rows(self._lines, one), number - 1, number) for one in separators)
        rows = [row for rows in readings for row in rows if self._place(row.cells) is not None]
        return max(rows, key=lambda row: (len(row.cells), row.separator == ";"), default=None)

    def _may_separate(self, header: HeaderRow, first: HeaderRow) -> bool:
        """Spaces also occur within names and times, so they separate only if nothing else does."""
        if header.separator != SPACES or self._reading.separator:
            return True
        others = set(SEPARATORS).intersection(self._lines[header.line])
        has_data = first is not header or not "".join(self._lines[header.line + 1 :]).strip()
        return not others and has_data and len(header.cells) == len(first.cells)

    def _given(self, separators: Sequence[str]) -> HeaderRow | None:
        """The header of --names, as if it stood just above the first row of data."""
        names = list(map(tidy, next(split([self._reading.names or ""], ","))))
        place = self._place(names) or 0
        firsts = []

        def has_data(row: HeaderRow) -> bool:
            timeless = len(row.cells) == len(names) and row.cell(place) in self._nulls
            return row.is_data(place) or (timeless and any(map(NUMBER.fullmatch, row.cells)))

        for separator in separators:
            row = next(filter(has_data, _rows(self._lines, separator)), None)
            if row and len(row.cells) >= len(names) and not any(row.cells[len(names) :]):
                firsts.append(row)
        first = min(firsts, key=lambda row: (row.line, row.separator == ","), default=None)
        return first and first._replace(number=first.number - 1, cells=names, is_open=False)

    def _notes(self, rows: Sequence[HeaderRow]) -> int:
        """How many rows below the header are no data: comments, or words above numbers."""
        above = list(takewhile(lambda row: not row.is_data(self.time), rows))
        below = zip_longest(*(r.cells for r in rows if r.is_data(self.time)), fillvalue="")
        numbers = [any(map(NUMBER.fullmatch, cells)) for cells in below]

        def is_note(row: HeaderRow) -> bool:
            cells = ["" if cell == "1" else cell for cell in row.cells]  # the unit of a ratio
            units = any(number and c not in self._nulls for c, number in zip(cells, numbers))
            wordy = units and not any(map(NUMBER.fullmatch, cells))
            return wordy or row.is_comment or not "".join(row.cells).strip("-")

        return len(list(takewhile(is_note, above)))

    def _refuse_rivals(self, header: HeaderRow, first: HeaderRow) -> None:
        top, below = self._lines[header.line], self._lines[first.line]
        for row in self.above if header.is_comment and self.separator == SPACES else ():
            fits = len(row.cells) == len(header.cells) and self._place(row.cells) is not None
            if fits and row.cells != header.cells:  # any sentence has words between spaces
                raise BadData(
                    f"{self._reading.path} has two comments that could be its header, in rows "
                    f"{header.number} and {row.number}. Pass {self._reading.flag('names', 'A,B')}."
                )
        # An empty first name above an empty last cell, which runs of spaces would both drop.
        shifted = self.separator == SPACES and top[0] == " " != below[0] and below.endswith(" \n")
        if shifted and not self._reading.separator:
            flag = self._reading.flag("separator", " ", "space")
            raise BadData(f"{self._reading.path} may have empty cells between spaces. Pass {flag}.")
        for other in "" if self._reading.separator else ";\t|".replace(self.separator, ""):
            if top.count(other) == below.count(other) > 0:  # as in "Time, s;Load, kg"
                raise BadData(
                    f"{self._reading.path} could be separated by {self.separator!r} or {other!r}: "
                    f"it has the row {top.strip()[:100]!r}. Pass "
                    f"{self._reading.flag('separator', 'CHARACTER')}."
                )

    def _not_found(self) -> BadData:
        reading, start = self._reading, next(filter(None, map(str.strip, self._lines)))
        flag, problem = reading.flag, f"has no column {' or '.join(map(repr, reading.on))}"
        unnamed = start.removeprefix('""').startswith(tuple(SEPARATORS))
        advice = f"Name the time column with --on{' column1' * unnamed}"
        if reading.header_line:
            start = "".join(self._lines[int(reading.header_line) - 1 :][:1]).strip()
            problem += f" in line {reading.header_line}"
        elif reading.names:
            problem, advice = "has no first row of data that fits --names", "Name every column"
        elif start.startswith(("{", "[{")) or start == "[":
            return BadData(f"{reading.path} is JSON. Save it as CSV or Parquet.")
        elif LIKE_A_TIME.match(start.lstrip('"')):
            advice = f"If it has no header, give one with {flag('names', f'{reading.on[0]},...')}"
        return BadData(
            f"{reading.path} {problem}; it begins {start[:100]!r}. {advice}, or give the separator "
            f"with {flag('separator', 'CHARACTER')}."
        )


def _is_note_on(header: HeaderRow, row: HeaderRow, time: int) -> bool:
    """A comment, or units as in "Date,m" below "Date,Level". A title leaves a column unnamed."""
    alike = row.number == header.number + 1 and row.cell(time) == header.cell(time)
    named = all(name or not unit for name, unit in zip(header.cells, row.cells))
    is_comment = row.is_comment and not header.is_comment
    return len(row.cells) == len(header.cells) and named and (alike or is_comment)


def _numbered(names: list[str]) -> list[str]:
    return [name or f"column{position + 1}" for position, name in enumerate(names)]
