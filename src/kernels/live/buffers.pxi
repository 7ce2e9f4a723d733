# The samples of one live series: a bucket for each group and shelf.

cdef enum:
    VISITS_PER_NEW_GROUP = 3  # over two, so that groups are forgotten faster than they come
    MOST_VISITS = 256  # in one go


cdef class HorizonBase:
    """What series of one kind must keep. A subclass asks their rule, once for each later clock."""
    cdef object clock
    cdef Limits limits

    cdef int move_to(self, object clock) except -1:
        if clock is not self.clock and (self.clock is None or clock > self.clock):
            self.limits, self.clock = limits_of(self.limits_at(clock)), clock
        return 0


cdef Limits limits_of(tuple keys) except *:
    oldest, start, stop, farthest, known_by, spread = [
        as_bits(key) if type(key) is float else key for key in keys]
    return Limits(oldest, start, stop, farthest, known_by, spread)


@cython.final
@cython.no_gc
cdef class Group:
    cdef object label
    cdef Bucket* buckets
    cdef index_t count

    def __dealloc__(self):
        cdef index_t i
        for i in range(self.count):
            PyMem_Free(self.buckets[i].memory)
        PyMem_Free(self.buckets)


cdef Group new_group(object label, index_t shelves):
    cdef Group group = Group.__new__(Group)
    group.buckets = <Bucket*>PyMem_Calloc(shelves + 1, sizeof(Bucket))
    if group.buckets == NULL:
        raise MemoryError()
    group.label, group.count = label, shelves
    return group


