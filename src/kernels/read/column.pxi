# A column of any library as a pointer, a length, a stride, a type and its nulls.

cdef enum:
    NAN_TASK = 1 << 14
    MOST_TYPES = 4096  # that are remembered
    RECENT_FORMATS = 16


cdef class ColumnType:
    """All that a plan knows of a column. Equal types are the same object, as a rule."""
    cdef readonly object library, dtype, zone  # `dtype` is None unless it has a fixed width
    cdef readonly str style  # which of the library's ways to hold that dtype
    cdef readonly bint has_nulls
    cdef public object time_type  # set once a column of this type has served as times
    cdef int number, kind  # as values, and as keys; -1 where it cannot be read in place
    cdef bint temporal, boolean


cdef dict column_types = {}


cpdef ColumnType column_type(library, dtype, zone, str style, bint has_nulls):
    # Not every zone can be hashed. The type keeps its zone alive, so the id stays its own.
    key = (library, dtype is None, dtype, style, has_nulls,
           zone if isinstance(zone, str) else id(zone))
    cdef ColumnType found = column_types.get(key)
    if found is not None:
        return found
    found = ColumnType()
    found.library, found.dtype, found.zone = library, dtype, zone
    found.style, found.has_nulls = style, has_nulls
    found.number = -1 if dtype is None else type_of(dtype)
    found.temporal = dtype is not None and dtype.kind in "Mm"
    found.boolean = dtype is not None and dtype.kind == "b"
    found.kind = -1 if has_nulls else {INT64: WHOLE_KEYS, FLOAT64: REAL_KEYS}.get(found.number, -1)
    remember(column_types, key, found)
    return found


cdef int remember(dict known, object key, object value) except -1:
    if len(known) >= MOST_TYPES:
        known.clear()
    known[key] = value
    return 0


@cython.final
cdef class Borrowed:
    """Arrow's memory, for NumPy to read."""
    cdef object owner
    cdef Array values

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.values.data, self.values.size * self.values.width, True,
                          flags)


@cython.final
@cython.no_gc
@cython.freelist(64)
cdef class Column:
    """A native column and, if it has fixed-width values, where those lie.

    `mask` is true at nulls, where `data` holds NaN or 0. Times have no mask, only NaT.
    Most columns only ever go to the kernels, so `native` and `data` are made when asked for.
    """
    cdef readonly ColumnType type
    cdef readonly object mask
    cdef Array values, nulls
    cdef object owner  # of the values: an array of one or two dimensions, or ArrowData
    cdef object origin  # what the library finds the native column in, at `position`
    cdef index_t position
    cdef object known_native

    def __init__(self, library, native, data=None, mask=None, zone=None, str style=""):
        self.known_native = native
        self.type = column_type(library, None if data is None else data.dtype, zone, style,
                                mask is not None)
        if data is not None:
            self.hold(data, mask)

    cdef int hold(self, object data, object mask) except -1:
        self.owner, self.values, self.mask = data, strided(data), mask
        if mask is not None:
            self.nulls = strided(mask)
            require(self.nulls.width == 1 and self.nulls.size == self.values.size, "a whole mask")
        return 0

    def __len__(self):
        return len(self.native) if self.owner is None else self.values.size

    @property
    def library(self):
        return self.type.library

    @property
    def zone(self):
        return self.type.zone

    @property
    def native(self):
        if self.known_native is None and self.origin is not None:
            self.known_native = self.type.library.native_at(self.origin, self.position)
        elif self.known_native is None:
            self.known_native = self.type.library.build(self.data, self.mask, self.type.zone,
                                                        self.type.style)
        return self.known_native

    cdef inline bint is_searchable(self) noexcept:
        """Whether the kernels can take it as keys where it lies."""
        return self.type.kind >= 0 and self.values.step == 1

    @cython.final
    cdef borrowed(self, dtype):
        cdef Borrowed memory = Borrowed.__new__(Borrowed)
        memory.owner, memory.values = self.owner, self.values
        # NumPy first asks to write, which a memoryview refuses ten times faster.
        return frombuffer(PyMemoryView_FromObject(memory), dtype)

    @property
    def data(self):
        owner = self.owner
        if isinstance(owner, ArrowData):
            owner = self.borrowed(self.type.dtype)
        elif owner is not None and owner.ndim == 2:
            owner = owner[self.position]
        else:
            return owner
        # The new array keeps the old owner alive.
        self.owner = owner
        return owner

    @property
    def keys(self):
        """The data as int64 or float64, or None unless the kernels can search it in place."""
        if not self.is_searchable():
            return None
        if self.type.kind == REAL_KEYS:
            return self.data
        if isinstance(self.owner, ArrowData):
            return self.borrowed(WHOLE_DTYPE)
        return self.data.view(WHOLE_DTYPE)


