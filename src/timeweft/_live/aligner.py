"""An Aligner whose series take samples as they come.

The kernels hold the samples, and do the usual push and the usual repeated call. This half reads
all other arguments, words the errors, and makes the shortcuts for calls that may be repeated.
"""

import functools
import math
from collections.abc import Hashable
from typing import Any, Self

import numpy as np

from .. import _kernels
from .._arrays.arguments import check_known_by, check_out, flatten, lacking_known_by, read_at
from .._arrays.keys import GROUPS, GroupKeys
from .._arrays.prepared import Prepared
from .._caching import BoundedCache
from .._core.group_list import GroupList
from .._core.order import time_order
from .._core.result import overflow_error
from .._core.rows import Rows
from .._core.series import Series
from .._errors import AT, AlignError, Option, SeriesName, null_time_error
from .._machine import check_result_fits
from .._rules.options import Options
from .._tables.times import read_times
from .._time.anchor_offsets import Offsets, read_offsets
from .._time.single_times import Moment, moment_at
from .._time.time_types import UNTYPED, check_comparable
from .._time.times import Times
from .._time.units import FLOAT32, Array
from .calls import (
    CallPlan,
    kept_copy,
    lanes_at_zero,
    plan_of,
    rows_of,
    run_of,
    safe_range,
    shortcut_type,
)
from .forks import guard_against_forks
from .history import History, Horizon, extent
from .labels import KeyLabels, as_written
from .series import LiveSeries, Outline

MOST_SAMPLES = 10_000_000
MOST_CALL_PLANS = 1024
NO_GROUPS: list[tuple[Hashable, ...]] = [(None,)]


