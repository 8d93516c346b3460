// The native runner: serves the requests of ../protocol.md until the host goes away.
#include "api.h"
#include "host_memory.h"
#include "objects.h"
#include "process.h"
#include "reply.h"

static const Api *const apis[] = {&opencl_api, &vulkan_api, &gles_api, NULL};

static const Api *api;
static bool should_trim;

static void echo(Record request) {
    put_last("data", 'b', get_bytes(request, "data", OPTIONAL));
}

static void library(Record request) {
    const char *path = get_text(request, "path", REQUIRED);
    announce("dlopen");
    const char *error = dlopen(path, RTLD_LAZY) ? "" : dlerror();
    put_text("error", error ? error : "dlopen");
}

static const Api *find_api(const char *name) {
    for (size_t i = 0; apis[i]; i++)
        if (!strcmp(apis[i]->name, name))
            return apis[i];
    refuse("unknown api \"%.64s\"", name);
}

static void load(Record request) {
    const char *name = get_text(request, "api", REQUIRED);
    if (api)
        refuse("%s is loaded already, and a runner loads once", api->name);
    const Api *wanted = find_api(name);
    Search search = find_library(wanted);
    put_text("library", search.library);
    size_t list = open_list("tried");
    for (const Tried *tried = search.tried; tried; tried = tried->next) {
        size_t record = open_record();
        put_text("library", tried->library);
        put_int("present", tried->present);
        put_text("error", tried->error);
        put_int("code", tried->code);
        close_mark(record);
    }
    close_mark(list);
    wanted->put_devices(request);
    api = wanted;
}

static void free_one(Record request) {
    object_free(object_get(request, "id", ANY_KIND));
}

static void reset(Record request) {
    (void)request;
    objects_clear();
    if (api && api->trim)
        api->trim();
    should_trim = true;
}

static const Op common_ops[] = {
    {"echo", echo, false},
    {"memory", report_memory, false},
    {"library", library, false},
    {"load", load, false},
    {"free", free_one, false},
    {"reset", reset, false},
    {0},
};

static const Op *find_op(const Op *ops, const char *name) {
    for (; ops->name; ops++)
        if (!strcmp(ops->name, name))
            return ops;
    return NULL;
}

static void route(Record request) {
    const char *name = get_text(request, "op", REQUIRED);
    const Op *op = find_op(common_ops, name);
    if (!op && api)
        op = find_op(api->ops, name);
    if (!op)
        refuse("unknown op \"%.64s\"%s", name, api ? "" : ", or one that needs \"load\" first");
    if (op->needs_context && !api->is_open())
        refuse("\"%s\" needs \"open\" first", name);
    op->handler(request);
}

static void send_refusal(const char *message) {
    reply_begin("refused");
    put_text("message", message);
    reply_send();
}

static void send_hello(void) {
    reply_begin("hello");
    put_int("protocol", PROTOCOL_VERSION);
    put_text("runner", "native");
    put_int("pid", getpid());
    put_int("pointer_size", sizeof(void *));
    reply_send();
}

static void serve(Record request) {
    set_announcing(true);
    request_serve(route, request);
    reply_send();
    request_forget();
    if (should_trim) {
        channel_trim();
        reply_trim();
        should_trim = false;
    }
}

// Returns the exit code.
static int serve_all(void) {
    for (;;) {
        Bytes body;
        FrameStatus status = channel_receive(&body);
        if (status == FRAME_NONE)
            return 0;
        if (status == FRAME_MALFORMED || (status == FRAME_READ && !record_is_sound(body))) {
            send_refusal("malformed frame");
            return 2;
        }
        process_step();
        if (status == FRAME_READ)
            serve(body);
        else
            send_refusal("the runner has no memory for this request");
        process_step();
    }
}

int main(int count, char **arguments) {
    bool probing = count == 2 && !strcmp(arguments[1], "--probe");
    if (count > 1 && !probing) {
        fputs("This is the native runner of gpu-harness, which starts it with no arguments.\n"
              "With --probe it prints the facts of this device as JSON.\n",
              stderr);
        return count == 2 && !strcmp(arguments[1], "--help") ? 0 : 2;
    }
    int requests = channel_open();
    process_prepare();
#ifndef __ANDROID__
    // Code that a CPU driver compiles looks up functions such as expf among the program's own
    // libraries. Every real program has these; without them lavapipe jumps to address 0.
    dlopen("libm.so.6", RTLD_LAZY | RTLD_GLOBAL);
    dlopen("libgcc_s.so.1", RTLD_LAZY | RTLD_GLOBAL);
#endif
    if (probing) {
        probe(apis);
        process_end(0);
    }
    process_watch(requests);
    send_hello();
    process_end(serve_all());
}
