#include "regions.h"

uint64_t read_end(const Region *memory, uint64_t at) {
    uint64_t end = at - at % READ_AT_ONCE + READ_AT_ONCE;
    return end < memory->end ? end : memory->end;
}

static bool overlap(const Region *one, const Region *other) {
    return one->owner == other->owner && one->start < other->end && other->start < one->end;
}

// Takes in every argument that overlaps it. One that widens it may bring in others.
static void grow(Region *memory, size_t index, Region *arguments, size_t count) {
    for (bool grew = true; grew;) {
        grew = false;
        for (Region *argument = arguments; argument < arguments + count; argument++) {
            if (argument->link != SIZE_MAX || !overlap(memory, argument))
                continue;
            if (argument->start < memory->start)
                memory->start = argument->start;
            if (argument->end > memory->end)
                memory->end = argument->end;
            memory->writable |= argument->writable;
            argument->link = index;
            grew = true;
        }
    }
}

Memories memories_of(Launch *launch, Region *arguments, size_t count) {
    Memories memories = {0, calloc(count + 1, sizeof(Region)), calloc(count + 1, sizeof(Blob))};
    if (!memories.all || !memories.before)
        cannot_record(launch, NO_MEMORY);
    for (size_t i = 0; i < count; i++)
        arguments[i].link = SIZE_MAX;
    for (size_t i = 0; i < count && !launch->unrecorded; i++) {
        if (!arguments[i].owner || arguments[i].link != SIZE_MAX)
            continue;
        Region *memory = &memories.all[memories.count];
        *memory = arguments[i];
        memory->link = i;
        arguments[i].link = memories.count;
        grow(memory, memories.count++, arguments, count);
    }
    return memories;
}

void put_region(Record *item, const Memories *memories, const Region *argument) {
    put_number(item, "memory", argument->link);
    put_number(item, "offset", argument->start - memories->all[argument->link].start);
    put_number(item, "size", argument->end - argument->start);
}

// A table of embeddings may be larger than the budget, and must not use it up for nothing. Its size
// alone does not tell, since zeros and what is stored already take no room.
static void check_room(Launch *launch, const Memories *memories, ReadRegion read, void *state) {
    uint64_t total = 0;
    for (size_t i = 0; i < memories->count; i++)
        total += memories->all[i].end - memories->all[i].start;
    if (has_room_for(total))
        return;
    Blob trial = {.is_trial = true};
    for (size_t i = 0; i < memories->count && !launch->unrecorded; i++) {
        cannot_record(launch, read(state, &memories->all[i], &trial));
        cannot_record(launch, trial.trouble);
    }
    blob_free(&trial);
}

void read_before(Launch *launch, Memories *memories, ReadRegion read, void *state) {
    check_room(launch, memories, read, state);
    for (size_t i = 0; i < memories->count && !launch->unrecorded; i++) {
        cannot_record(launch, read(state, &memories->all[i], &memories->before[i]));
        cannot_record(launch, memories->before[i].trouble);
    }
}

void read_after(Launch *launch, Memories *memories, ReadRegion read, void *state) {
    for (size_t i = 0; i < memories->count; i++) {
        const Region *memory = &memories->all[i];
        Blob after = {0};
        if (memory->writable && !launch->unrecorded)
            cannot_record(launch, read(state, memory, &after));
        keep_memory(launch, memory->end - memory->start, &memories->before[i], &after);
    }
    free(memories->all);
    free(memories->before);
}
