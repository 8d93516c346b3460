// Records a launch of OpenGL ES. A context runs its commands in order, so with a barrier on each
// side, what is read before and after holds this launch's writes alone.
#include "gles_data.h"
#include "objects.h"

#define BINDINGS 256
#define NAME_SIZE 1024

struct GlesLaunch {
    Context *context;
    GLuint program;
    Launch launch;
    size_t count;
    Binding bindings[BINDINGS];
    Region regions[BINDINGS];
    Memories memories;
};

// Uniforms that hold numbers: the type of the first of a run of types, and the numbers in each.
static const struct {
    GLenum first, scalar;
    uint8_t words[6];
} numerics[] = {
    {GL_FLOAT, GL_FLOAT, {1}},
    {GL_INT, GL_INT, {1}},
    {GL_UNSIGNED_INT, GL_UNSIGNED_INT, {1}},
    {GL_FLOAT_VEC2, GL_FLOAT, {2, 3, 4}},
    {GL_INT_VEC2, GL_INT, {2, 3, 4}},
    {GL_UNSIGNED_INT_VEC2, GL_UNSIGNED_INT, {2, 3, 4}},
    {GL_BOOL, GL_INT, {1, 2, 3, 4}},
    {GL_FLOAT_MAT2, GL_FLOAT, {4, 9, 16}},
    {GL_FLOAT_MAT2x3, GL_FLOAT, {6, 8, 6, 12, 8, 12}},
};

// 0 for a type that holds no numbers.
static size_t words_in(GLenum type, GLenum *scalar) {
    for (size_t i = 0; i < COUNT(numerics); i++) {
        GLenum place = type - numerics[i].first;
        if (place < COUNT(numerics->words) && numerics[i].words[place]) {
            *scalar = numerics[i].scalar;
            return numerics[i].words[place];
        }
    }
    return 0;
}

static GLuint count_of(const GlesLaunch *own, GLenum interface) {
    GLint count = 0;
    own->context->glGetProgramInterfaceiv(own->program, interface, GL_ACTIVE_RESOURCES, &count);
    return (GLuint)count;
}

static GLint property(const GlesLaunch *own, GLenum interface, GLuint index, GLenum name) {
    GLint value = 0;
    own->context->glGetProgramResourceiv(own->program, interface, index, 1, &name, 1, NULL, &value);
    return value;
}

static void name_of(const GlesLaunch *own, GLenum interface, GLuint index, char *name) {
    *name = 0;
    if (interface != GL_ATOMIC_COUNTER_BUFFER)
        own->context->glGetProgramResourceName(own->program, interface, index, NAME_SIZE, NULL,
                                               name);
}

// The elements of an array need not have locations that follow one another.
static GLint location_of(const GlesLaunch *own, GLuint uniform, GLint element) {
    if (!element)
        return property(own, GL_UNIFORM, uniform, GL_LOCATION);
    char name[NAME_SIZE + 16];
    name_of(own, GL_UNIFORM, uniform, name);
    char *bracket = strrchr(name, '[');
    snprintf(bracket ? bracket : name + strlen(name), 16, "[%d]", element);
    return own->context->glGetUniformLocation(own->program, name);
}

static const char *describe_blocks(GlesLaunch *own, GLenum interface, GLenum target) {
    for (GLuint i = 0, count = count_of(own, interface); i < count; i++) {
        if (own->count == BINDINGS)
            return "it has too many bindings";
        Binding *binding = &own->bindings[own->count];
        GLuint unit = (GLuint)property(own, interface, i, GL_BUFFER_BINDING);
        *binding = (Binding){.target = target, .unit = unit, .interface = interface, .resource = i};
        const char *trouble =
            describe_gles_buffer(own->context, binding, &own->regions[own->count++]);
        if (trouble)
            return trouble;
    }
    return NULL;
}

static const char *describe_textures(GlesLaunch *own, GLuint uniform) {
    GLenum type = (GLenum)property(own, GL_UNIFORM, uniform, GL_TYPE), scalar;
    if (words_in(type, &scalar) || type == GL_UNSIGNED_INT_ATOMIC_COUNTER)
        return NULL;
    GLint length = property(own, GL_UNIFORM, uniform, GL_ARRAY_SIZE);
    for (GLint element = 0; element < length; element++) {
        if (own->count == BINDINGS)
            return "it has too many bindings";
        GLint unit = 0;
        own->context->glGetUniformiv(own->program, location_of(own, uniform, element), &unit);
        Binding *binding = &own->bindings[own->count];
        *binding = (Binding){.unit = (GLuint)unit,
                             .interface = GL_UNIFORM,
                             .resource = uniform,
                             .element = (GLuint)element};
        const char *trouble =
            describe_texture(own->context, type, binding, &own->regions[own->count++]);
        if (trouble)
            return trouble;
    }
    return NULL;
}

