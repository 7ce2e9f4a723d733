"""Which samples a range of rows can need, and so which may be left out or forgotten.

Rows from `first` to `last` divide a series' own times, before any delay, like this:

      none  |  the closest  |     all     |  the closest  |  none
      oldest(first)   start(first)   stop(last)     farthest(last)

"The closest" are few: one for each group and, with `skipna`, each column. `known_at` adds those
that are not yet known at `first`, and a calendar delay the sample that holds another back.

The rows get the same values and ages from `Reach.needed` as from all samples. A stream or a buffer
can apply it again and again with a growing `first`, and the chunks of a series can each apply it
on their own. It errs towards too many, by the leeway of calendar durations and a few float
margins. It does not keep what only an error needs, such as the two samples that a missing
`revisions` complains of.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from .. import _kernels
from .._tables.samples import Samples
from .._time.calendar import DAY_SECONDS, move_limits, seconds_later
from .._time.durations import Duration, as_float
from .._time.float_margin import margin_of
from .._time.grid_steps import steps_in
from .._time.moved_times import Moved
from .._time.rescaling import as_numbers, running_latest, whole_seconds
from .._time.row_edges import finest_tick, is_real
from .._time.single_times import Moment, at_or_before, count_before, count_through, moment_at
from .._time.time_types import TimeType
from .._time.times import Times
from .._time.units import DAY, SECOND, Array, arange
from .rule import Rule

# The search for the closest samples looks at so many first, and then at ever more.
FIRST_LOOK = 16
# The most that the calendar is read for, to narrow a leeway.
LONGEST_PERIOD = 200 * 366 * DAY


class Reach:
    """How far a rule reaches on a type of series. All times in and out are moments.

    Its methods take `Samples` in time order, with no null time, and read their `codes`, `gaps` and
    `known`. Samples of one time are in the order given, and groups may be interleaved.

    `axis` is the type of the rows' times, if that is known, and `step` that of their grid.

    Pass `complete=False` if a sample's correction may be missing from those held: in another
    chunk, or not yet pushed. With `revisions="replace"` and `skipna`, a NaN correction brings any
    older sample back, so that then only the tolerance lets a sample go.

    Pass `in_chunks=True` if other samples of the same stretch of time are held elsewhere.

    `period` is a low and a high moment between which every finite `first` and `last` will lie, and
    the times' zone. The leeway of days and months is then only what the calendar has around there.
    """

    def __init__(
        self,
        rule: Rule,
        series: TimeType,
        axis: TimeType | None = None,
        step: Duration | None = None,
        *,
        complete: bool = True,
        in_chunks: bool = False,
        period: tuple[int, int, Any] | None = None,
    ) -> None:
        rows = axis or series
        # Rows of an unknown type may be in any zone.
        calendar = series if series.changes or not series.zoned else axis

        def widest(duration: Duration | None) -> tuple[Any, Any]:
            if duration is None:
                return 0, 0
            if not duration.temporal:
                return (Fraction(duration.amount),) * 2
            by_steps = steps_in(duration, step, rows) != 0
            return duration._replace(calendar=duration.calendar or by_steps).limits(calendar)

        endless = rule.tolerance is None or as_float(rule.tolerance.amount) == math.inf
        moves = [own for own in (*rule.durations, step) if not (endless and own is rule.tolerance)]

        def limits(duration: Duration | None) -> tuple[Any, Any]:
            least, most = widest(duration)
            # A monthly grid's steps may also undo a month that was cut short.
            if duration is None or period is None or least == most or (step and step.months):
                return least, most
            around = 2 * sum(max(map(abs, widest(own))) for own in moves) + 31 * DAY
            low, high = period[0] - around, period[1] + around
            if high - low > LONGEST_PERIOD:
                return least, most
            seconds = move_limits(
                low // SECOND, high // SECOND, period[2], duration.months, duration.keeps_month_end
            )
            return tuple(duration.amount + SECOND * own for own in seconds)

        tolerance = None if endless else limits(rule.tolerance)[1]
        soonest, latest = limits(rule.delay)
        starts, stops, backs, aheads = [], [], [], []
        for match in rule.matches:
            method, (least, most) = match.method, limits(match.offset)
            lookback = limits(match.lookback or step)[1] if method.covers else 0
            starts.append(least - latest - lookback)
            stops.append(most - soonest)
            if method.takes_closest_before(rule.direction):
                backs.append(starts[-1])
            if method.takes_closest_after(rule.direction):
                aheads.append(stops[-1])

        self.looks_back, self.looks_ahead = bool(backs), bool(aheads)
        self.covers = any(method.covers for method in rule.methods)
        self.skips = rule.skipna and bool(backs or aheads)
        self._rule, self._replaces = rule, rule.revisions == "replace"
        self._in_chunks = in_chunks
        self.keeps_all = self.skips and self._replaces and not complete
        self._delay = rule.delay if rule.delay and rule.delay.varies(series) else None
        self.delay_spread = math.ceil(widest(rule.delay)[1] - widest(rule.delay)[0])
        self._real = rows.real or is_real(series, rule.delay, *(m.offset for m in rule.matches))
        self._margin = margin_of(moves, step, rows, series)
        down, up = (as_float, as_float) if self._real else (math.floor, math.ceil)
        self._start, self._stop = down(min(starts)), up(max(stops))
        self._known_by = up(max(*stops, 0))
        if tolerance is None:
            self._oldest = -math.inf if backs else self._start
            self._farthest = math.inf if aheads else self._stop
        else:
            self._oldest = down(min(starts + [start - tolerance for start in backs]))
            self._farthest = up(max(stops + [stop + tolerance for stop in aheads]))

    def _moved(self, moment: Moment, shift: Moment, side: int) -> Moment:
        if shift == side * math.inf:
            return shift
        if type(moment) is int and not self._real:
            return moment + shift
        if abs(moment) == math.inf:
            return moment
        return moment + as_float(shift) + 4 * side * _kernels.margin_width(moment, self._margin)

    def oldest(self, first: Moment) -> Moment:
        """No row at or after `first` needs a sample before this."""
        return self._moved(first, self._oldest, -1)

    def start(self, first: Moment) -> Moment:
        """Of the samples before this, such rows need only the `last_ones`."""
        return self._moved(first, self._start, -1)

    def stop(self, last: Moment) -> Moment:
        """Of the samples after this, rows at or before `last` need only the `first_ones`."""
        return self._moved(last, self._stop, 1)

    def farthest(self, last: Moment) -> Moment:
        """No such row needs a sample after this."""
        return self._moved(last, self._farthest, 1)

    def reached_before(self, moment: Moment) -> Moment:
        """The rows before this need all samples only up to some time before `moment`."""
        return self._moved(moment, -self._stop, -1)

    def expired_before(self, moment: Moment) -> Moment:
        """The rows before this need no sample at or after `moment`."""
        return self._moved(moment, -self._farthest, -1)

    def needed(self, held: Samples, first: Moment, last: Moment = math.inf) -> Array:
        """The ascending positions of the samples that rows from `first` to `last` can need."""
        times = held.times
        low, start = (count_before(times, edge(first)) for edge in (self.oldest, self.start))
        stop, high = (count_through(times, edge(last)) for edge in (self.stop, self.farthest))
        before = low + self.last_ones(held[low:start], first, last)
        after = stop + self.first_ones(held[stop:high])
        return np.concatenate([before, arange(start, stop), after])

    def last_ones(self, held: Samples, first: Moment = -math.inf, last: Moment = math.inf) -> Array:
        """Of samples that all lie before `start(first)`, the positions of those needed."""
        size = len(held.times.keys)
        if not (size and self.looks_back) or self.keeps_all:
            return arange(size * self.looks_back)
        is_plain = held.codes is None and held.known is None and self._delay is None
        if is_plain and self._has_no_gaps(held):
            return arange(size - 1, size)
        start = self._hidden(held, first)
        held = held[start:] if start else held
        if held.known is not None:
            return start + self._still_visible(held, held.known, first, last)
        return start + self._ends(held, True)

    def first_ones(self, held: Samples) -> Array:
        """Of samples that all lie after `stop(last)`, the positions of those needed."""
        size = len(held.times.keys)
        if not (size and self.looks_ahead) or self.keeps_all:
            return arange(size * self.looks_ahead)
        look = FIRST_LOOK if self._is_simple(held) else size
        while look < size and any(
            flags[:look].all() for flags in self.sets(held) if flags is not None
        ):
            look *= 4
        if look < size:  # with every sample of the last time, which may be corrections
            held = held[: count_through(held.times, moment_at(held.times, look - 1))]
        return self._ends(held, False)

    def without_repeats(self, held: Samples) -> Array:
        """The positions of the samples that any row can need, which is few of a stuck clock's."""
        keys = held.times.keys
        if self.covers or not (keys[1:] == keys[:-1]).any():
            return arange(len(keys))
        order, followed = _versions(Samples(held.times, codes=held.codes))
        runs = np.empty(len(keys), np.intp)
        runs[order] = np.cumsum(~followed) - ~followed
        kept = self._both_ends(_regrouped(held, runs), -math.inf)
        if self._replaces:  # which may withdraw a version that is held elsewhere
            kept[order[~followed]] = True
        return np.flatnonzero(kept)

    def needed_by(self, held: Samples, rows: Times, first: Moment, later: Moment) -> Array:
        """The positions of the samples for some rows, and for any from `later` on.

        No row is before `first`. More samples of the last time held may still come.
        """
        keys, size = held.times.keys, len(held.times.keys)
        if self.covers or not size:
            return arange(size)
        # In floats, with room for their rounding.
        at, samples = rows.keys * float(rows.type.tick), keys * float(held.times.type.tick)
        start, stop = as_float(self._start), as_float(self._stop)
        largest = np.abs(at[np.isfinite(at)]).max(initial=0) + abs(start) + abs(stop)
        slack = 4 * _kernels.margin_width(largest, self._margin)
        opens = np.bincount(samples.searchsorted(at + (start - slack)), minlength=size + 1)
        closes = np.bincount(samples.searchsorted(at + (stop + slack), "right"), minlength=size + 1)
        near = np.cumsum(opens - closes)[:size] > 0
        near[count_before(held.times, min(self.start(later), moment_at(held.times, -1))) :] = True
        # Each time near a row is a stretch of its own, and so is each run between such times.
        begins = (near[1:] | near[:-1] | (opens[1:size] > 0)) & (keys[1:] != keys[:-1])
        stretches = np.append(0, np.cumsum(begins))
        if held.codes is not None:
            pairs = held.codes.astype(np.int64) * size + stretches
            stretches = np.unique(pairs, return_inverse=True)[1]
        return np.flatnonzero(self._both_ends(_regrouped(held, stretches), first))

    def _both_ends(self, held: Samples, first: Moment) -> Array:
        kept = np.zeros(len(held.times.keys), bool)
        kept[self.last_ones(held, first)] = kept[self.first_ones(held)] = True
        return kept

    def sets(self, held: Samples) -> list[Array | None]:
        """For each set of samples that is searched on its own, those left out of it, if any."""
        gaps = [flags for flags in held.gaps if flags is not None] if self.skips else []
        together = [method.columns_together > 1 for method in self._rule.methods]
        sets: list[Array | None] = []
        if gaps and any(together):
            sets.append(np.logical_or.reduce(gaps))
        if not all(together):
            sets += gaps
        return sets if gaps and len(gaps) == len(held.gaps) else [*sets, None]

    def _has_no_gaps(self, held: Samples) -> bool:
        return not self.skips or all(flags is None for flags in held.gaps)

    def _is_simple(self, held: Samples) -> bool:
        """Whether any one sample of a set hides all that lie beyond it."""
        return held.codes is None and not (self.skips and self._replaces)

    def _hidden(self, held: Samples, first: Moment) -> int:
        """How many of the earliest samples surely do not count, found without reading those."""
        size, look = len(held.times.keys), FIRST_LOOK
        while look < size and held.codes is None:
            tail = held[size - look :]
            late = np.False_ if tail.known is None else ~at_or_before(tail.known, first)
            if not self._is_simple(held):  # only a time's last version hides others for good
                order, followed = _versions(tail)
                open_to_change = tail.times.keys == tail.times.keys[0]
                open_to_change[order[followed]] = True
                late = late | open_to_change
            if not any(np.all(late if gaps is None else late | gaps) for gaps in self.sets(tail)):
                return count_before(held.times, moment_at(tail.times, 0) - self.delay_spread)
            look *= 4
        return 0

    def _ends(self, held: Samples, latest: bool) -> Array:
        """Each group's last or first sample in each set."""
        size = len(held.times.keys)
        kept = np.zeros(size, bool)
        replaced = None
        if self._replaces:
            order, followed = _versions(held)
            replaced = np.zeros(size, bool)
            replaced[order] = followed
        for gaps in self.sets(held):
            left_out = gaps if replaced is None else replaced if gaps is None else gaps | replaced
            rows = arange(size) if left_out is None else np.flatnonzero(~left_out)
            kept[_last_by_group(rows if latest else rows[::-1], held.codes)] = True
        if self._delay is not None:
            # The last sample stands for all later ones, which these may hold back as well.
            kept[_last_by_group(arange(size * latest), held.codes)] = True
            kept[_awaited(held, self._delay)[kept]] = True
            if self._in_chunks and self.skips:
                kept |= _may_be_awaited(held.times, self._delay)
        return np.flatnonzero(kept)

    def _still_visible(self, held: Samples, known: Times, first: Moment, last: Moment) -> Array:
        """The samples that are the last one visible to some row, and what replaces them."""
        order, followed = _versions(held)
        size, followed = len(order), followed & self._replaces
        # When each becomes visible, as a rank. A running minimum never leaves its group.
        since = np.ones(size, np.int64)
        late = np.flatnonzero(~at_or_before(known, first)[order])
        since[late] = 2 + np.unique(known.keys[order[late]], return_inverse=True)[1]
        floors = 0 if held.codes is None else held.codes[order].astype(np.int64) * (size + 3)
        never = floors + size + 2
        since += floors
        useful = ~(followed & (since == np.roll(since, -1)))
        standing = np.flatnonzero(useful)  # the versions that are not replaced at once
        cutoff = self._moved(last, self._known_by, 1)
        if known.type.real and abs(cutoff) < math.inf:
            cutoff += 4 * _kernels.margin_width(cutoff, margin_of([], None, known.type))
        useful &= at_or_before(known, cutoff)[order]
        kept = np.zeros(size, bool)
        for gaps in self.sets(held):
            present = useful if gaps is None else useful & ~gaps[order]
            lasts = present if gaps is None else present & ~followed
            hidden_from = np.minimum.accumulate(np.where(lasts, since, never)[::-1])[::-1]
            kept |= present & (since < np.append(hidden_from[1:], np.max(never)))
        kept[standing[1:]] |= (kept & followed)[standing[:-1]]
        return np.sort(order[kept])


