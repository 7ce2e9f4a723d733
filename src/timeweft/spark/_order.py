"""One order for a series' samples, whatever order they arrive in."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .. import _kernels
from .._core.groups import encode_groups
from .._tables import Array
from .._tables.arrow import LIBRARY as ARROW
from ._parts import TIME, Part, times_of


def in_sample_order(table: pa.Table, part: Part) -> tuple[pa.Table, Array]:
    """The rows by group, time, tiebreak and then values, and the bounds of the groups."""
    times = times_of(table[TIME]).sortable()
    order = np.argsort(times, kind="stable")
    bounds = np.array([0, len(order)])
    if part.keys:
        keys = [ARROW.column(table[key]) for key in part.keys]
        (codes,), groups = encode_groups([keys], [str(part.name)], None)
        bounds, (order,) = _kernels.partition(codes[order], groups, [order], 1)
    times = times[order]
    repeats = np.zeros(len(order) + 1, bool)  # whether a row ties with the one before it
    repeats[1:-1] = times[1:] == times[:-1]
    repeats[bounds] = False
    for name in (*part.tiebreak, *part.values):
        tied = np.flatnonzero(repeats[:-1] | repeats[1:])
        if not len(tied):
            break
        ranks = _ranks(table[name].take(order[tied]).combine_chunks())
        shuffle = np.lexsort((ranks, np.cumsum(~repeats[tied])))
        order[tied] = order[tied[shuffle]]
        repeats[tied[1:]] &= np.diff(ranks[shuffle]) == 0
    return table.take(order), bounds


def _ranks(values: pa.Array) -> Array:
    """Numbers that order values of any type, null first, and are equal only for equal values."""
    type, nulls = values.type, ARROW.nulls(values)
    if nulls.all():
        return np.zeros(len(values), np.int64)
    if pa.types.is_floating(type):
        floats = values.to_numpy(zero_copy_only=False).astype(np.float64)
        bits = np.where(np.isnan(floats), np.nan, floats).view(np.int64)
        values = pa.array(np.where(bits < 0, bits ^ (2**63 - 1), bits))  # -0.0 is below 0.0
    elif pa.types.is_struct(type):
        fields = np.column_stack([nulls, *map(_ranks, values.flatten())])
        values = _sequences(fields.ravel(), np.arange(len(values) + 1) * fields.shape[1])
    elif pa.types.is_nested(type):
        values = _sequences(_ranks(values.values), values.offsets.to_numpy())
    ranks = pc.rank(values, tiebreaker="dense").to_numpy().astype(np.int64)
    return np.where(nulls, 0, ranks)


def _sequences(ranks: Array, offsets: Array) -> pa.Array:
    """Runs of ranks as byte strings, which sort as the runs do."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int64) * 8), pa.py_buffer(ranks.astype(">i8"))]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)
