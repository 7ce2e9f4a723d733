"""Future cells that lie past the end of their recording, which are misses."""

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from .._core.axis import extents_of
from .._core.plan import Output
from .._time.durations import Duration
from .._time.limits import Shift, lengths
from .._time.offsets import Offsets
from .._time.times import UNTYPED, Times
from .._time.units import NAT, Array, arange
from .prepared import Prepared


class Last(NamedTuple):
    """A series' last time for each group code, or its only one, if it is `seen` there."""

    times: Times
    seen: Array
    delay: Duration | None = None


class Ending:
    """The ends of some columns that have one offset, one delay and one type of time."""

    def __init__(
        self,
        shift: Shift,
        places: Array,
        lasts: list[Last],
        columns: list[list[int]],
        like: Times,
    ) -> None:
        """`places` are those of the shift's offsets in the cells, and `columns` each last's."""
        self._shift, self._places = shift, places
        first = lasts[0].times
        self._ends = first.with_keys(np.stack([last.times.keys for last in lasts], axis=1))
        self._unseen = ~np.stack([last.seen for last in lasts], axis=1)
        self._columns = np.concatenate(columns)
        self._series = arange(len(columns)).repeat(list(map(len, columns)))
        self._safe = shift.safe_until(first.with_keys(self._ends.keys.min(axis=1)), like.type)
        self._safe[self._unseen.any(axis=1)] = -np.inf
        # Only the calendar can tell whether such a total as "1mo" and "-30D" is positive.
        total = Shift(shift.offsets, shift.offset)
        self._total = total if shift.offset is not None and total.varies(like.type) else None

    def near(self, anchors: Times, rows: Array) -> Array:
        """Whether each anchor may have such a cell. `rows` says which of the ends are its own."""
        return np.asarray(anchors.keys > (self._safe if len(self._safe) == 1 else self._safe[rows]))

    def blank(self, cells: Array, anchors: Times, rows: Array) -> None:
        """Make misses of those among cells shaped (anchors, offsets, columns)."""
        near = self.near(anchors, rows).nonzero()[0]
        if not len(near):
            return
        anchors, rows = (
            anchors.take(near),
            rows[near] if len(self._safe) > 1 else np.zeros(1, np.intp),
        )
        late = self._shift.passes(anchors, self._ends.with_keys(self._ends.keys[rows]))
        late |= self._unseen[rows, None]
        if self._total is not None:
            late &= self._total.passes(anchors, anchors.with_keys(anchors.keys[:, None]))
        picked = near[:, None, None], self._places[:, None], self._columns
        miss = cells.dtype.type(NAT if cells.dtype.kind == "i" else np.nan)
        cells[picked] = np.where(late[:, :, self._series], miss, cells[picked])


def _last_of(source: Prepared, number: int, like: Times) -> Last:
    series = source.numeric[number]
    groups = source.groups if series.by else None
    (extent,) = extents_of([[series]], groups)
    times = extent.latest
    if times.type is UNTYPED:
        times = Times(np.zeros(len(times.keys), like.keys.dtype), like.type)
    if groups is None:
        return Last(times, extent.seen, extent.timing.delay)
    # The last code is that of a group which the series lack.
    keys, seen = np.zeros(groups.count + 1, times.keys.dtype), np.zeros(groups.count + 1, bool)
    keys[groups.codes], seen[groups.codes] = times.keys, extent.seen
    return Last(times.with_keys(keys), seen, extent.timing.delay)


def _ahead(offsets: Offsets, offset: Duration | None, like: Times) -> list[int]:
    """Which of the offsets may add up with a rule's to more than zero."""
    varies = offset is not None and Shift(offsets, offset).varies(like.type)
    steady = like.type if varies else UNTYPED
    return [
        number
        for number, own in enumerate(offsets.durations)
        if lengths([own, offset], steady)[1] > 0
    ]


def endings(
    source: Prepared, outputs: list[Output], offsets: Offsets, like: Times, end: Times | None
) -> list[Ending]:
    """For anchors `like` these. Without an `end`, each series ends at its last sample."""
    columns: dict[Duration | None, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for output in outputs:
        slots = filter(None, (output.slots.cells, output.slots.ages))
        columns[output.match.offset][output.series] += [column for _, column in slots]
    found = []
    for offset, by_series in columns.items():
        ahead = _ahead(offsets, offset, like)
        if not ahead:
            continue
        future = Offsets([offsets.durations[number] for number in ahead])
        places = np.array(ahead) if offsets.places is None else offsets.places[ahead]
        if end is not None:
            last = Last(end, np.ones(len(end.keys), bool))
            every = [column for own in by_series.values() for column in own]
            found.append(Ending(Shift(future, offset), places, [last], [every], like))
            continue
        alike: dict[Hashable, list[tuple[Last, list[int]]]] = defaultdict(list)
        for number, own in by_series.items():
            last = _last_of(source, number, like)
            alike[last.times.type, len(last.seen), last.delay].append((last, own))
        for pairs in alike.values():
            delay = pairs[0][0].delay
            shift = Shift(future, offset, delay and -delay._replace(calendar=False))
            found.append(Ending(shift, places, [p[0] for p in pairs], [p[1] for p in pairs], like))
    return found
