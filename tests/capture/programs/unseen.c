// OpenCL work, and failures, that a launch's own return code does not show. The argument is one of:
//
//   recorded   launches through cl_khr_command_buffer, and exits 77 if the driver lacks that
//   unsent     records such a launch, and never enqueues it
//   ask, wait, release   launches, and then does that with the event
//   tune       a launch is refused, another kernel runs, and then the first one does
//   exit       launches, and has the driver call exit(0) inside a build on another thread
#include <CL/cl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

static cl_program program_of(const char *source) {
    return clCreateProgramWithSource(context, 1, &source, NULL, NULL);
}

static cl_kernel kernel_of(const char *source, const char *name) {
    cl_program program = program_of(source);
    clBuildProgram(program, 1, &device, "", NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 64, NULL, NULL);
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    return kernel;
}

static cl_event launch(cl_kernel kernel, size_t size) {
    cl_event event = NULL;
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, &size, 0, NULL, &event);
    clFinish(queue);
    return event;
}

// The extension is provisional, and its types differ between releases of the headers.
#define EXTENSION(result, name, ...)                                                               \
    ((result (*)(__VA_ARGS__))clGetExtensionFunctionAddressForPlatform(platform, #name))

static void record(cl_kernel kernel, int enqueue) {
    char extensions[8192] = "";
    clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, sizeof extensions, extensions, NULL);
    if (!strstr(extensions, "cl_khr_command_buffer"))
        exit(77);
    void *commands = EXTENSION(void *, clCreateCommandBufferKHR, cl_uint, void *, void *,
                               void *)(1, &queue, NULL, NULL);
    EXTENSION(cl_int, clCommandNDRangeKernelKHR, void *, void *, void *, cl_kernel, cl_uint, void *,
              void *, void *, cl_uint, void *, void *, void *)
    (commands, NULL, NULL, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL, NULL);
    EXTENSION(cl_int, clFinalizeCommandBufferKHR, void *)(commands);
    if (enqueue)
        EXTENSION(cl_int, clEnqueueCommandBufferKHR, cl_uint, void *, void *, cl_uint, void *,
                  void *)(0, NULL, commands, 0, NULL, NULL);
    clFinish(queue);
}

static void leave(cl_program program, void *data) {
    exit(0);
}

static void *build_and_leave(void *data) {
    clBuildProgram(program_of("kernel void last() {}"), 1, &device, "", leave, NULL);
    return NULL;
}

int main(int count, char **words) {
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_kernel kernel = kernel_of("kernel void fill(global int *o) { *o = 1; }", "fill");
    puts("ran on GPU");
#define IS(word) !strcmp(words[1], word)
    if (IS("recorded") || IS("unsent")) {
        record(kernel, IS("recorded"));
        return 0;
    }
    cl_event event = launch(kernel, 1);
    if (IS("ask"))
        clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, 4, &(cl_int){0}, NULL);
    if (IS("wait"))
        clWaitForEvents(1, &event);
    if (IS("release"))
        clReleaseEvent(event);
    if (IS("tune")) {
        cl_kernel other = kernel_of("kernel void other(global int *o) { *o = 2; }", "other");
        launch(kernel, 1 << 20);
        launch(other, 1);
        launch(kernel, 1);
    }
    if (IS("exit")) {
        pthread_t thread;
        pthread_create(&thread, NULL, build_and_leave, NULL);
        pthread_join(thread, NULL);
    }
    return 0;
}
