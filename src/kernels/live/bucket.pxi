# The samples of one group in time order, with room to add more at the end.
#
# One allocation holds a plane of times, planes of `known` and `replaced` keys if the series has
# them, and then each sample's cells side by side. Everything in it is 8 bytes wide.

cdef int64_t ALWAYS = INT64_MIN  # when a pushed sample became known
cdef int64_t NEVER = INT64_MAX  # when it is replaced

# What the buckets hold that serve one search of a series.
cdef struct Shelf:
    index_t first, stop  # the value columns
    bint skips  # whether it leaves out the samples that lack one of them
    bint real  # whether the times are the bits of doubles
    index_t planes, cells
    index_t held  # in all groups

cdef struct Bucket:
    int64_t* memory
    index_t start, stop, room
    index_t revised  # how many of its samples get replaced
    index_t spared  # how many old times were kept for other shelves, when it was last trimmed

# Samples in time order. `cells` has `step` for each, and `chosen` picks some of them.
cdef struct Arrivals:
    const int64_t* times
    const int64_t* known
    const int64_t* replaced
    const int64_t* cells
    index_t step
    const index_t* chosen
    index_t count

# A `Reach` in the keys of a series. See there.
cdef struct Limits:
    int64_t oldest, start, stop, farthest
    int64_t known_by  # every row sees what is known by then
    uint64_t delay_spread


cdef inline double as_real(int64_t bits) noexcept nogil:
    cdef double real
    memcpy(&real, &bits, 8)
    return real


cdef inline int64_t as_bits(double real) noexcept nogil:
    cdef int64_t bits
    memcpy(&bits, &real, 8)
    return bits


cdef inline bint is_earlier(bint real, int64_t a, int64_t b) noexcept:
    return as_real(a) < as_real(b) if real else a < b


cdef inline index_t rank_in(side_t* side, const Shelf* shelf, const Bucket* bucket, int64_t key,
                            index_t start, index_t stop) noexcept:
    if shelf.real:
        return bisect(side, as_real(key), <const double*>bucket.memory, start, stop)
    return bisect(side, key, <const int64_t*>bucket.memory, start, stop)


cdef inline int64_t* plane_at(const Bucket* bucket, index_t plane, index_t sample) noexcept:
    return bucket.memory + plane * bucket.room + sample


cdef inline int64_t* cells_of(const Shelf* shelf, const Bucket* bucket, index_t sample) noexcept:
    return plane_at(bucket, shelf.planes, sample * shelf.cells)


cdef void move_samples(const Shelf* shelf, const Bucket* source, index_t start, index_t stop,
                       Bucket* target, index_t to) noexcept:
    cdef index_t plane, count = stop - start
    if count <= 0:
        return
    expect(0 <= start and stop <= source.room and 0 <= to <= target.room - count)
    for plane in range(shelf.planes):
        memmove(plane_at(target, plane, to), plane_at(source, plane, start), 8 * count)
    memmove(cells_of(shelf, target, to), cells_of(shelf, source, start), 8 * count * shelf.cells)


cdef int resize(const Shelf* shelf, Bucket* bucket, index_t room) except -1:
    """Move the samples to the start of that much room."""
    cdef Bucket moved = Bucket(bucket.memory, 0, bucket.stop - bucket.start, room, bucket.revised,
                               bucket.spared)
    if room != bucket.room:
        moved.memory = <int64_t*>PyMem_Malloc(8 * room * (shelf.planes + shelf.cells))
        if moved.memory == NULL:
            raise MemoryError()
    move_samples(shelf, bucket, bucket.start, bucket.stop, &moved, 0)
    if room != bucket.room:
        PyMem_Free(bucket.memory)
    bucket[0] = moved
    return 0


