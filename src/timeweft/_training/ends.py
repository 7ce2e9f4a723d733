"""Turning the future cells of an example into misses where they pass the end of the recording.

Otherwise a series would repeat its last value after its last sample, giving false targets:

    samples   x   x   x |end
    anchor            ^
    cells             0    +1    +2       The cells at +1 and +2 become misses.

This applies, for every method, to the cells whose field offset and rule `offset` add up to more
than zero. The end is the user's `end`, or else each series' last sample in the anchor's group.
"""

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


class ColumnEnds(NamedTuple):
    """Where the recording of some of a field's columns ends.

    Attributes:
        columns: The positions of those columns in the field.
        times: One end for all anchors, one for each group code, or one for each listed anchor.
        seen: Whether each of `times` is valid. It is false for a group that has no samples.
        delay: The series' delay, which must be added to `times` to get the true end.
    """

    columns: list[int]
    times: Times
    seen: Array
    delay: Duration | None = None


class EndCheck:
    """Turns the cells past the end of the recording into misses, for one set of columns.

    The columns share their `offset`, delay, group key and time type. Their ends form a table with a
    column for each `ColumnEnds`. The methods take `end_rows`, each anchor's row in that table, and
    ignore it if the table has only one row.
    """

    def __init__(
        self, shift: Shift, places: Array, ends: list[ColumnEnds], model: Times, key: int
    ) -> None:
        """Make the check for anchors that have the type of `model`.

        Args:
            shift: The moves from an anchor to the times that are compared with the ends.
            places: The position of each of the shift's offsets among those of the field.
            ends: The ends of the columns.
            model: Times of the anchors' type.
            key: The number of the group key whose codes index the table of ends.
        """
        self._shift = shift
        self._places = places
        self.key = key
        self._ends = ends[0].times.with_keys(np.stack([end.times.keys for end in ends], axis=1))
        self._unseen = ~np.stack([end.seen for end in ends], axis=1)
        self._columns = np.concatenate([end.columns for end in ends])
        self._end_of_column = arange(len(ends)).repeat([len(end.columns) for end in ends])
        # For each row of the ends, find a time up to which no anchor has a cell past any of them.
        # Such anchors skip the exact test.
        earliest = self._ends.with_keys(self._ends.keys.min(axis=1))
        self._safe_until = shift.safe_until(earliest, model.type)
        self._safe_until[self._unseen.any(axis=1)] = -np.inf
        # The sign of a total offset such as "1mo" plus "-30D" depends on the date, so `blank` must
        # test it for each anchor.
        total = Shift(shift.offsets, shift.offset)
        is_in_doubt = shift.offset is not None and total.varies(model.type)
        self._total_in_doubt = total if is_in_doubt else None

    def is_near(self, anchors: Times, end_rows: Array) -> Array:
        """Return for each anchor whether it is so late that one of its cells may pass an end."""
        safe_until = self._safe_until if len(self._safe_until) == 1 else self._safe_until[end_rows]
        return np.asarray(anchors.keys > safe_until)

    def blank(self, cells: Array, anchors: Times, end_rows: Array) -> None:
        """Write a miss to each cell past its end. `cells` is shaped (anchors, offsets, columns)."""
        near = self.is_near(anchors, end_rows).nonzero()[0]
        if not len(near):
            return
        anchors = anchors.take(near)
        end_rows = end_rows[near] if len(self._safe_until) > 1 else np.zeros(1, np.intp)
        is_past = self._shift.passes(anchors, self._ends.with_keys(self._ends.keys[end_rows]))
        is_past |= self._unseen[end_rows, None]
        if self._total_in_doubt is not None:
            # The total is positive where it moves an anchor past the anchor's own time.
            own_times = anchors.with_keys(anchors.keys[:, None])
            is_past &= self._total_in_doubt.passes(anchors, own_times)
        picked = near[:, None, None], self._places[:, None], self._columns
        miss = cells.dtype.type(NAT if cells.dtype.kind == "i" else np.nan)
        cells[picked] = np.where(is_past[:, :, self._end_of_column], miss, cells[picked])


def check_needs_no_end(prepared: Prepared, outputs: list[PlannedOutput], offsets: Offsets) -> None:
    """Refuse a "count" or "sum" that looks ahead. This is called if the user gave no `end`.

    A lack of later samples could mean either that nothing happened or that the recording stopped.
    """
    for output in outputs:
        method, offset = output.match.method, output.match.offset
        if method.counts_events and add_up_to_future(offsets.durations[-1], offset):
            raise AlignError(
                prepared.series[output.series].label,
                f" looks ahead with {Option('method', method.name)}, so the examples need "
                f"{Option('end')}. Silence after a group's last event means either that nothing "
                "happened or that nothing was recorded. Pass the time up to which all groups were "
                f"recorded, the name of a column of {AT} that has such a time for each anchor, or "
                f"{Option('end', 'last')} if each group's recording stops with its last sample.",
            )


