// The ways into a hook: our exports for programs that link to a driver, and stand-ins for those
// that ask dlsym or a GetProcAddr.
#include "devices.h"
#include "hooks.h"
#include "journal.h"
#include "opencl_data.h"
#include "symbols.h"

#if defined(__ANDROID__) && defined(__LP64__)
#define RTLD_DEFAULT ((void *)0)
#define RTLD_NEXT ((void *)-1)
#elif defined(__ANDROID__)
#define RTLD_DEFAULT ((void *)-1)
#define RTLD_NEXT ((void *)-2)
#endif

// One name can have several addresses: the loader's, and each driver's and layer's own.
#define STAND_INS 8
#define EACH_STAND_IN(F, ...)                                                                      \
    F(0, __VA_ARGS__)                                                                              \
    F(1, __VA_ARGS__)                                                                              \
    F(2, __VA_ARGS__)                                                                              \
    F(3, __VA_ARGS__) F(4, __VA_ARGS__) F(5, __VA_ARGS__) F(6, __VA_ARGS__) F(7, __VA_ARGS__)

typedef void *(*Dlsym)(void *, const char *);

#define NUMBER(result, name, types) NUMBER_##name,
enum {
    ALL_CALLS(NUMBER) CALLS
};

// DATA_CALLS come last.
#define ONE(result, name, types) +1
enum {
    FIRST_DATA_CALL = CALLS - (0 DATA_CALLS(ONE))
};

static bool is_wanted(int number) {
    return number < FIRST_DATA_CALL || keeping_data();
}

static void *_Atomic reals[CALLS][STAND_INS];

#define STAND_IN(slot, result, name, types)                                                        \
    static result name##_##slot(PARAMETERS types) {                                                \
        return enter_##name((Real_##name)reals[NUMBER_##name][slot], ARGUMENTS types);             \
    }
#define DEFINE_STAND_INS(result, name, types)                                                      \
    static __attribute__((noinline)) result enter_##name(Real_##name real, PARAMETERS types) {     \
        bool hooked = is_wanted(NUMBER_##name) && watching();                                      \
        return hooked ? on_##name(real, ARGUMENTS types) : real(ARGUMENTS types);                  \
    }                                                                                              \
    EACH_STAND_IN(STAND_IN, result, name, types)
ALL_CALLS(DEFINE_STAND_INS)

#define ADDRESS(slot, name) (void *)name##_##slot,
#define ROW(result, name, types) {#name, {EACH_STAND_IN(ADDRESS, name)}},
static const struct {
    const char *name;
    void *stand_ins[STAND_INS];
} calls[CALLS] = {ALL_CALLS(ROW)};

static const char *const aliases[][2] = {
    // A Vulkan driver that a program opens without a loader.
    {"vk_icdGetInstanceProcAddr", "vkGetInstanceProcAddr"},
    {"vkGetBufferDeviceAddressEXT", "vkGetBufferDeviceAddress"},
};

// What Vulkan took into its core also keeps the name that it had as an extension.
static bool is_called(const char *name, const char *call) {
    bool is_vulkan = *call == 'v';
    while (*call && *name == *call)
        name++, call++;
    return !*call && (!*name || (is_vulkan && same_text(name, "KHR")));
}

static int number_of(const char *name) {
    for (size_t i = 0; name && i < COUNT(aliases); i++)
        name = same_text(name, aliases[i][0]) ? aliases[i][1] : name;
    for (int i = 0; name && i < CALLS; i++)
        if (is_called(name, calls[i].name))
            return i;
    return -1;
}

static Dlsym real_dlsym(void) {
    static _Atomic Dlsym found;
    if (!found)
        found = (Dlsym)find_function("dlsym", AFTER_US, NULL, NULL);
    return found;
}

// What the linker would have given `caller`, had we not been there.
static void *displaced(const char *name, Scope scope, const void *caller) {
    int saved = errno;
    void *found = real_dlsym()(RTLD_NEXT, name);
    if (!found) {
        const char *path;
        found = find_function(name, scope, caller, &path);
        // The address is remembered, so its library must stay.
        if (found)
            dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
        dlerror();
    }
    errno = saved;
    return found;
}

