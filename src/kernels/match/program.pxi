# The series' side of a job, as Python builds it. Lengths and types are checked
# here, once, so that the stages can trust them.

cdef class Program:
    """Tracks that share one kind of key, with the columns that each fills. Reusable."""
    cdef Track* tracks
    cdef Fill* fills
    cdef index_t track_count, fill_count, table_rows, unchecked_samples
    cdef int kind
    cdef list arrays

    def __cinit__(self):
        self.arrays = []

    def __dealloc__(self):
        free(self.tracks)
        free(self.fills)

    cdef int append(self, Track* track, index_t table_rows) except -1:
        self.tracks = <Track*>grown(self.tracks, self.track_count, sizeof(Track))
        track.first_fill = self.fill_count
        self.tracks[self.track_count] = track[0]
        self.track_count += 1
        self.table_rows = table_rows
        return 0

    def add_copy(self, index_t rows):
        """Start a track in which every row matches itself."""
        cdef Track track
        memset(&track, 0, sizeof(Track))
        track.method = COPY
        track.size = rows
        self.append(&track, rows)

    def add_take(self, found, index_t table_rows):
        """Start a track whose matches are known: what a ROW fill wrote, for the same table."""
        cdef Track track
        memset(&track, 0, sizeof(Track))
        track.method = COPY
        track.size = len(found)
        track.rows = indices(found, track.size)
        self.arrays.append(found)
        self.append(&track, table_rows)

    cdef int start(self, Track* track, object keys, int method, bint exact, object reach,
                   index_t table_rows) except -1:
        cdef Array times = packed(keys)
        cdef int kind = key_kind(keys)
        require(kind == self.kind or self.track_count == 0, "one kind of key")
        require(track.rows != NULL or times.size == table_rows, "a row for each sample")
        require(method < SUM or method == COUNT or track.values.size == times.size,
                "a value for each sample")
        track.method, track.exact = method, exact
        track.times, track.size = times.data, times.size
        track.limited, track.reach = reach is not None, make_reach(reach, kind)
        track.only_values = method <= FORWARD and not track.limited
        self.arrays.append(keys)
        self.kind = kind
        self.unchecked_samples += times.size if track.unchecked else 0
        return self.append(track, table_rows)

    def add_track(self, keys, samples, int method, bint exact, reach, Summary summary):
        """Start a track. `keys` are the times of `samples` on the axis' clock."""
        cdef Track track
        memset(&track, 0, sizeof(Track))
        if summary is not None:
            track = summary.track
        rows, starts, stops, codes = samples.rows, samples.starts, samples.stops, samples.codes
        track.unchecked, track.groups = samples.unchecked, samples.groups
        track.rows = indices(rows, len(keys))
        track.starts, track.stops = indices(starts, track.groups), indices(stops, track.groups)
        track.codes = <const int32_t*>items(codes, 4, len(keys))
        self.arrays.append((rows, starts, stops, codes, summary))
        self.start(&track, keys, method, exact, reach, samples.table_rows)

    def add_fill(self, int what, source, tuple slot, double ticks_per_age=1):
        """Have the latest track fill `slot`: a block's number and a column in it."""
        self.fill(what, source, slot, ticks_per_age)

    cdef int fill(self, int what, object source, tuple slot, double ticks_per_age) except -1:
        require(self.track_count > 0, "a track to fill from")
        cdef Track* track = &self.tracks[self.track_count - 1]
        cdef Fill fill = Fill(what, INT64, Array(NULL, 0, 0, 0), slot[0], slot[1], ticks_per_age)
        if what == VALUE or what == NULLS or (what == COMPUTED and track.method == LINEAR):
            fill.source, fill.type = strided(source), type_of(source)
            require(fill.source.size == (track.size if what == COMPUTED else self.table_rows),
                    "a value for each sample")
            require(what != COMPUTED or fill.type >= FLOAT32, "float values")
            self.arrays.append(source)
        track.only_values &= what <= MISSED
        self.fills = <Fill*>grown(self.fills, self.fill_count, sizeof(Fill))
        self.fills[self.fill_count] = fill
        self.fill_count += 1
        track.fills += 1
        return 0


def plain_programs(list times, list columns, list slots, int method, bint exact, reach):
    """A program that copies the first series, and one that matches the others as they are.

    `slots` has an item for each value column. None means that an array cannot be read in place,
    or that a series starts with a null, which checking the order would not find.
    """
    cdef Program copies = Program(), matches = Program(), program = None
    cdef Track track
    cdef Array keys
    slot = iter(slots)
    for own, values in zip(times, columns):
        if not readable(own, True):
            return None
        keys = packed(own)
        if keys.size and (isnan((<double*>keys.data)[0]) if has_real_keys(own)
                          else (<int64_t*>keys.data)[0] == INT64_MIN):
            return None
        if program is None:
            program = copies
            copies.add_copy(keys.size)
        else:
            program = matches
            memset(&track, 0, sizeof(Track))
            track.unchecked = True
            matches.start(&track, own, method, exact, reach, keys.size)
        for column in values:
            if not readable(column, False):
                return None
            program.fill(VALUE, column, next(slot), 1)
    return copies, matches
