# A stable sort of times: a radix sort from the highest bits down, finished by insertion.
#
# A pass spreads keys over buckets that evenly divide the range from their least to their greatest.
# A large bucket gets a pass of its own over its own range. So times that come in tight clusters
# cost one more pass, where insertion alone would take quadratic time.
#
# Needs: base/arrays.pxi, and has_real_keys of base/order.pxi.
# Offers: sort_times, to Python.

cdef enum:
    BUCKET_BITS = 11  # A pass has at most 2 ** BUCKET_BITS buckets.
    SMALL_BUCKET = 24  # A bucket of up to this many keys is left to the insertion sort.

cdef struct KeyedRow:
    uint64_t key
    index_t row


cdef inline void insert_all(const KeyedRow* given, index_t size, KeyedRow* out) noexcept nogil:
    """Copy `given` to `out` by insertion sort, which is fast for nearly sorted input."""
    cdef index_t i, at
    cdef KeyedRow item
    for i in range(size):
        item, at = given[i], i
        while at and out[at - 1].key > item.key:
            out[at] = out[at - 1]
            at -= 1
        out[at] = item


cdef void sort_keyed(KeyedRow* rows, KeyedRow* spare, index_t size) noexcept nogil:
    """Sort `rows` by key in place. `spare` is scratch room for as many rows."""
    # Each entry is first a bucket's count, then its write position, and finally its end.
    cdef index_t stops[(1 << BUCKET_BITS) + 1]
    cdef uint64_t least = UINT64_MAX, most = 0
    cdef index_t i, bucket, buckets, start, count
    cdef int shift = 0
    for i in range(size):
        least, most = min(least, rows[i].key), max(most, rows[i].key)
    if least >= most:
        return
    while (most - least) >> shift >= <uint64_t>min(2 * size, 1 << BUCKET_BITS):
        shift += 1
    buckets = ((most - least) >> shift) + 1
    memset(stops, 0, buckets * sizeof(index_t))
    for i in range(size):
        stops[(rows[i].key - least) >> shift] += 1
    start = 0
    for bucket in range(buckets):
        count, stops[bucket] = stops[bucket], start
        start += count
    for i in range(size):
        bucket = (rows[i].key - least) >> shift
        spare[stops[bucket]] = rows[i]
        stops[bucket] += 1
    if shift:  # Without a shift, all keys of a bucket are equal.
        start = 0
        for bucket in range(buckets):
            if stops[bucket] - start > SMALL_BUCKET:
                sort_keyed(spare + start, rows + start, stops[bucket] - start)
            start = stops[bucket]
    insert_all(spare, size, rows)


def sort_times(keys):
    """Return int64 or float64 keys in ascending order, and the row that each came from.

    The sort is stable, and -0.0 becomes 0.0. Each key is read only once, so another thread that
    changes the input cannot push the sort out of bounds.
    """
    cdef Array given = packed(keys)
    cdef bint real = has_real_keys(keys)
    cdef index_t i, size = given.size
    cdef uint64_t bits, sign = 1ULL << 63
    # The result's memory serves as the sort's scratch room before it is filled.
    room, result = np.empty(2 * size, np.uint64), np.empty(2 * size, np.uint64)
    ordered, order = result[:size].view(keys.dtype), result[size:].view(np.intp)
    cdef KeyedRow* keyed = <KeyedRow*>items(room, 8, 0)
    cdef uint64_t* out = <uint64_t*>items(ordered, 8, size)
    cdef index_t* rows = indices(order, size)
    with nogil:
        for i in range(size):
            bits = (<const uint64_t*>given.data)[i]
            if real:  # Turn sign and magnitude into two's complement, where both zeros are equal.
                bits = -(bits ^ sign) if bits & sign else bits
            keyed[i] = KeyedRow(bits ^ sign, i)  # Flipping the sign bit gives unsigned order.
        sort_keyed(keyed, <KeyedRow*>out, size)
        for i in range(size):
            bits = keyed[i].key ^ sign
            out[i] = -bits ^ sign if real and bits & sign else bits
            rows[i] = keyed[i].row
    return ordered, order
