"""The samples of one series that are read and may still be needed."""

import math
from typing import Any

import numpy as np

from .._core.axis import Axis
from .._core.driver import build_table, prepare
from .._core.series import Series
from .._rules.keys import Key
from .._rules.options import Options, Source, options_for
from .._rules.reach import Reach
from .._rules.rule import Rule
from .._tables import PANDAS
from .._tables.samples import Samples, concatenate
from .._tables.values import absent
from .._time.single_times import Moment, count_before, count_through, moment_at
from .._time.units import Array, arange
from .batch import STEP_ROWS, group_codes
from .pending import Pending
from .reading import InputReader
from .step import StepSamples

# So many samples of a new batch are copied behind those held. The rest are mostly used in place.
SEAM_ROWS = 1 << 11
# With the end of one batch and the seam set aside, a step reaches into the next batch.
MOST_EXTENSIONS = 2


class Feed:
    """`held` is what the engine sees. It is taken from the front of the batch last read."""

    reach: Reach  # set once the type of the axis is known
    key_columns: slice  # Those among the `by` of the axis' rows that it is matched on.

    def __init__(self, model: Series, stream: InputReader, options: Options) -> None:
        self.model, self.stream, self._options = model, stream, options
        self.held = self._batch = stream.head[:0]
        self._taken = 0  # how much of the batch has gone into `held`
        self._visible = 0  # how much of it the next step may use
        self._apart = 0  # how many of the first held samples do not lead straight up to `_taken`
        self.horizon: Moment = -math.inf  # for rows before this, `reach.stop` is in view
        self._aside: list[tuple[Samples, int]] = []  # samples, and the pending row they serve up to
        self._extensions = 0  # of this step
        self._floor: Moment | None = None  # of the last `forget`, if nothing was taken since
        self._last_ones = 0  # how many samples before its floor that kept
        self._look = 0  # how far the last look of this step went
        self._settled: tuple[Pending, int] | None = None
        self._replaces = model.rule.revisions == "replace"

    def key_in(self, axis: Axis) -> Key | None:
        """Its own key, or None if it is matched on the axis' common one."""
        own: Key | None = self.model.rule.own_by
        return own if own in axis.own_keys else None

    def rule_with(self, **changes: Any) -> Rule:
        return self._options.rule_for(Source(None, **self.model.rule.own | changes))

    def advance(self, least: int) -> None:
        """Hold all that is visible, and bring `least` or more samples into view."""
        self._take(self._visible)
        if self._taken < len(self._batch):
            self._visible = min(self._taken + max(least, STEP_ROWS), len(self._batch))
        elif (batch := self.stream.read(least)) is not None:
            self._batch, self._taken, self._apart = batch, 0, len(self.held)
            # The last samples of groups stay apart for good, so a seam would save no copy.
            short = self._apart and not batch.by and len(batch) > 4 * max(least, SEAM_ROWS)
            self._visible = min(len(batch), max(least, SEAM_ROWS if short else STEP_ROWS))
        if self._visible:
            self.horizon = self.reach.reached_before(
                moment_at(self._batch.times, self._visible - 1)
            )

    def _take(self, stop: int) -> None:
        if stop <= self._taken:
            return
        if self._apart:
            self.held = concatenate([self.held, self._batch[self._taken : stop]])
        else:
            self.held = self._batch[self._taken - len(self.held) : stop]
        self._taken, self._floor = stop, None

    def settles(self, rows: Pending, count: int) -> bool:
        """Hold samples to just past `count` rows, and tell whether no later one can matter."""
        if self.stream.ended or self._settled == (rows, count):
            return True
        reach = self.reach
        if self._visible - self._taken < SEAM_ROWS // 2:  # one copy costs less than two
            self._take(self._visible)
        else:
            past = count_through(self._batch.times, reach.stop(moment_at(rows.highs, count - 1)))
            self._take(min(past + 1, self._visible))
        if not (reach.looks_ahead and (self.held.by or reach.skips or self._replaces)):
            return True
        edge = moment_at(self._batch.times, self._taken - 1) if self._taken else -math.inf
        expired = count_before(rows.highs, reach.expired_before(edge))
        start = max(expired, self._aside[-1][1] if self._aside else 0)
        if start < count and not self._finds_later(rows.batch.keys_only()[start:count]):
            return False
        self._settled = rows, count
        return True

    def extend(self, rows: Pending, least: int, may_set_aside: bool) -> bool:
        """Advance within a step, if that holds little more memory and copies few samples."""
        if self._extensions == MOST_EXTENSIONS:
            return False
        if self.stream.whole and self._visible == len(self._batch):
            pass  # which only finds the end
        elif len(self.held) + len(self._batch) - self._taken > 4 * SEAM_ROWS:
            count = count_before(rows.highs, self.horizon)
            if not (may_set_aside and self.settles(rows, count)):
                return False
            self._aside.append((self.held, count))
            self._take(self._visible)
            self.forget(rows.floor_from(count))
        self._extensions += 1
        self.advance(least)
        return True

    def windows(self, count: int) -> StepSamples:
        """The samples for a step of `count` rows, which ends here."""
        parts, self._aside, self._look, self._extensions = self._aside, [], 0, 0
        if not parts or parts[-1][1] < count:
            parts.append((self.held, count))
        series = [self.model.with_samples(samples) for samples, _ in parts]
        origins = [samples.origin for samples, _ in parts]
        return StepSamples(series, [0, *(stop for _, stop in parts)], origins)

    def look_further(self, count: int) -> None:
        """Hold a share more samples, so that a long wait takes few looks."""
        more = max(len(self.held), count) // 2 + 1
        if self._taken == self._visible:
            self.advance(more)
        self._look = max(more, min(2 * self._look, STEP_ROWS))
        self._take(min(self._taken + self._look, self._visible))

    def _final_before(self, moment: Moment) -> int:
        """How many held samples are before the moment, and can get no correction any more."""
        if self._replaces and len(self.held):
            moment = min(moment, moment_at(self.held.times, -1))
        return count_before(self.held.times, moment)

    def forget(self, floor: Moment) -> None:
        """Drop the samples that no row at or after `floor` can need."""
        if self._floor is not None and floor <= self._floor:
            return
        self._floor = floor
        start = count_before(self.held.times, self.reach.oldest(floor))
        stop = self._final_before(self.reach.start(floor))
        # The last ones are looked for anew only among twice as many, so that it pays.
        if stop - start > max(2 * self._last_ones * bool(self.held.by), 1):
            kept = start + self.reach.last_ones(self._described(slice(start, stop)), floor)
            self._last_ones = len(kept)
            if len(kept) and kept[0] + len(kept) < stop:
                self._keep(np.concatenate([kept, arange(stop, len(self.held))]))
                return
            start = stop - len(kept)
        if start:
            self.held, self._apart = self.held[start:], max(self._apart - start, 0)

    def thin(self, rows: Pending) -> None:
        """While rows wait, drop the samples between them, if those outnumber the rows."""
        reach, floor = self.reach, rows.floor_from(0)
        if reach.covers or len(self.held) <= 2 * len(rows) + 16:
            return
        through = count_through(self.held.times, reach.stop(rows.later))
        if through - self._final_before(reach.start(floor)) > 2 * len(rows) + 16:
            held = self._described(slice(None))
            kept = reach.needed_by(held, rows.batch.times, floor, rows.later)
            if len(kept) < len(self.held):
                self._keep(kept)

    def _keep(self, rows: Array) -> None:
        self.held, self._apart = self.held[rows], len(rows)

    def _described(self, rows: slice) -> Samples:
        held = self.held
        if not (held.by or held.known or self.reach.skips):
            return Samples(held.times.take(rows))
        part = Samples(held.times, held.by, held.columns if self.reach.skips else [], held.known)[
            rows
        ]
        codes = group_codes(part, self._options.threads)[0] if part.by else None
        return Samples(
            part.times, known=part.known, codes=codes, gaps=list(map(absent, part.columns))
        )

    def _finds_later(self, keys: Samples) -> bool:
        """Whether each row has a final sample at or after it, for every offset and column."""
        held, rule = self.held, self.model.rule
        held = held[: self._final_before(math.inf)] if self._replaces else held
        gaps = list(map(absent, held.columns)) if self.reach.skips else []
        present = np.zeros(len(held), np.float32)
        marks = [
            PANDAS.column(present if flags is None else np.where(flags, np.nan, present))
            for flags in self.reach.sets(Samples(held.times, gaps=gaps))
        ]
        series = self.model.with_samples(Samples(held.times, held.by, marks))
        exact = rule.is_exact() or not any(method.is_directed for method in rule.methods)
        series.names = list(range(len(marks)))
        series.rule = self.rule_with(
            method="asof", direction="forward", tolerance=None, allow_exact_matches=exact, wrap=None
        )
        options = options_for("align", {"threads": self._options.threads})
        axis = Axis("the axis", keys.times, keys.by[self.key_columns], PANDAS, [], [])
        found = PANDAS.read(build_table(prepare([series], axis, options), options)).natives
        nulls = keys.times.nulls()
        return not any(np.isnan(own if nulls is None else own[~nulls]).any() for own in found)
