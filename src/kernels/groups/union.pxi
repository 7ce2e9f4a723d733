# The distinct times of many sorted series: a K-way merge, as a tournament of pairs.

cdef struct Stretches:
    const void* keys
    index_t* starts
    index_t* stops
    index_t size  # of the keys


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


cdef void merge_groups(const Stretches* a, const Stretches* b, index_t groups, const index_t* order,
                       key_t* out, Stretches* merged) noexcept nogil:
    cdef const key_t* a_keys = <const key_t*>a.keys
    cdef const key_t* b_keys = <const key_t*>b.keys
    cdef index_t place, group, count = 0
    for place in range(groups):
        group, merged.starts[place] = order[place] if order else place, count
        count += merge_distinct(a_keys + a.starts[group], a_keys + a.stops[group],
                                b_keys + b.starts[group], b_keys + b.stops[group], out + count)
        merged.stops[place] = count
    merged.size = count


cdef class Round(Work):
    """Task i merges sides 2i and 2i + 1, with its groups in `order` if there is one."""
    cdef Stretches* sides
    cdef Stretches* merged
    cdef const index_t* order
    cdef index_t groups
    cdef bint real

    cdef void run(self, index_t task, void* scratch) noexcept nogil:
        cdef Stretches* a = self.sides + 2 * task
        cdef Stretches* out = self.merged + task
        if self.real:
            merge_groups(a, a + 1, self.groups, self.order, <double*>out.keys, out)
        else:
            merge_groups(a, a + 1, self.groups, self.order, <int64_t*>out.keys, out)

    cdef tuple play(self, index_t pairs, object dtype, int threads):
        """The arrays that hold the keys of all results, and their starts and stops."""
        cdef index_t i, size = 0
        for i in range(2 * pairs):
            size += self.sides[i].size
        # One spare key for each group: input changed by another thread may add one.
        keys = empty(size + pairs * self.groups, dtype)
        bounds = empty(2 * pairs * self.groups, INDEX_DTYPE)
        cdef uint64_t* room = <uint64_t*>items(keys, 8, 0)
        cdef index_t* starts = indices(bounds, 0)
        for i in range(pairs):
            self.merged[i] = Stretches(room, starts, starts + self.groups, 0)
            room += self.sides[2 * i].size + self.sides[2 * i + 1].size + self.groups
            starts += 2 * self.groups
        self.tasks, self.cost = pairs, 3.0 * size
        self.execute(threads)
        return keys, bounds


def merge_all(list samples, order, int threads):
    """The distinct keys of some SearchOrder, and how many each group has.

    The groups come in their `order`, which must not repeat one. Without it, all are one group.
    """
    cdef Round work = Round()
    cdef SearchOrder own = samples[0]
    cdef index_t i, pairs, zero = 0, count = max(len(samples), 2)  # one still has repeats to lose
    storage = empty(2 * count * sizeof(Stretches) // 8, INDEX_DTYPE)
    work.sides = <Stretches*>indices(storage, 0)
    work.merged = work.sides + count
    work.groups, work.real = 1 if order is None else own.groups, own.kind == REAL_KEYS
    dtype, held = own.keys.dtype, []
    for i in range(count):
        own = samples[i % len(samples)]
        require(own.kind == (REAL_KEYS if work.real else WHOLE_KEYS), "one kind of 64-bit key")
        work.sides[i] = Stretches(own.times.data, &zero, &own.times.size, own.times.size)
        if order is not None:
            require(own.starts is not None and own.stops is not None, "a stretch for each group")
            work.sides[i].starts = indices(own.starts, work.groups)
            work.sides[i].stops = indices(own.stops, work.groups)
    while count > 2:
        pairs = count // 2
        arrays = work.play(pairs, dtype, threads)
        # An odd one out waits in the arrays of an earlier round.
        held = [*held, arrays] if count % 2 else [arrays]
        work.merged[pairs] = work.sides[count - 1]
        count -= pairs
        memcpy(work.sides, work.merged, count * sizeof(Stretches))
    if order is not None:
        work.order = indices(order, 0)
        for i in range(len(order)):
            require(0 <= work.order[i] < work.groups, "groups that exist")
        work.groups = len(order)
    keys, bounds = work.play(1, dtype, threads)
    return keys[:work.merged.size], bounds[work.groups:] - bounds[:work.groups]
