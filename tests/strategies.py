"""Hypothesis strategies for times, and generators of large and awkward arrays."""

import numpy as np
from hypothesis import strategies as st

TILE = 2048
INT64 = np.iinfo(np.int64)

whole_times = st.one_of(
    st.integers(-4, 4),
    st.integers(-300, 300),
    st.sampled_from([INT64.min, INT64.min + 1, INT64.max - 1, INT64.max]),
    st.integers(INT64.min, INT64.max),
)
real_times = st.one_of(st.integers(-4, 4).map(float), st.floats(allow_nan=False))
directions = st.sampled_from(["backward", "forward", "nearest"])


def sorted_lists(times):
    return st.lists(times, max_size=80).map(sorted)


def irregular(rng, size, span):
    """Sorted times below `span`, with duplicates if it is small."""
    return np.sort(rng.integers(0, span, size))


def bursty(rng, size, span):
    centres = rng.integers(0, span, 1 + size // 300)
    return np.sort(rng.choice(centres, size) + rng.integers(0, 1 + span // 200, size))


def awkward(array, folder):
    """The same values in read-only, strided, byte-swapped, unaligned and mapped arrays."""
    frozen = array.copy()
    frozen.flags.writeable = False
    unaligned = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype)
    unaligned[:] = array
    records = np.zeros(len(array), [("flag", "u1"), ("item", array.dtype)])
    records["item"] = array
    path = folder / f"{len(list(folder.iterdir()))}.npy"
    np.save(path, array)
    return [
        frozen,
        array.repeat(3)[::3],
        array[::-1].copy()[::-1],
        array.astype(array.dtype.newbyteorder()),
        unaligned,
        records["item"],
        np.load(path, mmap_mode="r"),
    ]
