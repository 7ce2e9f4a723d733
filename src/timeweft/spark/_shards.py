"""Cutting a call into shards of about equal size.

A band is a range of group hashes. Small groups share a band, which is one shard. A large group has
a band to itself, which is cut into shards by time. Without `by` there is one group.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from .._errors import AlignError
from .._time.durations import as_float
from .._time.single_times import Moment
from .._time.units import Array
from ._keys import group_hash
from ._local import to_table
from ._parts import HASH, PART, TIME, Part, SeriesPart, SparkSeries, positions_of, stacked

SETTING = "spark.timeweft.rowsPerCell"
DEFAULT_ROWS = 2_000_000
DRAWS_PER_SHARD = 256
FAR = 1e200  # whose sums stay finite
# A small call still gets this many shards, for Spark to share out, down to this share of the limit.
LEAST_SHARDS, LEAST_SHARE = 32, 1 / 8


def rows_per_shard(session: SparkSession) -> int:
    try:
        text = str(session.conf.get(SETTING, str(DEFAULT_ROWS)))
    except PySparkException:  # serverless sessions refuse a key that they do not know
        return DEFAULT_ROWS
    if not text.isdecimal() or int(text) < 1:
        raise AlignError(f"{SETTING}={text!r} must be a whole number of at least 1.")
    return int(text)


class Draws(NamedTuple):
    """Rows drawn at random: their group hashes, and from which axis position for how long they
    matter. A sample is listed once for each offset."""

    rows: int
    hashes: Array
    positions: Array
    lookbacks: Array


def draw(inputs: Sequence[SparkSeries], rows: int) -> list[tuple[Array, Array]]:
    """The hashes and positions of some rows of each input, in one job that reads no values."""
    parts = [one.part for one in inputs]
    hashed = group_hash(parts)
    types = [part.schema.field(TIME).type for part in parts]
    slots = {type: f"{TIME}{slot}" for slot, type in enumerate(dict.fromkeys(types))}
    frames = [
        one.frame.selectExpr(
            f"{number} as {PART}",
            f"{hashed if one.part.keys else '0L'} as {HASH}",
            *(f"{TIME if type == own else 'null'} as {slot}" for type, slot in slots.items()),
        )
        for number, (one, own) in enumerate(zip(inputs, types))
    ]
    drawn = to_table(stacked(frames).sample(fraction=_fraction(rows), seed=0))
    owners, hashes = drawn[PART].to_numpy(), drawn[HASH].to_numpy()
    positions = {type: positions_of(drawn[slot]) for type, slot in slots.items()}
    drawn_rows = [owners == number for number in range(len(parts))]
    return [(hashes[own], positions[type][own]) for own, type in zip(drawn_rows, types)]


def draws_of(part: Part, hashes: Array, positions: Array) -> Draws:
    spans = [(0.0, 0.0)]
    if isinstance(part, SeriesPart):
        spans = [(as_float(reach.start(0)), as_float(reach.stop(0))) for reach in part.reaches]
    starts, stops = np.clip(spans, -FAR, FAR).T
    return Draws(
        len(hashes),
        np.tile(hashes, len(spans)),
        (positions - stops[:, None]).ravel(),
        np.repeat(stops - starts, len(hashes)),
    )


def _fraction(rows: int) -> float:
    return min(1.0, DRAWS_PER_SHARD / rows)


def share_of_shard(draws: Draws, rows: int) -> float:
    return draws.rows / (rows * _fraction(rows))


def draws_per_shard(draws: Sequence[Draws], rows: int) -> int:
    most = rows * _fraction(rows)
    even = sum(len(own.hashes) for own in draws) / LEAST_SHARDS
    return max(1, round(min(max(even, most * LEAST_SHARE), most)))


@dataclass(frozen=True)
class Sharding:
    """Band `b` has the hashes from `edges[b - 1]` up to `edges[b]`. A shard is `(band, number)`."""

    edges: Array
    # For the bands of large groups: shard `n` has the positions from `cuts[n]` up to `cuts[n + 1]`.
    cuts: dict[int, Array]

    def bands_of(self, hashes: pa.ChunkedArray) -> Array:
        return self.edges.searchsorted(np.asarray(hashes), "right")

    def shards_of(self, band: int, positions: Array) -> Array:
        """The shard that owns each axis position. Null times go to the last."""
        return self.cuts.get(band, np.empty(0))[1:-1].searchsorted(positions, "right")

    def spans(self, band: int) -> list[tuple[Moment, Moment]]:
        """For each shard of a band, times that none of its rows is before or after."""
        return [
            (_past(low, -1), _past(high, 1)) for low, high in pairwise(self.cuts[band].tolist())
        ]


def _past(position: float, side: int) -> Moment:
    """A time at or beyond all that round to a position. A whole one is an int, to add exactly."""
    if abs(position) >= 2**53 and math.isfinite(position):
        return int(position) + side * 2 * int(math.ulp(position))
    return int(position) if position.is_integer() else position


def cut(draws: Sequence[Draws], size: int) -> Sharding:
    """Shards of about `size` draws each."""
    hashes, positions, lookbacks = map(np.concatenate, list(zip(*draws))[1:])
    order = np.lexsort((positions, hashes))
    groups, starts, counts = np.unique(hashes[order], return_index=True, return_counts=True)
    large = 2 * counts > size
    small = np.repeat(groups[~large], counts[~large])
    edges = np.unique(np.concatenate([small[size::size], groups[large], groups[large] + 1]))
    edges = edges[edges > 1]  # so that an ungrouped call, whose hash is 0, has one band
    cuts = {}
    for group, start, count in zip(groups[large], starts[large], counts[large]):
        own = order[start : start + count]
        own = own[np.isfinite(positions[own])]
        band = int(edges.searchsorted(group, "right"))
        cuts[band] = _time_cuts(positions[own], lookbacks[own], size)
    return Sharding(edges, cuts)


def _time_cuts(positions: Array, lookbacks: Array, size: int) -> Array:
    """No shard is smaller than the look-back it is sent, so those at most double the shuffle."""
    expiries = np.sort(positions + lookbacks)
    cuts, row = [-np.inf, np.inf], size
    while row < len(positions):
        edge = positions[row]
        covered = int(positions.searchsorted(edge) - expiries.searchsorted(edge))
        if covered <= len(positions) - row:
            cuts.append(edge)
        row += max(size, covered)
    return np.unique(cuts)
