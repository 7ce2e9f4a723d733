"""Pickles that refer to memory-mapped files, and hold no more of an Arrow slice than its rows."""

import io
import mmap
import os
import pickle
import sys
from typing import Any

import numpy as np

from .._errors import AlignError
from .._tables import read_array
from .._time.units import Array, arange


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


def _own_rows(array: Any) -> Any:
    """A pyarrow array without the rest of the buffers that it is a slice of."""
    try:
        column = read_array(array)
        taken = column.library.take(column.native, arange(len(array)))
    except AlignError:  # a type that Arrow cannot take rows of
        return NotImplemented
    return (taken.chunks[0] if taken.num_chunks == 1 else taken).__reduce__()


class _Pickler(pickle.Pickler):
    def reducer_override(self, thing: Any) -> Any:
        # A chunked array pickles as its chunks.
        arrow: Any = sys.modules.get("pyarrow")
        if arrow is not None and isinstance(thing, arrow.Array):
            views = "view" in str(thing.type)  # whose size counts all text of the parent
            whole = not views and thing.get_total_buffer_size() <= 2 * thing.nbytes
            return NotImplemented if whole else _own_rows(thing)
        mapping = _mapping_of(thing) if isinstance(thing, np.ndarray) and thing.size else None
        if mapping is None:
            return NotImplemented
        offset = mapping.offset + thing.ctypes.data - mapping.ctypes.data
        return _remap, (str(mapping.filename), offset, thing.dtype, thing.shape, thing.strides)


def dumps(thing: object) -> bytes:
    file = io.BytesIO()
    _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(thing)
    return file.getvalue()
