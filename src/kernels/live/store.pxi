# All series of a live Aligner, with its clock. The usual push and the usual repeated call end
# here, and the Python subclass is asked for the rest. Times are moments, as Python numbers.

cdef enum:
    MOST_SHORTCUTS = 16
    CALLS_PER_SWEEP = 16
    VISITS_PER_SWEEP = 4
    CALLS_PER_HORIZON = 256  # sweeps keep to one clock that long, since another means Python


cdef bint is_usual(object label, tuple label_types) except -1:
    """Whether a label needs no checking. `label_types` has a set for each column of its key."""
    cdef index_t i, columns = len(label_types)
    if columns == 0:
        return label is None
    if columns == 1:
        return type(label) in <set>label_types[0]
    if type(label) is not tuple or len(<tuple>label) != columns:
        return False
    for i in range(columns):
        if type((<tuple>label)[i]) not in <set>label_types[i]:
            return False
    return True


cdef class LiveBase:
    cdef readonly Lock _lock
    cdef readonly list _shortcuts
    cdef public object _clock, _last_call
    cdef public index_t _limit
    cdef object newest, swept_clock
    cdef dict by_name
    cdef list buffers
    cdef list keys  # the column names and the label types of each
    cdef bint takes_bare_groups
    cdef index_t calls, freshest
    cdef Tile* tile

    def __cinit__(self):
        self._lock, self.by_name, self._shortcuts = Lock(), {}, []
        self.buffers, self.keys = [], []
        self.tile = <Tile*>malloc(sizeof(Tile))
        if self.tile == NULL:
            raise MemoryError()

    def __dealloc__(self):
        free(self.tile)

    def _open(self, dict by_name, list keys, bint takes_bare_groups):
        require(not self.buffers and None not in by_name.values(), "buffers that are given once")
        self.by_name, self.buffers = dict(by_name), [<Buffers?>own for own in by_name.values()]
        self.keys, self.takes_bare_groups = list(keys), takes_bare_groups

    def _clear(self):
        self._clock = self._last_call = self.newest = self.swept_clock = None
        for buffers in self.buffers:
            buffers.clear()

    cdef tuple usual_labels(self, object groups):
        """A call's group for each key, or None unless each is one label that needs no checking."""
        cdef tuple names, label_types
        cdef list labels
        if type(groups) is not dict:
            if self.takes_bare_groups and is_usual(groups, <tuple?>self.keys[0][1]):
                return (groups,)
            return None
        labels = []
        for names, label_types in self.keys:
            label = tuple([(<dict>groups).get(name) for name in names])
            label = label[0] if len(names) == 1 else label
            if not is_usual(label, label_types):
                return None
            labels.append(label)
        return tuple(labels)

    def push(self, name, time, values=None, group=None):
        """push($self, name, time, values=None, group=None)
        --

        Add one sample, or arrays of them, to the series with that dict key or list position.

        `values` has a number for each value column. With `by`, `group` is the sample's group: a
        tuple for several `by` columns. A push that is refused changes nothing.
        """
        cdef Stamp stamp = stamp_of(time)
        cdef PyObject* found = PyDict_GetItem(self.by_name, name)  # NULL if it has no hash, too
        if found and is_usual(group, (<Buffers>found).label_types):
            self._lock.take()
            try:
                if (<Buffers>found).append(stamp, values, group, self._clock, self._limit):
                    return
            finally:
                self._lock.give()
        self._push(name, time, values, group)

    # A wrapper, as `cpdef` would look for an override at every call.
    def _called(self, at):
        self.called(at)

    @cython.final
    cdef as_far_as_samples_go(self, at):
        """`at` or, if that is earlier, the time of the newest sample. None if there is none."""
        cdef index_t _
        # The series that got this far last time is the likeliest to do so again.
        for _ in range(len(self.buffers)):
            if self.newest is not None and at <= self.newest:
                break
            newest = (<Buffers>self.buffers[self.freshest]).newest_moment()
            if newest is not None and (self.newest is None or newest > self.newest):
                self.newest = newest
            if newest is None or newest < at:
                self.freshest = (self.freshest + 1) % len(self.buffers)
        return None if self.newest is None else min(at, self.newest)

    @cython.final
    cdef called(self, at):
        """Move the clock after a call whose earliest time is `at`, and forget a little.

        It takes two calls in a row and a sample to move the clock, so no single stray time does.
        """
        before, self._last_call = self._last_call, at
        clock = self._clock
        if before is not None:
            reached = min(before, at)
            if clock is None or reached > clock:
                reached = self.as_far_as_samples_go(reached)
                if reached is not None and (clock is None or reached > clock):
                    clock = self._clock = reached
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

    cdef Shortcut shortcut_for(self, Stamp stamp, object at, object zone, object group_names,
                               object offsets):
        cdef Shortcut shortcut
        cdef int by_value
        for by_value in range(2):
            for shortcut in self._shortcuts:
                if (shortcut.family == stamp.family and shortcut.zone is zone
                        and shortcut.group_names == group_names
                        and (same_offsets(offsets, shortcut.offsets) if by_value
                             else offsets is shortcut.offsets)
                        and shortcut.low <= at <= shortcut.high):
                    return shortcut
        return None

    def array(self, at, *, offsets=None, groups=None, out=None):
        """array($self, at, *, offsets=None, groups=None, out=None)
        --

        What `Aligner.array` gives for the first samples and all that were pushed so far.

        `at` plus an offset may lie at most `history` before the clock.
        """
        cdef Stamp stamp = stamp_of(at)
        cdef Shortcut shortcut
        cdef tuple labels = self.usual_labels(groups)
        if stamp.family == NO_TIME or labels is None:
            return self._array(at, offsets, groups, out, None)
        group_names = tuple(groups) if type(groups) is dict else None
        zone = at.tzinfo if stamp.family == ZONED_TIME else None
        zone = timezone if type(zone) is timezone else zone  # all fixed offsets are alike
        time = <object>as_real(stamp.key) if stamp.family == REAL_TIME else <object>stamp.key
        self._lock.take()
        try:
            shortcut = self.shortcut_for(stamp, time, zone, group_names, offsets)
            clock = self._clock
            if shortcut is not None and (clock is None or clock <= time
                                         or clock - time <= shortcut.slack):
                result = shortcut.fill(stamp, time, labels, out, self.tile)
                if result is not None:
                    self.called(time)
                    return result
        finally:
            self._lock.give()
        return self._array(at, offsets, groups, out,
                           (stamp.family, zone, group_names) if shortcut is None else None)
