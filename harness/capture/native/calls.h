// The calls that are watched, as X(result, name, parameters). Tests hold them to the Khronos
// headers. None takes a float, so 32-bit Android's hard-float convention changes nothing.
#pragma once

#define INFO size_t, void *, size_t *
#define EVENTS cl_uint, const cl_event *, cl_event *
#define BUILT void (*)(cl_program, void *)
#define NOTIFY void (*)(const char *, const void *, size_t, void *)
#define ALLOCATOR const VkAllocationCallbacks *

typedef void (*Procedure)(void);
// For a call without parameters, which the macros cannot spell. It is a register that nothing
// reads.
typedef int Nothing;

// clang-format off
// Of a plain call, only the name and the result are journalled.
#define OPENCL_PLAIN(X) \
    X(cl_int, clGetPlatformIDs, (cl_uint, cl_platform_id *, cl_uint *)) \
    X(cl_int, clFlush, (cl_command_queue)) \
    X(cl_int, clEnqueueFillBuffer, (cl_command_queue, cl_mem, const void *, size_t, size_t, \
        size_t, EVENTS)) \
    X(cl_int, clEnqueueCopyBuffer, (cl_command_queue, cl_mem, cl_mem, size_t, size_t, size_t, \
        EVENTS)) \
    X(cl_int, clEnqueueWriteBuffer, (cl_command_queue, cl_mem, cl_uint, size_t, size_t, \
        const void *, EVENTS)) \
    X(cl_int, clEnqueueWriteImage, (cl_command_queue, cl_mem, cl_uint, const size_t *, \
        const size_t *, size_t, size_t, const void *, EVENTS))

#define OPENCL_READS(X) \
    X(cl_int, clEnqueueReadBuffer, (cl_command_queue, cl_mem, cl_uint, size_t, size_t, void *, \
        EVENTS)) \
    X(cl_int, clEnqueueReadImage, (cl_command_queue, cl_mem, cl_uint, const size_t *, \
        const size_t *, size_t, size_t, void *, EVENTS))