def end_checks(
    prepared: Prepared,
    outputs: list[PlannedOutput],
    offsets: Offsets,
    model: Times,
    end: Times | None,
) -> list[EndCheck]:
    """Return the checks for those of a field's outputs that may lie after their anchor.

    `model` has the anchors' type. If `end` is None, each series ends at its last sample or, under
    `skipna`, each column at its last value.
    """
    checks = []
    for rule_offset, columns_by_samples in _columns_by_offset(prepared, outputs).items():
        ahead = _offsets_ahead(offsets, rule_offset, model)
        if not ahead:
            continue
        future = Offsets([offsets.durations[number] for number in ahead])
        places = np.array(ahead) if offsets.places is None else offsets.places[ahead]
        # Ends that have the same key, type, length and delay are checked together.
        alike: dict[tuple[int, Hashable], list[ColumnEnds]] = defaultdict(list)
        if end is None:
            for (number, samples), columns in columns_by_samples.items():
                last = _last_samples(prepared, number, samples, columns, model)
                signature = last.times.type, len(last.seen), last.delay
                alike[prepared.keys.numbers[number], signature].append(last)
        else:
            all_columns = [column for columns in columns_by_samples.values() for column in columns]
            alike[0, None] = [ColumnEnds(all_columns, end, np.ones(len(end.keys), bool))]
        for (key, _), ends in alike.items():
            # Subtracting the delay from the cells' times is the same as adding it to the ends. Any
            # delay here has a fixed length: `extents_of` adds a varying delay to the ends itself.
            delay = ends[0].delay
            back = None if delay is None else -delay._replace(calendar=False)
            checks.append(EndCheck(Shift(future, rule_offset, back), places, ends, model, key))
    return checks


def _columns_by_offset(
    prepared: Prepared, outputs: list[PlannedOutput]
) -> dict[Duration | None, dict[tuple[int, Need], list[int]]]:
    """Group the outputs' columns, ages included, by their rule's `offset` and then by their end.

    The inner key is (series number, subset of its samples). The subset's last sample is the end.
    """
    columns: dict[Duration | None, dict[tuple[int, Need], list[int]]] = {}
    for output in outputs:
        samples = output.samples if prepared.series[output.series].rule.skipna else None
        by_samples = columns.setdefault(output.match.offset, defaultdict(list))
        slots = filter(None, (output.slots.cells, output.slots.ages))
        by_samples[output.series, samples] += [column for _, column in slots]
    return columns


def _offsets_ahead(offsets: Offsets, rule_offset: Duration | None, model: Times) -> list[int]:
    """Return the positions of the offsets whose sum with `rule_offset` may be positive."""
    # With a rule offset and calendar durations, the sum's sign can depend on the date, so allow for
    # the zone's clock changes. Otherwise `UNTYPED` leaves those out of the lengths.
    varies = rule_offset is not None and Shift(offsets, rule_offset).varies(model.type)
    time_type = model.type if varies else UNTYPED
    return [
        number
        for number, offset in enumerate(offsets.durations)
        if lengths([offset, rule_offset], time_type)[1] > 0
    ]


def _last_samples(
    prepared: Prepared, number: int, samples: Need, columns: list[int], model: Times
) -> ColumnEnds:
    """Return the ends of `columns`: the time of each group's last sample in series `number`.

    `samples` names the subset to consider, such as the samples with a value. None means all.
    """
    series = prepared.numeric[number]
    counted = series.with_samples(Samples(series.times, series.by))
    counted.samples = series.view(samples)
    lookup = prepared.codes[prepared.keys.numbers[number]]
    groups = lookup.groups if lookup is not None and series.by else None
    (extent,) = extents_of([[counted]], groups)
    times = extent.latest
    if times.type is UNTYPED:
        times = Times(np.zeros(len(times.keys), model.keys.dtype), model.type)
    if groups is None:
        return ColumnEnds(columns, times, extent.seen, extent.timing.delay)
    # The extra last entry is for the code of unknown groups, which have no samples.
    keys, seen = np.zeros(groups.count + 1, times.keys.dtype), np.zeros(groups.count + 1, bool)
    keys[groups.codes], seen[groups.codes] = times.keys, extent.seen
    return ColumnEnds(columns, times.with_keys(keys), seen, extent.timing.delay)
