# A stable counting sort of columns by group code, which puts the rows of each group together.
#
#     codes   1  0  1  2  0                     bounds  0, 2, 4, 5
#     column  a  b  c  d  e    is moved to      b  e | a  c | d
#
# Needs: base/arrays.pxi and base/threads.pxi.
# Offers: partition, to Python.

cdef enum:
    CACHED_GROUPS = 1 << 14  # With more groups than this, most writes would miss the cache.
    BAND_BITS = 8  # Above CACHED_GROUPS, a first pass sorts rows into bands of 2 ** this groups.
    # A thread's share of the rows must average this many rows per group. With fewer, threads would
    # write to the same cache lines.
    ROWS_PER_SHARE = 32

cdef struct ColumnMove:
    Array source  # If `source.data` is NULL, `out` receives row numbers instead of values.
    char* out


cdef void scatter(const bits_t* source, index_t step, const int32_t* codes, index_t start,
                  index_t stop, index_t* cursors, bits_t* out) noexcept nogil:
    """Write each row's value to its group's cursor in `out`, and advance that cursor.

    If `source` is NULL, write the row numbers instead.
    """
    cdef index_t row, place
    for row in range(start, stop):
        place = cursors[codes[row]]
        cursors[codes[row]] = place + 1
        out[place] = source[row * step] if source else <bits_t>row


@cython.final
cdef class Partition(Work):
    """A counting sort whose rows are cut into shares, at most one for each thread.

    `partition` executes it twice. First each task counts each group's rows in one share. Then each
    task moves one share of one column.
    """
    cdef const int32_t* codes
    cdef index_t rows, groups, shares
    cdef index_t* cursors  # By share and group, this holds row counts, and later output positions.
    cdef ColumnMove* moves  # This is NULL while the groups are counted.

    def __dealloc__(self):
        free(self.moves)

    cdef void run(self, index_t task, void* scratch) noexcept nogil:
        cdef index_t row, share = task % self.shares, size = self.rows // self.shares + 1
        cdef index_t start = share * size, stop = min(start + size, self.rows)
        # Each task works on a copy of its cursors, so that threads share no cache line.
        cdef index_t* cursors = <index_t*>scratch
        cdef const int32_t* codes = self.codes
        memcpy(cursors, self.cursors + share * self.groups, self.scratch_bytes)
        if self.moves == NULL:
            for row in range(start, stop):
                expect(0 <= codes[row] < self.groups)
                cursors[codes[row]] += 1
            memcpy(self.cursors + share * self.groups, cursors, self.scratch_bytes)
            return
        cdef Array source = self.moves[task // self.shares].source
        cdef char* out = self.moves[task // self.shares].out
        cdef const char* data = source.data
        if source.width == 8:
            scatter(<uint64_t*>data, source.step, codes, start, stop, cursors, <uint64_t*>out)
        elif source.width == 4:
            scatter(<uint32_t*>data, source.step, codes, start, stop, cursors, <uint32_t*>out)
        elif source.width == 2:
            scatter(<uint16_t*>data, source.step, codes, start, stop, cursors, <uint16_t*>out)
        else:
            scatter(<uint8_t*>data, source.step, codes, start, stop, cursors, <uint8_t*>out)

    cdef object place_groups(self):
        """Turn the counts in `cursors` into output positions, and return the groups' bounds."""
        cdef index_t group, share, count, place = 0
        bounds = empty(self.groups + 1, INDEX_DTYPE)
        cdef index_t* starts = indices(bounds, self.groups + 1)
        for group in range(self.groups):
            starts[group] = place
            for share in range(self.shares):
                count = self.cursors[share * self.groups + group]
                self.cursors[share * self.groups + group] = place
                place += count
        starts[self.groups] = place
        return bounds

    cdef list move(self, list columns, int threads):
        """Return copies of the columns in group order."""
        cdef index_t i
        cdef list moved = []
        cdef Array source
        self.moves = <ColumnMove*>zeroed(len(columns) * sizeof(ColumnMove))
        for i, column in enumerate(columns):
            source = Array(NULL, self.rows, 0, sizeof(index_t))
            if column is not None:
                type_of(column.dtype)  # This raises unless the values can be moved as bits.
                source = strided(column)
                require(source.size == self.rows, "a code for each row")
            moved.append(empty(self.rows, INDEX_DTYPE if column is None else column.dtype))
            self.moves[i] = ColumnMove(source, packed(moved[i]).data)
        self.tasks = self.shares * len(columns)
        self.execute(threads)
        return moved


def partition(codes, index_t groups, list columns, int threads):
    """Return the groups' bounds, and copies of the columns stably sorted by group code.

    A None in `columns` gives the original row numbers in that order.
    """
    if groups > CACHED_GROUPS and len(codes) > 16 * CACHED_GROUPS:
        # Two passes that each write to few places at a time beat one that writes all over memory.
        codes, *columns = partition(codes >> BAND_BITS, (groups >> BAND_BITS) + 1,
                                    [codes, *columns], threads)[1]
    cdef Partition work = Partition()
    work.rows, work.groups = len(codes), groups
    work.codes = <const int32_t*>items(codes, 4, work.rows)
    work.tasks = work.shares = max(1, min(threads, work.rows // (ROWS_PER_SHARE * groups + 1)))
    work.cost = 2.0 * work.rows
    work.scratch_bytes = groups * sizeof(index_t)
    cursors = zeros(work.shares * groups, INDEX_DTYPE)
    work.cursors = indices(cursors, 0)
    work.execute(threads)
    bounds = work.place_groups()
    return bounds, work.move(list(columns), threads)  # No other thread can change this copy.
