// glReadPixels is only sure to give texels as four wide channels. This takes them back.
#pragma once

#include "gles_types.h"
#include "libc.h"

// How texels lie in memory.
typedef struct {
    GLenum layout, type;
} Packing;

// The bytes of a channel, or 0 for a type that is no plain number.
static inline size_t width_of(GLenum type) {
    if (type == GL_BYTE || type == GL_UNSIGNED_BYTE)
        return 1;
    if (type == GL_SHORT || type == GL_UNSIGNED_SHORT || type == GL_HALF_FLOAT)
        return 2;
    if (type == GL_INT || type == GL_UNSIGNED_INT || type == GL_FLOAT)
        return 4;
    return 0;
}

static inline Packing wide_packing(GLenum type, bool is_integer) {
    if (!is_integer)
        return (Packing){GL_RGBA, type == GL_HALF_FLOAT ? GL_FLOAT : type};
    bool is_signed = type == GL_BYTE || type == GL_SHORT || type == GL_INT;
    return (Packing){GL_RGBA_INTEGER, is_signed ? GL_INT : GL_UNSIGNED_INT};
}

// The float came from a half, so nothing needs rounding. Any other becomes infinite or is cut.
static inline uint16_t half_of(const uint8_t *number) {
    uint32_t bits;
    memcpy(&bits, number, sizeof bits);
    uint32_t sign = bits >> 16 & 0x8000, fraction = bits & 0x7FFFFF;
    int exponent = (int)(bits >> 23 & 0xFF) - 127 + 15;
    if (exponent >= 31)
        return (uint16_t)(sign | 0x7C00 | fraction >> 13);
    if (exponent > 0)
        return (uint16_t)(sign | (uint32_t)exponent << 10 | fraction >> 13);
    if (exponent > -10)
        return (uint16_t)(sign | (fraction | 0x800000) >> (14 - exponent));
    return (uint16_t)sign;
}

// To texels of so many channels of that type. `to` may be `from`.
static inline void narrow(Packing wide, const uint8_t *from, size_t channels, GLenum type,
                          uint8_t *to, size_t texels) {
    if (channels == 4 && type == wide.type) {
        memmove(to, from, texels * 4 * width_of(type));
        return;
    }
    size_t width = width_of(type);
    for (size_t i = 0; i < texels * channels; i++) {
        const uint8_t *number = from + (i / channels * 4 + i % channels) * width_of(wide.type);
        if (type == GL_HALF_FLOAT)
            memcpy(to + i * width, &(uint16_t){half_of(number)}, width);
        else
            memmove(to + i * width, number, width);
    }
}
