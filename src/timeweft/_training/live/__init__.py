"""An Aligner whose series take samples as they come.

The kernels hold the samples, and do the usual push and the usual repeated call. This half reads
all other arguments, words the errors, and makes the shortcuts for calls that may be repeated.
"""

import functools
import math
import re
from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self
from uuid import UUID

import numpy as np

from ... import _kernels
from ..._core.axis import model_series
from ..._core.group_list import GroupList
from ..._core.groups import check_alike, encode_groups, first_rows, group_labels, holds_integers
from ..._core.order import time_order
from ..._core.result import overflow_error
from ..._core.series import Series
from ..._errors import AT, AlignError, Option, null_time_error
from ..._machine import check_result_fits
from ..._rules.options import Options, remember
from ..._tables import Column, type_name
from ..._tables.times import read_times
from ..._time.moments import Moment, at_or_before, moment_at
from ..._time.offsets import Offsets, read_offsets
from ..._time.times import UNTYPED, Times, check_comparable
from ..._time.units import FLOAT32, Array, arange
from ..arguments import check_out, flatten, group_columns
from .feed import Feed, Outline
from .history import History, Horizon, extent
from .reading import (
    Reading,
    kept_copy,
    lanes_at_zero,
    plan_of,
    rows_of,
    run_of,
    safe_range,
    shortcut_type,
)

MOST_SAMPLES = 10_000_000
# Labels of these types compare by value as they are, and those of one row with one another.
PLAIN_LABELS: list[tuple[type, list[type]]] = [
    (Integral, [int, *(np.dtype(code).type for code in "bhilqBHILQ")]),
    (str, [str, np.str_]),
    (bytes, [bytes]),
    (UUID, [UUID]),
]
NO_GROUPS: list[tuple[Hashable, ...]] = [(None,)]


