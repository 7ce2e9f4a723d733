"""The groups found in some series, in the order that a grid or union gives them."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .._errors import AlignError
from .._tables import Array, Library, Native
from .._tables.values import labels
from .groups import ascending, first_rows, group_labels, holds_integers
from .matcher import Matcher
from .series import Series


class GroupList:
    def __init__(self, holders: list[tuple[Series, Array]], codes: Array) -> None:
        """`holders` has the rows of each series at which the groups `codes` first appear."""
        self.holders = holders
        self.keys = len(holders[0][0].by)
        self.order = self._ascending()
        self.codes = codes[self.order]

    def _ascending(self) -> Array:
        if not all(holds_integers(key) for series, _ in self.holders for key in series.by):
            return np.array(ascending(self._labels_as_found()), np.intp)
        parts = [
            [key.data[rows].astype(np.int64) for key in reversed(series.by) if key.data is not None]
            for series, rows in self.holders
        ]
        order: Array = np.lexsort(np.hstack(parts))
        return order

    def _labels_as_found(self) -> list[tuple[Hashable, ...]]:
        return [label for series, rows in self.holders for label in group_labels(series.by, rows)]

    @cached_property
    def labels(self) -> list[tuple[Hashable, ...]]:
        return list(map(self._labels_as_found().__getitem__, self.order.tolist()))

    def column(self, key: int, library: Library, counts: Array) -> Native:
        """One `by` column, with each group's label `counts` times."""
        natives = []
        typed = [pair for pair in self.holders if not pair[0].by[key].is_blank()]
        for series, rows in typed or self.holders:
            own = series.by[key]
            natives.append(
                own.library.column(own.library.take(own.native, rows)).native_in(library)
            )
        return library.take(join_labels(natives, library), np.repeat(self.order, counts))


def join_labels(natives: Sequence[Native], library: Library) -> Native:
    """Group labels as one column, of a type that holds them all."""
    if any(library.family(native) != library.family(natives[0]) for native in natives):
        natives = list(map(library.decoded, natives))
        joined = library.concat(natives)
        apart = [label for native in natives for label in _all_labels(native, library)]
        for before, after in zip(apart, _all_labels(joined, library)):
            if before != after:
                raise AlignError(
                    f"no common type of the `by` columns holds the key {before!r}. Convert them "
                    "to one type."
                )
        return joined
    return library.concat(natives)


def _all_labels(native: Native, library: Library) -> list[Any]:
    return labels(library.column(native), np.arange(len(native)))


def list_groups(matcher: Matcher) -> GroupList | None:
    """None if no series has groups."""
    seen = np.zeros(matcher.groups, bool)
    holders, found = [], []
    for series, codes in zip(matcher.series, matcher.codes):
        if codes is not None:
            rows = np.empty(0, np.intp) if seen.all() else first_rows(codes, matcher.threads)
            rows = rows[~seen[codes[rows]]]
            seen[codes[rows]] = True
            holders.append((series, rows))
            found.append(codes[rows])
    return GroupList(holders, np.concatenate(found)) if holders else None
