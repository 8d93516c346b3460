// Finds the symbol that holds a shader. A program's own symbols are not loaded, so the tables are
// read from the files.
#include "names.h"
#include "elf_layout.h"
#include "executorch.h"
#include <stdatomic.h>

#define HEADER_WORDS 5
// llama.cpp copies a shader and adds a few instructions to it, for its rounding mode.
#define MOST_ADDED 256
// Reading every library's symbols takes milliseconds, so it is given up if it never finds a name.
#define MOST_MISSES 4

typedef struct {
    const uint32_t *words;
    size_t size, best;
    // Whether the words lie in a library's own memory.
    bool in_library;
    char name[256];
} Search;

static bool is_readable(const Library *library, const void *data, size_t size) {
    for (const Segment *at = library->segments; at < library->segments + library->count; at++)
        if (at->type == SEGMENT_LOAD && at->flags & SEGMENT_READABLE && size <= at->size &&
            (uintptr_t)data - library->base - at->address <= at->size - size)
            return true;
    return false;
}

// Whether the shader is these words, with perhaps some more put in between.
static bool is_made_of(const Search *search, const uint8_t *data, size_t size) {
    size_t at = HEADER_WORDS, spare = (search->size - size) / 4;
    for (size_t i = HEADER_WORDS; i < size / 4; i++)
        while (memcmp(&search->words[at++], data + 4 * i, 4))
            if (!spare--)
                return false;
    return !memcmp(search->words, data, 4);
}

static void consider(Search *search, const Library *library, const Symbol *symbol, const char *name,
                     size_t room) {
    const uint8_t *data = (const uint8_t *)(library->base + symbol->value);
    size_t size = symbol->size;
    // The longest wins. Of equal ones it is the first, unless the program named another's address.
    bool better = size > search->best || (size == search->best && data == (void *)search->words);
    if (better && size > 4 * HEADER_WORDS && is_readable(library, data, size) &&
        is_made_of(search, data, size)) {
        search->best = size;
        snprintf(search->name, sizeof search->name, "%.*s", (int)(room < 255 ? room : 255), name);
    }
}

static bool fits(const Section *section, size_t file_size) {
    return section->offset <= file_size && section->size <= file_size - section->offset;
}

static void search_tables(Search *search, const Library *library, const uint8_t *file,
                          size_t size) {
    const FileHeader *header = (const FileHeader *)file;
    if (memcmp(file, "\177ELF", 4) || header->sections > size ||
        header->section_count > (size - header->sections) / sizeof(Section))
        return;
    const Section *sections = (const Section *)(file + header->sections);
    for (const Section *table = sections; table < sections + header->section_count; table++) {
        if ((table->type != SECTION_SYMBOLS && table->type != SECTION_DYNAMIC_SYMBOLS) ||
            table->link >= header->section_count)
            continue;
        const Section *strings = &sections[table->link];
        if (!fits(table, size) || !fits(strings, size))
            continue;
        const Symbol *symbols = (const Symbol *)(file + table->offset);
        for (const Symbol *at = symbols; at < symbols + table->size / sizeof *at; at++)
            if (search->size - at->size <= MOST_ADDED && (at->info & 15) == SYMBOL_OBJECT &&
                at->section && at->name < strings->size)
                consider(search, library, at, (const char *)file + strings->offset + at->name,
                         strings->size - at->name);
    }
}

static void search_file(Search *search, const Library *library, const char *path) {
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return;
    long size = lseek(file, 0, SEEK_END);
    if (size >= (long)sizeof(FileHeader)) {
        void *mapping = mmap(NULL, (size_t)size, PROT_READ, MAP_SHARED, file, 0);
        if (mapping != (void *)-1) {
            search_tables(search, library, mapping, (size_t)size);
            munmap(mapping, (size_t)size);
        }
    }
    close(file);
}

static int search_library(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    Search *search = data;
    const Library *library = (const Library *)info;
    if (library->path && *library->path) {
        search_file(search, library, library->path);
    } else {
        // The program itself. Where a loader was run by name, /proc/self/exe is that loader.
        search_file(search, library, "/proc/self/exe");
        if (!search->best)
            search_file(search, library, (const char *)getauxval(AT_EXECFN));
    }
    return search->best > 0;
}

static int search_holder(struct dl_phdr_info *info, size_t size, void *data) {
    Search *search = data;
    search->in_library = is_readable((const Library *)info, search->words, search->size);
    if (search->in_library)
        search_library(info, size, data);
    return search->in_library;
}

// First in the library that holds the words, and then in all, since they may be a copy.
static void search_symbols(Search *search) {
    static _Atomic unsigned misses;
    static _Atomic bool copies_have_names;
    dl_iterate_phdr(search_holder, search);
    if (search->best || (misses >= MOST_MISSES && !copies_have_names))
        return;
    dl_iterate_phdr(search_library, search);
    if (search->best)
        copies_have_names = true;
    else
        misses++;
}

void put_spirv(Record *record, const uint32_t *words, size_t size) {
    put_bytes(record, "spirv", words, size);
    int saved = errno;
    Search search = {.words = words, .size = size};
    if (words && size > 4 * HEADER_WORDS)
        search_symbols(&search);
    char listed[MAX_LISTED];
    if (!search.best && search.in_library && find_listed(words, size, listed))
        snprintf(search.name, sizeof search.name, "%s_bin", listed);
    put_text(record, "symbol", search.name);
    errno = saved;
}
