"""Finding a runtime, its release and its build for a device in an AAR, an APK or a folder."""

import random
import re
import zipfile
from pathlib import Path

import pytest

from harness.devices.machine import System
from harness.errors import InputError
from harness.models.formats import read_model
from harness.results.profile import Facts
from harness.subjects.libraries import best_abi, libraries_in, with_dependencies
from harness.subjects.runtimes.choose import refuse_unused_files, versions_for
from tests.subjects.packages import TINY_LITERTLM, pack
from tests.subjects.workloads import script, subject, write

ONNXRUNTIME = {"libonnxruntime.so": b"\0VERS_1.27.0\0"}
LITERT = {"libLiteRt.so": b"1", "libLiteRtClGlAccelerator.so": b"2"}
TFLITE = {"libtensorflowlite_jni.so": b"\x002.16.1\0"}
DELEGATE = {"libtensorflowlite_gpu_jni.so": b""}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path / "cache"))


def chosen(folder, model, *asked):
    pairs = versions_for(Path(model), asked, folder)
    return [(runtime.name, version.version, runtime.apis(version)[0]) for runtime, version in pairs]


@pytest.mark.parametrize(
    ("name", "libraries", "model", "expected"),
    [
        ("sdk-3.1.0.aar", ONNXRUNTIME, "m.onnx", "onnxruntime 1.27.0 vulkan"),
        ("app.apk", ONNXRUNTIME | LITERT, "m.onnx", "onnxruntime 1.27.0 vulkan"),
        ("litert-2.1.0rc1.aar", LITERT, "m.tflite", "litert 2.1.0rc1 opencl"),
        ("my app-7.2.0.apk", LITERT, "m.tflite", r"litert my_app-7.2.0\+[0-9a-f]{8} opencl"),
        (
            "app.aab",
            TFLITE | DELEGATE | {"libLiteRt.so": b""},
            "m.tflite",
            "litert 2.16.1 opencl",
        ),
        (
            "lm-0.20.1-py3-none-android_23_arm64_v8a.whl",
            {"liblitert-lm.so": b""},
            "m.litertlm",
            "litert-lm 0.20.1 opencl",
        ),
    ],
)
def test_the_runtime_and_its_release_are_recognised(tmp_path, name, libraries, model, expected):
    pack(tmp_path / name, libraries)
    [found] = chosen(tmp_path, model, name)
    assert re.fullmatch(expected, " ".join(found))


def test_an_apps_version_changes_with_its_runtime_and_with_nothing_else(tmp_path):
    names = []
    for more in ({}, {"libgame.so": b"new"}, {"libLiteRtClGlAccelerator.so": b"new"}):
        pack(tmp_path / "app.apk", LITERT | more)
        names.append(chosen(tmp_path, "m.tflite", "app.apk")[0][1])
    assert names[0] == names[1] != names[2]


def test_two_builds_of_one_release_stay_two_versions(tmp_path):
    for name in ("a.aar", "b.apk"):
        pack(tmp_path / name, ONNXRUNTIME)
    versions = [found[1] for found in chosen(tmp_path, "m.onnx", "a.aar", "b.apk", "a.aar")]
    assert versions == ["1.27.0", "1.27.0+b"]


def test_commas_join_the_aars_of_one_version(tmp_path):
    pack(tmp_path / "a.aar", TFLITE)
    pack(tmp_path / "b.aar", DELEGATE)
    [(_, version)] = versions_for(Path("m.tflite"), ["a.aar,b.aar"], tmp_path)
    assert [path.name for path in version.files()] == ["a.aar", "b.aar"]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ("absent.apk", "absent.apk: there is no such file"),
        ("onnx.aar,absent.aar", "absent.aar: there is no such file"),
        ("game.apk", "game.apk: holds no library of a runtime that is known"),
        ("cut.aar", "cut.aar: is not a whole AAR, APK or wheel"),
        ("onnx.aar", "cannot be run by onnx.aar. Add a --runtime of litert"),
    ],
)
def test_a_file_that_cannot_run_the_model_is_refused(tmp_path, asked, message):
    pack(tmp_path / "game.apk", {"libunity.so": b""})
    write(tmp_path / "cut.aar", pack(tmp_path / "onnx.aar", ONNXRUNTIME).read_bytes()[:-30])
    with pytest.raises(InputError, match=message):
        chosen(tmp_path, "m.tflite", asked)


