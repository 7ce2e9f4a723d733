"""A training set: inputs, targets and labels around anchor times, aligned when asked for."""

import functools
import math
from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from .. import _kernels
from .._arrays.prepared import Prepared, finished
from .._errors import AT, AlignError, Option
from .._machine import check_result_fits
from .._rules.rule import as_flag
from .._tables import PANDAS, lazy_copies
from .._tables.times import time_column
from .._time.anchor_limits import Shift, no_offsets, read_limit
from .._time.anchor_offsets import read_offsets
from .._time.grid import Grid
from .._time.times import Times
from .._time.units import Array, arange
from .aligner import Aligner, prepared_of
from .anchors import GridAnchors
from .dataset import Dataset
from .example_anchors import find_anchors
from .field import Field
from .selection import Selection

NO_ROWS = np.zeros(0, np.int64)


def examples(
    fields: Mapping[Any, tuple[Aligner, Any]],
    at: Any,
    *,
    end: Any = None,
    min_present: float | Mapping[Any, float] | None = None,
    mask: bool = False,
) -> "Examples":
    """A map-style dataset with an example, a dict of arrays, for each anchor.

    Args:
        fields: For each name, an Aligner and the offsets at which to read it: a list, a grid, or
            None for the anchor alone.
        at: The anchors: times, a grid, or a table with the Aligners' `on` and `by` columns. Its
            other numeric and boolean columns come along as fields.
        end: A time, the name of a column of `at`, or "last" for each series' own last sample in
            the group. A future cell that passes it is a miss. It is required where a field looks
            ahead with "count" or "sum", and is "last" otherwise.
        min_present: The least share of a field's cells that must be present, for all fields or as
            a dict by name. Other anchors are dropped.
        mask: Whether to add a boolean `<name>_mask` for each field, and write 0 where it is false.

    Raises:
        AlignError: For bad input, now and not in a worker.
    """
    return Examples(fields, at, end, min_present, mask)


