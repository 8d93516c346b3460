// Serving one request.
#pragma once

#include "record.h"
#include "request.h"

typedef void (*Handler)(Record request);

// Runs the handler and leaves its reply, of whichever kind, ready to send. True if that is `ok`.
bool request_serve(Handler handler, Record request);