cdef void copy_chunk(const ArrowArray* part, index_t stored, index_t width,
                     char* out) noexcept nogil:
    """Copy values that are `stored` bytes wide, which is 0 for bits, to items `width` wide."""
    cdef const char* values = <const char*>part.buffers[1]
    cdef index_t row
    cdef int32_t day
    if stored == width:
        memcpy(out, values + part.offset * width, part.length * width)
    elif stored == 0:
        for row in range(part.length):
            out[row] = bit_at(values, part.offset + row)
    else:
        for row in range(part.length):
            memcpy(&day, values + (part.offset + row) * 4, 4)
            (<int64_t*>out)[row] = day


cdef inline void blank_cells(const uint8_t* flags, index_t count, uint64_t miss,
                             bits_t* cells) noexcept nogil:
    cdef index_t row
    for row in range(count):
        cells[row] = <bits_t>miss if flags[row] else cells[row]


cdef bint blank_nulls(const ArrowArray* part, index_t width, uint64_t miss, char* out,
                      uint8_t* flags) noexcept nogil:
    """Flag a chunk's nulls, whose values are undefined, and tell whether it has any."""
    cdef index_t row, offset = part.offset, count = part.length
    cdef const void* valid = part.buffers[0]
    for row in range(count):
        flags[row] = not bit_at(valid, offset + row)
    if width == 8:
        blank_cells(flags, count, miss, <uint64_t*>out)
    elif width == 4:
        blank_cells(flags, count, miss, <uint32_t*>out)
    elif width == 2:
        blank_cells(flags, count, miss, <uint16_t*>out)
    else:
        blank_cells(flags, count, miss, <uint8_t*>out)
    return memchr(flags, 1, count) != NULL


@cython.final
cdef class Format:
    cdef bytes text
    cdef ColumnType type  # None unless it has a fixed width
    cdef index_t stored


cdef class TableReader:
    cdef Table table_of(self, item, on):
        """One of the library's usual series as a table, or None if it is not usual after all."""
        return None


