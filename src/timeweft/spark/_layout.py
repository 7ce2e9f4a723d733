"""Cutting a job into cells of about equal size.

A band is a range of group hashes. Small groups share a band, which is one cell. A large group has
a band to itself, which is cut into cells by time. Without `by` there is one group.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession

from .._errors import AlignError
from .._tables import Array
from ._keys import group_hash
from ._parts import TIME, Input, positions_of, stacked

SETTING = "spark.timeweft.rowsPerCell"
DEFAULT_ROWS = 2_000_000
DRAWS_PER_CELL = 256
# A small job still gets this many cells, for Spark to share out, down to this share of the limit.
LEAST_CELLS, LEAST_SHARE = 32, 1 / 8


def rows_per_cell(session: SparkSession) -> int:
    text = str(session.conf.get(SETTING, str(DEFAULT_ROWS)))
    if not text.isdecimal() or int(text) < 1:
        raise AlignError(f"{SETTING}={text!r} must be a whole number of at least 1.")
    return int(text)


class Draws(NamedTuple):
    """Rows drawn at random: their group hashes, delayed positions, and how long they matter."""

    hashes: Array
    positions: Array
    lookbacks: Array


def draw(inputs: Sequence[Input], rows: int) -> list[Draws]:
    """Each input's draws, in one job that reads only keys and times."""
    parts = [one.part for one in inputs]
    hashed = group_hash(parts)
    types = [part.schema.field(TIME).type for part in parts]
    slots = {type: f"time{slot}" for slot, type in enumerate(dict.fromkeys(types))}
    frames = [
        one.frame.selectExpr(
            f"{number} as part",
            f"{hashed if one.part.keys else '0L'} as hash",
            *(f"{TIME if type == own else 'null'} as {slot}" for type, slot in slots.items()),
        )
        for number, (one, own) in enumerate(zip(inputs, types))
    ]
    drawn = stacked(frames).sample(fraction=_fraction(rows), seed=0).toArrow()
    owners, hashes = drawn["part"].to_numpy(), drawn["hash"].to_numpy()
    positions = {type: positions_of(drawn[slot]) for type, slot in slots.items()}
    found = []
    for number, (part, type) in enumerate(zip(parts, types)):
        own = owners == number
        lookbacks = np.full(np.count_nonzero(own), part.lookback)
        found.append(Draws(hashes[own], positions[type][own] + part.delay, lookbacks))
    return found


def _fraction(rows: int) -> float:
    return min(1.0, DRAWS_PER_CELL / rows)


def share_of_cell(draws: Draws, rows: int) -> float:
    return len(draws.hashes) / (rows * _fraction(rows))


def draws_per_cell(draws: Sequence[Draws], rows: int) -> int:
    most = rows * _fraction(rows)
    even = sum(len(own.hashes) for own in draws) / LEAST_CELLS
    return max(1, round(min(max(even, most * LEAST_SHARE), most)))


@dataclass(frozen=True)
class Layout:
    """Band `b` has the hashes from `edges[b - 1]` up to `edges[b]`. A cell is `(band, number)`."""

    edges: Array
    # For the bands of large groups: cell `n` has the positions from `cuts[n]` up to `cuts[n + 1]`.
    cuts: dict[int, Array]

    def bands_of(self, hashes: pa.ChunkedArray) -> Array:
        return self.edges.searchsorted(np.asarray(hashes), "right")

    def cells_of(self, band: int, positions: Array) -> Array:
        """The cell that owns each axis position. Null times go to the last."""
        return self.cuts.get(band, np.empty(0))[1:-1].searchsorted(positions, "right")


def lay_out(draws: Sequence[Draws], size: int) -> Layout:
    """Cells of about `size` draws each."""
    hashes, positions, lookbacks = map(np.concatenate, zip(*draws))
    order = np.lexsort((positions, hashes))
    groups, starts, counts = np.unique(hashes[order], return_index=True, return_counts=True)
    large = 2 * counts > size
    small = np.repeat(groups[~large], counts[~large])
    edges = np.unique(np.concatenate([small[size::size], groups[large], groups[large] + 1]))
    edges = edges[edges > 1]  # so that an ungrouped job, whose hash is 0, has one band
    cuts = {}
    for group, start, count in zip(groups[large], starts[large], counts[large]):
        own = order[start : start + count]
        own = own[np.isfinite(positions[own])]
        band = int(edges.searchsorted(group, "right"))
        cuts[band] = _time_cuts(positions[own], lookbacks[own], size)
    return Layout(edges, cuts)


def _time_cuts(positions: Array, lookbacks: Array, size: int) -> Array:
    """No cell is smaller than the look-back it is sent, so those at most double the shuffle."""
    expiries = np.sort(positions + lookbacks)
    cuts, row = [-np.inf, np.inf], size
    while row < len(positions):
        cut = positions[row]
        covered = int(positions.searchsorted(cut) - expiries.searchsorted(cut))
        if covered <= len(positions) - row:
            cuts.append(cut)
        row += max(size, covered)
    return np.unique(cuts)
