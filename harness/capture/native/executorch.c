// Finds a shader's name in ExecuTorch's registry, since its release builds with GCC are stripped.
// The registry is on the heap, which another thread may shrink. So that is read as a file.
#include "executorch.h"
#include <stdatomic.h>

// It is filled as its library is loaded, which is early.
#define MOST_SEARCHED (64 << 20)
#define CHUNK (64 << 10)

// libstdc++'s std::string.
typedef struct {
    uintptr_t text, length;
    char room[16];
} String;

// How an item of std::unordered_map<std::string, ShaderInfo> starts.
typedef struct {
    String key;
    const uint32_t *words;
    uint32_t size;
    String name;
} Listing;

static bool read_text(int memory, const String *string, char *text, size_t room) {
    if (!string->length || string->length >= room)
        return false;
    text[string->length] = 0;
    return pread64(memory, text, string->length, string->text) == (ssize_t)string->length;
}

// A ShaderInfo is copied to many places. Only in the registry does its name also stand before it.
static bool read_name(int memory, const Listing *listing, char name[MAX_LISTED]) {
    char key[MAX_LISTED];
    return read_text(memory, &listing->key, key, sizeof key) &&
           read_text(memory, &listing->name, name, MAX_LISTED) && !strcmp(key, name);
}

// The 47th field of /proc/self/stat. The second is in brackets, and may hold spaces.
static uintptr_t start_of_heap(void) {
    char line[2048] = {0};
    int file = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    char *at = read(file, line, sizeof line - 1) > 0 ? strrchr(line, ')') : NULL;
    close(file);
    for (int field = 2; at && field < 47; field++)
        at = strchr(at + 1, ' ');
    return at ? (uintptr_t)strtoll(at, NULL, 10) : 0;
}

static bool search_heap(int memory, uint8_t *chunk, const uint32_t *words, size_t size,
                        char name[MAX_LISTED]) {
    uintptr_t start = start_of_heap();
    for (uintptr_t at = start; start && at - start < MOST_SEARCHED; at += CHUNK) {
        // Chunks overlap, so that each listing is whole in one of them.
        ssize_t got = pread64(memory, chunk, CHUNK + sizeof(Listing), at);
        for (size_t i = 0; (ssize_t)(i + sizeof(Listing)) <= got; i += sizeof words) {
            const Listing *listing = (const Listing *)(chunk + i);
            if (listing->words == words && listing->size == size &&
                read_name(memory, listing, name))
                return true;
        }
        if (got <= CHUNK)
            break;
    }
    return false;
}

bool find_listed(const uint32_t *words, size_t size, char name[MAX_LISTED]) {
    // Any other program pays for one search.
    static _Atomic bool searched, has_registry;
    if (searched && !has_registry)
        return false;
    int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    if (memory < 0)
        return false;
    uint8_t *chunk = malloc(CHUNK + sizeof(Listing));
    bool found = chunk && search_heap(memory, chunk, words, size, name);
    free(chunk);
    close(memory);
    if (found)
        has_registry = true;
    searched = true;
    return found;
}
