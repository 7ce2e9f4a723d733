# Ranks on steady clocks, which can be guessed and then only checked.
#
# At the rate of the axis, each row passes one more sample than the row before it, until a
# dropout or drift breaks the run. At a much higher rate, a rank follows from the time by a
# division. Both guesses give up within a few rows on irregular times.

cdef enum:
    RUN_CHECK = 16  # rows that are checked at once
    FIRST_RUN = 4  # the fewest rows before a break. No caller has fewer
    ROWS_PER_BREAK = 96  # with shorter runs than this, merging is faster
    MOST_RUNS = TILE // ROWS_PER_BREAK + 6

# Rows up to `stop`, of which row i has the rank i + shift.
cdef struct SteadyRun:
    index_t stop, shift


cdef inline bint in_step(side_t* side, const key_t* keys, const key_t* times,
                         index_t count) noexcept nogil:
    """Whether each row i has passed times[i - 1] but not times[i]."""
    cdef index_t i
    cdef uint64_t wrong = 0, key
    for i in range(count):
        if key_t is int64_t:
            # Signs of differences, since not every processor compares vectors of 64 bits.
            key = <uint64_t>keys[i] - (side_t is Exclusive)
            wrong |= ((key - <uint64_t>times[i - 1]) | (<uint64_t>times[i] - key - 1))
        else:
            wrong |= (0 if passed(side, times[i - 1], keys[i]) & at_most(keys[i], times[i])
                      & (not passed(side, times[i], keys[i])) & at_most(times[i - 1], keys[i])
                      else UINT64_MAX)
    return wrong >> 62 == 0


cdef index_t find_steady_runs(side_t* side, const key_t* keys, index_t rows, const key_t* times,
                              index_t rank, index_t low, index_t high, Array values,
                              SteadyRun* runs) noexcept nogil:
    """The runs that cover all rows, the first of which has `rank`. None if they are too short.

    Every rank is then between low and high, exclusive, and the samples from the one before the
    first rank to that of the last are known to ascend. Their `values` are fetched meanwhile.
    """
    cdef index_t i, start, stop, good, shift, count = 0, row = 0
    if key_t is int64_t:
        if keys[0] < INT64_MIN // 2 + 2 or keys[rows - 1] > INT64_MAX // 2:
            return 0  # differences might wrap around
    if not (low < rank <= high - FIRST_RUN and in_step(side, keys, times + rank, FIRST_RUN)):
        return 0
    while low < rank < high and count <= min(row // FIRST_RUN, 3 + row // ROWS_PER_BREAK):
        shift = rank - row
        stop = min(rows, high - shift)
        if not in_step(side, keys + row, times + rank, 1):
            return 0
        while row + RUN_CHECK <= stop and in_step(side, keys + row, times + shift + row, RUN_CHECK):
            prefetch(<size_t>(times + shift + row) + PREFETCH_BYTES)
            prefetch(<size_t>(times + shift + row) + PREFETCH_BYTES + CACHE_LINE)
            prefetch(<size_t>values.data + (shift + row) * values.width)
            row += RUN_CHECK
        good, start = True, row
        for i in range(min(RUN_CHECK, stop - row)):  # without a branch on where the run ends
            good &= in_step(side, keys + start + i, times + shift + start + i, 1)
            row += good
        runs[count] = SteadyRun(row, shift)
        count += 1
        if row == rows:
            return count
        rank = gallop(side, keys[row], times, row - 1 + shift, high, 2)
        if not ascends(times, row - 1 + shift, min(rank + 1, high)):
            return 0
    return 0


cdef bint rank_in_step(side_t* side, const key_t* keys, index_t rows, const key_t* times,
                       index_t low, index_t size, index_t bias, index_t* ranks) noexcept nogil:
    cdef SteadyRun runs[MOST_RUNS]
    cdef index_t run, row, shift, start = 0
    cdef index_t count = find_steady_runs(side, keys, rows, times, low, 0, size, NO_ARRAY, runs)
    for run in range(count):
        shift = runs[run].shift + bias
        for row in range(start, runs[run].stop):
            ranks[row] = row + shift
        start = runs[run].stop
    return count > 0


cdef bint rank_by_division(side_t* side, const key_t* keys, index_t rows, const key_t* times,
                           index_t low, index_t high, index_t bias, index_t* ranks) noexcept nogil:
    """Rank rows among the four or more samples low..high, if those are evenly spaced."""
    cdef key_t first = times[low]
    cdef double rate = (high - 1 - low) / gap(first, times[high - 1])
    cdef double last = high - 2 - low
    cdef index_t row, near, wrong = 0
    for row in range(1, 4):
        near = (high - low) * row // 4
        if not fabs(gap(first, times[low + near]) * rate - near) < 0.5:
            return False
    for row in range(rows):
        # The sample that should be nearest. It is the only one that could lie on either side.
        ranks[row] = <index_t>fmin(fmax(gap(first, keys[row]) * rate + 0.5, 1), last)
    for row in range(rows):
        near = low + ranks[row]
        ranks[row] = near + passed(side, times[near], keys[row]) + bias
        if passed(side, times[near + 1], keys[row]) or not passed(side, times[near - 1], keys[row]):
            ranks[row] = bisect(side, keys[row], times, low, high) + bias
            wrong += 1
            if wrong > 8 + row // 16:
                return False
    return True
