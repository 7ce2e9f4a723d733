# Short series with groups. They are cut into those as if they were one series, since a pass for
# each would take far longer to set up than to run.

cdef enum:
    SHORT_SERIES = 1024
    GROUPS_TOGETHER = 1 << 14


def group_short_ones(list series, index_t groups, only_needs_stretches):
    """Give samples to those that are in order within their groups, and return the others.

    `only_needs_stretches` tells whether that arranges a series of some rule and type of time.
    """
    cdef Series one
    cdef list chosen = []
    cdef set arranged = set()
    cdef bint suits = False
    cdef index_t first, most = GROUPS_TOGETHER // max(groups, 1)
    rule = time_type = None
    for one in series:
        if one.rule is not rule or one.time_type is not time_type:
            rule, time_type = one.rule, one.time_type
            suits = most > 1 and only_needs_stretches(rule, time_type)
        if suits and one.codes is not None and is_short(one.time_column):
            chosen.append(one)
    if len(chosen) < 2:
        return series
    for first in range((len(chosen) + most - 1) // most):
        arranged.update(group_together(chosen[first * most:(first + 1) * most], groups))
    return [one for one in series if one not in arranged]


cdef bint is_short(Column times) noexcept:
    return times is not None and times.is_searchable() and times.values.size <= SHORT_SERIES


cdef tuple end_to_end(list series, index_t groups):
    """The bits of all keys, and codes that tell each series' groups from the others'."""
    cdef Series one
    cdef Array own
    cdef const int32_t* own_codes
    cdef index_t row, first = 0, total = 0, lowest = 0
    for one in series:
        total += one.time_column.values.size
    keys, joint = empty(total, WHOLE_DTYPE), empty(total, np.int32)
    cdef int64_t* bits = <int64_t*>items(keys, 8, total)
    cdef int32_t* codes = <int32_t*>items(joint, 4, total)
    for one in series:
        own = one.time_column.values
        own_codes = <const int32_t*>items(one.codes, 4, own.size)
        for row in range(own.size):
            expect(0 <= own_codes[row] < groups)
            bits[first + row] = (<const int64_t*>own.data)[row]
            codes[first + row] = own_codes[row] + lowest
        first, lowest = first + own.size, lowest + groups
    return keys, joint


cdef bint groups_ascend(const key_t* keys, const index_t* bounds, index_t groups) noexcept:
    cdef index_t group
    for group in range(groups):
        if bounds[group] < bounds[group + 1] and (
                may_be_null(keys + bounds[group])
                or not ascends(keys, bounds[group], bounds[group + 1])):
            return False
    return True


cdef list group_together(list series, index_t groups):
    """Returns those that were in order, and now have their samples."""
    cdef Series one
    cdef Samples samples
    cdef list arranged = []
    cdef index_t i, first, size, at = 0, count = len(series)
    keys, codes = end_to_end(series, groups)
    joint_bounds, (keys, rows) = partition(codes, count * groups, [keys, None], 1)
    own_bounds = empty(count * (groups + 1), INDEX_DTYPE)
    reals, by_series = keys.view(np.float64), own_bounds.reshape(count, -1)
    cdef const index_t* bounds = indices(joint_bounds, count * groups + 1)
    cdef const char* times = packed(keys).data
    cdef index_t* positions = indices(rows, 0)
    cdef index_t* own = indices(own_bounds, 0)
    cdef int kind
    for one, starts, stops in zip(series, by_series[:, :groups], by_series[:, 1:]):
        first, size, kind = bounds[0], bounds[groups] - bounds[0], one.time_column.type.kind
        if (groups_ascend(<const double*>times, bounds, groups) if kind == REAL_KEYS
                else groups_ascend(<const int64_t*>times, bounds, groups)):
            for i in range(first, first + size):
                positions[i] -= first
            for i in range(groups + 1):
                own[at + i] = bounds[i] - first
            samples = one.samples = Samples.__new__(Samples)
            samples.array = (reals if kind == REAL_KEYS else keys)[first:first + size]
            samples.times = Array(<char*>times + 8 * first, size, 1, 8)
            samples.kind, samples.table_rows, samples.groups = kind, size, groups
            samples.rows, samples.starts, samples.stops = rows[first:first + size], starts, stops
            arranged.append(one)
        bounds, at = bounds + groups, at + groups + 1
    return arranged
