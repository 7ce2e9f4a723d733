# Programs bound to axes and result blocks, and cut into tasks for the threads.

cdef enum:
    TASK_ROWS = 16 * TILE  # their keys stay in cache from one track to the next
    SMALLEST_TASK = 1 << 14
    LARGEST_TASK = 1 << 20


cdef Block block_of(object array) except *:
    cdef Py_buffer view
    cdef Block block
    cdef Py_UCS4 kind = array.dtype.kind
    block.type = type_of(array)
    require(array.ndim == 2, "result blocks of two dimensions")
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES | PyBUF_WRITABLE)
    block.data, block.width = <char*>view.buf, view.itemsize
    block.columns, block.rows = view.shape[0], view.shape[1]
    block.column_bytes, block.step = view.strides[0], view.strides[1] // view.itemsize
    PyBuffer_Release(&view)
    block.miss = <uint64_t>INT64_MIN if kind in "Mm" else 0
    if kind == "f":
        block.miss = (0x7E00 if block.width == 2 else
                      0x7FC00000 if block.width == 4 else 0x7FF8000000000000ULL)
    return block


cdef bint can_write(const Fill* fill, const Block* block) noexcept:
    if fill.what == VALUE:
        return fill.type == block.type or block.type >= FLOAT32
    if fill.what == NULLS:
        return fill.type == block.type == UINT8
    if fill.what == MISSED:
        return block.type == UINT8
    return block.type == INT64 or (fill.what != ROW and block.type >= FLOAT32)


# A program against an axis.
cdef struct Job:
    Axis axis
    const Track* tracks
    const Fill* fills
    index_t track_count
    int kind
    double cost

cdef struct Task:
    index_t job, first_track, last_track, start, stop
    int faults


