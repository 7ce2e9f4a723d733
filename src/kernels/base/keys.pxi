# Exact order and distance for the three kinds of time key.

# For integer times that leave 64 bits once they share a unit.
cdef struct Wide:
    int64_t high
    uint64_t low

ctypedef fused key_t:
    int64_t
    double
    Wide

cdef enum:
    WHOLE_KEYS, REAL_KEYS, WIDE_KEYS

# A tolerance or look-back, in the form that each kind of key needs.
cdef struct Distance:
    uint64_t whole
    double real  # its exact length, where the others are whole ticks
    Wide wide

# Whether a sample at exactly a row's time counts as lying before the row.
cdef struct Inclusive:
    char unused

cdef struct Exclusive:
    char unused

ctypedef fused side_t:
    Inclusive
    Exclusive

cdef Inclusive* INCLUSIVE = NULL
cdef Exclusive* EXCLUSIVE = NULL


cdef int key_kind(object keys) except -1:
    dtype = keys.dtype
    cdef Py_UCS4 kind = dtype.kind
    cdef int width = dtype.itemsize
    if width == sizeof(Wide):
        return WIDE_KEYS
    require(width == 8 and kind in "if", "int64, float64 or 128-bit keys")
    return REAL_KEYS if kind == "f" else WHOLE_KEYS


cdef Distance make_reach(object ticks, double length) except *:
    high, low = divmod(ticks, <object>UINT64_MAX + 1)
    return Distance(UINT64_MAX if high else low, length, Wide(high, low))


cdef inline uint64_t ordered_bits(double real) noexcept nogil:
    """Integers that compare as the floats do."""
    cdef uint64_t bits
    real += 0.0  # which makes -0.0 equal to 0.0
    memcpy(&bits, &real, 8)
    return bits ^ (<uint64_t>(<int64_t>bits >> 63) | 1ULL << 63)


cdef inline bint at_most(key_t a, key_t b) noexcept nogil:
    if key_t is Wide:
        return (a.high < b.high) | ((a.high == b.high) & (a.low <= b.low))
    else:
        return a <= b


cdef inline index_t passed(side_t* side, key_t sample, key_t key) noexcept nogil:
    if side_t is Inclusive:
        return at_most(sample, key)
    else:
        return not at_most(key, sample)


cdef inline Wide wide_minus(Wide a, Wide b) noexcept nogil:
    return Wide(a.high - b.high - (a.low < b.low), a.low - b.low)


cdef inline key_t span(key_t early, key_t late) noexcept nogil:
    """late - early, for early <= late. An int64 holds it unsigned, so it cannot overflow."""
    if key_t is Wide:
        return wide_minus(late, early)
    elif key_t is double:
        return 0 if late == early else late - early  # equal infinities are no distance apart
    else:
        return <int64_t>(<uint64_t>late - <uint64_t>early)


cdef inline index_t no_longer(key_t a, key_t b) noexcept nogil:
    """Compare two spans."""
    if key_t is int64_t:
        return <uint64_t>a <= <uint64_t>b
    else:
        return at_most(a, b)


cdef inline key_t span_of(const Distance* reach, const key_t* kind) noexcept nogil:
    if key_t is Wide:
        return reach.wide
    elif key_t is double:
        return reach.real
    else:
        return <int64_t>reach.whole


cdef inline double gap(key_t early, key_t late) noexcept nogil:
    """`span`, rounded to a double."""
    cdef key_t distance = span(early, late)
    if key_t is Wide:
        return distance.high * 18446744073709551616.0 + distance.low
    elif key_t is double:
        return distance
    else:
        return <uint64_t>distance


cdef inline double signed_gap(key_t early, key_t late) noexcept nogil:
    return gap(early, late) if at_most(early, late) else -gap(late, early)


cdef inline key_t reach_back(key_t key, const Distance* reach) noexcept nogil:
    """key - reach, stopping at the smallest key."""
    if key_t is Wide:
        return wide_minus(key, reach.wide)
    elif key_t is double:
        return key - reach.real
    else:
        return <int64_t>(<uint64_t>key - min(reach.whole, <uint64_t>key - <uint64_t>INT64_MIN))


cdef inline int64_t exact_age(key_t sample, key_t key) noexcept nogil:
    """key - sample, or INT64_MIN if that does not fit."""
    cdef Wide wide
    cdef int64_t age
    if key_t is Wide:
        wide = wide_minus(key, sample)
        age = <int64_t>wide.low
        return age if wide.high == -(age < 0) else INT64_MIN
    elif key_t is double:
        return INT64_MIN
    else:
        age = <int64_t>(<uint64_t>key - <uint64_t>sample)
        return age if (age < 0) == (key < sample) else INT64_MIN


def progressions(origins, counts, uint64_t step, index_t total):
    """`counts[i]` keys from each `origins[i]`, a step apart, end to end. They wrap around."""
    cdef index_t i, row, count, pieces = len(counts)
    cdef const uint64_t* firsts = <const uint64_t*>items(origins, 8, pieces)
    cdef const int64_t* sizes = <const int64_t*>items(counts, 8, pieces)
    cdef uint64_t key
    result = empty(total, WHOLE_DTYPE)
    cdef uint64_t* out = <uint64_t*>items(result, 8, total)
    for i in range(pieces):
        key, count = firsts[i], sizes[i]
        require(0 <= count <= total, "the total of the counts")
        for row in range(count):
            out[row] = key
            key += step
        out, total = out + count, total - count
    return result


def scaled(keys, uint64_t factor, uint64_t offset, uint64_t least, uint64_t most):
    """keys * factor + offset as int64, or None if a key is outside least..most. All wrap around."""
    cdef index_t i, size = len(keys)
    cdef uint64_t outside = 0
    result = np.empty(size, np.int64)
    cdef const uint64_t* given = <const uint64_t*>items(keys, 8, size)
    cdef uint64_t* out = <uint64_t*>items(result, 8, size)
    with nogil:
        for i in range(size):
            outside |= given[i] - least > most - least
            out[i] = given[i] * factor + offset
    return None if outside else result
