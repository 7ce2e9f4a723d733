# Tables of any library as named columns, with no Python for each ordinary column.

# How a pandas array holds its values.
cdef enum:
    BARE, WRAPPED, TEMPORAL, MASKED, ARROW_BACKED, ARROW_TEXT, OTHER

cdef enum:
    MOST_NAMES = 1 << 14  # that are remembered
    FEW_COLUMNS = 4  # need no allocation

cdef extern from "Python.h":
    void PyObject_GC_UnTrack(void*)


cdef inline list new_list(index_t size):
    """Of None, and never to be in a cycle. Thousands of tracked ones would set off collections."""
    cdef list items = [None] * size
    PyObject_GC_UnTrack(<void*>items)
    return items


cdef inline int put(list items, index_t position, object item) except -1:
    """Under the limited API, `items[position] = item` takes the way of any mapping."""
    Py_INCREF(item)
    return PyList_SetItem(items, position, item)


@cython.final
@cython.no_gc
@cython.freelist(64)
cdef class Table:
    """`index` and `header` are pandas' two axes, and None for other libraries.

    If `indexed`, it is a pandas Series, whose index holds the times whatever it is called.
    `names` are never changed, so tables may share them.
    """
    cdef readonly object library, index, header
    cdef readonly list names
    cdef readonly bint indexed
    cdef PyObject** columns  # each is NULL until it is asked for
    cdef PyObject* few_columns[FEW_COLUMNS]
    cdef index_t width
    cdef object origin  # what the library finds the native columns in
    cdef PandasReader pandas
    cdef ArrowReader reader
    cdef ArrowData source

    def __init__(self, library, list names, list natives, index=None, bint indexed=False,
                 header=None):
        require(len(natives) == len(names), "a name for each column")
        self.open(library, names)
        self.origin, self.index, self.indexed, self.header = natives, index, indexed, header

    def __dealloc__(self):
        cdef index_t i
        for i in range(self.width):
            Py_XDECREF(self.columns[i])
        if self.width > FEW_COLUMNS:
            free(self.columns)

    cdef int open(self, library, list names) except -1:
        cdef index_t width = len(names)
        require(self.columns == NULL, "a new table")
        self.columns = self.few_columns
        if width > FEW_COLUMNS:
            self.columns = <PyObject**>zeroed(width * sizeof(PyObject*))
        self.library, self.names, self.width = library, names, width
        return 0

    cdef Column keep(self, index_t position, Column column):
        """The column at a position that exists, which is this one unless it has one already."""
        if self.columns[position] == NULL:
            Py_INCREF(column)
            self.columns[position] = <PyObject*>column
        return <Column>self.columns[position]

    def __reduce__(self):
        return Table, (self.library, self.names, self.natives, self.index, self.indexed,
                       self.header)

    @property
    def natives(self):
        return [self.native(position) for position in range(self.width)]

    cpdef native(self, index_t position):
        require(0 <= position < self.width, "a column that exists")
        if self.columns[position]:
            return (<Column>self.columns[position]).native
        if self.source is None:
            return self.origin[position]
        return self.library.native_at(self.origin, position)

    cpdef Column column(self, index_t position):
        cdef Column column
        require(0 <= position < self.width, "a column that exists")
        if self.columns[position]:
            return <Column>self.columns[position]
        if self.source is None:
            native = self.origin[position]
            if self.pandas is not None and self.pandas.layout_of(native) == ARROW_BACKED:
                column = self.pandas.arrow_backed(native)
            else:
                column = self.library.column(native)
        else:
            column = self.reader.read(self.source, position)
            if column is None:
                column = Column(self.library, self.native(position))
            column.origin, column.position = self.origin, position
        return self.keep(position, column)


cdef list names_in(object header, list earlier):
    """Ten times faster than pandas' `tolist`. None if there is a null, or no stream to read.

    Names that an `earlier` table has in the same place, as keys do, are the same objects.
    """
    cdef Text text
    cdef ArrowData texts
    try:
        texts = arrow_data(header)
    except AttributeError:  # a pyarrow before 16
        return None
    cdef list names = new_list(texts.rows)
    cdef int layout = texts.text_layout()
    cdef index_t chunk, row, count = 0
    for chunk in range(texts.count):
        for row in range(texts.chunks[chunk].length):
            if is_null(&texts.chunks[chunk], row):
                return None
            text = text_at(&texts.chunks[chunk], layout, row)
            put_name(names, count, text, earlier)
            count += 1
    return names


