# The series of a call. Whatever is ordinary about one is settled here, and the Python
# subclass is asked only for the rest.

@cython.final
@cython.no_gc
@cython.freelist(64)
cdef class SearchOrder:
    """Keys that ascend within each group. `rows` maps them to the table, unless they are as there.

    With groups, either each is the stretch `starts[g]:stops[g]`, or all keys ascend together and
    `codes` names each sample's group. If `unchecked`, the kernels check the order as they go.
    A sample is visible from its `known` key on, up to its `replaced` key.
    """
    cdef Array times
    cdef int kind
    cdef object array
    cdef Column column
    cdef public object rows, starts, stops, codes, known, replaced, knowledge
    cdef public index_t groups, table_rows
    cdef public bint unchecked

    def __init__(self, keys, index_t table_rows, rows=None, index_t groups=0):
        self.rows, self.groups = rows, groups
        self.array, self.times, self.table_rows = keys, packed(keys), table_rows
        self.kind = -1 if keys.dtype.kind == "u" else key_kind(keys)

    def __len__(self):
        return self.times.size

    @property
    def keys(self):
        if self.array is None:
            self.array = self.column.keys
        return self.array


cdef inline bint may_be_null(const key_t* key) noexcept:
    if key_t is double:
        return isnan(key[0])
    elif key_t is int64_t:
        return key[0] == INT64_MIN
    else:
        return False


cdef SearchOrder samples_in_place(Column times):
    """None unless the kernels can search the column as it is, and checking it finds any null."""
    cdef Array keys = times.values
    if not times.is_searchable():
        return None
    if keys.size and (may_be_null(<const double*>keys.data) if times.type.kind == REAL_KEYS
                      else may_be_null(<const int64_t*>keys.data)):
        return None
    cdef SearchOrder samples = SearchOrder.__new__(SearchOrder)
    samples.times, samples.kind, samples.column = keys, times.type.kind, times
    samples.table_rows, samples.unchecked = keys.size, True
    return samples


cdef enum:
    NOWHERE = -1
    REPEATED = -2

cdef list NO_COLUMNS = []


