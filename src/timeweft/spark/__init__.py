"""`align` and `merge_asof` on Spark DataFrames. Spark moves the rows; `timeweft.align` matches.

1. `_job` checks a call on the driver, by aligning example rows of the same schemas.
2. `_layout` cuts groups and time into cells of about equal size, from a sample of the keys.
3. `_route` sends each axis row to one cell, and each sample to every cell that may need it.
4. After one shuffle, `_match` aligns each cell on its own.

The layout decides only how the work is shared. Any layout gives the same result, so the sample
may be poor, and the data may change between the call and an action.
"""

from ._align import align
from ._merge_asof import merge_asof

__all__ = ["align", "merge_asof"]
