"""The Linux builds of real runtimes, and AARs and APKs packed from them."""

import platform
import subprocess
import zipfile
from pathlib import Path

from harness.environments import environment
from harness.models import tensorfile
from tests.parts import ROOT, x86_only

TINY_LITERTLM = ROOT / "examples/frameworks/litert-lm/tiny.litertlm"
ANDROID_ABI = {"aarch64": "arm64-v8a"}.get(platform.machine(), platform.machine())
"""What a virtual phone says that it is."""


def wheel_libraries(requirement, pattern):
    x86_only(requirement)
    found = sorted(environment([requirement], ROOT).glob(f"lib/*/site-packages/{pattern}"))
    assert found, f"{requirement} has no {pattern}"
    return found


def litert(release):
    paths = wheel_libraries(f"ai-edge-litert=={release}", "ai_edge_litert/libLiteRt*.so")
    return {path.name: path for path in paths}


def onnxruntime(release):
    pattern = "onnxruntime/capi/libonnxruntime.so.*"
    return {"libonnxruntime.so": wheel_libraries(f"onnxruntime-webgpu=={release}", pattern)[0]}


def pack(path, libraries, abis=(ANDROID_ABI,)):
    """Laid out as Gradle does it. A library is a file, or its bytes."""
    top = "jni" if path.suffix == ".aar" else "lib"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("classes.jar" if path.suffix == ".aar" else "classes.dex", b"")
        for abi in abis:
            for name, library in libraries.items():
                content = library.read_bytes() if isinstance(library, Path) else library
                archive.writestr(f"{top}/{abi}/{name}", content)
    return path


def run_runner(command, folder, runtime, library, model, inputs, *more, env=None):
    """The ended process, and the outputs that it wrote. `inputs` are tensors, or a file's bytes."""
    content = inputs if isinstance(inputs, bytes) else tensorfile.encode(inputs)
    (folder / "inputs").write_bytes(content)
    written = folder / "outputs"
    written.unlink(missing_ok=True)
    words = ["--runtime", runtime, "--library", library, "--model", model]
    words += ["--inputs", folder / "inputs", "--outputs", written, *more]
    done = subprocess.run(
        [*command, *words], env=env, capture_output=True, text=True, errors="replace", timeout=600
    )
    return done, tensorfile.decode(written.read_bytes()) if written.exists() else None
