"""The result's columns, in the types that pandas gives them."""

from collections import Counter, defaultdict
from typing import Any, TypeAlias

import numpy as np
from pandas.arrays import IntegerArray

from ... import _kernels
from ..._core.engine import Target
from ..._core.plan import BARE
from ..._machine import check_result_fits, take_each
from ..._tables import PANDAS, Array, Block, Native
from ..._tables.numpy import PLAIN
from ..._tables.times import FLOAT64
from .matching import Matching

# Columns by their position in the result.
Placed: TypeAlias = dict[int, Native]
# More columns than this are faster to write one after another than while matching.
FEW_COLUMNS = 4
# Threads share the work by track, and each track looks for misses once.
COLUMNS_PER_TRACK = 8


class Columns:
    """One side's columns by who writes them: the kernels, or their own library."""

    def __init__(self, natives: list[Native], first_position: int) -> None:
        self.count = len(natives)
        self.plain: dict[np.dtype[Any], Placed] = defaultdict(dict)
        self.objects: Placed = {}
        self.others: Placed = {}
        for position, native in enumerate(natives, first_position):
            dtype = native.dtype
            if type(native) not in BARE:
                self.others[position] = native
            elif dtype in PLAIN and (data := np.asarray(native)).flags.aligned:
                self.plain[dtype][position] = data
            else:
                (self.objects if dtype.kind == "O" else self.others)[position] = native

    def written_while_matching(self) -> list[Array]:
        """All the columns, if they are few and none needs the matches to be known first."""
        if self.count > FEW_COLUMNS or self.objects or self.others:
            return []
        if any(dtype.kind in "biu" for dtype in self.plain):
            return []
        return [column for columns in self.plain.values() for column in columns.values()]


def join(left: Columns, right: Columns, matching: Matching) -> tuple[Placed, list[Block]]:
    """Copies of the left's columns and matches of the right's, as `PANDAS.table` takes them."""
    arrays, maybe_rounded = _write_plain(left, right, matching)
    natives = {position: native.copy() for position, native in left.others.items()}
    natives |= _taken(right.others, matching)
    blocks = [(array, list(columns)) for array, columns in zip(arrays, left.plain.values())]
    for array, (dtype, columns) in zip(arrays[len(blocks) :], right.plain.items()):
        if dtype.kind == "b" and matching.missed:
            array = array.astype(object)
            array[:, matching.rows < 0] = np.nan
        if dtype.kind in "iu" and maybe_rounded:
            for floats, (position, column) in zip(array, columns.items()):
                natives[position] = _unrounded(floats, column, matching.rows)
        else:
            blocks.append((array, list(columns)))
    if left.objects:
        blocks.append((np.array(list(left.objects.values()), object), list(left.objects)))
    if right.objects:
        array = np.empty((len(right.objects), matching.size), object)
        for out, column in zip(array, right.objects.values()):
            _kernels.take_objects(column, matching.rows, np.nan, out)
        blocks.append((array, list(right.objects)))
    return natives, blocks


def _write_plain(left: Columns, right: Columns, matching: Matching) -> tuple[list[Array], bool]:
    """An array per type of plain column, the left's first, and whether to check for rounding."""
    groups = [*left.plain.items()]
    for dtype, columns in right.plain.items():
        groups.append((FLOAT64 if dtype.kind in "iu" and matching.missed else dtype, columns))
    # Groups of one type share an allocation, because larger ones get huge pages.
    heights = Counter[np.dtype[Any]]()
    for dtype, columns in groups:
        heights[dtype] += len(columns)
    size = matching.size
    check_result_fits(size, sum(dtype.itemsize * height for dtype, height in heights.items()))
    unused = {dtype: np.empty((height, size), dtype) for dtype, height in heights.items()}

    program, arrays, targets = _kernels.Program(), [], []
    for number, (dtype, columns) in enumerate(groups):
        arrays.append(unused[dtype][: len(columns)])
        unused[dtype] = unused[dtype][len(columns) :]
        for place, column in enumerate(columns.values()):
            if number < len(left.plain):
                program.add_copy(size)
            elif matching.has_values:
                targets.append(Target((number, place), dtype, False))
                continue
            elif place % COLUMNS_PER_TRACK == 0:
                program.add_take(matching.rows, len(column))
            program.add_fill(_kernels.VALUE, column, (number, place))
    return arrays, bool(matching.fill(arrays, targets, program) & _kernels.MAYBE_ROUNDED)


def _unrounded(matched: Native, integers: Native, rows: Array) -> Native:
    """`matched` if its floats kept every digit of the `integers`, or else a nullable column."""
    if not len(integers):
        return matched
    floats, exact, misses = np.asarray(matched), np.asarray(integers)[rows], rows < 0
    # The largest integers round up to a float that cannot be cast back.
    too_large = floats >= float(np.iinfo(exact.dtype).max + 1)
    restored = np.where(misses | too_large, 0, floats).astype(exact.dtype)
    return matched if ((restored == exact) | misses).all() else IntegerArray(exact, misses)


def _taken(columns: Placed, matching: Matching) -> Placed:
    rows = matching.rows if columns else np.empty(0, np.intp)

    def take(native: Native) -> Native:
        taken = PANDAS.take(native, rows)
        widened = native.dtype.kind in "iu" and taken.dtype.kind == "f"  # as sparse columns are
        return _unrounded(taken, native, rows) if widened else taken

    return dict(zip(columns, take_each(take, columns.values(), matching.size, None)))
