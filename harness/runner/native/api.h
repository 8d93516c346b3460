// What the runner needs of a GPU API, and the search for its library.
#pragma once

#include "serve.h"

#define PROTOCOL_VERSION 1
// What a read holds before the driver copies to it. Many a case expects zeros.
#define UNREAD 0x7D

#if UINTPTR_MAX > UINT32_MAX
#define ANDROID_LIB "lib64"
#else
#define ANDROID_LIB "lib"
#endif

typedef struct {
    const char *name;
    Handler handler;
    bool needs_context;
} Op;

typedef struct {
    const char *name;
    const char *variable;  // Replaces `libraries`.
    const char *libraries; // Joined by colons, best first.
    // Whether the library has a device. If not, it has said why through `note_tried`.
    bool (*adopt)(void *library);
    Handler put_devices;
    void (*probe_devices)(void);
    bool (*is_open)(void);
    void (*trim)(void); // Optional: frees what a case made the context grow by.
    const Op *ops;      // Ends with a null name.
} Api;

extern const Api opencl_api, vulkan_api, gles_api;

typedef struct Tried {
    const char *library, *error;
    bool present;
    int64_t code;
    struct Tried *next;
} Tried;

// `library` is the one that gave devices, or empty. All of it lives as long as the request.
typedef struct {
    const char *library;
    Tried *tried;
} Search;

Search find_library(const Api *api);
// Records why the library at hand gave no device. Returns false, for `adopt` to pass on.
bool note_tried(const char *error, int64_t code);
bool note_missing_function(const char *name);

// Prints the facts of this device as JSON. A null ends the list.
void probe(const Api *const apis[]);