class Live(_kernels.LiveBase):
    """What `Aligner.live` returns. Threads may push and read at once, and it pickles."""

    def __init__(
        self, outlines: list[Outline], options: Options, columns: list[Hashable], history: Any
    ) -> None:
        rules = [outline.rule for outline in outlines]
        labels = [SeriesName(outline.key) for outline in outlines]
        self._options, self._columns = options, columns
        self._history = History(history, any(rule.sees_only_the_present for rule in rules))
        self._keys = GroupKeys(rules, labels, tuple(options.rule.by))
        self._unsaid = lacking_known_by(rules, labels)
        self._labels = [KeyLabels(len(key)) for key in self._keys.names]
        self._dtype, self._limit = options.dtype or FLOAT32, MOST_SAMPLES
        self._readings = BoundedCache[CallPlan](MOST_CALL_PLANS)
        self._known_until: Moment = -math.inf  # when the last of the first samples becomes known
        models = [outline.model() for outline in outlines]
        shelves: list[dict[Any, None]] = [{} for _ in outlines]
        for outputs in plan_of(models, options, models[0].times, None).outputs_of.values():
            for output in outputs:
                shelves[output.series][output.samples] = None
        horizon = functools.cache(functools.partial(Horizon, history=self._history))
        self._feeds = [
            LiveSeries(outline, list(needs), horizon, self._labels[key])
            for outline, needs, key in zip(outlines, shelves, self._keys.numbers)
        ]
        self._by_name = {feed.outline.key: feed for feed in self._feeds}
        usual = [(key, known.usual_types) for key, known in zip(self._keys.names, self._labels)]
        self._open(self._by_name, usual, self._keys.take_bare_groups)
        guard_against_forks(self)

    @classmethod
    def of(cls, source: Prepared, history: Any) -> Self:
        """With a copy of an Aligner's samples."""
        series, model = source.numeric, source.model
        for one in series:
            if one.rule.unique:
                raise AlignError(
                    *(one.label, ": ", Option("unique"), " needs all rows at once, which a live "),
                    "Aligner never has. Leave it out.",
                )
        outlines = [Outline.of(one, source.dtype) for one in series]
        live = cls(outlines, source.options, source.columns, history)
        if model.type is not UNTYPED:
            live._check_suits(model)
        all_groups = [None if codes is None else codes.groups for codes in source.codes]
        for labels, groups in zip(live._labels, all_groups):
            labels.learn([] if groups is None else groups.labels)
        written = [[] if groups is None else as_written(groups.labels) for groups in all_groups]
        for feed, one, key in zip(live._feeds, series, source.keys.numbers):
            if not written[key]:
                live._labels[key].learn_types(one.by)
            try:
                live._load(feed, one, model, all_groups[key], written[key] if one.by else [None])
            except AlignError as error:
                raise error.about(feed.label) from None
        return live

    def _load(
        self,
        feed: LiveSeries,
        series: Series,
        model: Times,
        groups: GroupList | None,
        labels: list[Any],
    ) -> None:
        samples, own = series.samples, model if series.time_type is UNTYPED else series.times
        if own.type is UNTYPED:
            return
        keys, type, held = feed.fit(Times(samples.keys, own.type, own.zone))
        assert held is not None
        feed.begin(own, type, held)
        cells, gaps = feed.cells(series.columns, samples.table_rows)
        if samples.rows is not None:
            cells, gaps = cells[samples.rows], gaps[samples.rows]
        starts, stops = np.zeros(1, np.intp), np.full(1, len(keys), np.intp)
        if groups is not None and samples.starts is not None and samples.stops is not None:
            starts, stops = samples.starts[groups.codes], samples.stops[groups.codes]
        known, replaced = (samples.known, samples.replaced) if len(keys) else (None, None)
        feed.extend(labels, starts, stops, keys, cells.ravel(), gaps.ravel(), known, replaced, None)
        if series.known is not None and len(keys):
            latest = moment_at(series.known, int(series.known.keys.argmax()))
            self._known_until = max(self._known_until, latest)

    @property
    def columns(self) -> list[Hashable]:
        """The names along the last dimension of `array`, ages included."""
        return list(self._columns)

    def clear(self) -> None:
        """Forget all samples and the clock, for a replay or after a clock was set back.

        Examples:
            >>> import timeweft as tw
            >>> live = tw.Aligner({"speed": ([100], [3.0])}).live(history=10)
            >>> live.clear()
            >>> live.push("speed", 5, 1.0)
            >>> live.array(100)
            array([1.], dtype=float32)
        """
        with self._lock:
            self._clear()

    def __repr__(self) -> str:
        held = sum(feed.held for feed in self._feeds)
        sizes = f"{len(self._feeds)} series, {len(self._columns)} columns"
        return f"<live Aligner of {sizes}, holding {held:,} samples>"

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            outlines = [feed.outline for feed in self._feeds]
            examples = [list(map(dict, labels.examples)) for labels in self._labels]
            held = [feed.dump() for feed in self._feeds]
            state = held, examples, self._clock, self._last_call, self._known_until
        return type(self), (outlines, self._options, self._columns, self._history.given), state

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        held, examples, self._clock, self._last_call, self._known_until = state
        for feed, own in zip(self._feeds, held):
            feed.load(*own)
        for labels, of_key in zip(self._labels, examples):
            for column, by_type in enumerate(of_key):
                labels.learn_column(column, list(by_type.values()))

    @property
    def _model(self) -> Times:
        outline = self._feeds[0].outline
        return Times(np.empty(0, outline.type.key_dtype), outline.type, outline.zone)

    def _check_suits(self, times: Times) -> None:
        self._history.duration.check_suits(times.type)
        for feed in self._feeds:
            for duration in feed.outline.rule.durations:
                duration.check_suits(times.type)

    def _push(self, name: Any, time: Any, values: Any, group: Any) -> None:
        try:
            feed = self._by_name[name]
        except (KeyError, TypeError):
            names = [*map(repr, list(self._by_name)[:12]), *["..."] * (len(self._feeds) > 12)]
            raise AlignError(
                f"there is no series {name!r}; there are {', '.join(names)}."
            ) from None
        try:
            shape, column = flatten(time)
            times = read_times(column)
            if len(shape) > 1:
                raise AlignError(f"the times have the shape {shape}, but may have one dimension.")
            if (nulls := times.nulls()) is not None:
                raise null_time_error(feed.label, int(nulls.argmax()))
            if (group is None) != (feed.labels is None):
                raise AlignError("pass `group` if the series has `by`, and only then.")
            cells, gaps = feed.read_values(values, shape[0] if shape else None)
            codes, labels = np.zeros(len(times.keys), np.int32), NO_GROUPS
            if feed.labels is not None:
                codes, labels = feed.labels.read(group, shape, Option("group"))
            if len(times.keys):
                with self._lock:
                    self._add(feed, times, cells, gaps, codes, as_written(labels))
                    if feed.labels is not None:
                        feed.labels.learn(labels)
        except AlignError as error:
            raise error.about(feed.label) from None

    def _add(
        self,
        feed: LiveSeries,
        times: Times,
        cells: Array,
        gaps: Array,
        codes: Array,
        labels: list[Any],
    ) -> None:
        outline, size = feed.outline, len(times.keys)
        if outline.type is UNTYPED:
            self._check_suits(times)
        check_comparable(outline.type, "it", times.type, "the push")
        if feed.held + size > self._limit:
            feed.forget(self._clock)
        if feed.held + size > self._limit:
            raise AlignError(
                f"it holds {feed.held:,} samples, and with {size:,} more would be over the limit "
                f"of {self._limit:,}. Samples are forgotten as `array` is called for later times, "
                "as far as the history, look-backs and tolerance allow."
            )
        keys, type, held = feed.fit(times)
        if held is not None:
            self._readings.clear()
            self._shortcuts.clear()
            if outline.type is not UNTYPED:
                feed.retype(type, outline.zone, held)
            else:  # series that had no time at all take their type from the first push to any
                for one in self._feeds:
                    one.begin(times, type, held)
        bounds = np.array([0, size], np.intp)
        order = time_order(keys)
        if len(labels) > 1:
            bounds, (order,) = _kernels.partition(codes[order], len(labels), [order], 1)
        samples = keys[order], cells[order].ravel(), gaps[order].ravel(), None, None
        feed.extend(labels, bounds[:-1], bounds[1:], *samples, self._clock)

    def _array(
        self, at: Any, offsets: Any, groups: Any, out: Array | None, form: tuple[Any, ...] | None
    ) -> Array:
        """`form` is what a shortcut would be found by, for a single time that has none yet."""
        shape, times = read_at(at)
        grouped = [
            labels.read(given, shape, GROUPS) if self._keys.are_grouped else (None, NO_GROUPS)
            for labels, given in zip(self._labels, self._keys.split(groups))
        ]
        given, offsets = offsets, None if offsets is None else read_offsets(offsets)
        check_known_by(self._unsaid, offsets)
        shape = (*shape, *([] if offsets is None else [len(offsets)]), len(self._columns))
        if out is None:
            check_result_fits(math.prod(shape[:-1]), shape[-1] * self._dtype.itemsize)
            out = np.empty(shape, self._dtype)
        else:
            check_out(out, shape, self._dtype, [times.keys])
        nulls = times.nulls()
        timed = times if nulls is None else times.take(np.flatnonzero(~nulls))
        labels = [tuple(as_written(of_key)) for _, of_key in grouped]
        with self._lock:
            rows = [rows_of(times, codes, offsets, self._model) for codes, _ in grouped]
            reading = self._reading(rows[0].times, offsets)
            if not len(timed.keys):
                self._fill_all(reading, rows, labels, (0, 0), False, out)
                return out
            self._history.duration.check_suits(times.type)
            first, last = (moment_at(timed, int(f(timed.keys))) for f in (np.argmin, np.argmax))
            self._history.check(timed, offsets, self._clock)
            least, most = extent(offsets, times.type)
            # A row that is shifted ahead may still see only what was known at its anchor.
            span, all_known = (first + min(least, 0), last + most), first >= self._known_until
            self._fill_all(reading, rows, labels, span, all_known, out)
            self._called(first)
            if form is not None and all_known:
                self._add_shortcut((*form, kept_copy(given)), times, offsets, out)
        return out

    def _reading(self, times: Times, offsets: Offsets | None) -> CallPlan:
        kind = times.type, None if offsets is None else offsets.grain
        reading: CallPlan = self._readings.get(kind) or self._readings.keep(
            kind, CallPlan(self._feeds, self._keys, self._options, times, kind[1])
        )
        return reading

    def _fill_all(
        self,
        reading: CallPlan,
        rows: list[Rows],
        labels: list[tuple[Any, ...]],
        span: tuple[Moment, Moment],
        all_known: bool,
        out: Array,
    ) -> None:
        """`rows`, and the `labels` of their groups, come once for each key."""
        reading.check(rows[0].times)
        for lane, program, key in reading.programs if out.size else ():
            for wide in (False, True):
                try:
                    found = rows[key].for_lane(lane, self._keys.are_grouped, wide)
                except AlignError as error:
                    raise error.about(AT) from None
                reader = reading.reader(program, key, wide)
                if reader is not None and found is not None:
                    run = run_of(reader, found, out)
                    faults = self._fill(reader, run, labels[key], *span, all_known)
                    if faults > 0:
                        raise overflow_error(faults)
                    if faults == 0:
                        break

    def _add_shortcut(
        self, form: tuple[Any, ...], at: Times, offsets: Offsets | None, out: Array
    ) -> None:
        type, model = shortcut_type(at.type), self._model
        if form[-1] is NotImplemented or (offsets is not None and offsets.grain.varies(type)):
            return
        slack, zero = (
            self._history.slack(offsets),
            Times(np.zeros(1, type.key_dtype), type, at.zone),
        )
        reading = self._reading(zero, offsets)
        lanes = (
            None if slack < 0 else lanes_at_zero(reading, zero, offsets, model, np.empty_like(out))
        )
        if lanes is None:
            return
        low, high = safe_range(reading, lanes, at, offsets, model)
        if low <= moment_at(at, 0) <= high:
            limits = max(low, self._known_until), high, *extent(offsets, type), slack
            shortcut = _kernels.Shortcut(form, limits, np.asarray(out))
            for lane in lanes:
                shortcut.add(*lane)
            self._keep(shortcut)
