// OpenCL buffers, images and samplers, and the copies to and from them.
#include "opencl.h"

#define MARKED (1 << 16)
#define MARK_STEP 4096
#define MARK_SIZE 16

// Enqueues one command and waits for it.
#define RUN(name, ...)                                                                             \
    do {                                                                                           \
        Commands *commands = opencl_commands(cl.queue, 1);                                         \
        CL(name, cl.queue, __VA_ARGS__, 0, NULL, opencl_next_event(commands));                     \
        opencl_finish(commands);                                                                   \
        opencl_check_events(commands, #name);                                                      \
    } while (0)

void opencl_formats(Record request) {
    cl_bitfield flags = get_bits(request, "flags", REQUIRED);
    cl_uint type = get_u32(request, "type", REQUIRED), count = 0;
    CL(clGetSupportedImageFormats, cl.context, flags, type, 0, NULL, &count);
    cl_image_format *formats = scratch(count, sizeof *formats);
    if (count)
        CL(clGetSupportedImageFormats, cl.context, flags, type, count, formats, NULL);
    uint64_t *pairs = scratch(count, 2 * sizeof *pairs);
    for (size_t i = 0; i < count; i++) {
        pairs[2 * i] = formats[i].image_channel_order;
        pairs[2 * i + 1] = formats[i].image_channel_data_type;
    }
    put_numbers("formats", pairs, 2 * (size_t)count);
}

void opencl_buffer(Record request) {
    size_t size = get_size(request, "size", REQUIRED);
    cl_bitfield flags = get_bits(request, "flags", REQUIRED);
    Numbers pairs = get_numbers(request, "properties", OPTIONAL);
    if (pairs.count % 2)
        refuse("\"properties\" must be pairs");
    ClObject *buffer = opencl_object(request, BUFFER);
    buffer->base.size = size;
    if (!pairs.count) {
        CL_CREATE(buffer->memory, clCreateBuffer, cl.context, flags, size, NULL);
        return;
    }
    if (!cl.clCreateBufferWithProperties)
        fail("clCreateBufferWithProperties", CL_INVALID_OPERATION);
    cl_ulong *properties = scratch(pairs.count + 1, sizeof *properties);
    for (size_t i = 0; i < pairs.count; i++)
        properties[i] = pairs.at[i];
    CL_CREATE(buffer->memory, clCreateBufferWithProperties, cl.context, properties, flags, size,
              NULL);
}

void opencl_view(Record request) {
    ClObject *buffer = object_get(request, "buffer", BUFFER | VIEW);
    cl_buffer_region region = {get_size(request, "offset", REQUIRED),
                               get_size(request, "size", REQUIRED)};
    check_range(&buffer->base, region.origin, region.size);
    ClObject *view = opencl_object(request, VIEW);
    view->base.size = region.size;
    object_hold(&view->base, &buffer->base);
    CL_CREATE(view->memory, clCreateSubBuffer, buffer->memory, 0, CL_BUFFER_CREATE_TYPE_REGION,
              &region);
}

static void set_bounds(uint64_t *bounds, const cl_image_desc *shape) {
    cl_uint type = shape->image_type;
    bool has_height = type == CL_MEM_OBJECT_IMAGE2D || type == CL_MEM_OBJECT_IMAGE2D_ARRAY ||
                      type == CL_MEM_OBJECT_IMAGE3D;
    bounds[0] = shape->image_width;
    bounds[1] = has_height ? shape->image_height : 1;
    bounds[2] = type == CL_MEM_OBJECT_IMAGE3D ? shape->image_depth : 1;
    if (type == CL_MEM_OBJECT_IMAGE1D_ARRAY)
        bounds[1] = shape->image_array_size;
    if (type == CL_MEM_OBJECT_IMAGE2D_ARRAY)
        bounds[2] = shape->image_array_size;
}

void opencl_image(Record request) {
    const uint64_t *extent = get_triple(request, "extent", SIZE_MAX >> 1);
    ClObject *buffer =
        get_flag(request, "buffer") ? object_get(request, "buffer", BUFFER | VIEW) : NULL;
    cl_image_format format = {get_u32(request, "order", REQUIRED),
                              get_u32(request, "data_type", REQUIRED)};
    cl_image_desc shape = {
        .image_type = get_u32(request, "type", REQUIRED),
        .image_width = (size_t)extent[0],
        .image_height = (size_t)extent[1],
        .image_depth = (size_t)extent[2],
        .image_array_size = get_size(request, "layers", OPTIONAL),
        .image_row_pitch = get_size(request, "row_pitch", OPTIONAL),
        .buffer = buffer ? buffer->memory : NULL,
    };
    cl_bitfield flags = get_bits(request, "flags", REQUIRED);
    ClObject *image = opencl_object(request, IMAGE);
    image->base.texel = get_u32(request, "texel", REQUIRED);
    set_bounds(image->base.bounds, &shape);
    if (buffer)
        object_hold(&image->base, &buffer->base);
    CL_CREATE(image->memory, clCreateImage, cl.context, flags, &format, &shape, NULL);
    // The driver copies by its own texel size, so a smaller one would overrun the frame.
    size_t texel = 0;
    CL(clGetImageInfo, image->memory, CL_IMAGE_ELEMENT_SIZE, sizeof texel, &texel, NULL);
    if (texel != image->base.texel)
        refuse("\"texel\" is %u, and the format has %zu bytes", image->base.texel, texel);
}

void opencl_sampler(Record request) {
    cl_uint normalized = get_u32(request, "normalized", REQUIRED);
    cl_uint address = get_u32(request, "address", REQUIRED);
    cl_uint filter = get_u32(request, "filter", REQUIRED);
    ClObject *sampler = opencl_object(request, SAMPLER);
    CL_CREATE(sampler->sampler, clCreateSampler, cl.context, normalized, address, filter);
}

void opencl_fill(Record request) {
    ClObject *buffer = object_get(request, "id", BUFFER | VIEW);
    Fill fill = get_fill(request, &buffer->base);
    if (fill.size)
        RUN(clEnqueueFillBuffer, buffer->memory, &fill.pattern, 4, (size_t)fill.offset,
            (size_t)fill.size);
}

static void *map(cl_mem memory, cl_bitfield access, size_t offset, size_t size) {
    void *mapping;
    Commands *commands = opencl_commands(cl.queue, 1);
    CL_CREATE(mapping, clEnqueueMapBuffer, cl.queue, memory, CL_TRUE, access, offset, size, 0, NULL,
              opencl_next_event(commands));
    commands->finished = true;
    opencl_check_events(commands, "clEnqueueMapBuffer");
    return mapping;
}

#define AS_SIZES(triple) ((size_t[]){(size_t)(triple)[0], (size_t)(triple)[1], (size_t)(triple)[2]})

static void write_buffer(Record request, ClObject *buffer) {
    size_t offset = get_size(request, "offset", OPTIONAL);
    Bytes data = get_bytes(request, "data", REQUIRED);
    bool mapped = get_flag(request, "mapped");
    check_range(&buffer->base, offset, data.size);
    if (data.size && mapped) {
        void *mapping = map(buffer->memory, CL_MAP_WRITE, offset, data.size);
        memcpy(mapping, data.data, data.size);
        RUN(clEnqueueUnmapMemObject, buffer->memory, mapping);
    } else if (data.size) {
        RUN(clEnqueueWriteBuffer, buffer->memory, CL_TRUE, offset, data.size, data.data);
    }
}

void opencl_write(Record request) {
    ClObject *object = object_get(request, "id", BUFFER | VIEW | IMAGE);
    if (object->base.kind != IMAGE) {
        write_buffer(request, object);
        return;
    }
    Box box = get_box(request, &object->base);
    // Drivers copy images texel by texel, and may count on their alignment.
    void *texels = scratch_copy(get_texels(request, box));
    RUN(clEnqueueWriteImage, object->memory, CL_TRUE, AS_SIZES(box.origin), AS_SIZES(box.region), 0,
        0, texels);
}

// Fresh memory for the driver to read into, in which a copy that did nothing shows. Marking all of
// a large read would count against the measured speed of downloads, so past its start only the end
// of every few KiB is marked. That shows a copy that was cut short or left a gap.
static void *reply_data(size_t size) {
    void *data = scratch((size_t)at_most(size, MAX_FRAME, "size"), 1);
    memset(data, UNREAD, size < MARKED ? size : MARKED);
    for (size_t end = size; end > MARKED; end -= MARK_STEP)
        memset((char *)data + end - MARK_SIZE, UNREAD, MARK_SIZE);
    put_last("data", 'b', (Bytes){data, size});
    return data;
}

static void read_buffer(Record request, ClObject *buffer) {
    size_t offset = get_size(request, "offset", OPTIONAL),
           size = get_size(request, "size", REQUIRED);
    bool mapped = get_flag(request, "mapped");
    check_range(&buffer->base, offset, size);
    void *data = reply_data(size);
    if (size && mapped) {
        void *mapping = map(buffer->memory, CL_MAP_READ, offset, size);
        memcpy(data, mapping, size);
        RUN(clEnqueueUnmapMemObject, buffer->memory, mapping);
    } else if (size) {
        RUN(clEnqueueReadBuffer, buffer->memory, CL_TRUE, offset, size, data);
    }
}

void opencl_read(Record request) {
    ClObject *object = object_get(request, "id", BUFFER | VIEW | IMAGE);
    if (object->base.kind != IMAGE) {
        read_buffer(request, object);
        return;
    }
    Box box = get_box(request, &object->base);
    void *texels = reply_data(box.size);
    RUN(clEnqueueReadImage, object->memory, CL_TRUE, AS_SIZES(box.origin), AS_SIZES(box.region), 0,
        0, texels);
}
