"""One order for a series' samples, whatever order they arrive in.

Locally, samples of one time count in the order given. Spark's rows have no order, so ties are
broken by `known_at`, then by `tiebreak`, and then by the values.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._tables.samples import arrow_times
from .._time.units import Array, arange
from ._parts import KNOWN, TIME, SeriesPart

# NumPy's stable sort merges ascending runs, so it is faster if their mean length exceeds this.
LONG_RUN = 64


def in_sample_order(table: pa.Table, part: SeriesPart) -> tuple[pa.Table, Array]:
    """Sort the rows by group and time, breaking ties. Return them, and the groups' offsets."""
    times = arrow_times(table[TIME]).sortable()
    # Ties are broken later, so the sort need not be stable.
    in_runs = np.count_nonzero(times[1:] < times[:-1]) < len(times) / LONG_RUN
    order = np.argsort(times, kind="stable" if in_runs else None)
    bounds = np.array([0, len(order)], np.intp)
    if part.keys and len(table):
        codes = _group_codes([table[key] for key in part.keys])
        bounds = np.append(0, np.bincount(codes).cumsum())
        if len(bounds) > 2:
            narrow = codes.astype(np.min_scalar_type(len(bounds)))  # NumPy sorts these by radix.
            order = order[np.argsort(narrow[order], kind="stable")]
    _break_ties(table, part, order, times[order], bounds)
    return table.take(order), bounds


def _break_ties(
    table: pa.Table, part: SeriesPart, order: Array, sorted_times: Array, bounds: Array
) -> None:
    """Sort rows of equal group and time by `known_at`, `tiebreak` and values, in `order` itself.

    Each column is read only for the rows that still tie.
    """
    repeats = np.zeros(len(order) + 1, bool)  # This marks each row that ties with the one before.
    repeats[1:-1] = sorted_times[1:] == sorted_times[:-1]
    repeats[bounds] = False
    known = [] if part.rule.known_at is None else [KNOWN]
    for name in (*known, *part.tiebreak, *part.values):
        tied = np.flatnonzero(repeats[:-1] | repeats[1:])
        if not len(tied):
            break
        values = table[name].take(order[tied])
        ranks = arrow_times(values).sortable() if name == KNOWN else _ranks(values.combine_chunks())
        by_rank = np.lexsort((ranks, np.cumsum(~repeats[tied])))
        order[tied] = order[tied[by_rank]]
        repeats[tied[1:]] &= ranks[by_rank[1:]] == ranks[by_rank[:-1]]


def _group_codes(keys: list[pa.ChunkedArray]) -> Array:
    """Number the groups from zero. NaN is in the null group, and -0.0 in that of 0.0."""
    by_key = []
    for key in keys:
        if pa.types.is_floating(key.type):
            key = pa.chunked_array([pa.array(key.to_numpy() + 0.0, from_pandas=True)])
        by_key.append(np.zeros(len(key), np.int32) if key.null_count == len(key) else _codes(key))
    codes = by_key[0]
    for more in by_key[1:]:
        codes = _codes(pa.chunked_array([codes * np.int64(len(codes)) + more]))
    return codes


def _codes(values: pa.ChunkedArray) -> Array:
    chunks = values.dictionary_encode(null_encoding="encode").chunks  # They share a dictionary.
    return np.concatenate([chunk.indices.to_numpy() for chunk in chunks])


def _ranks(values: pa.Array) -> Array:
    """Rank values of any type, with null first. Only equal values have equal ranks."""
    type, nulls = values.type, np.asarray(values.is_null())
    if nulls.all():
        return np.zeros(len(values), np.int64)
    if pa.types.is_floating(type):
        floats = values.to_numpy(zero_copy_only=False).astype(np.float64)
        bits = np.where(np.isnan(floats), np.nan, floats).view(np.int64)
        # These integers sort as the floats do, but put -0.0 below 0.0, and NaN last.
        values = pa.array(np.where(bits < 0, bits ^ (2**63 - 1), bits))
    elif pa.types.is_struct(type):
        fields = np.column_stack([nulls, *map(_ranks, values.flatten())])
        values = _sequences(fields.ravel(), arange(len(values) + 1) * fields.shape[1])
    elif pa.types.is_nested(type):
        values = _sequences(_ranks(values.values), values.offsets.to_numpy())
    ranks = pc.rank(values, tiebreaker="dense").to_numpy().astype(np.int64)
    return np.where(nulls, 0, ranks)


def _sequences(ranks: Array, offsets: Array) -> pa.Array:
    """Turn the runs of ranks between `offsets` into byte strings, which sort as the runs do."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int64) * 8), pa.py_buffer(ranks.astype(">i8"))]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)
