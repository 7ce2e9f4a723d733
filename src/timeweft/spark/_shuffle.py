"""The one shuffle: every input's rows in, parcels in the order of their shards out."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from pyspark.sql import DataFrame, SparkSession

from . import _parcels
from ._keys import group_hash
from ._parts import HASH, PART, TIME, SparkSeries, stacked
from ._route import needs_whole_times, route
from ._shards import Sharding


def shuffled(
    inputs: Sequence[SparkSeries], sizes: Sequence[float], sharding: Sharding
) -> DataFrame:
    """`sizes` are the inputs' estimated rows, as shares of the most that a shard holds."""
    hashed = group_hash([one.part for one in inputs])
    parcels = []
    for bundle in _bundles(inputs, sizes, sharding):
        several = len(bundle) > 1
        frame = stacked(
            [
                inputs[number].frame.selectExpr(
                    *inputs[number].part.schema.names,
                    *[f"{hashed} as {HASH}"] * bool(inputs[number].part.keys),
                    *[f"{number} as {PART}"] * several,
                )
                for number in bundle
            ]
        )
        if several:
            full_tasks = math.ceil(sum(sizes[number] for number in bundle))
            frame = frame.coalesce(max(full_tasks, _cores(frame.sparkSession)))
        elif needs_whole_times(part := inputs[bundle[0]].part, sharding):
            order = [HASH, TIME] if part.keys else [TIME]
            frame = frame.repartition(*order).sortWithinPartitions(*order)
        parts = {number: inputs[number].part for number in bundle}
        parcels.append(frame.mapInArrow(partial(route, parts, sharding), _parcels.SCHEMA))
    address = _parcels.ADDRESS
    return stacked(parcels).repartition(*address[:2]).sortWithinPartitions(*address)


def _bundles(
    inputs: Sequence[SparkSeries], sizes: Sequence[float], sharding: Sharding
) -> list[list[int]]:
    """Small inputs of the same types share tasks, since a Python task costs 0.1 s to run empty."""
    alike = defaultdict(list)
    for number, (one, size) in enumerate(zip(inputs, sizes)):
        # As text, because not every type can be hashed.
        types = tuple(one.fields[name].dataType.json() for name in one.part.schema.names)
        shares = size < 1 / 4 and not needs_whole_times(one.part, sharding)
        alike[(types, bool(one.part.keys)) if shares else number].append(number)
    return list(alike.values())


def _cores(session: SparkSession) -> int:
    """Spark Connect has no `defaultParallelism`, but a range has that many partitions."""
    last = session.range(1 << 16).where("id = 65535").selectExpr("spark_partition_id()")
    return int(last.collect()[0][0]) + 1
