"""`align` and `merge_asof` on Spark DataFrames. Spark moves the rows; `timeweft.align` matches.

1. `_call` checks a call on the driver, by aligning example rows of the same schemas.
2. `_shards` cuts groups and time into shards of about equal size, from a sample of the keys.
3. `_route` sends each axis row to one shard, and each sample to every shard that may need it.
4. After one shuffle, `_match` aligns each shard on its own.

The shards decide only how the work is shared. Any shards give the same result, so the sample
may be poor, and the data may change between the call and an action.

All columns go by names that start with `_tw_`. So no name of the user's reaches an expression, and
none of ours is a keyword.
"""

from ._align import align
from ._merge_asof import merge_asof

__all__ = ["align", "merge_asof"]
