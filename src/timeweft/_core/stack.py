"""Bringing several segments into one shape, so that their rows can be stacked."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from .._errors import AlignError
from .._rules.options import Options
from .._tables.times import UNTYPED, Times
from .axis import Axis
from .driver import Segment, prepare
from .series import Series, read_series


def prepare_segments(items: list[tuple[Hashable, Any]], at: Any, options: Options) -> list[Segment]:
    first_is_axis = at is None
    read = [
        read_series(series, options, first_is_axis=first_is_axis, segment=f" of segment {key!r}")
        for key, series in items
    ]
    _lend_time_type([series for found in read for series in found])
    prepared: list[Segment] = []
    for (key, _), found in zip(items, read):
        prepared.append(prepare(_in_order_of(read[0], found, first_is_axis), at, options))
        _reorder_axis(prepared[-1].axis, prepared[0].axis.names)
        _check_same_columns(prepared[0], prepared[-1], items[0][0], key)
    return prepared


def _lend_time_type(series: list[Series]) -> None:
    """A period without rows has no type of time to make its axis from."""
    model = next((one.times for one in series if one.times.type is not UNTYPED), None)
    for one in series:
        if model is not None and one.times.type is UNTYPED and not len(one.times.keys):
            one.times = Times(np.empty(0, model.keys.dtype), model.type, model.zone)


def _permutation(names: list[Hashable], model: list[Hashable]) -> list[int] | None:
    """Where each of the model's names is, if the two differ only in order."""
    if names == model or len(names) != len(model) or set(names) != set(model):
        return None
    places = {name: place for place, name in enumerate(names)}
    return [places[name] for name in model]


def _in_order_of(model: list[Series], found: list[Series], first_is_axis: bool) -> list[Series]:
    """The series of a later segment, and their columns, may come in another order."""
    if all(a.names == b.names for a, b in zip(model, found)):
        return found
    places = {frozenset(series.names): place for place, series in enumerate(model)}
    movable = sorted(found[first_is_axis:], key=lambda one: places.get(frozenset(one.names), -1))
    for one, like in zip(movable, model[first_is_axis:]):
        if order := _permutation(one.names, like.names):
            one.names = like.names
            one.columns = [one.columns[i] for i in order]
            one.positions = [one.positions[i] for i in order]
    return found[:first_is_axis] + movable


def _reorder_axis(axis: Axis, names: list[Hashable]) -> None:
    if order := _permutation(axis.names, names):
        axis.names, axis.natives = names, [axis.natives[i] for i in order]
        axis.numbers = {new: axis.numbers[i] for new, i in enumerate(order) if i in axis.numbers}


def _shape(segment: Segment) -> list[Any]:
    axis = segment.axis
    index = [] if axis.index is None else [f"an index of {axis.index.nlevels}"]
    return [*index, axis.names, *[series.names for series in segment.matcher.series]]


def _check_same_columns(first: Segment, other: Segment, first_key: Any, key: Any) -> None:
    if _shape(other) != _shape(first):
        raise AlignError(
            f"segment {key!r} has the columns {_shape(other)}, but segment {first_key!r} has "
            f"{_shape(first)}. Give every segment the same series, empty if need be."
        )
    for a, b in zip(first.matcher.series, other.matcher.series):
        if a.rule is not b.rule and (a.rule.method_name, a.rule.skipna) != (
            b.rule.method_name,
            b.rule.skipna,
        ):
            raise AlignError(f"{b.label} has another method or skipna than {a.label}.")
