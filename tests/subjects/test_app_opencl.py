"""Whether the app whose libraries passed from the shell could have loaded OpenCL."""

import contextlib
import struct
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.devices.machine import PublicOpencl, System
from harness.results.cell import Api, Observation, Outcome, Stage
from harness.results.profile import Facts
from harness.subjects.app_opencl import as_in_an_app
from harness.subjects.manifest import Manifest, read_manifest
from harness.subjects.version import Source, Version
from tests.models.made import tflite_chain
from tests.subjects.packages import pack
from tests.subjects.test_model_runner import library_from
from tests.subjects.workloads import run, verdict

CL = "libOpenCL.so"
VENDORS = PublicOpencl(vendor=(CL,))
GLES_ONLY = {"public": PublicOpencl(), "api": Api.GLES}
PASSED = Observation(outcome=Outcome.PASS, stages=dict.fromkeys(Stage, Outcome.PASS))
NAME, TARGET_SDK, MIN_SDK, REQUIRED = 0x01010003, 0x01010270, 0x0101020C, 0x0101028E


def chunk(kind, header, body):
    return struct.pack("<HHI", kind, 8 + len(header), 8 + len(header) + len(body)) + header + body


def manifest(target_sdk, *libraries, utf8=False, min_sdk=24, required=False):
    """Binary XML. The attributes' names are blank, as a shrinker leaves them."""
    strings = ["", "", "", "", "uses-sdk", "uses-native-library", "uses-library", CL, *libraries]
    offsets, texts = b"", b""
    for text in strings:
        offsets += struct.pack("<I", len(texts))
        if utf8:
            texts += bytes([len(text), len(text)]) + text.encode() + b"\0"
        else:
            texts += struct.pack("<H", len(text)) + text.encode("utf-16-le") + b"\0\0"
    counts = struct.pack("<5I", len(strings), 0, 0x100 * utf8, 28 + len(offsets), 0)
    body = chunk(0x1, counts, offsets + texts + bytes(-len(texts) % 4))
    body += chunk(0x180, b"", struct.pack("<4I", NAME, TARGET_SDK, MIN_SDK, REQUIRED))

    def element(tag, *attributes):
        content = struct.pack("<iI6H", -1, strings.index(tag), 20, 20, len(attributes), 0, 0, 0)
        for name, kind, value in attributes:
            content += struct.pack("<iIiHxBI", -1, name, -1, 8, kind, value)
        return chunk(0x102, bytes(8), content)

    if target_sdk:
        body += element("uses-sdk", (2, 0x10, min_sdk), (1, 0x10, target_sdk))
    # This one is for Java libraries, and a common slip.
    body += element("uses-library", (0, 0x3, strings.index(CL)))
    for library in libraries:
        optional = [] if required else [(3, 0x12, 0)]
        body += element("uses-native-library", (0, 0x3, strings.index(library)), *optional)
    return chunk(0x3, b"", body)


def judged(folder, manifests, public=VENDORS, sdk=34, suffix=".apk", api=Api.OPENCL, seen=PASSED):
    """Every file is declared as an AAR, which must not keep an app's manifest from being read."""
    names = [f"{number}{suffix}" for number in range(len(manifests))]
    for name, content in zip(names, manifests, strict=True):
        with zipfile.ZipFile(folder / name, "w") as archive:
            archive.writestr("AndroidManifest.xml" if content else "classes.jar", content)
    version = Version("litert", "1", Source.AAR, tuple(names), folder / "subject.yaml", 1)
    return as_in_an_app(seen, version, System(Facts(sdk=sdk), "", "", {}, public), api)


@pytest.mark.parametrize("utf8", [False, True])
def test_a_manifest_is_read_in_either_encoding(utf8):
    read = read_manifest(manifest(34, CL, "libcdsprpc.so", utf8=utf8))
    assert read == Manifest(34, frozenset({CL, "libcdsprpc.so"}), frozenset(), 24)


