"""One axis with the series to match to it, and the table that such segments make."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .._errors import AlignError
from .._rules.options import Options
from .._tables import Array
from .._time.grid import Grid
from .axis import (
    Axis,
    first_series_axis,
    generated_axis,
    given_axis,
    is_generated,
    rows_of,
    sort_axis,
)
from .engine import Filling
from .groups import encode_groups
from .matcher import Matcher
from .plan import Outputs
from .result import Label
from .rows import Rows
from .samples import checked_samples, refuse_null_times
from .series import Series


class Segment(NamedTuple):
    axis: Axis
    rows: Rows
    matcher: Matcher


def standalone_matcher(series: list[Series], options: Options, check_later: bool) -> Matcher:
    """A matcher whose groups are those of the series alone."""
    codes, groups = _codes(series, options)
    return Matcher(series, options.threads, codes, groups, check_later=check_later and not groups)


def _codes(keyed: Sequence[Series | Axis], options: Options) -> tuple[list[Array | None], int]:
    """Codes for those of the tables that have `by` columns, and the number of groups."""
    grouped = [table for table in keyed if table.by]
    if not grouped:
        return [None] * len(keyed), 0
    owners = [table.label for table in grouped]
    found, groups = encode_groups([table.by for table in grouped], owners, options.threads)
    codes = iter(found)
    return [next(codes) if table.by else None for table in keyed], groups


def check_axis_has_groups(axis: Axis, series: Sequence[Series]) -> None:
    if not axis.by:
        for one in series:
            if one.by:
                raise AlignError(
                    f"{one.label} has groups but the axis, {axis.label}, has none. Pass `by` to "
                    "the call, with an axis that has those columns."
                )


def prepare(series: list[Series], at: Any, options: Options) -> Segment:
    if is_generated(at):
        one_piece = isinstance(at, Grid) and len(at.spans) == 1
        matcher = standalone_matcher(series, options, check_later=one_piece)
        axis = generated_axis(at, matcher, options)
        return Segment(axis, rows_of(axis, None, options), matcher)

    if at is None:
        first = series[0]
        axis, series = first_series_axis(first, options), series[1:]
    else:
        axis = at if isinstance(at, Axis) else given_axis(at, options, series[0].table.library)
    check_axis_has_groups(axis, series)
    (axis_codes, *codes), groups = _codes([axis, *series], options)
    rows = rows_of(axis, axis_codes, options)
    if at is None and not rows.ascends:
        if first.rule.sort:
            refuse_null_times(first)
            order = sort_axis(axis)
            rows = rows_of(axis, None if axis_codes is None else axis_codes[order], options)
        else:
            checked_samples(first, axis_codes, groups, options.threads, interleave=False)
    one_piece = rows.ascends or (not groups and len(rows.cut(False)[1].bounds) <= 2)
    matcher = Matcher(
        series, options.threads, codes, groups, check_later=one_piece, interleave=rows.ascends
    )
    return Segment(axis, rows, matcher)


def build_table(segments: Sequence[Segment], options: Options, label: Label | None = None) -> Any:
    """Stack the segments' rows."""
    axes, _, matchers = zip(*segments)
    outputs = Outputs(axes, options)
    result = outputs.result
    copies = outputs.pass_through()
    targets = list(map(outputs.match, zip(*[matcher.series for matcher in matchers])))
    if options.age:
        outputs.add_ages([matcher.series for matcher in matchers], targets)
    if label is not None:
        result.add_label(label, [len(axis.times.keys) for axis in axes])

    filling = Filling(result.allocate())
    for (axis, rows, matcher), program, offset in zip(segments, copies, outputs.offsets):
        filling.copy(program, offset)
        filling.match(matcher, rows, axis.label, targets, offset)
    filling.finish(options.threads)
    return result.wrap(outputs.index(), options.threads)
