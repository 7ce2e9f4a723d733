# The match stage of an interpolation: whether a row has two neighbours, and how much each counts.
#
# Needs: track.pxi, and the samples on either side of each row, in `tile.before` and `tile.after`.
# Offers: weigh_neighbours.

cdef inline bint bridged(const key_t* times, const Track* track, index_t before,
                         key_t late) noexcept nogil:
    """Return whether the gap from sample `before` to the time `late` is within the tolerance."""
    cdef const TrackEdge* hold = &track.hold
    if hold.kind == NO_EDGE:
        return True
    if hold.kind == AT_DISTANCE:
        return no_longer(span(times[before], late), span_of(&hold.reach, times))
    return at_most(late, edge_at(hold, <const key_t*>track.expiries if track.expiries else times,
                                 before, 1))


cdef bint weigh_neighbours(const key_t* keys, const Track* track, Tile* tile) noexcept nogil:
    """Write the later neighbour's weight to `tile.shares`. Return whether any row is a miss.

    A sample at the row's own time serves as both neighbours. A row gets -1 in `tile.before` if it
    lacks a neighbour, or if its neighbours are further apart than the tolerance.
    """
    cdef const key_t* times = <const key_t*>track.times
    cdef const key_t* lows = <const key_t*>tile.lows
    cdef index_t row, before, after, misses = 0
    cdef key_t early, late
    for row in range(tile.rows):
        before, after = tile.before[row], tile.after[row]
        early = times[position_or_first(before)]
        if at_most(lows[row], early):
            after = before
        late = times[position_or_first(after)]
        if before != after and not bridged(times, track, position_or_first(before), late):
            after = -1
        tile.shares[row] = (gap(early, edge_at(&track.now, keys, tile.first + row, 0))
                            / gap(early, late))
        tile.before[row] = before | (after >> 63)
        tile.after[row] = after
        misses |= before | after
    return misses < 0
