// Describes and reads the textures of a recorded launch, and leaves the program's bindings alone.
#include "gles_data.h"
#include "gles_texels.h"

#define UNREADABLE "the driver would not give back one of its textures"
#define ODD_FORMAT "one of its textures is compressed, packed, sRGB or of depth"

// A target, the name of its binding, and the types of its samplers and then its images.
static const struct {
    GLenum target, binding, types[6];
} targets[] = {
    {GL_TEXTURE_2D, 0x8069, {0x8B5E, 0x8DCA, 0x8DD2, 0x904D, 0x9058, 0x9063}},
    {GL_TEXTURE_2D_ARRAY, 0x8C1D, {0x8DC1, 0x8DCF, 0x8DD7, 0x9053, 0x905E, 0x9069}},
    {GL_TEXTURE_3D, 0x806A, {0x8B5F, 0x8DCB, 0x8DD3, 0x904E, 0x9059, 0x9064}},
};

static GLint level_parameter(Context *context, const Binding *binding, GLenum name) {
    GLint value = 0;
    context->glGetTexLevelParameteriv(binding->target, binding->level, name, &value);
    return value;
}

static GLenum channel_type(GLint kind, GLint bits) {
    bool is_unsigned = kind == GL_UNSIGNED_INT || kind == GL_UNSIGNED_NORMALIZED;
    if (kind == GL_FLOAT && (bits == 16 || bits == 32))
        return bits == 16 ? GL_HALF_FLOAT : GL_FLOAT;
    if (kind != GL_INT && !is_unsigned)
        return 0;
    // Each unsigned type follows the signed one.
    if (bits == 8)
        return GL_BYTE + is_unsigned;
    if (bits == 16)
        return GL_SHORT + is_unsigned;
    return bits == 32 ? GL_INT + is_unsigned : 0;
}

static bool is_srgb(GLint format) {
    return (format >= 0x8C40 && format <= 0x8C43) || format == 0x8FBD || format == 0x8FBE;
}

// By its channels, since the format's name may have no size. Three channels are read as four.
static const char *measure(Context *context, Binding *binding) {
    binding->width = level_parameter(context, binding, GL_TEXTURE_WIDTH);
    binding->height = level_parameter(context, binding, GL_TEXTURE_HEIGHT);
    binding->depth = level_parameter(context, binding, GL_TEXTURE_DEPTH);
    if (binding->seen_as == GL_TEXTURE_2D)
        binding->depth = 1;
    if (binding->width <= 0 || binding->height <= 0 || binding->depth <= 0)
        return "one of its textures is empty";
    GLint kind = level_parameter(context, binding, GL_TEXTURE_RED_TYPE);
    GLint bits = level_parameter(context, binding, GL_TEXTURE_RED_SIZE);
    binding->type = channel_type(kind, bits);
    binding->is_integer = kind == GL_INT || kind == GL_UNSIGNED_INT;
    binding->channels = 1;
    for (GLenum channel = 1; channel < 4; channel++) {
        GLint own = level_parameter(context, binding, GL_TEXTURE_RED_SIZE + channel);
        if (own && own != bits)
            return ODD_FORMAT;
        if (own)
            binding->channels = channel == 1 ? 2 : 4;
    }
    if (!binding->type || level_parameter(context, binding, GL_TEXTURE_COMPRESSED) ||
        is_srgb(level_parameter(context, binding, GL_TEXTURE_INTERNAL_FORMAT)))
        return ODD_FORMAT;
    return NULL;
}

static GLint texture_parameter(Context *context, const Binding *binding, GLenum name) {
    GLint value = 0;
    context->glGetTexParameteriv(binding->target, name, &value);
    return value;
}

// A sampler object takes the place of the texture's own settings.
static GLenum sampling(Context *context, const Binding *binding, GLenum name) {
    GLint value = 0;
    GLuint sampler = (GLuint)integer_of(context, GL_SAMPLER_BINDING);
    if (!sampler)
        return (GLenum)texture_parameter(context, binding, name);
    context->glGetSamplerParameteriv(sampler, name, &value);
    return (GLenum)value;
}

