"""Building pandas' arrays and frames over given memory, which is neither copied nor looked at.

pandas' own unchecked constructors are several times faster than its public ones. They are used on
the major versions that are tested, and only here.
"""

import functools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from pandas.arrays import (
    ArrowExtensionArray,
    ArrowStringArray,
    BooleanArray,
    DatetimeArray,
    FloatingArray,
    IntegerArray,
    TimedeltaArray,
)

from .._kernels import all_text
from .._time.calendar import tzinfo_of
from .._time.units import Array
from .base import Block, Native

PRIVATE = pd.__version__.split(".")[0] in ("2", "3")
if PRIVATE:
    from pandas._libs.internals import BlockPlacement
    from pandas.core.internals.blocks import (
        DatetimeLikeBlock,
        ExtensionBlock,
        NumpyBlock,
        ensure_block_shape,
        new_block_2d,
    )
    from pandas.core.internals.managers import BlockManager

MASKED = {"b": BooleanArray, "i": IntegerArray, "u": IntegerArray, "f": FloatingArray}
TEMPORAL = {"M": DatetimeArray, "m": TimedeltaArray}
# The usual arrays that a frame holds in one dimension.
FLAT = {*MASKED.values(), ArrowExtensionArray, ArrowStringArray, pd.Categorical}


def _pandas_zone(zone: Any) -> Any:
    """A region goes by its name, for which pandas 2 and 3 make different objects."""
    found = tzinfo_of(zone)
    return zone if isinstance(zone, str) and isinstance(found, ZoneInfo) else found


def temporal_array(data: Array, zone: Any) -> Native:
    dtype = data.dtype
    if zone is not None:
        dtype = pd.DatetimeTZDtype(np.datetime_data(dtype)[0], _pandas_zone(zone))
    if PRIVATE:
        own = TEMPORAL[dtype.kind]
        return super(own, own)._simple_new(data, dtype)  # past assertions that take longer
    if zone is None:
        return data
    return pd.DatetimeIndex(data.view(np.int64), dtype=dtype, copy=False).array


def masked_arrays(data: Array, masks: Array) -> Iterator[Native]:
    """One for each row of the two."""
    kind = MASKED[data.dtype.kind]
    return map(kind._simple_new if PRIVATE else kind, data, masks)


def arrow_array_like(model: ArrowExtensionArray, array: Any) -> Native:
    """An Arrow column, held as `model` holds its own."""
    if PRIVATE and hasattr(model, "_from_pyarrow_array"):
        return model._from_pyarrow_array(array)
    if type(model) is ArrowExtensionArray:
        return ArrowExtensionArray(array)
    return model.dtype.__from_arrow__(array)


def arrow_arrays(arrays: list[Any], formats: Sequence[bytes]) -> list[Native]:
    """Arrow columns as pandas holds them. Those of one format share their dtype, which is slow."""
    if not PRIVATE:
        return list(map(ArrowExtensionArray, arrays))
    dtypes = {format: pd.ArrowDtype(own.type) for format, own in dict(zip(formats, arrays)).items()}
    return [_held(ArrowExtensionArray, own, dtypes[format]) for own, format in zip(arrays, formats)]


def _held(kind: type[ArrowExtensionArray], chunks: Any, dtype: Any) -> Native:
    native = object.__new__(kind)
    native._pa_array, native._dtype, native._cache = chunks, dtype, {}
    return native


def row_numbers(count: int) -> pd.RangeIndex:
    return pd.RangeIndex._simple_new(range(count)) if PRIVATE else pd.RangeIndex(count)


@functools.lru_cache(maxsize=32)
def _text_index(names: tuple[Hashable, ...]) -> pd.Index:
    return pd.Index(names)


def header_of(names: list[Hashable] | pd.Index) -> pd.Index:
    if type(names) is not list:
        return names
    if names and all_text(names):
        known = _text_index(tuple(names))
        if not PRIVATE:
            return known.copy(deep=True)
        texts = known._data
        if type(texts) is ArrowStringArray:
            return pd.Index._simple_new(_held(ArrowStringArray, texts._pa_array, texts._dtype))
        return pd.Index._simple_new(texts.copy())
    return pd.Index(names, tupleize_cols=False)


@functools.lru_cache(maxsize=64)
def _placement(positions: bytes) -> Any:
    """pandas never changes a placement, so frames may share one."""
    return BlockPlacement(np.frombuffer(positions, np.intp).copy())


def _block_of(values: Native, placement: Any) -> Any:
    if type(values) is not np.ndarray:
        return new_block_2d(ensure_block_shape(values, 2), placement)
    values = values if values.ndim == 2 else values[None]
    if values.dtype.kind in TEMPORAL:
        return DatetimeLikeBlock(temporal_array(values, None), placement, 2)
    return NumpyBlock(values, placement, 2)


def frame_of(
    header: pd.Index, natives: dict[int, Native], blocks: list[Block], index: pd.Index
) -> pd.DataFrame:
    if not PRIVATE:
        from pandas.api.internals import create_dataframe_from_blocks

        single = [
            (native[None] if isinstance(native, np.ndarray) else native, np.array([position]))
            for position, native in natives.items()
        ]
        return create_dataframe_from_blocks(blocks + single, index, header)
    made = []
    for block, positions in blocks:
        made.append(_block_of(block, _placement(positions.tobytes())))
    for position, native in natives.items():
        if type(native) in FLAT:
            made.append(ExtensionBlock(native, BlockPlacement(position), 2))
        else:
            made.append(_block_of(native, BlockPlacement(position)))
    axes = [header, index]
    return pd.DataFrame._from_mgr(BlockManager(made, axes, False), axes)


def sliced_frames(frame: pd.DataFrame, pieces: Iterable[slice]) -> Iterator[pd.DataFrame]:
    if not PRIVATE:
        yield from (frame.iloc[rows].reset_index(drop=True) for rows in pieces)
        return
    # Making all parts of one kind in a row is a sixth faster than making frame after frame.
    pieces, from_manager = list(pieces), pd.DataFrame._from_mgr
    blocks = [list(map(block.slice_block_rows, pieces)) for block in frame._mgr.blocks]
    names = frame.columns.tolist()  # Each part gets its own header, as people rename in place.
    headers = [header_of(names) for _ in pieces]
    indexes = [row_numbers(rows.stop - rows.start) for rows in pieces]
    for own, axes in zip(zip(*blocks), map(list, zip(headers, indexes))):
        yield from_manager(BlockManager(own, axes, False), axes)
