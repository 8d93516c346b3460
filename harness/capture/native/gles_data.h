// Recording the launches of OpenGL ES with their data. The driver is asked what is bound, so none
// of the calls that bind is watched. All but the launch's two functions expect `enter` to be
// called.
#pragma once

#include "gles_context.h"
#include "regions.h"

// A buffer, an image or a sampled texture that the program uses.
typedef struct {
    // What it is bound to: a buffer's target, or else the texture's.
    GLenum target;
    GLuint name, unit;
    // Its place among the program's resources, and in its array.
    GLenum interface;
    GLuint resource, element;
    // The rest is for textures.
    bool sampled, is_integer;
    GLint level, first_layer, width, height, depth;
    // The target that the shader sees, which is 2D for one layer of another.
    GLenum seen_as;
    GLenum type, image_format, address, filter;
    size_t channels;
} Binding;

// These return why the launch cannot be recorded, or null.
const char *describe_gles_buffer(Context *context, Binding *binding, Region *region);
const char *describe_texture(Context *context, GLenum uniform_type, Binding *binding,
                             Region *region);
const char *read_gles_buffer(Context *context, GLuint name, const Region *memory, Blob *blob);
const char *read_gles_texture(Context *context, const Binding *binding, Blob *blob);
const char *read_groups(Context *context, GLintptr offset, GLuint groups[3]);

GLint integer_of(Context *context, GLenum name);

// `groups` is null for an indirect launch. Returns null where there is nothing to do afterwards.
typedef struct GlesLaunch GlesLaunch;
GlesLaunch *before_gles_launch(Context *context, const GLuint *groups, GLintptr indirect);
void after_gles_launch(GlesLaunch *launch, int32_t code);
