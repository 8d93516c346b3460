"""The C program by itself, on the CPU of real runtimes."""

import os
import random
import re
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from harness.environments import wheels_for
from harness.models import tensorfile
from harness.runner.build import ABIS, Product, build, host_abi
from harness.runner.products import MODEL_RUNNER
from harness.subjects.libraries import libraries_in
from tests.parts import ROOT, program
from tests.runner.native.test_abis import ANDROID, android_systems, processor, readelf
from tests.subjects import packages
from tests.subjects.workloads import EXAMPLES, write

MUL = EXAMPLES / "litert/models/bad_1x2_2.tflite"
OPERANDS = {"x": np.float32([[1, 2]]), "y": np.float32([3, 4])}
LITERT_LM = "litert-lm-api==0.20.1"
CORTEX_A72 = (
    "processor\t: {}\nFeatures\t: fp asimd\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
    "CPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n"
)


@pytest.fixture
def runner(tmp_path):
    def run(*arguments):
        return packages.run_runner([build(MODEL_RUNNER, host_abi())], tmp_path, *arguments)

    return run


def onnx_model(path, nodes, inputs, outputs):
    ends = [
        [helper.make_tensor_value_info(name, kind, None) for name, kind in end.items()]
        for end in (inputs, outputs)
    ]
    graph = helper.make_graph(nodes, "test", *ends)
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opsets), path)
    return path


def library_from(folder, source):
    (folder / "library.c").write_text(source)
    command = [program("cc"), "-shared", "-fPIC", "library.c", "-o", "library.so"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "library.so"


# 2.1.3 changed how the GPU's options are set, and 2.1.6 how a model is read.
@pytest.mark.parametrize(
    "release", [*(pytest.param(old, marks=pytest.mark.slow) for old in ("2.1.2", "2.1.5")), "2.4.1"]
)
def test_litert_multiplies_and_each_inference_is_timed(runner, release):
    library = packages.litert(release)["libLiteRt.so"]
    done, outputs = runner("litert", library, MUL, dict(reversed(OPERANDS.items())), "--runs=3")
    assert outputs["product"].tolist() == [[3, 8]]
    assert re.search(r"^harness: inference( \d+\.\d+){3}$", done.stderr, re.MULTILINE)
    assert (done.returncode, done.stderr.split()[-1]) == (0, "done")


def test_tensors_of_every_type_and_shape_come_back_as_they_went(runner, tmp_path):
    rng = np.random.default_rng(0)
    types = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64"
    shapes = [(), (0,), (3,), (2, 0, 5), (1, 2, 3, 4, 1, 2)]
    given = {
        f"{dtype} of {shape} é": rng.integers(0, 100, shape).astype(dtype)
        for dtype in types.split()
        for shape in shapes
    }
    kinds = {name: helper.np_dtype_to_tensor_dtype(each.dtype) for name, each in given.items()}
    nodes = [helper.make_node("Identity", [name], [f"{name}'"]) for name in given]
    copies = {f"{name}'": kind for name, kind in kinds.items()}
    model = onnx_model(tmp_path / "m.onnx", nodes, kinds, copies)
    library = packages.onnxruntime("1.27.0")["libonnxruntime.so"]
    done, outputs = runner("onnxruntime", library, model, given)
    assert done.returncode == 0, done.stderr
    for name, tensor in given.items():
        np.testing.assert_array_equal(outputs[f"{name}'"], tensor, strict=True)


def test_a_failed_call_is_exit_1_with_the_runtimes_reason(runner, tmp_path):
    floats = dict.fromkeys("xy", TensorProto.FLOAT)
    nodes = [helper.make_node("MatMul", ["x", "y"], ["z"])]
    model = onnx_model(tmp_path / "m.onnx", nodes, floats, {"z": TensorProto.FLOAT})
    library = packages.onnxruntime("1.27.0")["libonnxruntime.so"]
    done, outputs = runner("onnxruntime", library, model, OPERANDS | {"y": np.float32([[1]])})
    assert (done.returncode, outputs) == (1, None)
    assert re.search("Run failed: .*MatMul dimension mismatch", done.stderr)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"x": OPERANDS["x"]}, "the model takes 2 inputs, and 1 were given"),
        (OPERANDS | {"y": np.int32([3, 4])}, 'the input "y" is 8 bytes of int32'),
    ],
)
def test_inputs_that_do_not_fit_are_an_error(runner, inputs, message):
    done, outputs = runner("litert", packages.litert("2.4.1")["libLiteRt.so"], MUL, inputs)
    assert (done.returncode, outputs) == (2, None)
    assert f"harness: error {message}" in done.stderr


