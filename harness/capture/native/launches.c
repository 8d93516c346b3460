#include "launches.h"
#include "flight.h"

// Launches of one shape that are recorded, unless HARNESS_DATA_FIRST says otherwise.
#define FIRST 2
#define SHAPES 65536

static struct {
    Latch latch;
    // The process that these count for. The child of a fork starts again.
    pid_t pid;
    uint64_t launches, first;
    size_t used;
    struct {
        uint64_t shape, count;
    } shapes[SHAPES];
} seen;

static void start_counting(void) {
    const char *first = getenv("HARNESS_DATA_FIRST");
    seen.first = first ? (uint64_t)strtoll(first, NULL, 10) : FIRST;
    if (seen.pid)
        memset(seen.shapes, 0, sizeof seen.shapes);
    seen.pid = this_process();
    seen.launches = seen.used = 0;
}

// Null for a new shape once the table is nearly full.
static uint64_t *count_of(uint64_t shape) {
    size_t at = (size_t)shape % SHAPES;
    while (seen.shapes[at].count && seen.shapes[at].shape != shape)
        at = (at + 1) % SHAPES;
    if (!seen.shapes[at].count) {
        if (seen.used > SHAPES / 8 * 7)
            return NULL;
        seen.used++;
        seen.shapes[at].shape = shape;
    }
    return &seen.shapes[at].count;
}

static Record record_for(const Launch *launch) {
    Record record = record_of("launch");
    put_text(&record, "api", launch->api);
    put_number(&record, "kernel", launch->kernel);
    put_number(&record, "number", launch->number);
    return record;
}

Launch launch_of(const char *api, uint64_t kernel, uint64_t shape) {
    Launch launch = {.api = api, .kernel = kernel};
    take_latch(&seen.latch);
    if (seen.pid != this_process())
        start_counting();
    launch.number = seen.launches++;
    uint64_t *count = count_of(hash_of(shape, api, strlen(api)));
    launch.chosen = !count || ++*count <= seen.first;
    drop_latch(&seen.latch);
    if (!launch.chosen)
        return launch;
    launch.record = record_for(&launch);
    launch.unrecorded = count ? store_trouble() : "the program has too many shapes of launch";
    return launch;
}

void cannot_record(Launch *launch, const char *reason) {
    if (!launch->unrecorded)
        launch->unrecorded = reason;
}

void keep_blob(Launch *launch, Record *record, const char *name, Blob *blob) {
    cannot_record(launch, blob->trouble);
    put_list(record, name);
    more_bytes(record, blob->extents, blob->count * sizeof *blob->extents);
    blob_free(blob);
}

void append_launch(Launch *launch) {
    if (launch->record.broken)
        cannot_record(launch, "its description is too large");
    if (launch->unrecorded) {
        free(launch->record.data);
        launch->record = record_for(launch);
        put_text(&launch->record, "unrecorded", launch->unrecorded);
    }
    append(&launch->record);
    *launch = (Launch){0};
}

void drop_launch(Launch *launch) {
    free(launch->record.data);
    *launch = (Launch){0};
}

__attribute__((destructor)) static void note_total(void) {
    if (seen.pid == this_process() && this_thread()) {
        Record record = record_of("launches");
        put_number(&record, "count", seen.launches);
        append(&record);
    }
}
