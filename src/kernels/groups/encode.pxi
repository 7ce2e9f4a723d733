# Giving each distinct value of a column a code, in order of appearance: b a b c -> 0 1 0 2.
#
# The rows are taken in rounds. In a round, all threads look rows up in a hash table that nobody is
# changing, so they need no locks. One thread then adds the values that were not found. Each round
# is as long as all earlier rounds together, since new values usually become rare.
#
# Every value is first made a 64-bit key. A number's key is its bits. Keys close to the first one
# are looked up in a plain array instead of being hashed. The key of a text depends on its length:
#
#     top byte   other seven bytes
#     0 to 7     the text itself, whose length is the top byte
#     0xFE       zero, for a null
#     0xFF       a hash of a longer text, so equal keys do not prove that the texts are equal
#
# Needs: base/arrays.pxi, base/threads.pxi, PREFETCH_BYTES of base/order.pxi, read/arrow.pxi and
#     read/column.pxi.
# Offers: encode, encode_objects and recode, to Python.

cdef enum:
    ENCODE_BATCH = 256  # A task computes the keys of this many rows at a time.
    ENCODE_TASK = 1 << 14  # One task looks up this many rows.
    RECODE_TASK = 1 << 17  # One task replaces this many codes.
    MOST_NEAR = 1 << 20  # The direct lookup array `Encoder.near` covers at most this many keys.
    CACHED_ENTRIES = 4096  # A hash table with more values outgrows the cache, so we prefetch.
    NO_CODE = -1  # This marks a free entry, and a row whose value was not found.
    AS_ROW_BEFORE = -2  # This marks a row that was not found and equals the row before it.

cdef uint64_t LONG_TEXT = 0xFFULL << 56
cdef uint64_t NULL_TEXT = 0xFEULL << 56
# This is 2 ** 64 over the golden ratio. The top bits of a key times this are a good hash.
cdef uint64_t MIXER = 0x9E3779B97F4A7C15ULL

cdef struct HashEntry:
    uint64_t key
    int64_t code

cdef struct DistinctValue:
    index_t first_row
    Text text  # This is set only for a long text.


cdef inline uint64_t word_at(const char* data) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, data, 8)
    return word


