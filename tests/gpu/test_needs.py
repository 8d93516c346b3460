"""The features that a SPIR-V module needs, held to Khronos's registry where that states them."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness.apis.vulkan import needs
from harness.devices import features
from harness.gpu.errors import Unsupported
from harness.gpu.spirv.module import Module
from harness.gpu.spirv.reflect import reflect
from tests.gpu.running import VK
from tests.parts import need
from tests.runner.opened import spirv

REGISTRY = Path("/usr/share/vulkan/registry/vk.xml")
NOT_COMPUTE = "draw_param post_depth shading_rate ray_ fragment_ demote multiview viewport reorder"
NOT_COMPUTE += " spheres micromap graph"
# Debian 12's registry leaves the 2 off its end.
MISSPELT = "SPV_INTEL_shader_integer_functions"


@pytest.fixture
def having(cpu):
    """What is enabled for a module on a Vulkan 1.1 device with these features."""
    driver = cpu.connect(VK).driver
    driver = replace(driver, vulkan=replace(driver.vulkan, api_version=(1, 1)))

    def enabled(module, *names):
        profile = replace(driver.profile, features=frozenset(names))
        return needs.features_for(module, frozenset(), replace(driver, profile=profile), "it")

    return enabled


def test_each_extension_of_spirv_is_allowed_by_the_one_that_the_registry_names(having):
    need(REGISTRY.exists(), "libvulkan-dev")
    module, checked = Module(spirv()), 0
    for row in ElementTree.parse(REGISTRY).iter("spirvextension"):
        names = {way.get("extension") for way in row} - {None}
        name = row.get("name")
        if names and name != MISSPELT and not any(word in name for word in NOT_COMPUTE.split()):
            module.extensions = {name}
            assert having(module, *names) <= names
            checked += 1
    assert checked > 40


def test_every_feature_in_the_tables_can_be_enabled():
    listed = " ".join([*needs._CAPABILITIES.values(), *needs._MODES.values()]).split()
    assert set(listed) - features.known() == set()


def test_a_capability_enables_its_feature_and_not_only_its_extension(having):
    module = Module(spirv())
    module.capabilities.add(6026)
    module.extensions.add("SPV_KHR_subgroup_rotate")
    both = {"shaderSubgroupRotate", "VK_KHR_shader_subgroup_rotate"}
    assert having(module, *both) == both


FLOATS = "#extension GL_EXT_shader_atomic_float : require\n"
LONGS = "#extension GL_EXT_shader_atomic_int64 : require\n"
LONGS += "#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require\n"
IN_BUFFER = "layout(binding = 1) buffer B { float x[]; };"
CLOCK = "#extension GL_EXT_shader_realtime_clock : require\n"


@pytest.mark.parametrize(
    ("declarations", "statement", "feature"),
    [
        (FLOATS + "shared float x;", "atomicAdd(x, 1.0);", "shaderSharedFloat32AtomicAdd"),
        (FLOATS + IN_BUFFER, "atomicAdd(x[1], 1.0);", "shaderBufferFloat32AtomicAdd"),
        (FLOATS + IN_BUFFER, "atomicExchange(x[1], 1.0);", "shaderBufferFloat32Atomics"),
        (LONGS + "shared int64_t x;", "atomicAdd(x, 1l);", "shaderSharedInt64Atomics"),
        (CLOCK, "first = clockRealtime2x32EXT().x;", "shaderDeviceClock"),
    ],
)
def test_a_sibling_feature_does_not_stand_in(having, declarations, statement, feature):
    module = Module(spirv(declarations, statement))
    assert feature in having(module, *features.known())
    with pytest.raises(Unsupported, match=f"lacks {feature},"):
        having(module, *features.known() - {feature})


@pytest.mark.parametrize(
    ("declared", "size"),
    [
        ("shared float s[3];", 12),
        ("shared vec3 s[3];", 48),
        ("shared mat3 s[2];", 96),
        ("struct S { float a; vec2 b; bool c; }; shared S s[2];", 48),
    ],
)
def test_shared_memory_is_counted_as_std430_lays_it_out(declared, size):
    assert reflect(Module(spirv(declared, "s[0] = s[1];")), "main", {}).shared == size
