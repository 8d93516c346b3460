#include "journal.h"

#define MAGIC "\x89HJL"
#define MAX_JOURNAL (512 << 20)
#define MAX_RECORD (64 << 20)
// A multiple of every page size.
#define PAGE 65536
#define HEAD 8
#define KERNELS 4096

enum {
    IDLE,
    IN_FLIGHT,
    POLLING
};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static bool has_key;
static char path[4096], whole[4096 + 8];
static _Atomic bool full;
static _Atomic unsigned threads;
// Rises with each failure, after which a success is news again.
static _Atomic unsigned era = 1;
// Rises with each failure that involves a kernel.
static _Atomic unsigned kernel_era;
// For each kernel, the last of those eras in which its launch was journalled.
static struct {
    _Atomic uint64_t kernel;
    _Atomic unsigned era;
} launches[KERNELS];
static _Atomic bool has_called;

#ifdef __ANDROID__
// Bionic keeps it in the thread's memory.
pid_t this_process(void) {
    return getpid();
}
#else
// With glibc it is a system call, which would be most of what a launch costs us.
static _Atomic pid_t process;

static void note_process(void) {
    process = getpid();
}

pid_t this_process(void) {
    return process ? process : getpid();
}

__attribute__((constructor)) static void follow_forks(void) {
    if (!pthread_atfork(NULL, NULL, note_process))
        note_process();
}
#endif

static void unmap(Thread *thread) {
    if (thread->slot)
        munmap(thread->mapping, thread->mapped);
    thread->slot = NULL;
}

// A thread that has ended is no longer asking after a fence.
static void forget(void *data) {
    Thread *thread = data;
    if (thread->slot && thread->pid == this_process())
        thread->slot->state = IDLE;
    unmap(thread);
    free(thread);
}

static void start(void) {
    const char *named = getenv("HARNESS_JOURNAL");
    has_key = !pthread_key_create(&key, forget);
    if (named && strlen(named) < sizeof path) {
        snprintf(path, sizeof path, "%s", named);
        snprintf(whole, sizeof whole, "%s.whole", named);
    }
}

Thread *this_thread(void) {
    pthread_once(&once, start);
    Thread *thread = has_key ? pthread_getspecific(key) : NULL;
    if (!thread && has_key && (thread = calloc(1, sizeof *thread))) {
        thread->id = ++threads;
        if (pthread_setspecific(key, thread)) {
            free(thread);
            return NULL;
        }
    }
    return thread;
}

bool watching(void) {
    Thread *thread = this_thread();
    return *path && thread && !thread->depth;
}

void enter(void) {
    this_thread()->depth++;
}

void leave(void) {
    this_thread()->depth--;
}

// Removing a file works on a full disk, where writing a mark would not.
void note_gap(void) {
    int saved = errno;
    unlink(whole);
    errno = saved;
}

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void add(Record *record, const void *data, size_t size) {
    record->broken |= size > MAX_RECORD - record->size;
    if (!record->broken && record->size + size > record->room) {
        uint8_t *larger = realloc(record->data, record->room = 2 * record->size + size + 256);
        record->broken = !larger;
        record->data = larger ? larger : record->data;
    }
    if (!record->broken && size) {
        memcpy(record->data + record->size, data, size);
        record->size += size;
    }
}

void more_bytes(Record *record, const void *data, size_t size) {
    add(record, data, data ? size : 0);
    if (!record->broken) {
        uint32_t length = (uint32_t)(record->size - record->field - sizeof length);
        memcpy(record->data + record->field, &length, sizeof length);
    }
}

static void put(Record *record, const char *name, char type, const void *data, size_t size) {
    add(record, &(uint8_t){(uint8_t)strlen(name)}, 1);
    add(record, name, strlen(name));
    add(record, &type, 1);
    record->field = record->size;
    add(record, &(uint32_t){0}, sizeof(uint32_t));
    more_bytes(record, data, size);
}

void put_number(Record *record, const char *name, uint64_t value) {
    put(record, name, 'i', &value, sizeof value);
}

void put_bytes(Record *record, const char *name, const void *data, size_t size) {
    put(record, name, 'b', data, size);
}

void put_text(Record *record, const char *name, const char *text) {
    put_bytes(record, name, text, text ? strlen(text) : 0);
}

void put_list(Record *record, const char *name) {
    put(record, name, 'n', NULL, 0);
}

void more_number(Record *record, uint64_t value) {
    more_bytes(record, &value, sizeof value);
}

void put_items(Record *record, const char *name) {
    put(record, name, 'r', NULL, 0);
}

void more_item(Record *record, Record *item) {
    record->broken |= item->broken;
    more_bytes(record, &(uint32_t){(uint32_t)item->size}, sizeof(uint32_t));
    more_bytes(record, item->data, item->size);
    free(item->data);
    *item = (Record){0};
}

void put_fields(Record *record, Record *item) {
    record->broken |= item->broken;
    add(record, item->data, item->size);
    free(item->data);
    *item = (Record){0};
}

Record record_of(const char *op) {
    Record record = {0};
    add(&record, MAGIC "size", HEAD);
    put(&record, "op", 't', op, strlen(op));
    put_number(&record, "pid", (uint64_t)getpid());
    put_number(&record, "thread", this_thread()->id);
    put_number(&record, "time", now());
    return record;
}

