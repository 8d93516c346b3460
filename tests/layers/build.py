"""Builds the layers into the cache, once for each state of their sources."""

import hashlib
import json
import os
import platform
import subprocess
from functools import cache
from pathlib import Path

from filelock import FileLock

from harness.cache import cache_folder
from tests.parts import need, program

SOURCES = Path(__file__).parent
_LIBRARIES = {
    "extras_opencl": [],
    "fault_gles": ["faults", "table"],
    "fault_opencl": ["faults", "table"],
    "fault_vulkan": ["faults", "miscompile", "table", "vulkan_layer"],
    "strict_opencl": ["table"],
    "strict_vulkan": ["table", "vulkan_layer", "strict_image", "strict_memory", "strict_shader"],
}
_FLAGS = ["-std=c11", "-D_GNU_SOURCE", "-O1", "-Wall", "-Wextra", "-shared", "-fPIC", "-pthread"]
# The layers keep state for the life of the process, while loaders unload them between instances.
_FLAGS += ["-fvisibility=hidden", "-Wl,-Bsymbolic,-z,nodelete"]


def loader_env():
    """Shows every layer to the loaders. Each stays idle until its own variable is set."""
    folder = _built()
    return {
        "OPENCL_LAYERS": ":".join(f"{folder}/{name}.so" for name in _LIBRARIES if "opencl" in name),
        "__EGL_VENDOR_LIBRARY_FILENAMES": f"{folder}/egl_vendor.json",
        "XDG_CONFIG_DIRS": f"{folder}:{os.environ.get('XDG_CONFIG_DIRS') or '/etc/xdg'}",
    }


@cache
def _built():
    digest = hashlib.sha256(platform.machine().encode())
    for path in sorted([*SOURCES.glob("*.[ch]"), Path(__file__)]):
        digest.update(path.read_bytes())
    folder = cache_folder("tests") / f"layers-{digest.hexdigest()[:16]}"
    with FileLock(f"{folder}.lock"):
        if not (folder / "built").exists():
            _build(folder)
            (folder / "built").touch()
    return folder


def _build(folder):
    need(Path("/usr/include/vulkan/vk_layer.h").exists(), "libvulkan-dev")
    need(Path("/usr/include/CL/cl_layer.h").exists(), "opencl-c-headers")
    need(Path("/usr/include/glvnd/libeglabi.h").exists(), "libglvnd-core-dev")
    need(Path("/usr/include/GLES3/gl32.h").exists(), "libgles-dev")
    manifests = folder / "vulkan/implicit_layer.d"
    manifests.mkdir(parents=True, exist_ok=True)
    for name, parts in _LIBRARIES.items():
        sources = [SOURCES / f"{part}.c" for part in (name, *parts)]
        subprocess.run([program("cc"), *_FLAGS, *sources, "-o", folder / f"{name}.so"], check=True)
    for name in ("fault", "strict"):
        (manifests / f"{name}.json").write_text(json.dumps(_manifest(name)))
    vendor = {"file_format_version": "1.0.0", "ICD": {"library_path": f"{folder}/fault_gles.so"}}
    (folder / "egl_vendor.json").write_text(json.dumps(vendor))


def _manifest(name):
    layer = {
        "name": f"VK_LAYER_HARNESS_{name}",
        "description": f"The {name} layer of the harness's tests",
        "type": "GLOBAL",
        "library_path": f"../../{name}_vulkan.so",
        "api_version": "1.4.0",
        "implementation_version": "1",
        "enable_environment": {f"{name.upper()}_LAYER": "1"},
        "disable_environment": {f"NO_{name.upper()}_LAYER": "1"},
    }
    if name == "strict":
        # Only an implicit layer can answer before there is an instance.
        layer["pre_instance_functions"] = {"vkEnumerateInstanceVersion": "strict_version"}
    return {"file_format_version": "1.1.2", "layer": layer}
