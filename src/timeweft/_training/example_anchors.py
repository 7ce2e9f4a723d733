"""The `at` and `end` of a training set: its anchors, their groups, and what comes along."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from .. import _kernels
from .._arrays.prepared import Prepared
from .._core.axis import extents_of, given_axis
from .._core.group_list import GroupList
from .._core.groups import encode_groups
from .._core.series import key_column, key_names
from .._errors import AT, AlignError, Option, Row
from .._rules.options import options_for
from .._rules.rule import is_many
from .._tables import PANDAS, Column, Table, table_library
from .._tables.samples import Samples
from .._tables.times import read_times
from .._tables.values import as_numbers, with_nan
from .._tables.vectors import as_matrix
from .._time.anchor_limits import read_limit
from .._time.grid import Grid
from .._time.grid_rows import Extent, resolve
from .._time.time_types import UNTYPED, check_comparable
from .._time.times import Times
from .._time.units import Array, arange
from .anchors import GridAnchors, ListedAnchors

END = Option("end")
LAST_SAMPLE = "last"


class Found(NamedTuple):
    anchors: GridAnchors | ListedAnchors
    codes: list[list[Array | None]]  # For each source and each of its keys, each owner's group.
    table: Table  # a row for each owner, with None in place of the times
    on: Hashable
    labels: dict[Hashable, Array]
    end: Times | None  # None where each series ends at its last sample.
    has_end: bool  # Whether the caller said where the recording ends.


def _common_model(sources: list[Prepared], owners: list[str]) -> Times:
    """The first typed times, once it is known that the fields agree."""
    first = next((n for n, own in enumerate(sources) if own.model.type is not UNTYPED), 0)
    for source, owner in zip(sources, owners):
        check_comparable(sources[first].model.type, owners[first], source.model.type, owner)
    return sources[first].model


def _check_one_key(sources: list[Prepared], owners: list[str]) -> None:
    for source, owner in zip(sources, owners):
        if source.by != sources[0].by:
            raise AlignError(
                *(owners[0], " has ", Option("by", sources[0].by or None), f" but {owner} has "),
                *(Option("by", source.by or None), ", and a grid has one key. Pass a table of "),
                "anchors, or give their Aligners the same, and pass a series that all groups share "
                "as Source(data, by=None).",
            )


def _is_last_sample(end: Any) -> bool:
    return isinstance(end, str) and end == LAST_SAMPLE


def find_anchors(sources: list[Prepared], owners: list[str], at: Any, end: Any) -> Found:
    """`owners` name the sources in messages."""
    model = _common_model(sources, owners)
    if is_many(end):
        raise AlignError(END, " is one time, or the name of a column of ", AT, " that has them.")
    if at is None or isinstance(at, str):
        raise AlignError("examples take for ", AT, " a grid, times, or a table of anchors.")
    if not isinstance(at, Grid):
        return _listed(sources, owners, at, end, model)
    _check_one_key(sources, owners)
    anchors, codes, table = _on_grid(sources, owners, at, model)
    like = anchors.at(np.zeros(0, np.int64))[0]
    ends = None if end is None or _is_last_sample(end) else read_limit(end, like, "the end")
    on = sources[0].options.rule.on
    return Found(anchors, [[own] for own in codes], table, on, {}, ends, end is not None)


def _joint_groups(
    sources: list[Prepared], owners: list[str]
) -> tuple[list[Column], list[Array | None]]:
    """The labels of the groups of all sources, and where among them each source's own lie."""
    grouped = {n: own.groups for n, own in enumerate(sources) if own.groups is not None}
    if not grouped:
        raise AlignError(
            Option("by"), " is set, but every series is shared, so there are no groups."
        )
    library = next(iter(grouped.values())).holders[0][0].by[0].library
    keys = range(len(sources[0].by))
    labels = []
    for groups in grouped.values():
        if groups.keys != len(keys):
            holder = groups.holders[0][0].label
            raise AlignError(holder, " needs as many ", Option("by"), " columns as the call.")
        once = np.ones(len(groups.codes), np.intp)
        labels.append([groups.column(key, library, once) for key in keys])
    if len(grouped) == 1:
        places = arange(len(labels[0][0]))
        return labels[0], [places if n in grouped else None for n in range(len(sources))]
    codes, count = encode_groups(labels, [owners[n] for n in grouped], None)
    holders, firsts, seen = [], [], np.zeros(count, bool)
    for groups, columns, own in zip(grouped.values(), labels, codes):
        series, new = groups.holders[0][0], np.flatnonzero(~seen[own])
        holders.append((series.with_samples(Samples(series.times, columns)), new))
        firsts.append(own[new])
        seen[own] = True
    joint, place_of = GroupList(holders, np.concatenate(firsts), count), np.zeros(count, np.intp)
    place_of[joint.codes] = arange(len(joint.codes))
    found = dict(zip(grouped, map(place_of.take, codes)))
    once = np.ones(len(joint.codes), np.intp)
    return [joint.column(key, library, once) for key in keys], list(
        map(found.get, range(len(sources)))
    )


def _placed(values: Array, places: Array, size: int, filler: Any = 0) -> Array:
    spread = np.full(size, filler, values.dtype)
    spread[places] = values
    return spread