#define OPENCL_DESCRIBED(X) \
    X(cl_context, clCreateContext, (const cl_context_properties *, cl_uint, const cl_device_id *, \
        NOTIFY, void *, cl_int *)) \
    X(cl_context, clCreateContextFromType, (const cl_context_properties *, cl_bitfield, NOTIFY, \
        void *, cl_int *)) \
    X(cl_command_queue, clCreateCommandQueue, (cl_context, cl_device_id, cl_bitfield, cl_int *)) \
    X(cl_command_queue, clCreateCommandQueueWithProperties, (cl_context, cl_device_id, \
        const cl_ulong *, cl_int *)) \
    X(cl_program, clCreateProgramWithSource, (cl_context, cl_uint, const char **, const size_t *, \
        cl_int *)) \
    X(cl_program, clCreateProgramWithIL, (cl_context, const void *, size_t, cl_int *)) \
    X(cl_program, clCreateProgramWithBinary, (cl_context, cl_uint, const cl_device_id *, \
        const size_t *, const unsigned char **, cl_int *, cl_int *)) \
    X(cl_int, clBuildProgram, (cl_program, cl_uint, const cl_device_id *, const char *, BUILT, \
        void *)) \
    X(cl_int, clCompileProgram, (cl_program, cl_uint, const cl_device_id *, const char *, \
        cl_uint, const cl_program *, const char **, BUILT, void *)) \
    X(cl_program, clLinkProgram, (cl_context, cl_uint, const cl_device_id *, const char *, \
        cl_uint, const cl_program *, BUILT, void *, cl_int *)) \
    X(cl_int, clGetProgramBuildInfo, (cl_program, cl_device_id, cl_uint, INFO)) \
    X(cl_kernel, clCreateKernel, (cl_program, const char *, cl_int *)) \
    X(cl_int, clCreateKernelsInProgram, (cl_program, cl_uint, cl_kernel *, cl_uint *)) \
    X(cl_mem, clCreateBuffer, (cl_context, cl_bitfield, size_t, void *, cl_int *)) \
    X(cl_mem, clCreateBufferWithProperties, (cl_context, const cl_ulong *, cl_bitfield, size_t, \
        void *, cl_int *)) \
    X(cl_mem, clCreateImage, (cl_context, cl_bitfield, const cl_image_format *, \
        const cl_image_desc *, void *, cl_int *)) \
    X(cl_mem, clCreateImageWithProperties, (cl_context, const cl_ulong *, cl_bitfield, \
        const cl_image_format *, const cl_image_desc *, void *, cl_int *)) \
    X(cl_mem, clCreateImage2D, (cl_context, cl_bitfield, const cl_image_format *, size_t, size_t, \
        size_t, void *, cl_int *)) \
    X(cl_mem, clCreateImage3D, (cl_context, cl_bitfield, const cl_image_format *, size_t, size_t, \
        size_t, size_t, size_t, void *, cl_int *)) \
    X(void *, clSVMAlloc, (cl_context, cl_bitfield, size_t, cl_uint)) \
    X(void, clSVMFree, (cl_context, void *)) \
    X(cl_int, clRetainMemObject, (cl_mem)) \
    X(cl_int, clReleaseMemObject, (cl_mem)) \
    X(void *, clEnqueueMapBuffer, (cl_command_queue, cl_mem, cl_uint, cl_bitfield, size_t, size_t, \
        EVENTS, cl_int *)) \
    X(cl_int, clFinish, (cl_command_queue)) \
    X(cl_int, clWaitForEvents, (cl_uint, const cl_event *)) \
    X(cl_int, clGetEventInfo, (cl_event, cl_uint, INFO)) \
    X(cl_int, clReleaseEvent, (cl_event)) \
    X(void *, clGetExtensionFunctionAddressForPlatform, (cl_platform_id, const char *)) \
    X(cl_int, clEnqueueTask, (cl_command_queue, cl_kernel, EVENTS)) \
    X(cl_int, clEnqueueNDRangeKernel, (cl_command_queue, cl_kernel, cl_uint, const size_t *, \
        const size_t *, const size_t *, EVENTS))

// cl_khr_command_buffer. Its functions are asked for by name, and its handles are pointers.
#define OPENCL_COMMAND_BUFFERS(X) \
    X(void *, clCreateCommandBufferKHR, (cl_uint, const cl_command_queue *, const void *, \
        cl_int *)) \
    X(cl_int, clCommandNDRangeKernelKHR, (void *, cl_command_queue, const void *, cl_kernel, \
        cl_uint, const size_t *, const size_t *, const size_t *, cl_uint, const cl_uint *, \
        cl_uint *, void *)) \
    X(cl_int, clEnqueueCommandBufferKHR, (cl_uint, cl_command_queue *, void *, EVENTS))

// Watched only to record launches with their data.
#define OPENCL_MEMORY_MAKERS(X) \
    X(cl_mem, clCreateSubBuffer, (cl_mem, cl_bitfield, cl_uint, const void *, cl_int *)) \
    X(cl_mem, clCreateFromGLBuffer, (cl_context, cl_bitfield, cl_uint, cl_int *)) \
    X(cl_mem, clCreateFromGLTexture, (cl_context, cl_bitfield, cl_uint, cl_int, cl_uint, cl_int *))

#define OPENCL_SAMPLER_MAKERS(X) \
    X(cl_sampler, clCreateSampler, (cl_context, cl_uint, cl_uint, cl_uint, cl_int *)) \
    X(cl_sampler, clCreateSamplerWithProperties, (cl_context, const cl_ulong *, cl_int *))

#define OPENCL_DATA(X) OPENCL_MEMORY_MAKERS(X) OPENCL_SAMPLER_MAKERS(X) \
    X(cl_int, clSetKernelArg, (cl_kernel, cl_uint, size_t, const void *)) \
    X(cl_int, clSetKernelArgSVMPointer, (cl_kernel, cl_uint, const void *)) \
    X(cl_int, clSetKernelExecInfo, (cl_kernel, cl_uint, size_t, const void *)) \
    X(cl_kernel, clCloneKernel, (cl_kernel, cl_int *)) \
    X(cl_event, clCreateUserEvent, (cl_context, cl_int *)) \
    X(cl_int, clSetUserEventStatus, (cl_event, cl_int)) \
    X(cl_int, clRetainCommandQueue, (cl_command_queue)) \
    X(cl_int, clReleaseCommandQueue, (cl_command_queue))

