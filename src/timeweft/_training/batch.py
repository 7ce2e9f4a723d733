"""A batch as PyTorch wants it, a list of items, and the way back from that to tensors."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._time.units import Array


def _split(array: Array) -> list[Array]:
    return list(array) if array.ndim > 1 else [array[row, ...] for row in range(len(array))]


class Batch(list[Any]):
    """A list of items. Those that `of` makes are views of `whole`: an array, or a dict of them."""

    whole: Array | dict[Any, Array] | None = None
    _parts: list[list[Array]]

    @classmethod
    def of(cls, whole: Array | dict[Any, Array]) -> "Batch":
        if isinstance(whole, dict):
            parts = list(map(_split, whole.values()))
            batch = cls([dict(zip(whole, fields)) for fields in zip(*parts)])
        else:
            parts = [_split(whole)]
            batch = cls(parts[0])
        batch.whole, batch._parts = whole, parts
        return batch

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def is_whole(self) -> bool:
        """Whether no item, and no field of one, was moved, replaced, added or dropped."""
        if self.whole is None or len(self) != len(self._parts[0]):
            return False
        if not isinstance(self.whole, dict):
            return all(map(operator.is_, self, self._parts[0]))
        if any(type(item) is not dict or len(item) != len(self.whole) for item in self):
            return False
        return all(
            all(map(operator.is_, [item.get(name) for item in self], parts))
            for name, parts in zip(self.whole, self._parts)
        )


def collate(batch: Any) -> Any:
    """A `collate_fn` that gives what PyTorch's default gives.

    A batch that windows or examples made becomes tensors without a copy.
    """
    import torch

    if isinstance(batch, Mapping | np.ndarray):  # A DataLoader without automatic batching.
        convert: Any = torch.utils.data.default_convert
        return convert(batch)
    if type(batch) is not Batch or not batch.is_whole():
        return torch.utils.data.default_collate(list(batch))
    if isinstance(batch.whole, dict):
        return {name: torch.from_numpy(array) for name, array in batch.whole.items()}
    return torch.from_numpy(batch.whole)
