# "count": how many samples lie in the look-back. The cover has already counted them.
#
# Needs: kernel.pxi.
# Offers: the kernel "count".

cdef Matches finish_count(Walk* walk, const Folding* folding, Cover* cover) noexcept nogil:
    return Matches(found=cover.newest, aged=cover.newest, computed=cover.counts,
                   missed=cover.missed)


add_aggregate("count", GIVES_COUNT, NULL, 0, finish_count)