def test_an_apk_that_runs_none_of_the_models_is_refused_beside_one_that_does(tmp_path):
    pack(tmp_path / "a.aar", LITERT)
    pack(tmp_path / "app.apk", ONNXRUNTIME)
    asked = ["a.aar", "app.apk", "openvino"]
    refuse_unused_files([Path("m.tflite"), Path("m.onnx")], asked, tmp_path)
    with pytest.raises(InputError, match=r"app\.apk: holds onnxruntime, which runs none"):
        refuse_unused_files([Path("m.tflite")], asked, tmp_path)


def test_of_an_apps_libraries_only_those_count_that_android_loads(tmp_path):
    loaded = ["lib/x86/liba.so", "base/lib/x86/libb.so"]
    others = ["res/raw/libc.so", "base/assets/lib/x86/libd.so", "jni/x86/libe.so", "lib/libf.so"]
    with zipfile.ZipFile(tmp_path / "app.zip", "w") as archive:
        for member in ("classes.dex", *loaded, *others):
            archive.writestr(member, b"")
    assert [each.member for each in libraries_in([tmp_path / "app.zip"])] == loaded


def phone(abis):
    facts = Facts(abi=abis[0], android="14")
    return System(facts, "", abis[0], {"ro.product.cpu.abilist": ",".join(abis)})


@pytest.mark.parametrize(
    ("built", "abis", "taken"),
    [
        (["armeabi-v7a", "arm64-v8a", "x86"], ["arm64-v8a", "armeabi-v7a"], "arm64-v8a"),
        (["armeabi-v7a", "x86_64"], ["arm64-v8a", "armeabi-v7a"], "armeabi-v7a"),
        (["armeabi-v7a", "x86_64"], ["arm64-v8a"], None),
    ],
)
def test_a_phone_gets_the_build_that_its_apps_would(tmp_path, built, abis, taken):
    best = best_abi(libraries_in([pack(tmp_path / "a.apk", ONNXRUNTIME, built)]), phone(abis))
    assert (best and best.abi) == taken


def test_only_the_libraries_that_the_runtime_names_travel(tmp_path):
    held = {"liba.so": b"libb.so\0", "libb.so": b"libc++_shared.so\0liba.so\0"}
    held |= {"libc++_shared.so": b"", "libgame.so": b"liba.so\0"}
    libraries = libraries_in([pack(tmp_path / "a.apk", held, ["x86", "arm64-v8a"])])
    wanted = best_abi([each for each in libraries if each.name == "liba.so"], phone(["arm64-v8a"]))
    members = [each.member for each in with_dependencies([wanted], libraries)]
    assert members == [f"lib/arm64-v8a/{name}" for name in list(held)[:3]]


def test_a_members_name_cannot_lead_out_of_the_cache(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.aar", "w") as archive:
        archive.writestr("../../../libx.so", b"x")
    [library] = libraries_in([tmp_path / "a.aar"])
    assert library.on_disk().resolve().is_relative_to(tmp_path / "cache")


def test_a_damaged_archive_is_an_input_error_or_gives_the_right_bytes(tmp_path):
    content, rng = b"\0VERS_1.27.0\0" * 20, random.Random(0)
    with zipfile.ZipFile(tmp_path / "whole.aar", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("jni/x86/libonnxruntime.so", content)
    refused = 0
    for number in range(400):
        damaged = bytearray((tmp_path / "whole.aar").read_bytes())
        damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        try:
            for library in libraries_in([write(tmp_path / f"{number}.aar", bytes(damaged))]):
                assert library.read() == content
        except InputError:
            refused += 1
    assert refused > 100


def test_a_build_with_a_benchmark_program_stays_with_its_preset(tmp_path):
    write(tmp_path / "v1/x86_64/libtensorflowlite.so", "")
    keys = {"framework": "tflite", "model": "m.tflite", "cpu_ops": ["MUL"]}
    assert subject(tmp_path, **keys).workloads[0].cpu_ops == ("MUL",)
    script(tmp_path / "v1/x86_64/benchmark_model", "")
    with pytest.raises(InputError, match="a benchmark program runs it"):
        subject(tmp_path, **keys)


def test_an_aar_needs_a_model_to_run(tmp_path):
    with pytest.raises(InputError, match='needs a "model", and the "framework"'):
        subject(tmp_path, {"aar": "a.aar"}, command="run", proof="ran")


@pytest.mark.parametrize("kept", [0, 8, 40, 20_000, -1])
def test_a_language_model_that_is_cut_short_is_refused(tmp_path, kept):
    assert read_model(TINY_LITERTLM).coarse
    with pytest.raises(InputError, match=r"is not a \.litertlm model, or is cut short"):
        read_model(write(tmp_path / "m.litertlm", TINY_LITERTLM.read_bytes()[:kept]))
