# From ranks to the sample that fills each row.

cdef void locate(side_t* side, const key_t* keys, const Track* track, Tile* tile,
                 Hint* hint) noexcept nogil:
    """Find the rank of each piece's first and last row."""
    cdef const key_t* times = <const key_t*>track.times
    cdef key_t* end_keys = <key_t*>tile.end_keys
    cdef index_t piece, end, start = tile.starts[0], stop = tile.stops[0]
    if tile.pieces == 1:
        if start < hint.rank <= stop and passed(side, times[hint.rank - 1], keys[0]):
            start = gallop(side, keys[0], times, hint.rank, stop, 4)
        else:
            start = bisect(side, keys[0], times, start, stop)
        stop = gallop(side, keys[tile.rows - 1], times, start, stop, hint.samples + 64)
        tile.ends[0], tile.ends[1] = start, stop
        hint[0] = Hint(stop, stop - start)
        return
    for end in range(2 * tile.pieces):
        piece = end >> 1
        end_keys[end] = keys[tile.cuts[piece + 1] - 1 if end & 1 else tile.cuts[piece]]
        tile.ends[end] = min(tile.starts[piece], track.size - 1)
        tile.scratch[end] = max(tile.stops[piece] - tile.starts[piece], 1)
    if track.size:
        bisect_ranges(side, end_keys, 2 * tile.pieces, times, tile.ends, tile.scratch)
    for piece in range(tile.pieces):
        start = min(max(tile.ends[2 * piece], tile.starts[piece]), tile.stops[piece])
        tile.ends[2 * piece] = start
        tile.ends[2 * piece + 1] = min(max(tile.ends[2 * piece + 1], start), tile.stops[piece])


cdef void rank_tile(side_t* side, const key_t* keys, index_t room, const Track* track,
                    Tile* tile, index_t bias, index_t* ranks) noexcept nogil:
    """Write rank + bias for every row of a located tile."""
    cdef index_t piece, row, low, high
    for piece in range(tile.pieces):
        row = tile.cuts[piece]
        low, high = tile.ends[2 * piece], tile.ends[2 * piece + 1]
        if tile.cuts[piece + 1] == row + 1:
            ranks[row] = low + bias
        else:
            rank_rows(side, keys + row, tile.cuts[piece + 1] - row, room - row,
                      <const key_t*>track.times, low, high, track.size, bias, ranks + row,
                      tile.scratch, &tile.ahead)


cdef void search(bint inclusive, const key_t* keys, index_t room, const Track* track,
                 Tile* tile, Hint* hint, index_t bias, index_t* ranks) noexcept nogil:
    if inclusive:
        locate(INCLUSIVE, keys, track, tile, hint)
        rank_tile(INCLUSIVE, keys, room, track, tile, bias, ranks)
    else:
        locate(EXCLUSIVE, keys, track, tile, hint)
        rank_tile(EXCLUSIVE, keys, room, track, tile, bias, ranks)


cdef void drop_outsiders(Tile* tile, index_t bias, index_t* found) noexcept nogil:
    """Turn positions just outside a piece's group into misses."""
    cdef index_t piece, row, outside
    for piece in range(tile.pieces):
        outside = tile.starts[piece] - 1 if bias else tile.stops[piece]
        if tile.ends[2 * piece + 1 + bias] + bias == outside:
            tile.missed = True
            for row in range(tile.cuts[piece], tile.cuts[piece + 1]):
                found[row] |= -<index_t>(found[row] == outside)


cdef void find_neighbours(const key_t* keys, const Track* track, Tile* tile) noexcept nogil:
    cdef index_t row
    if track.method == FORWARD:
        search(not track.exact, keys, tile.room, track, tile, &tile.after_hint, 0, tile.after)
        drop_outsiders(tile, 0, tile.after)
        return
    search(track.exact, keys, tile.room, track, tile, &tile.before_hint, -1, tile.before)
    if track.method != BACKWARD and track.exact:
        for row in range(tile.rows):
            tile.after[row] = tile.before[row] + 1
    drop_outsiders(tile, -1, tile.before)
    if track.method != BACKWARD:
        if not track.exact:
            search(True, keys, tile.room, track, tile, &tile.after_hint, 0, tile.after)
        drop_outsiders(tile, 0, tile.after)


