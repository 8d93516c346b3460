// Loading a runtime's library and its functions.
#include "model.h"

Handle open_library(const char *path) {
    Handle library = dlopen(path, RTLD_LAZY);
    if (!library)
        cannot_try("the runtime's library does not load on this device: %s", dlerror());
    return library;
}

void *need_symbol(Handle library, const char *name, const char *releases) {
    void *symbol = dlsym(library, name);
    if (!symbol)
        cannot_try("the runtime's library has no %s: it is too old, too new or built without its "
                   "C API. The harness runs %s",
                   name, releases);
    return symbol;
}