def _on_grid(
    sources: list[Prepared], owners: list[str], grid: Grid, model: Times
) -> tuple[GridAnchors, list[Array | None], Table]:
    by = sources[0].by
    labels, places = _joint_groups(sources, owners) if by else ([], [None] * len(sources))
    size = len(labels[0]) if by else 1
    extents: list[Extent] = []
    codes: list[Array | None] = []
    for source, own in zip(sources, places):
        groups = source.groups
        if groups is None or own is None:
            codes.append(None)
        else:
            codes.append(_placed(groups.codes, own, size, groups.count))
        if by and groups is None:
            continue
        for earliest, latest, seen, timing in extents_of(_kernels.alike(source.series), groups):
            if own is not None:
                earliest, latest = (
                    t.with_keys(_placed(t.keys, own, size)) for t in (earliest, latest)
                )
                seen = _placed(seen, own, size)
            extents.append(Extent(earliest, latest, seen, timing.for_anchors()))
    anchors = GridAnchors(resolve(grid, extents, size, model.type, model.zone), len(grid.spans))
    names, natives = [*by, sources[0].options.rule.on], [column.native for column in labels]
    return anchors, codes, Table(labels[0].library if by else PANDAS, names, [*natives, None])


def _time_name(sources: list[Prepared], table: Table) -> Hashable:
    names = list(dict.fromkeys(source.options.rule.on for source in sources))
    held = [*table.names, *getattr(table.index, "names", ())]
    found = [name for name in names if name in held] or names[:1]
    if len(found) > 1:
        raise AlignError(
            *("the fields' Aligners differ in ", Option("on"), ", and ", AT),
            f" has both {found[0]!r} and {found[1]!r}. Drop or rename one.",
        )
    return found[0]


def _as_label(column: Column) -> Array | None:
    """A numeric or boolean column in its own type. Nulls make it float, with NaN."""
    dtype, matrix = column.type.dtype, as_matrix(column)
    if matrix is not None:
        return matrix[0] if matrix[1] is None else np.where(matrix[1], np.nan, matrix[0])
    try:
        return with_nan(
            column if dtype is not None and dtype.kind == "f" else as_numbers(column)
        ).data
    except AlignError:
        return None


def _end_column(column: Column, name: Hashable, times: Times) -> Times:
    try:
        ends = read_times(column)
    except AlignError as error:
        raise error.about(Option("end", name)) from None
    check_comparable(times.type, AT, ends.type, Option("end", name))
    if (nulls := ends.nulls()) is not None:
        raise AlignError(
            *(Option("end", name), " is null in ", Row(int(nulls.argmax())), " of ", AT),
            ". Give each anchor the time at which its recording ends.",
        )
    return times if ends.type is UNTYPED else ends


def _key_columns(
    sources: list[Prepared], owners: list[str], table: Table | None, on: Hashable
) -> dict[Hashable, Column]:
    """The columns of a table of anchors that any field is matched on, by name."""
    columns: dict[Hashable, Column] = {}
    for source, owner in zip(sources, owners):
        names = [*source.keys.call_by, *source.keys.columns]
        if not names:
            continue
        if table is None:
            raise AlignError(
                *(AT, ": bare times have no groups, but ", owner, " has ", Option("by")),
                ". Pass a table or a grid.",
            )
        try:
            columns |= {name: key_column(table, name) for name in names}
            source.keys.check_axis(key_names(table, on))
        except AlignError as error:
            raise error.about(AT, f", for {owner}") from None
    return columns


def _listed(sources: list[Prepared], owners: list[str], at: Any, end: Any, model: Times) -> Found:
    on, library, given = sources[0].options.rule.on, table_library(at), None
    if library is not None:
        at = getattr(library, "in_memory", lambda table: table)(at)
        given = library.read(at)
        on = _time_name(sources, given)
    by = _key_columns(sources, owners, given, on)
    axis = given_axis(at, [], options_for("examples", {"on": on}), PANDAS)
    times = axis.times
    check_comparable(times.type, AT, model.type, owners[0])
    if times.type is UNTYPED and not len(times.keys):
        times = model.take(np.zeros(0, np.intp))
    elif times.type is UNTYPED:
        raise AlignError(AT, " has no time that is not null.")
    codes = [
        [
            None if lookup is None else lookup.of_columns([by[name] for name in key], AT)
            for key, lookup in zip(source.keys.names, source.codes)
        ]
        for source in sources
    ]

    pairs = list(zip(axis.names, axis.columns))
    keys: list[tuple[Hashable, Any]] = [*by.items(), (on, None)]
    keys = [pair for pair in keys if pair[0] not in axis.names]  # which are in its index
    natives = [None if name == on else column.native for name, column in (*keys, *pairs)]
    table = Table(axis.library, [name for name, _ in (*keys, *pairs)], natives)
    others = [(name, column) for name, column in pairs if name not in (on, *by)]
    ends = None
    if isinstance(end, str) and end in axis.names:
        ends = _end_column(axis.columns[axis.names.index(end)], end, times)
        others = [(name, column) for name, column in others if name != end]
    elif end is not None and not _is_last_sample(end):
        named = library is not None and isinstance(end, str)
        what = "`at` has no such column, and as a time the end" if named else "the end"
        ends = read_limit(end, times, what)
    labels: dict[Hashable, Array] = {}
    for name, column in others:
        if (values := _as_label(column)) is not None:
            if name in labels:
                raise AlignError(AT, f" has two columns named {name!r}. Rename or drop one.")
            labels[name] = values
    return Found(ListedAnchors(times), codes, table, on, labels, ends, end is not None)
