# A call for one time, kept so that it can be made again for another without Python.

# How one of a lane's arrays follows the time.
cpdef enum:
    STAYS, MOVES_WHOLE, MOVES_REAL

cdef struct Mover:
    int kind
    const int64_t* at_zero
    int64_t* keys


cdef bint same_offsets(object given, object kept) except -1:
    """`kept` is a copy, unless it cannot change."""
    cdef index_t i
    kind = type(given)
    if given is kept or kind is not type(kept):
        return given is kept
    if kind is ndarray:
        return (given.dtype == kept.dtype and given.shape == kept.shape
                and given.tobytes() == kept.tobytes())
    try:
        if kind is not list and kind is not tuple:
            return given.equals(kept) if isinstance(given, pd.Index) else given == kept
        if len(given) != len(kept):
            return False
        for i in range(len(kept)):
            a, b = given[i], kept[i]
            if a is not b and (type(a) is not type(b) or a != b):
                return False
        return True
    except (TypeError, ValueError):  # which reading them will explain
        return False


@cython.final
cdef class Shortcut:
    """For times of a `family` and `zone` from `low` to `high`, with these `offsets`.

    `group_names` are the keys of the call's `groups`, if that is a dict.
    The rows lie from `least` to `most` after the time, which may lie `slack` before the clock.
    """
    cdef int family
    cdef object zone, group_names, offsets, low, high, least, most, slack, shape, dtype
    cdef list runs, held
    cdef Mover* movers
    cdef index_t mover_count, rows, size

    def __dealloc__(self):
        free(self.movers)

    def __cinit__(self, tuple form, tuple limits, model):
        """`model` is a result, which the runs must be made for."""
        self.family, self.zone, self.group_names, self.offsets = form
        self.low, self.high, self.least, self.most, self.slack = limits
        self.shape, self.dtype, self.size = model.shape, model.dtype, model.nbytes
        self.rows, self.runs, self.held = len(model) if model.ndim > 1 else 1, [], []

    def add(self, Reader reader not None, Run run not None, list arrays, list kinds, index_t key):
        """`arrays` are those that the run has, for a time of zero. `key` is that of its series."""
        require(run.block_count == 1 and run.blocks.rows == self.rows
                and self.rows * run.blocks.columns * run.blocks.width == self.size, "one result")
        for keys, kind in zip(arrays, kinds):
            if kind != STAYS:
                self.held.append((keys, keys.copy()))
                self.movers = <Mover*>grown(self.movers, self.mover_count, sizeof(Mover))
                self.movers[self.mover_count] = Mover(
                    kind, <const int64_t*>items(self.held[len(self.held) - 1][1], 8, self.rows),
                    <int64_t*>items(keys, 8, self.rows))
                self.mover_count += 1
        self.runs.append((reader, run, key))

    cdef void move_to(self, Stamp stamp) noexcept:
        cdef double real = as_real(stamp.key) if stamp.family == REAL_TIME else stamp.key
        cdef index_t i, row, rows = self.rows
        cdef Mover mover
        for i in range(self.mover_count):
            mover = self.movers[i]
            if mover.kind == MOVES_REAL:
                for row in range(rows):
                    (<double*>mover.keys)[row] = real + (<const double*>mover.at_zero)[row]
            else:
                for row in range(rows):
                    mover.keys[row] = stamp.key + mover.at_zero[row]

    cdef object fill(self, Stamp stamp, object at, tuple labels, object out, Tile* tile):
        """The result, or None if anything is unusual. `at` is the stamp as a moment.

        `labels` has the group for each key.
        """
        cdef Py_buffer view
        cdef Reader reader
        cdef Run run
        if out is None:
            out = empty(self.shape, self.dtype)
        elif not (type(out) is ndarray and out.shape == self.shape and out.dtype == self.dtype
                  and out.flags.carray):
            return None
        PyObject_GetBuffer(out, &view, PyBUF_WRITABLE)
        try:
            self.move_to(stamp)
            for reader, run, key in self.runs:
                run.blocks.data = <char*>view.buf
                first, last = (at + self.least, at + self.most) if reader.rescales else (at, at)
                if reader.fill(run, tile, (labels[key],), first, last, True):
                    return None
        finally:
            PyBuffer_Release(&view)
        return out
