"""The times, groups and `out` of a call for an array."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from .._errors import AT, AlignError, Option
from .._rules.rule import Rule
from .._tables import Column, as_numpy, read_array, table_library
from .._tables.times import read_times
from .._time.anchor_offsets import Offsets
from .._time.times import Times
from .._time.units import Array, arange

SHAPED = (np.ndarray, pd.arrays.DatetimeArray)
FLAT = (pd.Series, pd.Index, pd.api.extensions.ExtensionArray)


def flatten(thing: Any) -> tuple[tuple[int, ...], Column]:
    """The shape of a scalar or an array of any dimensions, and its items as one column."""
    if isinstance(thing, SHAPED):
        return thing.shape, read_array(thing.ravel())
    if isinstance(thing, FLAT) or hasattr(thing, "null_count"):
        return (len(thing),), read_array(thing)
    array = as_numpy(thing)
    return array.shape, read_array(array.ravel())


def read_at(at: Any) -> tuple[tuple[int, ...], Times]:
    """The shape of a call's times, and those times in one dimension."""
    try:
        if not isinstance(at, SHAPED) and table_library(at) is not None:
            raise AlignError(
                "an array is taken at times, not at a table. Pass its time column, and any keys as "
                "groups=. For a table with a row for each of its rows, call Aligner.frame."
            )
        shape, column = flatten(at)
        return shape, read_times(column)
    except AlignError as error:
        raise error.about(AT) from None


def _broadcast_column(column: Column, shape: tuple[int, ...], to: tuple[int, ...]) -> Column:
    rows = np.broadcast_to(arange(len(column)).reshape(shape), to).flatten()
    return column.library.column(column.library.take(column.native, rows))


def one_for_each_column(groups: Any, count: int, owner: Option) -> tuple[Any, ...]:
    """The labels for each of `count` key columns."""
    if count == 1:
        return (groups,)
    if isinstance(groups, list | pd.MultiIndex) and set(map(type, groups)) == {tuple}:
        if len(set(map(len, groups))) > 1:
            raise AlignError(owner, f" needs {count} keys in each tuple.")
        groups = tuple(map(list, zip(*groups)))
    if not isinstance(groups, tuple):
        raise AlignError("with several `by` columns, ", owner, " is a tuple with an item for each.")
    if len(groups) != count:
        raise AlignError(owner, f" has {len(groups)} keys, but `by` has {count}.")
    return groups


def group_columns(
    groups: Any, count: int, shape: tuple[int, ...], owner: Option
) -> tuple[tuple[int, ...], list[Column]]:
    """A shape that broadcasts to that of the times, and each of `count` keys flattened from it."""
    shapes, columns = zip(*map(flatten, one_for_each_column(groups, count, owner)))
    try:
        joint = np.broadcast_shapes(*shapes)
        keys = [
            column if own == joint else _broadcast_column(column, own, joint)
            for own, column in zip(shapes, columns)
        ]
        np.broadcast_to(np.empty(joint, "V0"), shape)
    except ValueError:
        raise AlignError(
            f"groups of shape {', '.join(map(str, shapes))} do not broadcast to the times' "
            f"shape {shape}."
        ) from None
    return joint, keys


def lacking_known_by(rules: Iterable[Rule], labels: Iterable[object]) -> list[tuple[Rule, object]]:
    """The rules that no offset may make look ahead, each with the name of a series that has it."""
    lacking: dict[Rule, object] = {}
    for rule, label in zip(rules, labels):
        if rule.known_at is not None and rule.known_by is None:
            lacking.setdefault(rule, label)
    return list(lacking.items())


def check_known_by(lacking: list[tuple[Rule, object]], offsets: Offsets | None) -> None:
    for rule, label in lacking:
        try:
            rule.check_known_by(None if offsets is None else offsets.durations[-1])
        except AlignError as error:
            raise error.about(label) from None


def check_out(
    out: object, shape: tuple[int, ...], dtype: np.dtype[Any], inputs: Iterable[Array]
) -> None:
    if not isinstance(out, np.ndarray):
        problem = f"is a {type(out).__name__} (for a tensor, pass tensor.numpy())"
    elif out.shape != shape or out.dtype != dtype:
        problem = f"is {out.dtype} of shape {out.shape}"
    elif not out.flags.carray:
        problem = "is read-only" if not out.flags.writeable else "is not contiguous and aligned"
    elif any(np.may_share_memory(out, array) for array in inputs):
        problem = "shares memory with the input"
    else:
        return
    raise AlignError(
        f"`out` {problem}. It must be a separate, writable, C-contiguous NumPy array of "
        f"{dtype} and shape {shape}."
    )
