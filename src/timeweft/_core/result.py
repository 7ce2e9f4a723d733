"""A result's buffers: reserved by type, filled by the kernels, wrapped without a copy."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from operator import call
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._errors import AlignError
from .._machine import check_result_fits, take_each
from .._tables import Array, Column, Library, Native
from .engine import Slot

BOOL = np.dtype(bool)
# The name of a column, and its value in each segment.
Label: TypeAlias = tuple[Hashable, Column]


def check_distinct(names: Sequence[Hashable]) -> None:
    if len(set(names)) < len(names):
        clash = Counter(names).most_common(1)[0][0]
        raise AlignError(
            f"the result would have two columns named {clash!r}. Pass the series as a dict with "
            "distinct names, such as {'speed': ..., 'load': ...}, or rename the column."
        )


class Result:
    def __init__(self, library: Library, rows: int) -> None:
        self.library = library
        self.rows = rows
        self.names: list[Hashable] = []
        self.blocks: list[Array] = []
        # Per role and type: the block's number, and the position of each column in the table.
        self._reserved: dict[tuple[str, np.dtype[Any]], tuple[int, list[int]]] = {}
        self._makers: dict[int, Callable[[], Native]] = {}
        self._takers: dict[int, Callable[[], Native]] = {}

    def _reserve(self, role: str, dtype: np.dtype[Any]) -> Slot:
        found = self._reserved.get((role, dtype))
        if found is None:
            found = self._reserved[role, dtype] = (len(self._reserved), [])
        number, positions = found
        positions.append(len(self.names))
        return number, len(positions) - 1

    def add_direct(self, name: Hashable, dtype: np.dtype[Any]) -> Slot:
        """Add a column that pandas takes as a plain part of a block."""
        slot = self._reserve("direct", dtype)
        self.names.append(name)
        return slot

    def add_many(self, names: list[Hashable], dtypes: list[np.dtype[Any]]) -> list[Slot]:
        """`add_direct` for each name, in one step if they share a type."""
        if not names or dtypes.count(dtypes[0]) < len(names):
            return list(map(self.add_direct, names, dtypes))
        number, column = self._reserve("direct", dtypes[0])
        start = len(self.names)
        self._reserved["direct", dtypes[0]][1].extend(range(start + 1, start + len(names)))
        self.names += names
        return list(zip([number] * len(names), range(column, column + len(names))))

    def add(self, name: Hashable, make: Callable[[], Native], *, takes_rows: bool = False) -> None:
        """Add a column that `make` gives once the buffers are filled."""
        (self._takers if takes_rows else self._makers)[len(self.names)] = make
        self.names.append(name)

    def add_label(self, label: Label, rows_per_segment: list[int]) -> None:
        library, segments = self.library, np.arange(len(rows_per_segment))
        keys = label[1].native_in(library)
        self.add(label[0], lambda: library.take(keys, segments.repeat(rows_per_segment)))

    def buffer(self, dtype: np.dtype[Any]) -> Slot:
        return self._reserve("buffer", dtype)

    def mask(self) -> Slot:
        return self._reserve("mask", BOOL)

    def filled(self, slot: Slot) -> Array:
        column: Array = self.blocks[slot[0]][slot[1]]
        return column

    def allocate(self) -> list[Array]:
        check_distinct(list(map(str, self.names)) if self.library.arrow_based else self.names)
        row_bytes = 0
        for (_, dtype), (_, positions) in self._reserved.items():
            row_bytes += dtype.itemsize * len(positions)
        check_result_fits(self.rows, row_bytes)
        self.blocks = [
            (np.zeros if role == "mask" else np.empty)((len(positions), self.rows), dtype)
            for (role, dtype), (_, positions) in self._reserved.items()
        ]
        return self.blocks

    def wrap(self, index: Any, threads: int | None = None) -> Any:
        direct = [
            (self.blocks[number], positions)
            for (role, _), (number, positions) in self._reserved.items()
            if role == "direct"
        ]
        natives = {position: make() for position, make in self._makers.items()}
        if self._takers:
            natives.update(
                zip(self._takers, take_each(call, self._takers.values(), self.rows, threads))
            )
        # They refer to this object, which would keep the blocks alive.
        self._makers.clear()
        self._takers.clear()
        if index is None and not self.library.arrow_based:
            index = pd.RangeIndex.from_range(range(self.rows))
        return self.library.table(self.names, natives, direct, index)
