"""The group labels that live series are given, checked against those that they have had."""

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

# Labels of these types compare by value as they are, and those of one row with one another.
PLAIN_LABELS: list[tuple[type, list[type]]] = [
    (Integral, [int, *(np.dtype(code).type for code in "bhilqBHILQ")]),
    (str, [str, np.str_]),
    (bytes, [bytes]),
    (UUID, [UUID]),
]


class KeyLabels:
    """What is known of one key's labels.

    For each of its columns, `examples` has a label of each type so far, and `usual_types` has the
    types that the kernels may take without asking.
    """

    def __init__(self, columns: int) -> None:
        self.examples: list[dict[type, Any]] = [{} for _ in range(columns)]
        self.usual_types: tuple[set[type], ...] = tuple(set() for _ in range(columns))

    def learn(self, labels: Sequence[tuple[Hashable, ...]]) -> None:
        for column, of_column in enumerate(zip(*labels)):
            self.learn_column(column, of_column)

    def learn_column(self, column: int, labels: Sequence[Hashable]) -> None:
        self.examples[column].update(zip(map(type, labels), labels))
        for base, types in PLAIN_LABELS:
            if any(issubclass(seen, base) for seen in self.examples[column]):
                self.usual_types[column].update(types)

    def learn_types(self, empty_columns: Sequence[Column]) -> None:
        """Learn what the types of empty columns tell. pandas gives `[]` floats or objects."""
        for position, column in enumerate(empty_columns):
            if holds_integers(column):
                self.learn_column(position, [0])
            elif re.match(r"(large_)?str", type_name(column).lower()):
                self.learn_column(position, [""])

    def read(
        self, groups: Any, shape: tuple[int, ...], owner: Option
    ) -> tuple[Array, list[tuple[Hashable, ...]]]:
        """A code for each time of an array of that shape, and the label of each code."""
        joint, columns = group_columns(groups, len(self.examples), shape, owner)
        (codes,), count = encode_groups([columns], [owner], 1)
        rows = first_rows(codes, 1)
        labels = group_labels(columns, rows)
        for ours, theirs in zip(self.examples, zip(*labels)):
            check_alike([list(ours.values()), theirs], ["the series", owner])
        numbers = np.zeros(count, np.int32)
        numbers[codes[rows]] = arange(len(rows))
        return np.broadcast_to(numbers[codes].reshape(joint), shape).flatten(), labels


def as_written(labels: Sequence[tuple[Hashable, ...]]) -> list[Any]:
    """Labels as the caller writes them: a tuple only for several `by` columns."""
    return [label[0] for label in labels] if labels and len(labels[0]) == 1 else list(labels)
