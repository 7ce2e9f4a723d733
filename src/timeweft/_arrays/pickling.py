"""Pickles that refer to memory-mapped files, and hold no more of an Arrow slice than its rows."""

import io
import mmap
import os
import pickle
import re
import sys
from typing import Any

import numpy as np

from .._caching import cached_property
from .._errors import AlignError
from .._machine import THIS_PROCESS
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


def _replaced_files() -> list[range]:
    """The addresses of this process's mappings whose file has been replaced or deleted.

    Only Linux tells. Windows lets nobody replace a mapped file.
    """
    maps = THIS_PROCESS / "maps"
    lines = maps.read_bytes() if maps.exists() else b""
    found = re.findall(rb"^(\w+)-(\w+) .* \(deleted\)$", lines, re.MULTILINE)
    return [range(int(start, 16), int(stop, 16)) for start, stop in found]


def _remap(
    path: str,
    inode: int,
    offset: int,
    dtype: np.dtype[Any],
    shape: tuple[int, ...],
    strides: tuple[int, ...],
) -> Array:
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_ino != inode:
                raise ValueError("another file has taken its place")
            return np.ndarray(shape, dtype, np.memmap(file, np.uint8, "r"), offset, strides)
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
    @cached_property
    def _replaced(self) -> list[range]:
        return _replaced_files()

    def reducer_override(self, thing: Any) -> Any:
        # A chunked array pickles as its chunks.
        arrow: Any = sys.modules.get("pyarrow")
        if arrow is not None and isinstance(thing, arrow.Array):
            views = "view" in str(thing.type)  # whose size counts all text of the parent
            whole = not views and thing.get_total_buffer_size() <= 2 * thing.nbytes
            return NotImplemented if whole else _own_rows(thing)
        mapping = _mapping_of(thing) if isinstance(thing, np.ndarray) and thing.size else None
        if mapping is None or any(mapping.ctypes.data in addresses for addresses in self._replaced):
            return NotImplemented
        path = str(mapping.filename)
        offset = mapping.offset + thing.ctypes.data - mapping.ctypes.data
        return _remap, (path, os.stat(path).st_ino, offset, thing.dtype, thing.shape, thing.strides)


def dumps(thing: object) -> bytes:
    file = io.BytesIO()
    _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(thing)
    return file.getvalue()
