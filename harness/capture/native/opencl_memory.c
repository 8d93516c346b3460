// Describes and reads the buffers and images of a recorded launch. The caller has called `enter`.
#include "opencl_data.h"

#define UNREADABLE "the driver would not give back its memory"

enum {
    TYPE,
    ORDER,
    DATA_TYPE,
    WIDTH,
    HEIGHT,
    DEPTH,
    LAYERS,
    TEXEL,
    ROW_PITCH
};

#define ASK(get, memory, name, value) cl->get(memory, name, sizeof value, &value, NULL)

static const char *describe_buffer(const Opencl *cl, cl_mem buffer, Region *region, Shape *shape) {
    cl_mem whole = NULL;
    size_t offset = 0, size = 0;
    cl_bitfield flags = 0;
    if (ASK(clGetMemObjectInfo, buffer, CL_MEM_ASSOCIATED_MEMOBJECT, whole) ||
        ASK(clGetMemObjectInfo, buffer, CL_MEM_OFFSET, offset) ||
        ASK(clGetMemObjectInfo, buffer, CL_MEM_SIZE, size))
        return UNREADABLE;
    if (!whole)
        whole = buffer;
    if (ASK(clGetMemObjectInfo, whole, CL_MEM_FLAGS, flags))
        return UNREADABLE;
    region->owner = HANDLE(whole);
    region->start = offset;
    region->end = (uint64_t)offset + size;
    shape->hidden_from_host = flags & (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS);
    return NULL;
}

// A side that this type of image lacks is 1, and its layers are 0.
static bool measure_image(const Opencl *cl, cl_mem memory, uint64_t *image) {
    static const cl_uint names[] = {CL_IMAGE_WIDTH,      CL_IMAGE_HEIGHT,       CL_IMAGE_DEPTH,
                                    CL_IMAGE_ARRAY_SIZE, CL_IMAGE_ELEMENT_SIZE, CL_IMAGE_ROW_PITCH};
    cl_image_format format;
    if (ASK(clGetImageInfo, memory, CL_IMAGE_FORMAT, format))
        return false;
    image[ORDER] = format.image_channel_order;
    image[DATA_TYPE] = format.image_channel_data_type;
    for (size_t i = 0; i < COUNT(names); i++) {
        size_t number = 0;
        if (ASK(clGetImageInfo, memory, names[i], number))
            return false;
        image[WIDTH + i] = number;
    }
    uint64_t type = image[TYPE];
    if (type != CL_MEM_OBJECT_IMAGE3D)
        image[DEPTH] = 1;
    if (type != CL_MEM_OBJECT_IMAGE3D && type != CL_MEM_OBJECT_IMAGE2D &&
        type != CL_MEM_OBJECT_IMAGE2D_ARRAY)
        image[HEIGHT] = 1;
    if (type != CL_MEM_OBJECT_IMAGE1D_ARRAY && type != CL_MEM_OBJECT_IMAGE2D_ARRAY)
        image[LAYERS] = 0;
    return image[WIDTH] && image[HEIGHT] && image[TEXEL];
}

static const char *describe_image(const Opencl *cl, cl_mem memory, Region *region, Shape *shape) {
    uint64_t *image = shape->image;
    if (!measure_image(cl, memory, image))
        return UNREADABLE;
    uint64_t row = image[WIDTH] * image[TEXEL];
    // Drivers differ in which of these names the buffer.
    cl_mem beneath = NULL;
    if (ASK(clGetImageInfo, memory, CL_IMAGE_BUFFER, beneath) || !beneath)
        ASK(clGetMemObjectInfo, memory, CL_MEM_ASSOCIATED_MEMOBJECT, beneath);
    if (!beneath) {
        image[ROW_PITCH] = 0;
        region->owner = HANDLE(memory);
        region->end = row * image[HEIGHT] * (image[LAYERS] ? image[LAYERS] : image[DEPTH]);
        return NULL;
    }
    cl_uint type = 0;
    ASK(clGetMemObjectInfo, beneath, CL_MEM_TYPE, type);
    if (type != CL_MEM_OBJECT_BUFFER || image[LAYERS] || image[DEPTH] > 1)
        return "it has an image over another image, or a layered one over a buffer";
    if (image[HEIGHT] == 1 || image[ROW_PITCH] < row)
        image[ROW_PITCH] = row;
    const char *trouble = describe_buffer(cl, beneath, region, shape);
    uint64_t end = region->start + image[ROW_PITCH] * image[HEIGHT];
    if (end < region->end)
        region->end = end;
    return trouble;
}

