"""What windows and examples share: indexing, batches and pickling."""

import pickle
from collections.abc import Iterator, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from .._arrays.pickling import dumps
from .._arrays.prepared import Prepared
from .._machine import check_result_fits
from .._time.units import Array, arange
from .anchors import GridAnchors, ListedAnchors
from .batch import Batch
from .selection import Selection

Index: TypeAlias = int | slice | Sequence[int] | Array
Item = TypeVar("Item", Array, dict[Any, Array])


class Dataset(Generic[Item]):
    """A map-style dataset whose items are aligned when they are asked for."""

    _noun: str
    _sources: list[Prepared]
    _anchors: GridAnchors | ListedAnchors
    _selection: Selection
    _rows_each: int  # of an item, and the bytes of each
    _row_bytes: int
    _held: list[object]  # See `lazy_copies`.

    def _take(self, rows: Array, shape: tuple[int, ...]) -> Item:
        """The items at some rows of the anchors, with that shape in front."""
        raise NotImplementedError

    def __len__(self) -> int:
        return self._selection.size

    def __getitem__(self, index: Index) -> Item:
        return self._take(*self._rows(index))

    def __getitems__(self, indices: Sequence[int]) -> list[Item]:
        """The items of a DataLoader's batch, aligned together."""
        return Batch.of(self[indices])

    def __iter__(self) -> Iterator[Item]:
        return map(self.__getitem__, range(len(self)))

    def __getstate__(self) -> tuple[list[Prepared], bytes]:
        # Apart, so that datasets which are pickled together hold their series once.
        return self._sources, dumps({**vars(self), "_sources": None, "_held": []})

    def __setstate__(self, state: tuple[list[Prepared], bytes]) -> None:
        vars(self).update(pickle.loads(state[1]), _sources=state[0])

    def _rows(self, index: Any, whole: bool = True) -> tuple[Array, tuple[int, ...]]:
        """The rows that an index stands for, flat, and its shape. `whole` items must fit."""
        size = self._selection.size
        if type(index) is int and 0 <= index < size:
            numbers, shape = np.array([index], np.int64), ()
        else:
            count = len(range(*index.indices(size))) if isinstance(index, slice) else 0
            check_result_fits(count, 16)
            numbers, shape = self._numbers(index)
        if whole:
            check_result_fits(len(numbers) * self._rows_each, self._row_bytes)
        return self._selection.rows(numbers), shape

    def _numbers(self, index: Any) -> tuple[Array, Any]:
        size = self._selection.size
        if isinstance(index, slice):
            picked = range(*index.indices(size))
            step = picked.step if len(picked) > 1 else 1
            return picked.start + arange(len(picked)) * step, (len(picked),)
        numbers = np.asarray(index)
        if not numbers.size:
            return np.zeros(0, np.int64), numbers.shape
        if numbers.dtype.kind not in "iu" and type(index) is not int:
            raise TypeError(f"{self._noun}s are indexed by integers, not by {numbers.dtype}")
        least, most = int(numbers.min()), int(numbers.max())
        if least < -size or most >= size:
            raise IndexError(
                f"there is no {self._noun} {most if most >= size else least} among {size}"
            )
        flat = numbers.astype(np.int64).ravel()
        return flat % size if least < 0 else flat, numbers.shape
