// Stand-ins for the commands of extensions, whose parameters are not known. Each passes on more
// words than any command takes. Only those that set the state of draws take floats.
#include "flight.h"
#include "vulkan_commands.h"

#define SLOTS 256
#define REASON "its command buffer also has %s"

typedef uintptr_t Word;
// clang-format off
#define NINE(F, name) F name##0, F name##1, F name##2, F name##3, F name##4, F name##5, F name##6, \
    F name##7, F name##8
#define WORDS(F) NINE(F, a), NINE(F, b), NINE(F, c)
#define SIXTEEN(X, high) X(high##0) X(high##1) X(high##2) X(high##3) X(high##4) X(high##5) \
    X(high##6) X(high##7) X(high##8) X(high##9) X(high##A) X(high##B) X(high##C) X(high##D) \
    X(high##E) X(high##F)
#define EACH_SLOT(X) SIXTEEN(X, 0x0) SIXTEEN(X, 0x1) SIXTEEN(X, 0x2) SIXTEEN(X, 0x3) \
    SIXTEEN(X, 0x4) SIXTEEN(X, 0x5) SIXTEEN(X, 0x6) SIXTEEN(X, 0x7) SIXTEEN(X, 0x8) \
    SIXTEEN(X, 0x9) SIXTEEN(X, 0xA) SIXTEEN(X, 0xB) SIXTEEN(X, 0xC) SIXTEEN(X, 0xD) \
    SIXTEEN(X, 0xE) SIXTEEN(X, 0xF)
// clang-format on

static Latch latch;
static struct {
    Word (*real)(VkCommandBuffer, WORDS(Word));
    char reason[128];
} slots[SLOTS];

// These do nothing outside a render pass, or follow a command that counts, or only leave a label.
static const char *const harmless[] = {
    "vkCmdSet",         "vkCmdDraw",
    "vkCmdEnd",         "vkCmdBindVertex",
    "vkCmdBindIndex",   "vkCmdNextSubpass",
    "vkCmdDebugMarker", "vkCmdBeginDebug",
    "vkCmdInsertDebug", "vkCmdClearAttachments",
};

static __attribute__((noinline)) void note_use(VkCommandBuffer handle, size_t slot) {
    keep_whole(recall(NULL, COMMANDS, HANDLE(handle)), slots[slot].reason);
}

// A tail call would write to words of the caller's stack that are no arguments.
#define STAND_IN(slot)                                                                             \
    static __attribute__((disable_tail_calls)) Word command_##slot(VkCommandBuffer handle,         \
                                                                   WORDS(Word)) {                  \
        Word result = slots[slot].real(handle, WORDS());                                           \
        note_use(handle, slot);                                                                    \
        return result;                                                                             \
    }
EACH_SLOT(STAND_IN)

#define ADDRESS(slot) (void *)command_##slot,
static void *const stand_ins[SLOTS] = {EACH_SLOT(ADDRESS)};

static _Atomic bool overflowed;

bool has_unseen_commands(void) {
    return overflowed;
}

static bool starts_with(const char *text, const char *start) {
    return !strncmp(text, start, strlen(start));
}

void *unknown_command(const char *name, void *real) {
    if (!real || !starts_with(name, "vkCmd"))
        return real;
    for (size_t i = 0; i < COUNT(harmless); i++)
        if (starts_with(name, harmless[i]))
            return real;
    take_latch(&latch);
    size_t at = 0;
    while (at < SLOTS && slots[at].real && (void *)slots[at].real != real && stand_ins[at] != real)
        at++;
    if (at < SLOTS && !slots[at].real) {
        slots[at].real = real;
        snprintf(slots[at].reason, sizeof slots[at].reason, REASON, name);
    }
    drop_latch(&latch);
    if (at < SLOTS)
        return stand_ins[at];
    overflowed = true;
    return real;
}
