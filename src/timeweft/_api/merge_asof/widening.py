"""The types that pandas gives NumPy's integers and booleans after a miss."""

import numpy as np
from pandas.arrays import IntegerArray

from ..._core.layout import NumpyLayout
from ..._core.result import Result
from ..._tables import Block, Column, Native
from ..._time.units import Array


def widen(result: Result, sources: list[Column]) -> tuple[dict[int, Native], list[Block]]:
    """The result's columns, with integers as floats and booleans as objects if any row misses."""
    natives, blocks = result.columns(None)
    layout = result.layout
    assert isinstance(layout, NumpyLayout)
    for taken in layout.taken:
        source = sources[taken.column]
        if source.data is not None and natives[taken.position].dtype.kind == "f":  # it is sparse
            rows = result.filled(taken.rows)
            if len(source) and _rounds(exact := source.data[rows] * (rows >= 0)):
                natives[taken.position] = IntegerArray(exact, rows < 0)
    misses = None if layout.misses is None else result.filled(layout.misses)
    if misses is None or not len(missed := np.flatnonzero(misses)):
        return natives, blocks
    widened = []
    for (number, _), (block, positions) in zip(layout.direct, blocks):
        if layout.blocks[number].role == "matched direct":
            if _rounds(block):
                exact = np.array(list(map(_rounds, block)))
                for row, position in zip(block[exact], positions[exact].tolist()):
                    natives[position] = IntegerArray(row, misses.copy())
                block, positions = block[~exact], positions[~exact]
            block = block.astype(object if block.dtype.kind == "b" else np.float64)
            block[:, missed] = np.nan
        widened += [(block, positions)] * bool(len(positions))
    return natives, widened


def _rounds(integers: Array) -> bool:
    """Whether a float would lose a digit of any."""
    if (
        integers.itemsize < 8
        or max(-int(integers.min(initial=0)), integers.max(initial=0)) <= 2**53
    ):
        return False
    floats = integers.astype(np.float64)
    # The largest integers round up to a float that cannot be cast back.
    too_large = floats >= float(np.iinfo(integers.dtype).max + 1)
    return bool(too_large.any() or (floats.astype(integers.dtype) != integers).any())
