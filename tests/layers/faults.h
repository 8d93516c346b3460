// The rules of the fault layer, for both APIs. environment.py writes them and says what they mean.
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "table.h"

// Every hooked function takes at most 14 integers or pointers, which the 64-bit Linux conventions
// pass in slots of one word. So one signature can forward them all.
typedef uintptr_t Word;
#define WORDS                                                                                      \
    Word a0, Word a1, Word a2, Word a3, Word a4, Word a5, Word a6, Word a7, Word a8, Word a9,      \
        Word a10, Word a11, Word a12, Word a13
#define PASS a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13
#define SPREAD(a)                                                                                  \
    a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13]
typedef Word (*Function)(WORDS);
#define FUNCTION(f) ((Function)(void (*)(void))(f))

#define CORRUPTION 0x5EADBEEFu

// A bit for each rule whose `match` a kernel holds.
typedef uint32_t Matches;

typedef struct {
    enum {
        PROCEED,
        FAIL,
        LOSE,
        SKIP,
        CORRUPT
    } action;
    int code;
} Verdict;

Matches fault_matches(const void *code, size_t size);
void fault_launched(Matches kernel);
Matches fault_last_launched(void);

// Logs the call and applies the rules. A hang or a death happens in here.
Verdict fault_decide(const char *call, Matches kernel, const char *detail);
bool fault_corrupts_readback(void);
void fault_corrupt(void *data, size_t size);
bool fault_lost(void);

// Counts an allocation, unless that would pass the cap.
bool fault_reserve(uint64_t size);
void fault_release(uint64_t size);

// The source as a broken compiler reads it, to be freed. Null if it reads it rightly.
char *fault_misread(const char *source);

uint64_t fault_setting(const char *variable);
