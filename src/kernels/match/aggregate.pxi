# The second half of the aggregate stage: from the samples of each look-back to an output's value.
#
#     aggregate -> the kernel's `fold` -> fold_floats or fold_values -> ranges.pxi or known.pxi
#               -> the kernel's `finish`
#
# Needs: a cover from cover.pxi, and the kernels and folds of methods/.
# Offers: aggregate and build_summaries to the walk, and fold_floats and fold_values to the kernels.

cdef inline bint fold_values(const fold_t* kind, const value_t* values,
                             Folding* folding) noexcept nogil:
    """Fold the rows of `folding.cover`, or build the summary tree if the cover is NULL.

    The type of `kind` selects the fold. Return False if memory ran out.
    """
    cdef const Cover* cover = folding.cover
    if cover == NULL:
        build_summary(<fold_t*>folding.summary, values, folding)
    elif cover.cutoffs:
        return fold_visible(<fold_t*>cover.partials, values, folding[0], cover)
    else:
        fold_rows(<fold_t*>cover.partials, values, folding[0], cover, folding.running)
    return True


cdef inline bint fold_floats(const fold_t* kind, Folding* folding) noexcept nogil:
    """Call `fold_values` for an output whose values are float32 or float64."""
    cdef const Output* output = folding.output
    if output.value_type == FLOAT32:
        return fold_values(kind, <const float*>output.values.data, folding)
    return fold_values(kind, <const double*>output.values.data, folding)


cdef Folding folding_of(const Track* track, const Output* output, bint sines) noexcept nogil:
    """Return a Folding with no cover yet. It reads angles as sines if `sines`, else as cosines."""
    cdef const char* summary = <const char*>output.summary
    if sines and summary:  # The summary of the sines is stored after that of the cosines.
        summary += summary_size(track.size) * output.kernel.partial_bytes
    return Folding(track=track, output=output, cover=NULL, running=NULL, step=output.values.step,
                   summary=summary, reversal=0, has_signs=output.value_type == INT64,
                   low=output.low, radians=2 * PI / output.period if output.period else 0,
                   phase=PI / 2 if sines else 0)


cdef void build_summaries(const Track* track, const Output* output) noexcept nogil:
    """Build the tree in `output.summary`. Angles get two: one of cosines and one of sines."""
    cdef Folding folding = folding_of(track, output, False)
    output.kernel.fold(&folding)
    if output.period:
        folding = folding_of(track, output, True)
        output.kernel.fold(&folding)


cdef Matches fold_and_finish(Walk* walk, const Output* output, bint sines,
                             Cover* cover) noexcept nogil:
    """Run the kernel's `fold` and `finish`. The result is invalid if OUT_OF_MEMORY gets set."""
    cdef Folding folding = folding_of(walk.track, output, sines)
    folding.cover, folding.running = cover, walk.tile.running
    if output.kernel.fold != NULL and not output.kernel.fold(&folding):
        walk.faults |= OUT_OF_MEMORY
        return Matches(cover.newest, cover.newest, cover.results, cover.missed)
    return output.kernel.finish(walk, &folding, cover)


cdef Matches aggregate(Walk* walk, const Output* output, Cover* cover) noexcept nogil:
    """Return an output's results for the rows of a cover."""
    if output.period and output.kernel.gives == GIVES_NUMBER:
        return average_angles(walk, output, cover)
    return fold_and_finish(walk, output, False, cover)
