"""Refusing times whose meaning depends on a zone that neither the files nor the flags name."""

import datetime as dt
import functools
import re
from collections.abc import Sequence
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa

from .. import Grid
from .._disk.streams import numbered
from .._rules.options import options_for
from .._time.units import SECOND
from .clocks import HOUR, as_frame
from .errors import BadData
from .inputs import Input
from .request import Request
from .stamps import TimeParser

UTC_OFFSETS = {"+00:00", "-00:00"}


def check_days_are_known(inputs: Sequence[Input], request: Request) -> None:
    """Refuse times with several UTC offsets and no --zone, if the result needs a wall clock.

    A wall clock is needed for calendar durations, for example, and for grid bounds without offsets.
    """
    if not _needs_wall_clock(request):
        return
    file_of_offset: dict[str, str] = {}
    for input in inputs:
        reading, parser = input.reading, input.file.parsers.get(input.reading.time)
        # A file that is all in UTC says nothing about the local clock.
        if isinstance(parser, TimeParser) and not reading.zone and parser.offsets - UTC_OFFSETS:
            file_of_offset |= dict.fromkeys(parser.offsets, reading.path)
    if len(file_of_offset) > 1:
        (first, path), (second, other_path) = sorted(file_of_offset.items())[:2]
        raise BadData(
            f"{path} has times at {first} and {other_path} at {second}, so it is not known when "
            "their days begin. Name the zone, as in --zone Europe/Berlin or --zone UTC."
        )


def _needs_wall_clock(request: Request) -> bool:
    """Return whether the result would depend on the offset in which the times are shown."""
    if any(duration.calendar for duration in options_for("", request.options).rule.durations):
        return True
    if not isinstance(request.at, Grid):
        return False
    step, bounds = request.at.every, request.at.spans[0]
    dates = [bound for bound in bounds if isinstance(bound, str) and re.match(r"\d{4}-", bound)]
    if any(not re.search(r":\d\d.*[-+Z]|UTC", date) for date in dates):
        return True  # A bound without an offset is read on the wall clock.
    if step.calendar:
        return True
    # A default start is a multiple of the step on the wall clock. Moving that clock by whole hours
    # leaves those multiples in place only if the step divides an hour.
    return step.temporal and bounds[0] is None and 3600 * SECOND % step.amount > 0


def check_no_hour_repeats(input: Input) -> None:
    """Refuse a folder whose naive times step back only where summer time ends.

    A folder is sorted even without --sort, which would interleave the two occurrences of that hour.
    """
    reading, stream, type = input.reading, input.stream, input.type_of(input.reading.time)
    is_naive = pa.types.is_timestamp(type) and type.tz is None
    is_sorted_unasked = reading.sort and not reading.sort_asked and not reading.is_at_file
    if is_naive and is_sorted_unasked and (step := _step_back_in_autumn(input)):
        row, time = step
        raise BadData(
            f"{stream.label}, row {stream.row_number(row)}: the times step back to {time}, as when "
            f"summer time ends. Pass {reading.flag('zone', 'ZONE')} or, if the clock was not "
            "changed, --sort."
        )


def _step_back_in_autumn(input: Input) -> tuple[int, pd.Timestamp] | None:
    """Return the position and time of the first row that steps back within a repeated hour.

    Return None if there is no such row, or if other steps back show that the rows are in no order.
    """
    time, keys = input.reading.time, list(input.reading.by)
    last_of_groups, suspect = None, None
    for start, batch in numbered(input.stream.read([*keys, time])):
        rows = as_frame(batch, start)
        if last_of_groups is not None:
            rows = pd.concat([last_of_groups, rows])
        groups = rows.groupby(keys or np.zeros(len(rows), np.int8), dropna=False, sort=False)
        last_of_groups = groups.tail(1)
        if rows[time].is_monotonic_increasing:
            continue
        previous = groups[time].shift()
        goes_back = rows[time] < previous
        is_short = previous - rows[time] <= HOUR
        # The folder's next file may begin at any time, and a batch never spans two files. So only
        # a step from a row of the same batch shows disorder.
        within_batch = rows.index.to_series().groupby(groups.ngroup()).shift() >= start
        if (goes_back & within_batch & ~is_short).any():
            return None
        for row in rows.index[goes_back & is_short]:
            if _is_repeated(rows[time][row]) and _is_repeated(previous[row]):
                suspect = suspect or (row, rows[time][row])
            elif within_batch[row]:
                return None
    return suspect


def _is_repeated(wall: pd.Timestamp) -> bool:
    """Return whether the clocks of any zone show this time twice."""
    # Summer time ends on a whole half hour, and rounding to that lets the cache answer most calls.
    in_range = dt.MINYEAR < wall.year < dt.MAXYEAR
    return in_range and _is_repeated_anywhere(wall.floor("30min").to_pydatetime())


@functools.cache
def _is_repeated_anywhere(wall: dt.datetime) -> bool:
    for zone in _all_zones():
        first, second = (wall.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
        if first < second:
            return True
    return False


@functools.cache
def _all_zones() -> list[ZoneInfo]:
    return list(map(ZoneInfo, available_timezones()))