// The file is opened each time, since programs close descriptors that they do not know, and use
// the numbers again. One write to a file in append mode is never mixed with another.
static int write_out(Record *record, long *end) {
    uint32_t size = (uint32_t)(record->size - HEAD);
    add(record, &(uint32_t){~size}, sizeof size);
    int file = record->broken || full ? -1 : open(path, O_RDWR | O_APPEND | O_CLOEXEC);
    bool written = false;
    if (file >= 0) {
        memcpy(record->data + HEAD - sizeof size, &size, sizeof size);
        written = write(file, record->data, record->size) == (ssize_t)record->size;
        *end = lseek(file, 0, SEEK_CUR);
        if (!written || *end > MAX_JOURNAL)
            full = true;
    }
    free(record->data);
    if (written)
        return file;
    if (file >= 0)
        close(file);
    note_gap();
    return -1;
}

void append(Record *record) {
    int saved = errno;
    long end;
    int file = write_out(record, &end);
    if (file >= 0)
        close(file);
    errno = saved;
}

void note_lookup(void) {
    static _Atomic bool told;
    if (!atomic_exchange(&told, true)) {
        Record record = record_of("lookup");
        append(&record);
    }
}

static void map_slot(Thread *thread) {
    int saved = errno;
    Record record = record_of("slot");
    put_bytes(&record, "slot", &(Slot){0}, sizeof(Slot));
    long end;
    int file = write_out(&record, &end);
    if (file >= 0) {
        long place = end - (long)(sizeof(uint32_t) + sizeof(Slot)), page = place - place % PAGE;
        thread->mapped = (size_t)(end - page);
        thread->mapping =
            mmap(NULL, thread->mapped, PROT_READ | PROT_WRITE, MAP_SHARED, file, page);
        if (thread->mapping != (void *)-1)
            thread->slot = (Slot *)((char *)thread->mapping + (place - page));
        else
            note_gap();
        close(file);
    }
    errno = saved;
}

// After a fork the mapping is still the parent's slot.
static Slot *own_slot(Thread *thread) {
    pid_t pid = this_process();
    if (thread->pid != pid) {
        thread->pid = pid;
        has_called = true;
        unmap(thread);
        map_slot(thread);
    }
    return thread->slot;
}

Record call_of(const char *name) {
    Record record = record_of("call");
    put_text(&record, "call", name);
    return record;
}

void before(Record *call) {
    Slot *slot = own_slot(this_thread());
    if (slot)
        slot->state = IDLE;
    append(call);
    enter();
}

Record result_of(int32_t code) {
    leave();
    era += code < 0;
    Record record = record_of("return");
    put_number(&record, "code", (uint64_t)code);
    return record;
}

void after(int32_t code, uint64_t made) {
    Record record = result_of(code);
    put_number(&record, "made", made);
    append(&record);
}

void begin(Frequent *call, const Launched *launched) {
    Slot *slot = own_slot(this_thread());
    enter();
    if (!slot)
        return;
    if (slot->state != POLLING || strcmp(slot->call, call->name)) {
        slot->time = now();
        memcpy(slot->call, call->name, strlen(call->name) + 1);
    }
    slot->launched = *launched;
    atomic_signal_fence(memory_order_release);
    slot->state = IN_FLIGHT;
}

// Drivers call exit() too. This tells the host which thread did, and so whether it was in a call.
__attribute__((destructor)) static void note_exit(void) {
    if (has_called && this_thread()) {
        Record record = record_of("exit");
        append(&record);
    }
}

// Returns the era that the kernel had. One that finds the table full is never news.
static unsigned swap_era(uint64_t kernel, unsigned latest) {
    for (size_t i = 0; i < KERNELS; i++) {
        size_t at = ((size_t)(kernel >> 4) + i) % KERNELS;
        uint64_t held = 0;
        if (atomic_compare_exchange_strong(&launches[at].kernel, &held, kernel) || held == kernel)
            return atomic_exchange(&launches[at].era, latest);
    }
    return latest;
}

void note_kernel(uint64_t kernel) {
    if (kernel_era)
        swap_era(kernel, 0);
}

static bool is_first_since_failure(const Launched *launched) {
    unsigned latest = kernel_era;
    bool first = false;
    for (size_t i = 0; latest && i < launched->count; i++)
        first |= swap_era(launched->kernels[i], latest) != latest;
    return first;
}

// A code above 0 is "not yet". A program that keeps asking hangs as surely as one that waits.
void end(Frequent *call, const Launched *launched, int32_t code) {
    Slot *slot = this_thread()->slot;
    if (slot)
        slot->state = code > 0 ? POLLING : IDLE;
    unsigned news = 2 * era + !!launched->last;
    bool known = !code && atomic_exchange(&call->told, news) == news;
    if (!code && call->launches && is_first_since_failure(launched))
        known = false;
    if (code < 0 && any(launched))
        kernel_era++;
    if (code > 0 || known) {
        leave();
        return;
    }
    Record record = call_of(call->name);
    put_bytes(&record, "launched", launched, sizeof *launched);
    append(&record);
    after(code, 0);
}
