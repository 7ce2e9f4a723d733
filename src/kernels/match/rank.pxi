# A row's rank is the position of the first sample that it has not passed.
# Irregular times make every comparison a coin toss, so these loops do not branch
# on one, and each keeps several independent searches in flight.

cdef enum:
    TILE = 2048
    FENCE = 16  # rows between the ranks that find out where samples crowd
    MOST_FENCES = 128  # TILE / FENCE
    LANES = 6
    STEPS_PER_PREFETCH = 16
    CACHE_LINE = 64
    STREAMS = 3
    FEWEST_LANE_STEPS = 8
    ROWS_PER_RUN = 16  # with this many rows per sample, search from the samples' side
    SAMPLES_PER_BISECTION = 8  # with this many samples per row, bisect instead of merging

# Memory that later stages will need. Merging is bound by arithmetic and they are
# bound by memory, so fetching it during the merge hides most of their cost.
cdef struct Ahead:
    size_t at[STREAMS]
    size_t stop[STREAMS]
    Array values  # by sample, for a tile of several pieces
    bint out_of_step  # whether steady runs were looked for in vain


cdef inline void want(Ahead* ahead, int stream, const void* start, index_t first, index_t count,
                      index_t width) noexcept nogil:
    ahead.at[stream] = <size_t>start + first * width
    ahead.stop[stream] = ahead.at[stream] + count * width


cdef inline void fetch_ahead(Ahead* ahead, const size_t* paces) noexcept nogil:
    cdef size_t at, stop
    cdef int stream
    for stream in range(STREAMS):
        at = ahead.at[stream]
        stop = min(at + paces[stream], ahead.stop[stream])
        while at < stop:
            prefetch(at)
            at += CACHE_LINE
        ahead.at[stream] = at


cdef inline index_t bisect(side_t* side, key_t key, const key_t* times,
                           index_t low, index_t high) noexcept nogil:
    cdef index_t half, size = high - low
    if size <= 0:
        return low
    while size > 1:
        half = size >> 1
        low += half & -passed(side, times[low + half], key)
        size -= half
    return low + passed(side, times[low], key)


cdef inline index_t gallop(side_t* side, key_t key, const key_t* times,
                           index_t low, index_t high, index_t step) noexcept nogil:
    """`bisect` for a rank expected within `step` of `low`."""
    while step < high - low and passed(side, times[low + step], key):
        low += step
        step *= 2
    return bisect(side, key, times, low, min(low + step, high))


cdef inline index_t rank_near(side_t* side, key_t key, const key_t* times, index_t low,
                              index_t high, index_t hint) noexcept nogil:
    """`bisect` for a rank that is probably at `hint` or soon after."""
    if low < hint <= high and passed(side, times[hint - 1], key):
        return gallop(side, key, times, hint, high, 4)
    return bisect(side, key, times, low, high)


cdef void bisect_rows(side_t* side, const key_t* keys, index_t rows, const key_t* times,
                      index_t low, index_t high, index_t bias, index_t* ranks) noexcept nogil:
    """Bisect low < high for all rows at once, a level at a time."""
    cdef index_t row, half, size = high - low
    for row in range(rows):
        ranks[row] = low
    while size > 1:
        half = size >> 1
        for row in range(rows):
            ranks[row] += half & -passed(side, times[ranks[row] + half], keys[row])
        size -= half
    for row in range(rows):
        ranks[row] += passed(side, times[ranks[row]], keys[row]) + bias


cdef void bisect_ranges(side_t* side, const key_t* keys, index_t count, const key_t* times,
                        index_t* ranks, index_t* sizes) noexcept nogil:
    """As `bisect_rows`, but each key has its own range: sizes[i] >= 1 samples from ranks[i]."""
    cdef index_t i, half, largest = 1
    for i in range(count):
        largest = max(largest, sizes[i])
    while largest > 1:
        for i in range(count):
            half = sizes[i] >> 1
            ranks[i] += half & -passed(side, times[ranks[i] + half], keys[i])
            sizes[i] -= half
        largest -= largest >> 1
    for i in range(count):
        ranks[i] += passed(side, times[ranks[i]], keys[i])


