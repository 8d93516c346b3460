// Finding a Vulkan loader and its devices, and what they say of themselves.
#include "json.h"
#include "vulkan.h"

#define PROPERTIES2 "VK_KHR_get_physical_device_properties2"

Vulkan vk;
static VkInstance instance;
static uint32_t instance_version;
static bool has_properties2;
static VkPhysicalDevice *devices;
static uint32_t device_count;

#define LOOK_UP(name, symbol)                                                                      \
    (vk.name = (__typeof__(vk.name))vk.vkGetInstanceProcAddr(instance, symbol))
#define REQUIRE(result, name, parameters)                                                          \
    if (!LOOK_UP(name, #name))                                                                     \
        return note_missing_function(#name);

static bool offers_properties2(void) {
    uint32_t count = 0;
    if (VK_TRY(vkEnumerateInstanceExtensionProperties, NULL, &count, NULL) < 0)
        return false;
    VkExtensionProperties *extensions = scratch(count, sizeof *extensions);
    if (VK_TRY(vkEnumerateInstanceExtensionProperties, NULL, &count, extensions) < 0)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!strcmp(extensions[i].extensionName, PROPERTIES2))
            return true;
    return false;
}

static uint32_t loader_version(void) {
    uint32_t version = VK_API_VERSION_1_0;
    if (LOOK_UP(vkEnumerateInstanceVersion, "vkEnumerateInstanceVersion") &&
        VK_TRY(vkEnumerateInstanceVersion, &version))
        return VK_API_VERSION_1_0;
    version &= ~0xFFFu;
    return version < VK_API_VERSION_1_3 ? version : VK_API_VERSION_1_3;
}

static bool create_instance(void) {
    VULKAN_GLOBAL_FUNCTIONS(REQUIRE)
    instance_version = loader_version();
    has_properties2 = offers_properties2();
    VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                     .pApplicationName = "gpu-harness",
                                     .apiVersion = instance_version};
    VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                 .pApplicationInfo = &application,
                                 .enabledExtensionCount = has_properties2,
                                 .ppEnabledExtensionNames = (const char *[]){PROPERTIES2}};
    VkResult code = VK_TRY(vkCreateInstance, &info, NULL, &instance);
    if (code)
        return note_tried("vkCreateInstance", code);
    VULKAN_INSTANCE_FUNCTIONS(REQUIRE)
    return true;
}

bool vulkan_adopt(void *library) {
    vk = (Vulkan){0};
    instance = NULL;
    device_count = 0;
    vk.vkGetInstanceProcAddr =
        (__typeof__(vk.vkGetInstanceProcAddr))dlsym(library, "vkGetInstanceProcAddr");
    if (!vk.vkGetInstanceProcAddr)
        return note_missing_function("vkGetInstanceProcAddr");
    if (!create_instance())
        return false;
    uint32_t count = 0;
    VkResult code = VK_TRY(vkEnumeratePhysicalDevices, instance, &count, NULL);
    if (code >= 0 && count) {
        devices = allocate(count, sizeof *devices);
        code = VK_TRY(vkEnumeratePhysicalDevices, instance, &count, devices);
    }
    if (code < 0 || !count) {
        VK_TRY(vkDestroyInstance, instance, NULL);
        vk = (Vulkan){0};
        return note_tried("vkEnumeratePhysicalDevices", code);
    }
    device_count = count;
    return true;
}

// A phone's loader is often newer than its driver, and the core's names need 1.1 of both.
bool vulkan_can_chain(VkPhysicalDevice device) {
    VkPhysicalDeviceProperties properties = {0};
    VK_TRY(vkGetPhysicalDeviceProperties, device, &properties);
    bool core =
        instance_version >= VK_API_VERSION_1_1 && properties.apiVersion >= VK_API_VERSION_1_1;
    bool found = core || has_properties2;
#define FIND(result, name, parameters) found = found && LOOK_UP(name, core ? #name : #name "KHR");
    VULKAN_CHAINING_FUNCTIONS(FIND)
    return found;
}

PFN_vkVoidFunction vulkan_extension_function(const char *name) {
    return vk.vkGetInstanceProcAddr(instance, name);
}

VkPhysicalDevice vulkan_physical_device(Record request) {
    size_t index = get_size(request, "device", REQUIRED);
    if (index >= device_count)
        refuse("there is no device %zu", index);
    return devices[index];
}

VkQueueFamilyProperties *vulkan_queue_families(VkPhysicalDevice device, uint32_t *count) {
    *count = 0;
    VK_TRY(vkGetPhysicalDeviceQueueFamilyProperties, device, count, NULL);
    VkQueueFamilyProperties *families = scratch(*count, sizeof *families);
    VK_TRY(vkGetPhysicalDeviceQueueFamilyProperties, device, count, families);
    return families;
}

static const char *extension_names(VkPhysicalDevice device) {
    uint32_t count = 0;
    VK(vkEnumerateDeviceExtensionProperties, device, NULL, &count, NULL);
    VkExtensionProperties *extensions = scratch(count, sizeof *extensions);
    VkResult code = VK_TRY(vkEnumerateDeviceExtensionProperties, device, NULL, &count, extensions);
    if (code < 0)
        fail("vkEnumerateDeviceExtensionProperties", code);
    char *names = scratch(count, sizeof *extensions), *end = names;
    for (size_t i = 0; i < count; i++)
        end += snprintf(end, sizeof *extensions, "%s%.256s", i ? " " : "",
                        extensions[i].extensionName);
    return names;
}

static void put_device(VkPhysicalDevice device) {
    VkPhysicalDeviceProperties *properties = scratch(1, sizeof *properties);
    VkPhysicalDeviceFeatures *features = scratch(1, sizeof *features);
    VkPhysicalDeviceMemoryProperties *memory = scratch(1, sizeof *memory);
    VK_TRY(vkGetPhysicalDeviceProperties, device, properties);
    VK_TRY(vkGetPhysicalDeviceFeatures, device, features);
    VK_TRY(vkGetPhysicalDeviceMemoryProperties, device, memory);
    uint32_t count;
    VkQueueFamilyProperties *families = vulkan_queue_families(device, &count);
    put_bytes("properties", properties, sizeof *properties);
    put_bytes("features", features, sizeof *features);
    put_bytes("memory", memory, sizeof *memory);
    put_bytes("queue_families", families, count * sizeof *families);
    put_text("extensions", extension_names(device));
    put_int("chains", vulkan_can_chain(device));
}

void vulkan_put_devices(Record request) {
    (void)request;
    put_int("instance_version", instance_version);
    size_t list = open_list("devices");
    for (size_t i = 0; i < device_count; i++) {
        size_t record = open_record();
        put_device(devices[i]);
        close_mark(record);
    }
    close_mark(list);
}

void vulkan_probe_devices(void) {
    for (size_t i = 0; i < device_count; i++) {
        VkPhysicalDeviceProperties properties = {0};
        vk.vkGetPhysicalDeviceProperties(devices[i], &properties);
        properties.deviceName[sizeof properties.deviceName - 1] = 0;
        json_open(NULL, '{');
        json_text("deviceName", properties.deviceName);
        json_int("deviceType", properties.deviceType);
        json_int("vendorID", properties.vendorID);
        json_int("deviceID", properties.deviceID);
        json_int("apiVersion", properties.apiVersion);
        json_int("driverVersion", properties.driverVersion);
        json_text("extensions", extension_names(devices[i]));
        json_close();
    }
}
