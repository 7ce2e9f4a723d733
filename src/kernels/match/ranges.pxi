# Folding ranges of samples that overlap.
#
# Nothing is ever subtracted from a running total, so a huge or infinite value
# touches only the rows that cover it. Rows whose look-backs share a point (the
# pivot) fold outwards from it, which visits each sample at most twice however
# much they overlap. Long stretches are read from a tree of block summaries.

cdef enum:
    FAN_OUT = 32


cdef inline index_t summary_size(index_t samples) noexcept nogil:
    return samples // (FAN_OUT - 1) + 1


cdef inline fold_t fold_samples(const fold_t* kind, const value_t* values, const Folding* folding,
                                index_t start, index_t stop) noexcept nogil:
    cdef fold_t folded = partial_of_none(kind)
    cdef fold_t second = folded, third = folded, fourth = folded
    cdef index_t i, quarter = (stop - start) >> 2
    if quarter >= 4:  # each join waits for the one before, so four stretches go side by side
        for i in range(start, start + quarter):
            prefetch(<size_t>(values + 4 * i - 3 * start) + PREFETCH_BYTES // 4)
            folded = join(folded, partial_of_one(kind, values, folding, i), values, folding)
            second = join(second, partial_of_one(kind, values, folding, i + quarter), values, folding)
            third = join(third, partial_of_one(kind, values, folding, i + 2 * quarter), values, folding)
            fourth = join(fourth, partial_of_one(kind, values, folding, i + 3 * quarter), values, folding)
        folded = join(join(folded, second, values, folding), join(third, fourth, values, folding), values,
                      folding)
        start += 4 * quarter
    for i in range(start, stop):
        folded = join(folded, partial_of_one(kind, values, folding, i), values, folding)
    return folded


cdef void build_summary(fold_t* level, const value_t* values, const Folding* folding) noexcept nogil:
    """Threads may build one summary at once, so each entry is written with its final value."""
    cdef index_t block, i, size = folding.track.size // FAN_OUT
    cdef fold_t folded
    for block in range(size):
        level[block] = fold_samples(level, values, folding, block * FAN_OUT, (block + 1) * FAN_OUT)
    while size:
        for block in range(size // FAN_OUT):
            folded = partial_of_none(level)
            for i in range(block * FAN_OUT, (block + 1) * FAN_OUT):
                folded = join(folded, level[i], values, folding)
            level[size + block] = folded
        level += size
        size //= FAN_OUT


cdef fold_t fold_long_range(const fold_t* level, const value_t* values, const Folding* folding,
                            index_t start, index_t stop) noexcept nogil:
    cdef index_t size = folding.track.size // FAN_OUT
    cdef index_t first = (start + FAN_OUT - 1) // FAN_OUT, last = stop // FAN_OUT
    cdef fold_t early = fold_samples(level, values, folding, start, first * FAN_OUT)
    cdef fold_t late = fold_samples(level, values, folding, last * FAN_OUT, stop)
    while first < last:
        while first < last and first % FAN_OUT:
            early = join(early, level[first], values, folding)
            first += 1
        while first < last and last % FAN_OUT:
            last -= 1
            late = join(level[last], late, values, folding)
        level += size
        size, first, last = size // FAN_OUT, first // FAN_OUT, last // FAN_OUT
    return join(early, late, values, folding)


cdef inline fold_t fold_range(const fold_t* kind, const value_t* values, const Folding* folding,
                              index_t start, index_t stop) noexcept nogil:
    if stop - start >= 2 * FAN_OUT and folding.summary:
        return fold_long_range(<const fold_t*>folding.summary, values, folding, start, stop)
    return fold_samples(kind, values, folding, start, stop)


cdef inline fold_t extended(fold_t folded, fold_t more, bint onwards, const value_t* values,
                            const Folding* folding) noexcept nogil:
    return join(folded, more, values, folding) if onwards else join(more, folded, values, folding)


cdef inline void fold_outwards(fold_t* partials, const value_t* values, const Folding* folding,
                               index_t pivot, const index_t* edges, index_t rows, bint onwards,
                               fold_t* running) noexcept nogil:
    """Give each row the samples from its start to the pivot or, `onwards`, add the rest."""
    cdef index_t i, heading = 1 if onwards else -1, row = 0 if onwards else rows - 1
    cdef index_t at = edges[row], sample = at if onwards else at - 1
    cdef index_t samples = (edges[rows - 1 - row] - at) * heading
    cdef fold_t folded = fold_range(partials, values, folding, min(at, pivot), max(at, pivot))
    if samples < min(2 * TILE, 4 * rows + 16):
        # One loop over samples and one over rows, with no branch to mispredict per row.
        running[0] = folded
        for i in range(samples):
            folded = extended(folded, partial_of_one(partials, values, folding, sample), onwards, values, folding)
            running[i + 1] = folded
            sample += heading
        for row in range(rows):
            folded = running[(edges[row] - at) * heading]
            partials[row] = join(partials[row], folded, values, folding) if onwards else folded
        return
    for i in range(rows):
        folded = extended(
            folded, fold_range(partials, values, folding, min(at, edges[row]), max(at, edges[row])),
            onwards, values, folding)
        partials[row] = join(partials[row], folded, values, folding) if onwards else folded
        at = edges[row]
        row += heading


cdef inline bint follows(const Cover* cover, index_t row) noexcept nogil:
    """Whether neither end of the row's look-back lies before that of the previous row."""
    return (cover.starts[row] >= cover.starts[row - 1]) & (cover.stops[row] >= cover.stops[row - 1])


cdef void fold_rows(fold_t* partials, const value_t* values, Folding folding, const Cover* cover,
                    void* running) noexcept nogil:
    cdef const index_t* starts = cover.starts
    cdef const index_t* stops = cover.stops
    cdef index_t end, pivot, row = 0, rows = cover.rows
    while row < rows:
        pivot, end = stops[row], row + 1
        if pivot - starts[row] > 4:
            while end < rows and starts[end] < pivot and follows(cover, end):
                end += 1
        if end == row + 1:
            partials[row] = fold_range(partials, values, &folding, starts[row], pivot)
        else:
            fold_outwards(partials + row, values, &folding, pivot, starts + row, end - row, False,
                          <fold_t*>running)
            fold_outwards(partials + row, values, &folding, pivot, stops + row, end - row, True,
                          <fold_t*>running)
        row = end
