# The first half of the aggregate stage: which samples lie in each row's look-back.
#
# Needs: track.pxi, the searches of match.pxi, and fold_visible of known.pxi.
# Offers: cover_in, find_closings, find_openings and count_covered, to be called in that order.

cdef Cover cover_in(uint64_t* memory, index_t first, index_t rows) noexcept nogil:
    """Lay out a Cover in `memory`, which needs COVER_ARRAYS * (rows + TILE_ROOM - TILE) words."""
    cdef index_t room = rows + TILE_ROOM - TILE
    cdef index_t* whole = <index_t*>memory
    cdef double* real = <double*>memory
    return Cover(first=first, rows=rows, cutoffs=NULL, starts=whole, stops=whole + room,
                 group_starts=whole + 2 * room, counts=whole + 3 * room, oldest=whole + 4 * room,
                 newest=whole + 5 * room, chosen=whole + 6 * room, lengths=real + 7 * room,
                 results=real + 8 * room, cosines=real + 9 * room, partials=memory + 10 * room,
                 missed=False)


cdef void find_closings(const key_t* kind, const Walk* walk, index_t* stops) noexcept nogil:
    """For each row of the tile, write the position just after the last sample of its look-back."""
    cdef const Track* track = walk.track
    cdef Tile* tile = walk.tile
    cdef const key_t* edges
    if track.closing.kind == NO_EDGE:
        search_now(track.exact, kind, track, tile, &tile.before_hint, 0, stops)
    else:
        edges = search_keys(&track.closing, walk.axis, track, tile, tile.rows,
                            1 if track.exact else -1, <key_t*>tile.edge_times)
        search(track.exact, edges, tile.rows, track, tile, &tile.before_hint, 0, stops)


cdef void find_openings(const key_t* kind, const Walk* walk, const TrackEdge* opening, Hint* hint,
                        bint timed, Cover* cover) noexcept nogil:
    """For each row of the tile, write where its look-back starts to `cover.starts`.

    With `timed`, also write `cover.lengths` and `cover.group_starts`.
    """
    cdef const Track* track = walk.track
    cdef Tile* tile = walk.tile
    cdef const key_t* keys = <const key_t*>walk.axis.arrays[track.closing.array] + tile.first
    cdef const key_t* edges = <const key_t*>tile.edge_times
    cdef index_t piece, row, at = tile.first - cover.first
    cdef bint inclusive = track.exact
    if opening.kind == AT_DISTANCE:
        # `opening.reach` is the greatest distance that is still covered. So a sample on the edge
        # is inside the look-back, even if `reach_back` clamped the edge to the smallest key.
        inclusive = False
        for row in range(tile.rows):
            (<key_t*>tile.edge_times)[row] = reach_back(keys[row], &opening.reach)
    else:
        edges = search_keys(opening, walk.axis, track, tile, tile.rows, 1 if inclusive else -1,
                            <key_t*>tile.edge_times)
    search(inclusive, edges, tile.rows, track, tile, hint, 0, cover.starts + at)
    if not timed:
        return
    for piece in range(tile.pieces):
        for row in range(tile.cuts[piece], tile.cuts[piece + 1]):
            cover.group_starts[at + row] = tile.group_starts[piece]
            cover.lengths[at + row] = opening.reach.real if opening.array == 0 else signed_gap(
                (<const key_t*>walk.axis.arrays[opening.array])[tile.first + row], keys[row])


cdef bint count_covered(const Track* track, Cover* cover) noexcept nogil:
    """Write each row's count, oldest and newest sample. Return False if there was no memory."""
    cdef const Seen* seen = <const Seen*>cover.partials
    cdef index_t* starts = cover.starts
    cdef const index_t* stops = cover.stops
    cdef index_t* counts = cover.counts
    cdef index_t* oldest = cover.oldest
    cdef index_t* newest = cover.newest
    cdef index_t row, empty, misses = 0, rows = cover.rows
    cdef Folding folding
    for row in range(rows):
        starts[row] = min(starts[row], stops[row])
    if cover.cutoffs:
        folding.track = track
        if not fold_visible(<Seen*>cover.partials, <const int64_t*>NULL, folding, cover):
            return False
        for row in range(rows):
            counts[row], oldest[row], newest[row] = seen[row].count, seen[row].first, seen[row].last
            misses |= newest[row]
    else:
        for row in range(rows):
            empty = -<index_t>(starts[row] == stops[row])  # All bits are set if it is empty.
            counts[row] = stops[row] - starts[row]
            oldest[row], newest[row] = starts[row] | empty, (stops[row] - 1) | empty
            misses |= empty
    cover.missed = misses < 0
    return True
