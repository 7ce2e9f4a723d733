# What can be folded over samples. Each fold has a result for no samples, one for a single
# sample, and a way to join the results of two stretches, the earlier one first.

cdef struct Total:
    double sum, error

cdef struct WholeTotal:
    int64_t high
    uint64_t low

# Ranked as integers, since compilers turn a choice between floats into a branch.
cdef struct Least:
    uint64_t rank
    index_t position

# The mean is kept as an offset from one of the values, so their size costs no precision.
cdef struct Spread:
    double count, origin, offset, squares

# Values weighed by how long each lasts, up to the last of the samples.
cdef struct Held:
    double sum, weight
    index_t first, last

cdef struct Seen:
    index_t count, first, last

ctypedef fused fold_t:
    Total
    WholeTotal
    Least
    Spread
    Held
    Seen
    Knowledge

cdef struct Angle:
    double value

ctypedef fused value_t:
    float
    double
    int64_t
    Angle

cdef struct Folding:
    const Track* track
    index_t step
    const void* summary
    uint64_t reversal  # all ones turns the least into the greatest
    bint has_signs  # whether integers can be negative
    double low, radians, phase  # an angle counts as cos((value - low) * radians - phase)


cdef inline double value_at(const value_t* values, const Folding* how, index_t i) noexcept nogil:
    if value_t is Angle:
        return cos((values[i * how.step].value - how.low) * how.radians - how.phase)
    else:
        return values[i * how.step]


cdef inline double between(const Track* track, const void* ends, index_t first,
                           index_t last) noexcept nogil:
    """From the time of sample `first` to ends[last]."""
    if track.kind == WHOLE_KEYS:
        return gap((<const int64_t*>track.times)[first], (<const int64_t*>ends)[last])
    if track.kind == REAL_KEYS:
        return gap((<const double*>track.times)[first], (<const double*>ends)[last])
    return gap((<const Wide*>track.times)[first], (<const Wide*>ends)[last])


cdef inline double lifetime(const Track* track, index_t sample) noexcept nogil:
    if track.expiries:
        return between(track, track.expiries, sample, sample)
    return track.hold.reach.real


cdef inline Held weighed(Held held, double value, double weight) noexcept nogil:
    if weight > 0 and not isnan(value):
        held.sum += value * weight
        held.weight += weight
    return held


cdef inline fold_t nothing(const fold_t* kind) noexcept nogil:
    if fold_t is Total:
        return Total(0, 0)
    elif fold_t is WholeTotal:
        return WholeTotal(0, 0)
    elif fold_t is Least:
        return Least(UINT64_MAX, -1)
    elif fold_t is Spread:
        return Spread(0, 0, 0, 0)
    elif fold_t is Held:
        return Held(0, 0, -1, -1)
    elif fold_t is Seen:
        return Seen(0, -1, -1)
    else:
        return Knowledge(INT64_MAX, INT64_MIN)


cdef inline fold_t leaf(const fold_t* kind, const value_t* values, const Folding* how,
                        index_t i) noexcept nogil:
    cdef int64_t whole
    if fold_t is Total:
        return Total(value_at(values, how, i), -0.0)  # adding -0.0 compiles to nothing
    elif fold_t is WholeTotal:
        whole = (<const int64_t*>values)[i * how.step]
        return WholeTotal(-(how.has_signs & (whole < 0)), whole)
    elif fold_t is Least:
        return Least(ordered_bits(value_at(values, how, i)) ^ how.reversal, i)
    elif fold_t is Spread:
        return Spread(1, value_at(values, how, i), 0, -0.0)
    elif fold_t is Held:
        return Held(0, 0, i, i)
    elif fold_t is Seen:
        return Seen(1, i, i)
    else:
        return Knowledge(how.track.known[i],
                         how.track.replaced[i] if how.track.replaced else INT64_MAX)


cdef inline fold_t join(fold_t a, fold_t b, const value_t* values,
                        const Folding* how) noexcept nogil:
    cdef double total, share, origin, step
    cdef bint later
    if fold_t is Total:
        # Keeping the rounding error makes the order of additions all but irrelevant.
        total = a.sum + b.sum
        share = total - a.sum
        return Total(total, a.error + (b.error + ((a.sum - (total - share)) + (b.sum - share))))
    elif fold_t is WholeTotal:
        return WholeTotal(a.high + b.high + (a.low + b.low < a.low), a.low + b.low)
    elif fold_t is Least:
        later = b.rank < a.rank
        return Least(b.rank if later else a.rank, b.position if later else a.position)
    elif fold_t is Spread:
        if a.count == 0 or b.count == 0:
            return a if a.count else b
        total = a.count + b.count
        share, origin = b.count / total, a.origin
        step = ((b.origin - origin) + b.offset) - a.offset
        return Spread(total, origin, a.offset + step * share,
                      a.squares + (b.squares + step * step * (a.count * share)))
    elif fold_t is Held:
        if a.last < 0 or b.last < 0:
            return b if a.last < 0 else a
        return weighed(Held(a.sum + b.sum, a.weight + b.weight, a.first, b.last),
                       value_at(values, how, a.last),
                       min(between(how.track, how.track.times, a.last, b.first),
                           lifetime(how.track, a.last)))
    elif fold_t is Seen:
        return Seen(a.count + b.count, a.first if a.count else b.first,
                    b.last if b.count else a.last)
    else:
        return Knowledge(min(a.earliest, b.earliest), max(a.latest, b.latest))
