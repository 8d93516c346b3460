// A program that uses OpenCL as its arguments say. With LINKED it links to the driver, and else it
// opens the library that CLIENT_DRIVER names. With PLUGIN it is a library whose `run` does that.
//
//   build SOURCE OPTIONS   kernel NAME   buffer BYTES   free   launch   finish
//   queue                  another queue takes the place of this one
//   wait N                 for the event of the Nth launch, from 0
//   threads SOURCE         eight threads build 25 variants each
//   fork                   a child does the rest, and then the parent
//   close                  closes every descriptor above 2, and opens the file CLIENT_FILE
//   check                  exits 1 if the last call failed
//   say TEXT   exit CODE   abort
//
// With NO_ITEMS its launches are empty.
#include <CL/cl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef LINKED
#define CL(name) name
#else
#define CL(name) ((__typeof__(name) *)look_up(#name))
static void *look_up(const char *name) {
    void *library = dlopen(getenv("CLIENT_DRIVER"), RTLD_LAZY);
    void (*enable)(void) = (void (*)(void))dlsym(library, "enableOpenCL");
    if (!enable)
        return dlsym(library, name);
    enable();
    return ((void *(*)(const char *))dlsym(library, "loadOpenCLPointer"))(name);
}
#endif

static cl_device_id device;
static cl_context context;

static cl_program build(const char *source, const char *options, cl_int *code) {
    // In two pieces, of which the first has a length and no end.
    const char *parts[] = {source, source + 1};
    cl_program program = CL(clCreateProgramWithSource)(context, 2, parts, (size_t[]){1, 0}, NULL);
    *code = CL(clBuildProgram)(program, 1, &device, options, NULL, NULL);
    char log[4096];
    if (*code)
        CL(clGetProgramBuildInfo)(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
    return program;
}

static void *build_variants(void *source) {
    static _Atomic int next;
    for (int i = 0; i < 25; i++) {
        char options[32];
        snprintf(options, sizeof options, "-DN=%d", next++);
        build(source, options, &(cl_int){0});
    }
    return NULL;
}

int run(char **words) {
    cl_platform_id platform;
    cl_int code = 0;
    setvbuf(stdout, NULL, _IONBF, 0);
    if (CL(clGetPlatformIDs)(1, &platform, NULL))
        return 1;
    CL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    context = CL(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = CL(clCreateCommandQueue)(context, device, 0, NULL);
    cl_program program = NULL;
    cl_kernel kernel = NULL;
    cl_mem buffer = NULL;
    cl_event events[8];
    int launches = 0;
#define IS(word) !strcmp(command, word)
    for (const char *command; (command = *words++);) {
        if (IS("build")) {
            program = build(words[0], words[1], &code);
            words += 2;
        } else if (IS("kernel")) {
            kernel = CL(clCreateKernel)(program, *words++, &code);
        } else if (IS("buffer")) {
            buffer = CL(clCreateBuffer)(context, CL_MEM_READ_WRITE, atoll(*words++), NULL, &code);
        } else if (IS("free")) {
            code = CL(clReleaseMemObject)(buffer);
        } else if (IS("launch")) {
            CL(clSetKernelArg)(kernel, 0, sizeof buffer, &buffer);
            size_t items = getenv("NO_ITEMS") ? 0 : 4;
            code = CL(clEnqueueNDRangeKernel)(queue, kernel, 1, NULL, &items, NULL, 0, NULL,
                                              &events[launches++ % 8]);
        } else if (IS("wait")) {
            code = CL(clWaitForEvents)(1, &events[atoi(*words++)]);
        } else if (IS("queue")) {
            queue = CL(clCreateCommandQueue)(context, device, 0, NULL);
        } else if (IS("finish")) {
            code = CL(clFinish)(queue);
        } else if (IS("threads")) {
            pthread_t threads[8];
            for (int i = 0; i < 8; i++)
                pthread_create(&threads[i], NULL, build_variants, *words);
            for (int i = 0; i < 8; i++)
                pthread_join(threads[i], NULL);
            words++;
        } else if (IS("fork") && fork()) {
            wait(NULL);
        } else if (IS("close")) {
            for (int file = 3; file < 256; file++)
                close(file);
            for (int i = 0; i < 8; i++)
                open(getenv("CLIENT_FILE"), O_WRONLY | O_CREAT | O_APPEND, 0600);
        } else if (IS("check") && code) {
            return 1;
        } else if (IS("say")) {
            puts(*words++);
        } else if (IS("exit")) {
            return atoi(*words);
        } else if (IS("abort")) {
            abort();
        }
        printf("%s: %d\n", command, code);
    }
    return 0;
}

#ifndef PLUGIN
int main(int count, char **words) {
    (void)count;
    return run(words + 1);
}
#endif
