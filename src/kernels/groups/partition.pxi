# A stable counting sort of columns by group code.

cdef enum:
    CACHED_GROUPS = 1 << 14  # with more, the next place of a group is seldom in cache
    BAND_BITS = 8
    ROWS_PER_SHARE = 32  # of a group; with fewer, threads would write to the same cache lines


cdef void scatter(const bits_t* source, index_t step, const int32_t* codes, index_t start,
                  index_t stop, index_t* cursors, bits_t* out) noexcept nogil:
    cdef index_t row, place
    for row in range(start, stop):
        place = cursors[codes[row]]
        cursors[codes[row]] = place + 1
        out[place] = source[row * step] if source else <bits_t>row


cdef class Partition(Work):
    """The rows are cut into shares. A task first counts one share, then moves a column of one."""
    cdef const int32_t* codes
    cdef index_t rows, groups, shares
    cdef index_t* cursors  # per share and group: a count, then a place in the output
    cdef Array* columns  # each source, followed by its output; NULL while counting

    def __dealloc__(self):
        free(self.columns)

    cdef void run(self, index_t task, void* scratch) noexcept nogil:
        cdef index_t row, share = task % self.shares, size = self.rows // self.shares + 1
        cdef index_t start = share * size, stop = min(start + size, self.rows)
        cdef index_t* own = <index_t*>scratch  # private, so threads share no cache line
        cdef const int32_t* codes = self.codes
        memcpy(own, self.cursors + share * self.groups, self.scratch_bytes)
        if self.columns == NULL:
            for row in range(start, stop):
                expect(0 <= codes[row] < self.groups)
                own[codes[row]] += 1
            memcpy(self.cursors + share * self.groups, own, self.scratch_bytes)
            return
        cdef Array source = self.columns[2 * (task // self.shares)]
        cdef char* out = self.columns[2 * (task // self.shares) + 1].data
        cdef const char* data = source.data
        if source.width == 8:
            scatter(<uint64_t*>data, source.step, codes, start, stop, own, <uint64_t*>out)
        elif source.width == 4:
            scatter(<uint32_t*>data, source.step, codes, start, stop, own, <uint32_t*>out)
        elif source.width == 2:
            scatter(<uint16_t*>data, source.step, codes, start, stop, own, <uint16_t*>out)
        else:
            scatter(<uint8_t*>data, source.step, codes, start, stop, own, <uint8_t*>out)


def partition(codes, index_t groups, list columns, int threads):
    """Each group's bounds, and the columns in group order. None stands for the row numbers."""
    if groups > CACHED_GROUPS and len(codes) > 16 * CACHED_GROUPS:
        # Two passes that each write to few places at a time are faster than one that does not.
        codes, *columns = partition(codes >> BAND_BITS, (groups >> BAND_BITS) + 1,
                                    [codes, *columns], threads)[1]
    cdef Partition work = Partition()
    cdef index_t i, group, share, count, place = 0
    work.rows, work.groups = len(codes), groups
    work.codes = <const int32_t*>items(codes, 4, work.rows)
    work.tasks = work.shares = max(1, min(threads, work.rows // (ROWS_PER_SHARE * groups + 1)))
    work.cost = 2.0 * work.rows
    work.scratch_bytes = groups * sizeof(index_t)
    cursors = zeros(work.shares * groups, INDEX_DTYPE)
    work.cursors = indices(cursors, 0)
    work.execute(threads)

    bounds = empty(groups + 1, INDEX_DTYPE)
    cdef index_t* starts = indices(bounds, groups + 1)
    for group in range(groups):
        starts[group] = place
        for share in range(work.shares):
            count = work.cursors[share * groups + group]
            work.cursors[share * groups + group] = place
            place += count
    starts[groups] = place

    moved, columns = [], list(columns)
    work.columns = <Array*>zeroed(2 * len(columns) * sizeof(Array))
    for i, column in enumerate(columns):
        work.columns[2 * i] = Array(NULL, work.rows, 0, sizeof(index_t))
        if column is not None:
            type_of(column.dtype)
            work.columns[2 * i] = strided(column)
            require(work.columns[2 * i].size == work.rows, "a code for each row")
        moved.append(empty(work.rows, INDEX_DTYPE if column is None else column.dtype))
        work.columns[2 * i + 1] = packed(moved[i])
    work.tasks = work.shares * len(columns)
    work.execute(threads)
    return bounds, moved
