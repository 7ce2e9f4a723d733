# Folding the samples in each row's look-back.
#
# Nothing is ever subtracted from a running total, so a huge or infinite value
# touches only the rows that cover it. Rows whose look-backs share a point (the
# pivot) fold outwards from it, which visits each sample at most twice however
# much they overlap. Long stretches are read from a tree of block summaries.

cdef enum:
    FAN_OUT = 32

cdef struct Total:
    char unused

cdef struct Least:
    char unused

cdef struct Greatest:
    char unused

ctypedef fused fold_t:
    Total
    Least
    Greatest

ctypedef fused real_t:
    float
    double


cdef inline Partial nothing(fold_t* fold) noexcept nogil:
    if fold_t is Total:
        return Partial(0, 0)
    else:
        return Partial(INFINITY, INFINITY)


cdef inline Partial leaf(fold_t* fold, double value, index_t position) noexcept nogil:
    if fold_t is Total:
        return Partial(value, -0.0)  # adding -0.0 compiles to nothing
    elif fold_t is Least:
        return Partial(value, position)
    else:
        return Partial(-value, position)


cdef inline Partial join(fold_t* fold, Partial a, Partial b) noexcept nogil:
    cdef double total, share
    cdef bint second_wins
    if fold_t is Total:
        # Keeping the rounding error makes the order of additions all but irrelevant.
        total = a.first + b.first
        share = total - a.first
        return Partial(total, a.second + (b.second + ((a.first - (total - share))
                                                      + (b.first - share))))
    else:
        second_wins = (b.first < a.first) | ((b.first == a.first) & (b.second < a.second))
        return Partial(b.first if second_wins else a.first, b.second if second_wins else a.second)


cdef inline Partial fold_samples(fold_t* fold, const real_t* values, index_t step,
                                 index_t start, index_t stop, Partial folded) noexcept nogil:
    cdef index_t i
    for i in range(start, stop):
        folded = join(fold, folded, leaf(fold, values[i * step], i))
    return folded


cdef Partial fold_blocks(fold_t* fold, const Partial* level, index_t size,
                         index_t start, index_t stop, Partial folded) noexcept nogil:
    while start < stop:
        while start < stop and start % FAN_OUT:
            folded = join(fold, folded, level[start])
            start += 1
        while start < stop and stop % FAN_OUT:
            stop -= 1
            folded = join(fold, folded, level[stop])
        level += size
        size, start, stop = size // FAN_OUT, start // FAN_OUT, stop // FAN_OUT
    return folded


