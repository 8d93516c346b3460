#pragma once

#include "libc.h"

#define MAX_LISTED 200

// Whether ExecuTorch has registered the shader at this address. If so, `name` is what it calls it.
bool find_listed(const uint32_t *words, size_t size, char name[MAX_LISTED]);
