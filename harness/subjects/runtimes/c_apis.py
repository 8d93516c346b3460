"""The C APIs that the model runner drives, and how their libraries are recognised."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.results.cell import Api
from harness.subjects.libraries import Library, libraries_in

_RELEASE_IN_NAME = re.compile(r"-(\d+\.\d+(?:\.\d+)?(?:[-.]?(?:alpha|beta|rc|dev|a|b)\d*)?)[-.]")


@dataclass(frozen=True)
class CApi:
    name: str
    """Its name in the model runner."""
    runtime: str
    library: str
    """A pattern for the name of the library that has it."""
    apis: tuple[Api, ...]
    """The default first."""
    gpu_library: str | None = None
    """A pattern for the library beside it that reaches the GPU, where that is a separate one."""
    release: bytes | None = None
    """A pattern for the release in the library's bytes."""

    def builds_in(self, libraries: Sequence[Library]) -> list[Library]:
        return [each for each in libraries if re.fullmatch(self.library, each.name)]

    def gpu_builds_in(self, libraries: Sequence[Library]) -> list[Library]:
        if self.gpu_library is None:
            return []
        return [each for each in libraries if re.fullmatch(self.gpu_library, each.name)]


C_APIS = (
    CApi(
        "litert",
        "litert",
        r"libLiteRt(RuntimeCApi)?\.so",
        (Api.OPENCL, Api.GLES, Api.VULKAN),
        gpu_library=r"libLiteRt(Gpu|ClGl|OpenCl|WebGpu)Accelerator\.so",
    ),
    CApi(
        "tflite",
        "litert",
        r"libtensorflowlite(_c|_jni|_jni_stable)?\.so(\.\d+)*",
        (Api.OPENCL, Api.GLES),
        gpu_library=r"libtensorflowlite_gpu_(jni|delegate)\.so",
        release=rb"(?<![\d._])(2\.\d+\.\d+(?:-(?:rc|dev)\d+)?)\0",
    ),
    CApi(
        "onnxruntime",
        "onnxruntime",
        r"libonnxruntime\.so(\.\d+)*",
        (Api.VULKAN,),
        # The version that the linker gave its symbols.
        release=rb"\0VERS_(\d+\.\d+\.\d+)\0",
    ),
    CApi(
        "llama",
        "llama.cpp",
        r"libllama\.so(\.\d+)*",
        (Api.VULKAN, Api.OPENCL),
        # A build with GGML_BACKEND_DL finds these by their names, and the CPU's too.
        gpu_library=r"libggml-(vulkan|opencl|cpu.*)\.so",
    ),
    CApi("litert-lm", "litert-lm", r"liblitert-lm\.so", (Api.OPENCL, Api.VULKAN)),
)


def c_api_in(libraries: Sequence[Library], runtime: str) -> CApi | None:
    """An app may ship LiteRT and TFLite both. Then the one with its GPU library is taken."""
    present = [each for each in C_APIS if each.runtime == runtime and each.builds_in(libraries)]
    with_gpu = [each for each in present if each.gpu_builds_in(libraries)]
    return next(iter(with_gpu or present), None)


def runtimes_in(places: Sequence[Path]) -> list[str]:
    libraries = libraries_in(places)
    return list(dict.fromkeys(each.runtime for each in C_APIS if each.builds_in(libraries)))


def release_of(places: Sequence[Path], runtime: str) -> str:
    """The name of the version whose files these are. They must hold that runtime.

    It is the release that the library names, or else the one in an AAR's or a wheel's name. The
    number in an APK's name is the app's. Failing both it reads like `app-release+3f9a12c4`, which
    changes when the runtime's libraries do.
    """
    libraries = libraries_in(places)
    c_api = c_api_in(libraries, runtime)
    assert c_api is not None
    builds = c_api.builds_in(libraries)
    if c_api.release:
        named = set(re.findall(c_api.release, builds[0].read()))
        if len(named) == 1:
            return str(named.pop().decode())
    home = builds[0].file if builds[0].member else places[0]
    in_name = _RELEASE_IN_NAME.search(home.name)
    if in_name and home.suffix in (".aar", ".whl"):
        return in_name[1]
    every = [*builds, *c_api.gpu_builds_in(libraries)]
    return name_by_content(home, [library.on_disk() for library in every])


def name_by_content(home: Path, files: Sequence[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        digest.update(file.read_bytes())
    name = home.stem if home.is_file() else home.resolve().name
    return f"{re.sub(r'[^A-Za-z0-9_.-]', '_', name)}+{digest.hexdigest()[:8]}"
