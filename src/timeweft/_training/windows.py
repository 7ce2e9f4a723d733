"""A dataset of windows that are aligned when they are asked for."""

from __future__ import annotations

import operator
import pickle
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._core.axis import grid_ticks
from .._core.order import first_step_back, times_ascend
from .._core.rows import Pieces, Rows
from .._errors import AT, Advice, AlignError, null_time_error, unsorted_error
from .._machine import check_result_fits
from .._rules.options import positive_integer
from .._tables import read_array
from .._tables.times import read_times, time_column
from .._time.grid import Grid
from .._time.ticks import Ticks
from .._time.times import Times
from .._time.units import Array
from .pickling import dumps

if TYPE_CHECKING:
    from .aligner import Aligner


class Windows:
    """What `Aligner.windows` returns: a map-style dataset that PyTorch's DataLoader takes as is.

    `w[i]` is shaped `(length, len(columns))`, and `w[[i, j, ...]]` is a batch of those.
    """

    __module__ = "timeweft"

    def __init__(self, aligner: Aligner, at: Any, length: int, stride: int) -> None:
        self._aligner = aligner
        self._length = positive_integer("length", length)
        self._stride = positive_integer("stride", stride)
        self._row_bytes = 8 + aligner._dtype.itemsize * len(aligner.columns)
        groups = aligner._groups
        self._axis: Ticks | Times
        if isinstance(at, Grid):
            self._axis = grid_ticks(at, aligner._series, groups)
            rows, self._spans = self._axis.counts, len(at.spans)
        elif groups is not None or isinstance(at, str) or at is None:
            raise AlignError("windows take a grid or, without `by`, sorted times.")
        else:
            self._axis = _sorted_times(at)
            rows, self._spans = np.array([len(self._axis.keys)]), 1
        # Each piece is one span of one group, and its windows are numbered from `_firsts`.
        counts = np.maximum((rows.astype(object) - self._length) // self._stride + 1, 0)
        self._firsts = np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)
        self._size = int(self._firsts[-1])
        self._codes = None if groups is None else groups.codes.repeat(self._spans)
        self._fill(np.zeros(0, np.int64), ())  # bad options should fail here, not in a worker

    def __len__(self) -> int:
        return self._size

    def __repr__(self) -> str:
        return f"<{self._size:,} windows of {self._length} x {len(self._aligner.columns)}>"

    def __getstate__(self) -> tuple[Aligner, bytes]:
        return self._aligner, dumps({k: v for k, v in vars(self).items() if k != "_aligner"})

    def __setstate__(self, state: tuple[Aligner, bytes]) -> None:
        vars(self).update(pickle.loads(state[1]), _aligner=state[0])

    def __getitem__(self, index: int | slice | Sequence[int] | Array) -> Array:
        return self._fill(*self._numbers(index))

    def __getitems__(self, indices: Sequence[int]) -> Array:
        """A DataLoader's whole batch, in one call to the kernels."""
        return self[indices]

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(self._size))

    def times(self, index: int | slice | Sequence[int] | Array) -> Any:
        """The times of a window's rows: a NumPy array, or a pandas one if they have a zone."""
        numbers, shape = self._numbers(index)
        native = time_column(self._times(numbers)[0]).native
        if not shape and not isinstance(native, np.ndarray):
            return pd.Index(native)
        return native.reshape(*shape, self._length)

    def group(self, index: int) -> Any:
        """A window's group: a tuple for several `by` columns, and None without `by`."""
        numbers, _ = self._numbers(operator.index(index))
        if self._aligner._groups is None:
            return None
        label = self._aligner._groups.shown_labels[int(self._pieces(numbers)[0]) // self._spans]
        return label[0] if len(label) == 1 else label

    def _numbers(self, index: Any) -> tuple[Array, tuple[int, ...]]:
        """Window numbers from zero, flat, and the shape in which they were asked for."""
        size = self._size
        if type(index) is int and 0 <= index < size:
            return np.array([index], np.int64), ()
        if isinstance(index, slice):
            check_result_fits(len(range(*index.indices(size))) * self._length, self._row_bytes)
            index = np.arange(*index.indices(size))
        numbers = np.asarray(index)
        if numbers.size and numbers.dtype.kind not in "iu" and type(index) is not int:
            raise TypeError(f"windows are indexed by integers, not by {numbers.dtype}")
        outside = (numbers < -size) | (numbers >= size) if numbers.size else np.False_
        if np.any(outside):
            raise IndexError(f"there is no window {numbers[outside].flat[0]} among {size}")
        return numbers.astype(np.int64).ravel() % max(size, 1), numbers.shape

    def _pieces(self, numbers: Array) -> Array:
        return self._firsts[1:].searchsorted(numbers, "right")

    def _times(self, numbers: Array) -> tuple[Times, Array]:
        check_result_fits(len(numbers) * self._length, self._row_bytes)
        pieces = self._pieces(numbers)
        starts = (numbers - self._firsts[pieces]) * min(self._stride, 2**62)
        steps = starts[:, None] + np.arange(self._length if len(numbers) else 0)
        if isinstance(self._axis, Ticks):
            return self._axis.times(pieces[:, None], steps), pieces
        return self._axis.take(steps.ravel()), pieces

    def _fill(self, numbers: Array, shape: tuple[int, ...]) -> Array:
        times, pieces = self._times(numbers)
        bounds = np.arange(0, len(times.keys) + 1, min(self._length, 2**62))
        known = Pieces(bounds, None if self._codes is None else self._codes[pieces])
        rows = Rows(times, None, None, known)
        return self._aligner._fill(rows, (*shape, self._length) if len(numbers) or shape else (0,))


def _sorted_times(at: Any) -> Times:
    try:
        times = read_times(read_array(at))
    except AlignError as error:
        raise error.about(AT) from None
    if not times_ascend(times, None):
        nulls = times.nulls()
        if nulls is not None:
            raise null_time_error(AT, int(nulls.argmax()))
        late, early = ((row, times.show(row)) for row in first_step_back(times.keys) or (0, 0))
        raise unsorted_error(AT, (), late, early, Advice("sort", "Windows need sorted times."))
    return times
