"""Putting any file's times on one clock: epochs, zones, and the hour that autumn repeats."""

import functools
from collections.abc import Callable, Sequence
from decimal import Decimal
from itertools import compress, islice, pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._time.calendar import tzinfo_of
from .cells import BadCell, Cells, convert, first_of
from .reading import SKIP_ADVICE, Reading
from .sorting import steps_back
from .stream import BadData, Stream, numbered

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
HOUR = pd.Timedelta(1, "h").as_unit("s")
_SPREADSHEET_DAYS_TO_1970 = 25_569
# 1985 and 2128 as serial days, the end of a reset clock's first months, and both in each unit.
_RANGES = np.append([31_000, 84_000, 1e7], np.outer([*PER_SECOND.values()], [5e8, 5e9]))


def on_the_clock(stream: Stream, reading: Reading) -> Stream:
    """The stream after --epoch and --zone. A row without a time or a name is refused."""

    def times(cells: Cells, start: int) -> Cells:
        if reading.epoch and _is_number(cells.type):
            problem = f"is out of range for --epoch {reading.epoch}. Is that this file's unit?"
            cells = convert(lambda part: _since_epoch(part, reading.epoch), cells, start, problem)
        return cells if reading.is_axis else _required("time", SKIP_ADVICE, cells, start)

    named = dict.fromkeys(reading.long[:1], functools.partial(_required, "name", ""))
    stream = stream.mapped(dict.fromkeys(reading.times, times) | named)
    passes = functools.cache(functools.partial(_first_passes, stream, reading))
    steps = {name: functools.partial(_zoned, reading, passes, name) for name in reading.times}
    return stream.mapped(steps) if reading.zone else stream


def _is_number(type: pa.DataType) -> bool:
    """Large text is how a time column of text keeps every digit."""
    return str(type).startswith(("int", "uint", "float", "double", "decimal", "large_string"))


def _required(what: str, advice: str, cells: Cells, start: int) -> Cells:
    if cells.null_count:
        row = start + pc.index(cells.is_null(), True).as_py()
        raise BadCell(row, f"the row has no {what}. Give it one, or delete it.{advice}")
    return cells


