// OpenCL's entry points as X(result, name, parameters). Tests hold them to the Khronos headers.
#pragma once

#define CL_INFO size_t, void *, size_t *
#define CL_EVENTS cl_uint, const cl_event *, cl_event *

// clang-format off
#define OPENCL_FUNCTIONS(X) \
    X(cl_int, clGetPlatformIDs, (cl_uint, cl_platform_id *, cl_uint *)) \
    X(cl_int, clGetPlatformInfo, (cl_platform_id, cl_uint, CL_INFO)) \
    X(cl_int, clGetDeviceIDs, (cl_platform_id, cl_bitfield, cl_uint, cl_device_id *, cl_uint *)) \
    X(cl_int, clGetDeviceInfo, (cl_device_id, cl_uint, CL_INFO)) \
    X(cl_context, clCreateContext, (const cl_context_properties *, cl_uint, const cl_device_id *, \
        void (*)(const char *, const void *, size_t, void *), void *, cl_int *)) \
    X(cl_int, clReleaseContext, (cl_context)) \
    X(cl_command_queue, clCreateCommandQueue, (cl_context, cl_device_id, cl_bitfield, cl_int *)) \
    X(cl_int, clReleaseCommandQueue, (cl_command_queue)) \
    X(cl_int, clGetSupportedImageFormats, (cl_context, cl_bitfield, cl_uint, cl_uint, \
        cl_image_format *, cl_uint *)) \
    X(cl_mem, clCreateBuffer, (cl_context, cl_bitfield, size_t, void *, cl_int *)) \
    X(cl_mem, clCreateSubBuffer, (cl_mem, cl_bitfield, cl_uint, const void *, cl_int *)) \
    X(cl_mem, clCreateImage, (cl_context, cl_bitfield, const cl_image_format *, \
        const cl_image_desc *, void *, cl_int *)) \
    X(cl_int, clGetImageInfo, (cl_mem, cl_uint, CL_INFO)) \
    X(cl_int, clReleaseMemObject, (cl_mem)) \
    X(cl_sampler, clCreateSampler, (cl_context, cl_uint, cl_uint, cl_uint, cl_int *)) \
    X(cl_int, clReleaseSampler, (cl_sampler)) \
    X(cl_program, clCreateProgramWithSource, (cl_context, cl_uint, const char **, const size_t *, \
        cl_int *)) \
    X(cl_program, clCreateProgramWithBinary, (cl_context, cl_uint, const cl_device_id *, \
        const size_t *, const unsigned char **, cl_int *, cl_int *)) \
    X(cl_int, clBuildProgram, (cl_program, cl_uint, const cl_device_id *, const char *, \
        void (*)(cl_program, void *), void *)) \
    X(cl_int, clGetProgramInfo, (cl_program, cl_uint, CL_INFO)) \
    X(cl_int, clGetProgramBuildInfo, (cl_program, cl_device_id, cl_uint, CL_INFO)) \
    X(cl_int, clReleaseProgram, (cl_program)) \
    X(cl_kernel, clCreateKernel, (cl_program, const char *, cl_int *)) \
    X(cl_int, clGetKernelInfo, (cl_kernel, cl_uint, CL_INFO)) \
    X(cl_int, clGetKernelWorkGroupInfo, (cl_kernel, cl_device_id, cl_uint, CL_INFO)) \
    X(cl_int, clSetKernelArg, (cl_kernel, cl_uint, size_t, const void *)) \
    X(cl_int, clReleaseKernel, (cl_kernel)) \
    X(cl_int, clEnqueueNDRangeKernel, (cl_command_queue, cl_kernel, cl_uint, const size_t *, \
        const size_t *, const size_t *, CL_EVENTS)) \
    X(cl_int, clEnqueueFillBuffer, (cl_command_queue, cl_mem, const void *, size_t, size_t, \
        size_t, CL_EVENTS)) \
    X(cl_int, clEnqueueReadBuffer, (cl_command_queue, cl_mem, cl_uint, size_t, size_t, void *, \
        CL_EVENTS)) \
    X(cl_int, clEnqueueWriteBuffer, (cl_command_queue, cl_mem, cl_uint, size_t, size_t, \
        const void *, CL_EVENTS)) \
    X(cl_int, clEnqueueReadImage, (cl_command_queue, cl_mem, cl_uint, const size_t *, \
        const size_t *, size_t, size_t, void *, CL_EVENTS)) \
    X(cl_int, clEnqueueWriteImage, (cl_command_queue, cl_mem, cl_uint, const size_t *, \
        const size_t *, size_t, size_t, const void *, CL_EVENTS)) \
    X(void *, clEnqueueMapBuffer, (cl_command_queue, cl_mem, cl_uint, cl_bitfield, size_t, size_t, \
        CL_EVENTS, cl_int *)) \
    X(cl_int, clEnqueueUnmapMemObject, (cl_command_queue, cl_mem, void *, CL_EVENTS)) \
    X(cl_int, clFinish, (cl_command_queue)) \
    X(cl_int, clGetEventInfo, (cl_event, cl_uint, CL_INFO)) \
    X(cl_int, clGetEventProfilingInfo, (cl_event, cl_uint, CL_INFO)) \
    X(cl_int, clReleaseEvent, (cl_event))

#define OPENCL_OPTIONAL_FUNCTIONS(X) \
    X(void *, clGetExtensionFunctionAddressForPlatform, (cl_platform_id, const char *)) \
    X(cl_mem, clCreateBufferWithProperties, (cl_context, const cl_ulong *, cl_bitfield, size_t, \
        void *, cl_int *)) \
    X(cl_int, clGetKernelSubGroupInfo, (cl_kernel, cl_device_id, cl_uint, size_t, const void *, \
        CL_INFO)) \
    X(cl_program, clCreateProgramWithIL, (cl_context, const void *, size_t, cl_int *))
// clang-format on