@cython.final
cdef class Headers:
    """The names in headers that Arrow holds, which cannot change.

    Slices, selections and copies of a frame all share its header, so it is read once.
    """
    cdef dict known  # by address: a weak reference, and the names
    cdef list latest
    cdef index_t count

    def __cinit__(self):
        self.forget()

    cpdef forget(self):
        self.known, self.latest, self.count = {}, [], 0

    cdef list names(self, header, texts):
        address = <size_t><void*>texts
        cdef tuple found = self.known.get(address)
        if found is not None and found[0]() is texts:
            return found[1]
        cdef list names = names_in(texts, self.latest) or header.tolist()
        if self.count > MOST_NAMES:
            self.forget()
        self.known[address], self.latest = (PyWeakref_NewRef(texts, None), names), names
        self.count += len(names) + 1
        return names


@cython.final
cdef class PandasReader(TableReader):
    """pandas tables, and NumPy arrays. Only with `private` does it reach into pandas, for speed."""
    cdef object library, frame_class, plain_index, range_index, timed_indexes, zoned_dtype
    cdef public bint private
    cdef ArrowReader arrow
    cdef dict types, layouts
    cdef readonly Headers headers

    def __init__(self, library, pandas, bint private):
        self.library, self.private, self.types, self.headers = library, private, {}, Headers()
        arrays = pandas.arrays
        self.layouts = {
            arrays.NumpyExtensionArray: WRAPPED,
            arrays.DatetimeArray: TEMPORAL,
            arrays.TimedeltaArray: TEMPORAL,
            arrays.IntegerArray: MASKED,
            arrays.FloatingArray: MASKED,
            arrays.BooleanArray: MASKED,
            arrays.ArrowExtensionArray: ARROW_BACKED,
            arrays.ArrowStringArray: ARROW_TEXT,
        }
        self.plain_index, self.range_index = pandas.Index, pandas.RangeIndex
        self.frame_class, self.zoned_dtype = pandas.DataFrame, pandas.DatetimeTZDtype
        self.timed_indexes = {pandas.DatetimeIndex, pandas.TimedeltaIndex}

    cdef inline int layout_of(self, values) except -1:
        cdef PyObject* layout = PyDict_GetItem(self.layouts, type(values))
        return <object>layout if layout else OTHER

    cdef Column ordinary(self, object values, index_t row):
        """An array, or a row of a block, if the kernels can read it as it is. Else None."""
        cdef int layout = BARE if type(values) is ndarray else (
            self.layout_of(values) if self.private else OTHER)
        cdef Array flags = NO_ARRAY
        data, zone, dtype = values, None, None
        if layout == WRAPPED:
            data = values = values._ndarray
        elif layout == TEMPORAL:
            data, dtype = values._ndarray, values._dtype
            if type(dtype) is self.zoned_dtype:
                zone, dtype = dtype.tz, None
        elif layout == MASKED:  # what lies under its nulls is undefined
            data = values._data
            if not describe(values._mask, &flags) or bits_set_in(flags):
                return None
        elif layout != BARE:
            return None
        dtype = data.dtype if dtype is None else dtype
        key = dtype if zone is None and layout != MASKED else (dtype, id(zone))
        found = self.types.get(key)
        if found is None:
            found = self.library.ordinary_type(dtype, zone, layout == MASKED) or False
            remember(self.types, key, found)
        cdef Column column = Column.__new__(Column)
        cdef int dimensions = 0 if found is False else describe(data, &column.values, row)
        if not dimensions:
            return None
        column.type, column.owner = <ColumnType>found, data
        if column.type.boolean and bits_set_in(column.values) > 1:  # NumPy takes these for True.
            return None
        if dimensions == 1:
            column.known_native = values
        else:
            column.origin, column.position = values, row
        return column

    cpdef Column arrow_backed(self, values):
        """The column as Arrow's reader finds it, with pandas' type."""
        if self.arrow is None:
            self.arrow = <ArrowReader?>self.library.arrow_reader()
        chunks = values._pa_array if self.private else values.__arrow_array__()
        cdef ArrowData source = arrow_data(chunks, has_no_views)
        cdef Column column = None if source.unread else self.arrow.read(source, -1)
        if column is None:
            column = Column(self.arrow.library, chunks)
        found = self.types.get(column.type)
        if found is None:
            found = self.library.arrow_backed_type(column.type)
            remember(self.types, column.type, found)
        column.type, column.known_native = <ColumnType?>found, values
        return column

    cdef Column times_in_index(self, Table table):
        """The index, if it is ordinary and holds the times of a table whose columns do not."""
        kind = type(table.index)
        if kind in <set>self.timed_indexes or (table.indexed and kind is self.plain_index):
            return self.ordinary(table.index._data if self.private else table.index.array, -1)
        return None

    cdef int read_blocks(self, Table table, object data) except -1:
        """The one place that reads pandas' blocks, which is twenty times faster than asking."""
        cdef index_t row, position, count
        cdef list axes
        cdef Array positions = NO_ARRAY
        cdef Py_ssize_t first = 0, stop, step = 0, rows = 1
        if self.private:
            manager = PyObject_GenericGetAttr(data, "_mgr")  # past its slow __getattr__
            axes = <list?>manager.axes
        else:
            axes = data.axes[::-1]
        table.pandas, table.index = self, axes[1 - table.indexed]
        if not table.indexed:
            table.header = axes[0]
        table.open(self.library, table.names if table.indexed else self.names(table.header))
        count = table.width
        if not self.private:
            table.origin = self.library.natives_of(data)
            return 0
        for block in <tuple?>manager.blocks:
            values = block.values
            placement = None if table.indexed else block._mgr_locs.indexer
            if type(placement) is slice:
                PySlice_GetIndicesEx(placement, count, &first, &stop, &step, &rows)
            elif placement is not None:
                positions = strided(placement)
                rows = positions.size
            for row in range(rows):
                position = (first + row * step if placement is None or type(placement) is slice
                            else (<const index_t*>positions.data)[row * positions.step])
                require(0 <= position < count, "a name for each column")
                column = self.ordinary(values, row)
                if column is not None:
                    table.keep(position, column)
                else:
                    table.origin = table.origin or [None] * count
                    table.origin[position] = values if values.ndim == 1 else values[row]
        return 0

    cpdef list names(self, header):
        values = header._data if self.private and type(header) is self.plain_index else None
        if self.layout_of(values) != ARROW_TEXT:
            return header.tolist()
        return self.headers.names(header, values._pa_array)

    cdef Table table_of(self, item, on):
        if type(item) is self.frame_class:
            return self.frame(item)
        return self.pair(item, on) if type(item) is tuple else self.series(item)

    cpdef Table frame(self, frame):
        cdef Table table = Table.__new__(Table)
        self.read_blocks(table, frame)
        return table

    cpdef Table series(self, series):
        """None if it has the default index, which holds no times."""
        cdef Table table = Table.__new__(Table)
        name = series._name if self.private else series.name
        table.names, table.indexed = [UNNAMED if name is None else name], True
        self.read_blocks(table, series)
        return None if type(table.index) is self.range_index and table.index.name is None else table

    cdef Table pair(self, tuple pair, on):
        """`(times, values)`, whose times get the name `on`."""
        cdef Column times = None, values = None
        if len(pair) == 2 and type(pair[0]) is ndarray and type(pair[1]) is ndarray:
            times, values = self.ordinary(pair[0], -1), self.ordinary(pair[1], -1)
        if times is None or values is None or times.values.size != values.values.size:
            return None
        cdef Table table = Table.__new__(Table)
        table.open(self.library, [on, UNNAMED])
        table.keep(0, times)
        table.keep(1, values)
        return table

    def array(self, values):
        """An array of one dimension as a column, if it is ordinary."""
        return self.ordinary(values, -1)
