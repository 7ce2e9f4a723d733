# A series' keys in the order in which they are searched, and the range of time that they span.
#
# Needs: base/arrays.pxi, base/keys.pxi and column.pxi.
# Offers: SearchOrder and samples_in_place; and to Python, extent.

@cython.final
@cython.no_gc
@cython.freelist(64)
cdef class SearchOrder:
    """The keys of a series' samples, which ascend within each group.

    Groups are laid out in one of two ways:

        one after another    keys  1 5 2 3    starts  0 2    stops  2 4
        interleaved          keys  1 2 3 5    codes   0 1 1 0
    """
    cdef Array times  # This is a view of the keys.
    cdef int kind  # This is the `key_kind`, or -1 for unsigned keys, which kernels cannot search.
    cdef object array  # This holds the keys. If it is None, `column` holds them.
    cdef Column column
    cdef public object rows  # This has each sample's row in the table, or is None if none moved.
    cdef public object starts, stops, codes
    # With `known_at`, a row sees a sample if known <= cutoff < replaced. `replaced` may be None.
    cdef public object known, replaced
    cdef public object knowledge  # This summarises `known` and `replaced`, to skip hidden samples.
    cdef public index_t groups, table_rows
    cdef public bint unchecked  # This says that the kernels must check the order as they go.

    def __init__(self, keys, index_t table_rows, rows=None, index_t groups=0):
        self.rows, self.groups = rows, groups
        self.array, self.times, self.table_rows = keys, packed(keys), table_rows
        self.kind = -1 if keys.dtype.kind == "u" else key_kind(keys)

    def __len__(self):
        return self.times.size

    @property
    def keys(self):
        if self.array is None:
            self.array = self.column.keys
        return self.array


cdef inline bint may_be_null(const key_t* key) noexcept:
    """Return whether a key is NaN, or has the bits of NaT."""
    if key_t is double:
        return isnan(key[0])
    elif key_t is int64_t:
        return key[0] == INT64_MIN
    else:
        return False


cdef SearchOrder samples_in_place(Column times):
    """Return a SearchOrder that shares the column's memory, with its order not yet checked.

    Return None if the kernels cannot search the column in place, or if its first time is NaN or
    NaT. A later NaN or NaT needs no test here, because it will fail the order check.
    """
    cdef Array keys = times.values
    if not times.is_searchable():
        return None
    if keys.size and (may_be_null(<const double*>keys.data) if times.type.key_kind == REAL_KEYS
                      else may_be_null(<const int64_t*>keys.data)):
        return None
    cdef SearchOrder samples = SearchOrder.__new__(SearchOrder)
    samples.times, samples.kind, samples.column = keys, times.type.key_kind, times
    samples.table_rows, samples.unchecked = keys.size, True
    return samples


cdef void widen_extent(const key_t* times, const index_t* starts, const index_t* stops,
                       const index_t* groups, index_t count, uint8_t* seen, key_t* earliest,
                       key_t* latest) noexcept nogil:
    """Widen `earliest[i]` and `latest[i]` to include the times of group `groups[i]`.

    `seen[i]` says whether the two hold a time yet, and is set if the group has any.
    """
    cdef index_t i, start, stop
    for i in range(count):
        start, stop = starts[groups[i]], stops[groups[i]]
        if start < stop:
            if not (seen[i] and at_most(earliest[i], times[start])):
                earliest[i] = times[start]
            if not (seen[i] and at_most(times[stop - 1], latest[i])):
                latest[i] = times[stop - 1]
            seen[i] = True


def extent(list samples, groups, dtype):
    """Return three arrays by group: the earliest key, the latest key, and whether it has any keys.

    The keys are those of all the SearchOrders in `samples`. `groups` lists the group codes to
    report. If it is None, each SearchOrder must ascend throughout, and all count as one group.
    """
    cdef index_t i, zero = 0, count = 1 if groups is None else len(groups)
    cdef const index_t* codes = &zero if groups is None else indices(groups, count)
    cdef const index_t* starts = &zero
    cdef const index_t* stops
    cdef SearchOrder series
    earliest, latest, seen = zeros(count, dtype), zeros(count, dtype), zeros(count, FLAG_DTYPE)
    cdef void* lows = items(earliest, 8, count)
    cdef void* highs = items(latest, 8, count)
    cdef uint8_t* flags = <uint8_t*>items(seen, 1, count)
    for series in samples:
        stops = &series.times.size
        if groups is not None:
            starts = indices(series.starts, series.groups)
            stops = indices(series.stops, series.groups)
            for i in range(count):
                require(starts != NULL and 0 <= codes[i] < series.groups,
                        "a stretch for each group")
        if series.kind == REAL_KEYS:
            widen_extent(<const double*>series.times.data, starts, stops, codes, count, flags,
                         <double*>lows, <double*>highs)
        else:
            require(series.kind == WHOLE_KEYS, "64-bit keys")
            widen_extent(<const int64_t*>series.times.data, starts, stops, codes, count, flags,
                         <int64_t*>lows, <int64_t*>highs)
    return earliest, latest, seen
