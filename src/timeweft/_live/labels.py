"""Checking the group labels of pushes and calls against the series' earlier labels.

A label whose type can never match, such as the string "7" among integers, is an error. Only one
label of each type has to be remembered to detect that.
"""

import re
from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import Any
from uuid import UUID

import numpy as np

from .._arrays.arguments import group_columns
from .._core.groups import check_alike, encode_groups, first_rows, group_labels, holds_integers
from .._errors import Option
from .._tables import Column, type_name
from .._time.units import Array, arange

NO_GROUPS: list[tuple[Hashable, ...]] = [(None,)]
# Each entry is (base, types). Once a key column has had an instance of `base`, the kernels accept
# labels of `types` unchecked: as dict keys, these are equal exactly if they name the same group.
PLAIN_LABELS: list[tuple[type, list[type]]] = [
    (Integral, [int, *(np.dtype(code).type for code in "bhilqBHILQ")]),
    (str, [str, np.str_]),
    (bytes, [bytes]),
    (UUID, [UUID]),
]


class KeyLabels:
    """The label types that one group key has had. Each attribute has an item per key column.

    Attributes:
        examples: One label of each type that was seen so far.
        first_examples: The examples from before any push, which `Live.clear` restores.
        usual_types: The types that the kernels accept without calling Python. The kernels share
            these set objects, so change them in place and never replace them.
    """

    def __init__(self, columns: int) -> None:
        self.examples: list[dict[type, Any]] = [{} for _ in range(columns)]
        self.first_examples = self.copy_examples()
        self.usual_types: tuple[set[type], ...] = tuple(set() for _ in range(columns))

    def copy_examples(self) -> list[list[Any]]:
        return [list(by_type.values()) for by_type in self.examples]

    def reset_to(self, examples: list[list[Any]]) -> None:
        """Replace the remembered labels with `examples`, an earlier result of `copy_examples`."""
        for column, labels in enumerate(examples):
            self.examples[column].clear()
            self.usual_types[column].clear()
            self._learn_column(column, labels)

    def learn(self, labels: Sequence[tuple[Hashable, ...]]) -> None:
        for column, of_column in enumerate(zip(*labels)):
            self._learn_column(column, of_column)

    def _learn_column(self, column: int, labels: Sequence[Hashable]) -> None:
        self.examples[column].update(zip(map(type, labels), labels))
        for base, types in PLAIN_LABELS:
            if any(issubclass(seen, base) for seen in self.examples[column]):
                self.usual_types[column].update(types)

    def learn_types(self, empty_columns: Sequence[Column]) -> None:
        """Infer the label types from the dtypes of empty key columns, if integer or string.

        Float and object columns are ignored, since pandas gives those dtypes to an empty list.
        """
        for position, column in enumerate(empty_columns):
            if holds_integers(column):
                self._learn_column(position, [0])
            elif re.match(r"(large_)?str", type_name(column).lower()):
                self._learn_column(position, [""])

    def read(
        self, groups: Any, shape: tuple[int, ...], owner: Option
    ) -> tuple[Array, list[tuple[Hashable, ...]]]:
        """Return a flat group code for each time, and the label of each code.

        `shape` is the shape of the times. Raise if the labels' types can match no earlier label.
        """
        groups_shape, columns = group_columns(groups, len(self.examples), shape, owner)
        (codes,), count = encode_groups([columns], [owner], 1)
        rows = first_rows(codes, 1)
        labels = group_labels(columns, rows)
        for examples, given in zip(self.copy_examples(), zip(*labels)):
            check_alike([examples, given], ["the series", owner])
        places = np.zeros(count, np.int32)  # This maps each code to its position in `labels`.
        places[codes[rows]] = arange(len(rows))
        return np.broadcast_to(places[codes].reshape(groups_shape), shape).flatten(), labels


def as_written(labels: Sequence[tuple[Hashable, ...]]) -> list[Any]:
    """Return labels as a user writes them: bare for one `by` column, and tuples for several."""
    return [label[0] for label in labels] if labels and len(labels[0]) == 1 else list(labels)
