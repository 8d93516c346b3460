"""The preloaded library: what it sees, and that programs cannot tell it is there."""

import signal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.capture import library
from harness.capture.gather import gather
from harness.capture.journal import MAGIC, read_journal, records
from harness.capture.model import Allocation
from harness.capture.steps import steps_of
from harness.capture.usage import Processor, usage_of
from tests.capture.clients import built, fake_driver, linking, plugin, preloaded, recorded, start
from tests.runner.native.products import CANARY
from tests.runner.native.test_declarations import (
    PRELUDE,
    assembly,
    facts_of,
    khronos,  # noqa: F401
    values,
)

WORK = ["build", CANARY, "-DA=1", "kernel", "canary", "buffer", "64", "launch", "finish"]
WAYS = {
    "dlopen": lambda: ([built("client")], {}),
    "linked": lambda: ([built("client", *linking())], {}),
    "linked-plugin": lambda: (plugin("client", *linking()), {}),
    "pixel": lambda: ([built("client")], {"CLIENT_DRIVER": str(fake_driver("PIXEL"))}),
    "sanitized": lambda: (
        [built("client", "-fsanitize=address", *linking())],
        {"ASAN_OPTIONS": "detect_leaks=0"},
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_it_sees_each_call_once_however_the_driver_is_reached(way, tmp_path):
    argv, env = WAYS[way]()
    argv = [*argv, *WORK, "build", "nonsense", ""]
    done, steps = recorded(tmp_path, argv, env)
    plain = start(argv, env)
    assert (done.returncode, done.stdout, done.stderr) == (0, plain.stdout, plain.stderr)
    assert [(step.call, step.code) for step in steps] == [
        ("clGetPlatformIDs", 0),
        ("clCreateContext", 0),
        ("clCreateCommandQueue", 0),
        ("clCreateProgramWithSource", 0),
        ("clBuildProgram", 0),
        ("clCreateKernel", 0),
        ("clCreateBuffer", 0),
        ("clEnqueueNDRangeKernel", 0),
        ("clFinish", 0),
        ("clCreateProgramWithSource", 0),
        ("clBuildProgram", -11),
    ]
    shader = gather(steps).shaders[0]
    assert (shader.code, shader.options) == (CANARY.encode(), "-DA=1")
    assert steps[-1].log
    used = usage_of(read_journal((tmp_path / "journal").read_bytes())).worked
    assert used == (Processor("opencl", "Harness test driver (not a GPU)", 2, "1.0"),)


@pytest.mark.parametrize("linked", [False, True])
def test_the_linker_answers_each_caller_as_it_did(linked, tmp_path):
    names = ["own_function", "puts", "absent", "clGetDeviceIDs", "clFinish", "vkCreateDevice"]
    names.append("loadOpenCLPointer")
    argv = [*plugin("lookups", *(linking() if linked else ())), *names]
    expected = start(argv, {}).stdout
    assert "default own_function: found 1" in expected
    assert f"default clFinish: found {linked:d}" in expected
    assert recorded(tmp_path, argv)[0].stdout == expected


def test_with_no_journal_named_it_is_off(tmp_path):
    env = preloaded(tmp_path) | {"HARNESS_JOURNAL": ""}
    assert start([built("client", *linking()), *WORK, "check"], env).returncode == 0
    assert (tmp_path / "journal").read_bytes() == b""


def test_a_journal_that_cannot_be_written_is_marked_and_harms_nothing(tmp_path):
    env = preloaded(tmp_path)
    (tmp_path / "journal").unlink()
    (tmp_path / "journal").symlink_to("/dev/full")
    assert start([built("client"), *WORK, "check"], env).returncode == 0
    assert not (tmp_path / "journal.whole").exists()


def test_threads_and_processes_share_one_journal(tmp_path):
    _, steps = recorded(tmp_path, [built("client"), "fork", "threads", CANARY])
    builds = [step for step in steps if step.call == "clBuildProgram"]
    assert (len(builds), len({step.thread for step in builds})) == (400, 16)
    assert {shader.options for shader in gather(steps).shaders} == {f"-DN={n}" for n in range(200)}


def test_a_child_and_its_parent_each_have_their_own_call_in_flight(tmp_path):
    source = f"{CANARY} // TEST_DRIVER_ABORT_IN_LAUNCH"
    _, steps = recorded(tmp_path, [built("client"), *WORK, "fork", "build", source, *WORK[2:]])
    assert len({step.thread for step in steps if step.code is None}) == 2


def test_it_never_writes_to_a_descriptor_that_the_program_took_over(tmp_path):
    own = tmp_path / "own"
    _, steps = recorded(tmp_path, [built("client"), "close", *WORK], {"CLIENT_FILE": str(own)})
    assert (own.read_bytes(), len(gather(steps).shaders)) == (b"", 1)


def test_the_journal_does_not_grow_with_launches(tmp_path):
    sizes = []
    for launches in (1, 2000):
        recorded(tmp_path, [built("client"), *WORK, *["launch", "finish"] * launches])
        sizes.append((tmp_path / "journal").stat().st_size)
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize(
    ("place", "call"), [("COMPILE", "clBuildProgram"), ("LAUNCH", "clEnqueueNDRangeKernel")]
)
def test_the_call_that_killed_it_is_there_with_its_source(place, call, tmp_path):
    source = f"{CANARY} // TEST_DRIVER_ABORT_IN_{place}"
    done, steps = recorded(tmp_path, [built("client"), *WORK, "build", source, *WORK[2:]])
    assert done.returncode == -signal.SIGABRT
    [flying] = [step for step in steps if step.code is None]
    assert (flying.call, [each.code for each in flying.blamed]) == (call, [source.encode()])


def test_the_peak_counts_only_what_was_alive_together(tmp_path):
    words = "buffer 100 buffer 500 free buffer 300 buffer 400 free buffer 8"
    capture = gather(recorded(tmp_path, [built("client"), *words.split()])[1])
    assert capture.allocations == (("opencl", tuple(map(Allocation, (100, 300, 400)))),)
    assert capture.largest == (("opencl", Allocation(500)),)


@pytest.fixture(scope="module")
def journal(tmp_path_factory):
    folder = tmp_path_factory.mktemp("journal")
    recorded(folder, [built("client"), *WORK, "free"])
    return (folder / "journal").read_bytes()


@given(st.data())
def test_a_torn_record_costs_only_itself(journal, data):
    whole = list(records(journal))
    cut = data.draw(st.integers(0, len(journal)))
    before = list(records(journal[:cut]))
    assert before == whole[: len(before)]
    assert len(before) >= journal[:cut].count(MAGIC) - 1
    assert list(records(journal[:cut] + journal)) == before + whole
    for torn in (journal[:cut], journal[cut:], journal[:cut] + journal):
        gather(steps_of(read_journal(torn)))


def test_the_watched_calls_have_the_types_of_khronos(khronos):  # noqa: F811
    source = f"""{PRELUDE}#include <CL/cl.h>
#include <vulkan/vulkan_core.h>
#include "{library.SOURCES / "calls.h"}"
#include "{library.SOURCES / "vulkan_calls.h"}"
#define vkCmdPushDescriptorSet vkCmdPushDescriptorSetKHR
#define vkCmdPushDescriptorSetWithTemplate vkCmdPushDescriptorSetWithTemplateKHR
#define SAME(result, name, parameters) \\
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), result parameters), #name);
OPENCL_CALLS(SAME)
VULKAN_CALLS(SAME)
VULKAN_OBJECTS(SAME) VULKAN_STATE(SAME) VULKAN_STATELESS(SAME) VULKAN_UNSPLIT(SAME)
int checked;
"""
    flags = ("-ffreestanding", "-Wno-deprecated-declarations")
    assert "checked" in assembly(source, "aarch64-linux-android", khronos, *flags)


@pytest.mark.parametrize("triple", ["aarch64-linux-android", "arm-linux-androideabi"])
def test_its_own_structures_have_the_layout_of_khronos(triple, khronos):  # noqa: F811
    header = library.SOURCES / "vulkan_structures.h"
    facts = facts_of(header.read_text())
    how = (triple, khronos, "-ffreestanding", "-mcpu=generic+v7a" if "arm" in triple else "-O1")
    expected = values(f"{PRELUDE}#include <stddef.h>\n#include <vulkan/vulkan_core.h>", facts, *how)
    assert facts
    assert values(f'#include "{header}"', facts, *how) == expected
