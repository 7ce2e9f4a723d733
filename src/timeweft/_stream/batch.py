"""The size of a step, and the groups within one batch of samples."""

import numpy as np

from .._core.groups import encode_groups, first_rows
from .._tables.samples import Samples
from .._time.units import Array, arange

# The most rows that one step takes from an input, unless more than that are held anyway.
STEP_ROWS = 1 << 20


def group_codes(batch: Samples, threads: int | None) -> tuple[Array, int]:
    """Each row's group and the number of groups, which is one without `by`."""
    if not batch.by:
        return np.zeros(len(batch), np.int32), 1
    (codes,), count = encode_groups([batch.by], [""], threads)
    return codes, count


def at_last_time(batch: Samples, threads: int | None) -> Samples:
    """The keys of one sample for each group that has one at the last of ascending times."""
    keys = batch.times.keys
    if not batch.by or len(keys) < 2:
        return batch.keys_only()[arange(max(len(keys) - 1, 0), len(keys))]
    last = batch.keys_only()[int(keys.searchsorted(keys[-1])) :]
    return last[first_rows(group_codes(last, threads)[0], threads)]