cdef class SeriesBase:
    """A table with its keys found. `names` are its value columns' names in the result."""
    cdef public object key, segment, rule, time_type, known, codes
    cdef public Table table
    cdef public list by, columns, positions, key_positions
    cdef list own_names
    cdef object only_name  # in place of a list of one
    cdef public bint named, keys_in_index
    cdef public SearchOrder samples  # None until they are arranged
    cdef public Column time_column
    cdef public object parsed_times  # None until Python needs them
    cdef dict views
    cdef index_t time_position, width  # in its table

    @property
    def names(self):
        return [self.only_name] if self.own_names is None else self.own_names

    @names.setter
    def names(self, list names not None):
        self.own_names = names

    def key_column(self, name, str option):
        cdef index_t position = self.key_position(name)
        if position >= 0:
            self.key_positions = [*self.key_positions, position]
        return self.key_at(position, name, option)

    @cython.final
    cdef index_t key_position(self, name) except -3:
        cdef list names = self.table.names
        cdef index_t position, found = NOWHERE
        for position in range(0 if self.table.indexed else len(names)):
            own = names[position]
            if own is name or own == name:
                found = position if found == NOWHERE else REPEATED
        return found

    @cython.final
    cdef Column key_at(self, index_t position, name, str option):
        cdef Table table = self.table
        if position >= 0:
            return table.column(position)
        self.keys_in_index = True
        cdef Column times = None
        if position == NOWHERE and table.pandas is not None and option == "on":
            times = table.pandas.times_in_index(table)
        return self.key_in_index(name, option) if times is None else times

    def set_times(self, Column times not None):
        self.take_times(times)

    @cython.final
    cdef int take_times(self, Column times) except -1:
        self.time_column, self.time_type = times, times.type.time_type
        if self.time_type is None:
            self.parse_times()
        self.samples = samples_in_place(times)
        return 0

    @cython.final
    cdef bint is_laid_out_as(self, SeriesBase other, bint picks_columns) except -1:
        cdef index_t i, position
        if other.time_position != self.time_position or other.width != self.width:
            return False
        if not picks_columns:
            return True
        if other.keys_in_index or other.known is not None:
            return False
        for i in range(1, len(other.key_positions)):
            position = other.key_positions[i]
            if self.key_position(other.table.names[position]) != position:
                return False
        return self.rule.columns is None or other.table.names == self.table.names

    @cython.final
    cdef int read(self, object on, bint picks_columns, SeriesBase previous) except -1:
        """Lists of positions are never changed, so they are those of `previous` where equal."""
        cdef Table table = self.table
        cdef index_t i, position, key = self.key_position(on)
        self.by, self.time_position, self.width = NO_COLUMNS, key, table.width
        self.take_times(self.key_at(key, on, "on"))
        if previous is not None and self.is_laid_out_as(previous, picks_columns):
            self.key_positions, self.positions = previous.key_positions, previous.positions
            if picks_columns:
                self.by = [table.column(self.key_positions[i])
                           for i in range(1, len(self.key_positions))]
        else:
            self.key_positions = [key] if key >= 0 else []
            if picks_columns:
                self.pick_columns()
            else:
                self.positions = [position for position in range(self.width) if position != key]
        cdef index_t count = len(self.positions)
        cdef Column column
        cdef bint all_numbers = True
        self.columns = new_list(count)
        for i in range(count):
            position = self.positions[i]
            column = table.column(position)
            all_numbers &= column.type.number >= 0
            put(self.columns, i, column)
        if count == 1:
            first = self.only_name = self.key if self.named else table.names[position]
        else:
            self.own_names = [table.names[position] for position in self.positions]
            first = self.own_names[0] if count else ""
        if count != 1 if self.named else type(first) is not str:
            self.name_values()
        if not all_numbers and self.rule.needs_numbers:
            self.spread_vectors()
            self.width = -1  # so that none takes over its positions
        return 0

    def passed_on(self):
        """The names and columns of its keys and values in table order, and where the values are."""
        cdef list names = [], columns = [], places = [], keys = self.key_positions
        cdef list positions = keys + self.positions, own = self.names
        require(len(self.positions) <= min(len(own), len(self.columns)), "a column for each place")
        positions.sort()
        for position in positions:
            if position in keys:
                names.append(self.table.names[position])
                columns.append(self.table.column(position))
            else:
                names.append(own[len(places)])
                columns.append(self.columns[len(places)])
                places.append(len(names) - 1)
        return names, columns, places

    def replace_column(self, index_t position, Column column not None):
        self.columns[position], self.views = column, None

    def view(self, need):
        return self.view_of(need)

    @cython.final
    cdef view_of(self, need):
        """What `need` stands for: a column's position, or a function and its further arguments.

        Results are kept, so they are shared between outputs and between calls.
        """
        if type(need) is int:
            require(0 <= <index_t>need < len(self.columns), "a column that exists")
            return self.columns[<index_t>need]
        if need is None:
            return self.samples
        if self.views is None:
            self.views = {}
        found = self.views.get(need, UNNAMED)
        if found is UNNAMED:
            found = self.views.setdefault(need, need[0](self, *need[1:]))
        return found


def read_each(kind, items, bint named, segment, common, rule_for, readers, source_class):
    """A `kind` of Series for each item of a list or dict, and the rules of all but the first."""
    cdef SeriesBase series = None, previous = None
    cdef TableReader reader = None
    cdef bint keyed = type(items) is dict
    items = items.copy()  # which no other thread can change
    cdef list keys = list(items) if keyed else None
    cdef list found = []
    cdef index_t count = 0
    cdef bint picks_columns = False
    cdef dict rules = {}
    read_class = rule = on = options = own_rule = None
    try:
        for item in <list?>(list(items.values()) if keyed else items):
            key = keys[count] if keyed else count
            series = kind()
            series.key, series.named, series.segment, series.rule = key, named, segment, common
            if type(item) is not read_class and isinstance(item, source_class):
                if item._key != options:
                    options, own_rule = item._key, rule_for(item)
                series.rule, item = own_rule, item._data
            if type(item) is not read_class:
                read_class, reader = type(item), readers[type(item)]
            if series.rule is not rule:
                rule, previous = series.rule, None
                on, picks_columns = rule.on, rule.picks_columns
            series.table = reader.table_of(item, on) if reader is not None else None
            if series.table is None:
                series.table = readers.any_table(item, on)
            series.read(on, picks_columns, previous)
            if count and (previous is None or count == 1):
                rules[rule] = None
            found.append(series)
            previous, count = series, count + 1
    except ValueError as error:
        raise series.blamed(error) from None
    return found, tuple(rules)


def value_names(list series):
    cdef SeriesBase one
    cdef list names = []
    for one in series:
        if one.own_names is None:
            names.append(one.only_name)
        else:
            names += one.own_names
    return names


