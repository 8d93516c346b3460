#include "launches.h"
#include "flight.h"

// Launches of one shape that are recorded, unless HARNESS_DATA_REPEATS says otherwise.
#define REPEATS 2
#define SHAPES 65536

static struct {
    Latch latch;
    // The process that these count for. The child of a fork starts again.
    pid_t pid;
    uint64_t launches, repeats;
    size_t used;
    struct {
        uint64_t shape, count;
    } shapes[SHAPES];
} seen;

static void start_counting(void) {
    const char *repeats = getenv("HARNESS_DATA_REPEATS");
    seen.repeats = repeats ? (uint64_t)strtoll(repeats, NULL, 10) : REPEATS;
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
    launch.number = ++seen.launches;
    uint64_t *count = count_of(hash_of(shape, api, strlen(api)));
    launch.chosen = !count || ++*count <= seen.repeats;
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

void set_grid(Launch *launch, size_t axes, const uint64_t *grid, const uint64_t *local) {
    launch->axes = axes;
    memcpy(launch->grid, grid, axes * sizeof *grid);
    if (local)
        memcpy(launch->local, local, axes * sizeof *local);
}

void keep_memory(Launch *launch, uint64_t size, Blob *before, Blob *after) {
    cannot_record(launch, before->trouble);
    cannot_record(launch, after->trouble);
    Record *list = &launch->memories;
    if (!list->size)
        put_list(list, "memories");
    more_number(list, size);
    more_number(list, before->count / 2);
    more_number(list, after->count / 2);
    more_bytes(list, before->extents, before->count * sizeof *before->extents);
    more_bytes(list, after->extents, after->count * sizeof *after->extents);
    blob_free(before);
    blob_free(after);
}

void append_launch(Launch *launch) {
    Record *record = &launch->record;
    put_fields(record, &launch->memories);
    if (record->broken)
        cannot_record(launch, "its description is too large");
    if (launch->unrecorded) {
        free(record->data);
        *record = record_for(launch);
        put_text(record, "why", launch->unrecorded);
    }
    put_text(record, "name", launch->name);
    put_list(record, "grid");
    more_bytes(record, launch->grid, launch->axes * sizeof *launch->grid);
    put_list(record, "local");
    if (launch->local[0])
        more_bytes(record, launch->local, launch->axes * sizeof *launch->local);
    append(record);
    *launch = (Launch){0};
}

void drop_launch(Launch *launch) {
    free(launch->record.data);
    free(launch->memories.data);
    *launch = (Launch){0};
}

__attribute__((destructor)) static void note_total(void) {
    if (seen.pid == this_process() && this_thread()) {
        Record record = record_of("launches");
        put_number(&record, "number", seen.launches);
        append(&record);
    }
}
