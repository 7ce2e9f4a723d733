"""Putting any file's times on one clock: epochs, zones, and the hour that autumn repeats."""

import functools
import math
from collections.abc import Callable, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .cells import BadCell, Cells, convert, first_of
from .reading import Reading
from .sorting import steps_back
from .stream import BadData, Stream, numbered

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
HOUR = pd.Timedelta(1, "h").as_unit("s")
_SPREADSHEET_DAYS_TO_1970 = 25_569


def on_the_clock(stream: Stream, reading: Reading) -> Stream:
    """The stream after --epoch and --zone. A row without a time or a name is refused."""

    def times(cells: Cells, start: int) -> Cells:
        if reading.epoch and _is_number(cells.type):
            problem = f"is out of range for --epoch {reading.epoch}. Is that this file's unit?"
            cells = convert(lambda part: _since_epoch(part, reading.epoch), cells, start, problem)
        return cells if reading.is_axis else _required("time", cells, start)

    named = dict.fromkeys(reading.long[:1], functools.partial(_required, "name"))
    stream = stream.mapped(dict.fromkeys(reading.times, times) | named)
    passes = functools.cache(functools.partial(_first_passes, stream, reading))
    steps = {name: functools.partial(_zoned, reading, passes, name) for name in reading.times}
    return stream.mapped(steps) if reading.zone else stream


def _is_number(type: pa.DataType) -> bool:
    """Large text is how a time column of text keeps every digit."""
    return str(type).startswith(("int", "uint", "float", "double", "decimal", "large_string"))


def _required(what: str, cells: Cells, start: int) -> Cells:
    if cells.null_count:
        row = start + pc.index(cells.is_null(), True).as_py()
        raise BadCell(row, f"the row has no {what}. Give it one, or delete it.")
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
    if pa.types.is_date(times.type):
        times = times.cast(pa.timestamp("s"))
    if not pa.types.is_timestamp(times.type):
        return times
    zoned = pa.timestamp(times.type.unit, reading.result_zone or reading.zone)
    if times.type.tz is not None:
        return times.cast(zoned)
    wall = pd.DatetimeIndex(times.to_pandas())
    local = wall.tz_localize(reading.zone, "NaT", "NaT")
    if local.isna().sum() > times.null_count:
        known = passes(name).reindex(range(start, start + len(wall)))
        chosen = wall.tz_localize(reading.zone, known.to_numpy(bool, na_value=False), "NaT")
        local = local.where(known.isna().to_numpy(), chosen)
    if (lost := pa.array(local.isna() & wall.notna())).true_count:
        raise BadCell(
            first_of(times, lost, start),
            f"is skipped by the clocks of {reading.zone}, or repeated where the order of the rows "
            "does not tell when. Write the times with offsets. If this clock ignores summer time, "
            f"give its offset, as in {reading.flag('zone', '+01:00')}.",
        )
    return pa.array(local.tz_convert("UTC")).cast(zoned)


def _first_passes(stream: Stream, reading: Reading, time: str) -> pd.Series:
    """For rows in a repeated hour, whether they are before the clocks went back, if that shows.

    It does if the file, or else each group, is in order but for one step back in that hour.
    """

    def repeated(rows: pd.DataFrame, hours: int = 0) -> pd.DataFrame:
        rows = rows.assign(**{time: rows[time] + hours * HOUR})
        return rows[rows[time].dt.tz_localize(reading.zone, "NaT", "shift_forward").isna()]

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
    """Refuse files whose numbers would compare as times, though they count in different units."""
    if len({_scale(*file, whole=False) for file in files} - {None}) > 1:
        scales = {_scale(*file, whole=True): file[0] for file in files}
        if len(differing := [scales[scale] for scale in scales if scale is not None]) > 1:
            flags = " and ".join(reading.flag("epoch", "UNIT") for reading in differing[:2])
            raise BadData(
                f"{differing[0].path} and {differing[1].path} seem to count from 1970 in different "
                f"units. Give each its own (s, ms, us or ns), with {flags}."
            )


def _scale(reading: Reading, stream: Stream, whole: bool) -> int | None:
    """By what power of 1,000 the times, or the first ones, are off a date from 1985 to 2128."""
    type, powers = stream.schema.field(reading.time).type, set()
    if pa.types.is_timestamp(type) and reading.epoch:
        return 0
    for batch in stream.read([reading.time]) if _is_number(type) else ():
        for end in pc.min_max(batch[0].cast(pa.float64(), safe=False)).as_py().values():
            seconds = (end or 0) / PER_SECOND.get(reading.epoch or "s", math.inf)
            powers.add(next((n for n in range(-3, 4) if 5e8 < seconds / 1000**n < 5e9), None))
        if not whole:
            break
    return powers.pop() if len(powers) == 1 else None
