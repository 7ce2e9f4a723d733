# Masks for training: which cells are present, with zeros in the others.

cdef inline void mask_reals(real_t* cells, index_t count, uint8_t* present) noexcept nogil:
    cdef index_t i
    cdef real_t cell
    for i in range(count):
        cell = cells[i]
        present[i] = cell == cell
        cells[i] = cell if cell == cell else 0


def mask_misses(cells):
    """Flags that are false at NaN or, among integers, the least int64. Those cells become 0."""
    cdef int type = type_of(cells.dtype)
    require(cells.flags.carray and type in (FLOAT32, FLOAT64, INT64), "writable cells in a row")
    mask = np.empty(cells.shape, bool)
    cdef Array flat = packed(cells.ravel())
    cdef uint8_t* present = <uint8_t*>packed(mask.ravel()).data
    cdef int64_t* whole = <int64_t*>flat.data
    cdef index_t i
    with nogil:
        if type == FLOAT32:
            mask_reals(<float*>flat.data, flat.size, present)
        elif type == FLOAT64:
            mask_reals(<double*>flat.data, flat.size, present)
        else:
            for i in range(flat.size):
                present[i] = whole[i] != INT64_MIN
                whole[i] = whole[i] if present[i] else 0
    return mask
