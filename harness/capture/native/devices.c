#include "devices.h"
#include "flight.h"
#include "hooks.h"
#include "symbols.h"

#define PAIRS 32

static Latch latch;
static struct {
    void *real, *other;
} pairs[PAIRS];
static size_t pair_count;

static size_t place_of(const void *real) {
    size_t at = 0;
    while (at < PAIRS && pairs[at].real != real)
        at++;
    return at;
}

void pair_with(void *real, void *other) {
    if (!real || !other)
        return;
    take_latch(&latch);
    size_t at = place_of(real);
    at = at < PAIRS ? at : pair_count++ % PAIRS;
    pairs[at].real = real;
    pairs[at].other = other;
    drop_latch(&latch);
}

void *paired(void *real, const char *name) {
    take_latch(&latch);
    size_t at = place_of(real);
    void *other = at < PAIRS ? pairs[at].other : NULL;
    drop_latch(&latch);
    if (!other)
        pair_with(real, other = find_function(name, LINKED_FROM, real, NULL));
    return other;
}

void tell_device(const char *api, uint64_t owner, const char *name, uint64_t type,
                 const char *version) {
    Record record = record_of("device");
    put_text(&record, "api", api);
    put_number(&record, "owner", owner);
    put_text(&record, "name", name);
    put_number(&record, "type", type);
    put_text(&record, "version", version);
    append(&record);
}