cdef class Run(Work):
    """Jobs that fill the same result blocks, each shaped (columns, rows)."""
    cdef Block* blocks
    cdef Job* jobs
    cdef Task* queue
    cdef index_t block_count, job_count
    cdef bint row_major
    cdef list arrays

    def __cinit__(self, list blocks):
        self.arrays = [tuple(blocks)]
        self.scratch_bytes = sizeof(Tile)
        for array in blocks:
            self.blocks = <Block*>grown(self.blocks, self.block_count, sizeof(Block))
            self.blocks[self.block_count] = block_of(array)
            self.row_major |= self.blocks[self.block_count].step > 1
            self.block_count += 1

    def __dealloc__(self):
        free(self.blocks)
        free(self.jobs)
        free(self.queue)

    @property
    def size(self):
        """Roughly the nanoseconds that the jobs take on one thread."""
        return self.cost

    def add(self, Program program not None, keys, pieces, index_t offset):
        """Run `program` for the rows from `offset` on. Copies need no keys or pieces."""
        cdef Job job
        cdef Array times
        cdef const Fill* fill
        cdef const Block* block
        cdef index_t i
        memset(&job, 0, sizeof(Job))
        cdef Axis* axis = &job.axis
        axis.offset, axis.rows = offset, program.tracks[0].size if program.track_count else 0
        if keys is not None:
            times = packed(keys)
            require(key_kind(keys) == program.kind, "one kind of key")
            bounds, groups, order, codes = pieces
            axis.keys, axis.rows, axis.pieces = times.data, times.size, len(bounds) - 1
            axis.bounds = indices(bounds, 1)
            require(axis.bounds[0] == 0 and axis.bounds[axis.pieces] == axis.rows, "whole pieces")
            for i in range(axis.pieces):
                require(axis.bounds[i] < axis.bounds[i + 1], "a row in each piece")
            axis.groups = <const int32_t*>items(groups, 4, axis.pieces)
            axis.order = indices(order, axis.rows)
            axis.codes = <const int32_t*>items(codes, 4, axis.rows)
        for i in range(program.track_count):
            require((program.tracks[i].method == COPY) == (keys is None), "keys to match")
            require(keys is not None or program.tracks[i].size == axis.rows, "equally long copies")
            require(program.tracks[i].codes == NULL or axis.codes != NULL, "the axis' groups")
            job.cost += axis.rows * (8 if SUM <= program.tracks[i].method < COPY else 1)
            job.cost += program.tracks[i].size if program.tracks[i].codes else 0
        for i in range(program.fill_count):
            fill = &program.fills[i]
            require(0 <= fill.block < self.block_count, "a block for each fill")
            block = &self.blocks[fill.block]
            require(0 <= fill.column < block.columns and 0 <= offset <= block.rows - axis.rows
                    and can_write(fill, block), "a block that fits each fill")
        job.tracks, job.track_count = program.tracks, program.track_count
        job.fills, job.kind = program.fills, program.kind
        job.cost += (0.5 * axis.rows * program.fill_count + 0.3 * program.unchecked_samples
                     + 50.0 * axis.pieces * program.track_count)
        self.arrays.append((program, keys, pieces))
        self.jobs = <Job*>grown(self.jobs, self.job_count, sizeof(Job))
        self.jobs[self.job_count] = job
        self.job_count += 1
        self.cost += job.cost

    cdef int divide(self, index_t number, double task_cost, int threads) except -1:
        """Queue one job's tasks. They start on tile boundaries, whatever the thread count."""
        cdef const Job* job = &self.jobs[number]
        cdef index_t first, start = 0, total = job.axis.rows
        cdef index_t rows = TASK_ROWS, tracks = job.track_count
        if self.row_major:
            rows = TILE  # all columns of a tile are written while its rows are in cache
        elif job.axis.codes or job.axis.order:
            # Each such task replays earlier samples, or scatters over whole columns.
            rows = (total // ((threads + tracks - 1) // tracks) // TILE + 1) * TILE
            tracks = 1
        else:
            tracks = max(1, <index_t>(tracks * task_cost / (job.cost + 1) * max(1, total // rows)))
        while start < max(total, 1):
            first = 0
            while first < job.track_count:
                self.queue = <Task*>grown(self.queue, self.tasks, sizeof(Task))
                self.queue[self.tasks] = Task(number, first, min(first + tracks, job.track_count),
                                              start, min(start + rows, total), 0)
                self.tasks += 1
                first += tracks
            start += rows
        return 0

    cdef void run(self, index_t number, void* scratch) noexcept nogil:
        cdef Task* task = &self.queue[number]
        cdef const Job* job = &self.jobs[task.job]
        cdef Walk walk = Walk(NULL, NULL, &job.axis, self.blocks, <Tile*>scratch,
                              task.start, task.stop, 0)
        cdef const Track* tracks
        cdef index_t count, i = task.first_track
        while i < task.last_track:
            tracks, count = job.tracks + i, min(task.last_track - i, TRACKS_AT_ONCE)
            if tracks.method == COPY:
                walk.track, walk.fills, count = tracks, job.fills + tracks.first_fill, 1
                if tracks.rows:
                    take_columns(&walk)
                else:
                    copy_columns(&walk)
            elif job.kind == WHOLE_KEYS:
                walk_tracks(<const int64_t*>job.axis.keys, &walk, tracks, count, job.fills)
            elif job.kind == REAL_KEYS:
                walk_tracks(<const double*>job.axis.keys, &walk, tracks, count, job.fills)
            else:
                walk_tracks(<const Wide*>job.axis.keys, &walk, tracks, count, job.fills)
            i += count
        task.faults = walk.faults

    def start(self, int threads):
        """Begin on the other threads. `finish` or `abandon` must follow, and no `add`."""
        cdef double task_cost = min(max(self.cost / (16 * threads), SMALLEST_TASK), LARGEST_TASK)
        cdef index_t i
        for i in range(self.job_count):
            if self.jobs[i].track_count:
                self.divide(i, task_cost, threads)
        self.offer(threads)

    def finish(self):
        """Do what is left, and return the faults that were found as bit flags."""
        cdef index_t i
        cdef int faults = 0
        self.complete()
        for i in range(self.tasks):
            faults |= self.queue[i].faults
        if faults & OUT_OF_MEMORY:
            raise MemoryError()
        return faults