// The same, of vendors' extensions.
#define OPENCL_IMPORTS(X) \
    X(cl_mem, clImportMemoryARM, (cl_context, cl_bitfield, const intptr_t *, void *, size_t, \
        cl_int *))
#define OPENCL_VENDOR_DATA(X) OPENCL_IMPORTS(X) \
    X(cl_int, clSetKernelArgMemPointerINTEL, (cl_kernel, cl_uint, const void *))

#define VULKAN_PLAIN(X) \
    X(VkResult, vkEnumerateInstanceExtensionProperties, (const char *, uint32_t *, \
        VkExtensionProperties *)) \
    X(VkResult, vkCreateInstance, (const VkInstanceCreateInfo *, ALLOCATOR, VkInstance *)) \
    X(VkResult, vkEnumeratePhysicalDevices, (VkInstance, uint32_t *, VkPhysicalDevice *)) \
    X(VkResult, vkBindImageMemory, (VkDevice, VkImage, VkDeviceMemory, VkDeviceSize)) \
    X(VkResult, vkMapMemory, (VkDevice, VkDeviceMemory, VkDeviceSize, VkDeviceSize, VkFlags, \
        void **))

// These are plain too, and are also followed to record launches.
#define VULKAN_RESOURCES(X) \
    X(VkResult, vkCreateBuffer, (VkDevice, const VkBufferCreateInfo *, ALLOCATOR, VkBuffer *)) \
    X(VkResult, vkCreateImage, (VkDevice, const VkImageCreateInfo *, ALLOCATOR, VkImage *)) \
    X(VkResult, vkBindBufferMemory, (VkDevice, VkBuffer, VkDeviceMemory, VkDeviceSize))

#define VULKAN_QUEUES(X) \
    X(VkResult, vkBeginCommandBuffer, (VkCommandBuffer, const VkCommandBufferBeginInfo *)) \
    X(void, vkCmdBindPipeline, (VkCommandBuffer, VkPipelineBindPoint, VkPipeline)) \
    X(void, vkCmdDispatch, (VkCommandBuffer, uint32_t, uint32_t, uint32_t)) \
    X(void, vkCmdDispatchBase, (VkCommandBuffer, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, \
        uint32_t)) \
    X(void, vkCmdDispatchIndirect, (VkCommandBuffer, VkBuffer, VkDeviceSize)) \
    X(void, vkCmdExecuteCommands, (VkCommandBuffer, uint32_t, const VkCommandBuffer *)) \
    X(VkResult, vkQueueSubmit, (VkQueue, uint32_t, const VkSubmitInfo *, VkFence)) \
    X(VkResult, vkQueueSubmit2, (VkQueue, uint32_t, const VkSubmitInfo2 *, VkFence)) \
    X(VkResult, vkWaitForFences, (VkDevice, uint32_t, const VkFence *, VkBool32, uint64_t)) \
    X(VkResult, vkGetFenceStatus, (VkDevice, VkFence)) \
    X(VkResult, vkWaitSemaphores, (VkDevice, const struct VkSemaphoreWaitInfo *, uint64_t)) \
    X(VkResult, vkQueueWaitIdle, (VkQueue)) \
    X(VkResult, vkDeviceWaitIdle, (VkDevice))

