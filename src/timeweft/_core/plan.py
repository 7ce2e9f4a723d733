"""Everything about a call that follows from its options and types, worked out once for all.

A plan holds no data and no names. It says where each column of the result goes, and has the
programs that fill them, which each call binds to its own series.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _kernels
from .._caching import BoundedCache
from .._errors import Advice, AlignError, Option
from .._rules.methods import Gives
from .._rules.options import Options
from .._rules.rule import Match
from .._time.durations import Duration
from .._time.float_margin import Margin
from .._time.row_edges import Lane
from .._time.time_types import check_comparable
from .._time.units import DAY, FLOAT32, FLOAT64, INT64, SECOND, UINT64
from . import views
from .axis import Axis
from .layout import ArrayLayout, Layout, Slot, Slots
from .search import Finding, findings
from .series import Series, numbers
from .views import Need

# How far rounding may take the mean of unit vectors from zero, in last places of the angles.
ANGLE_ROUNDING = 16


class PlannedOutput(NamedTuple):
    """One match of one value column, or of a series' events if `column` is None."""

    series: int
    column: int | None
    match: Match
    finding: Finding
    samples: Need
    source: Need
    values: Need
    slots: Slots
    angles: tuple[float, float, float] | None = None

    @property
    def kernel(self) -> str:
        """The name of its kernel. Events have no values, so they are only found or counted."""
        method = self.match.method
        if self.column is not None:
            return method.name
        return "count" if method.covers else "asof"


