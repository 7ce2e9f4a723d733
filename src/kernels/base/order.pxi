# Finding where times step back.

cdef enum:
    PREFETCH_BYTES = 8192
    RUN_BLOCK = 64
    ORDER_TASK = 1 << 17


cdef bint ascends(const key_t* keys, index_t start, index_t stop) noexcept nogil:
    """Whether keys[start:stop] never steps back. A NaN beside any key counts as a step back."""
    cdef const key_t* k = keys + start
    # Branches that are never taken cost less than vector compares, and need no special CPU.
    while stop - start > 8:
        prefetch(<size_t>k + PREFETCH_BYTES)
        if not (at_most(k[0], k[1]) and at_most(k[1], k[2]) and at_most(k[2], k[3])
                and at_most(k[3], k[4]) and at_most(k[4], k[5]) and at_most(k[5], k[6])
                and at_most(k[6], k[7]) and at_most(k[7], k[8])):
            return False
        k += 8
        start += 8
    while stop - start > 1:
        if not at_most(k[0], k[1]):
            return False
        k += 1
        start += 1
    return True


cdef inline bint all_ascend(Array keys, bint real) noexcept nogil:
    return (ascends(<const double*>keys.data, 0, keys.size) if real
            else ascends(<const int64_t*>keys.data, 0, keys.size))


cdef struct Stretch:
    Array keys
    bint real, failed


cdef class OrderCheck(Work):
    """Several arrays of keys, each cut into stretches that overlap by one."""
    cdef Stretch* stretches

    def __dealloc__(self):
        free(self.stretches)

    cdef index_t add(self, Array keys, bint real) except -1:
        """Queue an array, and return the number of the stretch after its last."""
        cdef index_t start = 0
        while start + 1 < keys.size:
            self.stretches = <Stretch*>grown(self.stretches, self.tasks, sizeof(Stretch))
            self.stretches[self.tasks] = Stretch(
                Array(keys.data + 8 * start, min(ORDER_TASK + 1, keys.size - start), 1, 8), real,
                False)
            self.tasks += 1
            start += ORDER_TASK
        self.cost += keys.size / 2
        return self.tasks

    cdef void run(self, index_t task, void* scratch) noexcept nogil:
        cdef Stretch* own = &self.stretches[task]
        own.failed = not all_ascend(own.keys, own.real)

    cdef bint passed(self, index_t first, index_t stop) noexcept:
        cdef index_t task
        for task in range(first, stop):
            if self.stretches[task].failed:
                return False
        return True


cdef bint has_real_keys(object keys) except -1:
    cdef int kind = key_kind(keys)
    require(kind != WIDE_KEYS, "64-bit keys")
    return kind == REAL_KEYS


def is_ascending(keys, int threads):
    cdef Array found = packed(keys)
    cdef bint real = has_real_keys(keys)
    if found.size <= ORDER_TASK:
        return all_ascend(found, real)
    cdef OrderCheck check = OrderCheck()
    check.add(found, real)
    check.execute(threads)
    return check.passed(0, check.tasks)


cdef index_t cut_runs(const key_t* keys, const int32_t* codes, index_t size,
                      index_t* bounds, index_t most) noexcept nogil:
    cdef index_t row, start, stop = 1, runs = 1
    bounds[0] = 0
    while stop < size:
        start, stop = stop, min(stop + RUN_BLOCK, size)
        if ascends(keys, start - 1, stop) and (
                codes == NULL or memcmp(codes + start - 1, codes + start, 4 * (stop - start)) == 0):
            continue
        for row in range(start, stop):
            if not at_most(keys[row - 1], keys[row]) or (codes and codes[row - 1] != codes[row]):
                if runs == most:
                    return -1
                bounds[runs] = row
                runs += 1
    bounds[runs] = size
    return runs


def find_runs(keys, codes, index_t most):
    """The bounds of the stretches that ascend within one code; None if there are over `most`."""
    cdef Array found = packed(keys)
    cdef const int32_t* groups = <const int32_t*>items(codes, 4, found.size)
    cdef bint real = has_real_keys(keys)
    most = max(min(most, found.size), 1)
    bounds = empty(most + 1, INDEX_DTYPE)
    cdef index_t* cuts = indices(bounds, most + 1)
    cdef index_t runs
    with nogil:
        runs = (cut_runs(<const double*>found.data, groups, found.size, cuts, most) if real
                else cut_runs(<const int64_t*>found.data, groups, found.size, cuts, most))
    return None if runs < 0 else bounds[:runs + 1 if found.size else 1]


def find_stretches(keys, codes, index_t groups):
    """The start and the stop of each group, as two rows, if each is one stretch that ascends."""
    runs = find_runs(keys, codes, groups)
    if runs is None:
        return None
    cdef index_t run, group, count = len(runs) - 1
    cdef const index_t* bounds = indices(runs, count + 1)
    cdef const int32_t* owners = <const int32_t*>items(codes, 4, bounds[count])
    found = zeros(2 * groups, INDEX_DTYPE)
    cdef index_t* starts = indices(found, 2 * groups)
    for run in range(count):
        group = owners[bounds[run]]
        require(0 <= group < groups, "groups that exist")
        if starts[groups + group]:
            return None
        starts[group], starts[groups + group] = bounds[run], bounds[run + 1]
    return found.reshape(2, groups)