def signature(list passed, list series):
    """The types of an axis' columns and of series, for a key. Those alike are only counted."""
    cdef SeriesBase one, previous = None
    cdef Column column
    cdef list parts = [column.type for column in passed]
    cdef index_t position, repeats = 0
    for one in series:
        if previous is not None and plans_alike(one, previous):
            repeats += 1
            continue
        parts += repeats, one.rule, one.time_type, one.known and one.known.type
        previous, repeats = one, 0
        if not one.columns:
            parts.append(one.named)
        for position, column in enumerate(one.columns):
            parts.append(column.type)
            if column.type.number < 0 and one.rule.computes:
                parts.append(one.number_type(position))
    parts.append(repeats)
    return tuple(parts)


cdef bint plans_alike(SeriesBase a, SeriesBase b) except -1:
    """False where that would need a closer look."""
    cdef index_t i, count = len(a.columns)
    cdef Column own, other
    if not (a.rule is b.rule and a.time_type is b.time_type and a.known is b.known
            and 0 < count == len(b.columns)):
        return False
    for i in range(count):
        own, other = a.columns[i], b.columns[i]
        if own.type is not other.type or own.type.number < 0:
            return False
    return True


def unarranged(list series, bint check_later, threads_for, threads):
    """The series whose samples need more than a check of their order, or that fail it.

    Those with groups keep their samples if these lie in place and ascend throughout.
    """
    cdef OrderCheck check = OrderCheck()
    cdef SeriesBase one
    cdef index_t first = 0, stop
    cdef list checked = [], stops = []
    cdef bint rearranges = False, sorts = False
    rule = None
    for one in series:
        if one.rule is not rule:
            rule, rearranges, sorts = one.rule, one.rule.rearranges, one.rule.sort
        if one.samples is None:
            continue
        if rearranges or (one.by and not one.samples.unchecked):
            one.samples = None
        elif one.samples.unchecked and (one.by or sorts or not check_later):
            checked.append(one)
            stops.append(check.add(one.samples.times, one.samples.kind == REAL_KEYS))
    if checked:
        check.execute(threads_for(check.cost, threads))
        for one, stop in zip(checked, stops):
            one.samples.unchecked = False
            if not check.passed(first, stop):
                one.samples = None
            first = stop
    return [one for one in series if one.samples is None or one.by]


def with_groups(list series):
    cdef SeriesBase one
    return [one for one in series if one.by]


def all_samples(list series):
    cdef SeriesBase one
    return [one.samples for one in series]


def alike(list series):
    """The series that share a type of time and the timing of their rule, in lists by those."""
    cdef dict found = {}
    cdef SeriesBase one
    cdef list own = None
    rule = time_type = None
    for one in series:
        if one.rule is not rule or one.time_type is not time_type:
            rule, time_type = one.rule, one.time_type
            own = found.setdefault((time_type, rule.timing, bool(one.by)), [])
        own.append(one)
    return list(found.values())


cdef void widen_extent(const key_t* times, const index_t* starts, const index_t* stops,
                       const index_t* groups, index_t count, uint8_t* seen, key_t* earliest,
                       key_t* latest) noexcept nogil:
    cdef index_t i, start, stop
    for i in range(count):
        start, stop = starts[groups[i]], stops[groups[i]]
        if start < stop:
            if not (seen[i] and at_most(earliest[i], times[start])):
                earliest[i] = times[start]
            if not (seen[i] and at_most(times[stop - 1], latest[i])):
                latest[i] = times[stop - 1]
            seen[i] = True


def extent(list samples, groups, dtype):
    """The earliest and the latest key in each of the `groups`, or in all, and which have any."""
    cdef index_t i, zero = 0, count = 1 if groups is None else len(groups)
    cdef const index_t* codes = &zero if groups is None else indices(groups, count)
    cdef const index_t* starts = &zero
    cdef const index_t* stops
    cdef SearchOrder own
    earliest, latest, seen = zeros(count, dtype), zeros(count, dtype), zeros(count, FLAG_DTYPE)
    cdef void* lows = items(earliest, 8, count)
    cdef void* highs = items(latest, 8, count)
    cdef uint8_t* flags = <uint8_t*>items(seen, 1, count)
    for own in samples:
        stops = &own.times.size
        if groups is not None:
            starts, stops = indices(own.starts, own.groups), indices(own.stops, own.groups)
            for i in range(count):
                require(starts != NULL and 0 <= codes[i] < own.groups, "a stretch for each group")
        if own.kind == REAL_KEYS:
            widen_extent(<const double*>own.times.data, starts, stops, codes, count, flags,
                         <double*>lows, <double*>highs)
        else:
            require(own.kind == WHOLE_KEYS, "64-bit keys")
            widen_extent(<const int64_t*>own.times.data, starts, stops, codes, count, flags,
                         <int64_t*>lows, <int64_t*>highs)
    return earliest, latest, seen
