# From the samples in each row's look-back to an output's value.

cdef inline index_t fold_width(int method) noexcept nogil:
    return sizeof(Partial) if method == STD or method == TIME_MEAN else sizeof(Total)


cdef inline bint folds_values(int method) noexcept nogil:
    return method in (MIN, MAX, SUM, MEAN, STD, TIME_MEAN)


cdef inline bint fold_as(const fold_t* kind, const value_t* values, Folding* how,
                         const Cover* cover, void* running) noexcept nogil:
    if cover == NULL:
        build_summary(<fold_t*>how.summary, values, how)
    elif cover.cutoffs:
        return fold_visible(<fold_t*>cover.partials, values, how[0], cover)
    else:
        fold_rows(<fold_t*>cover.partials, values, how[0], cover, running)
    return True


cdef inline bint fold_reals(const real_t* values, int method, Folding* how, const Cover* cover,
                            void* running) noexcept nogil:
    if method == MIN or method == MAX:
        return fold_as(<Least*>NULL, values, how, cover, running)
    if method == STD:
        return fold_as(<Spread*>NULL, values, how, cover, running)
    if method == TIME_MEAN:
        return fold_as(<Held*>NULL, values, how, cover, running)
    return fold_as(<Total*>NULL, values, how, cover, running)


cdef Folding folding_of(const Track* track, const Output* output, bint sines) noexcept nogil:
    cdef const char* summary = <const char*>output.summary
    if sines and summary:
        summary += summary_size(track.size) * fold_width(output.method)
    return Folding(track, output.values.step, summary, UINT64_MAX if output.method == MAX else 0,
                   output.value_type == INT64, output.low,
                   2 * PI / output.period if output.period else 0, sines * PI / 2)


cdef bint fold(const Output* output, Folding how, const Cover* cover, void* running) noexcept nogil:
    """Fold the rows of a cover or, without one, build the summary. False means no memory."""
    cdef const char* data = output.values.data
    if output.period and output.method == TIME_MEAN:
        return fold_as(<Held*>NULL, <const Angle*>data, &how, cover, running)
    if output.period:
        return fold_as(<Total*>NULL, <const Angle*>data, &how, cover, running)
    if output.value_type == FLOAT32:
        return fold_reals(<const float*>data, output.method, &how, cover, running)
    if output.value_type == FLOAT64:
        return fold_reals(<const double*>data, output.method, &how, cover, running)
    return fold_as(<WholeTotal*>NULL, <const int64_t*>data, &how, cover, running)


cdef Cover cover_in(uint64_t* memory, index_t first, index_t rows) noexcept nogil:
    """A cover in COVER_ARRAYS * (rows + TILE_ROOM - TILE) words."""
    cdef index_t room = rows + TILE_ROOM - TILE
    cdef index_t* whole = <index_t*>memory
    cdef double* real = <double*>memory
    return Cover(first, rows, NULL, whole, whole + room, whole + 2 * room, whole + 3 * room,
                 whole + 4 * room, whole + 5 * room, whole + 6 * room, real + 7 * room,
                 real + 8 * room, real + 9 * room, memory + 10 * room, False)


cdef void find_closings(const key_t* kind, const Walk* walk, index_t* stops) noexcept nogil:
    """Find where the look-backs of the tile's rows stop."""
    cdef const Track* track = walk.track
    cdef Tile* tile = walk.tile
    cdef const key_t* edges
    if track.closing.kind == NO_EDGE:
        search_now(track.exact, kind, track, tile, &tile.before_hint, 0, stops)
    else:
        edges = search_keys(&track.closing, walk.axis, track, tile, tile.rows,
                            1 if track.exact else -1, <key_t*>tile.edge_times)
        search(track.exact, edges, tile.rows, track, tile, &tile.before_hint, 0, stops)


