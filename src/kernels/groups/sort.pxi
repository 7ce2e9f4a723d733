# A stable sort of times: counting passes on the highest bits that differ, then insertion.
# Each pass looks only at the range of its own keys, so clusters cost a pass, not a square.

cdef enum:
    BUCKET_BITS = 11
    SMALL_BUCKET = 24

cdef struct Keyed:
    uint64_t key
    index_t row


cdef inline void insert_all(const Keyed* given, index_t size, Keyed* out) noexcept nogil:
    cdef index_t i, at
    cdef Keyed item
    for i in range(size):
        item, at = given[i], i
        while at and out[at - 1].key > item.key:
            out[at] = out[at - 1]
            at -= 1
        out[at] = item


cdef void sort_keyed(Keyed* items, Keyed* spare, index_t size) noexcept nogil:
    cdef index_t stops[(1 << BUCKET_BITS) + 1]
    cdef uint64_t least = UINT64_MAX, most = 0
    cdef index_t i, bucket, buckets, start, count
    cdef int shift = 0
    for i in range(size):
        least, most = min(least, items[i].key), max(most, items[i].key)
    if least >= most:
        return
    while (most - least) >> shift >= <uint64_t>min(2 * size, 1 << BUCKET_BITS):
        shift += 1
    buckets = ((most - least) >> shift) + 1
    memset(stops, 0, buckets * sizeof(index_t))
    for i in range(size):
        stops[(items[i].key - least) >> shift] += 1
    start = 0
    for bucket in range(buckets):
        count, stops[bucket] = stops[bucket], start
        start += count
    for i in range(size):
        bucket = (items[i].key - least) >> shift
        spare[stops[bucket]] = items[i]
        stops[bucket] += 1
    start = 0
    for bucket in range(buckets if shift else 0):
        if stops[bucket] - start > SMALL_BUCKET:
            sort_keyed(spare + start, items + start, stops[bucket] - start)
        start = stops[bucket]
    insert_all(spare, size, items)


def sort_times(keys):
    """int64 or float64 keys in ascending order, and the row that each came from."""
    cdef Array given = packed(keys)
    cdef bint real = has_real_keys(keys)
    cdef index_t i, size = given.size
    cdef uint64_t bits, sign = 1ULL << 63
    # The given keys are read only once, as another thread may change them.
    room, result = np.empty(2 * size, np.uint64), np.empty(2 * size, np.uint64)
    ordered, order = result[:size].view(keys.dtype), result[size:].view(np.intp)
    cdef Keyed* keyed = <Keyed*>items(room, 8, 0)
    cdef uint64_t* out = <uint64_t*>items(ordered, 8, size)
    cdef index_t* rows = indices(order, size)
    with nogil:
        for i in range(size):
            bits = (<const uint64_t*>given.data)[i]
            if real:
                bits = -(bits ^ sign) if bits & sign else bits  # so that the two zeros are equal
            keyed[i] = Keyed(bits ^ sign, i)
        sort_keyed(keyed, <Keyed*>out, size)
        for i in range(size):
            bits = keyed[i].key ^ sign
            out[i], rows[i] = -bits ^ sign if real and bits & sign else bits, keyed[i].row
    return ordered, order
