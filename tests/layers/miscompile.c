#include "miscompile.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    HEADER_WORDS = 5,
    OP_EXT_INST = 12,
    OP_TYPE_FLOAT = 22,
    // An instruction of GLSL.std.450 goes by its number plus this.
    EXTENDED = 0x10000,
};

static uint32_t length_of(const uint32_t *instruction) {
    return instruction[0] >> 16;
}

static uint32_t kind_of(const uint32_t *instruction) {
    uint32_t opcode = instruction[0] & 0xffff;
    return opcode == OP_EXT_INST ? EXTENDED + instruction[4] : opcode;
}

size_t miscompile(uint32_t *words, size_t count) {
    const char *setting = getenv("FAULT_MISCOMPILE");
    unsigned old, new, beside, only_fp16;
    int nth;
    if (!setting || sscanf(setting, "%u %u %u %u %d", &old, &new, &beside, &only_fp16, &nth) != 5)
        return count;

    bool has_fp16 = false, has_beside = false;
    int total = 0;
    for (size_t at = HEADER_WORDS; at < count; at += length_of(words + at)) {
        uint32_t kind = kind_of(words + at);
        has_fp16 |= kind == OP_TYPE_FLOAT && words[at + 2] == 16;
        has_beside |= kind == beside;
        total += kind == old;
    }
    if ((only_fp16 && !has_fp16) || (beside && !has_beside))
        return count;
    if (nth < 0)
        nth += total + 1;

    size_t kept = HEADER_WORDS;
    int seen = 0;
    for (size_t at = HEADER_WORDS, length; at < count; at += length) {
        uint32_t *instruction = words + at;
        length = length_of(instruction);
        if (kind_of(instruction) == old && (++seen == nth || !nth)) {
            if (!new)
                continue;
            if (new > EXTENDED)
                instruction[4] = new - EXTENDED;
            else
                instruction[0] = length << 16 | new;
        }
        memmove(words + kept, instruction, length * sizeof *words);
        kept += length;
    }
    return kept;
}