class Live(_kernels.Store):
    """What `Aligner.live` returns. Threads may push and read at once, and it pickles."""

    if not TYPE_CHECKING:
        push, array = _kernels.direct_push, _kernels.direct_array

    def __init__(
        self, outlines: list[Outline], options: Options, columns: list[Hashable], history: Any
    ) -> None:
        self._options, self._columns, self._history = options, columns, History(history)
        self._dtype, self._limit = options.dtype or FLOAT32, MOST_SAMPLES
        self._readings: dict[Hashable, Reading] = {}
        self._known_until: Moment = -math.inf  # when the last of the first samples becomes known
        models = [outline.model() for outline in outlines]
        shelves: list[dict[Any, None]] = [{} for _ in outlines]
        for outputs in plan_of(models, options, models[0].times, None).outputs_of.values():
            for output in outputs:
                shelves[output.series][output.samples] = None
        horizon = functools.cache(functools.partial(Horizon, history=self._history))
        self._feeds = [Feed(o, list(needs), horizon) for o, needs in zip(outlines, shelves)]
        keys = max(feed.keys for feed in self._feeds)
        # For each `by` column, a label of each type that it has had.
        self._examples: list[dict[type, Any]] = [{} for _ in range(keys)]
        self._by_name = {feed.outline.key: feed for feed in self._feeds}
        self._open(self._by_name, keys, self._history.length)

    @classmethod
    def of(
        cls,
        series: list[Series],
        groups: GroupList | None,
        options: Options,
        columns: list[Hashable],
        history: Any,
    ) -> Self:
        """With a copy of the samples of arranged series."""
        for one in series:
            if one.rule.unique:
                raise AlignError(
                    *(one.label, ": ", Option("unique"), " needs all rows at once, which a live "),
                    "Aligner never has. Leave it out.",
                )
        dtype, model = options.dtype or FLOAT32, model_series(series).times
        live = cls([Outline.of(one, dtype) for one in series], options, columns, history)
        if model.type is not UNTYPED:
            live._check_suits(model)
        labels = [] if groups is None else groups.labels
        live._learn(labels)
        for one in series if not labels else ():
            for key, column in enumerate(one.by):
                live._learn_key(key, _labels_like(column))
        for feed, one in zip(live._feeds, series):
            try:
                live._load(feed, one, model, groups, _bare(labels) if one.by else [None])
            except AlignError as error:
                raise error.about(feed.label) from None
        return live

    def _load(
        self, feed: Feed, series: Series, model: Times, groups: GroupList | None, labels: list[Any]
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

    def __repr__(self) -> str:
        held = sum(feed.held for feed in self._feeds)
        sizes = f"{len(self._feeds)} series, {len(self._columns)} columns"
        return f"<live Aligner of {sizes}, holding {held:,} samples>"

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            outlines = [feed.outline for feed in self._feeds]
            examples = [dict(own) for own in self._examples]
            held = [feed.dump() for feed in self._feeds]
            state = held, examples, self._clock, self._ahead, self._known_until
        return type(self), (outlines, self._options, self._columns, self._history.given), state

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        held, examples, self._clock, self._ahead, self._known_until = state
        for feed, own in zip(self._feeds, held):
            feed.load(*own)
        for key, labels in enumerate(examples):
            self._learn_key(key, list(labels.values()))

    @property
    def _model(self) -> Times:
        outline = self._feeds[0].outline
        return Times(np.empty(0, outline.type.key_dtype), outline.type, outline.zone)

    def _check_suits(self, times: Times) -> None:
        self._history.duration.check_suits(times.type)
        for feed in self._feeds:
            for duration in feed.outline.rule.durations:
                duration.check_suits(times.type)

    def _learn(self, labels: Sequence[tuple[Hashable, ...]]) -> None:
        for key, own in enumerate(zip(*labels)):
            self._learn_key(key, own)

    def _learn_key(self, key: int, labels: Sequence[Hashable]) -> None:
        self._examples[key].update(zip(map(type, labels), labels))
        for base, types in PLAIN_LABELS:
            if any(issubclass(own, base) for own in self._examples[key]):
                self._label_types[key].update(types)

    def _read_groups(
        self, groups: Any, shape: tuple[int, ...], owner: Option
    ) -> tuple[Array, list[tuple[Hashable, ...]]]:
        """A code for each time, and the label of each code."""
        joint, columns = group_columns(groups, len(self._examples), shape, owner)
        (codes,), count = encode_groups([columns], [owner], 1)
        rows = first_rows(codes, 1)
        labels = group_labels(columns, rows)
        for ours, theirs in zip(self._examples, zip(*labels)):
            check_alike([list(ours.values()), theirs], ["the series", owner])
        numbers = np.zeros(count, np.int32)
        numbers[codes[rows]] = arange(len(rows))
        return np.broadcast_to(numbers[codes].reshape(joint), shape).flatten(), labels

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
            if (group is None) == bool(feed.keys):
                raise AlignError("pass `group` if the series has `by`, and only then.")
            cells, gaps = feed.read_values(values, shape[0] if shape else None)
            codes, labels = np.zeros(len(times.keys), np.int32), NO_GROUPS
            if group is not None:
                codes, labels = self._read_groups(group, shape, Option("group"))
            if len(times.keys):
                with self._lock:
                    self._add(feed, times, cells, gaps, codes, _bare(labels))
                    self._learn(labels if feed.keys else [])
        except AlignError as error:
            raise error.about(feed.label) from None

    def _add(
        self, feed: Feed, times: Times, cells: Array, gaps: Array, codes: Array, labels: list[Any]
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
        self, at: Any, offsets: Any, groups: Any, out: Array | None, form: tuple[int, Any] | None
    ) -> Array:
        """`form` is the family and zone of a single time that has no shortcut."""
        try:
            shape, column = flatten(at)
            times = read_times(column)
        except AlignError as error:
            raise error.about(AT) from None
        if (groups is None) == bool(self._examples):
            raise AlignError("pass `groups` if the Aligner has `by`, and only then.")
        codes, labels = None, NO_GROUPS
        if groups is not None:
            codes, labels = self._read_groups(groups, shape, Option("groups"))
        given, offsets = offsets, None if offsets is None else read_offsets(offsets)
        shape = (*shape, *([] if offsets is None else [len(offsets)]), len(self._columns))
        if out is None:
            check_result_fits(math.prod(shape[:-1]), shape[-1] * self._dtype.itemsize)
            out = np.empty(shape, self._dtype)
        else:
            check_out(out, shape, self._dtype, [times.keys])
        nulls = times.nulls()
        timed = times if nulls is None else times.take(np.flatnonzero(~nulls))
        with self._lock:
            model = self._model
            rows = rows_of(times, codes, offsets, model)
            reading = self._reading(rows.times, offsets)
            if not len(timed.keys):
                self._fill_all(reading, rows, tuple(_bare(labels)), (0, 0), False, out)
                return out
            self._history.duration.check_suits(times.type)
            first, last = (moment_at(timed, int(f(timed.keys))) for f in (np.argmin, np.argmax))
            latest = self._latest_near(timed, first, last)
            clock = self._clock_after(latest)
            self._history.check(timed, offsets, clock)
            least, most = extent(offsets, times.type)
            span, all_known = (first + least, last + most), first >= self._known_until
            self._fill_all(reading, rows, tuple(_bare(labels)), span, all_known, out)
            self._called(latest, clock)
            if form is not None and all_known:
                self._add_shortcut((*form, kept_copy(given)), times, offsets, out)
        return out

    def _latest_near(self, times: Times, first: Moment, last: Moment) -> Moment:
        """The latest of the times that may move the clock, or else the first."""
        if first == last or self._is_near(last):
            return last
        newest = [own for feed in self._feeds if (own := feed.newest) is not None]
        near = at_or_before(times, max(newest, default=-math.inf) + self._history.length)
        return times.keys[near].max().item() * times.type.tick if near.any() else first

    def _reading(self, times: Times, offsets: Offsets | None) -> Reading:
        key = times.type, None if offsets is None else offsets.grain
        reading: Reading = self._readings.get(key) or remember(
            self._readings, key, Reading(self._feeds, self._options, times, key[1])
        )
        return reading

    def _fill_all(
        self,
        reading: Reading,
        rows: Any,
        labels: tuple[Any, ...],
        span: tuple[Moment, Moment],
        all_known: bool,
        out: Array,
    ) -> None:
        reading.check(rows.times)
        for lane, program in reading.plan.programs if out.size else ():
            for wide in (False, True):
                try:
                    found = rows.for_lane(lane, bool(self._examples), wide)
                except AlignError as error:
                    raise error.about(AT) from None
                reader = reading.reader(program, wide)
                if reader is not None and found is not None:
                    run = run_of(reader, found, out)
                    faults = self._fill(reader, run, labels, *span, all_known)
                    if faults > 0:
                        raise overflow_error(faults)
                    if faults == 0:
                        break

    def _add_shortcut(
        self, form: tuple[Any, ...], at: Times, offsets: Offsets | None, out: Array
    ) -> None:
        type, model = shortcut_type(at.type), self._model
        if form[2] is NotImplemented or (offsets is not None and offsets.grain.varies(type)):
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


def _labels_like(empty: Column) -> list[Hashable]:
    """One that a `by` column could hold, if its type tells. pandas gives `[]` floats or objects."""
    if holds_integers(empty):
        return [0]
    return [""] if re.match(r"(large_)?str", type_name(empty).lower()) else []


def _bare(labels: Sequence[tuple[Hashable, ...]]) -> list[Any]:
    """Labels as the caller writes them: a tuple only for several `by` columns."""
    return [label[0] for label in labels] if labels and len(labels[0]) == 1 else list(labels)