cdef inline Partial fold_range(fold_t* fold, const real_t* values, const Track* track,
                               index_t start, index_t stop, Partial folded) noexcept nogil:
    cdef index_t first, last, step = track.values.step
    if stop - start >= 2 * FAN_OUT:
        first, last = (start + FAN_OUT - 1) // FAN_OUT, stop // FAN_OUT
        folded = fold_samples(fold, values, step, start, first * FAN_OUT, folded)
        folded = fold_blocks(fold, track.summary, track.size // FAN_OUT, first, last, folded)
        start = last * FAN_OUT
    return fold_samples(fold, values, step, start, stop, folded)


cdef void fold_outwards(fold_t* fold, const real_t* values, const Track* track, index_t pivot,
                        const index_t* edges, index_t rows, index_t heading,
                        Partial* partials, Partial* running) noexcept nogil:
    """Join to each row the samples between the pivot and its edge, walking away from the pivot."""
    cdef index_t i, row = 0 if heading > 0 else rows - 1
    cdef index_t at = edges[row], step = track.values.step, sample
    cdef index_t samples = (edges[rows - 1 - row] - at) * heading
    cdef Partial folded = fold_range(fold, values, track, min(at, pivot), max(at, pivot),
                                     nothing(fold))
    if 0 <= samples < min(2 * TILE, 4 * rows + 16):
        # One loop over samples and one over rows, with no branch to mispredict per row.
        running[0] = folded
        sample = at if heading > 0 else at - 1
        for i in range(samples):
            folded = join(fold, folded, leaf(fold, values[sample * step], sample))
            running[i + 1] = folded
            sample += heading
        for row in range(rows):
            i = min(<size_t>((edges[row] - at) * heading), <size_t>samples)
            partials[row] = join(fold, partials[row], running[i])
        return
    for i in range(rows):
        folded = fold_range(fold, values, track, min(at, edges[row]), max(at, edges[row]), folded)
        partials[row] = join(fold, partials[row], folded)
        at = edges[row]
        row += heading


cdef void fold_rows(fold_t* fold, const real_t* values, const Track* track,
                    Tile* tile) noexcept nogil:
    """Fold samples after[row]..before[row] into partials[row]."""
    cdef const index_t* starts = tile.after
    cdef const index_t* stops = tile.before
    cdef Partial* running = <Partial*>tile.end_keys
    cdef index_t piece, end, pivot, row = 0
    for piece in range(tile.pieces):
        while row < tile.cuts[piece + 1]:
            pivot = stops[row]
            if pivot - starts[row] <= 4:
                tile.partials[row] = fold_samples(fold, values, track.values.step, starts[row],
                                                  pivot, nothing(fold))
                row += 1
                continue
            end = row
            while end < tile.cuts[piece + 1] and starts[end] < pivot:
                tile.partials[end] = nothing(fold)
                end += 1
            fold_outwards(fold, values, track, pivot, starts + row, end - row, -1,
                          tile.partials + row, running)
            fold_outwards(fold, values, track, pivot, stops + row, end - row, 1,
                          tile.partials + row, running)
            row = end


cdef void fold_tile(const real_t* values, const Track* track, Tile* tile) noexcept nogil:
    if track.method == MIN:
        fold_rows(<Least*>NULL, values, track, tile)
    elif track.method == MAX:
        fold_rows(<Greatest*>NULL, values, track, tile)
    else:
        fold_rows(<Total*>NULL, values, track, tile)


cdef index_t* aggregate(const key_t* keys, const Track* track, Tile* tile) noexcept nogil:
    """Leave each row's newest sample in `before`, and return the samples that min or max chose."""
    cdef key_t* earliest = <key_t*>tile.cells
    cdef index_t row, count, empty, misses = 0
    cdef Partial folded
    cdef double total
    for row in range(tile.rows):
        earliest[row] = reach_back(keys[row], &track.reach)
    # A whole reach is one tick short of the look-back, so that stopping at the
    # smallest key still covers a sample there.
    search(key_t is double, earliest, tile.rows, track, tile, &tile.after_hint, 0, tile.after)
    search(track.exact, keys, tile.room, track, tile, &tile.before_hint, 0, tile.before)
    if track.method != COUNT:
        if track.value_type == FLOAT32:
            fold_tile(<const float*>track.values.data, track, tile)
        else:
            fold_tile(<const double*>track.values.data, track, tile)
    for row in range(tile.rows):
        count = max(tile.before[row] - tile.after[row], 0)
        empty = -<index_t>(count == 0)
        misses |= empty
        tile.before[row] = (tile.before[row] - 1) | empty
        if track.method == COUNT:
            tile.computed[row] = count
            continue
        folded = tile.partials[row]
        if track.method == MIN or track.method == MAX:
            tile.after[row] = <index_t>folded.second if folded.second < track.size else -1
            misses |= tile.after[row]
        else:
            total = folded.first + folded.second if isfinite(folded.second) else folded.first
            total = total / count if track.method == MEAN else total
            tile.computed[row] = total if count else NAN
    tile.missed = misses < 0
    return &tile.after[0] if track.method == MIN or track.method == MAX else &tile.before[0]


cdef void build_levels(fold_t* fold, const real_t* values, index_t step, index_t size,
                       Partial* level) noexcept nogil:
    cdef index_t block, i
    size //= FAN_OUT
    for block in range(size):
        level[block] = fold_samples(fold, values, step, block * FAN_OUT, (block + 1) * FAN_OUT,
                                    nothing(fold))
    while size:
        for block in range(size // FAN_OUT):
            level[size + block] = nothing(fold)
            for i in range(block * FAN_OUT, (block + 1) * FAN_OUT):
                level[size + block] = join(fold, level[size + block], level[i])
        level += size
        size //= FAN_OUT


cdef void build_summary(const real_t* values, const Track* track) noexcept nogil:
    cdef Partial* levels = <Partial*>track.summary
    if track.method == MIN:
        build_levels(<Least*>NULL, values, track.values.step, track.values.size, levels)
    elif track.method == MAX:
        build_levels(<Greatest*>NULL, values, track.values.step, track.values.size, levels)
    else:
        build_levels(<Total*>NULL, values, track.values.step, track.values.size, levels)


cdef class Summary:
    """Values to aggregate, and the tree over them that `summarise` fills in."""
    cdef Track track
    cdef object values, levels

    def __init__(self, values, int method):
        self.track.method = method
        self.track.values = strided(values)
        self.track.value_type = type_of(values)
        require(self.track.value_type >= FLOAT32, "float values")
        self.values = values
        self.levels = np.zeros(self.track.values.size // (FAN_OUT - 1) + 1, np.complex128)
        self.track.summary = <Partial*>items(self.levels, sizeof(Partial), 0)


cdef class Summarising(Work):
    cdef void** tracks

    cdef void run(self, index_t task, void* scratch) noexcept nogil:
        cdef Track* track = <Track*>self.tracks[task]
        if track.value_type == FLOAT32:
            build_summary(<const float*>track.values.data, track)
        else:
            build_summary(<const double*>track.values.data, track)


def summarise(list summaries, int threads):
    cdef Summarising work = Summarising()
    cdef Summary summary
    pointers = np.empty(len(summaries), np.intp)
    work.tracks = <void**>indices(pointers, 0)
    for summary in summaries:
        work.tracks[work.tasks] = &summary.track
        work.tasks += 1
        work.cost += summary.track.values.size
    work.execute(threads)