cdef index_t latest_in_group(const Track* track, const int32_t* codes, index_t rows, index_t seen,
                             index_t* slots, index_t* found) noexcept nogil:
    """Replace ranks among all samples by the last sample of each row's own group."""
    cdef const int32_t* sample_codes = track.codes
    cdef index_t row, rank
    for row in range(rows):
        rank = found[row]
        while seen < rank:
            slots[sample_codes[seen]] = seen
            seen += 1
        found[row] = slots[codes[row]]
    return seen


cdef void earliest_in_group(const Track* track, const int32_t* codes, index_t rows,
                            index_t* slots, index_t* found) noexcept nogil:
    """The mirror of `latest_in_group`, which therefore needs all its rows at once."""
    cdef const int32_t* sample_codes = track.codes
    cdef index_t row, rank, seen = track.size
    for row in range(rows - 1, -1, -1):
        rank = found[row]
        while seen > rank:
            seen -= 1
            slots[sample_codes[seen]] = seen
        found[row] = slots[codes[row]]


cdef inline index_t position_or_first(index_t found) noexcept nogil:
    # Reading sample 0 on a miss is cheaper than branching around the read.
    return found & ~(found >> 63)


# These take `later` and `missed` as constants, so that each call compiles to its own loop.

cdef inline bint keep_within(const key_t* keys, const Track* track, index_t rows, bint later,
                             bint missed, index_t* found) noexcept nogil:
    cdef const key_t* times = <const key_t*>track.times
    cdef key_t time, limit = span_of(&track.reach, keys)
    cdef index_t row, match, misses = 0
    for row in range(rows):
        match = found[row]
        time = times[position_or_first(match) if missed else match]
        match |= no_longer(span(keys[row], time) if later else span(time, keys[row]), limit) - 1
        found[row] = match
        misses |= match
    return misses < 0


cdef inline bint drop_distant(const key_t* keys, const Track* track, const Tile* tile, bint later,
                              index_t* found) noexcept nogil:
    if tile.missed:
        return keep_within(keys, track, tile.rows, later, True, found)
    return keep_within(keys, track, tile.rows, later, False, found)


cdef inline bint keep_nearest(const key_t* keys, const Track* track, Tile* tile,
                              bint missed) noexcept nogil:
    cdef const key_t* times = <const key_t*>track.times
    cdef key_t back, forth, limit = span_of(&track.reach, keys)
    cdef index_t row, before, after, earlier, match, misses = 0
    for row in range(tile.rows):
        before, after = tile.before[row], tile.after[row]
        back = span(times[position_or_first(before) if missed else before], keys[row])
        forth = span(keys[row], times[position_or_first(after) if missed else after])
        earlier = no_longer(back, forth)
        if missed:
            earlier = (before >= 0) & ((after < 0) | earlier)
        match = (before if earlier else after) | (no_longer(back if earlier else forth, limit) - 1)
        tile.before[row] = match
        misses |= match
    return misses < 0


cdef bint weigh_neighbours(const key_t* keys, const Track* track, Tile* tile) noexcept nogil:
    """Give each row its share of the later sample. An exact match is both neighbours."""
    cdef const key_t* times = <const key_t*>track.times
    cdef index_t row, before, after, misses = 0
    cdef key_t early
    for row in range(tile.rows):
        before, after = tile.before[row], tile.after[row]
        early = times[position_or_first(before)]
        if at_most(keys[row], early):
            after = before
        tile.computed[row] = gap(early, keys[row]) / gap(early, times[position_or_first(after)])
        tile.before[row] = before | (after >> 63)
        tile.after[row] = after
        misses |= before | after
    return misses < 0


cdef index_t* choose(const key_t* keys, const Track* track, Tile* tile) noexcept nogil:
    """Apply direction and tolerance to the neighbours, and return the matches."""
    if track.size == 0:
        pass
    elif track.method == NEAREST:
        tile.missed = (keep_nearest(keys, track, tile, True) if tile.missed
                       else keep_nearest(keys, track, tile, False))
    else:
        if track.limited and track.method != FORWARD:
            tile.missed |= drop_distant(keys, track, tile, False, tile.before)
        if track.limited and track.method != BACKWARD:
            tile.missed |= drop_distant(keys, track, tile, True, tile.after)
        if track.method == LINEAR:
            tile.missed = weigh_neighbours(keys, track, tile)
    return &tile.after[0] if track.method == FORWARD else &tile.before[0]
