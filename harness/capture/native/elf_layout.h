// ELF, in the layouts of this processor's word size. Zig has no headers for bionic.
#pragma once

#include "libc.h"

typedef struct {
    uint8_t identity[16];
    uint16_t type, machine;
    uint32_t version;
    uintptr_t entry, segments, sections;
    uint32_t flags;
    uint16_t size, segment_size, segment_count, section_size, section_count, section_names;
} FileHeader;

typedef struct {
    uint32_t name, type;
    uintptr_t flags, address, offset, size;
    uint32_t link, info;
    uintptr_t alignment, entry_size;
} Section;

typedef struct {
#ifdef __LP64__
    uint32_t type, flags;
    uintptr_t offset, address, physical, file_size, size, alignment;
#else
    uintptr_t type, offset, address, physical, file_size, size, flags, alignment;
#endif
} Segment;

typedef struct {
    uint32_t name;
#ifdef __LP64__
    uint8_t info, other;
    uint16_t section;
    uintptr_t value, size;
#else
    uintptr_t value, size;
    uint8_t info, other;
    uint16_t section;
#endif
} Symbol;

typedef struct {
    uintptr_t tag, value;
} Dynamic;

// How struct dl_phdr_info starts.
typedef struct {
    uintptr_t base;
    const char *path;
    const Segment *segments;
    uint16_t count;
} Library;

enum {
    SEGMENT_LOAD = 1,
    SEGMENT_DYNAMIC = 2,
    SEGMENT_READABLE = 4,
    SECTION_SYMBOLS = 2,
    SECTION_DYNAMIC_SYMBOLS = 11,
    SYMBOL_OBJECT = 1,
    SYMBOL_FUNCTION = 2,
    TAG_NEEDED = 1,
    TAG_HASH = 4,
    TAG_STRINGS = 5,
    TAG_SYMBOLS = 6,
    TAG_SONAME = 14,
    TAG_GNU_HASH = 0x6ffffef5,
};
