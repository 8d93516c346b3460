"""OpenCL launches, recorded with their data on PoCL and replayed."""

from dataclasses import replace

import numpy as np
import pytest

from harness.apis.opencl.recorded import completed, declared
from harness.apis.opencl.replayer import OpenclReplayer
from harness.capture.launches.data import inputs_of
from harness.capture.launches.model import Launch, Memory
from harness.capture.model import Shader
from harness.gpu import Gpu, Timeouts
from harness.results.cell import Api
from tests.apis.recorded import after, before, recorded, replayed
from tests.layers import misread_env
from tests.subjects.workloads import software

PROGRAM = "opencl_launches.py"
SCENES = (
    *("hidden_and_mapped", "sub_buffers", "local_memory", "images", "image_over_buffer"),
    *("queues", "user_event", "shared_memory", "clone", "threads"),
)
VALUES = np.arange(256) + 0.5


@pytest.fixture(scope="module")
def launches(cpu, tmp_path_factory):
    return recorded(cpu, tmp_path_factory.mktemp("launches"), PROGRAM, *SCENES)


def of(launches, kernel, size=None):
    found = (each for each in launches.kept if each.kernel == kernel)
    return [each for each in found if size in (None, each.grid[0])]


def test_memory_that_is_hidden_from_the_host_or_mapped_by_it_is_recorded(launches):
    (launch,) = of(launches, "scale")
    assert before(launches, launch, 0, "f4") == VALUES.tolist()
    assert before(launches, launch, 1, "f4") == [7] * 256
    assert after(launches, launch, 1, "f4") == [7] * 128 + (3 * VALUES[128:]).tolist()
    views = [(view.name, view.dtype, view.writable) for view in declared(launch).views]
    assert views == [("x", np.float32, False), ("y", np.float32, True)]


def test_sub_buffers_that_overlap_are_one_memory_without_the_rest_of_their_buffer(launches):
    (launch,) = of(launches, "aliased")
    assert before(launches, launch, 0, "i4") == list(range(2048, 5120))
    assert launch.arguments["arguments"] == (
        {"memory": 0, "size": 8192},
        {"memory": 0, "offset": 4096, "size": 8192},
        {},
    )


def test_the_first_two_of_a_shape_are_kept_as_they_ran_across_queues(launches):
    first, second = of(launches, "count", 64)
    assert before(launches, first, 0, "i4") == list(range(64))
    assert after(launches, first, 0, "i4") == before(launches, second, 0, "i4")
    assert after(launches, second, 0, "i4") == list(range(2, 66))
    assert [len(of(launches, "count", size)) for size in (1, 2)] == [2, 2]
    assert launches.total == 54


def test_what_cannot_be_recorded_is_listed_with_its_kernel(launches):
    assert [(each.kernel, each.unrecorded) for each in launches.kept if each.unrecorded] == [
        ("count", "it may have been waiting for an event that the program had yet to complete"),
        ("count", "it uses shared virtual memory"),
    ]


def test_each_launch_replays_to_the_same_values(launches, cpu):
    distinct = {(each.kernel, each.grid == (8,)): each for each in launches.kept}
    seen = [replayed(launches, launch, cpu) for launch in distinct.values()]
    assert [(each.outcome, each.message) for each in seen] == [("pass", "")] * 7


@pytest.mark.slow
def test_a_miscompiled_kernel_is_wrong_and_its_neighbour_is_not(launches):
    with software(env=misread_env("at.x + 1", "at.x")) as device:
        guilty, innocent = (
            replayed(launches, of(launches, name)[0], device) for name in ("sampled", "reversed")
        )
    assert (guilty.outcome, innocent.outcome) == ("wrong", "pass")


def test_a_plain_image_stands_in_for_one_over_a_buffer(launches, cpu):
    """PoCL makes no 2D image over a buffer, so this gives a plain one gaps between its rows."""
    (launch,) = of(launches, "sampled")
    source, *rest = launch.arguments["arguments"]
    pitched = source | {"size": 2048, "image": (*source["image"][:8], 512)}
    texels, target = inputs_of(launch, launches.data)
    contents = [np.pad(texels.reshape(4, 256), [(0, 0), (0, 256)]).flatten(), target]
    outputs = {}

    def run(gpu):
        changed = replace(launch, arguments={"arguments": [pitched, *rest]})
        outputs.update(OpenclReplayer(launch.shader, gpu).run(changed, contents))

    assert Gpu(cpu.connect(Api.OPENCL), Timeouts.of(None)).attempt(run).outcome == "pass"
    assert outputs[1].view("f4").tolist() == after(launches, launch, 1, "f4")


@pytest.mark.slow
def test_weights_are_stored_once(cpu, tmp_path):
    launches = recorded(cpu, tmp_path, PROGRAM, "weights")
    assert [launch.unrecorded for launch in launches.kept] == [""] * 8
    assert launches.data.stat().st_size == (4 << 20) + 9 * 1024


