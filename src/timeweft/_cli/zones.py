"""Refusing times that may only be read in a zone which the files do not name."""

import datetime as dt
import functools
import re
from collections.abc import Sequence
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa

from .. import Grid
from .._rules.options import options_for
from .._time.units import SECOND
from .clocks import HOUR
from .inputs import Input
from .request import Request
from .stamps import Stamps
from .stream import BadData, numbered

UTC_OFFSETS = {"+00:00", "-00:00"}


def check_days_are_known(inputs: Sequence[Input], request: Request) -> None:
    """Refuse to count days, or read naive bounds, among times with several offsets."""
    if not _needs_wall_clock(request):
        return
    offsets: dict[str, str] = {}
    for one in inputs:
        stamps = one.file.columns.get(one.reading.time)
        # A file that is all in UTC says nothing about the local clock.
        if isinstance(stamps, Stamps) and not one.reading.zone and stamps.offsets - UTC_OFFSETS:
            offsets |= dict.fromkeys(stamps.offsets, one.reading.path)
    if len(offsets) > 1:
        (first, path), (second, other_path) = sorted(offsets.items())[:2]
        raise BadData(
            f"{path} has times at {first} and {other_path} at {second}, so it is not known when "
            "their days begin. Name the zone, as in --zone Europe/Berlin or --zone UTC."
        )


def _needs_wall_clock(request: Request) -> bool:
    if any(duration.calendar for duration in options_for("", request.options).rule.durations):
        return True
    if not isinstance(request.at, Grid):
        return False
    step, bounds = request.at.every, request.at.spans[0]
    dates = [bound for bound in bounds if isinstance(bound, str) and re.match(r"\d{4}-", bound)]
    if any(not re.search(r":\d\d.*[-+Z]|UTC", date) for date in dates):
        return True
    # A default start lies on a multiple of the step, which an offset of whole hours may change.
    return step.calendar or (
        step.temporal and bounds[0] is None and 3600 * SECOND % step.amount > 0
    )


def check_no_hour_repeats(one: Input) -> None:
    """Refuse a folder whose naive times step back only where summer time ends.

    A folder is sorted without being asked, which would shuffle the two passes of that hour.
    """
    reading, stream = one.reading, one.stream
    time, keys = reading.time, list(reading.by)
    type = stream.schema.field(time).type
    is_naive = pa.types.is_timestamp(type) and type.tz is None
    if not is_naive or not reading.sort or reading.sort_asked or reading.is_axis:
        return
    latest, suspect = None, None
    for start, batch in numbered(stream.read([*keys, time])):
        fresh = batch.to_pandas().set_axis(range(start, start + len(batch)))
        rows = fresh if latest is None else pd.concat([latest, fresh])
        groups = rows.groupby(keys or np.zeros(len(rows), np.int8), dropna=False, sort=False)
        latest = groups.tail(1)
        if rows[time].is_monotonic_increasing:
            continue
        before = groups[time].shift()
        back = rows[time] < before
        # The folder's next file may begin anywhere, and a batch never spans two files.
        in_batch = rows.index.to_series().groupby(groups.ngroup()).shift() >= start
        is_short = before - rows[time] <= HOUR
        if (back & in_batch & ~is_short).any():
            return  # Rows that are in no order cannot show a repeated hour.
        for row in rows.index[back & is_short]:
            if _is_repeated(rows[time][row]) and _is_repeated(before[row]):
                suspect = suspect or (row, rows[time][row])
            elif in_batch[row]:
                return
    if suspect is not None:
        raise BadData(
            f"{stream.label}, row {stream.row_number(suspect[0])}: the times step back to "
            f"{suspect[1]}, as when summer time ends. Pass {reading.flag('zone', 'ZONE')} or, if "
            "the clock was not changed, --sort."
        )


def _is_repeated(stamp: pd.Timestamp) -> bool:
    return 1 < stamp.year < 9999 and _is_repeated_anywhere(stamp.floor("30min").to_pydatetime())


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
