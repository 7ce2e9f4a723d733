"""Pickles that refer to memory-mapped files instead of copying them."""

import io
import mmap
import os
import pickle
from typing import Any

import numpy as np

from .._errors import AlignError
from .._time.units import Array


def _mapping_of(array: Array) -> np.memmap[Any, Any] | None:
    """The shared file mapping that `array` is a view of."""
    base: Any = array
    while isinstance(base, np.ndarray) and not isinstance(base.base, mmap.mmap):
        base = base.base
    if isinstance(base, np.memmap) and base.mode != "c" and base.filename is not None:
        return base if os.path.isfile(base.filename) else None
    return None


def _remap(
    path: str, offset: int, dtype: np.dtype[Any], shape: tuple[int, ...], strides: tuple[int, ...]
) -> Array:
    try:
        return np.ndarray(shape, dtype, np.memmap(path, np.uint8, "r"), offset, strides)
    except (OSError, ValueError, TypeError) as error:
        raise AlignError(f"the memory-mapped series in {path} cannot be opened: {error}") from None


class _Pickler(pickle.Pickler):
    def reducer_override(self, thing: Any) -> Any:
        mapping = _mapping_of(thing) if isinstance(thing, np.ndarray) and thing.size else None
        if mapping is None:
            return NotImplemented
        offset = mapping.offset + thing.ctypes.data - mapping.ctypes.data
        return _remap, (str(mapping.filename), offset, thing.dtype, thing.shape, thing.strides)


def dumps(thing: object) -> bytes:
    file = io.BytesIO()
    _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(thing)
    return file.getvalue()
