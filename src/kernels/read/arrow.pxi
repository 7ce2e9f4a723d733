# The Arrow C interfaces, which Polars, pyarrow and pandas' strings all offer without a
# copy. The layouts are fixed by the Arrow specification.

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

cdef enum:
    FEW_CHUNKS = 2  # need no allocation: as a rule there is one, and then the end

cdef struct Text:
    const char* data
    index_t size


ctypedef bint (*Readable)(const ArrowSchema*) noexcept


@cython.final
@cython.freelist(64)
cdef class ArrowData:
    """The schema and the chunks of a table or column, which stay valid as long as this does."""
    cdef ArrowSchema schema
    cdef ArrowArray* chunks
    cdef ArrowArray first_chunks[FEW_CHUNKS]
    cdef index_t count, rows
    cdef bint unread

    cdef int read(self, object source, Readable readable) except -1:
        capsule = source.__arrow_c_stream__()
        cdef ArrowArrayStream* stream = <ArrowArrayStream*>PyCapsule_GetPointer(
            capsule, "arrow_array_stream")
        # Polars has no schema for a struct with a NUL in the name of a field.
        cdef bint described = stream.get_schema(stream, &self.schema) == 0
        require(described or readable != NULL, "a readable Arrow stream")
        self.chunks = self.first_chunks
        self.unread = readable and not (described and readable(&self.schema))
        while not self.unread:
            if self.count == FEW_CHUNKS:
                self.chunks = <ArrowArray*>memcpy(zeroed(2 * sizeof(self.first_chunks)),
                                                  self.first_chunks, sizeof(self.first_chunks))
            elif self.count > FEW_CHUNKS:
                self.chunks = <ArrowArray*>grown(self.chunks, self.count, sizeof(ArrowArray))
            require(stream.get_next(stream, &self.chunks[self.count]) == 0,
                    "a readable Arrow stream")
            if self.chunks[self.count].release == NULL:
                break
            self.rows += self.chunks[self.count].length
            self.count += 1
        return 0

    def __dealloc__(self):
        cdef index_t i
        for i in range(self.count):
            self.chunks[i].release(&self.chunks[i])
        if self.chunks != self.first_chunks:
            free(self.chunks)
        if self.schema.release:
            self.schema.release(&self.schema)

    cdef ArrowArray part(self, index_t number, index_t child) noexcept:
        """One chunk of the column, or of a table's column `child`. Not to be released."""
        cdef const ArrowArray* chunk = &self.chunks[number]
        if child < 0:
            return chunk[0]
        cdef ArrowArray part = chunk.children[child][0]
        part.offset += chunk.offset
        part.length = chunk.length
        return part

    cdef int text_layout(self) except -1:
        cdef const char* format = self.schema.format
        cdef bint views = format[0] == b"v"
        require(format[views] in b"uzUZ" and format[views + 1] == 0, "a text column")
        return VIEWS if views else OFFSETS32 if format[0] in b"uz" else OFFSETS64


cdef ArrowData arrow_data(object source, Readable readable=NULL):
    """With `readable`, it is left `unread` unless it has a schema that passes."""
    cdef ArrowData data = ArrowData.__new__(ArrowData)
    data.read(source, readable)
    return data


cdef bint is_extension(const ArrowSchema* field) noexcept:
    """Whether the field's metadata gives its values another meaning than their format does."""
    cdef const char* at = field.metadata
    cdef const char* mark = "ARROW:extension:name"
    cdef int32_t i, size, pairs = 0
    if at:
        memcpy(&pairs, at, 4)
        at += 4
    for i in range(2 * pairs):
        memcpy(&size, at, 4)
        if i % 2 == 0 and <size_t>size == strlen(mark) and memcmp(at + 4, mark, size) == 0:
            return True
        at += 4 + size
    return False


cdef bint is_plain(const ArrowSchema* field) noexcept:
    cdef index_t i
    for i in range(field.n_children):
        if not is_plain(field.children[i]):
            return False
    # Polars calls its objects fixed-size binary. Some versions abort on exporting any of these.
    return not (field.dictionary or is_extension(field) or field.format[0] == b"w")


cdef bint has_no_views(const ArrowSchema* field) noexcept:
    """pyarrow 21 crashes on exporting views that a cast made of short texts."""
    cdef index_t i
    for i in range(field.n_children):
        if not has_no_views(field.children[i]):
            return False
    return field.format[0] != b"v" and (not field.dictionary or has_no_views(field.dictionary))


cpdef bint has_nul(list names) except -1:
    cdef Py_ssize_t size
    cdef const char* text
    for name in names:
        text = PyUnicode_AsUTF8AndSize(name, &size)
        if memchr(text, 0, size):
            return True
    return False


cdef int put_name(list names, index_t position, Text text, list earlier) except -1:
    cdef Py_ssize_t size
    cdef const char* known
    cdef PyObject* name = PyList_GetItem(earlier, position) if position < len(earlier) else NULL
    if name and type(<object>name) is str:
        known = PyUnicode_AsUTF8AndSize(<object>name, &size)
        if size == text.size and memcmp(known, text.data, size) == 0:
            return put(names, position, <object>name)
    return put(names, position, text.data[:text.size].decode() if text.size else "")


cdef inline bint bit_at(const void* bits, index_t position) noexcept nogil:
    return ((<const uint8_t*>bits)[position >> 3] >> (position & 7)) & 1


cdef inline bint is_null(const ArrowArray* chunk, index_t row) noexcept nogil:
    return chunk.buffers[0] != NULL and not bit_at(chunk.buffers[0], chunk.offset + row)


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
