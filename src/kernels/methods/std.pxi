# "std": the sample standard deviation, which is a miss for fewer than two samples.
#
# Two stretches are joined by the pairwise formula of Chan, Golub and LeVeque. The mean is kept as
# an offset from one of the values, so that large values with a small spread lose no precision.
#
# Needs: kernel.pxi, and fold_floats of match/aggregate.pxi.
# Offers: the fold Spread, and the kernel "std".

from libc.math cimport isfinite, sqrt


cdef struct Spread:
    double count
    double origin, offset  # The mean is origin + offset.
    double squares  # This is the sum of the squared distances from the mean.


cdef inline Spread spread_of_none() noexcept nogil:
    return Spread(0, 0, 0, 0)


cdef inline Spread spread_of_one(double value) noexcept nogil:
    return Spread(1, value, 0, -0.0)  # Unlike adding 0.0, adding -0.0 can be optimised away.


cdef inline Spread join_spreads(Spread earlier, Spread later) noexcept nogil:
    if earlier.count == 0 or later.count == 0:
        return earlier if earlier.count else later
    cdef double count = earlier.count + later.count
    cdef double later_share = later.count / count
    cdef double shift = ((later.origin - earlier.origin) + later.offset) - earlier.offset
    cdef double squares_between = shift * shift * (earlier.count * later_share)
    return Spread(count, earlier.origin, earlier.offset + shift * later_share,
                  earlier.squares + (later.squares + squares_between))


cdef bint fold_std(Folding* folding) noexcept nogil:
    return fold_floats(<Spread*>NULL, folding)


cdef Matches finish_std(Walk* walk, const Folding* folding, Cover* cover) noexcept nogil:
    cdef const Spread* partials = <const Spread*>cover.partials
    cdef Spread spread
    cdef index_t row
    for row in range(cover.rows):
        spread = partials[row]
        cover.results[row] = NAN
        if spread.count > 1 and isfinite(spread.offset):
            cover.results[row] = sqrt(spread.squares / (spread.count - 1))
        cover.chosen[row] = cover.newest[row] if spread.count > 1 else -1
    return Matches(found=cover.chosen, aged=cover.chosen, computed=cover.results, missed=True)


add_aggregate("std", GIVES_NUMBER, fold_std, sizeof(Spread), finish_std)
