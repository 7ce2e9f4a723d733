# Filled blocks as one Arrow struct array, which Polars and pyarrow take in a single call.

cdef extern from "Python.h":
    bint Py_IsInitialized() nogil

cdef enum:
    NULLABLE = 2
    PACKED_AT_ONCE = 32

# What one column keeps alive. Each may be moved out of its table and released on its own.
cdef struct Exported:
    const void* buffers[3]
    void* allocated[3]  # those of them that are its own
    PyObject* owner

cdef Exported NOTHING_EXPORTED


cdef void drop(PyObject* owner) noexcept with gil:
    Py_XDECREF(owner)


cdef void release_array(ArrowArray* array) noexcept nogil:
    cdef Exported* own = <Exported*>array.private_data
    cdef index_t i
    for i in range(array.n_children):
        if array.children[i].release:
            array.children[i].release(array.children[i])
    free(array.children)
    for i in range(3):
        free(own.allocated[i])
    if own.owner and Py_IsInitialized():
        drop(own.owner)
    free(own)
    array.release = NULL


cdef void release_schema(ArrowSchema* schema) noexcept nogil:
    cdef index_t i
    for i in range(schema.n_children):
        if schema.children[i].release:
            schema.children[i].release(schema.children[i])
    free(schema.children)
    free(schema.private_data)
    schema.release = NULL


cdef void free_array(object capsule) noexcept:
    cdef ArrowArray* array = <ArrowArray*>PyCapsule_GetPointer(capsule, "arrow_array")
    if array.release:
        array.release(array)
    free(array)


cdef void free_schema(object capsule) noexcept:
    cdef ArrowSchema* schema = <ArrowSchema*>PyCapsule_GetPointer(capsule, "arrow_schema")
    if schema.release:
        schema.release(schema)
    free(schema)


cdef void** pointers_to_new(index_t count, index_t width) except NULL:
    """Pointers to `count` zeroed structs, which lie behind them in the same allocation."""
    cdef void** pointers = <void**>zeroed(count * (sizeof(void*) + width))
    cdef index_t i
    for i in range(count):
        pointers[i] = <char*>(pointers + count) + i * width
    return pointers


cdef int open_schema(ArrowSchema* schema, const char* format, const char* name,
                     index_t children) except -1:
    cdef size_t format_size = strlen(format) + 1, name_size = strlen(name) + 1
    cdef char* text = <char*>memcpy(allocated(format_size + name_size), format, format_size)
    schema.name = <char*>memcpy(text + format_size, name, name_size)
    schema.format, schema.flags = text, NULLABLE
    schema.private_data, schema.release = text, release_schema
    if children:
        schema.children = <ArrowSchema**>pointers_to_new(children, sizeof(ArrowSchema))
        schema.n_children = children
    return 0


cdef Exported* open_array(ArrowArray* array, index_t rows, index_t children) except NULL:
    cdef Exported* own = <Exported*>allocated(sizeof(Exported))
    own[0] = NOTHING_EXPORTED
    array.length, array.buffers, array.n_buffers = rows, own.buffers, 1 if children else 2
    array.private_data, array.release = own, release_array
    if children:
        array.children = <ArrowArray**>pointers_to_new(children, sizeof(ArrowArray))
        array.n_children = children
    return own


cdef tuple open_struct(index_t columns, index_t rows, ArrowSchema** schema, ArrowArray** array):
    """The capsules of a struct array whose columns have yet to be opened."""
    schema[0] = <ArrowSchema*>zeroed(sizeof(ArrowSchema))
    schema_capsule = PyCapsule_New(schema[0], "arrow_schema", free_schema)
    array[0] = <ArrowArray*>zeroed(sizeof(ArrowArray))
    array_capsule = PyCapsule_New(array[0], "arrow_array", free_array)
    open_schema(schema[0], b"+s", b"", columns)
    open_array(array[0], rows, columns)
    return schema_capsule, array_capsule