class Plan:
    def __init__(
        self, axis: Axis, series: Sequence[Series], options: Options, layout: Layout, ages: int
    ) -> None:
        self.layout, self._options = layout, options
        self._dtype = options.dtype or (FLOAT32 if isinstance(layout, ArrayLayout) else None)
        for place, column in enumerate(axis.columns):
            dtype = options.dtype if place in axis.numeric else None
            layout.add_axis_column(column.type, dtype, axis.owned)
        outputs: list[PlannedOutput] = []
        for number, one in enumerate(series):
            outputs += self._add_series(number, one, findings_for(one, axis, ages))
        for output in outputs if options.age else ():
            layout.add_age(output.slots, output.finding.clock.age_dtype)
        layout.close()
        self.outputs = outputs

        self._renames = options.age or any(o.column is None or o.match.suffix for o in outputs)
        # The series that no track reads, so that their order must be checked apart.
        self.idle = sorted(set(range(len(series))) - {output.series for output in outputs})
        self.groupings = (False, True) if any(one.rule.by for one in series) else (False,)
        clocks = {output.finding.clock for output in outputs}
        self.margins: set[tuple[Margin, Duration]] = {m for clock in clocks for m in clock.margins}
        self.checks_first = bool(self.idle or self.margins)
        # Each program's outputs, in its order.
        self.outputs_of: dict[_kernels.Program, list[PlannedOutput]] = defaultdict(list)
        self.programs = self._programs(outputs, series)
        temporary = [lane for lane, _ in self.programs if not lane.as_is]
        self.row_bytes = layout.row_bytes + sum(8 * len(lane.moves) for lane in temporary)
        self.row_bytes += 64 * any(lane.varies or lane.cutoff for lane in temporary)

    def names(self, series: list[Series]) -> list[Hashable]:
        """The names of the columns that follow the axis' own."""
        if self._renames:
            return output_names(series, self._options.age)
        return _kernels.value_names(series)

    def _add_series(self, number: int, series: Series, found: list[Finding]) -> list[PlannedOutput]:
        rule, outputs = series.rule, []
        for method in rule.methods:
            if method.columns_together not in (1, len(series.columns)):
                raise AlignError(
                    *(series.label, ": ", Option("method", method.name), " needs four value "),
                    f"columns that are a quaternion, but it has {len(series.columns)}.",
                    Advice("columns", "Pick them with Source(data, columns=[...])."),
                )
        shared: dict[int, dict[str, Slot]] = defaultdict(dict)
        for column in range(len(series.columns)):
            for place, (match, finding) in enumerate(zip(rule.matches, found)):
                skips = rule.skips(match.method)
                samples: Need = (views.present, column) if skips else None
                if skips and match.method.columns_together > 1:
                    samples = (views.whole_rows,)
                how = self._add_column(number, series, column, match, samples, shared[place])
                outputs.append(PlannedOutput(number, column, match, finding, samples, *how))
        if series.named and not series.columns:
            for match, finding in zip(rule.matches, found):
                counted = match.method.counts
                if counted or self._options.age:
                    slots = self.layout.add_count(self._dtype or INT64) if counted else Slots()
                    outputs.append(
                        PlannedOutput(number, None, match, finding, None, None, None, slots)
                    )
        return outputs

    def _add_column(
        self,
        number: int,
        series: Series,
        column: int,
        match: Match,
        samples: Need,
        shared: dict[str, Slot],
    ) -> tuple[Any, ...]:
        """The fields of a PlannedOutput from `source` on."""
        layout, dtype, type = self.layout, self._dtype, series.columns[column].type
        method = match.method
        if method.counts:
            return None, None, layout.add_count(dtype or INT64)
        integers = dtype is not None and dtype == INT64
        in_place = not integers and type.dtype is not None and type.dtype in (FLOAT32, FLOAT64)
        if dtype is not None or match.method.computes:
            own = type.dtype if in_place else series.number_type(column)
        if not match.method.computes:
            values: Need = None
            if method.compares:
                values = (
                    views.in_order,
                    samples,
                    column if in_place else (views.ranks, column),
                    None,
                )
            together = shared if method.is_directed and samples is None else None
            if dtype is None and layout.takes(type):
                return None, values, layout.add_taken(number, column, together)
            # Beside a float `dtype`, the nulls of a column without a fixed width are not known yet.
            together = None if type.has_nulls or type.dtype is None else together
            if dtype is not None:
                source: Need = column if in_place else views.as_type(column, dtype)
                return source, values, layout.add_value(dtype, None, together)
            assert type.dtype is not None
            return column, values, layout.add_value(type.dtype, type, together)

        assert own is not None
        if integers and (method.gives is not Gives.TOTAL or own.kind == "f"):
            raise AlignError(
                *(
                    series.label,
                    ": ",
                    Option("method", method.name),
                    f" of {own} gives floats, so it ",
                ),
                *("cannot go with ", Option("dtype", "int64"), "."),
            )
        if method.gives is Gives.TOTAL and (dtype is None or integers) and own.kind != "f":
            whole = (views.in_order, samples, (numbers, column), UINT64 if own == UINT64 else INT64)
            return None, whole, layout.add_value(INT64, None, None)
        source = column if in_place else (views.convertible, column)
        wrap, angles = series.rule.wrap, None
        if wrap is not None:
            last_place = float(np.finfo(own if own.kind == "f" else FLOAT64).eps)
            angles = (wrap[0], wrap[1] - wrap[0], ANGLE_ROUNDING * last_place)
        values = (
            views.in_order,
            samples,
            source,
            FLOAT64 if wrap and match.method.covers else None,
        )
        narrow = own == FLOAT32 and (method.columns_together == 1 or _all_narrow(series))
        slots = layout.add_value(dtype or (FLOAT32 if narrow else FLOAT64), None, None)
        # An interpolation is null where a neighbour is, so it needs the column's own nulls.
        needs_nulls = method.interpolates and method.columns_together == 1
        return source if needs_nulls else None, values, slots, angles

    def _programs(
        self, outputs: list[PlannedOutput], series: Sequence[Series]
    ) -> list[tuple[Lane, _kernels.Program]]:
        """A program for each lane, with a track for outputs that share a search and samples."""
        tracks: dict[Hashable, dict[Need, list[PlannedOutput]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for output in outputs:
            own = output.series, output.finding.clock, output.finding.search
            tracks[*own, output.match.method.columns_together][output.samples].append(output)
        programs: dict[Lane, _kernels.Program] = defaultdict(_kernels.Program)
        for by_samples in tracks.values():
            for together in by_samples.values():
                first = together[0]
                program = programs[first.finding.lane]
                _add_track(program, first, series[first.series].rule.tolerance)
                openings = list(dict.fromkeys(output.finding.opening for output in together))
                for output in sorted(together, key=lambda own: openings.index(own.finding.opening)):
                    self._add_output(program, output)
                    self.outputs_of[program].append(output)
        return list(programs.items())

    def _add_output(self, program: _kernels.Program, output: PlannedOutput) -> None:
        finding, method = output.finding, output.match.method
        # Look-backs that do not overlap are folded sample by sample, unless that may happen often.
        summarised = (
            output.values is not None
            and output.match.method.covers
            and not (
                finding.search.cutoffs or (finding.tiles and self._options.caller != "Aligner")
            )
        )
        # Methods with the same fold, as "sum" and "mean" have, share one summary.
        timed = (finding.clock.scale, finding.search.hold) if "tolerance" in method.options else ()
        summary = (views.summary, _kernels.fold_of(output.kernel), output.values, *timed)
        needs = output.source, output.values, summary if summarised else None
        # Ages in an array are floats, which count seconds.
        per_age = finding.clock.ticks_per_second
        program.add_output(
            output.kernel, needs, output.slots, finding.opening, output.angles, per_age
        )


def matched_names(series: Series) -> list[Hashable]:
    """The name of each match of each value column, or of the events. Each has an age."""
    return [
        f"{name}{match.suffix}" if match.suffix else name
        for name in series.names or [series.key] * series.named
        for match in series.rule.matches
    ]


def output_names(series: Sequence[Series], age: bool) -> list[Hashable]:
    """The names of all values, and then of their ages."""
    values: list[Hashable] = []
    aged: list[Hashable] = []
    for one in series:
        own, matches = matched_names(one), one.rule.matches
        aged += own
        values += own if one.names else [n for n, m in zip(own, matches) if m.method.counts]
    return values + list(map(age_name, aged)) if age else values


def _all_narrow(series: Series) -> bool:
    return all(series.number_type(column) == FLOAT32 for column in range(len(series.columns)))


def _add_track(program: _kernels.Program, first: PlannedOutput, tolerance: Duration | None) -> None:
    finding, base = first.finding, first.samples
    scale, hold = finding.clock.scale, finding.search.hold
    narrow, wide = ((views.on_scale, base, scale, wide) for wide in (False, True))
    # Only along an axis of one piece can the kernels check the order as they go.
    as_is = scale.changes_nothing and not (finding.lane.varies or finding.lane.paired)
    expiries: tuple[Need, ...] = (None, None)
    if hold is not None and hold.kind == _kernels.AT_TIMES:
        expiries = tuple((views.expiries, base, scale, tolerance, wide) for wide in (False, True))
    program.add_track(first.series, finding.search, (base if as_is else narrow, wide), expiries)


def findings_for(series: Series, axis: Axis, ages: int) -> list[Finding]:
    times, known = axis.times, None if series.known is None else series.known.type
    if times.type.family != series.time_type.family:
        check_comparable(times.type, axis.label, series.time_type, series.label)
    try:
        return findings(
            series.rule,
            times.type,
            times.step,
            series.time_type,
            known,
            ages,
            axis.grain,
            times.binning,
        )
    except AlignError as error:
        raise error.about(series.label) from None


# A plan takes about a kilobyte for each column of its result.
MOST_PLANNED_COLUMNS = 32_000
COLUMNS_PER_PLAN = 30  # This stands for the part of a plan that does not grow with its columns.
_plans = BoundedCache[Plan](MOST_PLANNED_COLUMNS)


def plan_for(
    axis: Axis,
    series: list[Series],
    options: Options,
    kind: type[Layout] = Layout,
    ages: int = SECOND,
) -> Plan:
    """`ages` is the longest that the unit of an age may be, in nanoseconds."""
    times, types = axis.times, _kernels.signature(axis.columns, series)
    own = axis.library, times.type, times.step, times.binning, axis.grain, axis.numeric, axis.owned
    key: Any = options, kind, ages, own, types
    plan = _plans.get(key)
    if plan is None:
        plan = Plan(axis, series, options, kind(axis.library), ages if options.age else DAY)
        _plans.keep(key, plan, COLUMNS_PER_PLAN + len(axis.columns) + len(plan.outputs))
    return plan


def age_name(name: Hashable) -> str:
    return f"{name}_age"


def check_distinct(names: Sequence[Hashable]) -> None:
    if len(set(names)) < len(names):
        clash = Counter(names).most_common(1)[0][0]
        raise AlignError(
            f"the result would have two columns named {clash!r}.",
            Advice(
                "rename",
                "Pass the series as a dict with distinct names, such as {'speed': ..., "
                "'load': ...}, or rename the column.",
            ),
        )
