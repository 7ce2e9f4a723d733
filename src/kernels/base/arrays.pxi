# Raw views of NumPy arrays, the types of their values, and checked allocation.
#
# An `Array` or a `Block` holds no reference. Whoever keeps one must also keep the NumPy array.
#
# Needs: intrinsics.h.
# Offers: index_t, bits_t, real_t, the value types (INT8 to FLOAT64) with WIDTHS, is_float, type_of
#     and miss_bits; Array with describe, strided, packed, items, indices and bits_set_in; Block
#     with block_of; expect and require; prefetch and prefetch_near; resized, allocated, grown and
#     zeroed.

cdef extern from *:
    const bint TIMEWEFT_CHECKED  # setup.py sets this for the build that has the sanitizers.

cdef extern from "intrinsics.h" nogil:
    void prefetch "timeweft_prefetch"(size_t address)
    void prefetch_near "timeweft_prefetch_near"(size_t address)  # This prefetches into L1.

ctypedef Py_ssize_t index_t

# Code that only moves values treats them as bit patterns of one of these widths.
ctypedef fused bits_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef fused real_t:
    float
    double

# These are the types of values. WIDTHS has the size of each in bytes.
cdef enum:
    INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, FLOAT32, FLOAT64

cdef index_t[10] WIDTHS = [1, 2, 4, 8, 1, 2, 4, 8, 4, 8]


cdef inline bint is_float(int type) noexcept nogil:
    return type == FLOAT32 or type == FLOAT64


# An Array is a view of a one-dimensional array.
cdef struct Array:
    char* data
    index_t size  # This is the number of items.
    index_t step  # Neighbours lie this many items apart, so 1 means contiguous.
    index_t width  # This is the size of an item in bytes.

cdef Array NO_ARRAY = Array(NULL, 0, 0, 0)


cdef inline void expect(bint invariant) noexcept nogil:
    """Abort if the invariant is false and TIMEWEFT_CHECKED is set. Otherwise do nothing."""
    if TIMEWEFT_CHECKED and not invariant:
        abort()


cdef inline int require(bint condition, str what) except -1:
    """Raise ValueError unless the condition holds. `what` names what the kernels need."""
    if not condition:
        raise ValueError(f"timeweft's kernels need {what}")
    return 0


cdef int describe(object array, Array* out, index_t row=-1) except -1:
    """Point `out` at a one-dimensional array, or at one `row` of a two-dimensional array.

    Return the array's number of dimensions, or 0 if it has no such row or is not aligned.
    A one-dimensional array accepts a `row` of -1 or 0.
    """
    cdef Py_buffer view
    cdef index_t stride
    cdef bint usable
    # PyBUF_FORMAT is left out because NumPy would then refuse datetime64 arrays.
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef int dimensions = view.ndim
    if dimensions == 1:
        usable = view.itemsize > 0 and row <= 0
    else:
        usable = view.itemsize > 0 and dimensions == 2 and 0 <= row < view.shape[0]
    if usable:
        stride = view.strides[dimensions - 1]
        out[0] = Array(<char*>view.buf + max(row, 0) * view.strides[0], view.shape[dimensions - 1],
                       stride // view.itemsize, view.itemsize)
        if out.size < 2:  # NumPy may report any stride for an array of 0 or 1 items.
            out.step = 1
        usable = out.size == 0 or (<size_t>out.data % min(view.itemsize, 8) == 0 and (
            out.size == 1 or stride % view.itemsize == 0))
    PyBuffer_Release(&view)
    return dimensions if usable else 0


cdef Array strided(object array) except *:
    """Return a view of an array with any stride. Raise unless it is 1-D and aligned."""
    cdef Array view = NO_ARRAY
    require(describe(array, &view), "an aligned array of one dimension")
    return view


cdef Array packed(object array) except *:
    """Return a view of an array. Raise unless it is 1-D, aligned and contiguous."""
    cdef Array view = strided(array)
    require(view.step == 1, "a contiguous array")
    return view


cdef void* items(object array, index_t width, index_t size) except? NULL:
    """Return a pointer to an array's data, or NULL if `array` is None.

    Raise unless the array is contiguous and has at least `size` items of `width` bytes.
    """
    if array is None:
        return NULL
    cdef Array view = packed(array)
    require(view.width == width and view.size >= size, "another array type or length")
    return view.data


cdef inline index_t* indices(object array, index_t size) except? NULL:
    """Return the data of a contiguous intp array of at least `size` items, or NULL for None."""
    return <index_t*>items(array, sizeof(index_t), size)


cdef uint8_t bits_set_in(Array flags) noexcept nogil:
    """Return the bitwise OR of all items of an array of bytes."""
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
    """Return the value type for a NumPy dtype's kind and item size.

    Datetimes and timedeltas count as INT64. Booleans and half floats count as unsigned integers.
    """
    require(width in (1, 2, 4, 8) and kind in "biufMm", "fixed-width values")
    cdef int doublings = (width > 1) + (width > 2) + (width > 4)  # This is log2(width).
    if kind == "f" and width >= 4:
        return FLOAT32 if width == 4 else FLOAT64
    return (INT8 if kind in "iMm" else UINT8) + doublings


cdef inline int type_of(object dtype) except -1:
    return type_for(dtype.kind, dtype.itemsize)


cdef uint64_t miss_bits(Py_UCS4 kind, index_t width) noexcept:
    """Return the bit pattern of a miss in a dtype: NaN for floats, NaT for times, or else 0."""
    if kind != "f":
        return <uint64_t>INT64_MIN if kind in "Mm" else 0
    if width == 2:
        return 0x7E00
    return 0x7FC00000 if width == 4 else 0x7FF8000000000000ULL


# A Block is a view of the result's columns of one type, as an array of shape (columns, rows).
cdef struct Block:
    char* data
    index_t columns, rows
    index_t column_bytes  # Each column starts this many bytes after the one before.
    index_t step, width  # Rows lie `step` items apart, and an item has `width` bytes.
    int type
    uint64_t miss  # The kernels write this bit pattern for a miss.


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
    """Call realloc, and raise MemoryError if it fails. The old memory is then still valid."""
    memory = realloc(memory, size)
    if memory == NULL:
        raise MemoryError()
    return memory


cdef inline void* allocated(index_t size) except NULL:
    """Return uninitialised memory, which glibc allocates faster than the memory of `zeroed`.

    Both functions add a byte, because allocating 0 bytes may give NULL and look like a failure.
    """
    return resized(NULL, size + 1)


cdef void* grown(void* memory, index_t used, index_t width) except NULL:
    """Return `memory`, reallocated if needed so that one more item fits after the `used` items.

    Call this before every append. The capacity doubles whenever `used` is a power of two, so the
    caller need not store it.
    """
    return resized(memory, max(2 * used, 1) * width) if used & (used - 1) == 0 else memory


cdef void* zeroed(index_t size) except NULL:
    cdef void* memory = calloc(size + 1, 1)
    if memory == NULL:
        raise MemoryError()
    return memory