static bool has_coloured_border(Context *context, const Binding *binding) {
    float colour[4] = {0};
    GLuint sampler = (GLuint)integer_of(context, GL_SAMPLER_BINDING);
    if (sampler)
        context->glGetSamplerParameterfv(sampler, GL_TEXTURE_BORDER_COLOR, colour);
    else
        context->glGetTexParameterfv(binding->target, GL_TEXTURE_BORDER_COLOR, colour);
    return memcmp(colour, (float[4]){0}, sizeof colour);
}

static bool has_one_level(Context *context, const Binding *binding) {
    return texture_parameter(context, binding, GL_TEXTURE_IMMUTABLE_LEVELS) == 1 ||
           texture_parameter(context, binding, GL_TEXTURE_MAX_LEVEL) == binding->level;
}

// A compute shader has no derivatives, so it magnifies.
static const char *describe_sampling(Context *context, Binding *binding) {
    binding->filter = sampling(context, binding, GL_TEXTURE_MAG_FILTER);
    binding->address = sampling(context, binding, GL_TEXTURE_WRAP_S);
    GLenum minifying = sampling(context, binding, GL_TEXTURE_MIN_FILTER);
    if (minifying != GL_NEAREST && minifying != GL_LINEAR && !has_one_level(context, binding))
        return "it samples a texture with mipmaps";
    bool is_deep = binding->target == GL_TEXTURE_3D;
    if (sampling(context, binding, GL_TEXTURE_WRAP_T) != binding->address ||
        (is_deep && sampling(context, binding, GL_TEXTURE_WRAP_R) != binding->address))
        return "it samples a texture whose axes wrap in different ways";
    if (binding->address == GL_CLAMP_TO_BORDER && has_coloured_border(context, binding))
        return "it samples a texture with a coloured border";
    for (GLint channel = 0; channel < 4; channel++) {
        GLenum name = GL_TEXTURE_SWIZZLE_R + (GLenum)channel;
        if (texture_parameter(context, binding, name) != GL_RED + channel)
            return "it samples a texture whose channels are swizzled";
    }
    return NULL;
}

static const char *describe_sampled(Context *context, GLenum target_binding, Binding *binding) {
    GLenum active = (GLenum)integer_of(context, GL_ACTIVE_TEXTURE);
    context->glActiveTexture(GL_TEXTURE0 + binding->unit);
    binding->target = binding->seen_as;
    binding->name = (GLuint)integer_of(context, target_binding);
    binding->level = texture_parameter(context, binding, GL_TEXTURE_BASE_LEVEL);
    const char *trouble = measure(context, binding);
    if (!trouble)
        trouble = describe_sampling(context, binding);
    context->glActiveTexture(active);
    return trouble;
}

static GLint image_unit(Context *context, const Binding *binding, GLenum name) {
    GLint value = 0;
    context->glGetIntegeri_v(name, binding->unit, &value);
    return value;
}

static const char *describe_image(Context *context, Binding *binding, Region *region) {
    binding->name = (GLuint)image_unit(context, binding, GL_IMAGE_BINDING_NAME);
    binding->level = image_unit(context, binding, GL_IMAGE_BINDING_LEVEL);
    binding->image_format = (GLenum)image_unit(context, binding, GL_IMAGE_BINDING_FORMAT);
    region->writable = image_unit(context, binding, GL_IMAGE_BINDING_ACCESS) != GL_READ_ONLY;
    GLboolean is_layered = false;
    context->glGetBooleani_v(GL_IMAGE_BINDING_LAYERED, binding->unit, &is_layered);
    if (!binding->name || (!is_layered && binding->seen_as != GL_TEXTURE_2D))
        return "one of its images has no texture of the right shape";
    // Nothing tells a texture's target, but it can be bound only to its own.
    for (size_t i = 0; i < COUNT(targets); i++) {
        binding->target = targets[i].target;
        if (binding->seen_as != GL_TEXTURE_2D && binding->seen_as != binding->target)
            continue;
        GLuint bound = (GLuint)integer_of(context, targets[i].binding);
        context->glBindTexture(binding->target, binding->name);
        if (context->glGetError())
            continue;
        if (binding->seen_as != binding->target)
            binding->first_layer = image_unit(context, binding, GL_IMAGE_BINDING_LAYER);
        const char *trouble = measure(context, binding);
        context->glBindTexture(binding->target, bound);
        return trouble;
    }
    return "one of its images has no texture of the right shape";
}

