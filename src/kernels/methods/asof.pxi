# "asof": the value of the one sample that the search found. There is nothing left to compute.
#
# Needs: kernel.pxi.
# Offers: ASOF, which also serves to copy the columns of an axis.

cdef const Kernel* ASOF = add_kernel("asof", GIVES_SAMPLE)