def _since_epoch(numbers: Cells, unit: str | None) -> Cells:
    if unit not in PER_SECOND:  # days on a wall clock, written to about a tenth of a millisecond
        days = pc.subtract(numbers.cast(pa.float64()), _SPREADSHEET_DAYS_TO_1970)
        milliseconds = pc.round(pc.multiply(days, 86_400_000)).cast(pa.int64())
        times = milliseconds.cast(pa.timestamp("ms"))
    elif pa.types.is_integer(numbers.type):
        times = numbers.cast(pa.int64()).cast(pa.timestamp(unit, "UTC"))
    else:
        exact = numbers.cast(pa.string()).cast(pa.decimal256(55, 35))
        nanoseconds = pc.round(pc.multiply(exact, pa.scalar(Decimal(10**9 // PER_SECOND[unit]))))
        times = nanoseconds.cast(pa.int64()).cast(pa.timestamp("ns", "UTC"))
    times.cast(pa.timestamp("ns", times.type.tz))  # fails far from today, as with the wrong unit
    return times


def _zoned(
    reading: Reading, passes: Callable[[str], pd.Series], name: str, times: Cells, start: int
) -> Cells:
    are_days = pa.types.is_date(times.type)
    times = times.cast(pa.timestamp("s")) if are_days else times
    if not pa.types.is_timestamp(times.type):
        return times
    zoned = pa.timestamp(times.type.unit, reading.result_zone or reading.zone)
    if times.type.tz is not None:
        return times.cast(zoned)
    wall, zone = pd.DatetimeIndex(times.to_pandas()), tzinfo_of(reading.zone)
    # A day starts even if its midnight is skipped or repeated.
    local = wall.tz_localize(zone, *(True, "shift_forward") if are_days else ("NaT", "NaT"))
    if local.isna().sum() > times.null_count:
        known = passes(name).reindex(range(start, start + len(wall)))
        chosen = wall.tz_localize(zone, known.to_numpy(bool, na_value=False), "NaT")
        local = local.where(known.isna().to_numpy(), chosen)
    if (lost := pa.array(local.isna() & wall.notna())).true_count:
        winter = wall[np.asarray(lost)][0].tz_localize(zone, False, "shift_backward")
        raise BadCell(
            first_of(times, lost, start),
            f"is skipped by the clocks of {reading.zone}, or repeated where the order of the rows "
            "does not tell when. Write the times with offsets. If this clock ignores summer time, "
            f"give its offset, as in {reading.flag('zone', winter.isoformat()[-6:])}.",
        )
    return pa.array(local.tz_convert("UTC")).cast(zoned)


def _first_passes(stream: Stream, reading: Reading, time: str) -> pd.Series:
    """For rows in a repeated hour, whether they are before the clocks went back, if that shows.

    It does if the file, or else each group, is in order but for one step back in that hour.
    """

    zone = tzinfo_of(reading.zone)

    def repeated(rows: pd.DataFrame, hours: int = 0) -> pd.DataFrame:
        rows = rows.assign(**{time: rows[time] + hours * HOUR})
        return rows[rows[time].dt.tz_localize(zone, "NaT", "shift_forward").isna()]

    found, parts, beside = pd.Series(dtype=bool), [], list[pd.DataFrame]()
    if time != reading.time:  # when samples became known, which may be in any order
        return found
    groups, groups_ascend = [*reading.by, *reading.long[:1]], True
    for start, batch in numbered(stream.read([time, *groups])):
        rows = batch.to_pandas().set_axis(range(start, start + len(batch))).dropna(subset=time)
        parts.append(repeated(rows))
        beside += repeated(rows, 1), repeated(rows, -1)
        if groups:
            step = rows.groupby(groups, dropna=False)[time].diff()
            within = rows.index.isin(parts[-1].index) & step.gt(-HOUR)
            groups_ascend &= not (step.lt(pd.Timedelta(0)) & ~within).any()
    rows = pd.concat(parts)
    hourly = pd.MultiIndex.from_frame(rows).isin(pd.MultiIndex.from_frame(pd.concat(beside)))
    steps = rows[time].diff().lt(pd.Timedelta(0)) & (np.diff(rows.index, prepend=-2) == 1)
    in_order = int(steps.sum()) == steps_back(stream, time)
    by_group = bool(groups) and groups_ascend and (in_order or not reading.sort)
    for keys in [groups[:0]] * in_order + [groups] * by_group:
        hours = rows.groupby([rows[time].dt.floor("D"), *keys], dropna=False).ngroup()
        step = rows[time].groupby(hours).diff()
        twice = hourly & (keys == groups) & (hours.groupby(hours).transform("size") == 2)
        back = (step.lt(pd.Timedelta(0)) | (twice & step.eq(pd.Timedelta(0)))).groupby(hours)
        shown = back.cumsum().eq(0)[back.transform("sum") == 1]
        found = pd.concat([found, shown[~shown.index.isin(found.index)]])
    return found


def check_one_clock(files: Sequence[tuple[Reading, Stream]]) -> None:
    """Refuse times that would be compared, though they count in different units."""
    if not any(reading.epoch for reading, _ in files):  # the library refuses numbers beside dates
        files = [(r, stream) for r, stream in files if _is_number(stream.schema.field(r.time).type)]
    columns = [(reading, stream, name) for reading, stream in files for name in reading.times]
    if len({_units(*column, whole=False) for column in columns}) <= 1:
        return
    found: dict[Reading, set[float]] = {reading: set() for reading, _ in files}
    for reading, stream, name in columns:
        found[reading] |= _units(reading, stream, name, whole=True)
        if len(found[reading]) > 1:
            problem = "has times that seem to count from 1970 in different units"
            raise BadData(f"{reading.path} {problem}, as {name!r} shows. Convert them to one.")
    for a, b in pairwise({unit: own for own in found for unit in found[own]}.values()):
        raise BadData(
            f"{a.path} and {b.path} seem to count from 1970 in different units. Give each its own "
            f"(s, ms, us, ns or spreadsheet), with {a.flag('epoch', 'UNIT')} and "
            f"{b.flag('epoch', 'UNIT')}."
        )


def _units(reading: Reading, stream: Stream, name: str, whole: bool) -> frozenset[float]:
    """The seconds in a unit that makes dates of the times, or the first ones, over that of --epoch.

    A counter that climbs through the range of dates is none, but a stray time changes nothing.
    """
    if not _is_number(stream.schema.field(name).type) or reading.epoch == "spreadsheet":
        return frozenset([1])
    counts = np.zeros(len(_RANGES) + 1, int)
    for batch in islice(stream.read([name]), None if whole else 1):
        numbers = batch[0].drop_null().cast(pa.float64(), safe=False).to_numpy()
        counts += np.bincount(_RANGES.searchsorted(numbers), minlength=len(counts))
    if counts[1] == counts.sum() > 0:
        return frozenset([86_400])
    others = np.cumsum(counts[:2:-2])[:0:-1]  # between the ranges, from just below each one up
    dates = compress(PER_SECOND.values(), counts[4::2] > 100 * others)
    return frozenset(PER_SECOND[reading.epoch or "s"] / per_second for per_second in dates)
