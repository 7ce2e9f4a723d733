# Pointers into NumPy arrays. Whoever keeps a pointer also keeps the array.

cdef extern from *:
    const bint TIMEWEFT_CHECKED

cdef extern from "intrinsics.h" nogil:
    void prefetch "timeweft_prefetch"(size_t address)
    void prefetch_near "timeweft_prefetch_near"(size_t address)  # into the first cache

ctypedef Py_ssize_t index_t

# Bit patterns, for moving values whose meaning does not matter.
ctypedef fused bits_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef fused real_t:
    float
    double

cdef enum:
    INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, FLOAT32, FLOAT64

cdef index_t[10] WIDTHS = [1, 2, 4, 8, 1, 2, 4, 8, 4, 8]


cdef inline bint is_float(int type) noexcept nogil:
    return type == FLOAT32 or type == FLOAT64


cdef struct Array:
    char* data
    index_t size
    index_t step  # in items
    index_t width

cdef Array NO_ARRAY = Array(NULL, 0, 0, 0)


cdef inline void expect(bint invariant) noexcept nogil:
    if TIMEWEFT_CHECKED and not invariant:
        abort()


cdef inline int require(bint condition, str what) except -1:
    if not condition:
        raise ValueError(f"timeweft's kernels need {what}")
    return 0


cdef int describe(object array, Array* found, index_t row=-1) except -1:
    """Fill in `found` for a row of an array, or without `row` for an array of one dimension.

    Returns its dimensions, or 0 if it has no such row or its items are not aligned.
    """
    cdef Py_buffer view
    cdef index_t stride
    # Not asking for the format lets datetime64 and object arrays through.
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef int dimensions = view.ndim
    cdef bint usable = view.itemsize > 0 and (
        row <= 0 if dimensions == 1 else dimensions == 2 and 0 <= row < view.shape[0])
    if usable:
        stride = view.strides[view.ndim - 1]
        found[0] = Array(<char*>view.buf + max(row, 0) * view.strides[0], view.shape[view.ndim - 1],
                         stride // view.itemsize, view.itemsize)
        if found.size < 2:
            found.step = 1
        usable = found.size == 0 or (<size_t>found.data % min(view.itemsize, 8) == 0 and (
            found.size == 1 or stride % view.itemsize == 0))
    PyBuffer_Release(&view)
    return dimensions if usable else 0


cdef Array strided(object array) except *:
    cdef Array found = NO_ARRAY
    require(describe(array, &found), "an aligned array of one dimension")
    return found


cdef Array packed(object array) except *:
    cdef Array found = strided(array)
    require(found.step == 1, "a contiguous array")
    return found


cdef void* items(object array, index_t width, index_t size) except? NULL:
    """The start of an optional contiguous array of at least `size` items."""
    if array is None:
        return NULL
    cdef Array found = packed(array)
    require(found.width == width and found.size >= size, "another array type or length")
    return found.data


cdef inline index_t* indices(object array, index_t size) except? NULL:
    return <index_t*>items(array, sizeof(index_t), size)


cdef uint8_t bits_set_in(Array flags) noexcept nogil:
    """Every bit that any of some bytes has."""
    cdef index_t i
    cdef uint8_t bits = 0
    if flags.step == 1:  # This loop compiles to vector instructions.
        for i in range(flags.size):
            bits |= flags.data[i]
    else:
        for i in range(flags.size):
            bits |= flags.data[i * flags.step]
    return bits


cdef int type_for(Py_UCS4 kind, index_t width) except -1:
    require(width in (1, 2, 4, 8) and kind in "biufMm", "fixed-width values")
    cdef int doublings = (width > 1) + (width > 2) + (width > 4)
    if kind == "f" and width >= 4:
        return FLOAT32 if width == 4 else FLOAT64
    return (INT8 if kind in "iMm" else UINT8) + doublings


cdef inline int type_of(object dtype) except -1:
    return type_for(dtype.kind, dtype.itemsize)


cdef uint64_t miss_bits(Py_UCS4 kind, index_t width) noexcept:
    if kind == "f":
        return 0x7E00 if width == 2 else 0x7FC00000 if width == 4 else 0x7FF8000000000000ULL
    return <uint64_t>INT64_MIN if kind in "Mm" else 0


# Result columns of one type.
cdef struct Block:
    char* data
    index_t columns, rows, column_bytes, step, width
    int type
    uint64_t miss  # the bits of a miss


cdef Block block_of(object array) except *:
    cdef Py_buffer view
    cdef Block block
    cdef Py_UCS4 kind = array.dtype.kind
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES | PyBUF_WRITABLE)
    try:
        require(view.ndim == 2, "result blocks of two dimensions")
        block.type, block.miss = type_for(kind, view.itemsize), miss_bits(kind, view.itemsize)
        block.data, block.width = <char*>view.buf, view.itemsize
        block.columns, block.rows = view.shape[0], view.shape[1]
        block.column_bytes, block.step = view.strides[0], view.strides[1] // view.itemsize
    finally:
        PyBuffer_Release(&view)
    return block


cdef void* resized(void* memory, index_t size) except NULL:
    memory = realloc(memory, size)
    if memory == NULL:
        raise MemoryError()
    return memory


cdef inline void* allocated(index_t size) except NULL:
    """Unlike `zeroed`, it is served from glibc's fastest cache."""
    return resized(NULL, size + 1)


cdef void* grown(void* memory, index_t used, index_t width) except NULL:
    """`memory` with room for one more item. It doubles when `used` is a power of two."""
    return resized(memory, max(2 * used, 1) * width) if used & (used - 1) == 0 else memory


cdef void* zeroed(index_t size) except NULL:
    cdef void* memory = calloc(size + 1, 1)
    if memory == NULL:
        raise MemoryError()
    return memory
