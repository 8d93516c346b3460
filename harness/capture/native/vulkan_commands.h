// Memory can be read between two dispatches only if they are in separate submissions. So all that a
// program records goes into its command buffer, and also into a row of ours: one for each dispatch,
// with its state bound again, and one for what lies between. Those are submitted in its place.
//
// Ours come from the program's pool, and are only touched in calls for which it must lock that.
#pragma once

#include "vulkan_descriptors.h"

#define MAX_SETS 8
#define MAX_DYNAMIC 32
#define MAX_PUSH 256

typedef struct {
    VkPipelineLayout layout;
    // One of these two. The pushed set is this structure's own.
    VkDescriptorSet handle;
    Set *pushed;
    uint32_t dynamic_count, dynamic[MAX_DYNAMIC];
} BoundSet;

typedef struct {
    VkPipeline pipeline;
    BoundSet sets[MAX_SETS];
    uint8_t push[MAX_PUSH];
} State;

typedef struct {
    State state;
    uint32_t groups[3];
    bool has_base;
    // Where an indirect one has its groups.
    VkBuffer indirect;
    VkDeviceSize offset;
} Dispatch;

typedef struct {
    // Null in a command buffer that is not split.
    VkCommandBuffer commands;
    Dispatch *dispatch;
    // Whether it belongs to a secondary command buffer.
    bool borrowed;
} Step;

typedef struct {
    Device *device;
    VkCommandPool pool;
    VkFlags flags;
    // Why it has to run whole, or null.
    const char *whole;
    Step *steps;
    size_t count, room, dispatches;
    // The last step's command buffer, while it takes more commands.
    VkCommandBuffer open;
    State state;
    // That of the latest push, and the stages for which each word was pushed.
    VkPipelineLayout push_layout;
    VkFlags push_stages[MAX_PUSH / 4];
} Commands;

// The first reason stands.
void keep_whole(Commands *commands, const char *reason);

// Whether there were too few stand-ins for unknown commands, so that no command buffer may be
// split.
bool has_unseen_commands(void);
