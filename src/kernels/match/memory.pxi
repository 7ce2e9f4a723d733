# Memory for results. The system clears each fresh page, which takes about as long as filling it,
# so a loop of calls should get the pages of its earlier results again.

cdef extern from "Python.h":
    Py_ssize_t Py_REFCNT(PyObject*)

cdef enum:
    MOST_KEPT = 31 << 20  # glibc returns a larger allocation to the system in any case
    SECONDS_HELD = 1

cdef double bytes_kept = 0


cdef int keep_pages(double size) except -1:
    """Free one untouched allocation as large as all blocks together, once for each new size.

    glibc keeps twice its largest freed allocation. With less, it would return a freed result of
    several blocks to the system.
    """
    global bytes_kept
    if bytes_kept < min(size, MOST_KEPT):
        bytes_kept = min(size, MOST_KEPT)
        empty(<index_t>bytes_kept, FLAG_DTYPE)
    return 0


@cython.final
cdef class LargeBlocks:
    """The memory of recent blocks that are too large for glibc to keep, held for a moment."""
    cdef list held
    cdef bint expiring

    def __cinit__(self):
        self.held = []

    cdef idle(self, index_t size):
        """Memory of about that size that nothing else refers to, if there is any."""
        cdef PyObject* memory
        cdef index_t i
        for i in range(len(self.held)):
            memory = PyList_GetItem(self.held, i)
            if Py_REFCNT(memory) == 1 and size <= len(<object>memory) <= size + size // 16:
                return <object>memory
        return None

    cdef take(self, index_t size, index_t room):
        """An array of `size` bytes. No more than `room` are held."""
        memory = self.idle(size)
        if memory is None:
            self.release_idle()
            memory = empty(size, FLAG_DTYPE)
            if sum(map(len, self.held)) + size <= room and self.will_expire():
                self.held.append(memory)
        return memory[:size]

    cdef int release_idle(self) except -1:
        cdef list used = []
        cdef index_t i
        for i in range(len(self.held)):
            if Py_REFCNT(PyList_GetItem(self.held, i)) > 1:
                used.append(self.held[i])
        self.held = used
        return 0

    cdef bint will_expire(self) except -1:
        """Where the caller has done without threads so far, none is started for this."""
        if shared_pool != NULL and not self.expiring:
            try:
                start_new_thread(self.release, (SECONDS_HELD,))
            except RuntimeError:  # no thread is to be had
                return False
            self.expiring = True
        return self.expiring

    def release(self, seconds=0):
        if seconds:
            sleep(seconds)
        self.expiring = False
        self.held = []


cdef LargeBlocks held_blocks = LargeBlocks()
release_blocks = held_blocks.release
