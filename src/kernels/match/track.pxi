# What the stages share: a series as the kernels see it, the axis, and one tile's state.

cdef enum:
    TILE_SAMPLES = 4 * TILE  # more would leave the cache between the order check and the search
    TILE_ROOM = TILE + 1024  # how far merge lanes may stray

cpdef enum:
    BACKWARD, FORWARD, NEAREST, LINEAR, SUM, MEAN, COUNT, MIN, MAX, COPY

cpdef enum:
    VALUE  # the matched sample's value
    NULLS  # its null flag, true on a miss
    MISSED  # true on a miss, into a column that starts false
    ROW  # its row in the caller's table, -1 on a miss
    AGE
    COMPUTED  # an interpolation, sum, mean or count

# One result column.
cdef struct Fill:
    int what, type
    Array source
    index_t block, column
    double ticks_per_age

# A sum and its rounding error, or a smallest value and its position.
cdef struct Partial:
    double first, second

# Samples that are matched once and then fill any number of columns.
cdef struct Track:
    int method
    bint exact, limited, unchecked, only_values
    Reach reach
    const void* times
    index_t size
    const index_t* rows  # each sample's row in the caller's table, unless it is its position
    index_t groups
    const index_t* starts  # either each group is a stretch of samples,
    const index_t* stops
    const int32_t* codes  # or all ascend together and each names its group
    Array values  # what an aggregate folds
    int value_type
    const Partial* summary
    index_t first_fill, fills

# The axis, as pieces that each ascend within one group.
cdef struct Axis:
    const void* keys
    index_t rows, pieces
    const index_t* bounds
    const int32_t* groups  # per piece; negative for rows without a time
    const int32_t* codes  # per row, for tracks with codes
    const index_t* order  # each row's place in the result, unless it is its position
    index_t offset

# Where the last tile's search ended, and how many samples it covered.
cdef struct Hint:
    index_t rank, samples

cdef struct Tile:
    index_t first, rows, room, pieces
    bint missed
    Ahead ahead
    Hint before_hint, after_hint
    index_t before[TILE_ROOM]  # per row: the sample on either side, or -1
    index_t after[TILE_ROOM]
    index_t scratch[2 * TILE]
    index_t cuts[TILE + 1]  # per piece: its rows, its group's samples, its first and last rank
    index_t starts[TILE]
    index_t stops[TILE]
    index_t ends[2 * TILE]
    Wide end_keys[2 * TILE]
    Wide cells[TILE]
    double computed[TILE]
    Partial partials[TILE]


cdef void open_tile(Tile* tile, const Axis* axis, const Track* track,
                    index_t first, index_t stop) noexcept nogil:
    cdef index_t group, count = 0
    cdef index_t piece = bisect(INCLUSIVE, <int64_t>first, <const int64_t*>axis.bounds,
                                0, axis.pieces) - 1
    tile.first = first
    tile.rows = stop - first
    tile.room = min(axis.rows - first, TILE_ROOM)
    tile.missed = False
    memset(&tile.ahead, 0, sizeof(Ahead))
    tile.cuts[0] = 0
    while tile.cuts[count] < tile.rows:
        group = axis.groups[piece] if axis.groups else 0
        if group < 0 or (track.starts and group >= track.groups):
            tile.starts[count] = tile.stops[count] = 0
        elif track.starts:
            tile.starts[count], tile.stops[count] = track.starts[group], track.stops[group]
        else:
            tile.starts[count], tile.stops[count] = 0, track.size
        piece += 1
        count += 1
        tile.cuts[count] = min(axis.bounds[piece], stop) - first
    tile.pieces = count
