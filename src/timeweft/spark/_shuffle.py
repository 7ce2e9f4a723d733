"""The one shuffle: every input's rows in, parcels in the order of their cells out."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from pyspark.sql import DataFrame, SparkSession

from . import _parcels
from ._keys import group_hash
from ._layout import Layout
from ._parts import Input, stacked
from ._route import route


def shuffled(inputs: Sequence[Input], sizes: Sequence[float], layout: Layout) -> DataFrame:
    """`sizes` are the inputs' estimated rows, as shares of the most that a cell holds."""
    hashed = group_hash([one.part for one in inputs])
    parcels = []
    for bundle in _bundles(inputs, sizes):
        several = len(bundle) > 1
        frame = stacked(
            [
                inputs[number].frame.selectExpr(
                    *inputs[number].part.schema.names,
                    *[f"{hashed} as hash"] * bool(inputs[number].part.keys),
                    *[f"{number} as part"] * several,
                )
                for number in bundle
            ]
        )
        if several:
            full_tasks = math.ceil(sum(sizes[number] for number in bundle))
            frame = frame.coalesce(max(full_tasks, _cores(frame.sparkSession)))
        parts = {number: inputs[number].part for number in bundle}
        parcels.append(frame.mapInArrow(partial(route, parts, layout), _parcels.SCHEMA))
    return stacked(parcels).repartition("band", "cell").sortWithinPartitions("band", "cell", "part")


def _bundles(inputs: Sequence[Input], sizes: Sequence[float]) -> list[list[int]]:
    """Small inputs of the same types share tasks, since a Python task costs 0.1 s to run empty."""
    alike = defaultdict(list)
    for number, (one, size) in enumerate(zip(inputs, sizes)):
        types = tuple(one.fields[name].dataType for name in one.part.schema.names)
        alike[(types, bool(one.part.keys)) if size < 1 / 4 else number].append(number)
    return list(alike.values())


def _cores(session: SparkSession) -> int:
    """Spark Connect has no `defaultParallelism`, but a range has that many partitions."""
    last = session.range(1 << 16).where("id = 65535").selectExpr("spark_partition_id()")
    return int(last.collect()[0][0]) + 1