@cython.final
cdef class ArrowReader(TableReader):
    """Columns through the Arrow C interface, for a library that says what its formats are."""
    cdef object library, names_of, may_abort
    cdef dict formats
    cdef list recent  # by position, since the tables of a call tend to be alike
    cdef Readable readable  # which tables the library can safely export whole

    def __cinit__(self, library, names_of, bint converts, may_abort):
        self.may_abort = may_abort
        self.library, self.readable = library, is_plain if converts else has_no_views
        self.formats, self.recent, self.names_of = {}, [None] * RECENT_FORMATS, names_of

    cdef Format format_of(self, const char* text, index_t child):
        cdef index_t place = child & (RECENT_FORMATS - 1)
        cdef Format format = <Format>self.recent[place]
        if format is None or strcmp(format.text, text):
            format = self.formats.get(<bytes>text)
            if format is None:
                format = Format.__new__(Format)
                format.text = text
                format.type, format.stored = self.library.type_of_format(text.decode())
                remember(self.formats, format.text, format)
            self.recent[place] = format
        return format

    cdef Column read(self, ArrowData source, index_t child):
        """None unless the values have a fixed width. They are copied only if need be."""
        cdef const ArrowSchema* field = &source.schema
        if child >= 0:
            field = field.children[child]
        if field.dictionary or is_extension(field):
            return None
        cdef Format format = self.format_of(field.format, child)
        cdef ColumnType type = format.type
        cdef index_t stored = format.stored
        if type is None:
            return None
        cdef Column column = Column.__new__(Column)
        column.type = type
        cdef index_t width = WIDTHS[type.number]
        cdef ArrowArray part
        if source.count == 1 and source.rows and stored == width:
            part = source.part(0, child)
            if <size_t>part.buffers[1] % width == 0 and not (part.null_count and part.buffers[0]):
                column.owner = source
                column.values = Array(<char*>part.buffers[1] + part.offset * width, source.rows, 1,
                                      width)
                return column
        self.gather(column, source, child, stored)
        return column

    cdef int gather(self, Column column, ArrowData source, index_t child, index_t stored) except -1:
        cdef ColumnType type = column.type
        cdef index_t number, row = 0
        cdef uint64_t miss = miss_bits(type.dtype.kind, WIDTHS[type.number])
        cdef bint has_nulls = False
        cdef ArrowArray part
        data, mask = np.empty(source.rows, type.dtype), None
        cdef Array out = packed(data)
        for number in range(source.count):
            part = source.part(number, child)
            if part.length == 0:
                continue
            copy_chunk(&part, stored, out.width, out.data + row * out.width)
            if part.null_count and part.buffers[0]:
                mask = np.zeros(source.rows, bool) if mask is None else mask
                has_nulls |= blank_nulls(&part, out.width, miss, out.data + row * out.width,
                                         <uint8_t*>packed(mask).data + row)
            row += part.length
        if has_nulls and not type.temporal:
            column.type = column_type(self.library, type.dtype, None, type.style, True)
        return column.hold(data, mask if column.type.has_nulls else None)

    def column(self, native):
        cdef Column column = self.read(arrow_data(native), -1)
        if column is None:
            return Column(self.library, native)
        column.known_native = native
        return column

    cdef Table table_of(self, item, on):
        return self.table(item)

    cpdef Table table(self, native):
        cdef Table table = Table.__new__(Table)
        # The interface's own names end at a NUL, and Polars panics on exporting such a one.
        table.open(self.library, self.names_of(native))
        cdef index_t i, count = table.width
        cdef bint unsafe = has_nul(table.names) or (self.may_abort is not None
                                                    and self.may_abort(native))
        cdef ArrowData source = None if unsafe else arrow_data(native, self.readable)
        if source is None or source.unread:
            table.origin = [self.library.native_at(native, i) for i in range(count)]
        else:
            require(source.schema.n_children == count, "a name for each column")
            table.origin, table.reader, table.source = native, self, source
        return table


cdef class NanSearch(Work):
    cdef Array values
    cdef bint found

    cdef void run(self, index_t task, void* scratch) noexcept nogil:
        cdef Array values = self.values
        cdef index_t start = task * NAN_TASK * values.step
        cdef index_t size = min(NAN_TASK, values.size - task * NAN_TASK)
        if not self.found and (any_nan(<const double*>values.data + start, values.step, size)
                               if values.width == 8
                               else any_nan(<const float*>values.data + start, values.step, size)):
            self.found = True


cdef bint has_nan(Array values, int threads) except -1:
    cdef NanSearch search = NanSearch()
    search.values, search.tasks = values, (values.size + NAN_TASK - 1) // NAN_TASK
    search.cost = values.size / 2
    search.execute(threads)
    return search.found


def present_samples(Column column not None, rows, int threads):
    """The positions in `rows`, or in the column, of values that are not null, NaN or NaT.

    None means all of them.
    """
    cdef Array values = column.values, nulls = column.nulls
    cdef int number = column.type.number
    cdef bint temporal = column.type.temporal
    cdef index_t i, row, count = 0, size = values.size if rows is None else len(rows)
    if not (has_nan(values, threads) if is_float(number) else temporal or nulls.data != NULL):
        return None
    cdef const index_t* order = indices(rows, size)
    kept = np.empty(size, np.intp)
    cdef index_t* out = indices(kept, size)
    with nogil:
        for i in range(size):
            row = order[i] if order else i
            expect(0 <= row < values.size)
            out[count] = i
            if number == FLOAT64:
                count += not isnan((<const double*>values.data)[row * values.step])
            elif number == FLOAT32:
                count += not isnan((<const float*>values.data)[row * values.step])
            elif temporal:
                count += (<const int64_t*>values.data)[row * values.step] != INT64_MIN
            else:
                count += not nulls.data[row * nulls.step]
    return None if count == size else kept[:count]


cdef bint any_nan(const real_t* values, index_t step, index_t size) noexcept nogil:
    cdef index_t i
    cdef int found = 0
    if step == 1:  # on its own, so that it compiles to vector instructions
        for i in range(size):
            found |= values[i] != values[i]
    else:
        for i in range(size):
            found |= values[i * step] != values[i * step]
    return found
