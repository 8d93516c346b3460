// The requests that Vulkan serves.
#include "vulkan.h"

#ifdef __ANDROID__
#define LIBRARIES "libvulkan.so:/system/" ANDROID_LIB "/libvulkan.so"
#else
#define LIBRARIES "libvulkan.so.1:libvulkan.so"
#endif

#define KEPT_STAGING (1 << 20)

static void trim(void) {
    vulkan_drop_staging(KEPT_STAGING);
}

static const Op ops[] = {
    {"matrix_shapes", vulkan_matrix_shapes, false},
    {"query", vulkan_query, false},
    {"open", vulkan_open, false},
    {"buffer", vulkan_buffer, true},
    {"address", vulkan_address, true},
    {"view", vulkan_view, true},
    {"image", vulkan_image, true},
    {"sampler", vulkan_sampler, true},
    {"fill", vulkan_fill, true},
    {"write", vulkan_write, true},
    {"read", vulkan_read, true},
    {"program", vulkan_program, true},
    {"kernel", vulkan_kernel, true},
    {"binary", vulkan_binary, true},
    {"statistics", vulkan_statistics, true},
    {"dispatch", vulkan_dispatch, true},
    {0},
};

const Api vulkan_api = {
    .name = "vulkan",
    .variable = "HARNESS_VULKAN_LIBRARY",
    .libraries = LIBRARIES,
    .adopt = vulkan_adopt,
    .put_devices = vulkan_put_devices,
    .probe_devices = vulkan_probe_devices,
    .is_open = vulkan_is_open,
    .trim = trim,
    .ops = ops,
};
