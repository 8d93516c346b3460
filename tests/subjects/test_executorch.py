""".pte programs and the script that drives executor_runner.

The slow tests need HARNESS_TEST_EXECUTORCH, a folder that holds `runner/executor_runner`,
`partly.pte` and `partly.pte.cpu`. The model is a small network that ends in a cumsum.
"""

import os
import struct
from pathlib import Path

import numpy as np
import pytest

from harness.errors import InputError
from harness.models.formats import read_model
from harness.models.formats.flatbuffer import Vector, build
from harness.models.formats.pte import read_method
from tests.layers import miscompile_env
from tests.models.checking import check, figures
from tests.subjects.workloads import run, script, verdict, write

INT64, FLOAT32, BFLOAT16 = 4, 6, 15
VK_FLOAT16, VK_FLOAT32 = 4, 5

# Stands in for a model that returns its inputs. It takes the real runner's flags.
RUNNER = """\
# Base name of output file
files=${2#--inputs=}
cp "${files%,*}" output-0.bin && cp "${files#*,}" output-1.bin
echo "I 00:00:00.09 executorch:executor_runner.cpp:564] Model loaded in 7.500000 ms." >&2
for took in 90.0 2.0 4.0; do echo "I] Iteration $((at += 1)) of 3: $took ms" >&2; done
"""


def program(inputs=((FLOAT32, (2, 300)), (INT64, ())), vulkan=VK_FLOAT32, operators=()):
    """One method whose outputs are its inputs, with a part for Vulkan in a segment."""

    def integers(values):
        return Vector(np.int32(values).tobytes(), 4)

    places = integers(range(len(inputs)))
    plan = {
        2: [{0: 5, 1: {0: kind, 2: integers(shape)}} for kind, shape in inputs],
        3: places,
        4: places,
        6: [{0: Vector(name.encode())} for name in operators],
        7: [{0: Vector(b"VulkanBackend"), 1: {0: 1, 1: 0}}] if vulkan else [],
    }
    graph = build({1: [{}, {}, {}], 2: [{0: 5, 1: {0: vulkan or 0}}]}, b"VK00")
    segment = struct.pack("<4x4sHI18x", b"VH00", 30, 32) + graph
    extended_header = struct.pack("<4sIQQ", b"eh00", 24, 0, 4096)
    head = build({1: [plan], 4: [{0: 0, 1: len(segment)}]}, b"ET12" + extended_header)
    return head.ljust(4096, b"\0") + segment


def test_the_file_tells_types_precision_and_what_is_on_the_cpu(tmp_path):
    operators = ["aten::cumsum", "executorch_prim::et_view"]
    method = read_method(write(tmp_path / "m.pte", program(operators=operators)))
    assert [(port.dtype, port.shape) for port in method.inputs] == [
        ("float32", (2, 300)),
        ("int64", ()),
    ]
    assert (method.on_gpu, method.on_cpu, method.coarse) == (3, ("aten::cumsum",), False)
    assert read_model(write(tmp_path / "half.pte", program(vulkan=VK_FLOAT16))).coarse


@pytest.mark.parametrize(
    ("model", "for_cpu", "words"),
    [
        (program()[:-1], None, "cut short"),
        (program([(BFLOAT16, (2,))]), None, "input0 has a type that numpy lacks"),
        (program(), program(), "without the Vulkan partitioner"),
        (program(), program([(FLOAT32, (3,))], vulkan=None), "other inputs"),
    ],
    ids=["cut", "bfloat16", "the same twice", "another model"],
)
def test_what_cannot_be_compared_is_refused(tmp_path, model, for_cpu, words):
    if for_cpu:
        write(tmp_path / "m.pte.cpu", for_cpu)
    with pytest.raises(InputError, match=words):
        read_model(write(tmp_path / "m.pte", model))


def test_tensors_timings_and_endings_pass_through_the_phones_shell(tmp_path, phone):
    def attempt(body=RUNNER, **keys):
        script(tmp_path / "v1/executor_runner", body)
        return run(tmp_path, phone, framework="executorch", model="m.pte", capture="false", **keys)

    write(tmp_path / "m.pte", program())
    seen = attempt()
    assert seen.outcome == "unverified", seen.message
    assert "m.pte.cpu" in seen.message

    np.savez(tmp_path / "values.npz", np.float32(np.arange(600).reshape(2, 300)), np.int64(10))
    seen = attempt(inputs="values.npz", reference="values.npz")
    assert seen.outcome == "pass", seen.message
    assert [figures(seen)[name] for name in ("init", "inference", "error")] == [7.5, 3, 0]

    # An Android build writes to logcat alone.
    on_android = RUNNER.replace("echo", "log -t ExecuTorch").replace(" >&2", "")
    seen = attempt(on_android, inputs="values.npz", reference="values.npz")
    assert [figures(seen)[name] for name in ("init", "inference")] == [7.5, 3]

    assert attempt(f"{RUNNER}kill -ABRT $$").outcome == "crash"
    seen = attempt(f"{RUNNER}echo 'Missing operator: [0] aten::add.out' >&2; kill -ABRT $$")
    assert seen.outcome == "error"
    assert "aten::add.out" in seen.message


@pytest.fixture
def real():
    folder = os.environ.get("HARNESS_TEST_EXECUTORCH")
    if not folder:
        pytest.skip("HARNESS_TEST_EXECUTORCH names no build of ExecuTorch")

    def attempt(name, env=None, **keys):
        return check(Path(folder, name), env, runtime=f"{folder}/runner", **keys)

    return attempt


@pytest.mark.slow
def test_a_real_export_matches_the_cpu_and_lists_what_stayed_there(real):
    seen = real("partly.pte")
    assert seen.outcome == "fallback"
    assert "aten::cumsum" in seen.message
    seen = real("partly.pte", cpu_ops=("aten::cumsum",))
    assert seen.outcome == "pass", seen.message
    assert {"init", "inference", "cpu inference"} <= set(figures(seen))
    assert 0 < figures(seen)["error"] < 1e-5


@pytest.mark.slow
def test_a_driver_that_miscompiles_is_wrong_and_the_kernel_has_its_own_name(real):
    seen = real("partly.pte", miscompile_env("FAdd", "FSub"))
    assert verdict(seen) == ("wrong", "execution"), seen.message
    assert seen.kernel.startswith("linear_"), seen.notes
