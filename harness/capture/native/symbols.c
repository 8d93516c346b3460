#include "symbols.h"
#include "elf_layout.h"

typedef struct {
    const char *name;
    Scope scope;
    const void *near;
    Library asker;
    bool past_us;
    int rank;
    void *found;
    const char *path;
} Search;

bool same_text(const char *one, const char *other) {
    while (*one && *one == *other)
        one++, other++;
    return *one == *other;
}

static bool holds(const Library *library, const void *address) {
    for (const Segment *at = library->segments; at < library->segments + library->count; at++)
        if (at->type == SEGMENT_LOAD && (uintptr_t)address - library->base - at->address < at->size)
            return true;
    return false;
}

static const Dynamic *next_tag(const Library *library, uintptr_t tag, const Dynamic *after) {
    const Dynamic *at = after ? after + 1 : NULL;
    for (size_t i = 0; !at && i < library->count; i++)
        if (library->segments[i].type == SEGMENT_DYNAMIC)
            at = (const Dynamic *)(library->base + library->segments[i].address);
    while (at && at->tag && at->tag != tag)
        at++;
    return at && at->tag ? at : NULL;
}

// glibc makes these addresses absolute on most processors, and bionic never does.
static const void *table(const Library *library, uintptr_t tag) {
    const Dynamic *entry = next_tag(library, tag, NULL);
    if (!entry)
        return NULL;
    return (void *)(entry->value + (holds(library, (void *)entry->value) ? 0 : library->base));
}

static void *defined_at(const Library *library, uint32_t index, const char *name) {
    const Symbol *symbol = (const Symbol *)table(library, TAG_SYMBOLS) + index;
    const char *strings = table(library, TAG_STRINGS);
    bool defined = symbol->section && (symbol->info & 15) == SYMBOL_FUNCTION;
    return defined && same_text(strings + symbol->name, name)
               ? (void *)(library->base + symbol->value)
               : NULL;
}

static void *by_gnu_hash(const Library *library, const uint32_t *head, const char *name) {
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    const uint32_t *buckets = (const uint32_t *)((const uintptr_t *)(head + 4) + head[2]);
    for (uint32_t index = buckets[hash % head[0]]; index && index >= head[1]; index++) {
        uint32_t entry = buckets[head[0] + index - head[1]];
        void *found = (entry | 1) == (hash | 1) ? defined_at(library, index, name) : NULL;
        if (found || entry & 1)
            return found;
    }
    return NULL;
}

static void *defined_in(const Library *library, const char *name) {
    const uint32_t *head = table(library, TAG_GNU_HASH);
    if (head && head[0])
        return by_gnu_hash(library, head, name);
    head = table(library, TAG_HASH);
    void *found = NULL;
    for (uint32_t index = 1; head && !found && index < head[1]; index++)
        found = defined_at(library, index, name);
    return found;
}

static bool links_to(const Library *asker, const Library *library) {
    const Dynamic *soname = next_tag(library, TAG_SONAME, NULL), *needed = NULL;
    while (soname && (needed = next_tag(asker, TAG_NEEDED, needed)))
        if (same_text((const char *)table(asker, TAG_STRINGS) + needed->value,
                      (const char *)table(library, TAG_STRINGS) + soname->value))
            return true;
    return false;
}

static int rank_of(const Search *search, const Library *library) {
    if (search->scope == AFTER_US)
        return search->past_us;
    if (search->scope == LATEST)
        return search->rank + 1;
    if (holds(library, search->near))
        return 3;
    return links_to(&search->asker, library) ? 2 : search->scope == ANYWHERE;
}

static int find_asker(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    Search *search = data;
    const Library *library = (const Library *)info;
    if (holds(library, search->near))
        search->asker = *library;
    return search->asker.count;
}

static int consider(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    Search *search = data;
    const Library *library = (const Library *)info;
    if (holds(library, (void *)consider)) {
        search->past_us = true;
        return 0;
    }
    void *found = defined_in(library, search->name);
    int rank = found ? rank_of(search, library) : 0;
    if (rank > search->rank)
        search->rank = rank, search->found = found, search->path = library->path;
    return 0;
}

void *find_function(const char *name, Scope scope, const void *near, const char **path) {
    Search search = {.name = name, .scope = scope, .near = near};
    dl_iterate_phdr(find_asker, &search);
    dl_iterate_phdr(consider, &search);
    if (path)
        *path = search.path;
    return search.found;
}

bool is_ours(const void *address) {
    Search search = {.near = address};
    dl_iterate_phdr(find_asker, &search);
    return holds(&search.asker, (void *)consider);
}