@given(st.integers(0, 400), st.binary(max_size=8), st.integers(0, 8))
def test_a_damaged_manifest_raises_nothing_but_a_value_error(at, inserted, dropped):
    whole = manifest(34, CL)
    with contextlib.suppress(ValueError):
        assert isinstance(read_manifest(whole[:at] + inserted + whole[at + dropped :]), Manifest)


@pytest.mark.parametrize(
    ("manifests", "keys", "outcome", "words"),
    [
        ([manifest(34, CL)], {}, "pass", ""),
        ([manifest(30)], {}, "pass", ""),
        ([manifest(34)], {"sdk": 30}, "pass", ""),
        ([manifest(34)], {"public": PublicOpencl(system=(CL,))}, "pass", ""),
        ([manifest(None), manifest(34, CL)], {}, "pass", ""),
        ([manifest(31)], {}, "fallback", f'<uses-native-library android:name="{CL}"'),
        (
            [manifest(34, CL)],
            {"public": PublicOpencl(vendor=("libOpenCL-pixel.so",))},
            "fallback",
            "libOpenCL-pixel.so",
        ),
        ([manifest(34, CL)], {"public": PublicOpencl()}, "unsupported", "no app may load"),
        ([b""], {"public": PublicOpencl(), "suffix": ".aar"}, "unsupported", "no app may"),
        ([b""], {"suffix": ".aar"}, "pass", ""),
        ([b""], {"suffix": ".aab"}, "unverified", "a bundle's manifest"),
        ([manifest(34)], {"suffix": ".APK"}, "fallback", "cannot load OpenCL"),
        ([manifest(34)], {"api": Api.GLES}, "pass", ""),
        ([manifest(34, min_sdk=29)], {"sdk": 29}, "pass", ""),
        ([manifest(34, min_sdk=29)], {"sdk": 28, "api": Api.GLES}, "unsupported", "minSdkVersion"),
        ([manifest(34, CL, required=True)], {}, "pass", ""),
        ([manifest(34, CL)], GLES_ONLY, "pass", ""),
        ([manifest(30, CL, required=True)], GLES_ONLY, "pass", ""),
        ([manifest(34, CL, required=True)], GLES_ONLY, "unsupported", f"it requires {CL}"),
        ([manifest(34, CL)], {"public": None}, "unverified", "public.libraries.txt"),
        ([manifest(None)], {}, "unverified", "base APK"),
        ([b""], {}, "unverified", "0.apk has no AndroidManifest.xml"),
        ([b"<manifest/>"], {}, "unverified", "not binary XML"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_pass_stands_only_where_the_app_could_have_had_it(
    tmp_path, manifests, keys, outcome, words
):
    seen = judged(tmp_path, manifests, **keys)
    assert (seen.outcome, words in seen.message) == (outcome, True), seen.message
    assert seen.stages[Stage.LOAD] == outcome


def test_a_failure_stands_whatever_the_manifest_says(tmp_path):
    wrong = Observation(outcome=Outcome.WRONG, stage=Stage.EXECUTION)
    assert judged(tmp_path, [manifest(34)], seen=wrong) == wrong


def test_an_apk_passes_on_a_phone_only_with_the_element_in_its_manifest(tmp_path, phone):
    library = library_from(tmp_path, Path(__file__).with_name("echo_tflite.c").read_text())
    model = tflite_chain(tmp_path / "m.tflite", "ABS")
    for declared, expected in (([CL], ("pass", None)), ([], ("fallback", "load"))):
        apk = pack(tmp_path / f"{len(declared)}.apk", {"libtensorflowlite_jni.so": library})
        with zipfile.ZipFile(apk, "a") as archive:
            archive.writestr("AndroidManifest.xml", manifest(34, *declared))
        keys = {"framework": "tflite", "model": model, "capture": "false"}
        seen = run(tmp_path, phone, {"apk": apk.name}, **keys)
        assert verdict(seen) == expected, seen.message
    with zipfile.ZipFile(apk) as archive:
        archive.extractall(tmp_path / "unpacked")
    assert verdict(run(tmp_path, phone, {"path": "unpacked"}, **keys)) == ("fallback", "load")
