# A lock whose state the GIL guards, so that it costs next to nothing unless a thread must wait.

cdef extern from "pythread.h":
    unsigned long PyThread_get_thread_ident()


@cython.final
cdef class Lock:
    """It goes straight to a waiting thread, so that none starves."""
    cdef PyThread_type_lock turn  # released to hand it over
    cdef index_t users  # its owner, and those that wait
    cdef unsigned long owner

    def __cinit__(self):
        self.turn = new_lock(True)

    def __dealloc__(self):
        if self.turn:
            PyThread_free_lock(self.turn)

    cdef inline int take(self) except -1:
        cdef unsigned long thread = PyThread_get_thread_ident()
        if self.users and self.owner == thread:  # a signal handler, say
            raise RuntimeError("a live Aligner cannot be used from within one of its own calls")
        self.users += 1
        if self.users > 1:
            with nogil:
                PyThread_acquire_lock(self.turn, True)
        self.owner = thread
        return 0

    cdef inline void give(self) noexcept:
        self.owner = 0
        self.users -= 1
        if self.users:
            PyThread_release_lock(self.turn)

    def reset(self):
        """Free it in a forked child, which has none of the threads that were waiting for it."""
        self.turn, self.users, self.owner = new_lock(True), 0, 0

    def __enter__(self):
        self.take()

    def __exit__(self, *error):
        self.give()
