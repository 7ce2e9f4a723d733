# Cheap lists and bounded caches, for code that runs once for each series or column.
#
# Needs: index_t of base/arrays.pxi.
# Offers: new_list, put and remember.

cdef enum:
    MOST_REMEMBERED = 4096

cdef extern from "Python.h":
    void PyObject_GC_UnTrack(void*)


cdef inline list new_list(index_t size):
    """Return `[None] * size`, untracked by the garbage collector, so a cycle through it leaks.

    A call may make thousands of these lists, and tracking them would slow every collection.
    """
    cdef list items = [None] * size
    PyObject_GC_UnTrack(<void*>items)
    return items


cdef inline int put(list items, index_t position, object item) except -1:
    """Set `items[position] = item`, faster than Cython's own code under the limited API."""
    Py_INCREF(item)
    return PyList_SetItem(items, position, item)


cdef int remember(dict cache, object key, object value) except -1:
    """Store a value in a cache, which is emptied first if it is full."""
    if len(cache) >= MOST_REMEMBERED:
        cache.clear()
    cache[key] = value
    return 0
