# Folding the look-backs of many rows, which mostly overlap.
#
# Nothing is ever subtracted from a running total, so a huge or infinite value touches only the rows
# that cover it. Instead, rows whose look-backs share a point (the pivot) fold outwards from it.
# That visits each sample at most twice, however much the look-backs overlap:
#
#     row 0   (----------]
#     row 1      (-------|---]
#     row 2         (----|-------]
#                <-- pivot -->
#
# A long stretch is read from the summary. That is a tree in one array: first the partial result of
# every FAN_OUT samples, then of every FAN_OUT of those, and so on.
#
# Needs: the folds of methods/index.pxi, and a cover from cover.pxi.
# Offers: fold_rows, build_summary, summary_size, with_sample and follows.

cdef enum:
    FAN_OUT = 32


cdef inline index_t summary_size(index_t samples) noexcept nogil:
    """Return how many partial results to allocate for the summary of `samples` samples."""
    return samples // (FAN_OUT - 1) + 1


cdef inline fold_t with_sample(const fold_t* kind, fold_t folded, const value_t* values,
                               const Folding* folding, index_t sample) noexcept nogil:
    """Return a partial result with one more sample at its end."""
    return join(folded, partial_of_one(kind, values, folding, sample), values, folding)


cdef inline fold_t fold_samples(const fold_t* kind, const value_t* values, const Folding* folding,
                                index_t start, index_t stop) noexcept nogil:
    """Return the partial result of the samples start..stop, reading each of them."""
    cdef fold_t folded = partial_of_none(kind)
    cdef fold_t second = folded, third = folded, fourth = folded
    cdef index_t i, quarter = (stop - start) >> 2
    # Each join depends on the previous one, so interleave four quarters to keep the CPU busy.
    if quarter >= 4:
        for i in range(start, start + quarter):
            prefetch(<size_t>(values + 4 * i - 3 * start) + PREFETCH_BYTES // 4)
            folded = with_sample(kind, folded, values, folding, i)
            second = with_sample(kind, second, values, folding, i + quarter)
            third = with_sample(kind, third, values, folding, i + 2 * quarter)
            fourth = with_sample(kind, fourth, values, folding, i + 3 * quarter)
        folded = join(join(folded, second, values, folding), join(third, fourth, values, folding),
                      values, folding)
        start += 4 * quarter
    for i in range(start, stop):
        folded = with_sample(kind, folded, values, folding, i)
    return folded


cdef void build_summary(fold_t* level, const value_t* values,
                        const Folding* folding) noexcept nogil:
    """Fill in the summary, from its lowest level up.

    Two threads may build the same summary at once, so each entry only ever gets its final value.
    """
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


cdef fold_t fold_long_stretch(const fold_t* level, const value_t* values, const Folding* folding,
                              index_t start, index_t stop) noexcept nogil:
    """Fold the samples start..stop: whole blocks from the summary, and the rest one by one."""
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


cdef inline fold_t fold_stretch(const fold_t* kind, const value_t* values, const Folding* folding,
                                index_t start, index_t stop) noexcept nogil:
    if stop - start >= 2 * FAN_OUT and folding.summary:
        return fold_long_stretch(<const fold_t*>folding.summary, values, folding, start, stop)
    return fold_samples(kind, values, folding, start, stop)


cdef inline fold_t extended(fold_t folded, fold_t more, bint onwards, const value_t* values,
                            const Folding* folding) noexcept nogil:
    """Join `more` after the partial result if `onwards`, and else before it."""
    return join(folded, more, values, folding) if onwards else join(more, folded, values, folding)


cdef inline void fold_outwards(fold_t* partials, const value_t* values, const Folding* folding,
                               index_t pivot, const index_t* edges, index_t rows, bint onwards,
                               fold_t* running) noexcept nogil:
    """Fold from the pivot to each row's edge.

    Call this twice. Without `onwards`, `edges` are the rows' starts, and it writes `partials`.
    With `onwards`, `edges` are the rows' stops, and it joins its results onto `partials`.
    """
    cdef index_t i, heading = 1 if onwards else -1, row = 0 if onwards else rows - 1
    cdef index_t at = edges[row], sample = at if onwards else at - 1
    cdef index_t samples = (edges[rows - 1 - row] - at) * heading
    cdef fold_t folded = fold_stretch(partials, values, folding, min(at, pivot), max(at, pivot))
    cdef fold_t more
    if samples < min(2 * TILE, 4 * rows + 16):
        # With few samples per row, keep every running result and look up one for each row.
        # That leaves no inner loop whose varying length the processor would mispredict.
        running[0] = folded
        for i in range(samples):
            folded = extended(folded, partial_of_one(partials, values, folding, sample), onwards,
                              values, folding)
            running[i + 1] = folded
            sample += heading
        for row in range(rows):
            folded = running[(edges[row] - at) * heading]
            partials[row] = join(partials[row], folded, values, folding) if onwards else folded
        return
    for i in range(rows):
        more = fold_stretch(partials, values, folding, min(at, edges[row]), max(at, edges[row]))
        folded = extended(folded, more, onwards, values, folding)
        partials[row] = join(partials[row], folded, values, folding) if onwards else folded
        at = edges[row]
        row += heading


cdef inline bint follows(const Cover* cover, index_t row) noexcept nogil:
    """Return whether neither end of the row's look-back lies before that of the previous row."""
    return (cover.starts[row] >= cover.starts[row - 1]) & (cover.stops[row] >= cover.stops[row - 1])


cdef void fold_rows(fold_t* partials, const value_t* values, Folding folding, const Cover* cover,
                    void* running) noexcept nogil:
    """Write the partial result of each row's look-back."""
    cdef const index_t* starts = cover.starts
    cdef const index_t* stops = cover.stops
    cdef index_t end, pivot, row = 0, rows = cover.rows
    while row < rows:
        pivot, end = stops[row], row + 1
        if pivot - starts[row] > 4:  # A shorter look-back is folded faster on its own.
            while end < rows and starts[end] < pivot and follows(cover, end):
                end += 1
        if end == row + 1:
            partials[row] = fold_stretch(partials, values, &folding, starts[row], pivot)
        else:
            fold_outwards(partials + row, values, &folding, pivot, starts + row, end - row, False,
                          <fold_t*>running)
            fold_outwards(partials + row, values, &folding, pivot, stops + row, end - row, True,
                          <fold_t*>running)
        row = end
