"""The live Aligner, to whose series the user pushes samples as they arrive.

The kernels hold the samples, and handle simple pushes and repeated calls without Python (see
kernels/live/store.pxi). This module handles all other pushes and calls, and raises the errors.
Where it can, it records a call as a shortcut, with which the kernels repeat it for other times.
"""

import functools
import math
from collections.abc import Hashable
from typing import Any, Self

import numpy as np

from .. import _kernels
from .._arrays.arguments import check_known_by, check_out, lacking_known_by, read_at
from .._arrays.keys import GROUPS, GroupKeys
from .._arrays.prepared import Prepared
from .._caching import BoundedCache
from .._core import views
from .._core.result import overflow_error
from .._core.rows import Rows
from .._errors import AT, AlignError, Option, SeriesName
from .._machine import check_result_fits
from .._rules.options import Options
from .._time.anchor_offsets import Offsets, read_offsets
from .._time.single_times import Moment, moment_at
from .._time.time_types import UNTYPED
from .._time.times import Times
from .._time.units import FLOAT32, Array
from .calls import CallPlan, plan_of, rows_of, run_of
from .forks import guard_against_forks
from .history import History, shift_range
from .labels import NO_GROUPS, KeyLabels, as_written
from .needs import Horizon
from .outline import Outline
from .series import LiveSeries
from .shortcuts import frozen_offsets, offsets_key, runs_at_zero, safe_range, stamp_type

MOST_SAMPLES = 10_000_000
MOST_CALL_PLANS = 1024
MOST_NAMES_SHOWN = 12


def _searched_samples(outlines: list[Outline], options: Options) -> list[list[views.Need]]:
    """Return for each series the subsets of its samples that calls search, as `views` names them.

    They do not depend on a call's arguments, so the buffers can be laid out before any call.
    """
    stand_ins = [outline.stand_in() for outline in outlines]
    searched: list[dict[views.Need, None]] = [{} for _ in outlines]
    for outputs in plan_of(stand_ins, options, stand_ins[0].times, None).outputs_of.values():
        for output in outputs:
            searched[output.series][output.samples] = None
    return list(map(list, searched))


