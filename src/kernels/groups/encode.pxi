# Numbering the distinct values of a column in order of appearance.
#
# Threads look rows up in a table that nobody is changing. One thread then adds the
# values that they did not find, and the next round is twice as long. Integers near
# the first one index an array instead of being hashed.

cdef enum:
    BATCH = 256
    ENCODE_TASK = 1 << 14
    UNKNOWN = -1
    REPEAT = -2  # unknown, and equal to the row before
    MOST_NEAR = 1 << 20

# A text of up to 7 bytes is its own key, with its length in the top byte.
cdef uint64_t LONG_TEXT = 0xFFULL << 56
cdef uint64_t NULL_TEXT = 0xFEULL << 56
cdef uint64_t MIXER = 0x9E3779B97F4A7C15ULL

cdef struct Entry:
    uint64_t key
    int64_t code

cdef struct Value:
    index_t first_row
    Text text


cdef inline uint64_t word_at(const char* data) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, data, 8)
    return word


cdef inline uint64_t text_key(Text text, bint padded) noexcept nogil:
    cdef uint64_t key = 0
    cdef index_t at = 0
    if text.size < 8:
        if padded:
            key = word_at(text.data) & ((1ULL << (8 * text.size)) - 1)
        elif text.size:
            memcpy(&key, text.data, text.size)
        return key | (<uint64_t>text.size << 56)
    key = text.size
    while at + 8 < text.size:
        key = (key ^ word_at(text.data + at)) * MIXER
        key ^= key >> 32
        at += 8
    key = (key ^ word_at(text.data + text.size - 8)) * MIXER
    return (key >> 8) | LONG_TEXT


cdef inline bint same_long_text(Text a, Text b) noexcept nogil:
    if a.size != b.size or word_at(a.data + a.size - 8) != word_at(b.data + a.size - 8):
        return False
    return word_at(a.data) == word_at(b.data) and (
        a.size <= 16 or memcmp(a.data, b.data, a.size) == 0)


cdef inline void load_bits(const bits_t* data, index_t step, index_t count,
                           uint64_t* keys) noexcept nogil:
    cdef index_t i
    for i in range(count):
        keys[i] = data[i * step]


