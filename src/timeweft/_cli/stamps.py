"""Time columns: text as numbers or datetimes, numbers from an epoch, and zones."""

import calendar
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._time.units import NANOSECONDS
from .cells import BadCell, Cell, Cells, cast_or_none, convert, first_of, matching, without
from .reading import Reading
from .values import INTEGERS, NULLS, Marks, Values, is_number

NOT_A_TIME = "is not a time. Correct or delete the row, or give the spelling with --time-format."

_YEAR_LAST = r"^(\d\d?)[./-](\d\d?)[./-](\d{4})"
_DAY = r"(1[3-9]|[23]\d)"  # too large for a month
_OFFSET = r":\d\d([.,]\d+)? ?([ap]m)? ?(?P<offset>z|utc|gmt|[+-]\d\d(:?\d\d)?)$"
_PARTS = (
    r"^(?P<year>\d{4})[./-](?P<month>\d\d?|[a-z]+)[./-](?P<day>\d\d?)"
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt|(?P<offset>[+-]\d\d(?::?\d\d)?))?)?$"
)
_NAMED_MONTHS = {
    r"^(\d\d?)[ .-]+([a-z]+)[ .,-]+(\d{4})": r"\3-\2-\1",
    r"^([a-z]+)\.? (\d\d?),? (\d{4})": r"\3-\1-\2",
}
_MONTHS = {
    spelling.lower(): f"{n:02}"
    for n in range(1, 13)
    for spelling in (str(n), f"{n:02}", calendar.month_abbr[n], calendar.month_name[n])
} | {"sept": "09"}
_HOURS = {"": "00"} | {
    f"{hour % 12 or 12 if half else hour:{width}}{half}": f"{hour:02}"
    for hour in range(24)
    for half in ("", "am" if hour < 12 else "pm")
    for width in ("", "02")
}
_UNITS = {"ms": r":\d\d[.,]\d", "us": r":\d\d[.,]\d{4}", "ns": r":\d\d[.,]\d{7}"}
# What the survey looks for, until it has an example.
_SIGNS = {
    "day": rf"^{_DAY}[./-]\d\d?[./-]\d{{4}}",
    "month": rf"^\d\d?[./-]{_DAY}[./-]\d{{4}}",
    "year last": _YEAR_LAST,
    "clock": ":",
    **_UNITS,
}
# More digits than a float has, in the ways that times to the nanosecond are written.
_TOO_FINE = r"^(\d{9,11}[.,]\d{8,9}|\d{12,14}[.,]\d{5,6}|\d[.,]\d{17,}e\+?1[6-9])$"
_SPREADSHEET_DAYS_TO_1970 = 25_569