// Returns why it cannot be recorded, or null.
static const char *describe(GlesLaunch *own) {
    if (!own->program)
        return "it runs through a program pipeline";
    const char *trouble = describe_blocks(own, GL_SHADER_STORAGE_BLOCK, GL_SHADER_STORAGE_BUFFER);
    if (!trouble)
        trouble = describe_blocks(own, GL_UNIFORM_BLOCK, GL_UNIFORM_BUFFER);
    if (!trouble)
        trouble = describe_blocks(own, GL_ATOMIC_COUNTER_BUFFER, GL_ATOMIC_COUNTER_BUFFER);
    for (GLuint i = 0, count = count_of(own, GL_UNIFORM); !trouble && i < count; i++)
        trouble = describe_textures(own, i);
    if (!trouble && own->context->glGetError())
        return "the driver would not say what is bound";
    return trouble;
}

static void put_name(const GlesLaunch *own, Record *item, GLenum interface, GLuint index) {
    char name[NAME_SIZE];
    name_of(own, interface, index, name);
    put_text(item, "name", name);
}

// The type and offset of each, and whether it lies in an array of structures.
static void put_members(const GlesLaunch *own, Record *item, GLuint block) {
    put_list(item, "members");
    for (GLuint i = 0, count = count_of(own, GL_BUFFER_VARIABLE); i < count; i++) {
        if (property(own, GL_BUFFER_VARIABLE, i, GL_BLOCK_INDEX) != (GLint)block)
            continue;
        char name[NAME_SIZE];
        name_of(own, GL_BUFFER_VARIABLE, i, name);
        more_number(item, (GLuint)property(own, GL_BUFFER_VARIABLE, i, GL_TYPE));
        more_number(item, (GLuint)property(own, GL_BUFFER_VARIABLE, i, GL_OFFSET));
        more_number(item, strstr(name, "].") != NULL);
    }
}

static void put_binding(GlesLaunch *own, size_t index) {
    const Binding *binding = &own->bindings[index];
    Record item = {0};
    put_name(own, &item, binding->interface, binding->resource);
    put_number(&item, "binding", binding->unit);
    put_region(&item, &own->memories, &own->regions[index]);
    put_number(&item, "read_only", !own->regions[index].writable);
    if (binding->interface != GL_UNIFORM) {
        put_number(&item, "target", binding->target);
        if (binding->interface == GL_SHADER_STORAGE_BLOCK)
            put_members(own, &item, binding->resource);
    } else {
        put_number(&item, "target", binding->seen_as);
        put_number(&item, "element", binding->element);
        put_list(&item, "extent");
        more_number(&item, (GLuint)binding->width);
        more_number(&item, (GLuint)binding->height);
        more_number(&item, (GLuint)binding->depth);
        put_number(&item, "channels", binding->channels);
        put_number(&item, "type", binding->type);
        put_number(&item, "integer", binding->is_integer);
        put_number(&item, "format", binding->image_format);
        put_number(&item, "address", binding->address);
        put_number(&item, "filter", binding->filter);
    }
    more_item(&own->launch.record, &item);
}

static void put_uniform(GlesLaunch *own, GLuint uniform) {
    Context *context = own->context;
    GLenum type = (GLenum)property(own, GL_UNIFORM, uniform, GL_TYPE), scalar;
    size_t words = words_in(type, &scalar);
    // A member of a block has no location.
    if (!words || location_of(own, uniform, 0) < 0)
        return;
    Record item = {0};
    put_name(own, &item, GL_UNIFORM, uniform);
    put_number(&item, "type", type);
    put_bytes(&item, "data", NULL, 0);
    GLint length = property(own, GL_UNIFORM, uniform, GL_ARRAY_SIZE);
    for (GLint element = 0; element < length; element++) {
        GLint location = location_of(own, uniform, element);
        GLuint value[16] = {0};
        if (scalar == GL_FLOAT)
            context->glGetUniformfv(own->program, location, (float *)value);
        else if (scalar == GL_INT)
            context->glGetUniformiv(own->program, location, (GLint *)value);
        else
            context->glGetUniformuiv(own->program, location, value);
        more_bytes(&item, value, words * sizeof *value);
    }
    more_item(&own->launch.record, &item);
}