const char *describe_texture(Context *context, GLenum uniform_type, Binding *binding,
                             Region *region) {
    for (size_t i = 0; i < COUNT(targets) * COUNT(targets->types); i++) {
        size_t row = i / COUNT(targets->types), column = i % COUNT(targets->types);
        if (targets[row].types[column] != uniform_type)
            continue;
        binding->seen_as = targets[row].target;
        binding->sampled = column < 3;
        const char *trouble = binding->sampled
                                  ? describe_sampled(context, targets[row].binding, binding)
                                  : describe_image(context, binding, region);
        uint64_t slice = (uint64_t)binding->width * (uint64_t)binding->height * binding->channels *
                         width_of(binding->type);
        // Each level is memory of its own.
        region->owner = handle_of(context, TEXTURES, binding->name) ^ (uint64_t)binding->level
                                                                          << 58;
        region->start = slice * (uint64_t)binding->first_layer;
        region->end = region->start + slice * (uint64_t)binding->depth;
        return trouble;
    }
    return "it uses a cube, buffer, shadow, multisampled or external texture";
}

static bool attach(Context *context, const Binding *binding, GLint layer) {
    if (binding->target == GL_TEXTURE_2D)
        context->glFramebufferTexture2D(GL_READ_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D,
                                        binding->name, binding->level);
    else
        context->glFramebufferTextureLayer(GL_READ_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, binding->name,
                                           binding->level, layer);
    return context->glCheckFramebufferStatus(GL_READ_FRAMEBUFFER) == GL_FRAMEBUFFER_COMPLETE;
}

static bool read_layers(Context *context, const Binding *binding, Blob *blob) {
    Packing wide = wide_packing(binding->type, binding->is_integer);
    size_t wide_row = (size_t)binding->width * 4 * width_of(wide.type);
    GLint most_rows = (GLint)(READ_AT_ONCE / wide_row);
    if (most_rows > binding->height)
        most_rows = binding->height;
    uint8_t *data = most_rows ? malloc(wide_row * (size_t)most_rows) : NULL;
    bool read = data;
    uint64_t position = 0;
    for (GLint z = 0; read && z < binding->depth; z++) {
        read = attach(context, binding, binding->first_layer + z);
        for (GLint y = 0; read && y < binding->height && !blob->trouble; y += most_rows) {
            GLint rows = binding->height - y < most_rows ? binding->height - y : most_rows;
            context->glReadPixels(0, y, binding->width, rows, wide.layout, wide.type, data);
            read = !context->glGetError();
            size_t texels = (size_t)binding->width * (size_t)rows;
            size_t size = texels * binding->channels * width_of(binding->type);
            narrow(wide, data, binding->channels, binding->type, data, texels);
            if (read)
                blob_add(blob, data, size, position);
            position += size;
        }
    }
    free(data);
    return read;
}

// Only a framebuffer can be read in OpenGL ES.
const char *read_gles_texture(Context *context, const Binding *binding, Blob *blob) {
    static const GLenum packing[] = {GL_PACK_ALIGNMENT, GL_PACK_ROW_LENGTH, GL_PACK_SKIP_ROWS,
                                     GL_PACK_SKIP_PIXELS};
    GLint settings[COUNT(packing)];
    for (size_t i = 0; i < COUNT(packing); i++) {
        settings[i] = integer_of(context, packing[i]);
        context->glPixelStorei(packing[i], packing[i] == GL_PACK_ALIGNMENT);
    }
    GLuint pack_buffer = (GLuint)integer_of(context, GL_PIXEL_PACK_BUFFER_BINDING);
    GLuint bound = (GLuint)integer_of(context, GL_READ_FRAMEBUFFER_BINDING), own = 0;
    context->glBindBuffer(GL_PIXEL_PACK_BUFFER, 0);
    context->glGenFramebuffers(1, &own);
    context->glBindFramebuffer(GL_READ_FRAMEBUFFER, own);

    bool read = read_layers(context, binding, blob);

    context->glBindFramebuffer(GL_READ_FRAMEBUFFER, bound);
    context->glDeleteFramebuffers(1, &own);
    context->glBindBuffer(GL_PIXEL_PACK_BUFFER, pack_buffer);
    for (size_t i = 0; i < COUNT(packing); i++)
        context->glPixelStorei(packing[i], settings[i]);
    return read ? NULL : UNREADABLE;
}
