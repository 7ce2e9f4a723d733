# The two folds that `known_at` needs. They read no values, so they belong to no method.
#
# Needs: track.pxi.
# Offers: the three parts of the folds Seen and Knowledge, for methods/index.pxi.

# How many samples of a stretch a row can see, with the first and the last of them, or -1.
cdef struct Seen:
    index_t count, first, last


cdef inline Seen seen_of_none() noexcept nogil:
    return Seen(0, -1, -1)


cdef inline Seen seen_of_one(index_t sample) noexcept nogil:
    return Seen(1, sample, sample)


cdef inline Seen join_seen(Seen earlier, Seen later) noexcept nogil:
    return Seen(earlier.count + later.count, earlier.first if earlier.count else later.first,
                later.last if later.count else earlier.last)


cdef inline Knowledge knowledge_of_none() noexcept nogil:
    return Knowledge(INT64_MAX, INT64_MIN)


cdef inline Knowledge knowledge_of_one(const Track* track, index_t sample) noexcept nogil:
    return Knowledge(track.known[sample], track.replaced[sample] if track.replaced else INT64_MAX)


cdef inline Knowledge join_knowledge(Knowledge earlier, Knowledge later) noexcept nogil:
    return Knowledge(min(earlier.earliest, later.earliest), max(earlier.latest, later.latest))
