# One track over a range of rows: the driver that takes each tile through the stages.

cpdef enum:
    UNSORTED = 1
    AGE_OVERFLOW = 2
    OUT_OF_MEMORY = 4
    MAYBE_ROUNDED = 8  # a take wrote an integer of 2**53 or more as a float

cdef enum:
    TRACKS_AT_ONCE = 32

cdef struct Walk:
    const Track* track
    const Fill* fills
    const Axis* axis
    const Block* blocks
    Tile* tile
    index_t start, stop
    int faults


cdef inline Cells cells_at(const Walk* walk, const Fill* fill, index_t row) noexcept nogil:
    cdef const Block* block = &walk.blocks[fill.block]
    return Cells(block.data + fill.column * block.column_bytes
                 + (walk.axis.offset + row) * block.step * block.width,
                 block.step, block.width, block.type)


cdef inline uint64_t miss_of(const Walk* walk, const Fill* fill) noexcept nogil:
    return 1 if fill.what == NULLS else walk.blocks[fill.block].miss


cdef void fill_tile(const key_t* keys, Walk* walk, const index_t* matches) noexcept nogil:
    cdef const Track* track = walk.track
    cdef const index_t* order = walk.axis.order
    cdef const index_t* table_rows = matches
    cdef Tile* tile = walk.tile
    cdef const Fill* fill
    cdef Cells out
    cdef index_t i, row
    cdef double* reals = <double*>tile.partials
    if track.rows and track.size:
        for row in range(tile.rows):
            tile.scratch[row] = track.rows[position_or_first(matches[row])] | (matches[row] >> 63)
        table_rows = tile.scratch

    for i in range(track.fills):
        fill = &walk.fills[i]
        if fill.what == MISSED and not tile.missed:
            continue
        out = cells_at(walk, fill, tile.first)
        if order:
            out.data, out.step = <char*>tile.cells, 1
        if fill.what == NULLS and track.method == LINEAR:
            mark_null_neighbours(fill.source, track, tile, <uint8_t*>out.data, out.step)
        elif fill.what == VALUE or fill.what == NULLS:
            gather(fill.source, fill.type, table_rows, tile.rows, tile.missed,
                   miss_of(walk, fill), out)
        elif fill.what == MISSED:
            mark_misses(matches, tile.rows, <uint8_t*>out.data, out.step)
        elif fill.what == ROW:
            for row in range(tile.rows):
                (<int64_t*>out.data)[row * out.step] = table_rows[row]
        elif fill.what == AGE:
            if not write_ages(keys, track, matches if track.method == FORWARD else tile.before,
                              tile, fill.ticks_per_age, miss_of(walk, fill), out):
                walk.faults |= AGE_OVERFLOW
        elif track.method != LINEAR:
            store_reals(tile.computed, tile.rows, out)
        else:
            if fill.type == FLOAT32:
                interpolate(<const float*>fill.source.data, fill.source.step, tile, reals)
            else:
                interpolate(<const double*>fill.source.data, fill.source.step, tile, reals)
            store_reals(reals, tile.rows, out)
        if order:
            spread(tile.cells, tile.rows, NULL, order + tile.first, cells_at(walk, fill, 0))


cdef bint fill_runs(side_t* side, const key_t* keys, Walk* walk, Hint* hint,
                    index_t bias) noexcept nogil:
    """Fill the tile a run of rows at a time if its samples are few, and tell whether it did."""
    cdef const Track* track = walk.track
    cdef Tile* tile = walk.tile
    cdef Hint ahead = hint[0]
    locate(side, keys, track, tile, &ahead)
    cdef index_t i, low = tile.ends[0], samples = ahead.samples
    cdef const Fill* fill
    cdef Cells out
    if (samples * ROWS_PER_RUN > tile.rows or low + bias < tile.starts[0]
            or low + samples + bias >= tile.stops[0]):
        return False
    hint[0] = ahead
    rows_before_samples(side, keys, tile.rows, <const key_t*>track.times + low, samples,
                        tile.scratch)
    for i in range(samples + 1):
        tile.before[i] = track.rows[low + i + bias] if track.rows else low + i + bias
    for i in range(track.fills):
        fill = &walk.fills[i]
        if fill.what != MISSED:
            out = cells_at(walk, fill, tile.first)
            gather(fill.source, fill.type, tile.before, samples + 1, False, 0,
                   Cells(<char*>tile.cells, 1, out.width, out.type))
            spread(tile.cells, samples + 1, tile.scratch, NULL, out)
    return True