class Stamps:
    """A time column of text. It is used as `Values` is."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._nulls = pa.array([*NULLS, *reading.null])
        self.numbers: Values | None = None
        self._examples: dict[str, Cell] = {}
        self._offsets: set[str] = set()
        self._order = reading.date_order
        self._type = pa.null()

    def survey(self, cells: Cells, start: int) -> None:
        cells = without(cells, self._nulls)
        if self._see("first", cells, cells.is_valid(), start):
            numeric = is_number(cells.drop_null()[:1]).true_count
            self.numbers = Values([]) if numeric and not self._reading.time_format else None
        if self.numbers is not None:
            self.numbers.survey(cells, start)
            if not set(self.numbers.counts) <= INTEGERS:
                self._see("too fine", cells, matching(cells, _TOO_FINE), start)
        elif not self._reading.time_format:
            self._survey_datetimes(cells, start)

    def _see(self, sign: str, cells: Cells, flags: Cells, start: int) -> bool:
        cell = None if sign in self._examples else first_of(cells, flags, start)
        if cell is not None:
            self._examples[sign] = cell
        return cell is not None

    def _survey_datetimes(self, cells: Cells, start: int) -> None:
        if "naive" in self._examples and cast_or_none(cells, self._naive_type()) is not None:
            return  # nothing new, and patterns are slow
        unseen = {sign: signal for sign, signal in _SIGNS.items() if sign not in self._examples}
        if unseen and matching(cells, "|".join(unseen.values())).true_count:
            for sign, pattern in unseen.items():
                self._see(sign, cells, matching(cells, pattern), start)
        zoned = matching(cells, _OFFSET)
        self._see("zoned", cells, zoned, start)
        self._see("naive", cells, pc.invert(zoned), start)
        if zoned.true_count:
            ends = pc.utf8_slice_codeunits(cells.filter(zoned), -6).unique()
            self._offsets.update(pc.replace_substring_regex(ends, r"^[^+-]*", "").to_pylist())

    def settle(self, marks: Marks, advice: str) -> None:
        examples = self._examples
        if self.numbers is not None:
            rounded = self.numbers.examples.pop("huge", None) or examples.get("too fine")
            self.numbers.settle_as_numbers(marks, "Correct or delete the row.")
            if rounded and self.numbers.type == pa.float64() and not self._reading.epoch:
                raise BadCell(
                    rounded,
                    "has more digits than a float holds. To read it exactly, as a time since "
                    "1970, give its unit with --epoch.",
                )
        elif "first" in examples:
            self._order = self._date_order()
            self._type = self._datetime_type()

    def _date_order(self) -> str | None:
        examples = self._examples
        proven = sorted((examples[name], name) for name in ("day", "month") if name in examples)
        order = self._reading.date_order or (proven[0][1] if proven else None)
        for cell, name in proven:
            if name != order:
                raise BadCell(cell, f"is not a date with the {order} first. Correct the row.")
        if order is None and "year last" in examples:
            raise BadCell(
                examples["year last"],
                "could have the day or the month first. Pass --date-order day or "
                "--date-order month.",
            )
        return order

    def _datetime_type(self) -> pa.DataType:
        examples = self._examples
        if format := self._reading.time_format:
            zoned = "%z" in format or "%Z" in format
            return pa.timestamp("ns" if "%f" in format else "s", "UTC" if zoned else None)
        if "zoned" not in examples:
            return self._naive_type()
        if "naive" in examples:
            raise BadCell(
                examples["naive"],
                f"is not a time with an offset, as {examples['zoned'].text!r} is. Correct or "
                "delete the row.",
            )
        # An offset that all rows share is kept, so that a grid's days are the file's days.
        offset, *others = {f"{o[:3]}:{o[3:].lstrip(':') or '00'}" for o in self._offsets}
        zone = "UTC" if others or offset[1:] in ("00", "00:00") else offset
        return pa.timestamp(self._naive_type().unit, zone)

    def _naive_type(self) -> pa.DataType:
        units = ["s", *(unit for unit in _UNITS if unit in self._examples)]
        return pa.timestamp(units[-1]) if "clock" in self._examples else pa.date32()

    def read(self, cells: Cells, start: int) -> Cells:
        cells = without(cells, self._nulls)
        if self.numbers is not None:
            exact = self._reading.epoch and self.numbers.type == pa.float64()
            return self.numbers.plain(cells) if exact else self.numbers.read(cells, start)
        if self._type == pa.null():
            return pa.nulls(len(cells))
        if format := self._reading.time_format:
            return convert(self._formatted, cells, start, f"does not fit --time-format {format}.")
        return convert(self._datetimes, cells, start, NOT_A_TIME)

    def _formatted(self, cells: Cells) -> Cells:
        format, zoned = self._reading.time_format, self._type.tz is not None
        return pa.array(pd.to_datetime(cells.to_pandas(), format=format, utc=zoned), self._type)

    def _datetimes(self, cells: Cells) -> Cells:
        times = cast_or_none(cells, self._type)
        return self._iso(cells).cast(self._type) if times is None else times

    def _iso(self, cells: Cells) -> Cells:
        """The cells in ISO 8601, or null where they are in no known spelling."""
        cells = pc.ascii_lower(cells)
        numeric = {_YEAR_LAST: r"\3-\2-\1" if self._order == "day" else r"\3-\1-\2"}
        for pattern, year_first in (numeric | _NAMED_MONTHS).items():
            cells = pc.replace_substring_regex(cells, pattern, year_first)
        parts = pc.extract_regex(cells, _PARTS).flatten()
        year, month, day, hour, minute, second, fraction, half, offset = parts
        day, minute, second = (pc.ascii_lpad(part, 2, "0") for part in (day, minute, second))
        pieces = [year, "-", _look_up(month, _MONTHS), "-", day]
        if self._type != pa.date32():
            pieces += [" ", _look_up(_joined(hour, half), _HOURS), ":", minute, ":", second]
            if self._type.unit != "s":
                pieces += [".", pc.ascii_rpad(fraction, 1, "0")]
            if self._type.tz is not None:
                pieces.append(pc.if_else(pc.equal(offset, ""), "Z", offset))
        return _joined(*pieces)


def _joined(*pieces: Cells | str) -> Cells:
    return pc.binary_join_element_wise(*pieces, "")


def _look_up(cells: Cells, table: dict[str, str]) -> Cells:
    return pa.array(table.values()).take(pc.index_in(cells, pa.array(table.keys())))


def on_the_clock(times: Cells, start: int, reading: Reading) -> Cells:
    """Times of any file, after --epoch and --zone."""
    types, unit, zone = pa.types, reading.epoch, reading.zone
    numeric = (types.is_integer, types.is_floating, types.is_decimal, types.is_string)
    if unit and any(is_kind(times.type) for is_kind in numeric):
        problem = f"is out of range for --epoch {unit}. Is that its unit?"
        times = convert(lambda part: _since_epoch(part, unit), times, start, problem)
    if zone and types.is_date(times.type):
        times = times.cast(pa.timestamp("s"))
    if not zone or not types.is_timestamp(times.type):
        return times
    zoned = pa.timestamp(times.type.unit, zone)
    if times.type.tz is not None:
        return times.cast(zoned)
    return convert(
        lambda part: pa.array(part.to_pandas().dt.tz_localize(zone, "NaT", "NaT"), zoned),
        times,
        start,
        f"is skipped or repeated by the clocks of {zone}. Write the times with offsets, or pass a "
        "fixed offset such as --zone +01:00.",
    )


def _since_epoch(numbers: Cells, unit: str) -> Cells:
    if unit == "spreadsheet":  # days on a wall clock, written to about a tenth of a millisecond
        days = pc.subtract(numbers.cast(pa.float64()), _SPREADSHEET_DAYS_TO_1970)
        milliseconds = pc.round(pc.multiply(days, 86_400_000)).cast(pa.int64())
        times = milliseconds.cast(pa.timestamp("ms"))
    elif pa.types.is_integer(numbers.type):
        times = numbers.cast(pa.int64()).cast(pa.timestamp(unit, "UTC"))
    else:
        exact = numbers.cast(pa.string()).cast(pa.decimal256(55, 35))
        nanoseconds = pc.round(pc.multiply(exact, pa.scalar(Decimal(NANOSECONDS[unit]))))
        times = nanoseconds.cast(pa.int64()).cast(pa.timestamp("ns", "UTC"))
    times.cast(pa.timestamp("ns", times.type.tz))  # fails far from today, as with the wrong unit
    return times