NEWER_LITERT = 'int LiteRtGetRuntimeAbiVersion(const char **text) { *text = "2.0.0"; return 0; }'
OLDER_ONNXRUNTIME = """
static void *api(unsigned version) { return 0; }
static const char *release(void) { return "1.8.0"; }
void *OrtGetApiBase(void) { static void *base[] = {api, release}; return base; }"""


@pytest.mark.parametrize(
    ("runtime", "source", "message"),
    [
        ("litert", "", "has no LiteRtCreateEnvironment: .* runs LiteRT 2.1 to"),
        ("litert", NEWER_LITERT, "too new: its ABI is 2.0.0"),
        ("onnxruntime", OLDER_ONNXRUNTIME, "ONNX Runtime 1.8.0 has no version 12"),
        ("tflite", "", "has no TfLiteModelCreateFromFile"),
        ("litert-lm", "", "has no litert_lm_get_api_version: .* 0.19 and later"),
        ("litert", None, "does not load on this device: .*invalid ELF header"),
    ],
)
def test_a_library_that_cannot_be_driven_is_an_error(runner, tmp_path, runtime, source, message):
    library = __file__ if source is None else library_from(tmp_path, source)
    done, _ = runner(runtime, library, MUL, OPERANDS)
    assert done.returncode == 2
    assert re.search(f"^harness: error .*{message}", done.stderr, re.MULTILINE)


def test_a_damaged_file_of_inputs_never_crashes_it(runner):
    rng, whole = random.Random(0), tensorfile.encode(OPERANDS)
    lines = [b"", b"\n", b"float32 -", b"float32 1x", b"float32 -1 -4 x\n", b"int8 - 1\n"]
    lines += [b"int8 " + b"1x" * 40 + b"1 1 x\n0", b"int64 4611686018427387904x4 0 x\n"]
    for _ in range(60):
        at = rng.randrange(len(whole))
        lines.append(whole[:at] + rng.choice([b"", b"9", b" ", b"\0", b"x-"]) + whole[at + 1 :])
    for content in lines:
        done, _ = runner("litert", "absent.so", MUL, content)
        assert done.returncode == 2, content
        assert re.search("is damaged at its tensor|does not load", done.stderr), content


@pytest.mark.slow
@pytest.mark.parametrize("abi", ABIS)
def test_it_builds_for_every_device(abi):
    needed = set(re.findall(r"library: \[(.*)\]", readelf("--dynamic", build(MODEL_RUNNER, abi))))
    assert needed <= {"libc.so", "libdl.so"} if abi in ANDROID else "libc.so.6" in needed


def litert_lm_for(abi):
    [library] = libraries_in(wheels_for(abi, [LITERT_LM], ROOT))
    return library.on_disk()


def android_without_a_gpu(folder, library, abi):
    """Writes the graphics libraries that it links to. Each of their functions returns 0."""
    names = re.findall(r"UND ((?:e?gl)[A-Z]\w+)", readelf("--dyn-syms", library))
    (folder / "absent.c").write_text(
        "".join(f"EXPORT long {name}(void) {{ return 0; }}\n" for name in sorted(set(names)))
    )
    for name in ("libEGL.so", "libGLESv2.so", "libGLESv3.so", "libandroid.so"):
        product = Product(name, folder, True, ("-include", "libc.h"))
        (folder / name).symlink_to(build(product, abi))


@pytest.mark.parametrize(("system", "abi"), list(android_systems()))
def test_androids_litert_lm_scores_as_linuxs_does_on_real_bionic(system, abi, runner, tmp_path):
    if abi == "armeabi-v7a":
        pytest.skip("LiteRT-LM has no wheel for 32 bits")
    _, expected = runner("litert-lm", litert_lm_for(host_abi()), packages.TINY_LITERTLM, {})
    library = litert_lm_for(abi)
    android_without_a_gpu(tmp_path, library, abi)
    (tmp_path / "system").symlink_to(system)
    qemu = [program(f"qemu-{processor(abi)}"), "-L", tmp_path, "-E", f"LD_LIBRARY_PATH={tmp_path}"]
    if abi == "arm64-v8a":
        # XNNPACK crashes where this file describes another processor than the one it runs on.
        cores = "".join(CORTEX_A72.format(core) for core in range(os.cpu_count()))
        write(tmp_path / "proc/cpuinfo", cores)
        qemu += ["-cpu", "cortex-a72"]
    command = [*qemu, build(MODEL_RUNNER, abi)]
    done, outputs = packages.run_runner(
        command, tmp_path, "litert-lm", library, packages.TINY_LITERTLM, {}, "--runs=1"
    )
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(outputs["scores"], expected["scores"], atol=1e-3)
