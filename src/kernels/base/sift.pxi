# One pass over a column of ages, after which only those near the median are left to order.

def sift(ages, misses, bint real, uint64_t longest, uint64_t low, uint64_t high):
    """Sort out the lengths of some ages, which for floats are their bits without the sign.

    An age is a miss if it is flagged or over `longest`. Of the others, return the greatest length,
    those strictly between `low` and `high`, and how many are: under `low`, at most `low`, at most
    `high`, and there at all.
    """
    cdef index_t row, size = len(ages), kept = 0, under = 0, to_low = 0, to_high = 0, matched = 0
    cdef const uint64_t* given = <const uint64_t*>items(ages, 8, size)
    cdef const uint8_t* flags = <const uint8_t*>items(misses, 1, size)
    between = np.empty(size + 1, np.uint64)
    cdef uint64_t* out = <uint64_t*>items(between, 8, size + 1)
    cdef uint64_t length, greatest = 0
    with nogil:
        for row in range(size):
            length = given[row]
            length = length & INT64_MAX if real else -length if length >> 63 else length
            if length > longest or (flags != NULL and flags[row]):
                continue
            matched += 1
            greatest = max(greatest, length)
            under += length < low
            to_low += length <= low
            to_high += length <= high
            out[kept] = length
            kept += (low < length) & (length < high)
    return greatest, between[:kept], (under, to_low, to_high, matched)