class Live(_kernels.LiveBase):
    """What `Aligner.live` returns. Threads may push and read at once, and it pickles."""

    def __init__(
        self, outlines: list[Outline], options: Options, columns: list[Hashable], history: Any
    ) -> None:
        rules = [outline.rule for outline in outlines]
        names = [SeriesName(outline.key) for outline in outlines]
        self._options, self._columns = options, columns
        self._history = History(history, any(rule.sees_only_the_present for rule in rules))
        self._keys = GroupKeys(rules, names, tuple(options.rule.by))
        self._key_labels = [KeyLabels(len(key)) for key in self._keys.names]
        self._lacking_known_by = lacking_known_by(rules, names)
        self._dtype = options.dtype or FLOAT32
        self._limit = MOST_SAMPLES
        self._call_plans = BoundedCache[CallPlan](MOST_CALL_PLANS)
        self._all_known_at: Moment = -math.inf  # This is the latest `known_at` of any sample.
        horizon_for = functools.cache(functools.partial(Horizon, history=self._history))
        self._series = [
            LiveSeries(outline, searched, horizon_for, self._key_labels[key])
            for outline, searched, key in zip(
                outlines, _searched_samples(outlines, options), self._keys.numbers
            )
        ]
        self._by_name = {series.outline.key: series for series in self._series}
        usual_types = [labels.usual_types for labels in self._key_labels]
        group_keys = list(zip(self._keys.names, usual_types))
        self._open(self._by_name, group_keys, self._keys.takes_bare_groups, offsets_key)
        guard_against_forks(self)

    @classmethod
    def of(cls, prepared: Prepared, history: Any) -> Self:
        """Return a live Aligner with the rules of an Aligner and a copy of its samples."""
        for source in prepared.numeric:
            if source.rule.unique:
                problem = " needs all rows at once, which a live Aligner never has. Leave it out."
                raise AlignError(Option("unique"), problem).about(source.label)
        outlines = [Outline.of(source, prepared.dtype) for source in prepared.numeric]
        live = cls(outlines, prepared.options, prepared.columns, history)
        if prepared.model.type is not UNTYPED:
            live._check_durations_suit(prepared.model)
        live._take_first_samples(prepared)
        return live

    def _take_first_samples(self, prepared: Prepared) -> None:
        groups = [None if codes is None else codes.groups for codes in prepared.codes]
        labels = [[] if of_key is None else of_key.labels for of_key in groups]
        written = list(map(as_written, labels))
        for series, source, key in zip(self._series, prepared.numeric, prepared.keys.numbers):
            if not labels[key]:
                self._key_labels[key].learn_types(source.by)
            try:
                series.take_first_samples(source, prepared.model, groups[key], written[key])
            except AlignError as error:
                raise error.about(series.name) from None
            if source.known is not None and len(source.samples):
                latest = moment_at(source.known, int(source.known.keys.argmax()))
                self._all_known_at = max(self._all_known_at, latest)
        for key_labels, of_key in zip(self._key_labels, labels):
            key_labels.learn(of_key)
            key_labels.first_examples = key_labels.copy_examples()

    @property
    def columns(self) -> list[Hashable]:
        """The names along the last dimension of `array`, ages included."""
        return list(self._columns)

    def clear(self) -> None:
        """Forget all samples, the clock, and the types that pushes gave to times and groups.

        Call it before a replay, after a clock was set back, or after a stray push.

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
            self._all_known_at = -math.inf
            for labels in self._key_labels:
                labels.reset_to(labels.first_examples)
            for series in self._series:
                if series.restore_type():
                    self._forget_plans()

    def _forget_plans(self) -> None:
        """Drop the plans and shortcuts, which become invalid when a series' time type changes."""
        self._call_plans.clear()
        self._shortcuts.clear()

    def __repr__(self) -> str:
        held = sum(series.held for series in self._series)
        sizes = f"{len(self._series)} series, {len(self._columns)} columns"
        return f"<live Aligner of {sizes}, holding {held:,} samples>"

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            outlines = [series.outline for series in self._series]
            dumps = [series.dump() for series in self._series]
            examples = [(key.first_examples, key.copy_examples()) for key in self._key_labels]
            state = dumps, examples, self._clock, self._last_call, self._all_known_at
        return type(self), (outlines, self._options, self._columns, self._history.given), state

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        dumps, examples, self._clock, self._last_call, self._all_known_at = state
        for series, dump in zip(self._series, dumps):
            series.load(*dump)
        for labels, (first_examples, all_examples) in zip(self._key_labels, examples):
            labels.first_examples = first_examples
            labels.reset_to(all_examples)

    @property
    def _model(self) -> Times:
        """An empty column of times with the type and the zone of the first series."""
        outline = self._series[0].outline
        return Times(np.empty(0, outline.type.key_dtype), outline.type, outline.zone)

    def _check_durations_suit(self, times: Times) -> None:
        self._history.duration.check_suits(times.type)
        for series in self._series:
            for duration in series.outline.rule.durations:
                duration.check_suits(times.type)

    def _push(self, name: Any, time: Any, values: Any, group: Any) -> None:
        """Handle a push that the compiled fast path declined, and raise if it is invalid."""
        try:
            series = self._by_name[name]
        except (KeyError, TypeError):
            names = list(map(repr, self._by_name))
            if len(names) > MOST_NAMES_SHOWN:
                names[MOST_NAMES_SHOWN:] = ["..."]
            raise AlignError(
                f"there is no series {name!r}; there are {', '.join(names)}."
            ) from None
        try:
            samples, labels = series.read_push(time, values, group)
            if len(samples):
                cells, gaps = series.cell_format.cells_and_gaps(samples)
                with self._lock:
                    samples.times = self._admit(series, samples.times)
                    series.add(samples, labels, cells, gaps, self._clock)
        except AlignError as error:
            raise error.about(series.name) from None

    def _admit(self, series: LiveSeries, times: Times) -> Times:
        """Return pushed times in the series' time type, changing that type if they do not fit it.

        Raise if no type holds them exactly, or if the series would exceed its limit of samples.
        """
        is_untyped, size = series.outline.type is UNTYPED, len(times.keys)
        if is_untyped:
            self._check_durations_suit(times)
        series.check_family(times)
        if series.held + size > self._limit:
            series.forget(self._clock)
        if series.held + size > self._limit:
            raise AlignError(
                f"it holds {series.held:,} samples, and with {size:,} more would be over the limit "
                f"of {self._limit:,}. Samples are forgotten as `array` is called for later times, "
                "as far as the history, look-backs and tolerance allow."
            )
        fit = series.fit(times)
        if fit.held_keys is not None:
            self._forget_plans()
            if is_untyped:  # No series has a time type yet, so this push sets it for all.
                for untyped in self._series:
                    untyped.begin(times, fit.type, declared=False)
            else:
                series.retype(fit.type, fit.held_keys)
        return Times(fit.new_keys, fit.type)

    def _array(
        self, at: Any, offsets: Any, groups: Any, out: Array | None, form: tuple[Any, ...] | None
    ) -> Array:
        """Handle a call of `array` that no shortcut served, and raise if it is invalid.

        `form` is the time family, zone and `groups` keys under which to record a shortcut for this
        call. It is None if the kernels already have such a shortcut, or could not use one.
        """
        shape, times = read_at(at)
        codes_and_labels = [
            labels.read(given, shape, GROUPS) if self._keys.are_grouped else (None, NO_GROUPS)
            for labels, given in zip(self._key_labels, self._keys.split(groups))
        ]
        given_offsets = offsets
        if offsets is not None:
            offsets = read_offsets(offsets)
            shape = (*shape, len(offsets))
        check_known_by(self._lacking_known_by, offsets)
        out = self._result_array((*shape, len(self._columns)), out, times)
        nulls = times.nulls()
        anchors = times if nulls is None else times.take(np.flatnonzero(~nulls))
        labels = [tuple(as_written(of_key)) for _, of_key in codes_and_labels]
        with self._lock:
            rows = [rows_of(times, codes, offsets, self._model) for codes, _ in codes_and_labels]
            call_plan = self._call_plan(rows[0].times, offsets)
            if not len(anchors.keys):
                self._fill_all(call_plan, rows, labels, (0, 0), False, out)
                return out
            self._history.duration.check_suits(times.type)
            self._history.check(anchors, offsets, self._clock)
            first = moment_at(anchors, int(anchors.keys.argmin()))
            last = moment_at(anchors, int(anchors.keys.argmax()))
            least, most = shift_range(offsets, times.type)
            # The span includes `first` even if all offsets are positive, because a shifted row may
            # be limited to the samples that were known at its anchor.
            span = first + min(least, 0), last + most
            all_known = first >= self._all_known_at
            self._fill_all(call_plan, rows, labels, span, all_known, out)
            self._note_call(first)
            if form is not None and all_known:
                self._add_shortcut(form, times, given_offsets, offsets, out)
        return out

    def _result_array(self, shape: tuple[int, ...], out: Array | None, at: Times) -> Array:
        if out is not None:
            check_out(out, shape, self._dtype, [at.keys])
            return out
        check_result_fits(math.prod(shape[:-1]), shape[-1] * self._dtype.itemsize)
        return np.empty(shape, self._dtype)

    def _call_plan(self, times: Times, offsets: Offsets | None) -> CallPlan:
        grain = None if offsets is None else offsets.grain
        call_plan = self._call_plans.get((times.type, grain))
        if call_plan is None:
            call_plan = CallPlan(self._series, self._keys, self._options, times, grain)
            self._call_plans.keep((times.type, grain), call_plan)
        return call_plan

    def _fill_all(
        self,
        call_plan: CallPlan,
        rows: list[Rows],
        labels: list[tuple[Any, ...]],
        span: tuple[Moment, Moment],
        all_known: bool,
        out: Array,
    ) -> None:
        """Run every program of a call. `rows` and `labels` have an item for each group key.

        `span` bounds the rows' times. `all_known` says that every sample's `known_at` is at or
        before every time in `at`.
        """
        call_plan.check_precision(rows[0].times)
        if not out.size:
            return
        for lane, program, key in call_plan.programs:
            for wide in (False, True):  # Keys of 128 bits are slow, so they are the last resort.
                try:
                    lane_rows = rows[key].for_lane(lane, self._keys.are_grouped, wide)
                except AlignError as error:
                    raise error.about(AT) from None
                reader = call_plan.reader(program, key, wide)
                if reader is None or lane_rows is None:
                    continue
                run = run_of(reader, lane_rows, out)
                faults = self._fill(reader, run, labels[key], *span, all_known)
                if faults == 0:
                    break
                if faults != _kernels.NEEDS_WIDE_KEYS:
                    raise overflow_error(faults)

    def _add_shortcut(
        self,
        form: tuple[Any, ...],
        at: Times,
        given_offsets: Any,
        offsets: Offsets | None,
        result: Array,
    ) -> None:
        """Record the call that was just made, if the kernels can repeat it for other times."""
        type, model, slack = stamp_type(at.type), self._model, self._history.slack(offsets)
        if slack < 0 or (offsets is not None and offsets.grain.varies(type)):
            return
        if (key := offsets_key(given_offsets)) is None:
            return
        zero = Times(np.zeros(1, type.key_dtype), type, at.zone)
        call_plan = self._call_plan(zero, offsets)
        runs = runs_at_zero(call_plan, zero, offsets, model, np.empty_like(result))
        if runs is None:
            return
        low, high = safe_range(call_plan, runs, at, offsets, model)
        if low <= moment_at(at, 0) <= high:
            shortcut = _kernels.Shortcut(
                form,
                np.asarray(result),
                frozen_offsets=frozen_offsets(given_offsets),
                offsets_key=key,
                time_range=(max(low, self._all_known_at), high),
                shifts=shift_range(offsets, type),
                slack=slack,
            )
            for run in runs:
                shortcut.add(*run)
            self._keep_shortcut(shortcut)