cdef class Buffers:
    """A series without groups has one, with the label None. The caller holds the lock.

    Each value has a cell, as a double or, if `whole`, as an int64. If `ranked`, a second cell has
    a double in the same order.

    A calendar delay can make a sample wait for an earlier one, even one that its own shelf leaves
    out. Such a series has a last shelf with only the times of all samples: the `times_shelf`.
    """
    cdef Shelf* shelves
    cdef index_t times_shelf  # -1 if there is none
    cdef index_t shelf_count, columns, cells_per_value
    cdef bint whole, replaces
    cdef uint8_t* narrow  # for each column, whether it holds float32
    cdef int64_t* row  # room for one sample's cells
    cdef uint8_t* row_gaps
    cdef readonly tuple label_types  # for each `by` column, the types that need no checking
    cdef readonly dict groups
    cdef object queue  # the groups, in the order of their next visit
    cdef Group alone
    cdef int family
    cdef int64_t tick, newest_key
    cdef bint any_pushed
    cdef HorizonBase horizon
    cdef object swept_at  # the clock when all groups were last visited at once

    def __cinit__(self):
        self.groups, self.queue, self.label_types, self.times_shelf = {}, deque(), (), -1

    def __dealloc__(self):
        free(self.shelves)
        free(self.narrow)
        free(self.row)
        free(self.row_gaps)

    def __init__(self, list shelves, bytes narrow not None, tuple label_types not None, bint whole,
                 bint ranked, bint replaces, bint with_known, bint with_times_shelf):
        # A shelf is a range of columns, and whether samples that lack one are left out.
        cdef Shelf shelf
        require(self.shelves == NULL, "buffers that are set up once")
        self.columns, self.cells_per_value = len(narrow), 1 + ranked
        self.narrow = <uint8_t*>zeroed(self.columns)
        memcpy(self.narrow, <const char*>narrow, self.columns)
        self.label_types, self.whole, self.replaces = label_types, whole, replaces
        self.row = <int64_t*>zeroed(16 * self.columns)
        self.row_gaps = <uint8_t*>zeroed(self.columns)
        if with_times_shelf:
            require(not with_known, "either a delay or times at which samples are known")
            self.times_shelf, shelves = len(shelves), [*shelves, (0, 0, False)]
        self.shelves = <Shelf*>zeroed(len(shelves) * sizeof(Shelf))
        for first, stop, skips in shelves:
            shelf = Shelf(first, stop, skips, False, 3 if with_known else 1,
                          (stop - first) * self.cells_per_value, 0)
            require(0 <= shelf.first <= shelf.stop <= self.columns, "columns that exist")
            self.shelves[self.shelf_count] = shelf
            self.shelf_count += 1
        self.clear()

    def clear(self):
        """Forget every sample."""
        cdef index_t i
        for i in range(self.shelf_count):
            self.shelves[i].held = 0
        self.groups, self.queue, self.any_pushed, self.swept_at = {}, deque(), False, None
        if self.horizon is not None:
            self.horizon.clock = None
        if not self.label_types:
            self.alone = self.group_for(None)

    @property
    def held(self):
        """The number of samples, on the fullest shelf."""
        return self.most_held()

    cdef inline index_t most_held(self) noexcept:
        cdef index_t i, most = 0
        for i in range(self.shelf_count):
            most = max(most, self.shelves[i].held)
        return most

    cdef object newest_moment(self):
        """The latest time so far, or None."""
        if not self.any_pushed:
            return None
        if self.family == REAL_TIME:
            return as_real(self.newest_key)
        return self.newest_key if self.tick == 1 else <object>self.newest_key * self.tick

    cdef inline void note(self, int64_t key) noexcept:
        if not self.any_pushed or is_earlier(self.family == REAL_TIME, self.newest_key, key):
            self.newest_key, self.any_pushed = key, True

    def all_keys(self):
        """The newest key, if any, and then those of all buckets, as int64."""
        keys = np.empty(self.key_count(), np.int64)
        self.copy_keys(<int64_t*>items(keys, 8, 0), False)
        return keys

    def set_keys(self, int family, int64_t tick, HorizonBase horizon not None, keys):
        """Change the kind of time. `keys` stand for `all_keys`, in the same order."""
        cdef index_t i
        self.copy_keys(<int64_t*>items(keys, 8, self.key_count()), True)
        self.family, self.tick, self.horizon = family, max(tick, 1), horizon
        for i in range(self.shelf_count):
            self.shelves[i].real = family == REAL_TIME

    cdef index_t key_count(self) noexcept:
        cdef index_t i, count = self.any_pushed
        for i in range(self.shelf_count):
            count += self.shelves[i].held
        return count

    cdef int copy_keys(self, int64_t* keys, bint inwards) except -1:
        cdef Group group
        cdef index_t i
        if self.any_pushed:
            keys = copy_run(&self.newest_key, keys, 1, inwards)
        for group in self.groups.values():
            for i in range(self.shelf_count):
                if group.buckets[i].memory:
                    keys = copy_run(plane_at(&group.buckets[i], 0, group.buckets[i].start), keys,
                                    group.buckets[i].stop - group.buckets[i].start, inwards)
        return 0

    cdef Group group_for(self, object label):
        cdef Group group = self.groups.get(label)
        if group is None:
            group = new_group(label, self.shelf_count)
            self.queue.append(group)
            self.groups[label] = group
        return group

    cdef int trim(self, Group group, index_t number, object clock) except -1:
        cdef Bucket* bucket = &group.buckets[number]
        cdef index_t first
        if clock is not None and bucket.start < bucket.stop:
            self.horizon.move_to(clock)
            first = first_needed(&self.shelves[number], bucket, &self.horizon.limits)
            if number == self.times_shelf:
                first = self.spare_awaited_times(group, first)
            uncount(&self.shelves[number], bucket, bucket.start, first)
            bucket.start = first
        return 0

    cdef index_t spare_awaited_times(self, Group group, index_t first) noexcept:
        """Move up to `first` the older times that a held sample may wait for. Return the oldest."""
        cdef Bucket* times = &group.buckets[self.times_shelf]
        cdef index_t sample, i, oldest = first
        if first < times.stop and first - times.start <= 2 * times.spared:
            return times.start  # Too few could go to pay for looking at them all again.
        for sample in range(first - 1, times.start - 1, -1):
            for i in range(self.times_shelf):
                if has_sample_within(&self.shelves[i], &group.buckets[i], times.memory[sample],
                                     self.horizon.limits.delay_spread):
                    oldest -= 1
                    times.memory[oldest] = times.memory[sample]
                    break
        times.spared = first - oldest
        return oldest

    cdef int sweep(self, object clock, index_t visits, index_t most) except -1:
        """Trim the next groups. One that is forgotten does not count, up to `most` in all."""
        cdef Group group
        cdef index_t i, _
        cdef bint empty
        for _ in range(0 if clock is None else min(most, len(self.queue))):
            group, empty = self.queue[0], True
            for i in range(self.shelf_count):
                self.trim(group, i, clock)
                make_room(&self.shelves[i], &group.buckets[i], 0)
                empty &= group.buckets[i].start == group.buckets[i].stop
            if empty and group is not self.alone:
                self.groups.pop(group.label, None)
                self.queue.popleft()
                continue
            self.queue.rotate(-1)
            visits -= 1
            if visits == 0:
                break
        return 0

    def forget(self, clock):
        """Trim every group now."""
        if clock is not self.swept_at:
            self.sweep(clock, -1, len(self.queue))
            self.swept_at = clock

    cdef inline int reserve(self, Group group, index_t count, object clock) except -1:
        cdef index_t i
        cdef Bucket* bucket
        for i in range(self.shelf_count):
            bucket = &group.buckets[i]
            if bucket.room < bucket.stop + count:
                self.trim(group, i, clock)
                make_room(&self.shelves[i], bucket, count)
        return 0

    cdef inline void store(self, Group group, Arrivals batch, const uint8_t* gaps, index_t start,
                           index_t stop, bint corrects, index_t* chosen) noexcept:
        """Add some rows of a batch to a group that has room. `chosen` is room for their numbers."""
        cdef const int64_t* cells = batch.cells
        cdef Shelf* shelf
        cdef index_t i, row
        for i in range(self.shelf_count):
            shelf = &self.shelves[i]
            if corrects:
                withdraw(shelf, &group.buckets[i], batch.times + start, stop - start)
            batch.cells, batch.chosen = cells + shelf.first * self.cells_per_value, chosen
            batch.count = 0
            for row in range(start, stop):
                chosen[batch.count] = row
                batch.count += not (
                    (corrects and row + 1 < stop
                     and not is_earlier(shelf.real, batch.times[row], batch.times[row + 1]))
                    or (shelf.skips and memchr(gaps + row * self.columns + shelf.first, 1,
                                               shelf.stop - shelf.first)))
            merge_in(shelf, &group.buckets[i], &batch)
        self.note(batch.times[stop - 1])

    def extend(self, list labels, starts, stops, times, cells, gaps, known, replaced, clock):
        """Add a stretch of ascending samples to each of some distinct groups, or else nothing.

        SearchOrder with `known` keys are in their final order, and so correct none.
        """
        cdef index_t i, longest = 0, size = len(times), step = self.columns * self.cells_per_value
        cdef const index_t* firsts = indices(starts, len(labels))
        cdef const index_t* ends = indices(stops, len(labels))
        cdef const uint8_t* flags = <const uint8_t*>items(gaps, 1, size * self.columns)
        cdef Arrivals batch = Arrivals(
            <const int64_t*>items(times, 8, size), <const int64_t*>items(known, 8, size),
            <const int64_t*>items(replaced, 8, size), <const int64_t*>items(cells, 8, size * step),
            step, NULL, 0)
        cdef list groups = []
        cdef Group group
        require(self.family != NO_TIME or size == 0, "a kind of time")
        for i in range(len(labels)):
            require(0 <= firsts[i] <= ends[i] <= size, "stretches of the samples")
            if firsts[i] < ends[i] and labels[i] not in self.groups:
                self.sweep(clock, VISITS_PER_NEW_GROUP, MOST_VISITS)
        for i in range(len(labels)):
            if firsts[i] < ends[i]:
                group = self.group_for(labels[i])
                self.reserve(group, ends[i] - firsts[i], clock)
                groups.append((i, group))
                longest = max(longest, ends[i] - firsts[i])
        require(len({group for _, group in groups}) == len(groups), "distinct groups")
        chosen = np.empty(longest, np.intp)
        cdef index_t* room = indices(chosen, longest)
        for i, group in groups:
            self.store(group, batch, flags, firsts[i], ends[i], self.replaces and known is None,
                       room)

    cdef inline bint read_value(self, index_t column, object value) except -1:
        cdef int overflow = 0
        cdef int64_t whole = -1
        cdef double real = NAN
        kind = type(value)
        if kind is float or kind is float64 or kind is float32:
            real = value
            if self.whole and not isnan(real):
                return False
        elif kind is int or kind in WHOLE_TYPES:
            real = whole = PyLong_AsLongLongAndOverflow(value, &overflow)
            if overflow or (self.cells_per_value > 1 and fabs(real) > 2.0 ** 62):
                return False
        elif value is not None:
            return False
        self.row_gaps[column] = isnan(real)
        if self.narrow[column]:
            real = <float>real
        self.row[column * self.cells_per_value] = whole if self.whole else as_bits(real)
        if self.cells_per_value > 1:
            self.row[2 * column + 1] = rank_bits(whole)
        return True

    cdef inline bint read_row(self, object values) except -1:
        cdef index_t column
        kind = type(values)
        if kind is ndarray and values.ndim == 1 and values.dtype.kind in "fiub":
            values = values.tolist()
        elif kind is not list and kind is not tuple:
            return (values is None if self.columns == 0
                    else self.columns == 1 and self.read_value(0, values))
        if len(values) != self.columns:
            return False
        for column in range(self.columns):
            if not self.read_value(column, values[column]):
                return False
        return True

    cdef inline bint append(self, Stamp stamp, object values, object label, object clock,
                            index_t limit) except -1:
        """Add one sample if all about it is usual, and tell whether it was."""
        cdef Group group = self.alone
        cdef index_t chosen
        if not (put_in_family(&stamp, self.family) and self.most_held() < limit
                and (self.tick == 1 or stamp.key % self.tick == 0) and self.read_row(values)):
            return False
        if self.tick > 1:
            stamp.key //= self.tick
        if group is None:
            group = self.groups.get(label)
        if group is None:
            self.sweep(clock, VISITS_PER_NEW_GROUP, MOST_VISITS)
            group = self.group_for(label)
        self.reserve(group, 1, clock)
        self.store(group, Arrivals(&stamp.key, NULL, NULL, self.row, 0, NULL, 0), self.row_gaps, 0, 1,
                   self.replaces, &chosen)
        return True

    def dump(self):
        """The newest key, the labels, each bucket's number of samples, and their words."""
        sizes = np.empty(len(self.groups) * self.shelf_count, np.intp)
        cdef index_t* counts = indices(sizes, 0)
        cdef index_t i, total = 0
        for i in range(self.shelf_count):
            total += self.shelves[i].held * (self.shelves[i].planes + self.shelves[i].cells)
        words = np.empty(total, np.int64)
        cdef Bucket flat = Bucket(<int64_t*>items(words, 8, 0), 0, 0, 0, 0, 0)
        cdef Bucket* bucket
        cdef Group group
        for group in self.groups.values():
            for i in range(self.shelf_count):
                bucket = &group.buckets[i]
                counts[0] = flat.room = bucket.stop - bucket.start
                move_samples(&self.shelves[i], bucket, bucket.start, bucket.stop, &flat, 0)
                flat.memory, counts = cells_of(&self.shelves[i], &flat, flat.room), counts + 1
        return self.newest_key if self.any_pushed else None, list(self.groups), sizes, words

    def load(self, newest, list labels, sizes, words):
        """Take back what `dump` gave."""
        cdef const index_t* counts = indices(sizes, len(labels) * self.shelf_count)
        cdef Bucket flat = Bucket(<int64_t*>items(words, 8, 0), 0, 0, 0, 0, 0)
        cdef index_t i, sample, left = len(words)
        cdef Bucket* bucket
        cdef Shelf* shelf
        cdef Group group
        if newest is not None:
            self.note(newest)
        for label in labels:
            group = self.group_for(label)
            for i in range(self.shelf_count):
                shelf, bucket, flat.room = &self.shelves[i], &group.buckets[i], counts[0]
                require(bucket.stop == 0 <= flat.room <= left // (shelf.planes + shelf.cells),
                        "the words of each bucket")
                make_room(shelf, bucket, flat.room)
                move_samples(shelf, &flat, 0, flat.room, bucket, 0)
                bucket.stop = flat.room
                shelf.held += flat.room
                for sample in range(flat.room if shelf.planes > 1 else 0):
                    bucket.revised += plane_at(bucket, 2, sample)[0] != NEVER
                left -= flat.room * (shelf.planes + shelf.cells)
                flat.memory, counts = cells_of(shelf, &flat, flat.room), counts + 1


cdef inline int64_t* copy_run(int64_t* own, int64_t* other, index_t count, bint inwards) noexcept:
    memcpy(own if inwards else other, other if inwards else own, 8 * count)
    return other + count


cdef inline int64_t rank_bits(int64_t whole) noexcept:
    """Sign and size, which as doubles are in the order of the integers, up to 2**62 and more."""
    return <int64_t>(-<uint64_t>whole | <uint64_t>INT64_MIN) if whole < 0 else whole