cdef inline bint try_runs(const key_t* keys, Walk* walk) noexcept nogil:
    cdef const Track* track = walk.track
    cdef Tile* tile = walk.tile
    cdef bint forward = track.method == FORWARD
    cdef Hint* hint = &tile.after_hint if forward else &tile.before_hint
    if (not track.only_values or tile.pieces > 1 or walk.axis.order
            or hint.samples * ROWS_PER_RUN > 2 * TILE):
        return False
    if track.exact != forward:
        return fill_runs(INCLUSIVE, keys, walk, hint, forward - 1)
    return fill_runs(EXCLUSIVE, keys, walk, hint, forward - 1)


cdef inline index_t share_boundary(const key_t* keys, const Walk* walk, index_t row) noexcept nogil:
    """Where the order checks of two neighbouring row ranges meet.

    These points lead from the first sample to the last, so the steps forward
    between them cover every sample even if the samples are unsorted.
    """
    if row == walk.axis.rows and row:
        return walk.track.size
    if row == 0:
        return 0
    return bisect(INCLUSIVE, keys[row], <const key_t*>walk.track.times, 0, walk.track.size)


cdef inline void want(Ahead* ahead, int stream, const void* start, index_t first, index_t count,
                      index_t width) noexcept nogil:
    ahead.at[stream] = <size_t>start + first * width
    ahead.stop[stream] = ahead.at[stream] + count * width


cdef void plan_ahead(Walk* walk, Hint hint, index_t key_width) noexcept nogil:
    """Guess that this tile and the next cover as many samples as the last one did."""
    cdef const Track* track = walk.track
    cdef Tile* tile = walk.tile
    cdef const Fill* fill = walk.fills
    cdef index_t samples = hint.samples + 64
    if tile.pieces > 1 or track.fills == 0:
        return
    want(&tile.ahead, 0, track.times, hint.rank + hint.samples, samples + 64, key_width)
    if fill.source.step == 1 and track.rows == NULL:
        want(&tile.ahead, 1, fill.source.data, hint.rank, samples, fill.source.width)
    cdef Cells out = cells_at(walk, fill, tile.first)
    if out.step == 1 and walk.axis.order == NULL:
        want(&tile.ahead, 2, out.data, 0, tile.rows, out.width)


cdef void walk_stretches(const key_t* keys, Walk* walk) noexcept nogil:
    """Walk a track whose groups, if it has any, are stretches of samples."""
    cdef const Track* track = walk.track
    cdef const key_t* times = <const key_t*>track.times
    cdef Tile* tile = walk.tile
    cdef Hint* hint = &tile.after_hint if track.method == FORWARD else &tile.before_hint
    cdef index_t ahead, checked = 0, check_stop = 0, first = walk.start
    cdef index_t rows = TILE
    cdef index_t* matches
    if track.unchecked:
        while hint.samples > TILE_SAMPLES and rows > 32:
            rows //= 2
            hint.samples //= 2
        checked = share_boundary(keys, walk, walk.start)
        check_stop = min(share_boundary(keys, walk, walk.stop) + 1, track.size)
        if walk.axis.rows == 0:
            check_stop = track.size
    while first < walk.stop:
        # Checking just ahead of the search brings its samples into cache in one sweep.
        ahead = min(hint.rank + hint.samples + 64, check_stop)
        if ahead > checked + 1:
            if not ascends(times, checked, ahead):
                break
            checked = ahead - 1
        open_tile(tile, walk.axis, track, first, min(first + rows, walk.stop))
        if track.method >= SUM:
            matches = aggregate(keys + first, track, tile)
            fill_tile(keys + first, walk, matches)
        elif not try_runs(keys + first, walk):
            plan_ahead(walk, hint[0], sizeof(key_t))
            find_neighbours(keys + first, track, tile)
            matches = choose(keys + first, track, tile)
            fill_tile(keys + first, walk, matches)
        first += rows
    if first < walk.stop or not ascends(times, checked, check_stop):
        walk.faults |= UNSORTED


