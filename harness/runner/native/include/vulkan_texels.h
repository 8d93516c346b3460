#pragma once

#include "libc.h"
#include "vulkan_types.h"

// The bytes of a texel, or 0 unless this is a plain colour format of Vulkan 1.0.
static inline uint32_t texel_size(VkFormat format) {
    // They lie in runs of one size.
    static const struct {
        uint8_t last, size;
    } runs[] = {{1, 1},   {8, 2},    {15, 1},   {22, 2},   {36, 3},  {69, 4},   {76, 2},
                {83, 4},  {90, 6},   {97, 8},   {100, 4},  {103, 8}, {106, 12}, {109, 16},
                {112, 8}, {115, 16}, {118, 24}, {121, 32}, {123, 4}};
    for (size_t i = 0; format && i < COUNT(runs); i++)
        if (format <= runs[i].last)
            return runs[i].size;
    return 0;
}
