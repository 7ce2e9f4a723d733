# A row's rank is the position of the first sample that it has not passed.
# Irregular times make every comparison a coin toss, so these loops do not branch
# on one, and each keeps several independent searches in flight.

cdef enum:
    TILE = 2048
    FENCE = 16  # rows between the ranks that find out where samples crowd
    MOST_FENCES = 128  # TILE / FENCE
    LANES = 6
    STEPS_PER_PREFETCH = 4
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


cdef struct MergeCursor:
    index_t row, sample


cdef inline void want(Ahead* ahead, int stream, const void* start, index_t first, index_t count,
                      index_t width) noexcept nogil:
    ahead.at[stream] = <size_t>start + first * width
    ahead.stop[stream] = ahead.at[stream] + count * width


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


cdef inline index_t rank_soon(side_t* side, key_t key, const key_t* times,
                              index_t low, index_t high) noexcept nogil:
    """`bisect` for a rank expected at `low` or just after."""
    cdef const key_t* next = times + low
    if high - low <= 4 or passed(side, next[4], key):
        return gallop(side, key, times, low, high, 4)
    return (low + passed(side, next[0], key) + passed(side, next[1], key)
            + passed(side, next[2], key) + passed(side, next[3], key))


cdef inline index_t rank_near(side_t* side, key_t key, const key_t* times, index_t low,
                              index_t high, index_t hint) noexcept nogil:
    """`bisect` for a rank that is probably at `hint` or soon after."""
    if hint == low or (low < hint <= high and passed(side, times[hint - 1], key)):
        return rank_soon(side, key, times, hint, high)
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


cdef inline void take_step(side_t* side, const key_t* keys, const key_t* times, MergeCursor* lane,
                           index_t* ranks) noexcept nogil:
    cdef index_t step = passed(side, times[lane.sample], keys[lane.row])
    ranks[lane.row] = lane.sample
    lane.sample += step
    lane.row += not step


cdef inline void take_steps(side_t* side, const key_t* keys, const key_t* times, MergeCursor* lanes,
                            index_t* ranks) noexcept nogil:
    # Spelled out, so that every compiler keeps each lane in registers.
    take_step(side, keys, times, lanes, ranks)
    take_step(side, keys, times, lanes + 1, ranks)
    take_step(side, keys, times, lanes + 2, ranks)
    take_step(side, keys, times, lanes + 3, ranks)
    take_step(side, keys, times, lanes + 4, ranks)
    take_step(side, keys, times, lanes + 5, ranks)


cdef inline index_t steps_left(MergeCursor lane, MergeCursor room) noexcept nogil:
    """How many a lane can take and stay in bounds, whichever way they go."""
    return min(room.row - lane.row, room.sample - lane.sample)


cdef inline bint advance_lanes(side_t* side, const key_t* keys, const key_t* times, MergeCursor* at,
                               index_t steps, MergeCursor room, index_t* ranks, size_t* wanted,
                               const size_t* paces) noexcept nogil:
    """All lanes but the last must have that many steps left. False if the last one runs out."""
    cdef MergeCursor lanes[LANES]
    cdef size_t a = wanted[0], b = wanted[1], c = wanted[2]
    cdef size_t a_pace = paces[0], b_pace = paces[1], c_pace = paces[2]
    cdef index_t i, _, blocks = min(steps, steps_left(at[LANES - 1], room)) // STEPS_PER_PREFETCH
    for i in range(LANES):
        lanes[i] = at[i]
    for _ in range(blocks):
        prefetch(a)
        prefetch(a + a_pace // 2)
        prefetch(b)
        prefetch(c)
        a, b, c = a + a_pace, b + b_pace, c + c_pace
        for i in range(STEPS_PER_PREFETCH):
            take_steps(side, keys, times, lanes, ranks)
    for _ in range(steps - blocks * STEPS_PER_PREFETCH):
        if lanes[LANES - 1].row == room.row or lanes[LANES - 1].sample == room.sample:
            return False
        take_steps(side, keys, times, lanes, ranks)
    for i in range(LANES):
        at[i] = lanes[i]
    wanted[0], wanted[1], wanted[2] = a, b, c
    return True


cdef inline void place_lanes(side_t* side, const key_t* keys, index_t rows, const key_t* times,
                             index_t samples, index_t length, index_t* starts) noexcept nogil:
    """The row that the merge of rows >= 1 and samples is at, after each multiple of `length`."""
    cdef index_t lane, half, row, size = min(rows, samples) + 1
    for lane in range(LANES):
        starts[lane] = max(0, lane * length - samples)
    while size > 1:
        half = size >> 1
        for lane in range(1, LANES):
            row = min(starts[lane] + half, min(lane * length, rows))
            starts[lane] += (row - starts[lane]) & (
                passed(side, times[lane * length - row], keys[row - 1]) - 1)
        size -= half


cdef bint merge_lanes(side_t* side, const key_t* keys, index_t rows, index_t key_room,
                      const key_t* times, index_t low, index_t high, index_t time_room,
                      index_t bias, index_t* ranks, Ahead* ahead) noexcept nogil:
    """Merge rows with samples low..high as LANES equal stretches of the merge path.

    Every step takes one row or one sample, so each lane starts where row + sample is
    a known diagonal. Lanes may stray as far as the rooms allow. False means that there
    is too little to merge, or that they did not meet, which only unsorted input can cause.
    """
    cdef index_t starts[LANES]
    cdef size_t paces[STREAMS]
    cdef MergeCursor at[LANES]
    cdef MergeCursor room = MergeCursor(key_room, time_room + bias)
    cdef index_t lane, row, steps, done = 0
    # The last sample, and the first row that passes it, stop the last lane.
    cdef index_t samples = high - 1 - low, merged = max(rows - 9, 0)
    merged = 0 if passed(side, times[high - 1], keys[merged]) else merged
    if side_t is Inclusive:
        merged = bisect(EXCLUSIVE, times[high - 1], keys, merged, rows - 1)
    else:
        merged = bisect(INCLUSIVE, times[high - 1], keys, merged, rows - 1)
    cdef index_t length = (merged + samples) // LANES
    if merged == 0 or length == 0:
        return False

    place_lanes(side, keys, merged, times + low, samples, length, starts)
    for lane in range(LANES):
        at[lane] = MergeCursor(starts[lane], low + bias + lane * length - starts[lane])
    for lane in range(STREAMS):
        paces[lane] = (ahead.stop[lane] - ahead.at[lane]) // (length // STEPS_PER_PREFETCH + 1)
    while done < length:
        steps = length - done
        for lane in range(LANES - 1):
            steps = min(steps, steps_left(at[lane], room))
        if steps <= 0 or not advance_lanes(side, keys, times - bias, at, steps, room, ranks,
                                           ahead.at, paces):
            return False
        done += steps
    cdef MergeCursor end = at[LANES - 1]
    if end.row > merged or end.sample - bias >= high:
        return False
    for lane in range(1, LANES):
        row = starts[lane]
        if at[lane - 1].row != row:
            return False
        # Where two lanes share a row, the earlier one wrote last and had not finished it.
        ranks[row] = rank_soon(side, keys[row], times, low + lane * length - row, high) + bias
    merge_tail(side, keys, end.row, rows, times, end.sample - bias, high, bias, ranks)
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
