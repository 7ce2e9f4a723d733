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
from .._tables import Column, exact_type
from .._tables.values import comparable, join_columns, labels, shown_labels
from .._time.units import Array, arange, in_unit, tick_of

# Columns of up to so many rows, on average, are quicker joined than numbered one by one.
ROWS_TO_JOIN = 4096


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


def _equal_by_bits(columns: Sequence[Column]) -> list[Any] | None:
    """The columns for one kernel table, if they are all integers or all times."""
    kinds = {column.type: column for column in columns}
    integers = all(map(holds_integers, kinds.values()))
    if integers and len({type.dtype for type in kinds}) == 1:
        return list(columns)
    if integers:
        return [np.asarray(column.data, np.int64) for column in columns]
    return same_unit(columns)


def _encode_by_bytes(sources: list[Any], threads: int | None) -> tuple[list[Array], int]:
    joint, firsts = _kernels.encode(sources, threads_for(sum(map(len, sources)), threads))
    return _split(joint, sources), len(firsts)


def _encode_one_type(
    columns: Sequence[Column], threads: int | None
) -> tuple[list[Array], int] | None:
    """For Arrow text, or for many short columns, whose labels are best looked up all at once."""
    library, first = columns[0].library, columns[0]
    sample = library.encodable(first.native[:0]) if first.type.dtype is None else None
    if hasattr(sample, "__arrow_c_stream__"):
        return _encode_by_bytes([library.encodable(column.native) for column in columns], threads)
    if len(columns) < 3 or sum(map(len, columns)) > ROWS_TO_JOIN * len(columns):
        return None
    try:
        codes, found = factorize(join_columns(columns), threads)
    except AlignError:  # Arrow cannot join every type
        return None
    if len(_kinds(found)) > 1:  # which may be an error, of one column beside another
        return None
    known: dict[Any, int] = {}
    return _split(recode(codes, _encode_objects(found, known), threads), columns), len(known)


def _encode_key(
    columns: Sequence[Column], owners: Sequence[object], threads: int | None
) -> tuple[list[Array], int]:
    if (sources := _equal_by_bits(columns)) is not None:
        return _encode_by_bytes(sources, threads)
    if len(set(map(exact_type, columns))) == 1 and (encoded := _encode_one_type(columns, threads)):
        return encoded
    known: dict[Any, int] = {}
    local, found = map(list, zip(*(factorize(column, threads) for column in columns)))
    check_alike(found, owners)
    replacements = [_encode_objects(objects, known) for objects in found]
    return [recode(*pair, threads) for pair in zip(local, replacements)], len(known)


def _kinds(objects: Sequence[Any]) -> set[str]:
    kinds: set[str] = set()
    for example in {type(label): label for label in objects if label is not None}.values():
        if isinstance(example, dt.datetime):
            naive = {not label.tzinfo for label in objects if isinstance(label, dt.datetime)}
            kinds.update("naive datetimes" if own else "zoned datetimes" for own in naive)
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


def by_key(tables: Sequence[Sequence[Column]]) -> list[list[Column]]:
    """Each key's column in each table. `zip` would hold an iterator for every table."""
    return [[columns[key] for columns in tables] for key in range(len(tables[0]))]


def encode_groups(
    tables: Sequence[Sequence[Column]], owners: Sequence[object], threads: int | None
) -> tuple[list[Array], int]:
    """Each table's int32 group codes, and how many groups there are. `owners` name the tables."""
    for number, count in enumerate(map(len, tables)):
        if count != len(tables[0]):
            raise AlignError(
                *(owners[0], f" has {len(tables[0])} ", Option("by"), " columns but "),
                *(owners[number], f" has {count}."),
            )
    keys = [_encode_key(columns, owners, threads) for columns in by_key(tables)]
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
