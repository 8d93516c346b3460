// Each watched call has a hook `on_NAME(real, arguments...)`, which makes the call through `real`.
#pragma once

#include "gles_types.h"
#include "libc.h"
#include "opencl_types.h"
#include "vulkan_structures.h"
#include "vulkan_types.h"

#include "calls.h"
#include "vulkan_calls.h"

struct VkSemaphoreWaitInfo;

// These only serve to record launches. Without that, a program that asks for one gets the driver's.
#define DATA_CALLS(X) OPENCL_VENDOR_DATA(X) EXPORTED_DATA_CALLS(X)
// Those of them that a program can link to.
#define EXPORTED_DATA_CALLS(X) VULKAN_DATA(X) OPENCL_DATA(X)

// Pixel's OpenCL library hands out its entry points through this one, which nothing links to.
#define ALL_CALLS(X)                                                                               \
    STANDARD_CALLS(X)                                                                              \
    OPENCL_COMMAND_BUFFERS(X)                                                                      \
    VULKAN_LABELS(X) X(void *, loadOpenCLPointer, (const char *)) DATA_CALLS(X)

// PARAMETERS(int, char) declares a1 and a0, and ARGUMENTS(int, char) passes them on.
// clang-format off
#define PICK(_1, _2, _3, _4, _5, _6, _7, _8, _9, _10, _11, _12, chosen, ...) chosen
#define EACH(F, ...) \
    PICK(__VA_ARGS__, E12, E11, E10, E9, E8, E7, E6, E5, E4, E3, E2, E1, )(F, __VA_ARGS__)
#define E1(F, type) F(type, a0)
#define E2(F, type, ...) F(type, a1), E1(F, __VA_ARGS__)
#define E3(F, type, ...) F(type, a2), E2(F, __VA_ARGS__)
#define E4(F, type, ...) F(type, a3), E3(F, __VA_ARGS__)
#define E5(F, type, ...) F(type, a4), E4(F, __VA_ARGS__)
#define E6(F, type, ...) F(type, a5), E5(F, __VA_ARGS__)
#define E7(F, type, ...) F(type, a6), E6(F, __VA_ARGS__)
#define E8(F, type, ...) F(type, a7), E7(F, __VA_ARGS__)
#define E9(F, type, ...) F(type, a8), E8(F, __VA_ARGS__)
#define E10(F, type, ...) F(type, a9), E9(F, __VA_ARGS__)
#define E11(F, type, ...) F(type, a10), E10(F, __VA_ARGS__)
#define E12(F, type, ...) F(type, a11), E11(F, __VA_ARGS__)
// clang-format on
#define DECLARED(type, name) __typeof__(type) name
#define PASSED(type, name) name
#define PARAMETERS(...) EACH(DECLARED, __VA_ARGS__)
#define ARGUMENTS(...) EACH(PASSED, __VA_ARGS__)

#define DECLARE_HOOK(result, name, types)                                                          \
    typedef result(*Real_##name) types;                                                            \
    result on_##name(Real_##name real, PARAMETERS types);
ALL_CALLS(DECLARE_HOOK)

#define HOOK(name, ...) on_##name(Real_##name real, __VA_ARGS__)
#define HANDLE(pointer) ((uint64_t)(uintptr_t)(pointer))

// Tells the code for Vulkan's queues that a device was created.
void vulkan_device_made(void);

// What to hand to a program that asked `giver`, a function of the driver, for `name`.
void *watched(const char *name, void *real, void *giver);

// The same for a function without a hook. A Vulkan command that is not known may do anything, so
// its stand-in keeps the command buffer from being split.
void *unknown_command(const char *name, void *real);