cdef int make_room(const Shelf* shelf, Bucket* bucket, index_t more) except -1:
    """Leave room at the end in proportion to the samples moved, so that moves are rare."""
    cdef index_t size = bucket.stop - bucket.start + more
    if bucket.room > 4 * size + 16 or (bucket.room < bucket.stop + more and (
            bucket.room < size + size // 4)):
        return resize(shelf, bucket, size + size // 2)
    return resize(shelf, bucket, bucket.room) if bucket.room < bucket.stop + more else 0


cdef void uncount(Shelf* shelf, Bucket* bucket, index_t start, index_t stop) noexcept:
    cdef index_t sample
    shelf.held -= stop - start
    for sample in range(start, stop if bucket.revised else start):
        bucket.revised -= plane_at(bucket, 2, sample)[0] != NEVER


cdef void withdraw(Shelf* shelf, Bucket* bucket, const int64_t* times, index_t count) noexcept:
    """Remove the samples at any of some ascending times."""
    cdef index_t i, low, high, kept = -1, seen = bucket.start
    for i in range(count):
        if seen == bucket.stop or is_earlier(shelf.real, bucket.memory[bucket.stop - 1], times[i]):
            break
        low = rank_in(EXCLUSIVE, shelf, bucket, times[i], seen, bucket.stop)
        high = rank_in(INCLUSIVE, shelf, bucket, times[i], low, bucket.stop)
        if low == high:
            continue
        uncount(shelf, bucket, low, high)
        if kept >= 0:
            move_samples(shelf, bucket, seen, low, bucket, kept)
        kept, seen = low if kept < 0 else kept + low - seen, high
    if kept >= 0:
        move_samples(shelf, bucket, seen, bucket.stop, bucket, kept)
        bucket.stop -= seen - kept


cdef inline void merge_in(Shelf* shelf, Bucket* bucket, const Arrivals* batch) noexcept:
    """Put each sample after those held at its time. There must be room."""
    cdef index_t i, cell, row, place, stop = bucket.stop
    cdef int64_t* cells
    expect(stop + batch.count <= bucket.room)
    for i in range(batch.count - 1, -1, -1):
        row, place = batch.chosen[i], stop
        if stop > bucket.start and is_earlier(shelf.real, batch.times[row],
                                              bucket.memory[stop - 1]):
            place = rank_in(INCLUSIVE, shelf, bucket, batch.times[row], bucket.start, stop)
            move_samples(shelf, bucket, place, stop, bucket, place + i + 1)
        stop, place = place, place + i
        bucket.memory[place] = batch.times[row]
        if shelf.planes > 1:
            plane_at(bucket, 1, place)[0] = batch.known[row] if batch.known else ALWAYS
            plane_at(bucket, 2, place)[0] = batch.replaced[row] if batch.replaced else NEVER
            bucket.revised += plane_at(bucket, 2, place)[0] != NEVER
        cells = cells_of(shelf, bucket, place)
        for cell in range(shelf.cells):
            cells[cell] = batch.cells[row * batch.step + cell]
    bucket.stop += batch.count
    shelf.held += batch.count


cdef index_t first_needed(const Shelf* shelf, const Bucket* bucket, const Limits* limits) noexcept:
    cdef index_t low = rank_in(EXCLUSIVE, shelf, bucket, limits.oldest, bucket.start, bucket.stop)
    cdef index_t closest = rank_in(EXCLUSIVE, shelf, bucket, limits.start, low, bucket.stop) - 1
    while shelf.planes > 1 and closest > low and (
            plane_at(bucket, 1, closest)[0] > limits.known_by
            or plane_at(bucket, 2, closest)[0] != NEVER):
        closest -= 1
    cdef index_t first = max(closest, low)
    while limits.delay_spread and first > low and limits.delay_spread >= <uint64_t>span(
            bucket.memory[first - 1], bucket.memory[closest]):
        first -= 1
    return first


cdef bint has_sample_within(const Shelf* shelf, const Bucket* bucket, int64_t time,
                            uint64_t length) noexcept:
    """Whether a sample lies from `time` to so much later. The times must be whole numbers."""
    cdef index_t sample = rank_in(EXCLUSIVE, shelf, bucket, time, bucket.start, bucket.stop)
    return sample < bucket.stop and <uint64_t>span(time, bucket.memory[sample]) <= length


cdef index_t stop_needed(const Shelf* shelf, const Bucket* bucket, const Limits* limits) noexcept:
    return min(rank_in(INCLUSIVE, shelf, bucket, limits.stop, bucket.start, bucket.stop) + 1,
               rank_in(INCLUSIVE, shelf, bucket, limits.farthest, bucket.start, bucket.stop))
