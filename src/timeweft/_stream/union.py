"""The pending rows of a union."""

import math
from collections.abc import Sequence

import numpy as np

from .._core.axis import Axis, generated_axis
from .._core.driver import arrange_alone
from .._core.order import time_order
from .._core.series import Series
from .._errors import AlignError
from .._rules.options import Options
from .._tables.samples import Samples, concatenate
from .._time.rescaling import running_latest, steps_back
from .._time.single_times import Moment, count_before, count_through, moment_at
from .._time.time_types import UNSIGNED, TimeType
from .._time.times import Times
from .._time.union import delayed_keys, is_rounded, repeat_margin
from .._time.units import SIGN, arange
from .batch import STEP_ROWS, at_last_time, group_codes
from .feed import Feed
from .pending import Pending, pending_rows
from .row_sources import GeneratedRows


class Unlisted:
    """The keys of one series' samples that are read but have no row yet.

    They ascend by their delayed times, `known`. No sample to come will be known before `edge`.
    """

    def __init__(self, feed: Feed, type: TimeType, threads: int | None) -> None:
        self.feed, self._type, self._threads = feed, type, threads
        self.edge: Moment = -math.inf
        self._model, self._delay = feed.model.with_samples(feed.stream.head), feed.model.rule.delay
        self._varies = self._delay is not None and self._delay.varies(self._model.time_type)
        if self._varies:  # which depends on samples that are listed already, so it is added here
            self._model.rule = feed.rule_with(delay=None)
        self._keys = self._delayed(feed.stream.head[:0])

    @property
    def known(self) -> Times:
        return self._keys.known or self._keys.times

    def _delayed(self, batch: Samples) -> Samples:
        if self._delay is None:
            return Samples(batch.times, batch.by, [])
        each_alone = arange(len(batch)) if self._varies and batch.by else None
        try:
            keys = delayed_keys(batch.times, self._delay, each_alone, self._type)
        except AlignError as error:
            raise error.about(self._model.label) from None
        keys = keys.view(np.uint64) ^ SIGN if self._type is UNSIGNED else keys
        known = Times(keys, self._type, batch.times.zone)
        return (
            Samples(known, batch.by, [])
            if self._varies
            else Samples(batch.times, batch.by, known=known)
        )

    def add(self, batch: Samples) -> None:
        before, keys = [self._keys], self._keys.times.keys
        if len(keys) > 2 and keys[len(keys) // 2] == keys[-1]:  # a frozen clock
            earlier = self._keys[: int(keys.searchsorted(keys[-1]))]
            before = [earlier, at_last_time(self._keys, self._threads)]
        self._keys = concatenate([*before, self._delayed(batch)])
        self.edge = moment_at(self.known, -1)
        if self._delay is not None and self._varies:
            self.edge = moment_at(batch.times, -1) + self._delay.limits(batch.times.type)[0]
            if steps_back(self.known.keys).any():
                self._hold_back()

    def _hold_back(self) -> None:
        """No sample is known before an earlier one of its group, and those that are listed were."""
        codes = group_codes(self._keys, self._threads)[0]
        order = np.argsort(codes, kind="stable")
        keys = self._keys[order]
        starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
        keys.times = keys.times.with_keys(running_latest(keys.times.keys, starts))
        self._keys = keys[time_order(keys.times.keys)]

    def take(self, count: int) -> Series:
        """The first samples, which get their rows now."""
        first, self._keys = self._keys[:count], self._keys[count:]
        return self._model.with_samples(Samples(first.times, first.by))


class UnionRows(GeneratedRows):
    def __init__(self, feeds: Sequence[Feed], model: Axis, options: Options) -> None:
        super().__init__(feeds, model, options)
        type = model.times.type
        self._all = [Unlisted(feed, type, options.threads) for feed in feeds]
        shaping = set(self._shaping)
        self._open = [own for own in self._all if own.feed in shaping]
        for own in self._open:
            own.feed.stream.listeners.append(own.add)
        kinds = [(feed.model.time_type, feed.model.rule.delay) for feed in self._shaping]
        rounded = any(is_rounded(delay, type) for _, delay in kinds)
        self._margin = repeat_margin(kinds) if rounded else None

    def pending(self, least: int) -> Pending | None:
        if len(self._rows) < least:
            # Or a step would end with each batch of each series, which is quadratic in the series.
            for feed in self._shaping:
                feed.stream.read_ahead(least)
            self._open = [own for own in self._open if not own.feed.stream.drained]
            self._list_more(max(least, STEP_ROWS // len(self._shaping)))
        return self._rows if len(self._rows) or self._open else None

    def _list_more(self, most: int) -> None:
        """List the times before the earliest that a sample to come may have."""
        lagging = min(self._open, key=lambda own: own.edge, default=None)
        self.awaited, edge = (lagging.feed, lagging.edge) if lagging else (None, math.inf)
        known = [own.known for own in self._all]
        cap = min((moment_at(own, most) for own in known if len(own.keys) > most), default=math.inf)
        later, count_to = (
            min(cap, edge),
            count_through if cap < edge or not lagging else count_before,
        )
        counts = [count_to(own, later) for own in known]
        if self._margin is not None and later < math.inf and any(counts):
            # Times that only rounding sets apart get one row, so they are listed together.
            parts = [own.keys[:count] for own, count in zip(known, counts)]
            times = np.sort(np.concatenate([*parts, [later]], dtype=np.float64))
            apart = np.flatnonzero(self._margin.ends(times[:-1], 1) < times[1:])
            if not len(apart) and cap < edge:
                self._list_more(2 * most)
                return
            later = times.item(apart[-1] + 1 if len(apart) else 0)
            counts = [count_before(own, later) for own in known]
        batch = self._rows.batch
        if any(counts):
            series = [own.take(count) for own, count in zip(self._all, counts)]
            groups = arrange_alone(series, self._options)
            axis = generated_axis("union", series, groups, self._options)
            keys = Samples(axis.times, axis.columns[:-1], [])
            if keys.by:
                keys = keys[time_order(keys.times.keys)]
            batch = concatenate(
                [batch, self._with_columns(Samples(keys.times, self._typed(keys.by), []))]
            )
        self._rows = pending_rows(batch, later)
