"""Models on virtual phones, with the Linux builds of real runtimes packed as AARs and APKs.

HARNESS_TFLITE names a folder with Linux builds of libtensorflowlite_c.so, of its OpenCL delegate
as libtensorflowlite_gpu_jni.so, and of the libraries that those need.
"""

import json
import os
import struct
import sys
from pathlib import Path

import pytest
import yaml

from tests.layers import Fault, fault_env, miscompile_env
from tests.models.made import onnx_chain, tflite_chain
from tests.parts import need, x86_only
from tests.rack import Rack
from tests.subjects import packages
from tests.subjects.workloads import EXAMPLES, SMALL_MUL, TINY_GGUF, opened, run, verdict, write

RUSTICL = Path("/etc/OpenCL/vendors/rusticl.icd")


@pytest.fixture(scope="module")
def rack(tmp_path_factory):
    x86_only("conda-forge's lavapipe")
    with Rack(tmp_path_factory.mktemp("rack"), phones=2) as rack:
        yield rack


def harness(rack, folder, *arguments, status):
    done = rack.run([sys.executable, "-m", "harness", *arguments], cwd=folder, timeout=1500)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def test_an_aar_and_an_apk_on_two_phones_of_which_one_miscompiles(tmp_path, rack):
    devices = {"good": rack.phones[0].described(), "bad": rack.phones[1].described()}
    devices["bad"]["env"] = miscompile_env("Sin", "Cos")
    write(tmp_path / "devices.yaml", yaml.safe_dump({"devices": devices}))
    tflite_chain(tmp_path / "m.tflite", "TANH", "SIN", "ABS")
    onnx_chain(tmp_path / "m.onnx", "Abs", "Sin", "Exp")
    packages.pack(tmp_path / "litert-2.2.0.aar", packages.litert("2.2.0"))
    packages.pack(tmp_path / "onnxruntime.aar", packages.onnxruntime("1.25.1"))
    packages.pack(tmp_path / "app.apk", packages.litert("2.4.1") | packages.onnxruntime("1.27.0"))
    runtimes = [f"--runtime={name}" for name in ("litert-2.2.0.aar", "onnxruntime.aar", "app.apk")]

    print(harness(rack, tmp_path, "run", "m.tflite", "m.onnx", *runtimes, "--retries=0", status=1))
    cells = json.loads(harness(rack, tmp_path, "matrix", "--format=json", status=1))
    versions = {(cell["case"], cell["version"].partition("+")[0]) for cell in cells}
    assert versions == {
        *(("m.tflite", "2.2.0"), ("m.tflite", "app")),
        *(("m.onnx", "1.25.1"), ("m.onnx", "1.27.0")),
    }
    assert len(cells) == 8
    for cell in cells:
        if cell["device"] == "good":
            assert cell["outcome"] == "pass", cell["message"]
            assert set(cell["stages"].values()) == {"pass"}
            assert {"init", "inference", "error"} <= {each["name"] for each in cell["measurements"]}
        else:
            assert (cell["outcome"], cell["op"].lower()) == ("wrong", "node 1, sin"), cell[
                "message"
            ]
    assert all(phone.leftovers() == [] for phone in rack.phones)


@pytest.mark.slow
def test_diff_names_the_version_that_a_phone_breaks(tmp_path, rack):
    # Only 2.4.1 gives this model's shader the LocalSize (mode 17) of 2 by 4 by 1.
    fault = Fault("vkCmdDispatch", "skip", match=struct.pack("<4I", 17, 2, 4, 1))
    devices = {"good": rack.phones[0].described(), "bad": rack.phones[1].described()}
    devices["bad"]["env"] = fault_env(fault)
    write(tmp_path / "devices.yaml", yaml.safe_dump({"devices": devices}))
    tflite_chain(tmp_path / "m.tflite", "TANH", "SIN", "ABS")
    aars = [
        packages.pack(tmp_path / f"litert-{release}.aar", packages.litert(release))
        for release in ("2.2.0", "2.4.1")
    ]
    runtimes = [f"--runtime={aar.name}" for aar in aars]
    harness(rack, tmp_path, "run", "m.tflite", *runtimes, "--retries=0", status=1)
    said = harness(rack, tmp_path, "diff", "version=2.2.0", "version=2.4.1", status=1)
    print(said)
    assert "Regressions: 1" in said
    assert "bad* (vulkan litert 2.4.1): pass -> wrong" in said


def test_a_package_that_does_not_fit_the_device_says_so(tmp_path, phone, cpu):
    keys = {"framework": "litert", "model": SMALL_MUL, "api": "vulkan"}
    packages.pack(tmp_path / "a.aar", {"libLiteRt.so": b"x"}, ["armeabi-v7a", "x86"])
    packages.pack(tmp_path / "b.aar", {"libLiteRt.so": b"x" * 100})
    packages.pack(tmp_path / "c.aar", {"libother.so": b"x"})
    for name, message in {
        "a.aar": "is built for armeabi-v7a, x86, but this device's ABI is",
        "b.aar": "the runtime's library does not load on this device",
        "c.aar": "has no library with the C API of litert. It holds libother.so",
        "d.aar": "d.aar, which is not there",
    }.items():
        seen = run(tmp_path, phone, {"aar": name}, **keys)
        assert (seen.outcome, message in seen.message) == ("error", True), seen.message
    seen = run(tmp_path, cpu, {"aar": "b.aar"}, **keys)
    assert (seen.outcome, seen.message) == ("skipped", "an AAR runs on Android only")


