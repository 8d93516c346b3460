// Makes a driver miscompile: rewrites SPIR-V on its way in. environment.py has the settings.
#pragma once
#include <stddef.h>
#include <stdint.h>

// Rewrites the words in place, and returns how many are left.
size_t miscompile(uint32_t *words, size_t count);