cdef void find_openings(const key_t* kind, const Walk* walk, const Edge* opening, Hint* hint,
                        bint timed, Cover* cover) noexcept nogil:
    """Find where the look-backs of the tile's rows start and, if `timed`, how long they are."""
    cdef const Track* track = walk.track
    cdef Tile* tile = walk.tile
    cdef const key_t* keys = <const key_t*>walk.axis.arrays[track.closing.array] + tile.first
    cdef const key_t* edges = <const key_t*>tile.edge_times
    cdef index_t piece, row, at = tile.first - cover.first
    cdef bint inclusive = track.exact
    if opening.kind == AT_DISTANCE:
        # The distance is that of the farthest sample covered, so that stopping at the
        # smallest key still covers a sample there.
        inclusive = False
        for row in range(tile.rows):
            (<key_t*>tile.edge_times)[row] = reach_back(keys[row], &opening.reach)
    else:
        edges = search_keys(opening, walk.axis, track, tile, tile.rows, 1 if inclusive else -1,
                            <key_t*>tile.edge_times)
    search(inclusive, edges, tile.rows, track, tile, hint, 0, cover.starts + at)
    for piece in range(tile.pieces if timed else 0):
        for row in range(tile.cuts[piece], tile.cuts[piece + 1]):
            cover.group_starts[at + row] = tile.group_starts[piece]
            cover.lengths[at + row] = opening.reach.real if opening.array == 0 else signed_gap(
                (<const key_t*>walk.axis.arrays[opening.array])[tile.first + row], keys[row])


cdef bint count_covered(const Track* track, Cover* cover) noexcept nogil:
    """Find each row's number of samples, and its oldest and newest. False means no memory."""
    cdef const Seen* seen = <const Seen*>cover.partials
    cdef index_t* starts = cover.starts
    cdef const index_t* stops = cover.stops
    cdef index_t* counts = cover.counts
    cdef index_t* oldest = cover.oldest
    cdef index_t* newest = cover.newest
    cdef index_t row, empty, misses = 0, rows = cover.rows
    cdef Folding how
    for row in range(rows):
        starts[row] = min(starts[row], stops[row])
    if cover.cutoffs:
        how.track = track
        if not fold_visible(<Seen*>cover.partials, <const int64_t*>NULL, how, cover):
            return False
        for row in range(rows):
            counts[row], oldest[row], newest[row] = seen[row].count, seen[row].first, seen[row].last
            misses |= newest[row]
    else:
        for row in range(rows):
            empty = -<index_t>(starts[row] == stops[row])
            counts[row] = stops[row] - starts[row]
            oldest[row], newest[row] = starts[row] | empty, (stops[row] - 1) | empty
            misses |= empty
    cover.missed = misses < 0
    return True


cdef void finish_time_means(const key_t* keys, const value_t* values, const Folding* how,
                            Cover* cover) noexcept nogil:
    """Add the value in force when the look-back opens, and the last one's time up to the row."""
    cdef const Track* track = how.track
    cdef const key_t* times = <const key_t*>track.times
    cdef index_t row, earlier
    cdef double length, ago, lasting, sliver = 0
    cdef key_t now
    cdef Held held
    for row in range(cover.rows):
        held, length = (<Held*>cover.partials)[row], cover.lengths[row]
        now = edge_at(&track.now, keys, cover.first + row, 0)
        earlier = cover.starts[row] - 1 if cover.starts[row] > cover.group_starts[row] else -1
        if cover.cutoffs:
            earlier = last_visible(track, cover.group_starts[row], earlier + 1, cover.cutoffs[row])
        if key_t is double:  # time that only rounding leaves between two edges is none
            sliver = margin_at(track.now.margin, fabs(now) + (length if isfinite(length) else 0))
        if earlier >= 0:
            ago = signed_gap(times[held.first], now) if held.last >= 0 else 0
            lasting = length - max(ago, signed_gap(times[earlier], now) - lifetime(track, earlier))
            held = weighed(held, value_at(values, how, earlier), lasting if lasting > sliver else 0)
        if held.last >= 0:
            lasting = min(signed_gap(times[held.last], now), lifetime(track, held.last))
            held = weighed(held, value_at(values, how, held.last),
                           lasting if lasting > sliver else 0)
        cover.results[row] = held.sum / held.weight if held.weight else NAN
        cover.chosen[row] = max(held.last, earlier) if held.weight else -1


