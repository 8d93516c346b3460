"""Real frameworks: captured, held against a loader layer, and replayed."""

import re
import sys

import pytest

from harness.cache import cache_folder
from harness.capture.folder import read_capture, write_capture
from harness.capture.gather import gather
from harness.capture.program import Command, record
from harness.capture.steps import steps_of
from harness.capture.usage import usage_of
from harness.devices.entry import Entry, Kind
from harness.devices.identity import identify
from harness.transport import Exit
from tests.capture.clients import not_passed, replayed
from tests.capture.test_command import PYOPENCL
from tests.layers import Fault, fault_env, validation_env, validation_errors
from tests.parts import x86_only
from tests.subjects.llama import llama_programs
from tests.subjects.workloads import EXAMPLES, SMALL_MUL, TINY_GGUF, example, run, software, verdict

pytestmark = pytest.mark.slow

CREATE = "vkCreateComputePipelines"
LITERT = """
import sys
from ai_edge_litert import compiled_model as litert
options = litert.Options(litert.HardwareAccelerator.GPU)
model = litert.CompiledModel.from_file(sys.argv[1], options=options)
outputs = model.create_output_buffers(0)
model.run_by_index(0, model.create_input_buffers(0), outputs)
outputs[0].read(1, "float32")
"""
SHORT = ["-ngl", "99", "-p", "0", "-n", "1", "-r", "1"]


def cached():
    """With its cache on, lavapipe compiles llama.cpp's pipelines once and not in every test."""
    folder = str(cache_folder("tests") / "mesa")
    return {"MESA_SHADER_CACHE_DISABLE": "false", "MESA_SHADER_CACHE_DIR": folder}


def captured(argv, env, folder):
    """Through the folder, and with how many pipelines the loader's layer saw."""
    log = folder / "calls"
    entry = Entry("cpu", Kind.SOFTWARE, "default", env=cached() | env | fault_env(log=log))
    recorded = record(Command([str(word) for word in argv], 900), entry, print)
    assert recorded.exit == Exit(code=0)
    steps = steps_of(recorded.journal)
    write_capture(gather(steps), folder / "capture")
    layer = log.read_text().split().count(CREATE) if log.exists() else 0
    ours = sum(len(step.shaders) for step in steps if step.call == CREATE)
    print(f"{ours} pipelines captured, and {layer} seen by the layer")
    assert ours >= max(layer, 1)
    return read_capture(folder / "capture"), ours


def rules_broken(log):
    """A layer that is older than the driver objects to features that it has not heard of."""
    errors = (line for line in validation_errors(log) if "unknown VkStructureType" not in line)
    return set(re.findall(r"Validation Error: \[ (\S+) \]", "\n".join(errors)))


def check_replay(capture, original=""):
    """`original` is what the program itself printed under the validation layers."""
    with software(env=cached() | validation_env()) as device:
        results = replayed(capture, device)
    assert not_passed(results) == {}
    log = "\n".join(seen.log for seen in results.values())
    print(f"{len(results)} cases break {rules_broken(log)}; the program {rules_broken(original)}")
    assert rules_broken(log) <= rules_broken(original)


def python_of(name):
    x86_only(f"{name} on conda-forge's lavapipe")
    return example(name).versions[-1].path / "bin/python"


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    argv = [llama_programs() / "llama-bench", "-m", TINY_GGUF, *SHORT]
    capture, pipelines = captured(
        argv, {"GGML_VK_VISIBLE_DEVICES": "0"}, tmp_path_factory.mktemp("llama")
    )
    assert pipelines == 249
    return capture


def test_llama_cpp_replays_cleanly(llama):
    assert dict(llama.allocations)["vulkan"]
    check_replay(llama)


def test_litert_replays_as_cleanly_as_it_ran(tmp_path, capfd):
    argv = [python_of("litert"), "-c", LITERT, SMALL_MUL]
    capture, _ = captured(argv, validation_env(), tmp_path)
    check_replay(capture, "".join(capfd.readouterr()))


def test_ncnn_replays_cleanly(tmp_path):
    """It opens the driver without the loader, so no layer sees the program itself."""
    files = [EXAMPLES / "ncnn/run.py", EXAMPLES / "ncnn/square.param", tmp_path / "output"]
    check_replay(captured([python_of("ncnn"), *files], {}, tmp_path)[0])


def test_pyopencl_builds_nothing_that_only_a_layer_sees(tmp_path):
    log = tmp_path / "calls"
    entry = Entry("cpu", Kind.SOFTWARE, "default", env=fault_env(log=log))
    recorded = record(Command([sys.executable, "-c", PYOPENCL], 900), entry, print)
    assert recorded.exit == Exit(code=0)
    ours = sum(step.call == "clBuildProgram" for step in steps_of(recorded.journal))
    assert ours == log.read_text().split().count("clBuildProgram") == 3
    assert [identify(each.raw).family for each in usage_of(recorded.journal).worked] == ["PoCL"]


def marked(capture):
    """An early pipeline, and bytes from the end of its module that no other one holds."""
    for shader in capture.shaders[20:]:
        mark = shader.code[-400:]
        if sum(mark in other.code for other in capture.shaders) == 1:
            return shader, mark
    raise AssertionError("every module is shared")


@pytest.mark.parametrize(("action", "outcome"), [("hang", "hang"), (-3, "fail")])
def test_one_bad_pipeline_of_llama_cpp_is_named_and_alone_fails_the_replay(
    llama, action, outcome, tmp_path
):
    guilty, mark = marked(llama)
    version = {"path": str(llama_programs())}
    with software(env=cached() | fault_env(Fault(CREATE, action, match=mark))) as device:
        keys = {"framework": "llama.cpp", "model": TINY_GGUF, "timeout": 45, "args": SHORT}
        seen = run(tmp_path, device, version, **keys)
        assert seen.outcome in (("hang",) if action == "hang" else ("fail", "crash")), seen.message
        assert (seen.stage, seen.stage_source, seen.kernel) == ("compile", "capture", guilty.name)
        print(seen.message)
        results = replayed(llama, device, timeout=30)
    assert list(not_passed(results)) == [guilty.name]
    assert verdict(results[guilty.name]) == (outcome, "compile")
