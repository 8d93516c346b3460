#pragma once

#include "journal.h"

// Puts "spirv", and as "symbol" the name of the array in the program or a library that it is from.
void put_spirv(Record *record, const uint32_t *words, size_t size);
