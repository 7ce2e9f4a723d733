"""The one path to the matching kernels: checked series in, filled blocks out."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import _kernels
from ._clock import Clock, Scale, check_comparable, clock_for, rescale, widen
from ._errors import AlignError
from ._groups import encode_groups
from ._machine import threads_for
from ._options import Rule
from ._pieces import Rows
from ._samples import Samples, changed_error, checked_samples, unchecked_samples
from ._series import Series
from ._tables import Array, Column
from ._tables._numpy import NANOSECONDS, in_unit, tick_of
from ._times import INT64, TimeType
from ._values import absent, as_floats, as_numbers, as_ranks

# A block's number, and a column in that block.
Slot: TypeAlias = tuple[int, int]
NOT_NUMERIC = "Leave it out with Source(data, columns=[...])."


class Target:
    """Where the kernels write one value column. Columns matched together share rows and misses."""

    __slots__ = ("age", "age_dtype", "age_misses", "dtype", "misses", "numeric", "rows", "values")

    def __init__(self, values: Slot | None, dtype: np.dtype[Any], numeric: bool) -> None:
        self.values = values
        self.dtype = dtype
        self.numeric = numeric  # whether the values are converted to floats
        self.misses: Slot | None = None
        self.rows: Slot | None = None
        self.age: Slot | None = None
        self.age_dtype = dtype
        self.age_misses: Slot | None = None


class Track(NamedTuple):
    """Samples that are matched once, for some of a series' columns."""

    samples: Samples
    columns: Sequence[int]
    summary: _kernels.Summary | None = None
    floats: dict[int, Array] | None = None  # per column, the values to interpolate


class Lane(NamedTuple):
    """What the tracks of one kernel program need of the axis."""

    scale: Scale
    wide: bool
    by_group: bool


Programs: TypeAlias = dict[Lane, _kernels.Program]


def needs_own_tracks(rule: Rule) -> bool:
    """Whether the columns of a series may match different samples."""
    return rule.skipna


def numbers_of(series: Series, position: int) -> Column:
    try:
        return as_numbers(series.columns[position])
    except AlignError as error:
        raise series.column_error(position, error, NOT_NUMERIC) from None


