"""Future cells that lie past the end of their recording, which are misses."""

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from .._arrays.prepared import Prepared
from .._core.axis import extents_of
from .._core.plan import PlannedOutput
from .._core.views import Need
from .._errors import AT, AlignError, Option
from .._tables.samples import Samples
from .._time.anchor_limits import Shift, lengths
from .._time.anchor_offsets import Offsets
from .._time.durations import Duration, add_up_to_future
from .._time.time_types import UNTYPED
from .._time.times import Times
from .._time.units import NAT, Array, arange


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
        key: int,
    ) -> None:
        """`places` are those of the shift's offsets in the cells, and `columns` each last's.

        `key` is the place, among the Aligner's keys, of the one whose groups the ends are for.
        """
        self._shift, self._places, self.key = shift, places, key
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


def _last_of(source: Prepared, number: int, samples: Need, like: Times) -> Last:
    """The end of some of a series' samples: all of them, or those that have a value."""
    whole, lookup = source.numeric[number], source.codes[source.keys.numbers[number]]
    series = whole.with_samples(Samples(whole.times, whole.by))
    series.samples = whole.view(samples)
    groups = lookup.groups if lookup is not None and series.by else None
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


def check_needs_no_end(source: Prepared, outputs: list[PlannedOutput], offsets: Offsets) -> None:
    """Refuse to count the future while silence may also mean that the recording has stopped."""
    for output in outputs:
        method, offset = output.match.method, output.match.offset
        if method.counts_events and add_up_to_future(offsets.durations[-1], offset):
            raise AlignError(
                *(source.series[output.series].label, " looks ahead with "),
                *(Option("method", method.name), ", so the examples need ", Option("end")),
                ". Silence after a group's last event means either that nothing happened or that ",
                "nothing was recorded. Pass the time up to which all groups were recorded, the ",
                *("name of a column of ", AT, " that has such a time for each anchor, or "),
                *(Option("end", "last"), " if each group's recording stops with its last sample."),
            )


def endings(
    source: Prepared, outputs: list[PlannedOutput], offsets: Offsets, like: Times, end: Times | None
) -> list[Ending]:
    """For anchors `like` these.

    Without an `end`, each series ends at its last sample or, under `skipna`, each column at its
    last value.
    """
    columns: dict[Duration | None, dict[tuple[int, Need], list[int]]] = {}
    for output in outputs:
        samples = output.samples if source.series[output.series].rule.skipna else None
        by_samples = columns.setdefault(output.match.offset, defaultdict(list))
        slots = filter(None, (output.slots.cells, output.slots.ages))
        by_samples[output.series, samples] += [column for _, column in slots]
    found = []
    for offset, by_samples in columns.items():
        ahead = _ahead(offsets, offset, like)
        if not ahead:
            continue
        future = Offsets([offsets.durations[number] for number in ahead])
        places = np.array(ahead) if offsets.places is None else offsets.places[ahead]
        if end is not None:
            last = Last(end, np.ones(len(end.keys), bool))
            every = [column for own in by_samples.values() for column in own]
            found.append(Ending(Shift(future, offset), places, [last], [every], like, 0))
            continue
        alike: dict[tuple[int, Hashable], list[tuple[Last, list[int]]]] = defaultdict(list)
        for (number, samples), own in by_samples.items():
            last = _last_of(source, number, samples, like)
            kind = last.times.type, len(last.seen), last.delay
            alike[source.keys.numbers[number], kind].append((last, own))
        for (key, _), pairs in alike.items():
            lasts, own_columns = [last for last, _ in pairs], [own for _, own in pairs]
            delay = lasts[0].delay
            shift = Shift(future, offset, delay and -delay._replace(calendar=False))
            found.append(Ending(shift, places, lasts, own_columns, like, key))
    return found