cdef void rows_before_samples(side_t* side, const key_t* keys, index_t rows, const key_t* times,
                              index_t samples, index_t* stops) noexcept nogil:
    """Where the run of rows with each rank ends. There are samples + 1 runs."""
    if side_t is Inclusive:
        bisect_rows(EXCLUSIVE, times, samples, keys, 0, rows, 0, stops)
    else:
        bisect_rows(INCLUSIVE, times, samples, keys, 0, rows, 0, stops)
    stops[samples] = rows


cdef inline void merge_tail(side_t* side, const key_t* keys, index_t row, index_t rows,
                            const key_t* times, index_t seen, index_t high, index_t bias,
                            index_t* ranks) noexcept nogil:
    cdef index_t step
    while row < rows and seen < high:
        step = passed(side, times[seen], keys[row])
        ranks[row] = seen + bias
        seen += step
        row += 1 - step
    while row < rows:
        ranks[row] = high + bias
        row += 1


cdef inline index_t lane_step(side_t* side, const key_t* keys, const key_t* times, index_t row,
                              index_t diagonal, index_t* ranks) noexcept nogil:
    ranks[row] = diagonal - row
    return row + (not passed(side, times[diagonal - row], keys[row]))


cdef void advance_lanes(side_t* side, const key_t* keys, const key_t* times, index_t* at,
                        index_t first, index_t steps, index_t length,
                        index_t* ranks) noexcept nogil:
    # Spelled out, so that every compiler keeps each lane in a register.
    cdef index_t a = at[0], b = at[1], c = at[2], d = at[3], e = at[4], f = at[5]
    cdef index_t diagonal
    for diagonal in range(first, first + steps):
        a = lane_step(side, keys, times, a, diagonal, ranks)
        b = lane_step(side, keys, times, b, diagonal + length, ranks)
        c = lane_step(side, keys, times, c, diagonal + 2 * length, ranks)
        d = lane_step(side, keys, times, d, diagonal + 3 * length, ranks)
        e = lane_step(side, keys, times, e, diagonal + 4 * length, ranks)
        f = lane_step(side, keys, times, f, diagonal + 5 * length, ranks)
    at[0], at[1], at[2], at[3], at[4], at[5] = a, b, c, d, e, f


cdef bint merge_lanes(side_t* side, const key_t* keys, index_t rows, index_t key_room,
                      const key_t* times, index_t low, index_t high, index_t time_room,
                      index_t bias, index_t* ranks, Ahead* ahead) noexcept nogil:
    """Merge rows with samples low..high as LANES equal stretches of the merge path.

    Every step takes one row or one sample, so row + sample is a known diagonal
    and a lane's only state is its row. Lanes may stray as far as the rooms allow.
    False means that they did not meet, which only unsorted input can cause.
    """
    cdef index_t starts[LANES + 1]
    cdef index_t sizes[LANES + 1]
    cdef index_t at[LANES]
    cdef size_t paces[STREAMS]
    cdef index_t lane, half, row, steps, safe, diagonal, done = 0
    # The last sample, and the first row that passes it, stop the last lane.
    cdef index_t samples = high - 1 - low, merged
    if side_t is Inclusive:
        merged = bisect(EXCLUSIVE, times[high - 1], keys, 0, rows - 1)
    else:
        merged = bisect(INCLUSIVE, times[high - 1], keys, 0, rows - 1)
    cdef index_t length = (merged + samples) // LANES

    for lane in range(LANES + 1):
        starts[lane] = max(0, lane * length - samples)
        sizes[lane] = min(lane * length, merged) - starts[lane] + 1
    steps = min(merged, samples) + 1
    while steps > 1:
        for lane in range(1, LANES + 1):
            half = sizes[lane] >> 1
            row = starts[lane] + half
            diagonal = low + lane * length
            starts[lane] += half & (passed(side, times[diagonal - row], keys[max(row, 1) - 1]) - 1)
            sizes[lane] -= half
        steps -= steps >> 1

    for lane in range(STREAMS):
        paces[lane] = (ahead.stop[lane] - ahead.at[lane]) // (length // STEPS_PER_PREFETCH + 1)
    memcpy(at, starts, sizeof(at))
    while done < length:
        safe = length
        for lane in range(LANES):
            row = at[lane]
            safe = min(safe, done + key_room - row, time_room - (low + lane * length - row))
        if safe <= done:
            return False
        while done < safe:
            fetch_ahead(ahead, paces)
            steps = min(safe - done, STEPS_PER_PREFETCH)
            advance_lanes(side, keys, times - bias, at, low + done + bias, steps, length, ranks)
            done += steps
    if memcmp(at, &starts[1], sizeof(at)):
        return False
    # Where two lanes share a row, the earlier one wrote last and had not finished it.
    for lane in range(1, LANES):
        row = starts[lane]
        ranks[row] = gallop(side, keys[row], times, low + lane * length - row, high, 4) + bias
    row = starts[LANES]
    merge_tail(side, keys, row, rows, times, low + LANES * length - row, high, bias, ranks)
    return True


