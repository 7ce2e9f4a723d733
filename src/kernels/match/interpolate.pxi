# Values between the sample before a row and the one after it.

cdef inline bint bridged(const key_t* times, const Track* track, index_t before,
                         key_t late) noexcept nogil:
    cdef const Edge* hold = &track.hold
    if hold.kind == NO_EDGE:
        return True
    if hold.kind == AT_DISTANCE:
        return no_longer(span(times[before], late), span_of(&hold.reach, times))
    return at_most(late, edge_at(hold, <const key_t*>track.expiries if track.expiries else times,
                                 before, 1))


cdef bint weigh_neighbours(const key_t* keys, const Track* track, Tile* tile) noexcept nogil:
    """Give each row its share of the later sample. An exact match is both neighbours."""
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


cdef inline double on_range(double angle, const Output* output, bint narrow) noexcept nogil:
    """The same angle from `low` up to the high end, which rounding must not reach either."""
    cdef double high = output.low + output.period
    if not output.low <= angle < high:
        angle -= output.low
        angle = angle if fabs(angle) < output.period else fmod(angle, output.period)
        angle += high if angle < 0 else output.low
    return output.low if angle >= high or (narrow and <float>angle >= <float>high) else angle


cdef inline double short_way(double turn, double period) noexcept nogil:
    """`remainder`, without its cost for angles of one range. The subtraction is exact."""
    if not fabs(turn) <= period:
        return remainder(turn, period)
    return turn - copysign(period, turn) * (2 * fabs(turn) > period)


cdef void interpolate(const real_t* values, const Output* output, bint narrow,
                      Tile* tile) noexcept nogil:
    cdef index_t row, before, after, step = output.values.step
    cdef double early, late, share, value, period = output.period
    for row in range(tile.rows):
        before, after = tile.before[row], tile.after[row]
        if before < 0:
            tile.computed[row] = NAN
            continue
        early, late, share = values[before * step], values[after * step], tile.shares[row]
        if period:
            value = early if before == after else early + short_way(late - early, period) * share
            value = on_range(value, output, narrow)
        else:
            value = early + (late - early) * share
            if not isfinite(value):
                value = early if before == after else early * (1 - share) + late * share
        tile.computed[row] = value


cdef inline double real_at(const Output* output, index_t sample) noexcept nogil:
    if output.value_type == FLOAT32:
        return (<const float*>output.values.data)[sample * output.values.step]
    return (<const double*>output.values.data)[sample * output.values.step]


cdef void weigh_arcs(const Output* parts, Tile* tile) noexcept nogil:
    """Turn each row's share into the two weights that give a unit quaternion on the shorter arc."""
    cdef index_t row, part, before, after
    cdef double a, b, early_size, late_size, cosine, share, early, late, lesser, greater, size
    for row in range(tile.rows):
        before, after = tile.before[row], tile.after[row]
        if before < 0:
            continue
        early_size = late_size = cosine = 0
        for part in range(4):
            a, b = real_at(parts + part, before), real_at(parts + part, after)
            early_size += a * a
            late_size += b * b
            cosine += a * b
        early_size, late_size = sqrt(early_size), copysign(sqrt(late_size), cosine + 0.0)
        cosine /= early_size * late_size
        share = 0 if before == after else tile.shares[row]
        early, late = 1 - share, share
        if cosine < 1 - 1e-12:
            # The sine of the lesser part of the arc gives that of the greater, without a second.
            lesser = sin(min(early, late) * acos(cosine))
            greater = sqrt((1 - cosine) * (1 + cosine) * (1 - lesser * lesser)) - cosine * lesser
            early, late = (lesser, greater) if early < late else (greater, lesser)
        size = sqrt(early * early + late * late + 2 * early * late * cosine)
        tile.earlier_shares[row] = early / (size * early_size)
        tile.shares[row] = late / (size * late_size)
        if not isfinite(size):  # a part is missing, or one of the two has no length
            tile.before[row], tile.missed = -1, True


cdef void blend(const Output* output, Tile* tile) noexcept nogil:
    cdef index_t row
    for row in range(tile.rows):
        tile.computed[row] = NAN if tile.before[row] < 0 else (
            tile.earlier_shares[row] * real_at(output, tile.before[row])
            + tile.shares[row] * real_at(output, tile.after[row]))
