# Columns whose rows are known without a search.

cdef void take_columns(Walk* walk) noexcept nogil:
    """Fill from known matches a column at a time, so that scattered samples stay in cache."""
    cdef const index_t* found = walk.track.rows + walk.start
    cdef index_t* missed = walk.tile.scratch  # per tile
    cdef const Fill* fill
    cdef Cells out
    cdef index_t i, tile, row, count, signs, rows = walk.stop - walk.start
    cdef index_t tiles = (rows + TILE - 1) // TILE
    expect(tiles <= TILE)
    for tile in range(tiles):
        signs = 0
        for row in range(tile * TILE, min((tile + 1) * TILE, rows)):
            signs |= found[row]
        missed[tile] = signs < 0
    for i in range(walk.track.fills):
        fill = &walk.fills[i]
        for tile in range(tiles):
            row = tile * TILE
            out, count = cells_at(walk, fill, walk.start + row), min(TILE, rows - row)
            gather(fill.source, fill.type, found + row, count, missed[tile], miss_of(walk, fill),
                   out)
            if out.type == FLOAT64 and fill.type in (INT64, UINT64) and any_large(out, count):
                walk.faults |= MAYBE_ROUNDED


cdef void copy_columns(Walk* walk) noexcept nogil:
    """Pass the axis' own columns through."""
    cdef index_t* rows = walk.tile.before
    cdef const Fill* fill
    cdef Cells out
    cdef index_t i, row, first, count
    for i in range(walk.track.fills):
        fill = &walk.fills[i]
        out = cells_at(walk, fill, walk.start)
        if fill.type == out.type and fill.source.step == out.step == 1:
            memcpy(out.data, fill.source.data + walk.start * out.width,
                   (walk.stop - walk.start) * out.width)
            continue
        first = walk.start
        while first < walk.stop:
            count = min(TILE, walk.stop - first)
            for row in range(count):
                rows[row] = first + row
            gather(fill.source, fill.type, rows, count, False, 0, cells_at(walk, fill, first))
            first += TILE
