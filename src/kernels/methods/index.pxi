# The list of all methods' files, and of all folds.
#
# A fold reduces a stretch of samples to a small struct, its partial result. It has three parts:
# the result of no samples, the result of one sample, and a way to join the results of two
# neighbouring stretches, the earlier one first. Joining must be associative, because
# match/ranges.pxi and match/known.pxi split a look-back wherever that lets rows share work.
#
# Those loops are compiled once for each member of `fold_t`. Cython has no overloading, so the
# three functions below dispatch on the member's type, which is resolved at compile time.
# A new fold takes five entries here: an include, a member of `fold_t`, and a branch per function.
#
# Needs: kernel.pxi, and the two folds of match/visibility.pxi.
# Offers: fold_t, partial_of_none, partial_of_one and join.

include "angles.pxi"
include "asof.pxi"
include "linear.pxi"
include "slerp.pxi"
include "count.pxi"
include "first_last.pxi"
include "min_max.pxi"
include "sum_mean.pxi"
include "std.pxi"
include "time_mean.pxi"

ctypedef fused fold_t:
    Total
    WholeTotal
    Least
    Spread
    TimeWeighted
    Seen
    Knowledge


cdef inline fold_t partial_of_none(const fold_t* kind) noexcept nogil:
    """Return the partial result of no samples. Only the type of `kind` is used."""
    if fold_t is Total:
        return total_of_none()
    elif fold_t is WholeTotal:
        return whole_total_of_none()
    elif fold_t is Least:
        return least_of_none()
    elif fold_t is Spread:
        return spread_of_none()
    elif fold_t is TimeWeighted:
        return time_weighted_of_none()
    elif fold_t is Seen:
        return seen_of_none()
    elif fold_t is Knowledge:
        return knowledge_of_none()


cdef inline fold_t partial_of_one(const fold_t* kind, const value_t* values, const Folding* folding,
                                  index_t sample) noexcept nogil:
    """Return the partial result of one sample. Only the type of `kind` is used."""
    if fold_t is Total:
        return total_of_one(value_at(values, folding, sample))
    elif fold_t is WholeTotal:
        return whole_total_of_one(<const int64_t*>values, folding, sample)
    elif fold_t is Least:
        return least_of_one(value_at(values, folding, sample), folding, sample)
    elif fold_t is Spread:
        return spread_of_one(value_at(values, folding, sample))
    elif fold_t is TimeWeighted:
        return time_weighted_of_one(sample)
    elif fold_t is Seen:
        return seen_of_one(sample)
    elif fold_t is Knowledge:
        return knowledge_of_one(folding.track, sample)


cdef inline fold_t join(fold_t earlier, fold_t later, const value_t* values,
                        const Folding* folding) noexcept nogil:
    """Return the partial result of two neighbouring stretches. Either may be empty."""
    if fold_t is Total:
        return join_totals(earlier, later)
    elif fold_t is WholeTotal:
        return join_whole_totals(earlier, later)
    elif fold_t is Least:
        return join_least(earlier, later)
    elif fold_t is Spread:
        return join_spreads(earlier, later)
    elif fold_t is TimeWeighted:
        return join_time_weighted(earlier, later, values, folding)
    elif fold_t is Seen:
        return join_seen(earlier, later)
    elif fold_t is Knowledge:
        return join_knowledge(earlier, later)
