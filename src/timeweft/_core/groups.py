"""Numbering the groups of several tables alike, by value."""

import datetime as dt
from collections.abc import Hashable, Sequence
from itertools import accumulate, pairwise
from numbers import Number
from typing import Any

import numpy as np

from .. import _kernels
from .._errors import AlignError, Option
from .._machine import threads_for
from .._tables import Column, type_name
from .._tables.values import comparable, labels, shown_labels
from .._time.units import Array, arange, in_unit, tick_of


def _encode(source: Any, threads: int | None) -> tuple[Array, Array]:
    return _kernels.encode([source], threads_for(len(source), threads))


def holds_integers(column: Column) -> bool:
    dtype = column.type.dtype
    if dtype is None or column.mask is not None:
        return False
    kind = dtype.kind
    return kind in "bi" or (kind == "u" and dtype.itemsize < 8)


def _encode_objects(objects: list[Any], known: dict[Any, int]) -> Array:
    try:
        return _kernels.encode_objects(objects, known)
    except TypeError as error:
        raise AlignError(f"group keys must be hashable ({error}).") from None


def _encode_rows(column: Column, threads: int | None) -> tuple[Array, Array] | None:
    """Codes and first rows by a kernel. Equal values may still have different codes."""
    source = column.library.encodable(column.native) if column.data is None else column.data
    if source is None:
        return None
    # Objects are encoded by address, which pays only if they are shared.
    if getattr(source, "dtype", None) == np.dtype(object) and (
        len(_encode(source[:4096], 1)[1]) > 3900
    ):
        return None
    codes, rows = _encode(source, threads)
    if column.mask is not None:
        return _encode(np.where(column.mask, -1, codes), threads)
    return codes, rows


def factorize(column: Column, threads: int | None) -> tuple[Array, list[Any]]:
    """Each row's code, and each code's label. Labels may repeat."""
    encoded = _encode_rows(column, threads)
    if encoded is not None:
        return encoded[0], labels(column, encoded[1])
    known: dict[Any, int] = {}
    return _encode_objects(comparable(column.library.objects(column.native)), known), list(known)


def recode(codes: Array, replacements: Array, threads: int | None) -> Array:
    if not np.array_equal(replacements, arange(len(replacements))):
        _kernels.recode(codes, replacements, threads_for(len(codes), threads))
    return codes


def _split(codes: Array, parts: Sequence[Any]) -> list[Array]:
    return [codes[start:stop] for start, stop in pairwise(accumulate(map(len, parts), initial=0))]


def same_unit(columns: Sequence[Column]) -> list[Array] | None:
    """The columns as integers of one unit, if they all hold one family of times."""
    arrays = [c.data for c in columns if c.data is not None and c.data.dtype.kind in "Mm"]
    families = {(array.dtype.kind, c.zone is None) for array, c in zip(arrays, columns)}
    if len(arrays) < len(columns) or len(families) > 1:
        return None
    unit = np.datetime_data(min((array.dtype for array in arrays), key=tick_of))[0]
    try:
        return [in_unit(array, unit).view(np.int64) for array in arrays]
    except AlignError:
        return None


def _equal_by_bytes(columns: Sequence[Column]) -> list[Any] | None:
    """The columns for one kernel table, if they are all integers or all one type of Arrow text."""
    arrays = [column.data for column in columns if column.data is not None]
    if all(map(holds_integers, columns)):
        alike = len({array.dtype for array in arrays}) == 1
        return arrays if alike else [array.astype(np.int64, copy=False) for array in arrays]
    if (instants := same_unit(columns)) is not None:
        return instants
    if arrays or len({type_name(column) for column in columns}) > 1:
        return None
    texts = []
    for column in columns:
        texts.append(column.library.encodable(column.native))
        if not hasattr(texts[-1], "__arrow_c_stream__"):
            return None
    return texts


def _encode_key(
    columns: Sequence[Column], owners: Sequence[object], threads: int | None
) -> tuple[list[Array], int]:
    sources = _equal_by_bytes(columns)
    if sources is not None:
        joint, firsts = _kernels.encode(sources, threads_for(sum(map(len, sources)), threads))
        return _split(joint, sources), len(firsts)
    known: dict[Any, int] = {}
    local, found = map(list, zip(*(factorize(column, threads) for column in columns)))
    check_alike(found, owners)
    replacements = [_encode_objects(objects, known) for objects in found]
    return [recode(*pair, threads) for pair in zip(local, replacements)], len(known)


def _kinds(objects: Sequence[Any]) -> set[str]:
    kinds = set()
    for example in {type(label): label for label in objects if label is not None}.values():
        if isinstance(example, dt.datetime):
            kinds.add("zoned datetimes" if example.tzinfo else "naive datetimes")
        elif isinstance(example, Number | np.bool_):
            kinds.add("numbers")
        else:
            kinds.add("text" if isinstance(example, str) else "other objects")
    return kinds


def check_alike(found: Sequence[Sequence[Any]], owners: Sequence[object]) -> None:
    """Refuse keys that can never be equal, which would otherwise just miss everywhere."""
    typed = [(kinds, owner) for kinds, owner in zip(map(_kinds, found), owners) if kinds]
    for kinds, owner in typed[1:]:
        if kinds.isdisjoint(typed[0][0]):
            raise AlignError(
                *("the keys of ", typed[0][1], f" are {min(typed[0][0])} but those of ", owner),
                f" are {min(kinds)}, so none could match. Convert one to the other's type.",
            )


def encode_groups(
    tables: Sequence[Sequence[Column]], owners: Sequence[object], threads: int | None
) -> tuple[list[Array], int]:
    """Each table's int32 group codes, and how many groups there are. `owners` name the tables."""
    for columns, owner in zip(tables, owners):
        if len(columns) != len(tables[0]):
            raise AlignError(
                *(owners[0], f" has {len(tables[0])} ", Option("by"), " columns but "),
                *(owner, f" has {len(columns)}."),
            )
    keys = [_encode_key(columns, owners, threads) for columns in zip(*tables)]
    codes, count = keys[0]
    for more, more_count in keys[1:]:
        pairs = np.concatenate(codes, dtype=np.int64)
        pairs *= more_count
        pairs += np.concatenate(more)
        joint, firsts = _encode(pairs, threads)
        codes, count = _split(joint, codes), len(firsts)
    return codes, count


def first_rows(codes: Array, threads: int | None) -> Array:
    """The row at which each group first appears, ascending."""
    return _encode(codes, threads)[1]


def group_labels(
    columns: Sequence[Column], rows: Array, *, shown: bool = False
) -> list[tuple[Hashable, ...]]:
    """Labels that compare by value or, if `shown`, that keep their zones."""
    return list(zip(*((shown_labels if shown else labels)(column, rows) for column in columns)))


def ascending(found: Sequence[tuple[Any, ...]]) -> list[int]:
    """The order of labels: ascending, or as they are if they have no order, and null last."""
    positions = range(len(found))
    try:
        if not any(None in label for label in found):
            keys = [label[0] for label in found] if found and len(found[0]) == 1 else found
            return sorted(positions, key=keys.__getitem__)
        return sorted(positions, key=lambda i: [(1,) if p is None else (0, p) for p in found[i]])
    except TypeError:
        return sorted(positions, key=lambda i: None in found[i])
