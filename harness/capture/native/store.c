#include "store.h"
#include "flight.h"

// The host knows this word, and says how to raise the budget.
#define OVER_BUDGET "budget"
#define NO_ROOM "its data could not be written, as on a full disk"

typedef struct {
    uint64_t hash, offset;
    // 0 in a free entry.
    size_t size;
} Entry;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static char path[4096];
static uint64_t budget = UINT64_MAX;
static const char *_Atomic closed;

// The pieces that this process has written. It grows by 48 bytes or so for each.
static struct {
    Latch latch;
    Entry *entries;
    size_t count, room;
    uint8_t stored[PIECE];
} known;

static void start(void) {
    const char *named = getenv("HARNESS_DATA"), *limit = getenv("HARNESS_DATA_BUDGET");
    if (named && strlen(named) < sizeof path)
        snprintf(path, sizeof path, "%s", named);
    if (limit)
        budget = (uint64_t)strtoll(limit, NULL, 10);
}

bool keeping_data(void) {
    pthread_once(&once, start);
    return *path;
}

const char *store_trouble(void) {
    return closed;
}

static bool is_within_budget(int file, uint64_t more) {
    return (uint64_t)lseek64(file, 0, SEEK_END) + more <= budget;
}

bool has_room_for(uint64_t size) {
    int saved = errno;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    bool has_room = file >= 0 && is_within_budget(file, size);
    if (file >= 0)
        close(file);
    errno = saved;
    return has_room;
}

static uint64_t stir(uint64_t state, uint64_t word) {
    state = (state ^ word) * 0x9E3779B97F4A7C15;
    return state ^ state >> 29;
}

uint64_t hash_of(uint64_t earlier, const void *data, size_t size) {
    // Four lanes keep the multiplier busy.
    uint64_t lanes[4] = {earlier, 1, 2, 3}, words[4];
    const uint8_t *at = data;
    size_t left = size;
    for (; left >= sizeof words; at += sizeof words, left -= sizeof words) {
        __builtin_memcpy(words, at, sizeof words);
        for (int i = 0; i < 4; i++)
            lanes[i] = stir(lanes[i], words[i]);
    }
    memset(words, 0, sizeof words);
    if (left)
        memcpy(words, at, left);
    uint64_t hash = size;
    for (int i = 0; i < 4; i++)
        hash = stir(hash, stir(lanes[i], words[i]));
    return hash;
}

static bool is_zeros(const uint8_t *data, size_t size) {
    return !data[0] && !memcmp(data, data + 1, size - 1);
}

// The hash only finds candidates. The bytes themselves decide, so a collision loses nothing.
static bool holds(int file, const Entry *entry, const uint8_t *data) {
    ssize_t size = pread64(file, known.stored, entry->size, (int64_t)entry->offset);
    return size == (ssize_t)entry->size && !memcmp(known.stored, data, entry->size);
}

static bool make_room(void) {
    if (2 * known.count < known.room)
        return true;
    size_t room = known.room ? 2 * known.room : 1024;
    Entry *entries = calloc(room, sizeof *entries);
    if (!entries)
        return false;
    for (Entry *old = known.entries; old < known.entries + known.room; old++) {
        size_t at = (size_t)old->hash % room;
        while (old->size && entries[at].size)
            at = (at + 1) % room;
        if (old->size)
            entries[at] = *old;
    }
    free(known.entries);
    known.entries = entries;
    known.room = room;
    return true;
}

// Returns the trouble, or null and where the piece is. The file's size counts for all processes.
static const char *store_piece(Blob *blob, int file, const uint8_t *data, size_t size,
                               uint64_t *offset) {
    if (!make_room())
        return NO_MEMORY;
    uint64_t hash = hash_of(0, data, size);
    size_t at = (size_t)hash % known.room;
    for (; known.entries[at].size; at = (at + 1) % known.room) {
        Entry *entry = &known.entries[at];
        if (entry->hash == hash && entry->size == size && holds(file, entry, data)) {
            *offset = entry->offset;
            return NULL;
        }
    }
    if (blob->is_trial) {
        blob->new_bytes += size;
        return is_within_budget(file, blob->new_bytes) ? NULL : OVER_BUDGET;
    }
    if (!is_within_budget(file, size))
        return closed = OVER_BUDGET;
    if (write(file, data, size) != (ssize_t)size)
        return closed = NO_ROOM;
    *offset = (uint64_t)lseek64(file, 0, SEEK_CUR) - size;
    known.entries[at] = (Entry){hash, *offset, size};
    known.count++;
    return NULL;
}

static void add_extent(Blob *blob, uint64_t offset, size_t size) {
    if (blob->count) {
        uint64_t *last = blob->extents + blob->count - 2;
        uint64_t next = last[0] == ZEROS ? ZEROS : last[0] + last[1];
        if (offset == next) {
            last[1] += size;
            return;
        }
    }
    if (blob->count == blob->room) {
        size_t room = 2 * blob->room + 8;
        uint64_t *larger = realloc(blob->extents, room * sizeof *larger);
        if (!larger) {
            blob->trouble = NO_MEMORY;
            return;
        }
        blob->extents = larger;
        blob->room = room;
    }
    blob->extents[blob->count++] = offset;
    blob->extents[blob->count++] = size;
}

// The file is opened each time, for the reason that the journal is.
void blob_add(Blob *blob, const void *data, size_t size, uint64_t position) {
    if (blob->trouble || !size)
        return;
    int saved = errno;
    int file = open(path, O_RDWR | O_APPEND | O_CLOEXEC);
    if (file < 0)
        blob->trouble = NO_ROOM;
    for (size_t done = 0; done < size && !blob->trouble;) {
        const uint8_t *piece = (const uint8_t *)data + done;
        size_t length = PIECE - (size_t)((position + done) % PIECE);
        if (length > size - done)
            length = size - done;
        uint64_t offset = ZEROS;
        if (!is_zeros(piece, length)) {
            take_latch(&known.latch);
            blob->trouble = store_piece(blob, file, piece, length, &offset);
            drop_latch(&known.latch);
        }
        if (!blob->trouble)
            add_extent(blob, offset, length);
        done += length;
    }
    if (file >= 0)
        close(file);
    errno = saved;
}

void blob_free(Blob *blob) {
    free(blob->extents);
    *blob = (Blob){0};
}
