# What the stages share: a series as the kernels see it, the axis, and one tile's state.

cdef enum:
    TILE_SAMPLES = 4 * TILE  # more would leave the cache between the order check and the search
    TILE_ROOM = TILE + 1024  # how far merge lanes may stray
    LOOKBACK_HINTS = 4
    MOST_WAITING = 16

# Which samples a track finds for a row.
cpdef enum:
    BACKWARD, FORWARD, NEAREST
    AROUND  # the one on either side
    COVERED  # those of a look-back
    PAIRED  # the nearest that no closer row takes
    SAME_ROW  # a copy

cpdef enum:
    NO_EDGE
    AT_DISTANCE  # from the time
    AT_TIMES  # as an array has them
    AT_ROUNDED_TIMES  # those, shifted and with a margin

# A time that is worked out from a row's, or from a sample's.
cdef struct TrackEdge:
    int kind
    index_t array  # which of the axis' arrays
    index_t shifts  # which of them says how far each time was shifted, or 0
    Distance reach
    MarginTerms margin

# A block's number, which is negative for none, and a column in that block.
cdef struct Slot:
    index_t block, column

# One result column, with its miss flags and its ages.
cdef struct Output:
    const Kernel* kernel
    Array source, nulls  # by table row: what is picked
    int source_type
    Array values  # by sample: what is interpolated or folded
    int value_type
    void* summary
    TrackEdge opening  # of the look-back
    bint opens  # whether that differs from the previous output's
    double low, period, rounding  # of angles; other values have no period
    double ticks_per_age
    Slot cells, misses, rows, ages, age_misses

cdef struct Knowledge:
    int64_t earliest, latest

# Samples that are searched once, for any number of outputs.
cdef struct Track:
    int search, kind
    bint exact, unchecked, only_values
    TrackEdge now  # the row's own time
    TrackEdge earliest, latest  # the tolerance around that
    TrackEdge closing  # where look-backs close, if that may be before the row's own time
    TrackEdge hold  # how long after a sample its value lasts
    const void* times
    const void* expiries  # per sample, for a hold that is AT_TIMES
    index_t size
    const index_t* rows  # each sample's row in the caller's table, unless it is its position
    index_t groups
    const index_t* starts  # either each group is a stretch of samples,
    const index_t* stops
    const int32_t* codes  # or all ascend together and each names its group
    const int64_t* known  # a sample is visible to rows with known <= cutoff < replaced
    const int64_t* replaced
    const Knowledge* knowledge
    index_t cutoffs  # which of the axis' arrays
    index_t first_output, outputs

# The axis, as pieces in which every array ascends within one group.
cdef struct AxisArrays:
    const void** arrays  # the keys, then edges and cutoffs
    index_t rows, pieces
    const index_t* bounds
    const int32_t* groups  # per piece; negative for rows without a time
    const int32_t* codes  # per row, for tracks with codes
    const index_t* order  # each row's place in the result, unless it is its position
    index_t offset

# Where the last tile's search ended, and how many samples it covered.
cdef struct Hint:
    index_t rank, samples

# What some rows found.
cdef struct Matches:
    const index_t* found  # a sample for each, or -1 for a miss
    const index_t* aged  # the sample that its age counts from
    const void* computed  # NULL if the value is that of the sample
    bint missed

# Room for the running result of any fold.
cdef struct Partial:
    double words[4]

# The samples in the look-backs of some rows, and what is folded of them.
cdef struct Cover:
    index_t first, rows
    const int64_t* cutoffs
    index_t* starts
    index_t* stops
    index_t* group_starts
    index_t* counts
    index_t* oldest
    index_t* newest
    index_t* chosen
    double* lengths
    double* results
    double* cosines
    void* partials
    bint missed

cdef enum:
    COVER_ARRAYS = 14  # of 8 bytes a row

# A tile whose matches are found but not yet written.
cdef struct Waiting:
    index_t first, rows
    bint missed

cdef struct Tile:
    index_t first, rows, room, pieces
    bint missed
    bint located  # whether `end_ranks` are already those of the next search
    const void* lows  # per row: its time less and plus the margin, if it has one
    const void* highs
    Ahead ahead
    Hint before_hint, after_hint
    Hint opening_hints[LOOKBACK_HINTS]
    index_t cuts[TILE + 1]  # per piece: its rows, its group's samples, its first and last rank
    index_t group_starts[TILE]
    index_t group_stops[TILE]
    index_t end_ranks[2 * TILE]
    Wide end_keys[2 * TILE]
    index_t before[TILE_ROOM]  # per row: the sample on either side, or -1
    index_t after[TILE_ROOM]
    index_t table_rows[TILE]
    index_t run_stops[2 * TILE]
    double low_times[TILE_ROOM]
    double high_times[TILE_ROOM]
    Wide edge_times[TILE]
    double shares[TILE]  # of the later sample, in an interpolation
    double earlier_shares[TILE]
    double computed[TILE]
    double ages[TILE]
    uint64_t unplaced[TILE]  # cells that have yet to go to their rows
    Partial running[2 * TILE]
    index_t waiting
    Waiting waiting_tiles[MOST_WAITING]
    index_t waiting_rows[MOST_WAITING * TILE]
    uint64_t cover[COVER_ARRAYS * TILE_ROOM]