static void put_description(GlesLaunch *own) {
    Record *record = &own->launch.record;
    put_text(record, "vendor", (const char *)own->context->glGetString(GL_VENDOR));
    put_items(record, "arguments");
    for (size_t i = 0; i < own->count; i++)
        put_binding(own, i);
    put_items(record, "uniforms");
    for (GLuint i = 0, count = count_of(own, GL_UNIFORM); i < count; i++)
        put_uniform(own, i);
    if (own->context->glGetError())
        cannot_record(&own->launch, "the driver would not give back its uniforms");
}

static const char *read_region(void *state, const Region *memory, Blob *blob) {
    GlesLaunch *own = state;
    const Binding *binding = &own->bindings[memory->link];
    if (binding->interface != GL_UNIFORM)
        return read_gles_buffer(own->context, binding->name, memory, blob);
    for (const Region *other = own->regions; other < own->regions + own->count; other++) {
        bool is_part = other->link == (size_t)(memory - own->memories.all);
        if (is_part && (other->start != memory->start || other->end != memory->end))
            return "it uses both a texture and one of its layers";
    }
    return read_gles_texture(own->context, binding, blob);
}

static void choose(GlesLaunch *own, const GLuint *groups, const char *trouble) {
    uint64_t kernel = handle_of(own->context, PROGRAMS, own->program);
    uint64_t grid[3] = {groups[0], groups[1], groups[2]};
    if (!trouble)
        trouble = describe(own);
    uint64_t shape = hash_of(identity_of(kernel), grid, sizeof grid);
    shape = hash_of(shape, &trouble, sizeof trouble);
    for (size_t i = 0; i < own->count; i++) {
        uint64_t size = own->regions[i].end - own->regions[i].start;
        shape = hash_of(shape, &size, sizeof size);
    }
    own->launch = launch_of("gles", kernel, shape);
    if (own->launch.chosen) {
        set_grid(&own->launch, 3, grid, NULL);
        cannot_record(&own->launch, trouble);
    }
}

// Through the hook, so that a kernel that crashes or hangs is still named.
static void finish(GlesLaunch *own, const char *trouble) {
    Context *context = own->context;
    GLenum owed = context->unreported;
    context->unreported = 0;
    on_glFinish((Real_glFinish)(Procedure)context->glFinish, 0);
    if (context->unreported)
        cannot_record(&own->launch, trouble);
    if (owed)
        context->unreported = owed;
}

GlesLaunch *before_gles_launch(Context *context, const GLuint *given, GLintptr indirect) {
    GlesLaunch *own = context->can_record ? calloc(1, sizeof *own) : NULL;
    if (!own) {
        note_gap();
        return NULL;
    }
    own->context = context;
    GLuint groups[3] = {0};
    const char *trouble = NULL;
    enter();
    own->program = (GLuint)integer_of(context, GL_CURRENT_PROGRAM);
    if (given) {
        memcpy(groups, given, sizeof groups);
    } else {
        context->glMemoryBarrier(GL_ALL_BARRIER_BITS);
        trouble = read_groups(context, indirect, groups);
    }
    if (trouble || (groups[0] && groups[1] && groups[2]))
        choose(own, groups, trouble);
    // Our errors are not the program's.
    context->glGetError();
    leave();
    if (!own->launch.chosen) {
        free(own);
        return NULL;
    }
    if (own->launch.unrecorded)
        return own;
    finish(own, "the work before it failed");
    own->memories = memories_of(&own->launch, own->regions, own->count);
    enter();
    if (!own->launch.unrecorded)
        put_description(own);
    context->glMemoryBarrier(GL_ALL_BARRIER_BITS);
    read_before(&own->launch, &own->memories, read_region, own);
    context->glGetError();
    leave();
    return own;
}

void after_gles_launch(GlesLaunch *own, int32_t code) {
    Launch *launch = &own->launch;
    if (code)
        cannot_record(launch, "it failed");
    if (!launch->unrecorded)
        finish(own, "it failed");
    enter();
    own->context->glMemoryBarrier(GL_ALL_BARRIER_BITS);
    read_after(launch, &own->memories, read_region, own);
    own->context->glGetError();
    leave();
    if (code)
        drop_launch(launch);
    else
        append_launch(launch);
    free(own);
}