@pytest.mark.slow
def test_launches_over_the_budget_are_only_listed_and_leave_it_to_others(cpu, tmp_path):
    launches = recorded(cpu, tmp_path, PROGRAM, "weights", "local_memory", budget=1 << 20)
    assert [bool(launch.unrecorded) for launch in launches.kept] == [True] * 8 + [False]
    assert launches.data.stat().st_size < 1 << 16


def launch_of(source, *arguments, options=""):
    shader = Shader(api=Api.OPENCL, code=source.encode(), options=options)
    memories = (Memory(4, ((0, 4),), ((4, 4),)),)
    launch = Launch(api=Api.OPENCL, shader=shader, kernel="k", memories=memories)
    return completed(launch, {"arguments": list(arguments)})


BUFFER = {"memory": 0, "size": 4}
TYPES = """
#if BITS == 16 || defined(SMALL) && !WIDE
#define T half
#elif defined(cl_khr_fp64)
#define T double
#else
#define T float
#endif
#ifndef V
#define V uint4
#endif
typedef V vector;
"""


@pytest.mark.parametrize(
    ("parameter", "options", "dtype"),
    [
        ("global T *x", "-DBITS=16", "float16"),
        ("global T *x", "-D SMALL", "float16"),
        ("global T *x", "-DSMALL -DWIDE", None),
        ("global vector *x", "", "uint32"),
        ("global vector *x", "-DV=short2", "int16"),
        ("global char *x", "", "int8"),
        ("global char4 *x", "", "int8"),
    ],
)
def test_types_are_followed_through_macros_unless_the_device_decides(parameter, options, dtype):
    launch = launch_of(f"{TYPES} kernel void k({parameter}) {{}}", BUFFER, options=options)
    (view,) = declared(launch).views
    assert (view.dtype and view.dtype.name) == dtype


def test_bytes_that_a_kernel_casts_have_no_known_type():
    launch = launch_of("kernel void k(global char *x) { *(global float *)x = 1; }", BUFFER)
    assert declared(launch).views[0].dtype is None


@pytest.mark.parametrize(
    ("body", "options", "bits", "atomics"),
    [
        ("atomic_inc(x);", "", 0, True),
        ("*x = exp(2.f);", "", 32, False),
        ("*x = exp(2.f);", "-cl-fast-relaxed-math", 16, False),
        ("*x = native_exp(2.f);", "", 16, False),
        ("float v_half = 0.5f;", "", 32, False),
        ("vstore_half(0.5f, 0, 0);", "", 16, False),
        ("\n#if 0\nhalf h;\n#endif\n*x = 0.5f;", "", 32, False),
    ],
)
def test_precision_and_atomics_are_read_from_the_code(body, options, bits, atomics):
    found = declared(launch_of(f"kernel void k(global int *x) {{{body}}}", BUFFER, options=options))
    assert (found.float_bits, found.atomics) == (bits, atomics)


@pytest.mark.parametrize(
    ("call", "uses"),
    [("get_max_sub_group_size()", True), ("sub_group_any(1)", True), ("my_sub_group_id()", False)],
)
def test_only_the_apis_own_functions_tie_a_launch_to_its_subgroups(call, uses):
    launch = launch_of(f"kernel void k(global int *x) {{ *x = {call}; }}", BUFFER)
    assert ("subgroup" in launch.arguments) == uses


def test_memory_that_changed_is_compared_even_if_its_pointer_is_const():
    (view,) = declared(launch_of("kernel void k(global const int *x) {}", BUFFER)).views
    assert view.writable


@pytest.mark.parametrize(
    ("source", "argument", "reason"),
    [
        ("kernel void k(global int *x) {}", {"value": b"handle!!"}, "unknown kind"),
        ("kernel void k(read_only pipe int x) {}", {"value": b"handle!!"}, "unknown kind"),
        ("kernel void k(int x) {}", BUFFER, "unknown kind"),
        ("global int n;\nkernel void k(global int *x) {}", BUFFER, "keeps variables"),
        ("kernel void k(global int *x) {}", {"image": [1]}, "damaged"),
    ],
)
def test_a_launch_whose_replay_would_mislead_is_not_recorded(source, argument, reason):
    assert reason in launch_of(source, argument, options="-cl-std=CL2.0").unrecorded


@pytest.mark.slow
def test_a_kernel_with_subgroups_runs_only_in_those_of_its_own_size(launches, cpu):
    (launch,) = of(launches, "reversed")
    seen = replayed(launches, replace(launch, arguments={**launch.arguments, "subgroup": 3}), cpu)
    assert seen.outcome == "unsupported"
    assert "subgroups of 3" in seen.message