cdef void walk_interleaved(const key_t* keys, Walk* walk, index_t* slots,
                           index_t* later) noexcept nogil:
    """Walk a track whose groups are interleaved, keeping one slot per group."""
    cdef const Track* track = walk.track
    cdef const int32_t* codes = walk.axis.codes
    cdef Tile* tile = walk.tile
    cdef index_t seen = 0, first = walk.start
    if later:
        while first < walk.stop:
            open_tile(tile, walk.axis, track, first, min(first + TILE, walk.stop))
            search(not track.exact, keys + first, tile.room, track, tile, &tile.after_hint, 0,
                   tile.after)
            memcpy(later + first - walk.start, tile.after, tile.rows * sizeof(index_t))
            first += TILE
        memset(slots, -1, track.groups * sizeof(index_t))
        earliest_in_group(track, codes + walk.start, walk.stop - walk.start, slots, later)
    memset(slots, -1, track.groups * sizeof(index_t))
    first = walk.start
    while first < walk.stop:
        open_tile(tile, walk.axis, track, first, min(first + TILE, walk.stop))
        tile.missed = True
        if later:
            memcpy(tile.after, later + first - walk.start, tile.rows * sizeof(index_t))
        if track.method != FORWARD:
            search(track.exact, keys + first, tile.room, track, tile, &tile.before_hint, 0,
                   tile.before)
            seen = latest_in_group(track, codes + first, tile.rows, seen, slots, tile.before)
        fill_tile(keys + first, walk, choose(keys + first, track, tile))
        first += TILE


cdef void walk_track(const key_t* keys, Walk* walk, index_t first_rank) noexcept nogil:
    cdef const Track* track = walk.track
    # The order check reads every sample anyway; other walks should not look far without need.
    walk.tile.before_hint = walk.tile.after_hint = Hint(
        first_rank, TILE * track.size // max(walk.axis.rows, 1) if track.unchecked
        else min(TILE, walk.axis.rows))
    if walk.track.codes == NULL:
        walk_stretches(keys, walk)
        return
    cdef index_t groups = walk.track.groups
    cdef index_t later = 0 if walk.track.method == BACKWARD else walk.stop - walk.start
    cdef index_t* slots = <index_t*>malloc((groups + later + 1) * sizeof(index_t))
    if slots == NULL:
        walk.faults |= OUT_OF_MEMORY
        return
    walk_interleaved(keys, walk, slots, slots + groups if later else NULL)
    free(slots)


cdef bint any_large(Cells cells, index_t count) noexcept nogil:
    cdef const double* values = <const double*>cells.data
    cdef double limit = 1ULL << 53
    cdef index_t i, large = 0
    for i in range(count):
        large += fabs(values[i * cells.step]) >= limit
    return large > 0


cdef void walk_tracks(const key_t* keys, Walk* walk, const Track* tracks, index_t count,
                      const Fill* fills) noexcept nogil:
    """Walk up to TRACKS_AT_ONCE tracks, whose first searches overlap their cache misses."""
    cdef index_t ranks[TRACKS_AT_ONCE]
    cdef index_t sizes[TRACKS_AT_ONCE]
    cdef index_t i, half, largest = 0
    for i in range(count):
        ranks[i] = 0
        sizes[i] = tracks[i].size if tracks[i].starts == NULL and walk.start < walk.stop else 0
        largest = max(largest, sizes[i])
    while largest > 1:
        for i in range(count):
            half = sizes[i] >> 1
            if half:
                ranks[i] += half & -passed(
                    EXCLUSIVE, (<const key_t*>tracks[i].times)[ranks[i] + half], keys[walk.start])
                sizes[i] -= half
        largest -= largest >> 1
    for i in range(count):
        walk.track, walk.fills = &tracks[i], fills + tracks[i].first_fill
        walk_track(keys, walk, ranks[i])
