# Samples that a row sees only once they are known, and until they are replaced.
#
# Each row has a cutoff: the time up to which it knows things. What is visible can change from
# row to row anywhere in a look-back, so rows cannot share partial results as in ranges.pxi. Short
# look-backs are scanned. Long ones that overlap are swept: a tree over their samples is updated
# from row to row, at a logarithmic cost for each sample that appears or is replaced.
#
# Needs: track.pxi, ranges.pxi, and the folds of methods/index.pxi.
# Offers: keep_visible, last_visible, fold_visible and summarise_knowledge.

cdef enum:
    SCANS_PER_SWEEP = 48  # A sweep costs about as much as this many visits to each sample.


cdef inline bint visible(const Track* track, index_t sample, int64_t cutoff) noexcept nogil:
    return track.known[sample] <= cutoff and not (
        track.replaced and track.replaced[sample] <= cutoff)


cdef index_t last_visible(const Track* track, index_t start, index_t stop,
                          int64_t cutoff) noexcept nogil:
    """Return the last of the samples start..stop that is visible, or -1."""
    cdef const Knowledge* level
    cdef Knowledge block
    cdef index_t width, size, hidden
    while stop > start:
        level, size, width, hidden = track.knowledge, track.size // FAN_OUT, FAN_OUT, 0
        # Find the largest block that ends at `stop` and has no visible sample, to skip it.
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
    """Move each match in `tile.before` back to the last sample visible to its row, or to -1."""
    cdef Tile* tile = walk.tile
    cdef const int64_t* cutoffs = <const int64_t*>walk.axis.arrays[walk.track.cutoffs] + tile.first
    cdef index_t piece, row
    for piece in range(tile.pieces):
        for row in range(tile.cuts[piece], tile.cuts[piece + 1]):
            tile.before[row] = last_visible(walk.track, tile.group_starts[piece],
                                            tile.before[row] + 1, cutoffs[row])
            tile.missed |= tile.before[row] < 0


def summarise_knowledge(known, replaced):
    """Return the tree that lets `last_visible` skip whole blocks of samples that are hidden."""
    cdef Track track
    cdef Folding folding
    track.size, folding.track = len(known), &track
    track.known = <const int64_t*>items(known, 8, track.size)
    track.replaced = <const int64_t*>items(replaced, 8, track.size)
    levels = np.empty(2 * summary_size(track.size), np.int64)
    build_summary(<Knowledge*>items(levels, 8, 0), track.known, &folding)
    return levels


cdef inline fold_t leaf_if_visible(const fold_t* kind, const value_t* values,
                                   const Folding* folding, index_t sample,
                                   int64_t cutoff) noexcept nogil:
    if visible(folding.track, sample, cutoff):
        return partial_of_one(kind, values, folding, sample)
    return partial_of_none(kind)


cdef bint sweep(fold_t* partials, const value_t* values, const Folding* folding, const Cover* cover,
                index_t first, index_t stop) noexcept nogil:
    """Write the partial result of the visible samples for each row in [first, stop).

    The rows' look-backs and cutoffs must ascend. The `size` samples that they span are the leaves
    of a binary tree: leaf i is node size + i, and node n joins the nodes 2n and 2n + 1.
    Return False if there was no memory.
    """
    cdef const Track* track = folding.track
    cdef const int64_t* moments
    cdef int64_t moment
    cdef index_t base = cover.starts[first], size = cover.stops[stop - 1] - base
    cdef index_t row, node, change, low, high
    cdef fold_t early, late
    cdef fold_t* tree = <fold_t*>malloc(2 * size * sizeof(fold_t))
    # Change 2s is sample s becoming known, and change 2s + 1 is sample s being replaced. Each row
    # has a linked list of the changes that take effect between the previous cutoff and its own.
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
        tree[size + node] = leaf_if_visible(tree, values, folding, base + node,
                                            cover.cutoffs[first])
    # With a size that is no power of two, a few nodes join samples out of order.
    # No look-back ever reads those nodes.
    for node in range(size - 1, 0, -1):
        tree[node] = join(tree[2 * node], tree[2 * node + 1], values, folding)

    for row in range(first, stop):
        change = heads[row - first]
        while change >= 0:
            node = size + change // 2
            tree[node] = leaf_if_visible(tree, values, folding, base + change // 2,
                                         cover.cutoffs[row])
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
    """Write each row's partial result over the samples of its look-back that it can see.

    Return False if there was no memory.
    """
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
                        folded = with_sample(partials, folded, values, &folding, sample)
                partials[i] = folded
        row = end
    return True