static void *linked(const char *name, const void *caller) {
    Thread *thread = this_thread();
    Route spare = {0};
    Route *route =
        thread ? &thread->routes[((uintptr_t)caller ^ (uintptr_t)name) % ROUTES] : &spare;
    if (route->name != name || route->caller != caller) {
        // We seem to be the caller when a loader jumps to a driver whose table names our export.
        Scope scope = is_ours(caller) ? LATEST : ANYWHERE;
        *route = (Route){name, caller, displaced(name, scope, caller)};
    }
    if (!route->real) {
        fputs("symbol lookup error: undefined symbol: ", stderr);
        fputs(name, stderr);
        fputs("\n", stderr);
        _exit(127);
    }
    return route->real;
}

#define DEFINE_EXPORT(result, name, types)                                                         \
    EXPORT result name(PARAMETERS types) {                                                         \
        void *real = linked(#name, __builtin_return_address(0));                                   \
        return enter_##name((Real_##name)real, ARGUMENTS types);                                   \
    }
STANDARD_CALLS(DEFINE_EXPORT)
EXPORTED_DATA_CALLS(DEFINE_EXPORT)

static void *stand_in(int number, void *real) {
    if (!real || !is_wanted(number) || !watching())
        return real;
    note_lookup();
    for (int slot = 0; slot < STAND_INS; slot++) {
        void *held = NULL;
        if (atomic_compare_exchange_strong(&reals[number][slot], &held, real) || held == real)
            return calls[number].stand_ins[slot];
    }
    note_gap();
    return real;
}

static bool is_stand_in(int number, const void *address) {
    for (int slot = 0; slot < STAND_INS; slot++)
        if (calls[number].stand_ins[slot] == address)
            return true;
    return false;
}

void *watched(const char *name, void *real, void *giver) {
    int number = number_of(name);
    if (number < 0 && name && keeping_data())
        return unknown_command(name, real);
    if (number < 0 || !real || is_stand_in(number, real))
        return real;
    // A library that takes the address of its own function gets our export.
    if (is_ours(real))
        real = displaced(calls[number].name, ANYWHERE, giver);
    return stand_in(number, real);
}

// The linker goes by its caller's address, for RTLD_NEXT and for Android's namespaces. So whatever
// is not a driver's function is passed on by a jump, which leaves that address as it was.
EXPORT void *dlsym(void *handle, const char *name) {
    Dlsym real = real_dlsym();
    int number = number_of(name);
    if (!real)
        return NULL;
    if (number < 0 || (handle == RTLD_NEXT && find_function(name, ANYWHERE, NULL, NULL)))
        __attribute__
        ((musttail)) return real(handle, name);
    void *found = real(handle, name);
    if (!found) __attribute__
        ((musttail)) return real(handle, name);
    if (!is_stand_in(number, found) && is_ours(found)) {
        // Our export must not pass for a driver that is not there.
        const void *caller = handle == RTLD_DEFAULT ? __builtin_return_address(0) : NULL;
        if (!(found = displaced(name, LINKED_FROM, caller))) {
            // This fails, and leaves dlerror what to say.
            real(RTLD_NEXT, name);
            return NULL;
        }
    }
    return stand_in(number, found);
}

// AddressSanitizer otherwise refuses to start behind a preloaded library.
EXPORT const char *__asan_default_options(void) {
    return "verify_asan_link_order=0";
}

// Shows the host that this process is watched. With HARNESS_STAMP set, the process is the host's
// own, which asks whether this library works here and what time it is.
__attribute__((constructor)) static void announce(void) {
    if (real_dlsym() && watching()) {
        Record record = record_of(getenv("HARNESS_STAMP") ? "stamp" : "start");
        append(&record);
    }
}

void *HOOK(loadOpenCLPointer, const char *name) {
    note_opencl_loader(real);
    enter();
    void *found = real(name);
    if (name && strstr(name, "clCreateCommandQueue"))
        pair_with(found, real("clGetDeviceInfo"));
    if (name && (same_text(name, "clWaitForEvents") || same_text(name, "clReleaseEvent")))
        pair_with(found, real("clGetEventInfo"));
    leave();
    return watched(name, found, (void *)real);
}

void *HOOK(clGetExtensionFunctionAddressForPlatform, cl_platform_id platform, const char *name) {
    enter();
    void *found = real(platform, name);
    leave();
    return watched(name, found, (void *)real);
}
