"""The group labels of pushes and calls, checked against those that the series have had.

A label that could match none of the others, such as the text "7" among integers, is an error. One
example of each type is enough to tell.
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
# Once a key column has had a label of the first type of a row, labels of the listed types need no
# checking or converting. They are equal as dict keys exactly if they name the same group.
PLAIN_LABELS: list[tuple[type, list[type]]] = [
    (Integral, [int, *(np.dtype(code).type for code in "bhilqBHILQ")]),
    (str, [str, np.str_]),
    (bytes, [bytes]),
    (UUID, [UUID]),
]


class KeyLabels:
    """What is known of the labels of one group key. Each attribute has an item for each column.

    Attributes:
        examples: A label of each type so far.
        first_examples: The examples that came from the Aligner, before any push.
        usual_types: The types that the kernels take without asking Python. The kernels hold these
            very sets, so they are only ever changed in place.
    """

    def __init__(self, columns: int) -> None:
        self.examples: list[dict[type, Any]] = [{} for _ in range(columns)]
        self.first_examples = self.copy_examples()
        self.usual_types: tuple[set[type], ...] = tuple(set() for _ in range(columns))

    def copy_examples(self) -> list[list[Any]]:
        return [list(by_type.values()) for by_type in self.examples]

    def reset_to(self, examples: list[list[Any]]) -> None:
        """Forget all labels but these, which `copy_examples` returned."""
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
        """Learn from empty key columns of integers or text.

        Floats and objects tell nothing, since pandas gives those types to an empty list.
        """
        for position, column in enumerate(empty_columns):
            if holds_integers(column):
                self._learn_column(position, [0])
            elif re.match(r"(large_)?str", type_name(column).lower()):
                self._learn_column(position, [""])

    def read(
        self, groups: Any, shape: tuple[int, ...], owner: Option
    ) -> tuple[Array, list[tuple[Hashable, ...]]]:
        """Return a group code for each time of an array of that shape, and each code's label."""
        groups_shape, columns = group_columns(groups, len(self.examples), shape, owner)
        (codes,), count = encode_groups([columns], [owner], 1)
        rows = first_rows(codes, 1)
        labels = group_labels(columns, rows)
        for examples, given in zip(self.copy_examples(), zip(*labels)):
            check_alike([examples, given], ["the series", owner])
        places = np.zeros(count, np.int32)  # This has the position in `labels` for each code.
        places[codes[rows]] = arange(len(rows))
        return np.broadcast_to(places[codes].reshape(groups_shape), shape).flatten(), labels


def as_written(labels: Sequence[tuple[Hashable, ...]]) -> list[Any]:
    """Return labels as the caller writes them, with a tuple only for several `by` columns."""
    return [label[0] for label in labels] if labels and len(labels[0]) == 1 else list(labels)
