# Samples that a row sees only once they are known, and until they are replaced.
#
# What is visible changes from row to row anywhere in a look-back, so nothing can be folded
# once for all. Short look-backs are scanned. For long ones that overlap, a tree over their
# samples is kept up to date as the rows go by, at a logarithmic cost for each change.

cdef enum:
    SCANS_PER_SWEEP = 48  # a sweep costs about as much as this many visits to each sample


cdef inline bint visible(const Track* track, index_t sample, int64_t cutoff) noexcept nogil:
    return track.known[sample] <= cutoff and not (
        track.replaced and track.replaced[sample] <= cutoff)


cdef index_t last_visible(const Track* track, index_t start, index_t stop,
                          int64_t cutoff) noexcept nogil:
    """The last of the samples start..stop that is visible, or -1."""
    cdef const Knowledge* level
    cdef Knowledge block
    cdef index_t width, size, hidden
    while stop > start:
        level, size, width, hidden = track.knowledge, track.size // FAN_OUT, FAN_OUT, 0
        while track.knowledge and stop & (width - 1) == 0:
            block = level[stop // width - 1]
            if block.earliest <= cutoff < block.latest:
                break
            level, size, width, hidden = level + size, size // FAN_OUT, width * FAN_OUT, width
        stop -= max(hidden, 1)
        if not hidden and visible(track, stop, cutoff):
            return stop
    return -1


cdef void keep_visible(const Walk* walk) noexcept nogil:
    """Move each row's backward match to the last sample that it can see."""
    cdef Tile* tile = walk.tile
    cdef const int64_t* cutoffs = <const int64_t*>walk.axis.arrays[walk.track.cutoffs] + tile.first
    cdef index_t piece, row
    for piece in range(tile.pieces):
        for row in range(tile.cuts[piece], tile.cuts[piece + 1]):
            tile.before[row] = last_visible(walk.track, tile.group_starts[piece],
                                            tile.before[row] + 1, cutoffs[row])
            tile.missed |= tile.before[row] < 0


def summarise_knowledge(known, replaced):
    """The tree that lets `last_visible` pass over whole blocks."""
    cdef Track track
    cdef Folding folding
    track.size, folding.track = len(known), &track
    track.known = <const int64_t*>items(known, 8, track.size)
    track.replaced = <const int64_t*>items(replaced, 8, track.size)
    levels = np.empty(2 * summary_size(track.size), np.int64)
    build_summary(<Knowledge*>items(levels, 8, 0), track.known, &folding)
    return levels


cdef inline fold_t leaf_if_visible(const fold_t* kind, const value_t* values, const Folding* folding,
                                   index_t sample, int64_t cutoff) noexcept nogil:
    return partial_of_one(kind, values, folding, sample) if visible(folding.track, sample, cutoff) else partial_of_none(kind)


cdef bint sweep(fold_t* partials, const value_t* values, const Folding* folding, const Cover* cover,
                index_t first, index_t stop) noexcept nogil:
    """Fold rows first..stop, whose look-backs and cutoffs ascend. False means no memory."""
    cdef const Track* track = folding.track
    cdef const int64_t* moments
    cdef int64_t moment
    cdef index_t base = cover.starts[first], size = cover.stops[stop - 1] - base
    cdef index_t row, node, change, low, high
    cdef fold_t early, late
    cdef fold_t* tree = <fold_t*>malloc(2 * size * sizeof(fold_t))
    # The changes of visibility that each row is the first to see, as linked lists.
    cdef index_t* links = <index_t*>malloc((2 * size + stop - first) * sizeof(index_t))
    if tree == NULL or links == NULL:
        free(tree)
        free(links)
        return False
    cdef index_t* heads = links + 2 * size
    memset(heads, -1, (stop - first) * sizeof(index_t))
    for change in range(2 * size):
        moments = track.replaced if change & 1 else track.known
        moment = moments[base + change // 2] if moments else INT64_MIN
        if cover.cutoffs[first] < moment <= cover.cutoffs[stop - 1]:
            row = bisect(EXCLUSIVE, moment, cover.cutoffs, first, stop - 1)
            links[change], heads[row - first] = heads[row - first], change
    for node in range(size):
        tree[size + node] = leaf_if_visible(tree, values, folding, base + node, cover.cutoffs[first])
    # With a size that is no power of two, a few nodes join samples out of order. None is read.
    for node in range(size - 1, 0, -1):
        tree[node] = join(tree[2 * node], tree[2 * node + 1], values, folding)

    for row in range(first, stop):
        change = heads[row - first]
        while change >= 0:
            node = size + change // 2
            tree[node] = leaf_if_visible(tree, values, folding, base + change // 2, cover.cutoffs[row])
            while node > 1:
                node >>= 1
                tree[node] = join(tree[2 * node], tree[2 * node + 1], values, folding)
            change = links[change]
        early = late = partial_of_none(tree)
        low, high = size + cover.starts[row] - base, size + cover.stops[row] - base
        while low < high:
            if low & 1:
                early = join(early, tree[low], values, folding)
            if high & 1:
                late = join(tree[high - 1], late, values, folding)
            low, high = (low + 1) >> 1, high >> 1
        partials[row] = join(early, late, values, folding)
    free(tree)
    free(links)
    return True


cdef bint fold_visible(fold_t* partials, const value_t* values, Folding folding,
                       const Cover* cover) noexcept nogil:
    """`fold_rows` for samples that become known. False means no memory."""
    cdef index_t i, end, sample, visits, row = 0
    cdef fold_t folded
    while row < cover.rows:
        end, visits = row + 1, cover.stops[row] - cover.starts[row]
        while (end < cover.rows and cover.starts[end] < cover.stops[end - 1] and follows(cover, end)
               and cover.cutoffs[end] >= cover.cutoffs[end - 1]):
            visits += cover.stops[end] - cover.starts[end]
            end += 1
        if visits > SCANS_PER_SWEEP * (cover.stops[end - 1] - cover.starts[row] + end - row):
            if not sweep(partials, values, &folding, cover, row, end):
                return False
        else:
            for i in range(row, end):
                folded = partial_of_none(partials)
                for sample in range(cover.starts[i], cover.stops[i]):
                    if visible(folding.track, sample, cover.cutoffs[i]):
                        folded = join(folded, partial_of_one(partials, values, &folding, sample), values, &folding)
                partials[i] = folded
        row = end
    return True