cdef inline uint64_t text_key(Text text, bint padded) noexcept nogil:
    """Return a text's 64-bit key: its bytes and length if under 8 bytes, or else a hash.

    `padded` says that reading 8 bytes from the text's start is safe even if the text is shorter.
    """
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
    """Return whether two texts of at least 8 bytes are equal. Up to 16 bytes need no memcmp."""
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
    """Write the keys of `count` texts from `row` on. `end` bounds the text, except for views."""
    cdef Text text
    cdef index_t i
    # No store to `keys` can change a local copy, so its fields can stay in registers.
    cdef ArrowArray local = chunk[0]
    for i in range(count):
        if is_null(&local, row + i):
            keys[i] = NULL_TEXT
        else:
            text = text_at(&local, layout, row + i)
            prefetch(<size_t>text.data + PREFETCH_BYTES // 2)
            keys[i] = text_key(text, layout == VIEWS or end - text.data >= 8)


cdef inline bint any_negative(const int32_t* codes, index_t count) noexcept nogil:
    cdef int32_t signs = 0
    cdef index_t i
    for i in range(count):
        signs |= codes[i]
    return signs < 0


cdef class Encoder(Work):
    """A hash table that gives each distinct value a code, in order of first appearance.

    It takes rows in rounds: threads look the rows up, and then one thread adds the new values.
    """
    # `values` is indexed by code. It has `count` items and a capacity of `room`.
    cdef DistinctValue* values
    cdef index_t count, room
    # The table is probed linearly. It holds `hashed` values, and grows at `hash_room`.
    cdef HashEntry* table
    cdef index_t hashed, hash_room
    cdef index_t mask  # This is the table's size, a power of two, less 1.
    cdef int shift  # Shifting a hash right by this gives a place in the table.
    # For the `near_count` keys from `near_start` on, `near` has the code plus 1, or 0 if unseen.
    cdef int32_t* near
    cdef uint64_t near_start, near_count
    # The current input is the Arrow texts in `chunk` and `layout`, or `bits` if `chunk` is NULL.
    cdef const ArrowArray* chunk
    cdef int layout
    cdef Array bits
    cdef index_t base  # This many rows came before the chunk.
    cdef int32_t* codes  # The chunk's codes are written here.
    cdef index_t start, stop  # The round covers these rows of the chunk.
    cdef bint any_unknown  # This says that the round has a value with no code yet.

    def __dealloc__(self):
        free(self.table)
        free(self.values)
        free(self.near)

    cdef bint grow_values(self) noexcept nogil:
        """Double the room for values. Return False if memory or int32 codes run out."""
        cdef index_t room = max(2 * self.room, 64)
        if room >= 1 << 30:
            return False
        cdef void* values = realloc(self.values, room * sizeof(DistinctValue))
        if values:
            self.values, self.room = <DistinctValue*>values, room
        return values != NULL

    cdef bint grow_table(self) noexcept nogil:
        """Move the entries to a table with twice the room. Return False if there is no memory."""
        cdef index_t i, at, room = max(2 * self.hash_room, 16)
        # A nearly empty table rarely collides, which is worth the memory while it is small.
        cdef index_t size = 2 * room
        if room <= 2048:
            size = 16 * room
        elif room <= 32768:
            size = 4 * room
        cdef index_t old_size = self.mask + 1 if self.table else 0
        cdef int shift = 64
        cdef HashEntry* table = <HashEntry*>malloc(size * sizeof(HashEntry))
        if table == NULL:
            return False
        memset(table, NO_CODE, size * sizeof(HashEntry))
        while <index_t>1 << (64 - shift) < size:
            shift -= 1
        for i in range(old_size):
            if self.table[i].code != NO_CODE:
                at = (self.table[i].key * MIXER) >> shift
                while table[at].code != NO_CODE:
                    at = (at + 1) & (size - 1)
                table[at] = self.table[i]
        free(self.table)
        self.table, self.mask, self.shift, self.hash_room = table, size - 1, shift, room
        return True

    cdef void load(self, index_t row, index_t count, uint64_t* keys) noexcept nogil:
        """Write the keys of `count` rows of the chunk, from `row` on."""
        cdef const char* data = self.bits.data + row * self.bits.step * self.bits.width
        cdef ArrowArray chunk
        cdef Text text
        cdef int layout = self.layout
        if self.chunk:
            chunk = self.chunk[0]
            if layout != VIEWS:
                text = text_at(&chunk, layout, chunk.length - 1)
                data = text.data + text.size  # This is where the chunk's text ends.
            # Passing the layout as a constant compiles a separate loop for each.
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

    cdef HashEntry* find(self, uint64_t key, index_t row) noexcept nogil:
        """Return the entry of the value in `row`, or the free entry where it belongs.

        Callers write `Encoder.find(self, ...)`, which is a direct call and not a virtual one.
        """
        cdef index_t at = (key * MIXER) >> self.shift
        cdef bint is_long = self.chunk != NULL and key >= LONG_TEXT
        cdef HashEntry* entry = &self.table[at]
        while entry.code != NO_CODE and (entry.key != key or (is_long and not same_long_text(
                self.values[entry.code].text, text_at(self.chunk, self.layout, row)))):
            at = (at + 1) & self.mask
            entry = &self.table[at]
        return entry

    cdef void run(self, index_t task, void* scratch) noexcept nogil:
        """Write the codes of one task's rows. New values get NO_CODE or AS_ROW_BEFORE."""
        cdef uint64_t keys[ENCODE_BATCH]
        cdef index_t i, count, row = self.start + task * ENCODE_TASK
        cdef index_t stop = min(row + ENCODE_TASK, self.stop)
        cdef const HashEntry* table = self.table
        cdef const HashEntry* entry
        cdef const int32_t* near = self.near
        cdef int32_t* codes = self.codes
        cdef int shift = self.shift
        cdef uint64_t mixer = MIXER, near_start = self.near_start, near_count = self.near_count
        # Up to this key, equal keys mean equal values.
        cdef uint64_t exact_up_to = LONG_TEXT - 1 if self.chunk else UINT64_MAX
        while row < stop:
            count = min(ENCODE_BATCH, stop - row)
            self.load(row, count, keys)
            if self.hashed > CACHED_ENTRIES:
                for i in range(count):
                    prefetch(<size_t>&table[(keys[i] * mixer) >> shift])
            for i in range(count):
                if keys[i] - near_start < near_count:
                    codes[row + i] = near[keys[i] - near_start] - 1
                    continue
                entry = &table[(keys[i] * mixer) >> shift]
                if entry.key != keys[i] or keys[i] > exact_up_to:
                    # The first probe was inconclusive. Search on, unless the previous row is equal.
                    if i and keys[i] == keys[i - 1] and (
                            keys[i] <= exact_up_to or same_long_text(
                                text_at(self.chunk, self.layout, row + i),
                                text_at(self.chunk, self.layout, row + i - 1))):
                        codes[row + i] = (codes[row + i - 1] if codes[row + i - 1] >= 0
                                          else AS_ROW_BEFORE)
                        continue
                    entry = Encoder.find(self, keys[i], row + i)
                codes[row + i] = <int32_t>entry.code
            if not self.any_unknown and any_negative(codes + row, count):
                self.any_unknown = True
            row += count

    cdef int32_t code_of(self, uint64_t key, index_t row) noexcept nogil:
        """Return the code of the value in `row`, adding it if new. NO_CODE means no memory."""
        cdef HashEntry* entry
        cdef int32_t* near
        if self.count == self.room and not self.grow_values():
            return NO_CODE
        # This writes to the next free slot, which is kept only if the value proves to be new.
        self.values[self.count].first_row = self.base + row
        if key - self.near_start < self.near_count:
            near = self.near + (key - self.near_start)
            if near[0] == 0:
                self.count += 1
                near[0] = self.count
            return near[0] - 1
        if self.hashed == self.hash_room and not self.grow_table():
            return NO_CODE
        entry = Encoder.find(self, key, row)
        if entry.code == NO_CODE:
            entry[0] = HashEntry(key, self.count)
            if self.chunk and key >= LONG_TEXT:
                self.values[self.count].text = text_at(self.chunk, self.layout, row)
            self.count += 1
            self.hashed += 1
        return <int32_t>entry.code

    cdef bint add_unknown(self) noexcept nogil:
        """Give codes to the rows that the round did not find. Return False if memory ran out."""
        cdef index_t row, start, stop = self.start
        cdef int32_t* codes = self.codes
        cdef int32_t code = 0
        cdef uint64_t key
        while self.any_unknown and stop < self.stop:
            start, stop = stop, min(stop + ENCODE_BATCH, self.stop)
            if not any_negative(codes + start, stop - start):
                continue
            for row in range(start, stop):
                if codes[row] == NO_CODE:
                    self.load(row, 1, &key)
                    code = codes[row] = self.code_of(key, row)
                    if code == NO_CODE:
                        return False
                elif codes[row] == AS_ROW_BEFORE:
                    codes[row] = code
        return True

    cdef int encode_chunk(self, index_t rows, int threads) except -1:
        """Write the codes of the current chunk, which has `rows` rows, round by round."""
        cdef bint had_memory
        self.stop = 0
        while self.stop < rows:
            self.start, self.any_unknown = self.stop, False
            self.stop = min(rows, self.start + max(self.base + self.start, ENCODE_TASK // 4))
            self.tasks = (self.stop - self.start + ENCODE_TASK - 1) // ENCODE_TASK
            self.cost = 3.0 * (self.stop - self.start)
            if rows <= ENCODE_BATCH:  # So few rows are not worth releasing the GIL for.
                self.run(0, NULL)
                had_memory = self.add_unknown()
            else:
                self.execute(threads)
                with nogil:
                    had_memory = self.add_unknown()
            if not had_memory:
                raise MemoryError()
        self.base += rows
        self.codes += rows
        return 0


cdef Array bits_of(source) except *:
    return (<Column>source).values if isinstance(source, Column) else strided(source)


def encode(list columns, int threads):
    """Number the distinct values of the columns, concatenated, in order of first appearance.

    Return each row's int32 code and each code's first row. The columns are either all arrays or
    Columns of one type, or all Arrow columns of text.
    """
    cdef Encoder encoder = Encoder()
    cdef ArrowData text
    cdef index_t i, rows = 0
    cdef bint are_numbers = isinstance(columns[0], (Column, ndarray))
    # The encoder points into the texts of every column, so all are held until the end.
    sources = list(columns) if are_numbers else [arrow_data(column) for column in columns]
    for source in sources:
        rows += bits_of(source).size if are_numbers else (<ArrowData>source).rows
    codes = np.empty(rows, np.int32)
    encoder.codes = <int32_t*>items(codes, 4, 0)
    encoder.near_count = min(2 * rows, MOST_NEAR) if are_numbers else 0
    encoder.near = <int32_t*>calloc(encoder.near_count + 1, 4)
    if encoder.near == NULL or not encoder.grow_table():
        raise MemoryError()
    for source in sources:
        if are_numbers:
            encoder.bits = bits_of(source)
            require(encoder.bits.width in (1, 2, 4, 8), "fixed-width values")
            if encoder.count == 0:  # Centre the lookup array `near` on the first value.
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
    """Return each object's code from the dict `known`. Add new objects with the next codes."""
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
    """Tasks that replace each code by `replacements[code]`, in place."""
    cdef Array codes
    cdef const int32_t* replacements

    cdef void run(self, index_t task, void* scratch) noexcept nogil:
        cdef int32_t* codes = <int32_t*>self.codes.data
        cdef const int32_t* replacements = self.replacements
        cdef index_t row
        for row in range(task * RECODE_TASK, min((task + 1) * RECODE_TASK, self.codes.size)):
            codes[row] = replacements[codes[row]]


def recode(codes, replacements, int threads):
    """Replace each code that `encode` gave by `replacements[code]`, in place."""
    cdef Recoding work = Recoding()
    work.codes = packed(codes)
    require(work.codes.width == 4, "int32 codes")
    work.replacements = <const int32_t*>items(replacements, 4, 0)
    work.tasks = (work.codes.size + RECODE_TASK - 1) // RECODE_TASK
    work.cost = work.codes.size
    work.execute(threads)