class Matcher:
    """Series that are ready to be matched, to any number of axes."""

    def __init__(
        self,
        series: list[Series],
        threads: int | None,
        codes: Sequence[Array | None],
        groups: int,
        *,
        check_later: bool = False,
        interleave: bool = False,
    ) -> None:
        """`check_later` and `interleave` are faster, but need one axis that ascends throughout."""
        self.series, self.threads, self.codes, self.groups = series, threads, codes, groups
        self.samples: list[Samples] = []
        self.tracks: list[Sequence[Track]] = []
        summaries: list[_kernels.Summary] = []
        for one, own_codes in zip(series, codes):
            rule = one.rule
            if (
                check_later
                and own_codes is None
                and not (rule.sort or rule.skipna or one.times.starts_with_null())
            ):
                samples = unchecked_samples(one)
            else:
                mixed = interleave and not rule.aggregates
                samples = checked_samples(one, own_codes, groups, threads, interleave=mixed)
            self.samples.append(samples)
            if rule.skipna or rule.method == _kernels.LINEAR:
                self.tracks.append(_tracks(one, samples))
                summaries += [track.summary for track in self.tracks[-1] if track.summary]
            else:
                self.tracks.append((Track(samples, range(len(one.columns))),))
        if summaries:
            size = sum(len(samples.keys) for samples in self.samples)
            _kernels.summarise(summaries, threads_for(size, threads))

    def check_order(self) -> None:
        """Raise the error of the first series that is unsorted, among those not yet checked."""
        for series, samples in zip(self.series, self.samples):
            self._check(series, samples)

    def _check(self, series: Series, samples: Samples) -> None:
        if samples.unchecked:
            checked_samples(series, None, 0, self.threads, interleave=False)
            samples.unchecked = False

    def compile(
        self,
        axis: TimeType,
        axis_label: str,
        targets: Sequence[Sequence[Target]],
        wide: frozenset[Scale] = frozenset(),
    ) -> Programs:
        """Kernel programs for axes of one type. The axis needs 128 bits on the `wide` scales."""
        programs: Programs = {}
        previous: tuple[Any, ...] = ()
        for series, tracks, own_targets in zip(self.series, self.tracks, targets):
            rule, type = series.rule, series.times.type
            coarsest = _age_tick(own_targets[0]) if own_targets and own_targets[0].age else None
            if (rule, type, coarsest) != previous:  # series are mostly alike
                previous = (rule, type, coarsest)
                clock = clock_of(series, axis, axis_label, coarsest)
                as_is = clock.axis not in wide and type.key_dtype.kind == "if"[clock.series.real]
                as_is = as_is and clock.series[1:] == (1, 0)
                lanes = [Lane(clock.axis, False, False), Lane(clock.axis, False, True)]
            if not tracks[0].columns:
                self._check(series, tracks[0].samples)
                continue
            for track in tracks:
                samples = track.samples
                keys, lane = samples.keys, lanes[samples.starts is not None]
                if not as_is:
                    keys = self._rescaled(series, samples, clock, clock.axis in wide)
                    lane = lane._replace(wide=keys.itemsize > INT64.itemsize)
                program = programs.get(lane)
                if program is None:
                    program = programs[lane] = _kernels.Program()
                program.add_track(
                    keys, samples, rule.method, rule.exact, clock.reach, track.summary
                )
                for position in track.columns:
                    _add_fills(program, series, track, position, own_targets[position], clock)
        return programs

    def _rescaled(self, series: Series, samples: Samples, clock: Clock, wide: bool) -> Array:
        self._check(series, samples)
        try:
            keys = samples.on_scale(clock.series, wide)
        except AlignError as error:
            raise AlignError(f"{series.label}: {error}") from None
        return self._rescaled(series, samples, clock, True) if keys is None else keys


def clock_of(series: Series, axis: TimeType, axis_label: str, coarsest: int | None) -> Clock:
    if axis.family != series.times.type.family:
        check_comparable(axis, axis_label, series.times.type, series.label)
    try:
        return clock_for(axis, series.times.type, series.rule, coarsest)
    except AlignError as error:
        raise AlignError(f"{series.label}: {error}") from None


def _age_tick(target: Target) -> int:
    return tick_of(target.age_dtype) if target.age_dtype.kind == "m" else NANOSECONDS["s"]


def _tracks(series: Series, samples: Samples) -> list[Track]:
    """One track for the columns that have nothing to skip, and one for each of the others."""
    rule = series.rule
    tracks: list[Track] = []
    together: list[int] = []
    for position, column in enumerate(series.columns):
        if rule.interpolates_or_sums:
            column = numbers_of(series, position)
        flags = absent(column) if rule.skipna else None
        present = samples if flags is None else samples.without(flags)
        if rule.aggregates and rule.method != _kernels.COUNT:
            try:
                values = as_floats(column) if rule.interpolates_or_sums else as_ranks(column)
            except AlignError as error:
                raise series.column_error(position, error, NOT_NUMERIC) from None
            summary = _kernels.Summary(present.in_order(values), rule.method)
            tracks.append(Track(present, [position], summary))
        elif flags is None:
            together.append(position)
        else:
            tracks.append(Track(present, [position]))
    if together or not tracks:
        tracks.append(Track(samples, together))
    if rule.method != _kernels.LINEAR:
        return tracks
    return [
        track._replace(
            floats={i: track.samples.in_order(as_floats(series.columns[i])) for i in track.columns}
        )
        for track in tracks
    ]


def source_of(column: Column, dtype: np.dtype[Any]) -> Array:
    """A column's data, in a form that the kernels can write as `dtype`."""
    data = column.data
    assert data is not None
    if dtype.kind in "Mm" and data.dtype != dtype:
        return in_unit(data, np.datetime_data(dtype)[0])
    return data