class Examples(Dataset[dict[Any, Array]]):
    """What `examples` returns. `data[i]` is a dict of arrays, and `data[[i, j]]` one of batches."""

    __module__ = "timeweft"
    _noun = "example"

    def __init__(self, fields: Any, at: Any, end: Any, min_present: Any, mask: bool) -> None:
        sources = _sources_of(fields)
        if isinstance(at, Grid):
            sources = {name: source.on_one_key for name, source in sources.items()}
        self._held = lazy_copies([at])
        shares, masked = _shares(min_present, fields), as_flag("mask", mask)
        self._sources = list(dict.fromkeys(sources.values()))
        owners = {source: f"field {name!r}" for name, source in reversed(sources.items())}
        found = find_anchors(self._sources, [owners[own] for own in self._sources], at, end)
        self._anchors, self._table, self._on = found.anchors, found.table, found.on
        self._labels = found.labels
        self._masks = {name: f"{name}_mask" for name in fields if masked}
        _check_names(fields, self._masks, self._labels)
        self._fields: dict[Hashable, Field] = {}
        for name, (_, given) in fields.items():
            number = self._sources.index(sources[name])
            try:
                offsets = None if given is None else read_offsets(given)
                self._fields[name] = Field(self._sources, number, offsets, found, self._like)
            except AlignError as error:
                raise error.about(f"field {name!r}") from None
        self._rows_each = 1
        self._row_bytes = sum(
            8 * field.rows + math.prod(field.shape) * (sources[name].dtype.itemsize + masked)
            for name, field in self._fields.items()
        )
        self._selection = Selection.first(int(self._anchors.counts.sum()))
        rows = self._extremes()
        check_result_fits(1, self._row_bytes)
        self._take(rows, rows.shape)  # times that are too coarse should fail here too
        if shares:
            self._selection = self._selection.where(functools.partial(self._has_enough, shares))

    def __repr__(self) -> str:
        shapes = [f"{name} {field.shape}" for name, field in self._fields.items()]
        return f"<{len(self):,} examples of {', '.join([*shapes, *map(str, self._labels)])}>"

    @property
    def _like(self) -> Times:
        """No anchors, of the type that they have."""
        return self._anchors.at(NO_ROWS)[0]

    def _extremes(self) -> Array:
        """The rows of the anchors that are farthest from zero, if floats may be involved."""
        anchors = self._anchors
        if not len(self) or self._like.type.temporal:
            return NO_ROWS
        if isinstance(anchors, GridAnchors):
            used = anchors.counts > 0
            rows = np.append(anchors.firsts[used], (anchors.firsts + anchors.counts - 1)[used])
        else:
            rows = arange(len(self))
        sizes = np.abs(anchors.at(rows)[0].keys.astype(np.float64))
        return rows[[np.where(np.isfinite(sizes), sizes, 0).argmax()]]

    def _take(self, rows: Array, shape: tuple[int, ...]) -> dict[Any, Array]:
        times, owners = self._anchors.at(rows)
        found = {}
        for name, field in self._fields.items():
            cells = field.cells(self._sources, times, owners).reshape(shape + field.shape)
            if self._masks:
                found[name], found[self._masks[name]] = cells, _kernels.mask_misses(cells)
            else:
                found[name] = finished(cells)
        for name, values in self._labels.items():
            found[name] = values[rows].reshape(shape + values.shape[1:])
        return found

    def _has_enough(self, shares: dict[Hashable, float], rows: Array) -> Array:
        kept = np.ones(len(rows), bool)
        for name, share in shares.items():
            field = self._fields[name]
            counts = field.count_present(self._sources, self._anchors, rows[kept])
            kept[kept] = counts >= field.least_present(share)
        return kept

    def _with(self, selection: Selection) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _selection=selection)
        return other

    def anchors(self) -> pd.DataFrame:
        """A row for each example, in order: its group, its time, and any other column of `at`."""
        table = self._table
        check_result_fits(len(self), 16 + 8 * len(table.names))
        times, owners = self._anchors.at(self._rows(slice(None), whole=False)[0])
        natives = {
            place: time_column(times).native
            if name == self._on
            else PANDAS.adopt(table.library.column(table.library.take(table.native(place), owners)))
            for place, name in enumerate(table.names)
        }
        frame: pd.DataFrame = PANDAS.table(table.names, natives, [], pd.RangeIndex(len(self)))
        return frame

    def subset(self, which: Any) -> Self:
        """The examples at some positions, in that order, or where a boolean mask is true."""
        given = which if isinstance(which, slice) else np.asarray(which)
        if not isinstance(given, slice) and given.ndim != 1:
            raise AlignError(
                f"a subset takes positions or a mask of one dimension, not {given.ndim}."
            )
        if not isinstance(given, slice) and given.dtype == bool:
            if len(given) != len(self):
                raise AlignError(f"the mask has {len(given):,} flags for {len(self):,} examples.")
            given = np.flatnonzero(given)
        return self._with(Selection.of_rows(self._rows(given, whole=False)[0]))

    def split(self, time: Any) -> tuple[Self, Self]:
        """The examples that read nothing after `time`, and those whose anchors are after it."""
        like, anchors = self._like, self._anchors
        if time is None:
            raise AlignError("a split needs a time.")
        if like.type.temporal and isinstance(time, Real):
            raise AlignError(
                f"a split is at a time, but {time!r} is a number and the anchors are "
                f"{like.type.family}. For a share of the examples, pass the time at that share, as "
                f"in data.anchors()[{self._on!r}].quantile({time if 0 < float(time) < 1 else 0.8})."
            )
        limit = read_limit(time, like, "the split at")
        limit = limit.with_keys(limit.keys[None])
        reads = [Shift(no_offsets(like.type))]
        for name, field in self._fields.items():
            try:
                reads += field.farthest_reads(self._sources, like)
            except AlignError as error:
                raise error.about(f"field {name!r}") from None

        def tested(shifts: list[Shift], passes: bool, rows: Array) -> Array:
            """Whether any of the shifts passes the time, or else none. A null time fails."""
            times = anchors.at(rows)[0]
            nulls = times.nulls()
            if nulls is not None:
                flags = ~nulls
                flags[flags] = tested(shifts, passes, rows[flags])
                return flags
            late = [shift.passes(times, limit).any(axis=(1, 2)) for shift in shifts]
            return np.asarray(np.any(late, axis=0) == passes)

        is_before, is_after = (
            functools.partial(tested, *own) for own in [(reads, False), (reads[:1], True)]
        )
        if not isinstance(anchors, GridAnchors):
            return self._with(self._selection.where(is_before)), self._with(
                self._selection.where(is_after)
            )
        # By the calendar a later anchor may move to an earlier time, so those in doubt are tested.
        doubt = max(shift.doubt(like.type) for shift in reads)
        step = anchors.ticks.step
        around = doubt and doubt // max(step.limits()[0], step.amount) + 1
        edge = anchors.count_until(lambda rows: ~is_before(rows))
        sure, unsure = np.maximum(edge - around, 0), np.minimum(edge + around, anchors.counts)
        doubtful = Selection(anchors.firsts + sure, unsure - sure).where(is_before)
        before = Selection.joined([Selection(anchors.firsts, sure), doubtful])
        edge = anchors.count_until(is_after)
        after = Selection(anchors.firsts + edge, anchors.counts - edge)
        return self._with(self._selection.within(before)), self._with(self._selection.within(after))


def _sources_of(fields: Any) -> dict[Hashable, Prepared]:
    if not isinstance(fields, Mapping) or not fields:
        raise AlignError("fields must be a dict of at least one `name: (aligner, offsets)`.")
    for name, pair in fields.items():
        if not (isinstance(pair, tuple | list) and len(pair) == 2 and isinstance(pair[0], Aligner)):
            raise AlignError(
                f"field {name!r} must be a pair of an Aligner and its offsets. For the anchor "
                "alone, pass (aligner, None)."
            )
    return {name: prepared_of(aligner) for name, (aligner, _) in fields.items()}


def _shares(given: Any, fields: Mapping[Any, Any]) -> dict[Hashable, float]:
    """The fields that need a share of present cells, with that share."""
    shares = given if isinstance(given, Mapping) else dict.fromkeys(fields, given)
    for name, share in shares.items():
        if name not in fields:
            known = ", ".join(map(repr, fields))
            raise AlignError(Option("min_present"), f" names {name!r}, but the fields are {known}.")
        if share is not None and (
            isinstance(share, bool) or not isinstance(share, Real) or not 0 <= float(share) <= 1
        ):
            raise AlignError(Option("min_present", share), " must be a share from 0 to 1.")
    return {name: float(share) for name, share in shares.items() if share}


def _check_names(fields: Any, masks: dict[Any, str], labels: dict[Hashable, Array]) -> None:
    for name, mask in masks.items():
        if mask in fields:
            raise AlignError(f"field {mask!r} has the name of the mask of {name!r}. Rename it.")
    for name in labels:
        if name in fields or name in masks.values():
            kind = "field" if name in fields else "field's mask"
            raise AlignError(
                AT, f" has a column {name!r}, which is the name of a {kind}. Rename or drop it."
            )
