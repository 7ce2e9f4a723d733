"""One file as a stream, with common names for its keys and a parser for each column of text."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import NULLS, Cells, bytes_of, composed, plain_key_type, plain_keys
from .parquet import ParquetTable, is_parquet
from .reading import Reading, find_column, find_columns, no_column, pick_columns
from .stamps import DATE, TIME_OF_DAY, Stamps
from .stream import BadData, Batch, Stream, numbered
from .text import TextTable
from .values import NUMBER, KeyValues, Values
from .workspace import Workspace

OTHER_FORMATS = {"a spreadsheet": "xls[xmb]|ods|numbers", "JSON": "(nd)?jsonl?"}
CLOCK_NAMES = ("time", "hour")
MIDNIGHT = r"[ T]0?0:00(:00(\.0+)?)?$"
# What may be a time of day in any column, and in one with such a name.
CLOCK, NAMED_CLOCK = r"\d\d?:\d\d(?!\d).*", r"|\d{1,6}|\d\d?[.h]\d\d(?!\d).*"


class InputFile:
    def __init__(self, reading: Reading, file_count: int, space: Workspace) -> None:
        self.reading, self._space, path = reading, space, reading.path
        for format, suffix in OTHER_FORMATS.items():
            if re.search(rf"\.({suffix})(\.gz|\.bz2|\.zst)?$", path, re.I):
                raise BadData(f"{path} is {format}. Save it as CSV or Parquet.")
        with self._naming():
            self.is_text = not is_parquet(path)
            table = TextTable(reading, space) if self.is_text else ParquetTable(reading, file_count)
        self.table, self._positions = table, pick_columns(table.names, reading)
        self.date = self._date_column(self._positions[reading.time])
        self._check_known_dates()
        heading = table.names[self._positions[reading.time]]
        self.offset = re.findall(r"(?:GMT|UTC) ?([+-]\d\d?(?::\d\d)?)\b", heading)
        names = [n for n, place in self._positions.items() if place != self.date or n in reading.by]
        types = {name: table.types[self._positions[name]] for name in names}
        types |= {name: plain_key_type(types[name]) for name in reading.keys}
        kept = find_columns(names, [*reading.text, *reading.long])
        self._texts = {name for name in reading.by if find_columns([name], reading.text)}
        formatted = reading.time_format and not reading.epoch
        self._texts |= {n for n in reading.times if formatted and pa.types.is_integer(types[n])}
        types |= dict.fromkeys(
            [*self._texts, *[reading.time] * (self.date is not None)], pa.string()
        )
        self.stream = Stream(path, pa.schema(types), table.rows, self._read, table.row_number)
        if reading.skip_untimed:
            self.stream = _without_untimed(self.stream, reading)
        self.columns: dict[str, Values] = {}
        for place, name in enumerate(names):
            if name in reading.keys and (type := table.types[self._positions[name]]).num_fields:
                raise BadData(f"{path}: {name!r} is {type}, which cannot be a time or key.")
            if name in reading.times and self._positions[name] in table.periods:
                raise BadData(f"{path}: {name!r} holds pandas periods. Save them as timestamps.")
            if name in reading.times and types[name] == pa.string():
                self.columns[name] = Stamps(reading, name == reading.time and self.date is not None)
            elif self.is_text:
                kind = KeyValues if name in reading.by else Values
                self.columns[name] = kind(reading, name, as_text=place in kept)

    @contextmanager
    def _naming(self) -> Iterator[None]:
        path, flag = self.reading.path, self.reading.flag
        try:
            yield
        except UnicodeError:
            if path.lower().endswith(".xls"):  # some loggers give this suffix to text
                raise BadData(f"{path} is a spreadsheet. Save it as CSV or Parquet.") from None
            raise BadData(
                f"{path} is neither Parquet nor text in the expected encoding. Save it as UTF-8 "
                f"CSV, or name its encoding, as in {flag('encoding', 'cp1252', 'utf-16')}."
            ) from None
        except (pa.ArrowException, OSError) as error:
            raise BadData(f"{path} cannot be read: {error}") from None

    def _date_column(self, time: int) -> int | None:
        """The column that completes times of day. Neither half of a time may be lost."""
        reading, names, first = self.reading, self.table.names, self.table.first
        flag, others = reading.flag, set(range(len(names))) - {*find_columns(names, reading.text)}
        if reading.date or reading.formats_no_date or TIME_OF_DAY.fullmatch(first[time]):
            if (date := find_column(names, [reading.date or "date"])) not in (None, time):
                return date
            if reading.date:
                raise no_column(reading, names, [reading.date], "--date needs it.")
            halves = [(place, time) for place in sorted(others - {time})]
        else:
            halves = [(time, place) for place in self._clocks()]
        for date, clock in (pair for pair in halves if self._is_date(*pair, time)):
            raise BadData(
                f"{reading.path} has dates in {names[date]!r} and times of day in "
                f"{names[clock]!r}. To join them, pass {flag('on', names[clock])} "
                f"{flag('date', names[date])}. If they are unrelated, pass "
                f"{flag('text', names[clock if date == time else date])}."
            )
        return None

    def _check_known_dates(self) -> None:
        reading, table = self.reading, self.table
        if reading.known_at and DATE.fullmatch(table.first[self._positions[reading.known_at]]):
            for clock in map(table.names.__getitem__, self._clocks()):
                raise BadData(
                    f"{reading.path} has only dates in {reading.known_at!r}, and times of day in "
                    f"{clock!r}. Join them in one column or, if they are unrelated, pass "
                    f"{reading.flag('text', clock)}."
                )

    def _clocks(self) -> list[int]:
        """The value columns that seem to hold times of day."""
        names, first = self.table.names, self.table.first
        named = [p for p in find_columns(names, CLOCK_NAMES) if re.fullmatch(NAMED_CLOCK, first[p])]
        found = {*named, *(p for p in range(len(names)) if re.fullmatch(CLOCK, first[p]))}
        times = map(self._positions.__getitem__, self.reading.times)
        return sorted(found.difference(find_columns(names, self.reading.text), times))

    def _is_date(self, date: int, clock: int, time: int) -> bool:
        """Spreadsheets add a midnight to dates, but a log may also begin at one."""
        cell, format = self.table.first[date], self.reading.time_format
        if date == time and format:
            return not re.search("%[HIXcT]", format)
        named = find_columns([self.table.names[clock]], CLOCK_NAMES)
        named *= bool(re.search(r"\d[:.]\d\d", self.table.first[clock]))  # not just the hour
        return bool(DATE.fullmatch(re.sub(MIDNIGHT, "", cell) if named else cell))

    def _read(self, names: list[str]) -> Iterator[Batch]:
        time, positions = self.reading.time, [self._positions[name] for name in names]
        dates = [self.date] if self.date is not None and time in names else []
        with self._naming():
            for cells in self.table.read(positions + dates):
                self._space.advance(0)  # stops here after Ctrl-C
                columns = dict(zip(names, map(self._tidied, names, cells)))
                if dates:  # a date without its time of day is no time, rather than midnight
                    date, clock = cells[-1].cast(pa.string()), columns[time].cast(pa.string())
                    if b":" in bytes_of(date):
                        date = pc.replace_substring_regex(date, MIDNIGHT, "")
                    both = pc.binary_join_element_wise(date, clock, " ")
                    columns[time] = pc.if_else(pc.equal(clock, ""), clock, both)
                yield pa.record_batch(columns)

    def _tidied(self, name: str, cells: Cells) -> Cells:
        reading = self.reading
        cells = plain_keys(cells) if name in reading.keys else cells
        cells = cells.cast(pa.string()) if name in self._texts else cells
        is_parsed = name in (*reading.times, *reading.long[1:]) and cells.type == pa.string()
        cells = pc.utf8_trim_whitespace(cells) if is_parsed and not self.is_text else cells
        return composed(cells) if name in reading.keys else cells


def _without_untimed(stream: Stream, reading: Reading) -> Stream:
    """Leave out the rows without a time, before their other cells have any say in the types."""
    time = reading.time
    markers = pa.array([*NULLS, *(word for word in reading.null if not NUMBER.fullmatch(word))])

    def has_time(batch: Batch) -> Cells:
        times = batch[time]
        untimed = times.is_null(nan_is_null=True)
        if times.type == pa.string():
            untimed = pc.or_(untimed, pc.is_in(times, markers))
        return pc.invert(untimed)

    def read(names: list[str]) -> Iterator[Batch]:
        for batch in stream.read(list(dict.fromkeys([*names, time]))):
            yield batch.filter(has_time(batch)).select(names)

    def row_number(row: int) -> int:
        for start, batch in numbered(stream.read([time])):
            timed = np.flatnonzero(has_time(batch))
            if row < len(timed):
                return stream.row_number(start + int(timed[row]))
            row -= len(timed)
        raise IndexError(row)

    # Text has no count of its rows until it has been parsed.
    rows = sum(map(len, read([time]))) if stream.rows else 0
    return Stream(stream.label, stream.schema, rows, read, row_number)