cdef inline void load_texts(const ArrowArray* chunk, int layout, index_t row, index_t count,
                            const char* end, uint64_t* keys) noexcept nogil:
    cdef Text text
    cdef index_t i
    cdef ArrowArray own = chunk[0]  # which no store to `keys` can change
    for i in range(count):
        if is_null(&own, row + i):
            keys[i] = NULL_TEXT
        else:
            text = text_at(&own, layout, row + i)
            prefetch(<size_t>text.data + PREFETCH_BYTES // 2)
            keys[i] = text_key(text, layout == VIEWS or end - text.data >= 8)


cdef inline bint any_negative(const int32_t* codes, index_t count) noexcept nogil:
    cdef int32_t signs = 0
    cdef index_t i
    for i in range(count):
        signs |= codes[i]
    return signs < 0


cdef class Encoder(Work):
    cdef Entry* table
    cdef Value* values
    cdef index_t count, room, hashed, hash_room, mask
    cdef int shift
    cdef int32_t* near  # code + 1 for the `near_count` keys from `near_start`
    cdef uint64_t near_start, near_count
    # The chunk being read, its place in the column, and the rows of this round.
    cdef Array bits
    cdef const ArrowArray* chunk
    cdef int layout
    cdef index_t base, start, stop
    cdef int32_t* codes
    cdef bint any_unknown  # in this round

    def __dealloc__(self):
        free(self.table)
        free(self.values)
        free(self.near)

    cdef bint grow_values(self) noexcept nogil:
        cdef index_t room = max(2 * self.room, 64)
        cdef void* values = realloc(self.values, room * sizeof(Value)) if room < 1 << 30 else NULL
        if values:
            self.values, self.room = <Value*>values, room
        return values != NULL

    cdef bint grow_table(self) noexcept nogil:
        # A nearly empty table rarely collides, and is worth it while it is small.
        cdef index_t i, at, room = max(2 * self.hash_room, 16)
        cdef index_t size = room * (16 if room <= 2048 else 4 if room <= 32768 else 2)
        cdef int shift = 64
        cdef Entry* table = <Entry*>malloc(size * sizeof(Entry))
        if table == NULL:
            return False
        memset(table, UNKNOWN, size * sizeof(Entry))
        while <index_t>1 << (64 - shift) < size:
            shift -= 1
        for i in range(self.mask + 1 if self.table else 0):
            if self.table[i].code != UNKNOWN:
                at = (self.table[i].key * MIXER) >> shift
                while table[at].code != UNKNOWN:
                    at = (at + 1) & (size - 1)
                table[at] = self.table[i]
        free(self.table)
        self.table, self.mask, self.shift, self.hash_room = table, size - 1, shift, room
        return True

    cdef void load(self, index_t row, index_t count, uint64_t* keys) noexcept nogil:
        cdef const char* data = self.bits.data + row * self.bits.step * self.bits.width
        cdef ArrowArray chunk
        cdef Text text
        cdef int layout = self.layout
        cdef index_t i
        if self.chunk:
            chunk = self.chunk[0]
            if layout != VIEWS:
                text = text_at(&chunk, layout, chunk.length - 1)
                data = text.data + text.size
            # Each layout gets a loop of its own.
            if layout == VIEWS:
                load_texts(&chunk, VIEWS, row, count, data, keys)
            elif layout == OFFSETS32:
                load_texts(&chunk, OFFSETS32, row, count, data, keys)
            else:
                load_texts(&chunk, OFFSETS64, row, count, data, keys)
        elif self.bits.width == 8:
            load_bits(<const uint64_t*>data, self.bits.step, count, keys)
        elif self.bits.width == 4:
            load_bits(<const uint32_t*>data, self.bits.step, count, keys)
        elif self.bits.width == 2:
            load_bits(<const uint16_t*>data, self.bits.step, count, keys)
        else:
            load_bits(<const uint8_t*>data, self.bits.step, count, keys)

    cdef Entry* find(self, uint64_t key, index_t row) noexcept nogil:
        """The entry of the value in `row`, or the free one where it belongs."""
        cdef index_t at = (key * MIXER) >> self.shift
        cdef bint hashed = self.chunk != NULL and key >= LONG_TEXT
        cdef Entry* entry = &self.table[at]
        while entry.code != UNKNOWN and (entry.key != key or (hashed and not same_long_text(
                self.values[entry.code].text, text_at(self.chunk, self.layout, row)))):
            at = (at + 1) & self.mask
            entry = &self.table[at]
        return entry

    cdef void run(self, index_t task, void* scratch) noexcept nogil:
        cdef uint64_t keys[BATCH]
        cdef index_t i, count, row = self.start + task * ENCODE_TASK
        cdef index_t stop = min(row + ENCODE_TASK, self.stop)
        cdef const Entry* table = self.table
        cdef const Entry* entry
        cdef const int32_t* near = self.near
        cdef int32_t* codes = self.codes
        cdef int shift = self.shift
        cdef uint64_t mixer = MIXER, near_start = self.near_start, near_count = self.near_count
        cdef uint64_t exact_up_to = LONG_TEXT - 1 if self.chunk else UINT64_MAX
        while row < stop:
            count = min(BATCH, stop - row)
            self.load(row, count, keys)
            for i in range(count if self.hashed > 4096 else 0):
                prefetch(<size_t>&table[(keys[i] * mixer) >> shift])
            for i in range(count):
                if keys[i] - near_start < near_count:
                    codes[row + i] = near[keys[i] - near_start] - 1
                    continue
                entry = &table[(keys[i] * mixer) >> shift]
                if entry.key != keys[i] or keys[i] > exact_up_to:
                    if i and keys[i] == keys[i - 1] and (
                            keys[i] <= exact_up_to or same_long_text(
                                text_at(self.chunk, self.layout, row + i),
                                text_at(self.chunk, self.layout, row + i - 1))):
                        codes[row + i] = codes[row + i - 1] if codes[row + i - 1] >= 0 else REPEAT
                        continue
                    entry = Encoder.find(self, keys[i], row + i)
                codes[row + i] = <int32_t>entry.code
            if not self.any_unknown and any_negative(codes + row, count):
                self.any_unknown = True
            row += count

    cdef int32_t code_of(self, uint64_t key, index_t row) noexcept nogil:
        """The code of the value in `row`, which is added if it is new."""
        cdef Entry* entry
        cdef int32_t* near
        if self.count == self.room and not self.grow_values():
            return UNKNOWN
        self.values[self.count].first_row = self.base + row
        if key - self.near_start < self.near_count:
            near = self.near + (key - self.near_start)
            if near[0] == 0:
                self.count += 1
                near[0] = self.count
            return near[0] - 1
        if self.hashed == self.hash_room and not self.grow_table():
            return UNKNOWN
        entry = Encoder.find(self, key, row)
        if entry.code == UNKNOWN:
            entry[0] = Entry(key, self.count)
            if self.chunk and key >= LONG_TEXT:
                self.values[self.count].text = text_at(self.chunk, self.layout, row)
            self.count += 1
            self.hashed += 1
        return <int32_t>entry.code

    cdef bint add_unknown(self) noexcept nogil:
        """Finish a round, and tell whether the memory sufficed."""
        cdef index_t row, batch, stop
        cdef int32_t* codes = self.codes
        cdef int32_t code = 0
        cdef uint64_t key
        stop = self.start
        while self.any_unknown and stop < self.stop:
            batch, stop = stop, min(stop + BATCH, self.stop)
            for row in range(batch, stop if any_negative(codes + batch, stop - batch) else batch):
                if codes[row] == UNKNOWN:
                    self.load(row, 1, &key)
                    code = codes[row] = self.code_of(key, row)
                    if code == UNKNOWN:
                        return False
                elif codes[row] == REPEAT:
                    codes[row] = code
        return True

    cdef int encode_chunk(self, index_t rows, int threads) except -1:
        cdef bint enough
        self.stop = 0
        while self.stop < rows:
            self.start, self.any_unknown = self.stop, False
            self.stop = min(rows, self.start + max(self.base + self.start, ENCODE_TASK // 4))
            self.tasks = (self.stop - self.start + ENCODE_TASK - 1) // ENCODE_TASK
            self.cost = 3.0 * (self.stop - self.start)
            if rows <= BATCH:  # too few to be worth letting go of the GIL
                self.run(0, NULL)
                enough = self.add_unknown()
            else:
                self.execute(threads)
                with nogil:
                    enough = self.add_unknown()
            if not enough:
                raise MemoryError()
        self.base += rows
        self.codes += rows
        return 0


cdef Array bits_of(source) except *:
    return (<Column>source).values if isinstance(source, Column) else strided(source)


def encode(list columns, int threads):
    """Each row's int32 code and each code's first row, for arrays, Columns or Arrow texts."""
    cdef Encoder encoder = Encoder()
    cdef ArrowData text
    cdef index_t i, rows = 0
    cdef bint arrays = isinstance(columns[0], (Column, ndarray))
    # The table points into every text, so all are held until the end.
    sources = list(columns) if arrays else [arrow_data(column) for column in columns]
    for source in sources:
        rows += bits_of(source).size if arrays else (<ArrowData>source).rows
    codes = np.empty(rows, np.int32)
    encoder.codes = <int32_t*>items(codes, 4, 0)
    encoder.near_count = min(2 * rows, MOST_NEAR) if arrays else 0
    encoder.near = <int32_t*>calloc(encoder.near_count + 1, 4)
    if encoder.near == NULL or not encoder.grow_table():
        raise MemoryError()
    for source in sources:
        if arrays:
            encoder.bits = bits_of(source)
            require(encoder.bits.width in (1, 2, 4, 8), "fixed-width values")
            if encoder.count == 0:
                encoder.load(0, min(encoder.bits.size, 1), &encoder.near_start)
                encoder.near_start -= encoder.near_count // 2
            encoder.encode_chunk(encoder.bits.size, threads)
        else:
            text = source
            encoder.layout = text.text_layout()
            for i in range(text.count):
                encoder.chunk = &text.chunks[i]
                encoder.encode_chunk(encoder.chunk.length, threads)
    first_rows = np.empty(encoder.count, np.intp)
    cdef index_t* firsts = indices(first_rows, encoder.count)
    for i in range(encoder.count):
        firsts[i] = encoder.values[i].first_row
    return codes, first_rows


def encode_objects(list objects, dict known):
    """The code in `known` of each object, after adding those that it lacks."""
    codes = np.empty(len(objects), np.int32)
    cdef int32_t* out = <int32_t*>items(codes, 4, 0)
    cdef index_t i
    for i, label in enumerate(tuple(objects)):
        code = known.get(label)
        if code is None:
            code = known[label] = len(known)
        out[i] = code
    return codes


cdef class Recoding(Work):
    cdef Array codes
    cdef const int32_t* replacements

    cdef void run(self, index_t task, void* scratch) noexcept nogil:
        cdef int32_t* codes = <int32_t*>self.codes.data
        cdef const int32_t* replacements = self.replacements
        cdef index_t row
        for row in range(task * ORDER_TASK, min((task + 1) * ORDER_TASK, self.codes.size)):
            codes[row] = replacements[codes[row]]


def recode(codes, replacements, int threads):
    """Replace, in place, the codes that `encode` gave."""
    cdef Recoding work = Recoding()
    work.codes = packed(codes)
    require(work.codes.width == 4, "int32 codes")
    work.replacements = <const int32_t*>items(replacements, 4, 0)
    work.tasks = (work.codes.size + ORDER_TASK - 1) // ORDER_TASK
    work.cost = work.codes.size
    work.execute(threads)
