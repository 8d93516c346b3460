#include "api.h"
#include "host_memory.h"
#include "json.h"

static const Api *probed;

static void probe_api(Record unused) {
    (void)unused;
    Search search = find_library(probed);
    json_text("library", search.library);
    json_open("tried", '[');
    for (const Tried *tried = search.tried; tried; tried = tried->next) {
        json_open(NULL, '{');
        json_text("library", tried->library);
        json_bool("present", tried->present);
        json_text("error", tried->error);
        json_int("code", tried->code);
        json_close();
    }
    json_close();
    json_open("devices", '[');
    probed->probe_devices();
    json_close();
}

static void probe_system(void) {
    json_text("abi", HARNESS_ABI);
    json_int("pointer_size", sizeof(void *));
    json_int("ram_bytes", total_memory());
#ifdef __ANDROID__
    static const char *const properties[] = {"ro.product.model", "ro.soc.model",
                                             "ro.board.platform", "ro.build.version.release",
                                             "ro.build.fingerprint"};
    for (size_t i = 0; i < COUNT(properties); i++) {
        char value[96] = ""; // PROP_VALUE_MAX is 92.
        if (__system_property_get(properties[i], value) > 0)
            json_text(properties[i], value);
    }
#endif
}

void probe(const Api *const apis[]) {
    json_open(NULL, '{');
    json_text("runner", "native");
    json_int("protocol", PROTOCOL_VERSION);
    probe_system();
    for (size_t i = 0; apis[i]; i++) {
        probed = apis[i];
        json_open(probed->name, '{');
        size_t depth = json_depth();
        bool complete = request_serve(probe_api, (Record){0});
        request_forget();
        while (json_depth() > depth)
            json_close();
        json_bool("complete", complete);
        json_close();
    }
    json_close();
}
