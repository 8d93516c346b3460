// Keeps shaders as ExecuTorch does: arrays without linkage, listed by name before main() starts.
// shaders.inc has a line SHADER(name, words...) for each.
#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

struct Shader {
    struct {
        const uint32_t *words;
        uint32_t size;
    } code;
    std::string name;
    std::vector<int> layout;
};

namespace at::native::vulkan {
namespace {
#define SHADER(name, ...) const uint32_t name##_bin[] = {__VA_ARGS__};
#include "shaders.inc"
#undef SHADER
} // namespace

#define SHADER(name, ...) {#name, {{name##_bin, sizeof name##_bin}, #name, {7}}},
static const std::unordered_map<std::string, Shader> registry = {
#include "shaders.inc"
};
} // namespace at::native::vulkan

extern "C" const uint32_t *registered(const char *name, size_t *size) {
    const Shader &shader = at::native::vulkan::registry.at(name);
    *size = shader.code.size;
    return shader.code.words;
}