cdef inline index_t tiles_in(index_t rows) noexcept nogil:
    return (rows + TILE - 1) // TILE


cdef inline key_t edge_at(const TrackEdge* edge, const key_t* times, index_t at,
                          int side) noexcept nogil:
    if key_t is double:
        if edge.kind == AT_ROUNDED_TIMES:
            return rounded_time(edge.margin, times[at], side)
    return times[at]


cdef inline const key_t* edge_times(const TrackEdge* edge, const AxisArrays* axis, index_t first,
                                    index_t count, int side, key_t* room) noexcept nogil:
    """`edge_at` for some rows, written to `room` unless the axis has them already."""
    cdef const key_t* times = <const key_t*>axis.arrays[edge.array] + first
    cdef MarginTerms margin = edge.margin
    cdef const double* shifts = <const double*>axis.arrays[edge.shifts] + first
    cdef index_t row
    if key_t is double:
        if edge.shifts:
            for row in range(count):
                room[row] = rounded_after(margin, times[row], shifts[row], side)
            return room
        if edge.kind == AT_ROUNDED_TIMES:
            for row in range(count):
                room[row] = rounded_time(margin, times[row], side)
            return room
    return times


cdef void settle_on_samples(const TrackEdge* edge, const AxisArrays* axis, const Track* track,
                            const Tile* tile, double* ends) noexcept nogil:
    """Narrow the ends of the rows' margins down to the closest sample within them.

    The margin of a float32 clock can hold several samples, and only one of those is on the time.
    """
    cdef const double* rows = <const double*>axis.arrays[edge.array] + tile.first
    cdef const double* samples = <const double*>track.times
    cdef index_t piece, row, start, stop, later
    cdef double time, closest
    for piece in range(tile.pieces):
        start, stop = tile.group_starts[piece], tile.group_stops[piece]
        if start == stop:
            continue
        later = start + (stop - start) // 2
        for row in range(tile.cuts[piece], tile.cuts[piece + 1]):
            time = rows[row] + edge.margin.shift
            later = rank_near(EXCLUSIVE, time, samples, start, stop, later)
            closest = samples[max(later - 1, start)]
            if later < stop and samples[later] - time < fabs(time - closest):
                closest = samples[later]
            if fabs(closest - time) <= fabs(ends[row] - time):
                ends[row] = closest


cdef inline const key_t* search_keys(const TrackEdge* edge, const AxisArrays* axis, const Track* track,
                                     const Tile* tile, index_t count, int side,
                                     key_t* room) noexcept nogil:
    """`edge_times` for the rows of an open tile, as a search among a track's samples takes them."""
    cdef const key_t* keys = edge_times(edge, axis, tile.first, count, side, room)
    if key_t is double:
        if edge.margin.share:
            settle_on_samples(edge, axis, track, tile, room)
    return keys


cdef inline void samples_of(const Track* track, const AxisArrays* axis, index_t piece, index_t* start,
                            index_t* stop) noexcept nogil:
    cdef index_t group = axis.groups[piece] if axis.groups else 0
    if group < 0 or (track.starts and group >= track.groups):
        start[0] = stop[0] = 0
    elif track.starts:
        start[0], stop[0] = track.starts[group], track.stops[group]
    else:
        start[0], stop[0] = 0, track.size


cdef void open_tile(const key_t* keys, Tile* tile, const AxisArrays* axis, const Track* track,
                    index_t first, index_t stop) noexcept nogil:
    cdef index_t count = 0
    cdef index_t piece = bisect(INCLUSIVE, <int64_t>first, <const int64_t*>axis.bounds,
                                0, axis.pieces) - 1
    tile.first = first
    tile.rows = stop - first
    tile.room = min(axis.rows - first, tile.rows + TILE_ROOM - TILE)
    tile.missed = tile.located = False
    memset(&tile.ahead, 0, sizeof(Ahead))
    tile.cuts[0] = 0
    while tile.cuts[count] < tile.rows:
        samples_of(track, axis, piece, &tile.group_starts[count], &tile.group_stops[count])
        piece += 1
        count += 1
        tile.cuts[count] = min(axis.bounds[piece], stop) - first
    tile.pieces = count
    tile.lows = search_keys(&track.now, axis, track, tile, tile.room, -1, <key_t*>tile.low_times)
    tile.highs = search_keys(&track.now, axis, track, tile, tile.room, 1, <key_t*>tile.high_times)


cdef struct Walk:
    const Track* track
    const Output* outputs
    const AxisArrays* axis
    const Block* blocks
    Tile* tile
    index_t start, stop
    int faults

cpdef enum:
    UNSORTED = 1
    AGE_OVERFLOW = 2
    SUM_OVERFLOW = 4
    OUT_OF_MEMORY = 8
