# Reading text through the Arrow C stream interface, which pandas' strings, Polars and
# pyarrow all offer without a copy. The layouts are fixed by the Arrow specification.

cdef struct ArrowSchema:
    const char* format
    const char* name
    const char* metadata
    int64_t flags, n_children
    ArrowSchema** children
    ArrowSchema* dictionary
    void (*release)(ArrowSchema*) noexcept nogil
    void* private_data

cdef struct ArrowArray:
    int64_t length, null_count, offset, n_buffers, n_children
    const void** buffers
    ArrowArray** children
    ArrowArray* dictionary
    void (*release)(ArrowArray*) noexcept nogil
    void* private_data

cdef struct ArrowArrayStream:
    int (*get_schema)(ArrowArrayStream*, ArrowSchema*) noexcept nogil
    int (*get_next)(ArrowArrayStream*, ArrowArray*) noexcept nogil
    const char* (*get_last_error)(ArrowArrayStream*) noexcept nogil
    void (*release)(ArrowArrayStream*) noexcept nogil
    void* private_data

cdef struct StringView:
    int32_t size, prefix, buffer, offset

cdef enum:
    OFFSETS32, OFFSETS64, VIEWS

cdef struct Text:
    const char* data
    index_t size


cdef class TextColumn:
    """The chunks of an Arrow string or binary column."""
    cdef ArrowArray* chunks
    cdef index_t count, rows
    cdef int layout

    def __cinit__(self, column):
        capsule = column.__arrow_c_stream__()
        cdef ArrowArrayStream* stream = <ArrowArrayStream*>PyCapsule_GetPointer(
            capsule, "arrow_array_stream")
        cdef ArrowSchema schema
        require(stream.get_schema(stream, &schema) == 0, "a readable Arrow stream")
        layout = {b"u": OFFSETS32, b"z": OFFSETS32, b"U": OFFSETS64, b"Z": OFFSETS64,
                  b"vu": VIEWS, b"vz": VIEWS}.get(<bytes>schema.format)
        schema.release(&schema)
        require(layout is not None, "a text column")
        self.layout = layout
        while True:
            self.chunks = <ArrowArray*>grown(self.chunks, self.count, sizeof(ArrowArray))
            require(stream.get_next(stream, &self.chunks[self.count]) == 0,
                    "a readable Arrow stream")
            if self.chunks[self.count].release == NULL:
                break
            self.rows += self.chunks[self.count].length
            self.count += 1

    def __dealloc__(self):
        cdef index_t i
        for i in range(self.count):
            self.chunks[i].release(&self.chunks[i])
        free(self.chunks)


cdef inline bint is_null(const ArrowArray* chunk, index_t row) noexcept nogil:
    cdef const uint8_t* valid = <const uint8_t*>chunk.buffers[0]
    row += chunk.offset
    return valid != NULL and not (valid[row >> 3] >> (row & 7)) & 1


cdef inline Text text_at(const ArrowArray* chunk, int layout, index_t row) noexcept nogil:
    cdef const StringView* view
    cdef index_t start, stop
    row += chunk.offset
    if layout == VIEWS:
        view = <const StringView*>chunk.buffers[1] + row
        if view.size <= 12:
            return Text(<const char*>view + 4, view.size)
        return Text(<const char*>chunk.buffers[2 + view.buffer] + view.offset, view.size)
    if layout == OFFSETS32:
        start, stop = (<int32_t*>chunk.buffers[1])[row], (<int32_t*>chunk.buffers[1])[row + 1]
    else:
        start, stop = (<int64_t*>chunk.buffers[1])[row], (<int64_t*>chunk.buffers[1])[row + 1]
    return Text(<const char*>chunk.buffers[2] + start, stop - start)
