# Finding the samples that have a value, so that a search can skip those that have none.
#
# Needs: base/arrays.pxi, base/threads.pxi and column.pxi.
# Offers: present_samples, to Python.

cdef enum:
    NAN_TASK = 1 << 14  # One task scans this many values.


cdef bint any_nan(const real_t* values, index_t step, index_t size) noexcept nogil:
    cdef index_t i
    cdef int found = 0
    if step == 1:  # This loop compiles to vector instructions.
        for i in range(size):
            found |= values[i] != values[i]
    else:
        for i in range(size):
            found |= values[i * step] != values[i * step]
    return found


cdef class NanSearch(Work):
    """A scan of floats for a NaN. Once one is found, the remaining tasks do nothing."""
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
    search.values = values
    search.tasks = (values.size + NAN_TASK - 1) // NAN_TASK
    search.cost = values.size / 2
    search.execute(threads)
    return search.found


def present_samples(Column column not None, rows, int threads):
    """Return the positions of the values that are not null, NaN or NaT.

    Return None if every value is present. If `rows` is given, consider only those rows of the
    column, and return indices into `rows`.
    """
    cdef Array values = column.values, nulls = column.nulls
    cdef int number = column.type.number
    cdef bint temporal = column.type.temporal
    cdef index_t i, row, count = 0, size = values.size if rows is None else len(rows)
    cdef bint may_have_gaps = temporal or nulls.data != NULL
    if is_float(number):
        may_have_gaps = has_nan(values, threads)
    if not may_have_gaps:
        return None
    cdef const index_t* order = indices(rows, size)
    kept = np.empty(size, np.intp)
    cdef index_t* out = indices(kept, size)
    with nogil:
        for i in range(size):
            row = order[i] if order else i
            expect(0 <= row < values.size)
            out[count] = i  # The next position overwrites this unless the value is present.
            if number == FLOAT64:
                count += not isnan((<const double*>values.data)[row * values.step])
            elif number == FLOAT32:
                count += not isnan((<const float*>values.data)[row * values.step])
            elif temporal:
                count += (<const int64_t*>values.data)[row * values.step] != INT64_MIN
            else:
                count += not nulls.data[row * nulls.step]
    return None if count == size else kept[:count]