const char *describe_memory(const Opencl *cl, cl_mem memory, Region *region, Shape *shape) {
    cl_uint type = 0;
    cl_bitfield flags = 0;
    if (ASK(clGetMemObjectInfo, memory, CL_MEM_TYPE, type) ||
        ASK(clGetMemObjectInfo, memory, CL_MEM_FLAGS, flags))
        return UNREADABLE;
    region->writable = !(flags & CL_MEM_READ_ONLY);
    if (type == CL_MEM_OBJECT_BUFFER)
        return describe_buffer(cl, memory, region, shape);
    shape->image[TYPE] = type;
    shape->hidden_from_host = flags & (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS);
    return describe_image(cl, memory, region, shape);
}

typedef struct {
    const Opencl *cl;
    cl_command_queue queue;
    cl_mem from;
    // Only for memory that the host may not read.
    cl_mem staging;
    void *data;
} Reader;

// The queue may run out of order, so the copy must be over first.
static cl_int read_staged(const Reader *reader, cl_int copied, size_t size) {
    const Opencl *cl = reader->cl;
    if (copied || cl->clFinish(reader->queue))
        return CL_INVALID_OPERATION;
    return cl->clEnqueueReadBuffer(reader->queue, reader->staging, CL_TRUE, 0, size, reader->data,
                                   0, NULL, NULL);
}

static cl_int read_range(const Reader *reader, size_t offset, size_t size) {
    const Opencl *cl = reader->cl;
    if (!reader->staging)
        return cl->clEnqueueReadBuffer(reader->queue, reader->from, CL_TRUE, offset, size,
                                       reader->data, 0, NULL, NULL);
    cl_int copied = cl->clEnqueueCopyBuffer(reader->queue, reader->from, reader->staging, offset, 0,
                                            size, 0, NULL, NULL);
    return read_staged(reader, copied, size);
}

static cl_int read_box(const Reader *reader, const size_t *origin, const size_t *box, size_t size) {
    const Opencl *cl = reader->cl;
    if (!reader->staging)
        return cl->clEnqueueReadImage(reader->queue, reader->from, CL_TRUE, origin, box, 0, 0,
                                      reader->data, 0, NULL, NULL);
    cl_int copied = cl->clEnqueueCopyImageToBuffer(reader->queue, reader->from, reader->staging,
                                                   origin, box, 0, 0, NULL, NULL);
    return read_staged(reader, copied, size);
}

static bool read_buffer(const Reader *reader, const Region *memory, Blob *blob) {
    for (uint64_t at = memory->start; at < memory->end && !blob->trouble;) {
        size_t size = (size_t)(read_end(memory, at) - at);
        if (read_range(reader, (size_t)at, size))
            return false;
        blob_add(blob, reader->data, size, at);
        at += size;
    }
    return true;
}

static bool read_image(const Reader *reader, const uint64_t *image, Blob *blob) {
    size_t width = (size_t)image[WIDTH], row = width * (size_t)image[TEXEL];
    uint64_t height = image[HEIGHT], slices = image[LAYERS] ? image[LAYERS] : image[DEPTH];
    if (image[TYPE] == CL_MEM_OBJECT_IMAGE1D_ARRAY) {
        height = slices;
        slices = 1;
    }
    size_t most_rows = READ_AT_ONCE / row;
    for (size_t z = 0; most_rows && z < slices; z++) {
        for (size_t y = 0; y < height && !blob->trouble; y += most_rows) {
            size_t rows = height - y < most_rows ? (size_t)height - y : most_rows;
            if (read_box(reader, (size_t[]){0, y, z}, (size_t[]){width, rows, 1}, rows * row))
                return false;
            blob_add(blob, reader->data, rows * row, (z * height + y) * row);
        }
    }
    return most_rows;
}

const char *read_memory(const Opencl *cl, cl_command_queue queue, const Region *memory,
                        const Shape *shape, Blob *blob) {
    uint64_t size = memory->end - memory->start;
    size_t room = size < READ_AT_ONCE ? (size_t)size : READ_AT_ONCE;
    Reader reader = {cl, queue, (cl_mem)(uintptr_t)memory->owner, NULL, malloc(room)};
    if (!reader.data)
        return NO_MEMORY;
    cl_context context = NULL;
    if (shape->hidden_from_host && !ASK(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT, context))
        reader.staging = cl->clCreateBuffer(context, CL_MEM_READ_WRITE, room, NULL, NULL);
    bool done;
    if (shape->image[TYPE] && !shape->image[ROW_PITCH])
        done = read_image(&reader, shape->image, blob);
    else
        done = read_buffer(&reader, memory, blob);
    if (reader.staging)
        cl->clReleaseMemObject(reader.staging);
    free(reader.data);
    return done ? NULL : UNREADABLE;
}
