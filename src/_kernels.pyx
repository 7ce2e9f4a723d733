# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: initializedcheck=False, auto_pickle=False, binding=False
"""The compiled half of timeweft. It knows flat arrays and nothing of tables.

The axis is cut into tiles of TILE rows, small enough that each stage finds the
previous one's output in cache:

    rank       how many samples lie before each row      (key type x side)
    match      which sample, if any, fills each row      (key type)
    aggregate  fold the samples that each row covers     (value type x fold)
    fill       write the values to the result            (value type x result type)

The stages talk through arrays of sample positions, so their variants add up
instead of multiplying.

Another thread may rewrite the caller's arrays at any moment. No loop therefore
relies on sorted times to stay in bounds: order decides which position is found,
never whether it is a valid one.
"""

from cpython.buffer cimport PyBUF_STRIDES, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.ref cimport Py_DECREF, Py_INCREF, Py_XDECREF, Py_XINCREF, PyObject
from libc.math cimport INFINITY, NAN, fabs, isfinite, isnan
from libc.stdint cimport (
    INT64_MAX, INT64_MIN, UINT64_MAX, int8_t, int16_t, int32_t, int64_t,
    uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.stdlib cimport abort, calloc, free, malloc, realloc
from libc.string cimport memcmp, memcpy, memset

import numpy as np

include "kernels/arrays.pxi"
include "kernels/threads.pxi"
include "kernels/keys.pxi"
include "kernels/order.pxi"
include "kernels/rank.pxi"
include "kernels/track.pxi"
include "kernels/match.pxi"
include "kernels/aggregate.pxi"
include "kernels/fill.pxi"
include "kernels/walk.pxi"
include "kernels/copy.pxi"
include "kernels/program.pxi"
include "kernels/run.pxi"
include "kernels/objects.pxi"
include "kernels/arrow.pxi"
include "kernels/encode.pxi"
include "kernels/partition.pxi"
include "kernels/union.pxi"
