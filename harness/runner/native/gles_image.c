// Textures and samplers of OpenGL ES, and the copies to and from them.
#include "gles.h"
#include "gles_texels.h"

static size_t channels_of(GLenum layout) {
    if (layout == GL_RED || layout == GL_RED_INTEGER)
        return 1;
    if (layout == GL_RG || layout == GL_RG_INTEGER)
        return 2;
    if (layout == GL_RGBA || layout == GL_RGBA_INTEGER)
        return 4;
    refuse("\"layout\" is %u, which is not of 1, 2 or 4 channels", layout);
}

void gles_image(Record request) {
    const uint64_t *extent = get_triple(request, "extent", INT32_MAX);
    GlObject *image = gles_object(request, IMAGE);
    GLenum target = image->target = get_u32(request, "target", REQUIRED);
    image->format = get_u32(request, "format", REQUIRED);
    image->layout = get_u32(request, "layout", REQUIRED);
    image->type = get_u32(request, "type", REQUIRED);
    if (!width_of(image->type))
        refuse("\"type\" is %u, which is not that of a plain number", image->type);
    image->base.texel = (uint32_t)(channels_of(image->layout) * width_of(image->type));
    memcpy(image->base.bounds, extent, sizeof image->base.bounds);
    if (target == GL_TEXTURE_2D_ARRAY)
        image->base.bounds[2] = at_most(get_u64(request, "layers", REQUIRED), INT32_MAX, "layers");
    extent = image->base.bounds;
    if (target == GL_TEXTURE_2D && extent[2] != 1)
        refuse("a 2D image has a depth of 1");
    GL(glGenTextures, 1, &image->name);
    GL(glBindTexture, target, image->name);
    GLsizei width = (GLsizei)extent[0], height = (GLsizei)extent[1], depth = (GLsizei)extent[2];
    if (target == GL_TEXTURE_2D)
        GL(glTexStorage2D, target, 1, image->format, width, height);
    else
        GL(glTexStorage3D, target, 1, image->format, width, height, depth);
    // Under the default filter a texture of floats or integers is incomplete, and reads as zeros.
    GL(glTexParameteri, target, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
    GL(glTexParameteri, target, GL_TEXTURE_MAG_FILTER, GL_NEAREST);
    GL(glTexParameteri, target, GL_TEXTURE_WRAP_S, GL_CLAMP_TO_EDGE);
    GL(glTexParameteri, target, GL_TEXTURE_WRAP_T, GL_CLAMP_TO_EDGE);
    GL(glTexParameteri, target, GL_TEXTURE_WRAP_R, GL_CLAMP_TO_EDGE);
}

void gles_sampler(Record request) {
    GLint address = (GLint)get_u32(request, "address", REQUIRED);
    GLint filter = (GLint)get_u32(request, "filter", REQUIRED);
    GlObject *sampler = gles_object(request, SAMPLER);
    GL(glGenSamplers, 1, &sampler->name);
    GL(glSamplerParameteri, sampler->name, GL_TEXTURE_MIN_FILTER, filter);
    GL(glSamplerParameteri, sampler->name, GL_TEXTURE_MAG_FILTER, filter);
    GL(glSamplerParameteri, sampler->name, GL_TEXTURE_WRAP_S, address);
    GL(glSamplerParameteri, sampler->name, GL_TEXTURE_WRAP_T, address);
    GL(glSamplerParameteri, sampler->name, GL_TEXTURE_WRAP_R, address);
}

void gles_write_image(Record request, const GlObject *image) {
    Box box = get_box(request, &image->base);
    // Drivers copy images texel by texel, and may count on their alignment.
    void *texels = scratch_copy(get_texels(request, box));
    GLint x = (GLint)box.origin[0], y = (GLint)box.origin[1], z = (GLint)box.origin[2];
    GLsizei width = (GLsizei)box.region[0], height = (GLsizei)box.region[1];
    GL(glBindTexture, image->target, image->name);
    if (image->target == GL_TEXTURE_2D)
        GL(glTexSubImage2D, image->target, 0, x, y, width, height, image->layout, image->type,
           texels);
    else
        GL(glTexSubImage3D, image->target, 0, x, y, z, width, height, (GLsizei)box.region[2],
           image->layout, image->type, texels);
    gles_finish();
}

// Only a framebuffer can be read in OpenGL ES, so each slice is attached to one in turn.
static void attach(const GlObject *image, GLint z) {
    if (image->target == GL_TEXTURE_2D)
        GL(glFramebufferTexture2D, GL_READ_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, image->target,
           image->name, 0);
    else
        GL(glFramebufferTextureLayer, GL_READ_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, image->name, 0, z);
    GLenum status = GL_TRY(glCheckFramebufferStatus, GL_READ_FRAMEBUFFER);
    gles_check("glCheckFramebufferStatus");
    if (status != GL_FRAMEBUFFER_COMPLETE)
        fail("glCheckFramebufferStatus", status);
}

// glReadPixels offers one packing of the driver's choice, and one of four wide channels.
static Packing readable_packing(const GlObject *image) {
    GLint layout = 0, type = 0;
    GL(glGetIntegerv, GL_IMPLEMENTATION_COLOR_READ_FORMAT, &layout);
    GL(glGetIntegerv, GL_IMPLEMENTATION_COLOR_READ_TYPE, &type);
    if ((GLenum)layout == image->layout && (GLenum)type == image->type)
        return (Packing){image->layout, image->type};
    bool is_float = image->layout == GL_RED || image->layout == GL_RG || image->layout == GL_RGBA;
    return wide_packing(image->type, !is_float);
}

static void delete_framebuffer(void *name) {
    GL_TRY(glDeleteFramebuffers, 1, name);
}

void gles_read_image(Record request, const GlObject *image) {
    Box box = get_box(request, &image->base);
    uint8_t *data = gles_marked(box.size);
    put_last("data", 'b', (Bytes){data, box.size});
    GLuint *framebuffer = defer(delete_framebuffer, sizeof *framebuffer);
    GL(glGenFramebuffers, 1, framebuffer);
    GL(glBindFramebuffer, GL_READ_FRAMEBUFFER, *framebuffer);
    attach(image, (GLint)box.origin[2]);
    Packing packing = readable_packing(image);
    bool is_wide = packing.layout != image->layout || packing.type != image->type;
    size_t texels = (size_t)(box.region[0] * box.region[1]);
    uint8_t *wide = is_wide ? gles_marked(texels * 4 * width_of(packing.type)) : NULL;
    for (size_t z = 0; z < box.region[2]; z++) {
        uint8_t *slice = data + z * texels * image->base.texel;
        if (z)
            attach(image, (GLint)(box.origin[2] + z));
        GL(glReadPixels, (GLint)box.origin[0], (GLint)box.origin[1], (GLsizei)box.region[0],
           (GLsizei)box.region[1], packing.layout, packing.type, is_wide ? wide : slice);
        if (is_wide)
            narrow(packing, wide, channels_of(image->layout), image->type, slice, texels);
    }
    gles_finish();
}
