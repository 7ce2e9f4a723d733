# Copying consecutive values: the columns of an axis, and samples that match rows one to one.
#
# Needs: write.pxi and fill.pxi.
# Offers: copy_outputs.

cdef index_t[TILE] CONSECUTIVE = range(TILE)


cdef void copy_range(const Walk* walk, Array source, int type, index_t sample, index_t row,
                     index_t count, Slot slot) noexcept nogil:
    """Write `count` consecutive values, from `sample` on, to the rows from `row` on."""
    cdef Cells out = cells_at(walk, slot, row)
    cdef index_t number, done
    expect(0 <= sample and sample + count <= source.size)
    if type == out.type and source.step == out.step == 1:
        if count:
            memcpy(out.data, source.data + sample * out.width, count * out.width)
        return
    for number in range(tiles_in(count)):
        done = number * TILE
        gather(Array(source.data + (sample + done) * source.step * source.width, count - done,
                     source.step, source.width),
               type, CONSECUTIVE, min(TILE, count - done), False, 0,
               cells_at(walk, slot, row + done))


cdef void copy_outputs(const Walk* walk, index_t sample, index_t row, index_t count) noexcept nogil:
    """Call `copy_range` for the values and the nulls of every output of the track."""
    cdef const Output* output
    cdef index_t i
    for i in range(walk.track.outputs):
        output = &walk.outputs[i]
        copy_range(walk, output.source, output.source_type, sample, row, count, output.cells)
        if output.nulls.data and output.misses.block >= 0:
            copy_range(walk, output.nulls, UINT8, sample, row, count, output.misses)