#define VULKAN_DESCRIBED(X) \
    X(PFN_vkVoidFunction, vkGetInstanceProcAddr, (VkInstance, const char *)) \
    X(PFN_vkVoidFunction, vkGetDeviceProcAddr, (VkDevice, const char *)) \
    X(VkResult, vkEnumerateDeviceExtensionProperties, (VkPhysicalDevice, const char *, uint32_t *, \
        VkExtensionProperties *)) \
    X(void, vkGetPhysicalDeviceMemoryProperties, (VkPhysicalDevice, \
        VkPhysicalDeviceMemoryProperties *)) \
    X(VkResult, vkCreateDevice, (VkPhysicalDevice, const VkDeviceCreateInfo *, ALLOCATOR, \
        VkDevice *)) \
    X(VkResult, vkCreateShaderModule, (VkDevice, const VkShaderModuleCreateInfo *, ALLOCATOR, \
        VkShaderModule *)) \
    X(VkResult, vkCreateDescriptorSetLayout, (VkDevice, const VkDescriptorSetLayoutCreateInfo *, \
        ALLOCATOR, VkDescriptorSetLayout *)) \
    X(VkResult, vkCreatePipelineLayout, (VkDevice, const VkPipelineLayoutCreateInfo *, ALLOCATOR, \
        VkPipelineLayout *)) \
    X(VkResult, vkCreateComputePipelines, (VkDevice, VkPipelineCache, uint32_t, \
        const VkComputePipelineCreateInfo *, ALLOCATOR, VkPipeline *)) \
    X(VkResult, vkAllocateMemory, (VkDevice, const VkMemoryAllocateInfo *, ALLOCATOR, \
        VkDeviceMemory *)) \
    X(void, vkFreeMemory, (VkDevice, VkDeviceMemory, ALLOCATOR))

// The loader does not export it.
#define VULKAN_LABELS(X) \
    X(VkResult, vkSetDebugUtilsObjectNameEXT, (VkDevice, const VkDebugUtilsObjectNameInfoEXT *))

#define EGL_CALLS(X) \
    X(Procedure, eglGetProcAddress, (const char *)) \
    X(EGLBoolean, eglInitialize, (EGLDisplay, EGLint *, EGLint *)) \
    X(EGLContext, eglCreateContext, (EGLDisplay, EGLConfig, EGLContext, const EGLint *)) \
    X(EGLBoolean, eglMakeCurrent, (EGLDisplay, EGLSurface, EGLSurface, EGLContext))

#define GLES_CALLS(X) \
    X(GLenum, glGetError, (Nothing)) \
    X(void, glCompileShader, (GLuint)) \
    X(void, glLinkProgram, (GLuint)) \
    X(void, glProgramBinary, (GLuint, GLenum, const void *, GLsizei)) \
    X(void, glBufferData, (GLenum, GLsizeiptr, const void *, GLenum)) \
    X(void, glTexStorage2D, (GLenum, GLsizei, GLenum, GLsizei, GLsizei)) \
    X(void, glTexStorage3D, (GLenum, GLsizei, GLenum, GLsizei, GLsizei, GLsizei)) \
    X(void, glDeleteBuffers, (GLsizei, const GLuint *)) \
    X(void, glDeleteTextures, (GLsizei, const GLuint *)) \
    X(void, glDispatchCompute, (GLuint, GLuint, GLuint)) \
    X(void, glDispatchComputeIndirect, (GLintptr)) \
    X(void, glFinish, (Nothing)) \
    X(void *, glMapBufferRange, (GLenum, GLintptr, GLsizeiptr, GLbitfield)) \
    X(void, glReadPixels, (GLint, GLint, GLsizei, GLsizei, GLenum, GLenum, void *)) \
    X(void *, glFenceSync, (GLenum, GLbitfield)) \
    X(GLenum, glClientWaitSync, (void *, GLbitfield, GLuint64))

#define OPENCL_CALLS(X) OPENCL_PLAIN(X) OPENCL_READS(X) OPENCL_DESCRIBED(X)
#define VULKAN_CALLS(X) VULKAN_PLAIN(X) VULKAN_RESOURCES(X) VULKAN_QUEUES(X) VULKAN_DESCRIBED(X)
#define STANDARD_CALLS(X) OPENCL_CALLS(X) VULKAN_CALLS(X) EGL_CALLS(X) GLES_CALLS(X)
// clang-format on
