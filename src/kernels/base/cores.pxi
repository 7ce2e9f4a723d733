# After a busy spell, Linux may keep waking a helper on its caller's core while another is idle.
# A helper that finds itself there moves on. Without these system calls, it stays.

cdef enum:
    MASK_WORDS = 16

ctypedef int (*CoreCall)() noexcept nogil
ctypedef int (*MaskCall)(int thread, size_t size, uint64_t* mask) noexcept nogil

cdef CoreCall get_core = NULL
cdef MaskCall get_mask = NULL
cdef MaskCall set_mask = NULL


def use_scheduler(size_t sched_getcpu, size_t sched_getaffinity, size_t sched_setaffinity):
    """The addresses of those functions in the C library."""
    global get_core, get_mask, set_mask
    get_mask, set_mask = <MaskCall>sched_getaffinity, <MaskCall>sched_setaffinity
    get_core = <CoreCall>sched_getcpu


cdef inline int current_core() noexcept nogil:
    return get_core() if get_core else -1


cdef void leave_core(int core) noexcept nogil:
    """Move this thread if it is on that core and may use another. Its mask ends as it was."""
    cdef uint64_t allowed[MASK_WORDS]
    cdef uint64_t others[MASK_WORDS]
    if 0 <= core < 64 * MASK_WORDS and current_core() == core and (
            get_mask(0, sizeof(allowed), allowed) == 0):
        memcpy(others, allowed, sizeof(allowed))
        others[core >> 6] &= ~(1ULL << (core & 63))
        if set_mask(0, sizeof(others), others) == 0:
            set_mask(0, sizeof(allowed), allowed)