cdef void rank_evenly(side_t* side, const key_t* keys, index_t rows, index_t key_room,
                      const key_t* times, index_t low, index_t high, index_t time_room,
                      index_t bias, index_t* ranks, index_t* scratch, Ahead* ahead) noexcept nogil:
    """Write rank + bias for ascending rows whose ranks lie in low..high, by the cheapest walk."""
    cdef index_t sample, row, stop, start = 0, samples = high - low
    if samples * ROWS_PER_RUN <= rows:
        rows_before_samples(side, keys, rows, times + low, samples, scratch)
        for sample in range(samples + 1):
            stop = scratch[sample]
            for row in range(start, stop):
                ranks[row] = low + sample + bias
            start = stop
    elif samples > rows * SAMPLES_PER_BISECTION:
        bisect_rows(side, keys, rows, times, low, high, bias, ranks)
    elif rows + samples < LANES * FEWEST_LANE_STEPS or not merge_lanes(
            side, keys, rows, key_room, times, low, high, time_room, bias, ranks, ahead):
        merge_tail(side, keys, 0, rows, times, low, high, bias, ranks)


cdef void rank_rows(side_t* side, const key_t* keys, index_t rows, index_t key_room,
                    const key_t* times, index_t low, index_t high, index_t time_room,
                    index_t bias, index_t* ranks, index_t* scratch, Ahead* ahead) noexcept nogil:
    """Guess the ranks, or `rank_evenly` after setting apart the rows where samples crowd."""
    cdef key_t fence_keys[MOST_FENCES]
    cdef index_t fences[MOST_FENCES]
    cdef index_t fence, stop, rank, start = 0, reached = low, count = (rows - 1) // FENCE
    cdef bint dense = high - low > rows * SAMPLES_PER_BISECTION
    if rows >= 2 * FENCE:
        if dense and rank_by_division(side, keys, rows, times, low, high, bias, ranks):
            return
        if not ahead.out_of_step and 15 * rows < 16 * (high - low) < 17 * rows and rank_in_step(
                side, keys, rows, times, low, min(high + 1, time_room), bias, ranks):
            return
    if dense and count > 1:
        for fence in range(count):
            fence_keys[fence] = keys[(fence + 1) * FENCE - 1]
        bisect_rows(side, fence_keys, count, times, low, high, 0, fences)
        fences[count] = high
        for fence in range(count + 1):
            rank = max(fences[fence], reached)
            if rank - reached > FENCE * SAMPLES_PER_BISECTION:
                stop = min((fence + 1) * FENCE, rows)
                if start < fence * FENCE:
                    rank_evenly(side, keys + start, fence * FENCE - start, key_room - start, times,
                                low, reached, time_room, bias, ranks + start, scratch, ahead)
                start = fence * FENCE
                bisect_rows(side, keys + start, stop - start, times, reached, rank, bias,
                            ranks + start)
                start, low = stop, rank
            reached = rank
    if start < rows:
        rank_evenly(side, keys + start, rows - start, key_room - start, times, low, high,
                    time_room, bias, ranks + start, scratch, ahead)
