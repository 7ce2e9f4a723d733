# All series of a live Aligner, with its clock. The usual push and the usual repeated call end
# here, and the Python subclass is asked for the rest. Times are moments, as Python numbers.

cdef enum:
    MOST_SHORTCUTS = 16
    CALLS_PER_SWEEP = 16
    VISITS_PER_SWEEP = 4
    CALLS_PER_HORIZON = 256  # sweeps keep to one clock that long, since another means Python


cdef class Store:
    cdef readonly Lock _lock
    cdef readonly list _shortcuts
    cdef readonly tuple _label_types  # for each `by` column, those that need no checking
    cdef public object _clock, _ahead
    cdef public index_t _limit
    cdef object history, newest, swept_clock
    cdef dict by_name
    cdef list buffers
    cdef index_t calls, freshest
    cdef Tile* tile

    def __cinit__(self):
        self._lock, self.by_name, self._shortcuts, self.buffers = Lock(), {}, [], []
        self._label_types, self.history = (), 0
        self.tile = <Tile*>malloc(sizeof(Tile))
        if self.tile == NULL:
            raise MemoryError()

    def __dealloc__(self):
        free(self.tile)

    def _open(self, dict by_name, index_t keys, history):
        require(not self.buffers and None not in by_name.values(), "buffers that are given once")
        self.by_name, self.buffers = dict(by_name), [<Buffers?>own for own in by_name.values()]
        self._label_types, self.history = tuple([set() for _ in range(keys)]), history

    cdef inline bint is_usual(self, object label, index_t keys) except -1:
        cdef index_t i
        if keys == 0 or keys != len(self._label_types):
            return keys == 0 and label is None
        if keys == 1:
            return type(label) in <set>self._label_types[0]
        if type(label) is not tuple or len(<tuple>label) != keys:
            return False
        for i in range(keys):
            if type((<tuple>label)[i]) not in <set>self._label_types[i]:
                return False
        return True

    def push(self, name, time, values=None, group=None):
        """Add one sample, or arrays of them, to the series with that dict key or list position.

        `values` has a number for each value column. With `by`, `group` is the sample's group: a
        tuple for several `by` columns. A push that is refused changes nothing.
        """
        self.add(name, time, values, group)

    @cython.final
    cdef int add(self, object name, object time, object values, object group) except -1:
        cdef Stamp stamp = stamp_of(time)
        cdef PyObject* found = PyDict_GetItem(self.by_name, name)  # NULL if it has no hash, too
        if found and self.is_usual(group, (<Buffers>found).keys):
            self._lock.take()
            try:
                if (<Buffers>found).append(stamp, values, group, self._clock, self._limit):
                    return 0
            finally:
                self._lock.give()
        self._push(name, time, values, group)
        return 0

    # Wrappers, as `cpdef` would look for an override at every call.
    def _is_near(self, at):
        return self.is_near(at)

    def _clock_after(self, at):
        return self.clock_after(at)

    def _called(self, at, clock):
        self.called(at, clock)

    @cython.final
    cdef bint is_near(self, at) except -1:
        """Whether a time lies at most `history` past some sample."""
        cdef index_t _
        before = at - self.history
        if self.newest is not None and before <= self.newest:
            return True
        for _ in range(len(self.buffers)):
            newest = (<Buffers>self.buffers[self.freshest]).newest_moment()
            if newest is not None and before <= newest:
                self.newest = newest
                return True
            self.freshest = (self.freshest + 1) % len(self.buffers)
        return False

    @cython.final
    cdef clock_after(self, at):
        """The clock, or None, once a call at this time is made."""
        if self._clock is not None and at <= self._clock:
            return self._clock
        if self.is_near(at):
            return at
        # Samples that always lag by over `history` would otherwise never be forgotten.
        if self._ahead is not None and self._ahead <= at and self.is_near(self._ahead):
            return self._ahead
        return self._clock

    @cython.final
    cdef called(self, at, clock):
        """Move the clock, and forget a little. `_ahead` is a time that no sample was near."""
        self._clock = clock
        if self._ahead is not None and clock is not None and self._ahead <= clock:
            self._ahead = None
        if (clock is None or at > clock) and (self._ahead is None or at < self._ahead):
            self._ahead = at
        self.calls += 1
        if self.swept_clock is None or self.calls % CALLS_PER_HORIZON == 0:
            self.swept_clock = clock
        if self.calls % CALLS_PER_SWEEP == 0 and self.buffers:
            (<Buffers>self.buffers[self.calls // CALLS_PER_SWEEP % len(self.buffers)]).sweep(
                self.swept_clock, VISITS_PER_SWEEP, MOST_VISITS)

    def _fill(self, Reader reader not None, Run run not None, tuple labels not None, first, last,
              bint all_known):
        return reader.fill(run, self.tile, labels, first, last, all_known)

    def _keep(self, Shortcut shortcut not None):
        self._shortcuts[:] = [shortcut, *self._shortcuts[:MOST_SHORTCUTS - 1]]

    cdef Shortcut shortcut_for(self, Stamp stamp, object at, object zone, object offsets):
        cdef Shortcut shortcut
        cdef int by_value
        for by_value in range(2):
            for shortcut in self._shortcuts:
                if (shortcut.family == stamp.family and shortcut.zone is zone
                        and (same_offsets(offsets, shortcut.offsets) if by_value
                             else offsets is shortcut.offsets)
                        and shortcut.low <= at <= shortcut.high):
                    return shortcut
        return None

    def array(self, at, *, offsets=None, groups=None, out=None):
        """What `Aligner.array` gives for the first samples and all that were pushed so far.

        `at` plus an offset may lie at most `history` before the latest `at` so far.
        """
        return self.answer(at, offsets, groups, out)

    @cython.final
    cdef answer(self, at, offsets, groups, out):
        cdef Stamp stamp = stamp_of(at)
        cdef Shortcut shortcut
        if stamp.family == NO_TIME or not self.is_usual(groups, len(self._label_types)):
            return self._array(at, offsets, groups, out, None)
        zone = at.tzinfo if stamp.family == ZONED_TIME else None
        zone = timezone if type(zone) is timezone else zone  # all fixed offsets are alike
        time = <object>as_real(stamp.key) if stamp.family == REAL_TIME else <object>stamp.key
        self._lock.take()
        try:
            shortcut = self.shortcut_for(stamp, time, zone, offsets)
            if shortcut is not None:
                clock = self.clock_after(time)
                if clock is None or clock is time or clock - time <= shortcut.slack:
                    result = shortcut.fill(stamp, time, groups, out, self.tile)
                    if result is not None:
                        self.called(time, clock)
                        return result
        finally:
            self._lock.give()
        return self._array(at, offsets, groups, out,
                           (stamp.family, zone) if shortcut is None else None)


# Under the limited API of Python 3.11, Cython's methods take their arguments in a tuple, which
# costs a fifth of a push. These are the same methods without one.

cdef extern from "Python.h":
    ctypedef struct PyMethodDef:
        const char* ml_name
        void* ml_meth
        int ml_flags
        const char* ml_doc
    int METH_FASTCALL, METH_KEYWORDS
    object PyDescr_NewMethod(PyTypeObject*, PyMethodDef*)


cdef object call_as_usual(method, Store store, PyObject** given, index_t count, tuple names):
    values = [<object>given[i] for i in range(count + len(names))]
    return method(store, *values[:count], **dict(zip(names, values[count:])))


cdef object push_directly(Store store, PyObject** given, index_t count, PyObject* keywords):
    cdef tuple names = <tuple>keywords if keywords else ()
    if count == 3 and keywords == NULL:
        store.add(<object>given[0], <object>given[1], <object>given[2], None)
    elif (count == 4 and keywords == NULL) or (count == 3 and names == ("group",)):
        store.add(<object>given[0], <object>given[1], <object>given[2], <object>given[3])
    else:
        call_as_usual((<object>Store).push, store, given, count, names)


cdef object array_directly(Store store, PyObject** given, index_t count, PyObject* keywords):
    cdef tuple names = <tuple>keywords if keywords else ()
    cdef index_t i, known = 0
    offsets = groups = out = None
    for i in range(len(names) if count == 1 else 0):
        name, value = names[i], <object>given[1 + i]
        if name == "offsets":
            offsets = value
        elif name == "groups":
            groups = value
        elif name == "out":
            out = value
        else:
            break
        known += 1
    if count == 1 and known == len(names):
        return store.answer(<object>given[0], offsets, groups, out)
    return call_as_usual((<object>Store).array, store, given, count, names)


cdef list texts_of_methods = []  # which their definitions point into


cdef object direct(PyMethodDef* definition, const char* name, str parameters, void* function):
    text = f"{name.decode()}($self, {parameters})\n--\n\n{getattr(Store, name.decode()).__doc__}"
    texts_of_methods.append(text.encode())
    definition[0] = PyMethodDef(name, function, METH_FASTCALL | METH_KEYWORDS,
                                texts_of_methods[len(texts_of_methods) - 1])
    return PyDescr_NewMethod(<PyTypeObject*>Store, definition)


cdef PyMethodDef PUSH, ARRAY
direct_push = direct(&PUSH, "push", "name, time, values=None, group=None", <void*>push_directly)
direct_array = direct(&ARRAY, "array", "at, *, offsets=None, groups=None, out=None",
                      <void*>array_directly)
