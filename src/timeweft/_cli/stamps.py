"""Time columns of text. A cell shows how the times are spelt, and a library parses by that."""

import functools
import re
from collections.abc import Hashable
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .cells import BadCell, Cell, Cells, blanked, cast_or_none, first_of, matching, without
from .reading import Reading
from .values import NUMBER, Marks, Values

_YEAR_LAST, _DAY = r"\d\d?([./-])\d\d?([./-])\d{4}", r"(1[3-9]|[23]\d)"
# For dates with the year last: how each order is spelt, and the dates that prove it.
_ORDERS = {
    "day": (r"%d\1%m\2%Y", rf"{_DAY}[./-]\d\d?[./-]\d{{4}}.*"),
    "month": (r"%m\1%d\2%Y", rf"\d\d?[./-]{_DAY}[./-]\d{{4}}.*"),
}
_DATES = {
    r"\d{4}([./-])\d\d?([./-])\d\d?": r"%Y\1%m\2%d",
    r"\d{4}([./-])[a-z]{3,9}([./-])\d\d?": r"%Y\1%B\2%d",
    r"\d\d?([ .-]+)[a-z]{3,9}([ .,-]+)\d{4}": r"%d\1%B\2%Y",
    r"[a-z]{3,9}(\.? )\d\d?(,? )\d{4}": r"%B\1%d\2%Y",
}
DATE = re.compile("|".join([*_DATES, r"\d\d?[./-](\d\d?|[a-z]{3})[./-]\d\d(\d\d)?"]), re.I)
TIME_OF_DAY = re.compile(
    r"\d\d?:\d\d(?P<seconds>:\d\d(?P<fraction>[.,]\d{1,9})?)?(?P<half>\s?[ap]m)?"
    r"(?P<zone> ?(z|utc|gmt|(?P<hours>[+-][01]\d)(:?(?P<minutes>[0-5]\d))?))?",
    re.I,
)
_UNITS = {"D": "", "s": "", "ms": "%g", "us": "%f", "ns": "%n"}  # with DuckDB's directives


class Spelling(NamedTuple):
    format: str
    unit: str
    offset: str | None = None  # which stands in the format as it is written


