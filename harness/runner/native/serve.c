#include "serve.h"
#include "objects.h"
#include "process.h"
#include "reply.h"

#define MAX_LOG ((size_t)16 << 20)

static void put_failure(const Failure *failure) {
    if (!failure->call) {
        reply_begin("refused");
        put_text("message", failure->refusal);
        return;
    }
    reply_begin("failed");
    put_text("call", failure->call);
    put_int("code", failure->code);
    if (failure->log) {
        size_t size = strlen(failure->log);
        Bytes log = {(const uint8_t *)failure->log, size < MAX_LOG ? size : MAX_LOG};
        put_last("log", 't', log);
    }
}

bool request_serve(Handler handler, Record request) {
    if (_setjmp(request_left)) {
        // A cleanup that fails comes back here, and its failure becomes the reply.
        put_failure(&request_failure);
        request_clean_up();
        objects_settle(false);
        return false;
    }
    uint64_t start = now_ns();
    reply_begin("ok");
    handler(request);
    request_clean_up();
    put_int("elapsed", (int64_t)(now_ns() - start));
    reply_seal();
    objects_settle(true);
    return true;
}
