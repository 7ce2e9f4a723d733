# Masks for training: which cells are present, with zeros in the others.
#
# Needs: base/arrays.pxi.
# Offers: mask_misses.

cdef inline void mask_reals(real_t* cells, index_t count, uint8_t* present) noexcept nogil:
    cdef index_t i
    cdef real_t cell
    for i in range(count):
        cell = cells[i]
        present[i] = cell == cell  # Only NaN differs from itself.
        cells[i] = cell if cell == cell else 0


def mask_misses(cells):
    """Set the misses among the cells to 0, and return flags that are false at those cells.

    A miss is NaN or, among integers, the least int64.
    """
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