def _regrouped(held: Samples, codes: Array) -> Samples:
    """The same samples in other groups."""
    return Samples(held.times, known=held.known, codes=codes, gaps=held.gaps)


def _awaited(held: Samples, delay: Duration) -> Array:
    """For each sample, the one that it waits for: the last to be known of its group up to it."""
    moved, tick = Moved(held.times).by(delay), finest_tick(held.times.type, delay)
    keys = moved.keys(tick)
    keys = moved.keys(tick, True) if keys is None else keys
    assert keys is not None
    by_delay = np.argsort(as_numbers(keys), kind="stable")
    ranks = np.empty_like(by_delay)
    ranks[by_delay] = arange(len(keys))
    if held.codes is None:
        return by_delay[running_latest(ranks)]
    order = np.argsort(held.codes, kind="stable")
    starts = np.flatnonzero(np.diff(held.codes[order], prepend=-1))
    ranks[order] = running_latest(ranks[order], starts)
    return by_delay[ranks]


def _may_be_awaited(times: Times, delay: Duration) -> Array:
    """The samples that any later one could wait for, as the delay gets shorter soon after them."""
    seconds = whole_seconds(times.keys, times.type.tick)
    now, *later = (
        seconds_later(seconds + wait, times.zone, delay.months, delay.amount // SECOND, True)
        for wait in (0, 3600, 7200, DAY_SECONDS)
    )
    return np.asarray(np.min(later, axis=0) < now)


def _versions(held: Samples) -> tuple[Array, Array]:
    """The order by group, time and `known`, and whether the next in it has the same time."""
    keys, groups = held.times.keys, held.codes
    order = arange(len(keys)) if groups is None else np.argsort(groups, kind="stable")
    followed = np.zeros(len(keys), bool)
    followed[:-1] = keys[order[1:]] == keys[order[:-1]]
    if groups is not None:
        followed[:-1] &= groups[order[1:]] == groups[order[:-1]]
    if held.known is not None and followed.any():
        order = order[np.lexsort((held.known.keys[order], np.cumsum(~followed) - ~followed))]
    return order, followed


def _last_by_group(rows: Array, groups: Array | None) -> Array:
    """The last of the rows in each group."""
    if groups is None or not len(rows):
        return rows[-1:]
    found = np.full(int(groups.max()) + 1, -1)
    found[groups.take(rows)] = rows  # of an index that is repeated, the last value stays
    return found.compress(found >= 0)
