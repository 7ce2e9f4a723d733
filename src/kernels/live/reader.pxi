# A bound program that is pointed at buckets, one group at a time, and run by the usual walk.

cdef enum:
    CELLS_WITH_GIL = 1 << 15  # fewer are filled sooner than the GIL would be back

cdef int64_t NO_SAMPLES = 0

# Where an output's samples are. Its track's are those of its first output.
cdef struct Place:
    PyObject* buffers
    PyObject* rescaler  # NULL if the keys are on the track's scale
    index_t shelf, cell


cdef copy_of_keys(const int64_t* keys, index_t count):
    copy = np.empty(count, np.int64)
    memcpy(items(copy, 8, count), keys, 8 * count)
    return copy


@cython.final
cdef class Reader:
    cdef Bound model
    cdef Track* tracks
    cdef Output* outputs
    cdef Place* places
    cdef list held, rescaled
    cdef readonly bint rescales

    def __dealloc__(self):
        free(self.tracks)
        free(self.outputs)
        free(self.places)

    def __cinit__(self, Bound model not None, list places):
        """Each output has its buffers, its shelf there, its column, and a rescaler or None.

        A rescaler gives `limits(first, last)`, and `keys(keys, all_keys)` with their expiries, or
        None if they must be wide.
        """
        cdef Buffers buffers
        cdef Output* output
        cdef const Shelf* shelf
        cdef index_t i, number, column
        require(len(places) == model.output_count, "a place for each output")
        self.model, self.held, self.rescaled = model, list(map(tuple, places)), []
        self.tracks = <Track*>zeroed(model.track_count * sizeof(Track))
        self.outputs = <Output*>zeroed(model.output_count * sizeof(Output))
        self.places = <Place*>zeroed(model.output_count * sizeof(Place))
        for i, (buffers, number, column, rescaler) in enumerate(self.held):
            require(buffers is not None and 0 <= number < buffers.shelf_count, "a shelf")
            shelf, output = &buffers.shelves[number], &self.outputs[i]
            output[0] = model.outputs[i]
            require(shelf.first <= column < shelf.stop
                    or not (output.source.width or output.values.width), "a column on the shelf")
            self.places[i].buffers, self.places[i].shelf = <PyObject*>buffers, number
            self.places[i].cell = max(column - shelf.first, 0) * buffers.cells_per_value
            if rescaler is not None:
                self.places[i].rescaler, self.rescales = <PyObject*>rescaler, True
            output.nulls, output.summary = NO_ARRAY, NULL
            output.source_type = INT64 if buffers.whole else FLOAT64
            output.value_type = FLOAT64 if is_float(output.value_type) else output.value_type
            output.source = Array(NULL, 0, shelf.cells, 8 if output.source.width else 0)
            output.values = Array(NULL, 0, shelf.cells, 8 if output.values.width else 0)
        for i in range(model.track_count):
            self.tracks[i] = model.tracks[i]
            self.tracks[i].rows, self.tracks[i].knowledge = NULL, NULL
            self.tracks[i].unchecked = False
            for number in range(model.tracks[i].outputs):
                require(memcmp(&self.places[model.tracks[i].first_output + number],
                               &self.places[model.tracks[i].first_output],
                               2 * sizeof(void*) + sizeof(index_t)) == 0, "one shelf to a track")

    @property
    def bound(self):
        return self.model

    cdef int point(self, Track* track, Buffers buffers, Group group, object first, object last,
                   bint all_known) except -1:
        """Point a track at a group, which may be None. 0 means that the keys must be wide."""
        cdef const Place* place = &self.places[track.first_output]
        cdef const Shelf* shelf = &buffers.shelves[place.shelf]
        cdef const Bucket* bucket = NULL if group is None else &group.buckets[place.shelf]
        cdef index_t i, start = bucket.start if bucket else 0, stop = bucket.stop if bucket else 0
        cdef const int64_t* cells = &NO_SAMPLES
        cdef Limits limits
        cdef Output* output
        track.times, track.known, track.replaced, track.expiries = cells, NULL, NULL, NULL
        if place.rescaler and start < stop:
            limits = limits_of((<object>place.rescaler).limits(first, last))
            start = first_needed(shelf, bucket, &limits)
            stop = max(start, stop_needed(shelf, bucket, &limits))
        track.size = stop - start
        if start < stop:
            track.times, cells = plane_at(bucket, 0, start), cells_of(shelf, bucket, start)
            if shelf.planes > 1 and track.cutoffs and (bucket.revised or not all_known):
                track.known, track.replaced = plane_at(bucket, 1, start), plane_at(bucket, 2, start)
            if not place.rescaler:
                require(track.kind == (REAL_KEYS if shelf.real else WHOLE_KEYS), "one kind of key")
            elif not self.rescale(track, <object>place.rescaler, buffers, group, &limits):
                return 0
        for i in range(track.first_output, track.first_output + track.outputs):
            output = &self.outputs[i]
            output.source.size = output.values.size = track.size
            output.source.data = output.values.data = <char*>cells
            if start < stop:
                output.source.data = output.values.data = <char*>(cells + self.places[i].cell)
                if buffers.cells_per_value > 1 and picks_by_value(output.kernel):
                    output.values.data += 8
        return 1

    cdef bint rescale(self, Track* track, object rescaler, Buffers buffers, Group group,
                      const Limits* limits) except -1:
        cdef const int64_t* times = <const int64_t*>track.times
        cdef const Bucket* every
        cdef Distance spread
        cdef index_t start, stop
        all_keys = None
        if buffers.times_shelf >= 0:
            every, spread.whole = &group.buckets[buffers.times_shelf], limits.delay_spread
            start = bisect(EXCLUSIVE, reach_back(times[0], &spread), <const int64_t*>every.memory,
                           every.start, every.stop)
            stop = bisect(INCLUSIVE, times[track.size - 1], <const int64_t*>every.memory, start,
                          every.stop)
            all_keys = copy_of_keys(every.memory + start, stop - start)
        found = rescaler.keys(copy_of_keys(times, track.size), all_keys)
        if found is None:
            return False
        keys, expiries = found
        require(key_kind(keys) == track.kind, "one kind of key")
        self.rescaled.append((keys, expiries))
        track.times = items(keys, keys.itemsize, track.size)
        track.expiries = items(expiries, keys.itemsize, track.size)
        return True

    cdef int point_all(self, object label, object first, object last, bint all_known) except -1:
        cdef PyObject* buffers = NULL
        cdef Group group = None
        cdef index_t i
        for i in range(self.model.track_count):
            if self.places[self.tracks[i].first_output].buffers != buffers:
                buffers = self.places[self.tracks[i].first_output].buffers
                group = (<Buffers>buffers).alone
                if group is None:
                    group = (<Buffers>buffers).groups.get(label)
            if not self.point(&self.tracks[i], <Buffers>buffers, group, first, last, all_known):
                return 0
        return 1

    cdef int fill(self, Run run, Tile* tile, tuple labels, object first, object last,
                  bint all_known) except -2:
        """Do a run of the bound program alone, and return its faults, or -1 for wide keys.

        `labels` are those of the axis' groups. Its rows lie from `first` to `last`.
        """
        require(run.job_count == 1 and run.programs[0] is self.model, "a run of this program")
        cdef Job* job = run.jobs
        cdef const AxisArrays* axis = &job.axis
        cdef index_t row, stop, code, piece = 0
        cdef int faults = 0
        job.tracks, job.outputs = self.tracks, self.outputs
        if run.queue == NULL:
            run.queue = <Task*>zeroed(sizeof(Task))
        try:
            while piece < axis.pieces:
                row, code = axis.bounds[piece], axis.groups[piece] if axis.groups else 0
                while piece < axis.pieces and (axis.groups == NULL or axis.groups[piece] == code):
                    piece += 1
                require(code < len(labels), "a label for each group")
                if not self.point_all(labels[code] if code >= 0 else UNNAMED, first, last,
                                      all_known):
                    return -1
                while row < axis.bounds[piece]:
                    stop = min(row + TILE, axis.bounds[piece])
                    run.queue[0] = Task(0, 0, job.track_count, row, stop, 0)
                    if (stop - row) * self.model.output_count < CELLS_WITH_GIL:
                        run.run(0, tile)
                    else:
                        with nogil:
                            run.run(0, tile)
                        PyErr_CheckSignals()
                    faults, row = faults | run.queue.faults, stop
                if self.rescales:
                    self.rescaled.clear()
        finally:
            job.tracks, job.outputs = self.model.tracks, self.model.outputs
        if faults & OUT_OF_MEMORY:
            raise MemoryError()
        return faults
