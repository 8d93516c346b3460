// The part of OpenCL 1.2 that we use. Tests hold it to the Khronos headers.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef int32_t cl_int;
typedef uint32_t cl_uint;
typedef uint64_t cl_ulong;
typedef uint64_t cl_bitfield;
typedef intptr_t cl_context_properties;

typedef struct _cl_command_queue *cl_command_queue;
typedef struct _cl_context *cl_context;
typedef struct _cl_device_id *cl_device_id;
typedef struct _cl_event *cl_event;
typedef struct _cl_kernel *cl_kernel;
typedef struct _cl_mem *cl_mem;
typedef struct _cl_platform_id *cl_platform_id;
typedef struct _cl_program *cl_program;
typedef struct _cl_sampler *cl_sampler;

typedef struct {
    cl_uint image_channel_order, image_channel_data_type;
} cl_image_format;

typedef struct {
    cl_uint image_type;
    size_t image_width, image_height, image_depth, image_array_size, image_row_pitch,
        image_slice_pitch;
    cl_uint num_mip_levels, num_samples;
    cl_mem buffer;
} cl_image_desc;

typedef struct {
    size_t origin, size;
} cl_buffer_region;

#define CL_BUFFER_CREATE_TYPE_REGION 0x1220
#define CL_CONTEXT_PLATFORM 0x1084
#define CL_DEVICE_EXTENSIONS 0x1030
#define CL_DEVICE_GLOBAL_MEM_SIZE 0x101F
#define CL_DEVICE_MAX_MEM_ALLOC_SIZE 0x1010
#define CL_DEVICE_NAME 0x102B
#define CL_DEVICE_TYPE 0x1000
#define CL_DEVICE_TYPE_ALL 0xFFFFFFFF
#define CL_DEVICE_VENDOR 0x102C
#define CL_DEVICE_VERSION 0x102F
#define CL_DRIVER_VERSION 0x102D
#define CL_EVENT_COMMAND_EXECUTION_STATUS 0x11D3
#define CL_IMAGE_ARRAY_SIZE 0x1117
#define CL_IMAGE_BUFFER 0x1118
#define CL_IMAGE_DEPTH 0x1116
#define CL_IMAGE_ELEMENT_SIZE 0x1111
#define CL_IMAGE_FORMAT 0x1110
#define CL_IMAGE_HEIGHT 0x1115
#define CL_IMAGE_ROW_PITCH 0x1112
#define CL_IMAGE_WIDTH 0x1114
#define CL_INVALID_OPERATION (-59)
#define CL_KERNEL_COMPILE_WORK_GROUP_SIZE 0x11B1
#define CL_KERNEL_FUNCTION_NAME 0x1190
#define CL_KERNEL_LOCAL_MEM_SIZE 0x11B2
#define CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE 0x2033
#define CL_KERNEL_NUM_ARGS 0x1191
#define CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE 0x11B3
#define CL_KERNEL_PRIVATE_MEM_SIZE 0x11B4
#define CL_KERNEL_PROGRAM 0x1194
#define CL_KERNEL_WORK_GROUP_SIZE 0x11B0
#define CL_MAP_READ 1
#define CL_MAP_WRITE 2
#define CL_MEM_ASSOCIATED_MEMOBJECT 0x1107
#define CL_MEM_FLAGS 0x1101
#define CL_MEM_HOST_NO_ACCESS 0x200
#define CL_MEM_HOST_WRITE_ONLY 0x80
#define CL_MEM_OBJECT_BUFFER 0x10F0
#define CL_MEM_OBJECT_IMAGE1D_ARRAY 0x10F5
#define CL_MEM_OBJECT_IMAGE2D 0x10F1
#define CL_MEM_OBJECT_IMAGE2D_ARRAY 0x10F3
#define CL_MEM_OBJECT_IMAGE3D 0x10F2
#define CL_MEM_OFFSET 0x1108
#define CL_MEM_READ_ONLY 4
#define CL_MEM_READ_WRITE 1
#define CL_MEM_SIZE 0x1102
#define CL_MEM_TYPE 0x1100
#define CL_PLATFORM_NAME 0x0902
#define CL_PLATFORM_VERSION 0x0901
#define CL_PROFILING_COMMAND_END 0x1283
#define CL_PROFILING_COMMAND_START 0x1282
#define CL_PROGRAM_BINARIES 0x1166
#define CL_PROGRAM_BINARY_SIZES 0x1165
#define CL_PROGRAM_BUILD_LOG 0x1183
#define CL_PROGRAM_KERNEL_NAMES 0x1168
#define CL_QUEUE_CONTEXT 0x1090
#define CL_QUEUE_DEVICE 0x1091
#define CL_QUEUE_ON_DEVICE 4
#define CL_QUEUE_PROFILING_ENABLE 2
#define CL_QUEUE_PROPERTIES 0x1093
#define CL_SAMPLER_FILTER_MODE 0x1154
#define CL_SAMPLER_NORMALIZED_COORDS 0x1152
#define CL_TRUE 1
