"""The result's columns, in the types that pandas gives them."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .. import _kernels
from .._engine import Target
from .._machine import check_result_fits, threads_for
from .._outputs import BARE
from .._tables import PANDAS, Array, Block, Native
from .._tables._numpy import PLAIN, plain
from .._times import FLOAT64
from ._matching import Matching

# Columns by their position in the result.
Placed: TypeAlias = dict[int, Native]
# Roughly the nanoseconds that a library spends on a taken cell, less those of a thread's start.
TAKE_COST = 0.5


class Sorted:
    """One side's columns by who writes them: the kernels, NumPy, or their own library."""

    def __init__(self, natives: list[Native], first_position: int) -> None:
        self.plain: dict[np.dtype[Any], Placed] = defaultdict(dict)
        self.objects: Placed = {}
        self.others: Placed = {}
        for position, native in enumerate(natives, first_position):
            dtype = native.dtype
            if type(native) not in BARE:
                self.others[position] = native
            elif dtype in PLAIN:
                self.plain[dtype][position] = np.asarray(native)
            else:
                (self.objects if dtype.kind == "O" else self.others)[position] = native

    def plain_columns(self) -> list[Array]:
        return [column for columns in self.plain.values() for column in columns.values()]


def join(left: Sorted, right: Sorted, matching: Matching) -> tuple[Placed, list[Block]]:
    """Copies of the left's columns and matches of the right's, as `PANDAS.table` takes them."""
    size = matching.size
    groups = [*left.plain.items()]
    for dtype, columns in right.plain.items():
        widens = dtype.kind in "iu" and matching.misses is not None
        groups.append((FLOAT64 if widens else dtype, columns))
    check_result_fits(size, sum(dtype.itemsize * len(columns) for dtype, columns in groups))
    arrays = [np.empty((len(columns), size), dtype) for dtype, columns in groups]

    copies = _kernels.Program()
    copies.add_copy(size)
    targets: list[Target] = []
    for number, (dtype, columns) in enumerate(groups):
        if number < len(left.plain):
            for place, column in enumerate(columns.values()):
                copies.add_fill(_kernels.VALUE, plain(column), (number, place))
        else:
            targets += [Target((number, place), dtype, False) for place in range(len(columns))]
    matching.fill(arrays, targets, copies)

    natives = {position: native.copy() for position, native in left.others.items()}
    natives |= _taken(right.others, matching)
    blocks = [(array, list(columns)) for array, columns in zip(arrays, left.plain.values())]
    for array, (dtype, columns) in zip(arrays[len(left.plain) :], right.plain.items()):
        if dtype.kind == "b" and matching.misses is not None:
            blocks.append((_with_misses(array.astype(object), matching), list(columns)))
        elif (
            dtype != array.dtype
            and dtype.itemsize == 8
            and (exact := _rounded(array, columns, matching))
        ):
            natives |= exact
            kept = {
                place: position for place, position in enumerate(columns) if position not in exact
            }
            if kept:
                blocks.append((array[list(kept)], list(kept.values())))
        else:
            blocks.append((array, list(columns)))
    if left.objects:
        blocks.append((np.stack(list(left.objects.values())), list(left.objects)))
    if right.objects:
        blocks.append((_taken_objects(right.objects, matching), list(right.objects)))
    return natives, blocks


def _rounded(floats: Array, columns: Placed, matching: Matching) -> Placed:
    """Those of the integer columns that lost digits in `floats`, as nullable integers."""
    large = np.maximum(np.fmax.reduce(floats, 1), -np.fmin.reduce(floats, 1)) >= 2.0**53
    exact: Placed = {}
    for (position, column), values, suspect in zip(columns.items(), floats, large.tolist()):
        if suspect:
            misses = matching.rows < 0
            integers = column[matching.rows]
            # The largest integers round up to a float that cannot be cast back.
            too_large = values >= float(np.iinfo(column.dtype).max)
            restored = np.where(misses | too_large, 0, values).astype(column.dtype)
            if ((restored != integers) & ~misses).any():
                exact[position] = pd.arrays.IntegerArray(integers, misses)
    return exact


def _with_misses(objects: Array, matching: Matching) -> Array:
    if matching.misses is not None:
        objects[:, matching.misses] = np.nan
    return objects


def _taken_objects(columns: Placed, matching: Matching) -> Array:
    block = np.empty((len(columns), matching.size), object)
    for out, column in zip(block, columns.values()):
        if len(column):
            column.take(matching.rows, out=out, mode="clip")
    return _with_misses(block, matching)


def _taken(columns: Placed, matching: Matching) -> Placed:
    if not columns:
        return {}
    rows = matching.rows
    threads = min(len(columns), threads_for(TAKE_COST * len(rows) * len(columns), None))
    if threads == 1:
        return {position: PANDAS.take(native, rows) for position, native in columns.items()}
    # A pool that outlived the call would hang in a forked child.
    with ThreadPoolExecutor(threads) as pool:
        return dict(zip(columns, pool.map(lambda n: PANDAS.take(n, rows), columns.values())))
