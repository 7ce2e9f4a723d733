# A stable counting sort of columns by group code.

cdef void scatter(const bits_t* source, index_t step, const int32_t* codes, index_t start,
                  index_t stop, index_t* cursors, bits_t* out) noexcept nogil:
    cdef index_t row, place
    for row in range(start, stop):
        place = cursors[codes[row]]
        cursors[codes[row]] = place + 1
        out[place] = source[row * step] if source else <bits_t>row


cdef class Partition(Work):
    """Each task is a share of the rows: first to count, then to move."""
    cdef const int32_t* codes
    cdef index_t rows, groups
    cdef index_t* cursors  # per task and group: a count, then a place in the output
    cdef Array source
    cdef char* out

    cdef void run(self, index_t task, void* scratch) noexcept nogil:
        cdef index_t row, share = self.rows // self.tasks + 1
        cdef index_t start = task * share, stop = min(start + share, self.rows)
        cdef index_t* own = <index_t*>scratch  # private, so threads share no cache line
        cdef index_t step = self.source.step
        cdef const char* data = self.source.data
        cdef const int32_t* codes = self.codes
        memcpy(own, self.cursors + task * self.groups, self.scratch_bytes)
        if self.out == NULL:
            for row in range(start, stop):
                expect(0 <= codes[row] < self.groups)
                own[codes[row]] += 1
            memcpy(self.cursors + task * self.groups, own, self.scratch_bytes)
        elif self.source.width == 8:
            scatter(<uint64_t*>data, step, codes, start, stop, own, <uint64_t*>self.out)
        elif self.source.width == 4:
            scatter(<uint32_t*>data, step, codes, start, stop, own, <uint32_t*>self.out)
        elif self.source.width == 2:
            scatter(<uint16_t*>data, step, codes, start, stop, own, <uint16_t*>self.out)
        else:
            scatter(<uint8_t*>data, step, codes, start, stop, own, <uint8_t*>self.out)


def partition(codes, index_t groups, list columns, int threads):
    """Each group's bounds, and the columns in group order. None stands for the row numbers."""
    cdef Partition work = Partition()
    cdef index_t group, task, count, place = 0
    work.rows, work.groups = len(codes), groups
    work.codes = <const int32_t*>items(codes, 4, work.rows)
    work.tasks = max(1, min(threads, work.rows // (4 * groups + 1)))
    work.cost = 2.0 * work.rows
    work.scratch_bytes = groups * sizeof(index_t)
    cursors = np.zeros(work.tasks * groups, np.intp)
    work.cursors = indices(cursors, 0)
    work.execute(threads)

    bounds = np.empty(groups + 1, np.intp)
    cdef index_t* starts = indices(bounds, groups + 1)
    for group in range(groups):
        starts[group] = place
        for task in range(work.tasks):
            count = work.cursors[task * groups + group]
            work.cursors[task * groups + group] = place
            place += count
    starts[groups] = place

    moved = []
    for column in columns:
        if column is None:
            work.source = Array(NULL, work.rows, 0, sizeof(index_t))
        else:
            type_of(column.dtype)
            work.source = strided(column)
            require(work.source.size == work.rows, "a code for each row")
        moved.append(np.empty(work.rows, np.intp if column is None else column.dtype))
        work.out = packed(moved[len(moved) - 1]).data
        work.execute(threads)
    return bounds, moved