cdef index_t pack_flags(const uint8_t* flags, index_t count, uint8_t flip,
                        uint8_t* bits) noexcept nogil:
    """Write flags that are 0 or 1 as bits, and return how many are 1."""
    cdef uint64_t word
    cdef const uint8_t* raised
    cdef index_t byte, start, stop = 0, total = 0, size = (count + 7) // 8
    memset(bits, flip, size)
    while stop < size:
        # Misses are usually few, and memchr passes the rest much faster.
        raised = <const uint8_t*>memchr(flags + 8 * stop, 1, count - 8 * stop)
        if raised == NULL:
            break
        start = (raised - flags) // 8
        stop = min(start + PACKED_AT_ONCE, size)
        for byte in range(start, stop):
            word = 0
            if 8 * byte + 8 <= count:
                memcpy(&word, flags + 8 * byte, 8)
            else:
                memcpy(&word, flags + 8 * byte, count - 8 * byte)
            bits[byte] = <uint8_t>((word * 0x0102040810204080ULL) >> 56) ^ flip
            total += (word * 0x0101010101010101ULL) >> 56
    return total


cdef index_t pack_times(const int64_t* times, index_t count, uint8_t* bits) noexcept nogil:
    """Clear the bit of each NaT, and return how many there are."""
    cdef index_t row, total = 0
    for row in range(count):
        total += times[row] == INT64_MIN
    memset(bits, 0xFF, (count + 7) // 8 if total else 0)
    for row in range(count if total else 0):
        bits[row >> 3] ^= (times[row] == INT64_MIN) << (row & 7)
    return total


@cython.final
cdef class Export:
    """Columns given as (format, slot of the values, slot of the miss flags or None)."""
    cdef list names, columns
    cdef tuple arrays
    cdef Block* blocks
    cdef index_t rows

    def __cinit__(self, list names, list columns, list blocks, index_t rows):
        require(len(names) == len(columns) > 0, "a name for each column")
        self.names, self.columns, self.arrays, self.rows = names, columns, tuple(blocks), rows
        self.blocks = <Block*>allocated(len(self.arrays) * sizeof(Block))
        for number, array in enumerate(self.arrays):
            self.blocks[<index_t>number] = block_of(array)

    def __dealloc__(self):
        free(self.blocks)

    @property
    def formats(self):
        return [column[0] for column in self.columns]

    def __arrow_c_array__(self, requested_schema=None):
        cdef ArrowSchema* schema
        cdef ArrowArray* array
        cdef index_t i, count = len(self.columns)
        capsules = open_struct(count, self.rows, &schema, &array)
        for i in range(count):
            format, values, misses = <tuple?>self.columns[i]
            name = self.names[i]
            open_schema(schema.children[i], format, PyUnicode_AsUTF8AndSize(name, NULL), 0)
            self.export(array.children[i], format, values, misses)
        return capsules

    cdef const uint8_t* cells(self, tuple slot) except? NULL:
        cdef index_t number, column
        number, column = slot
        require(0 <= number < len(self.arrays), "a block that exists")
        cdef const Block* block = &self.blocks[number]
        require(0 <= column < block.columns and block.rows == self.rows
                and (block.step == 1 or block.rows < 2), "a contiguous column")
        return <const uint8_t*>block.data + column * block.column_bytes

    cdef int export(self, ArrowArray* array, const char* format, tuple slot,
                    tuple misses) except -1:
        cdef index_t rows = self.rows, size = (rows + 7) // 8
        cdef const uint8_t* values = self.cells(slot)
        cdef Exported* own = open_array(array, rows, 0)
        cdef const uint8_t* flags
        if format[0] == b"b":
            own.buffers[1] = own.allocated[1] = allocated(size)
            pack_flags(values, rows, 0, <uint8_t*>own.allocated[1])
        else:
            own.buffers[1], own.owner = values, <PyObject*>self.arrays[<index_t>slot[0]]
            Py_XINCREF(own.owner)
        if format[0] == b"t":
            own.allocated[0] = allocated(size)
            array.null_count = pack_times(<const int64_t*>values, rows, <uint8_t*>own.allocated[0])
        elif misses is not None:
            flags = self.cells(misses)
            if memchr(flags, 1, rows):
                own.allocated[0] = allocated(size)
                array.null_count = pack_flags(flags, rows, 0xFF, <uint8_t*>own.allocated[0])
        own.buffers[0] = own.allocated[0] if array.null_count else NULL
        return 0