class Stamps(Values):
    """Numbers or datetimes, as the first cell is. `dated` ones are a date and a time, joined."""

    # Also the ways in which times to the nanosecond are written.
    doubtful = rf"{Values.doubtful}|\d{{9,11}}[.,]\d{{8,9}}|\d{{12,14}}[.,]\d{{5,6}}"
    doubtful, limit = rf"{doubtful}|\d[.,]\d{{17,}}e\+?1[6-9]", 1e8

    def __init__(self, reading: Reading, dated: bool) -> None:
        words = tuple(marker for marker in reading.null if not NUMBER.fullmatch(marker))
        super().__init__(replace(reading, null=words), "")  # 0 may be no reading, but is a time
        self._advice, self._dated, self._type = "Correct or delete the row.", dated, pa.null()
        self._numeric: bool | None = False if reading.time_format else None
        self._spellings: dict[Spelling, Cell] = {}
        self._order = reading.date_order
        self._offsets: set[str] = set()  # Those that a way of parsing took without being told.
        self._in_doubt: Cell | None = None  # the first date with the year last

    @property
    def plan(self) -> Hashable:
        return super().plan, self._order == "month"

    @property
    def offsets(self) -> set[str]:
        """Those that its times were written with."""
        spelt = {spelling.offset for spelling in self._spellings if spelling.offset}
        return spelt - {"UTC"} | self._offsets

    def read(self, cells: Cells, start: int) -> Cells:
        cells = without(cells, self._nulls)
        if cells.null_count == len(cells):
            return pa.nulls(len(cells), self._type)
        if self._numeric is None:
            self._numeric = bool(NUMBER.fullmatch(cells.drop_null()[0].as_py()))
        return super().read(cells, start) if self._numeric else self._datetimes(cells, start)

    def settle(self, marks: Marks) -> None:
        if self._numeric:
            super().settle(marks)
        elif self._in_doubt and not self._order:
            choice = self._reading.flag("date-order", *_ORDERS)
            raise BadCell(self._in_doubt, f"could have the day or the month first. Pass {choice}.")

    def _are_numbers(self) -> bool:
        return True

    def _float_type(self) -> pa.DataType:
        if self._reading.epoch:
            return pa.large_string()  # which keeps every digit
        if cell := self._examples.get("rounded"):
            advice = f"as a time since 1970, pass {self._reading.flag('epoch', 'UNIT')}"
            raise BadCell(cell, f"has more digits than a float holds. To read it {advice}.")
        return pa.float64()

    def _datetimes(self, cells: Cells, start: int) -> Cells:
        for some, order in product([cells[::256], cells], _ORDERS) if self._in_doubt else ():
            if not self._order and matching(some, _ORDERS[order][1]).true_count:
                self._order = order  # which the spellings so far have only guessed
                known = self._spellings.items()
                self._spellings = {self._spelling_of(c.text) or old: c for old, c in known}
        if getattr(self._type, "tz", None) == "UTC" and len(self.offsets) < 2:
            self._note_offsets(cells)
        # Arrow parses ISO 8601 soonest, but would not tell of another offset.
        zone, given = getattr(self._type, "tz", None), self._reading.time_format
        same = zone in (None, "UTC") or not pc.ends_with(cells, zone).false_count
        quick = self._spellings and same and not given and not self._may_wrap(cells)
        if quick and (times := cast_or_none(cells, self._type)) is not None:
            return times
        times, left = pa.nulls(len(cells), self._type), cells
        for spelling in self._spellings:
            times = pc.coalesce(_parsed(left, spelling, self._type), times)
            if times.null_count == cells.null_count:
                return times
            left = blanked(left, times.is_valid())
        self._learn(first_of(left, left.is_valid(), start))
        return self._datetimes(cells, start)

    def _note_offsets(self, cells: Cells) -> None:
        for ending in pc.utf8_slice_codeunits(cells, -6).unique().drop_null().to_pylist():
            if offset := re.search(r"([+-]\d\d):?(\d\d)?$", ending):
                self._offsets.add(f"{offset[1]}:{offset[2] or '00'}")

    def _may_wrap(self, cells: Cells) -> bool:
        """pyarrow 21 would read the year 9999 in nanoseconds as 1815."""
        ends = pc.min_max(cells).as_py().values() if getattr(self._type, "unit", 0) == "ns" else ()
        return not all("1678" < text < "2262" for text in ends)

    def _learn(self, cell: Cell) -> None:
        """Add the spelling of a cell that no known one fits, or blame that cell."""
        spelling, given = self._spelling_of(cell.text), self._reading.time_format
        if spelling is None or spelling in self._spellings:
            order = f" with the {self._order} first" * bool(self._order)
            advice = f"or give the spelling with {self._reading.flag('time-format', 'FORMAT')}"
            problem = f"is not a time{order}. Correct or delete the row, {advice}."
            raise BadCell(cell, f"does not fit --time-format {given}." if given else problem)
        for known, other in self._spellings.items():
            if (known.offset is None) != (spelling.offset is None):
                problem = f"and {other.text!r} are not both times with an offset."
                raise BadCell(cell, f"{problem} {self._advice}")
        self._spellings[spelling] = cell
        if spelling.format != given and re.match(_YEAR_LAST, cell.text):
            self._in_doubt = self._in_doubt or cell
        # An offset that all rows share is kept, so that a grid's days are the file's days.
        offset, *others = {known.offset for known in self._spellings}
        zone = "UTC" if others or offset in ("+00:00", "-00:00") else offset
        unit = max((known.unit for known in self._spellings), key=list(_UNITS).index)
        self._type = pa.date32() if unit == "D" else pa.timestamp(unit, zone)

    def _spelling_of(self, text: str) -> Spelling | None:
        given = self._reading.time_format or ""
        # Beside --zone, a Z that is spelt out must not pass for local time.
        is_utc = self._reading.zone and re.search("(?<!%)(Z|UTC|GMT)$", given)
        zone = "UTC" if "%z" in given.lower() else "+00:00" if is_utc else None
        own = Spelling(given, "ns" if "%f" in given else "s", zone)
        if given and not (self._dated and self._reading.formats_no_date):
            return own
        dates = {_YEAR_LAST: _ORDERS[self._order or "day"][0], **_DATES}
        matches = ((re.match(rf"{d}(?P<gap>t|,? +|$)", text, re.I), dates[d]) for d in dates)
        date, template = next((pair for pair in matches if pair[0]), (None, ""))
        if date is None:
            return None
        format, rest = date.expand(template) + date["gap"], text[date.end() :]
        if short := re.search(r"\b(?:[a-z]{3}|sep(t))\b", date[0], re.I):
            format = format.replace("%B", f"%b{short[1] or ''}")
        if given:
            return own._replace(format=format + given)
        if not (clock := TIME_OF_DAY.fullmatch(rest)):
            return None if rest else Spelling(format, "D")
        part = clock.groupdict("")
        unit = list(_UNITS)[1 + (len(part["fraction"]) + 1) // 3]
        format += ("%I:%M" if part["half"] else "%H:%M") + ":%S" * bool(part["seconds"])
        format += part["fraction"][:1] + _UNITS[unit] + re.sub(r"\w+", "%p", part["half"])
        offset = f"{part['hours'] or '+00'}:{part['minutes'] or '00'}" if part["zone"] else None
        return Spelling(format + part["zone"], unit, offset)


def _parsed(cells: Cells, spelling: Spelling, type: pa.DataType) -> Cells:
    """With null where a cell is spelt otherwise."""
    format, unit, offset = spelling
    if set(re.findall("%(.)", format)) - set("YymbBdHIMSgfnp"):  # rare, and pandas is slow
        found = pd.to_datetime(cells.to_pandas(), format=format, utc=bool(offset), errors="coerce")
        return pa.array(found, type)
    format = format.replace("'", "''").replace("%f", "%n" if unit == "ns" else "%f")
    with _database().cursor() as cursor:
        rows = cursor.from_arrow(pa.table({"c": cells}).__arrow_c_stream__())
        parsed = rows.select(f"c, try_strptime(c, '{format}') AS t")
        # DuckDB takes 24 for a year, and the words "epoch" and "infinity" for times.
        sound = r"t::TIMESTAMP >= '1000-01-01' AND (strlen(c) > 9 OR regexp_matches(c, '\d'))"
        times = parsed.select(f"if({sound}, t, NULL)").to_arrow_table()[0].combine_chunks()
    if offset:
        times = pc.subtract(times, pa.scalar(pd.Timedelta(f"{offset}:00").to_pytimedelta()))
    return times.cast(type)


@functools.cache
def _database() -> Any:
    import duckdb

    return duckdb.connect(config={"threads": 1, "enable_external_access": False})