def _add_fills(
    program: _kernels.Program,
    series: Series,
    track: Track,
    position: int,
    target: Target,
    clock: Clock,
) -> None:
    method = series.rule.method
    nulls = None
    if target.values is None:
        pass
    elif _kernels.LINEAR <= method <= _kernels.COUNT:
        program.add_fill(_kernels.COMPUTED, track.floats and track.floats[position], target.values)
        nulls = numbers_of(series, position).mask if method == _kernels.LINEAR else None
    else:
        column = numbers_of(series, position) if target.numeric else series.columns[position]
        program.add_fill(_kernels.VALUE, source_of(column, target.dtype), target.values)
        nulls = column.mask
    if target.misses is not None:
        program.add_fill(_kernels.MISSED if nulls is None else _kernels.NULLS, nulls, target.misses)
    if target.rows is not None:
        program.add_fill(_kernels.ROW, None, target.rows)
    if target.age is not None:
        per_second = 1 if clock.tick is None else NANOSECONDS["s"] / clock.tick
        program.add_fill(_kernels.AGE, None, target.age, per_second)
        if target.age_misses is not None:
            program.add_fill(_kernels.MISSED, None, target.age_misses)


class Filling:
    """The jobs that fill one result, run in a single entry to the kernels."""

    def __init__(self, blocks: list[Array]) -> None:
        self._run = _kernels.Run(blocks)
        self._matchers: list[Matcher] = []

    def copy(self, program: _kernels.Program, offset: int) -> None:
        self._run.add(program, None, None, offset)

    def match(
        self,
        matcher: Matcher,
        rows: Rows,
        label: str,
        targets: Sequence[Sequence[Target]],
        offset: int = 0,
        compiled: dict[Any, Programs] | None = None,
    ) -> None:
        """Fill `targets` for `rows`, from `offset` on. `compiled` keeps programs between calls."""
        compiled = {} if compiled is None else compiled
        type, wide = rows.times.type, frozenset[Scale]()
        while True:
            programs = compiled.get((type, wide))
            if programs is None:
                programs = compiled[type, wide] = matcher.compile(type, label, targets, wide)
            keys = {lane: _axis_keys(rows, lane, label) for lane in programs}
            overflowing = [lane.scale for lane, found in keys.items() if found is None]
            if not overflowing:
                break
            wide = wide.union(overflowing)
        for lane, program in programs.items():
            self._run.add(program, keys[lane], rows.cut(lane.by_group)[1], offset)
        self._matchers.append(matcher)

    def finish(self, threads: int | None, meanwhile: Callable[[], object] | None = None) -> int:
        """Do the work, and return the flags of those faults that are no errors.

        This thread calls `meanwhile` before it joins the others.
        """
        self._run.start(threads_for(self._run.size, threads))
        if meanwhile is not None:
            try:
                meanwhile()
            except BaseException:
                self._run.abandon()
                raise
        faults = self._run.finish()
        if faults & _kernels.UNSORTED:
            for matcher in self._matchers:
                matcher.check_order()
            raise changed_error()
        if faults & _kernels.AGE_OVERFLOW:
            raise AlignError(
                "an age is too large for 64 bits in the unit of the times. "
                "Set a tolerance, or use a coarser unit."
            )
        return faults


def _axis_keys(rows: Rows, lane: Lane, label: str) -> Array | None:
    try:
        return (widen if lane.wide else rescale)(rows.cut(lane.by_group)[0], lane.scale)
    except AlignError as error:
        raise AlignError(f"{label}: {error}") from None


def group_codes(
    keyed: Sequence[Any], labels: Sequence[str], threads: int | None
) -> tuple[list[Array | None], int]:
    """Codes for those of the tables that have `by` columns, and the number of groups."""
    grouped = [i for i, table in enumerate(keyed) if table.by]
    codes: list[Array | None] = [None] * len(keyed)
    found, count = encode_groups(
        [keyed[i].by for i in grouped], [labels[i] for i in grouped], threads
    )
    for i, own in zip(grouped, found):
        codes[i] = own
    return codes, count