@pytest.mark.parametrize(("framework", "model"), [("litert", SMALL_MUL), ("llama.cpp", TINY_GGUF)])
def test_an_apk_that_gives_no_runtime_is_an_error_and_not_skipped(
    tmp_path, phone, framework, model
):
    whole = packages.pack(tmp_path / "game.apk", {"libgame.so": b"x"}).read_bytes()
    write(tmp_path / "cut.apk", whole[:-30])
    for name, message in {
        "game.apk": "has no library with the C API",
        "cut.apk": "is not a whole AAR, APK or wheel",
        "absent.apk": "absent.apk, which is not there",
    }.items():
        seen = run(tmp_path, phone, {"apk": name}, framework=framework, model=model, api="vulkan")
        assert (seen.outcome, message in seen.message) == ("error", True), seen.message


def test_only_the_build_that_an_app_would_load_is_run(tmp_path, rack):
    keys = {"framework": "litert", "model": SMALL_MUL, "api": "vulkan"}
    for name in "ab":
        packages.pack(tmp_path / f"{name}.aar", {"libLiteRt.so": name.encode()})
    packages.pack(tmp_path / "base.apk", {"libLiteRt.so": b"x"}, ["x86"])
    packages.pack(tmp_path / "split.apk", {"libgame.so": b"x"})
    rack.phones[0].set_props({"ro.product.cpu.abilist": f"{packages.ANDROID_ABI},x86"})
    with opened(rack.phones[0].entry()) as phone:
        two = run(tmp_path, phone, {"aar": ["a.aar", "b.aar"]}, **keys)
        mixed = run(tmp_path, phone, {"apk": ["base.apk", "split.apk"]}, **keys)
    assert (two.outcome, mixed.outcome) == ("error", "error")
    assert "has two builds of libLiteRt.so" in two.message
    assert "has libgame.so for that ABI, but its libLiteRt.so is for x86" in mixed.message


def test_litert_without_its_gpu_library_is_no_pass(tmp_path, phone):
    """It then runs the model on the CPU, gets the right values and exits 0."""
    packages.pack(tmp_path / "a.apk", {"libLiteRt.so": packages.litert("2.4.1")["libLiteRt.so"]})
    seen = run(tmp_path, phone, {"apk": "a.apk"}, framework="litert", model=SMALL_MUL)
    assert seen.outcome == "fallback", seen.message


@pytest.mark.slow
@pytest.mark.parametrize(("env", "outcome"), [({}, "pass"), (("Tanh", "Exp"), "wrong")])
def test_a_language_model_runs_on_a_phone_from_its_wheel(tmp_path, rack, env, outcome):
    keys = {"framework": "litert-lm", "model": packages.TINY_LITERTLM, "api": "vulkan"}
    with opened(rack.phones[0].entry(env=env and miscompile_env(*env))) as phone:
        seen = run(tmp_path, phone, {"pip": "litert-lm-api==0.20.1"}, **keys)
    assert seen.outcome == outcome, seen.message


@pytest.fixture
def tflite_aars(tmp_path):
    folder = os.environ.get("HARNESS_TFLITE")
    if not folder:
        pytest.skip("HARNESS_TFLITE names no build of TFLite with its OpenCL delegate")
    libraries = {path.name: path for path in Path(folder).glob("lib*.so*")}
    # TFLite asks for the loader by this name, which Debian keeps for its package of headers.
    libraries["libOpenCL.so"] = next(Path("/usr/lib").glob("*/libOpenCL.so.1"))
    core = {"libtensorflowlite_jni.so": libraries.pop("libtensorflowlite_c.so")}
    packages.pack(tmp_path / "tflite.aar", core)
    packages.pack(tmp_path / "tflite-gpu.aar", libraries)
    return {"aar": ["tflite.aar", "tflite-gpu.aar"]}


@pytest.mark.slow
def test_tflites_opencl_delegate_runs_from_its_two_aars(tmp_path, rack, tflite_aars):
    # PoCL on an AMD processor passes for an AMD GPU, but lacks the images that TFLite then uses.
    need(RUSTICL.exists(), "mesa-opencl-icd")
    env = {"OCL_ICD_VENDORS": str(RUSTICL), "RUSTICL_ENABLE": "llvmpipe"} | fault_env(as_gpu=True)
    with opened(rack.phones[0].entry(env=env)) as phone:
        model = tflite_chain(tmp_path / "m.tflite", "TANH", "SIN", "ABS")
        seen = run(tmp_path, phone, tflite_aars, framework="tflite", model=model)
        assert seen.outcome == "pass", seen.message
        model = EXAMPLES / "litert/partly_on_cpu.tflite"
        seen = run(tmp_path, phone, tflite_aars, framework="tflite", model=model)
        assert verdict(seen) == ("fallback", "compile"), seen.message
        assert "LOG_SOFTMAX" in seen.message
        seen = run(tmp_path, phone, {"aar": "tflite.aar"}, framework="tflite", model=model)
        assert (seen.outcome, "has no GPU delegate" in seen.message) == ("error", True)
