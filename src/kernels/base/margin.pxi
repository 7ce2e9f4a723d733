# How far a sample may lie from a computed float time and still be on it.

cdef struct MarginTerms:
    double shift  # added to the time
    double size  # of the durations that make up the shift, whose rounding counts too
    double least
    double share  # the relative rounding of times that came as narrow floats

cdef double LAST_PLACE = 2.0 ** -52
# From here on lie epoch seconds, whose microseconds are only four last places apart.
cdef double EPOCH_SECONDS = 2.0 ** 30


cdef inline double margin_at(MarginTerms margin, double time) noexcept nogil:
    cdef double power, size = fabs(time) + margin.size
    cdef uint64_t bits
    memcpy(&bits, &size, 8)
    bits &= 0x7FF0000000000000ULL
    memcpy(&power, &bits, 8)
    power *= LAST_PLACE * (4 if size < EPOCH_SECONDS else 2)
    return max(margin.least, power + margin.share * size) if size < INFINITY else 0


cdef inline double rounded_time(MarginTerms margin, double time, int side) noexcept nogil:
    """The shifted time for side 0, and the lower or upper end of its margin for -1 or 1."""
    return (time + margin.shift) + side * margin_at(margin, time)


cdef inline double rounded_after(MarginTerms margin, double time, double shift, int side) noexcept nogil:
    """`rounded_time` for a time that has a shift of its own in it already."""
    return (time + margin.shift) + side * margin_at(margin, fabs(time - shift) + fabs(shift))


cdef MarginTerms margin_of(object margin) except *:
    return MarginTerms(margin.shift, margin.size, margin.least, margin.share)


def margin_width(double time, margin):
    return margin_at(margin_of(margin), time)


def rounded_times(times, margin, int side, shifts=None):
    """`rounded_time` for each of an array, or `rounded_after` if they have `shifts`."""
    cdef index_t i, size = len(times)
    cdef MarginTerms own = margin_of(margin)
    moved = np.empty(size, np.float64)
    cdef const double* given = <const double*>items(times, 8, size)
    cdef double* out = <double*>items(moved, 8, size)
    cdef const double* each = <const double*>items(shifts, 8, size)
    for i in range(size):
        out[i] = (rounded_after(own, given[i], each[i], side) if each
                  else rounded_time(own, given[i], side))
    return moved
