"""The samples of one series that are read and may still be needed."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.axis import Axis
from .._core.driver import build_table, prepare
from .._core.series import Series
from .._rules.options import Direction, Options, Source, options_for
from .._rules.rule import Rule
from .._tables import PANDAS
from .._tables.values import absent
from .._time.times import Times
from .._time.units import Array
from .batch import STEP_ROWS, Batch, Moment, Timeline, join
from .reading import Stream
from .step import Windows

if TYPE_CHECKING:
    from .pending import Pending

# So many samples of a new batch are copied behind those held. The rest are mostly used in place.
SEAM_ROWS = 1 << 11
# With the end of one batch and the seam set aside, a step reaches into the next batch.
MOST_ASIDE = 2


class Feed:
    """`held` is what the engine sees. It is taken from the front of the batch last read."""

    def __init__(self, model: Series, stream: Stream, options: Options) -> None:
        self.model, self.stream, self._options = model, stream, options
        self.held = self._batch = stream.head[:0]
        self._taken = 0  # how much of the batch has gone into `held`
        self._visible = 0  # how much of it the next step may use
        self._apart = 0  # how many of the first held samples do not lead straight up to `_taken`
        self.horizon: Moment = -math.inf  # all samples before this are visible
        self._aside: list[tuple[Batch, int]] = []  # samples, and the pending row they serve up to
        self._floor: Moment | None = None  # of the last `forget`, if nothing was taken since
        self._look = 0  # how far the last look of this step went
        self._settled: Pending | None = None
        rule = self._rule = model.rule
        self._delay = rule.delay.amount if rule.delay else 0
        match = rule.matches[0]
        self._aggregates, self._skips = match.method.covers, rule.skips(match.method)
        reach = match.lookback if self._aggregates else rule.tolerance
        self._reach = math.inf if reach is None else reach.amount
        self._looks_ahead = rule.looks_ahead

    def _asof_rule(self, direction: Direction) -> Rule:
        """The series' rule, changed to find the closest sample at any distance."""
        own = {**self._rule.own, "method": "asof", "direction": direction, "tolerance": None}
        exact = self._rule.exact or self._rule.methods[0].interpolates
        options: Any = own | {"allow_exact_matches": exact, "skipna": self._skips}
        return self._options.rule_for(Source(None, **options))

    def timeline(self, batch: Batch) -> Timeline:
        return Timeline(batch.times.keys, batch.times.type.tick, self._delay)

    def keys_series(self, keys: Batch) -> Series:
        """A series without values, for working out an axis."""
        series = keys.keys_only().as_series(self.model)
        return series

    def extent(self) -> Batch:
        """The first time, and the last one read."""
        first = self.stream.head.times
        keys = np.concatenate([first.keys, self._batch.times.keys[-1:]])
        return Batch(Times(keys, first.type, first.zone), [], [])

    def advance(self, least: int) -> None:
        """Hold all that is visible, and bring `least` or more samples into view."""
        self._take(self._visible)
        if self._taken < len(self._batch):
            self._visible = min(self._taken + max(least, STEP_ROWS), len(self._batch))
        elif (batch := self.stream.read(least)) is not None:
            self._batch, self._taken, self._apart = batch, 0, len(self.held)
            short = self._apart and len(batch) > 4 * max(least, SEAM_ROWS)
            self._visible = min(len(batch), max(least, SEAM_ROWS if short else STEP_ROWS))
        if self._visible:
            self.horizon = self.timeline(self._batch)[self._visible - 1]

    def _take(self, stop: int) -> None:
        if stop <= self._taken:
            return
        if self._apart:
            self.held = join([self.held, self._batch[self._taken : stop]])
        else:
            self.held = self._batch[self._taken - len(self.held) : stop]
        self._taken, self._floor = stop, None

    def settles(self, rows: Pending, count: int) -> bool:
        """Hold samples to just past `count` rows, and tell whether no later one can matter."""
        if self.stream.ended or self._settled is rows:
            return True
        past = self.timeline(self._batch).count_through(rows.highs[count - 1]) + 1
        self._take(min(past, self._visible))
        if not self._looks_ahead or not (self.held.by or self._skips):
            return True
        edge = self.timeline(self._batch)[self._taken - 1] if self._taken else -math.inf
        expired = rows.highs.count_while(lambda time: edge - time > self._reach)
        start = max(expired, self._aside[-1][1] if self._aside else 0)
        if start < count:
            waiting = rows.batch.keys_only()[start:count]
            nulls = waiting.times.nulls()
            for found in self._neighbours(waiting, "forward"):
                if (np.isnan(found) if nulls is None else np.isnan(found) & ~nulls).any():
                    return False
        self._settled = rows
        return True

    def set_aside(self, rows: Pending, count: int) -> bool:
        """Keep the samples for `count` rows apart, if possible, so that the step can go on."""
        if len(self._aside) == MOST_ASIDE or not self.settles(rows, count):
            return False
        self._aside.append((self.held, count))
        self._settled = None
        self._take(self._visible)
        self.forget(rows.floor_from(count))
        return True

    def windows(self, count: int) -> Windows:
        """The samples for a step of `count` rows, which ends here."""
        parts, self._aside, self._look = self._aside, [], 0
        if not parts or parts[-1][1] < count:
            parts.append((self.held, count))
        series = [samples.as_series(self.model) for samples, _ in parts]
        return Windows(series, [0, *(stop for _, stop in parts)])

    def look_further(self, count: int) -> None:
        """Hold a share more samples, so that a long wait takes few looks."""
        more = max(len(self.held), count) // 2 + 1
        if self._taken == self._visible:
            self.advance(more)
        self._look = max(more, min(2 * self._look, STEP_ROWS))
        self._take(min(self._taken + self._look, self._visible))

    def forget(self, floor: Moment) -> None:
        """Drop the samples that no row at or after `floor` can match."""
        if self._floor is not None and floor <= self._floor:
            return
        self._floor = floor
        timeline, reach = self.timeline(self.held), self._reach
        start = 0
        if reach != math.inf:
            # Floats round these two differently, and the engine uses both.
            start = timeline.count_while(lambda at: floor - at > reach and at < floor - reach)
        if not self._aggregates and (stop := timeline.count_before(floor)) > start + 1:
            kept = self._ends(start, stop, np.maximum)
            if len(kept) and kept[0] + len(kept) < stop:
                self._keep(np.concatenate([kept, np.arange(stop, len(self.held))]))
                return
            start = stop - len(kept)
        if start:
            self.held, self._apart = self.held[start:], max(self._apart - start, 0)

    def thin(self, rows: Pending) -> None:
        """While rows wait, drop the samples between them, if those outnumber the rows."""
        if self._aggregates:
            return
        timeline = self.timeline(self.held)
        before, through = timeline.count_before(rows.later), timeline.count_through(rows.later)
        if through - timeline.count_before(rows.floor_from(0)) <= 2 * len(rows) + 16:
            return
        keep = np.zeros(len(self.held), bool)
        keep[through:] = True
        keep[self._ends(0, before, np.maximum)] = True
        keep[self._ends(before, through, np.minimum)] = True
        keep[self._ends(before, through, np.maximum)] = True
        keys = rows.batch.keys_only()
        for found in self._neighbours(keys, "backward") + self._neighbours(keys, "forward"):
            keep[found[~np.isnan(found)].astype(np.intp)] = True
        self._keep(np.flatnonzero(keep))

    def _keep(self, rows: Array) -> None:
        self.held, self._apart = self.held[rows], len(rows)

    def _gaps(self, batch: Batch) -> list[Array | None]:
        """For each set of samples that is matched on its own, those left out of it, if any."""
        found = list(map(absent, batch.columns)) if self._skips else []
        gaps: list[Array | None] = [flags for flags in found if flags is not None]
        return gaps if gaps and len(gaps) == len(found) else [*gaps, None]

    def _ends(self, start: int, stop: int, end: np.ufunc) -> Array:
        """Of some held samples, each group's first or last, for every set of `_gaps`."""
        if start == stop:
            return np.empty(0, np.intp)
        if not (self.held.by or self._skips):
            return np.array([end(start, stop - 1)])
        part = self.held[start:stop]
        codes, groups = part.group_codes(self._options.threads)
        none = -1 if end is np.maximum else len(part)
        is_end = np.zeros(len(part) + 1, bool)  # with a spare place for `none`
        for flags in self._gaps(part):
            rows = np.arange(len(part)) if flags is None else np.flatnonzero(~flags)
            found = np.full(groups, none)
            end.at(found, codes if flags is None else codes[rows], rows)
            is_end[found] = True
        return start + np.flatnonzero(is_end[:-1])

    def _neighbours(self, keys: Batch, direction: Direction) -> list[Array]:
        """The position of the held sample that the engine finds for each row, or NaN."""
        positions = np.arange(len(self.held), dtype=np.float64)
        marks = [
            PANDAS.column(positions if flags is None else np.where(flags, np.nan, positions))
            for flags in self._gaps(self.held)
        ]
        series = Batch(self.held.times, self.held.by, marks).as_series(self.model)
        series.rule, series.names = self._asof_rule(direction), list(range(len(marks)))
        options = options_for("align", {"threads": self._options.threads})
        axis = Axis("the axis", keys.times, keys.by, PANDAS, [], [])
        found = build_table(prepare([series], axis, options), options)
        return PANDAS.read(found).natives