cdef bint finish_whole_sums(Cover* cover) noexcept nogil:
    """Tell whether all of them fit."""
    cdef const WholeTotal* totals = <const WholeTotal*>cover.partials
    cdef index_t row
    cdef bint fits = True
    for row in range(cover.rows):
        (<int64_t*>cover.results)[row] = <int64_t>totals[row].low
        fits &= totals[row].high == <int64_t>totals[row].low >> 63
    return fits


cdef void finish_totals(Cover* cover, bint means) noexcept nogil:
    cdef const Total* totals = <const Total*>cover.partials
    cdef const index_t* counts = cover.counts
    cdef double* results = cover.results
    cdef index_t row
    cdef double total
    for row in range(cover.rows):
        total = totals[row].sum + totals[row].error
        total = totals[row].sum if isnan(total) else total
        total = total / counts[row] if means else total
        results[row] = total if counts[row] else NAN


cdef Matches fold_values(const key_t* keys, Walk* walk, const Output* output, bint sines,
                         Cover* cover) noexcept nogil:
    cdef Folding how = folding_of(walk.track, output, sines)
    cdef const char* data = output.values.data
    cdef index_t row
    cdef Spread spread
    if not fold(output, how, cover, walk.tile.running):
        walk.faults |= OUT_OF_MEMORY
    elif output.method == MIN or output.method == MAX:
        for row in range(cover.rows):
            cover.chosen[row] = (<const Least*>cover.partials)[row].position
        return Matches(cover.chosen, cover.newest, NULL, cover.missed)
    elif output.method == STD:
        for row in range(cover.rows):
            spread = (<const Spread*>cover.partials)[row]
            cover.results[row] = (sqrt(spread.squares / (spread.count - 1))
                                  if spread.count > 1 and isfinite(spread.offset) else NAN)
            cover.chosen[row] = cover.newest[row] if spread.count > 1 else -1
        return Matches(cover.chosen, cover.chosen, cover.results, True)
    elif output.method == TIME_MEAN:
        keys = <const key_t*>walk.axis.arrays[walk.track.closing.array]
        if output.period:
            finish_time_means(keys, <const Angle*>data, &how, cover)
        elif output.value_type == FLOAT32:
            finish_time_means(keys, <const float*>data, &how, cover)
        else:
            finish_time_means(keys, <const double*>data, &how, cover)
        return Matches(cover.chosen, cover.chosen, cover.results, True)
    elif is_float(output.value_type):
        finish_totals(cover, output.method == MEAN)
    elif not finish_whole_sums(cover):
        walk.faults |= SUM_OVERFLOW
    return Matches(cover.newest, cover.newest, cover.results, cover.missed)


cdef Matches aggregate(const key_t* keys, Walk* walk, const Output* output,
                       Cover* cover) noexcept nogil:
    cdef index_t row
    cdef double x, y
    cdef bint narrow
    if output.method == FIRST:
        return Matches(cover.oldest, cover.newest, NULL, cover.missed)
    if output.method == LAST:
        return Matches(cover.newest, cover.newest, NULL, cover.missed)
    if output.method == COUNT:
        return Matches(cover.newest, cover.newest, cover.counts, cover.missed)
    cdef Matches matches = fold_values(keys, walk, output, False, cover)
    if not output.period or walk.faults & OUT_OF_MEMORY:
        return matches
    memcpy(cover.cosines, cover.results, cover.rows * sizeof(double))
    matches = fold_values(keys, walk, output, True, cover)
    narrow = walk.blocks[output.cells.block].type == FLOAT32
    for row in range(cover.rows):
        x, y = cover.cosines[row], cover.results[row]
        if matches.found[row] < 0 or hypot(x, y) <= output.rounding:
            cover.chosen[row], cover.results[row] = -1, NAN
            continue
        cover.chosen[row] = matches.found[row]
        # A direction within rounding of `low` is `low`, not the far end of the range.
        y = 0 if fabs(y) <= 16 * LAST_PLACE else y
        cover.results[row] = on_range(output.low + atan2(y, x) * output.period / (2 * PI), output,
                                      narrow)
    return Matches(cover.chosen, cover.chosen, cover.results, True)
