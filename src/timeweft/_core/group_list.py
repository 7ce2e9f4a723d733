"""The groups found in some series, in the order that a grid or union gives them."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .._caching import cached_property
from .._errors import AlignError, Option
from .._tables import Column, Library, Native, exact_type, is_blank
from .._tables.values import labels
from .._time.units import NAT, Array, arange
from .groups import ascending, by_key, first_rows, group_labels, holds_integers, same_unit
from .order import time_order
from .series import Series


class GroupList:
    def __init__(self, holders: list[tuple[Series, Array]], codes: Array, count: int) -> None:
        """`holders` has the rows of each series at which the groups `codes` first appear.

        All codes are below `count`.
        """
        self.holders, self.count = holders, count
        self.keys = len(holders[0][0].by)
        self.order = self._ascending()
        self.codes = codes[self.order]

    def _sort_keys(self, key: int) -> list[Array] | None:
        """Integers in the order of one key's labels, the most telling last, if there are such."""
        columns = [series.by[key] for series, _ in self.holders]
        if all(map(holds_integers, columns)):
            arrays: Any = [column.data for column in columns]
        elif (arrays := same_unit(columns)) is None:
            return None
        found = [array[rows].astype(np.int64) for array, (_, rows) in zip(arrays, self.holders)]
        joined = np.concatenate(found)
        return [joined] if holds_integers(columns[0]) else [joined, joined == NAT]

    def _ascending(self) -> Array:
        parts = [self._sort_keys(key) for key in reversed(range(self.keys))]
        if any(part is None for part in parts):
            return np.array(ascending(self._labels_as_found()), np.intp)
        keys = [keys for part in parts if part for keys in part]
        order: Array = time_order(keys[0]) if len(keys) == 1 else np.lexsort(keys)
        return order

    def _labels_as_found(self, shown: bool = False) -> list[tuple[Hashable, ...]]:
        return [
            label
            for series, rows in self.holders
            if len(rows)
            for label in group_labels(series.by, rows, shown=shown)
        ]

    @cached_property
    def labels(self) -> list[tuple[Hashable, ...]]:
        """Labels that compare by value, in the order of `codes`."""
        return list(map(self._labels_as_found().__getitem__, self.order.tolist()))

    @cached_property
    def shown_labels(self) -> list[tuple[Hashable, ...]]:
        return list(map(self._labels_as_found(True).__getitem__, self.order.tolist()))

    def column(self, key: int, library: Library, counts: Array) -> Column:
        """One `by` column, with each group's label `counts` times."""
        natives = []
        typed = [pair for pair in self.holders if not is_blank(pair[0].by[key])]
        for series, rows in typed or self.holders:
            own = series.by[key]
            natives.append(library.adopt(own.library.column(own.library.take(own.native, rows))))
        joined = library.column(join_labels(natives, library))
        if joined.data is None:
            return library.column(library.take(joined.native, np.repeat(self.order, counts)))
        data, mask = (
            None if part is None else part[self.order].repeat(counts)
            for part in (joined.data, joined.mask)
        )
        return Column(library, None, data, mask, joined.zone, joined.type.style)


def join_labels(natives: Sequence[Native], library: Library) -> Native:
    """Group labels as one column, of a type that holds them all."""
    if any(library.family(native) != library.family(natives[0]) for native in natives):
        natives = list(map(library.decoded, natives))
        columns = list(map(library.column, natives))
        if all(column.zone is not None for column in columns):  # instants, shown in the first zone
            zone, style = columns[0].zone, columns[0].type.style
            natives = [Column(library, None, c.data, None, zone, style).native for c in columns]
        joined = library.concat(natives)
        apart = [label for native in natives for label in _all_labels(native, library)]
        for before, after in zip(apart, _all_labels(joined, library)):
            if before != after:
                raise AlignError(
                    *(
                        "no common type of the ",
                        Option("by"),
                        f" columns holds the key {before!r}.",
                    ),
                    " Convert them to one type.",
                )
        return joined
    return library.concat(natives)


def _all_labels(native: Native, library: Library) -> list[Any]:
    return labels(library.column(native), arange(len(native)))


def _first_rows(series: Series, codes: Array, threads: int | None) -> Array:
    samples, rule = series.samples, series.rule
    if samples.starts is None or samples.stops is None or rule.sort or rule.rearranges:
        return first_rows(codes, threads)
    starts = samples.starts[samples.stops > samples.starts]
    return np.sort(starts if samples.rows is None else samples.rows[starts], kind="stable")


def _of_one_fixed_type(columns: Sequence[Column]) -> bool:
    return columns[0].type.dtype is not None and len({column.type for column in columns}) == 1


def list_groups(series: Sequence[Series], count: int, threads: int | None) -> GroupList:
    """The groups of series that have codes."""
    seen, unseen, none = np.zeros(count, bool), count, arange(0)
    holders, found, known_types = [], [], set()
    alike = all(map(_of_one_fixed_type, by_key([one.by for one in series])))
    for one in series:
        codes, rows = one.codes, none
        assert codes is not None
        if unseen:
            rows = _first_rows(one, codes, threads)
            rows = rows[~seen[codes[rows]]]
            seen[codes[rows]] = True
            unseen -= len(rows)
        types = tuple(map(exact_type, one.by))
        if len(rows) or types not in known_types:  # the keys' type must hold those of all
            known_types.add(types)
            holders.append((one, rows))
            found.append(codes[rows])
        if alike and not unseen:
            break
    return GroupList(holders, np.concatenate(found), count)
