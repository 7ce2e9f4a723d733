# The distinct times of many sorted series: a K-way merge, as a tournament of pairs.

cdef struct Stretches:
    const void* keys
    index_t* starts
    index_t* stops


cdef index_t merge_distinct(const key_t* a, const key_t* a_end, const key_t* b,
                            const key_t* b_end, key_t* out) noexcept nogil:
    cdef index_t from_a, count = 0
    cdef key_t key, last
    if a == a_end and b == b_end:
        return 0
    last = a[0] if b == b_end or (a < a_end and at_most(a[0], b[0])) else b[0]
    while a < a_end and b < b_end:
        from_a = at_most(a[0], b[0])
        key = a[0] if from_a else b[0]
        a += from_a
        b += 1 - from_a
        out[count] = last
        count += not at_most(key, last)
        last = key
    if a == a_end:
        a, a_end = b, b_end
    while a < a_end:
        key = a[0]
        a += 1
        out[count] = last
        count += not at_most(key, last)
        last = key
    out[count] = last
    return count + 1


cdef void merge_groups(const Stretches* a, const Stretches* b, index_t groups, key_t* out,
                       Stretches* merged) noexcept nogil:
    cdef const key_t* a_keys = <const key_t*>a.keys
    cdef const key_t* b_keys = <const key_t*>b.keys
    cdef index_t group, count = 0
    for group in range(groups):
        merged.starts[group] = count
        count += merge_distinct(a_keys + a.starts[group], a_keys + a.stops[group],
                                b_keys + b.starts[group], b_keys + b.stops[group], out + count)
        merged.stops[group] = count


cdef class Round(Work):
    cdef Stretches* sides  # three per task: two to merge, and their result
    cdef index_t groups
    cdef bint real

    cdef void run(self, index_t task, void* scratch) noexcept nogil:
        cdef Stretches* sides = self.sides + 3 * task
        if self.real:
            merge_groups(sides, sides + 1, self.groups, <double*>sides[2].keys, sides + 2)
        else:
            merge_groups(sides, sides + 1, self.groups, <int64_t*>sides[2].keys, sides + 2)


def merge_pairs(list pairs, int threads):
    """Merge each pair of (keys, starts, stops), group by group, into one such triple."""
    cdef Round work = Round()
    cdef index_t side = 0
    storage = empty(3 * len(pairs) * sizeof(Stretches), np.uint8)
    work.sides = <Stretches*>items(storage, 1, 0)
    work.tasks = len(pairs)
    work.groups = len(pairs[0][0][1])
    work.real = has_real_keys(pairs[0][0][0])
    results = []
    for a, b in pairs:
        # One spare key: input changed by another thread may add one to a group.
        size = len(a[0]) + len(b[0]) + work.groups
        results.append((empty(size, a[0].dtype), empty(work.groups, INDEX_DTYPE),
                        empty(work.groups, INDEX_DTYPE)))
        work.cost += 3 * size
        for keys, starts, stops in (a, b, results[len(results) - 1]):
            work.sides[side] = Stretches(items(keys, 8, 0), indices(starts, work.groups),
                                         indices(stops, work.groups))
            side += 1
    work.execute(threads)
    return [(keys[:stops.item(-1) if work.groups else 0], starts, stops)
            for keys, starts, stops in results]
