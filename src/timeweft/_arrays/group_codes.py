"""From the labels of groups to the codes that some arranged series have for them."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from .._caching import cached_property
from .._core.group_list import GroupList
from .._core.groups import check_alike, encode_groups, first_rows, group_labels
from .._errors import AlignError
from .._tables import Column
from .._time.units import Array, arange
from .arguments import group_columns
from .keys import GROUPS

# Up to so many labels are looked up one by one, without finding the distinct ones first.
FEW_LABELS = 64


class GroupCodes:
    """A group that the series lack gets a code with no samples."""

    def __init__(self, groups: GroupList, threads: int | None) -> None:
        self.groups, self._threads = groups, threads

    @cached_property
    def _known(self) -> dict[tuple[Hashable, ...], int]:
        return dict(zip(self.groups.labels, self.groups.codes.tolist()))

    @cached_property
    def _kinds(self) -> list[list[Any]]:
        """For each key, one label of each type that it has."""
        keys = zip(*self.groups.labels)
        return [list(dict(zip(map(type, labels), labels)).values()) for labels in keys]

    def _look_up(self, labels: list[tuple[Hashable, ...]], owner: object) -> Array:
        unknown = self.groups.count
        try:
            codes = [self._known.get(label, unknown) for label in labels]
        except TypeError as error:
            raise AlignError(f"group keys must be hashable ({error}).") from None
        if codes.count(unknown) == len(codes):
            for ours, theirs in zip(self._kinds, zip(*labels)):
                check_alike([ours, theirs], ["the series", owner])
        return np.array(codes, np.int32)

    def of_columns(self, columns: list[Column], owner: object) -> Array:
        """The code for each row."""
        if len(columns) != self.groups.keys:
            raise AlignError(owner, f" has {len(columns)} keys, but `by` has {self.groups.keys}.")
        if len(columns[0]) <= FEW_LABELS:
            return self._look_up(group_labels(columns, arange(len(columns[0]))), owner)
        (codes,), count = encode_groups([columns], [owner], self._threads)
        rows = first_rows(codes, self._threads)
        replacements = np.zeros(count, np.int32)
        replacements[codes[rows]] = self._look_up(group_labels(columns, rows), owner)
        return replacements[codes]

    def of_argument(self, groups: Any, shape: tuple[int, ...]) -> Array:
        """The code for each time of an array of that shape, flat."""
        codes = np.empty(shape, np.int32)
        if type(groups) in (str, int) and self.groups.keys == 1:
            codes[...] = self._look_up([(groups,)], GROUPS)[0]
        else:
            joint, columns = group_columns(groups, self.groups.keys, shape, GROUPS)
            codes[...] = self.of_columns(columns, GROUPS).reshape(joint)
        return codes.ravel()
