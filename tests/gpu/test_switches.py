"""What the case library needs beyond plain buffers: properties, memory types and a new context."""

import numpy as np
import pytest

from harness.gpu import CaseError
from tests.gpu.running import CL, VK, both, device_with, glsl, observe, passes, scale
from tests.layers import fault_env


def test_buffer_properties_reach_the_driver(cpu):
    seen = observe(cpu, CL, lambda gpu: gpu.allocate(4096, properties={0x41A6: 1}))
    assert (seen.outcome, seen.call) == ("fail", "clCreateBufferWithProperties")
    assert "CL_INVALID_PROPERTY" in seen.message


def test_context_properties_reach_the_driver(cpu):
    def case(gpu):
        gpu.context_properties({0x41A6: 1})
        gpu.empty(1, np.uint8)

    seen = observe(cpu, CL, case)
    assert (seen.outcome, seen.call) == ("fail", "clCreateContext")
    assert "CL_INVALID_PROPERTY" in seen.message


def test_each_api_lacks_the_switches_of_the_other(cpu):
    assert observe(cpu, VK, lambda gpu: gpu.allocate(4, properties={1: 1})).outcome == "unsupported"
    assert observe(cpu, VK, lambda gpu: gpu.context_properties({1: 1})).outcome == "unsupported"
    assert observe(cpu, CL, lambda gpu: gpu.memory_types()).outcome == "unsupported"


def test_every_listed_memory_type_takes_a_buffer(cpu):
    def case(gpu):
        types = gpu.memory_types()
        assert any(flags & 2 for flags in types.values())
        for index in types:
            assert gpu.buffer(np.uint32([7]), memory_type=index).read() == 7

    passes(cpu, VK, case)


@both
def test_reopening_frees_everything_and_the_case_goes_on(api):
    def case(gpu):
        old = gpu.empty(3 << 20, np.uint8)
        gpu.reopen()
        with pytest.raises(CaseError, match="freed"):
            old.read()
        gpu.empty(3 << 20, np.uint8)
        scale(gpu)

    with device_with(fault_env(memory_cap=5 << 20)) as device:
        passes(device, api, case)


def test_a_shader_that_only_reads_its_subgroup_size_gets_a_target_that_has_subgroups(cpu):
    head = "#extension GL_KHR_shader_subgroup_basic : require\n"
    head += "layout(binding = 0) buffer B { uint b; };"

    def case(gpu):
        out = gpu.empty(1, np.uint32)
        gpu.compile(glsl(head, "b = gl_SubgroupSize;")).run(out, grid=1)
        assert out.read() == gpu.limits.subgroup_size

    passes(cpu, VK, case)
