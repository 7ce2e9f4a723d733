"""`merge_asof`: pandas' arguments in and pandas' frame out, with the engine in between."""

import copy
import datetime as dt
from collections.abc import Hashable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from ..._rules.merge_names import MergeError, MergeKeys, add_suffixes, is_name, resolve_keys
from ..._rules.options import Direction
from ..._tables import PANDAS, Column
from ..._tables.pandas_internals import header_of, row_numbers
from ..._time.units import arange
from .matching import Matching
from .side import Side

# pandas 3 keeps frames that share columns apart by copying on write. For a left side of more than
# this many cells, that is faster than copying now.
COPY_ON_WRITE = int(pd.__version__.split(".")[0]) >= 3
SHARED_CELLS = 1 << 19


def merge_asof(
    left: pd.DataFrame | pd.Series,
    right: pd.DataFrame | pd.Series,
    on: Any = None,
    left_on: Any = None,
    right_on: Any = None,
    left_index: bool = False,
    right_index: bool = False,
    by: Any = None,
    left_by: Any = None,
    right_by: Any = None,
    suffixes: Sequence[str | None] = ("_x", "_y"),
    tolerance: float | dt.timedelta | None = None,
    allow_exact_matches: bool = True,
    direction: Direction = "backward",
) -> pd.DataFrame:
    """Join each row of `left` to the closest row of `right` in time, as `pandas.merge_asof` does.

    Args:
        left: A DataFrame or named Series, sorted by time. The result has one row for each of its.
        right: The samples to match, sorted by time. With `by`, order within each group is enough.
        on: The column or index level that holds the time on both sides.
        left_on: The left side's time: a column, an index level or an array.
        right_on: The same for the right side.
        left_index: Whether the left side's time is its index.
        right_index: The same for the right side.
        by: The columns that must be equal for two rows to match.
        left_by: Those columns on the left side, if the sides name them differently.
        right_by: The same for the right side.
        suffixes: What to append, on each side, to the names of columns that both sides have.
        tolerance: The farthest that a match may be, inclusive: a timedelta or a number.
        allow_exact_matches: Whether a sample at exactly a row's time counts.
        direction: Match the last sample at or before each time ("backward"), the first at or
            after it ("forward"), or the closer of the two ("nearest").

    Raises:
        pandas.errors.MergeError: For arguments or key types that do not go together.
        ValueError: For unsorted or null times. This and the above are also `AlignError`s.
        KeyError: For a key that is neither a column nor an index level.
    """
    axis, samples = Side("left", left, left_index), Side("right", right, right_index)
    if axis.levels != samples.levels:
        raise MergeError(
            f"the columns of left have {axis.levels} levels but those of right have "
            f"{samples.levels}. Flatten them, or add a level."
        )
    keys = resolve_keys(
        axis.names,
        samples.names,
        on=on,
        left_on=left_on,
        right_on=right_on,
        by=by,
        left_by=left_by,
        right_by=right_by,
        left_index=left_index,
        right_index=right_index,
    )
    left_keys = axis.read_keys(keys.left_by, keys.left_on)
    right_keys = samples.read_keys(keys.right_by, keys.right_on)
    samples.drop(keys.shared())
    left_names, right_names = add_suffixes(
        axis.names, samples.names, suffixes, levels=axis.levels > 1
    )

    shares_left = COPY_ON_WRITE and len(axis.names) > 2 and axis.frame.size > SHARED_CELLS
    given = {"direction": direction, "allow_exact_matches": allow_exact_matches}
    matching = Matching(axis, left_keys, samples, right_keys, tolerance, given)
    columns = matching.join([] if shares_left else axis.columns)
    if axis.has_usual_header and samples.has_usual_header:
        header = header_of([*left_names, *right_names])
    else:
        header = _header(axis.header(left_names), samples.header(right_names), matching.size)
    index = _index(axis, samples, keys)
    if shares_left:
        rows = pd.RangeIndex(matching.size)
        own = PANDAS.table(pd.RangeIndex(len(right_names)), *columns, rows)
        result = pd.concat(
            [pd.DataFrame(axis.frame).set_axis(rows), own], axis=1, ignore_index=True
        )
        result.index, result.columns = index, header
    else:
        result = PANDAS.table(header, *columns, index)
    _add_keys(result, [*left_names, *right_names], axis, samples, keys, left_keys, matching)
    return _with_metadata(result, axis.frame, samples.frame, matching)


def _header(left: pd.Index, right: pd.Index, rows: int) -> pd.Index:
    # pandas ignores a side that has neither rows nor columns.
    if not rows and left.empty != right.empty:
        return (right if left.empty else left).copy()
    return left.append(right)


def _index(left: Side, right: Side, keys: MergeKeys) -> pd.Index:
    if keys.right_on is None and not len(left.index):
        return right.index.take(np.empty(0, np.intp))
    if keys.left_on is None or keys.right_on is None:
        return left.index.copy(deep=True)
    return row_numbers(len(left.index))


def _add_keys(
    result: pd.DataFrame,
    names: list[Hashable],
    left: Side,
    right: Side,
    keys: MergeKeys,
    left_keys: list[Column],
    matching: Matching,
) -> None:
    """pandas gives a column to each key that the result would otherwise lack, or lack on a miss."""
    for position, ((left_key, right_key), values) in enumerate(zip(keys.pairs(), left_keys)):
        if left_key is None and right_key is None:
            continue
        if isinstance(left_key, str) and isinstance(right_key, str) and left_key != right_key:
            continue
        if is_name(left_key):
            name = left_key
        elif left_key is None and keys.left_by:
            name = left.index.name
        elif right_key is None and keys.left_by:
            name = right.index.name
        else:
            name = right_key if is_name(right_key) else None
        if left.label_of(name) in names:
            from_right = is_name(right_key) and name == right_key
            if from_right and left.label_of(name) not in left.names and matching.missed:
                result[name] = pd.Index(values.native, dtype=values.native.dtype, copy=True)
        elif name is None or name not in result.index.names:
            column = pd.Index(values.native, dtype=values.native.dtype, copy=True)
            result.insert(position, name or f"key_{position}", column)


def _with_metadata(
    result: pd.DataFrame, left: pd.DataFrame, right: pd.DataFrame, matching: Matching
) -> pd.DataFrame:
    if type(left) is not pd.DataFrame:
        # These are pandas' hooks for subclasses. It puts the two sides together with concat.
        sides = [left, pd.DataFrame(right)]
        joined = SimpleNamespace(objs=sides, input_objs=sides)
        result = left._constructor(result).__finalize__(joined, method="concat")
    result.flags.allows_duplicate_labels = left.flags.allows_duplicate_labels
    # pandas heeds the right's attrs and flags only if its rows stay as they are.
    has_metadata = right.attrs or not right.flags.allows_duplicate_labels
    if has_metadata and np.array_equal(matching.rows, arange(len(right))):
        result.flags.allows_duplicate_labels &= right.flags.allows_duplicate_labels
        if left.attrs == right.attrs:
            result.attrs = copy.deepcopy(left.attrs)
    return result
