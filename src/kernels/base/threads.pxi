# A pool of native threads that never touch the interpreter. A forked child has
# none of its parent's threads, so it starts a pool of its own.

cdef extern from "pythread.h" nogil:
    ctypedef void* PyThread_type_lock
    PyThread_type_lock PyThread_allocate_lock()
    void PyThread_free_lock(PyThread_type_lock)
    int PyThread_acquire_lock(PyThread_type_lock, int wait)
    void PyThread_release_lock(PyThread_type_lock)
    unsigned long PyThread_start_new_thread(void (*)(void*) noexcept nogil, void*)

cdef enum:
    MAX_HELPERS = 255
    SPINS = 3000  # outlast most waits, yet waste little if the awaited thread shares the core
    COST_BETWEEN_SIGNALS = 1 << 24
    LEAST_SPARE = 1 << 17
    MOST_SPARE = 1 << 21

cdef struct Helper:
    void* pool
    PyThread_type_lock wake
    bint asleep

cdef struct Pool:
    PyThread_type_lock mutex  # guards everything here, and the task counter of `work`
    PyThread_type_lock drained
    void* work
    bint taken, awaited
    int seats, joined, size
    Helper helpers[MAX_HELPERS]

cdef Pool* shared_pool = NULL

# One large scratch is kept for the next call, under the GIL. Freed along with a result of about
# its size, it would make malloc return both to the system, and every call would fault them in.
cdef void* spare_scratch = NULL
cdef index_t spare_bytes = 0


cdef void* take_scratch(index_t size) noexcept:
    global spare_scratch
    cdef void* scratch = spare_scratch
    if scratch == NULL or size != spare_bytes:
        return malloc(size + 1)
    spare_scratch = NULL
    return scratch


cdef void return_scratch(void* scratch, index_t size) noexcept:
    global spare_scratch, spare_bytes
    if LEAST_SPARE <= size <= MOST_SPARE:
        scratch, spare_scratch, spare_bytes = spare_scratch, scratch, size
    free(scratch)


cdef inline void acquire(PyThread_type_lock lock) noexcept nogil:
    cdef int _
    for _ in range(SPINS):
        if PyThread_acquire_lock(lock, False):
            return
    PyThread_acquire_lock(lock, True)


cdef PyThread_type_lock new_lock(bint held) except NULL:
    cdef PyThread_type_lock lock = PyThread_allocate_lock()
    if lock == NULL:
        raise MemoryError()
    if held:
        PyThread_acquire_lock(lock, True)
    return lock


cdef class Work:
    """Independent tasks, which threads claim one at a time."""
    cdef index_t tasks, claimed, scratch_bytes
    cdef Pool* pool
    cdef double cost  # roughly in nanoseconds

    cdef void run(self, index_t task, void* scratch) noexcept nogil:
        pass

    cdef index_t claim(self, Pool* pool) noexcept nogil:
        if pool:
            acquire(pool.mutex)
        cdef index_t task = self.claimed
        self.claimed += 1
        if pool:
            PyThread_release_lock(pool.mutex)
        return task

    cdef bint drain(self, Pool* pool, void* scratch, index_t most) noexcept nogil:
        """Run up to `most` tasks, and tell whether none is left to claim."""
        cdef index_t _, task
        for _ in range(most):
            task = self.claim(pool)
            if task >= self.tasks:
                return True
            self.run(task, scratch)
        return False

    cdef int offer(self, int threads) except -1:
        """Set helpers to work, and return at once. `complete` or `abandon` must follow."""
        self.claimed = 0
        self.pool = recruit(self, min(threads, self.tasks) - 1)
        if self.pool:
            Py_INCREF(self)
        return 0

    cdef int complete(self) except -1:
        cdef void* scratch = take_scratch(self.scratch_bytes)
        cdef index_t burst = 2 + <index_t>(self.tasks * (COST_BETWEEN_SIGNALS / (self.cost + 1e3)))
        cdef bint done = False
        try:
            if scratch == NULL:
                raise MemoryError()
            while not done:
                with nogil:
                    done = self.drain(self.pool, scratch, burst)
                PyErr_CheckSignals()
        finally:
            return_scratch(scratch, self.scratch_bytes)
            self.abandon()
        return 0

    cpdef void abandon(self) noexcept:
        """Start no further task, and wait for those under way."""
        cdef Pool* pool = self.pool
        self.pool = NULL
        if pool and pool == shared_pool:
            with nogil:
                dismiss(pool)
            Py_DECREF(self)

    cdef int execute(self, int threads) except -1:
        self.offer(threads)
        return self.complete()


cdef void serve(void* argument) noexcept nogil:
    cdef Helper* helper = <Helper*>argument
    cdef Pool* pool = <Pool*>helper.pool
    cdef void* work
    cdef void* scratch
    while True:
        PyThread_acquire_lock(helper.wake, True)
        acquire(pool.mutex)
        while pool.seats > 0:
            work = pool.work
            pool.seats -= 1
            pool.joined += 1
            PyThread_release_lock(pool.mutex)
            scratch = malloc((<Work>work).scratch_bytes + 1)
            if scratch:
                (<Work>work).drain(pool, scratch, (<Work>work).tasks)
                free(scratch)
            acquire(pool.mutex)
            pool.seats = 0
            pool.joined -= 1
            if pool.awaited and pool.joined == 0:
                pool.awaited = False
                PyThread_release_lock(pool.drained)
        helper.asleep = True
        PyThread_release_lock(pool.mutex)


cdef Pool* recruit(Work work, int wanted) except? NULL:
    """Offer `work` to helpers. NULL means that the caller works alone."""
    global shared_pool
    if wanted < 1:
        return NULL
    cdef Pool* pool = shared_pool
    cdef Helper* helper
    cdef int i
    if pool == NULL:
        pool = <Pool*>calloc(1, sizeof(Pool))
        if pool == NULL:
            raise MemoryError()
        pool.mutex = new_lock(False)
        pool.drained = new_lock(True)
        shared_pool = pool
    while pool.size < min(wanted, MAX_HELPERS):
        helper = &pool.helpers[pool.size]
        helper[0] = Helper(pool, new_lock(True), True)
        if PyThread_start_new_thread(serve, helper) == <unsigned long>-1:
            PyThread_free_lock(helper.wake)
            break
        pool.size += 1

    acquire(pool.mutex)
    if pool.taken:
        PyThread_release_lock(pool.mutex)
        return NULL
    pool.taken = True
    pool.work = <void*>work
    pool.seats = min(wanted, pool.size)
    for i in range(pool.seats):
        if pool.helpers[i].asleep:
            pool.helpers[i].asleep = False
            PyThread_release_lock(pool.helpers[i].wake)
    PyThread_release_lock(pool.mutex)
    return pool


cdef void dismiss(Pool* pool) noexcept nogil:
    """Wait for the tasks under way, but not for a helper that is still waking."""
    acquire(pool.mutex)
    (<Work>pool.work).claimed = (<Work>pool.work).tasks
    pool.seats = 0
    if pool.joined:
        pool.awaited = True
        PyThread_release_lock(pool.mutex)
        acquire(pool.drained)
        acquire(pool.mutex)
    pool.taken = False
    PyThread_release_lock(pool.mutex)


def forget_threads():
    """Abandon the pool, whose locks a fork may have caught in any state."""
    global shared_pool
    shared_pool = NULL
