"""An OpenGL ES device's raw answers, turned into features and limits."""

import re
from typing import Any

from harness.apis.gles import features
from harness.devices.absence import Loader, json_library
from harness.devices.driver import Driver
from harness.results.cell import Api
from harness.results.profile import Facts, Limits, Profile
from harness.runner.protocol import Record

_STRINGS = {
    0x1F00: "GL_VENDOR",
    0x1F01: "GL_RENDERER",
    0x1F02: "GL_VERSION",
    0x1F03: "GL_EXTENSIONS",
    0x8B8C: "GL_SHADING_LANGUAGE_VERSION",
}
_INTEGERS = {
    0x90DE: "GL_MAX_SHADER_STORAGE_BLOCK_SIZE",
    0x90DD: "GL_MAX_SHADER_STORAGE_BUFFER_BINDINGS",
    0x90DF: "GL_SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT",
    0x8A30: "GL_MAX_UNIFORM_BLOCK_SIZE",
    0x8A2F: "GL_MAX_UNIFORM_BUFFER_BINDINGS",
    0x8A34: "GL_UNIFORM_BUFFER_OFFSET_ALIGNMENT",
    0x826E: "GL_MAX_UNIFORM_LOCATIONS",
    0x90DB: "GL_MAX_COMPUTE_SHADER_STORAGE_BLOCKS",
    0x91BB: "GL_MAX_COMPUTE_UNIFORM_BLOCKS",
    0x8263: "GL_MAX_COMPUTE_UNIFORM_COMPONENTS",
    0x91BD: "GL_MAX_COMPUTE_IMAGE_UNIFORMS",
    0x91BC: "GL_MAX_COMPUTE_TEXTURE_IMAGE_UNITS",
    0x8262: "GL_MAX_COMPUTE_SHARED_MEMORY_SIZE",
    0x90EB: "GL_MAX_COMPUTE_WORK_GROUP_INVOCATIONS",
    0x8F39: "GL_MAX_COMBINED_SHADER_OUTPUT_RESOURCES",
    0x8B4D: "GL_MAX_COMBINED_TEXTURE_IMAGE_UNITS",
    0x8F38: "GL_MAX_IMAGE_UNITS",
    0x0D33: "GL_MAX_TEXTURE_SIZE",
    0x8073: "GL_MAX_3D_TEXTURE_SIZE",
    0x88FF: "GL_MAX_ARRAY_TEXTURE_LAYERS",
    0x87FE: "GL_NUM_PROGRAM_BINARY_FORMATS",
    0x8256: "GL_RESET_NOTIFICATION_STRATEGY",
    0x9532: "GL_SUBGROUP_SIZE_KHR",
    0x9533: "GL_SUBGROUP_SUPPORTED_STAGES_KHR",
    0x9534: "GL_SUBGROUP_SUPPORTED_FEATURES_KHR",
}
_BY_AXIS = {
    0x91BE: "GL_MAX_COMPUTE_WORK_GROUP_COUNT",
    0x91BF: "GL_MAX_COMPUTE_WORK_GROUP_SIZE",
}
_UNASKED = {
    0x3053: "EGL_VENDOR",
    0x3054: "EGL_VERSION",
    0x3055: "EGL_EXTENSIONS",
    0x8DF1: "GL_MEDIUM_FLOAT",
}
PARAMETERS = _STRINGS | _INTEGERS | _BY_AXIS | _UNASKED

LOAD_FIELDS = {"strings": list(_STRINGS), "integers": list(_INTEGERS), "by_axis": list(_BY_AXIS)}


LOADER = Loader(
    manifests="*.json",
    places="${__EGL_VENDOR_LIBRARY_FILENAMES:-${__EGL_VENDOR_LIBRARY_DIRS:-"
    "/etc/glvnd/egl_vendor.d:/usr/share/glvnd/egl_vendor.d}}",
    library=json_library,
    listing_call="eglQueryDevicesEXT",
    # EGL_BAD_PARAMETER and EGL_NOT_INITIALIZED.
    no_device={"eglGetDisplay": 0x300C, "eglInitialize": 0x3001},
)


def strings(device: Record, pointer_size: int) -> dict[str, Any]:
    """Every answer, by the parameter's name. GL_MEDIUM_FLOAT is that type's bits of precision."""
    raw: dict[str, Any] = {"EGL_PLATFORM": device["platform"]}
    for row in device["strings"]:
        raw[PARAMETERS[row["name"]]] = row["text"].strip()
    for row in device["integers"]:
        name, values = row["name"], row["values"]
        raw[PARAMETERS[name]] = values if name in _BY_AXIS else values[0]
    return raw


def _version(raw: dict[str, Any]) -> tuple[int, int]:
    match = re.match(r"OpenGL ES (\d+)\.(\d+)", raw.get("GL_VERSION", ""))
    if not match:
        return 0, 0
    return int(match[1]), int(match[2])


def unusable(raw: dict[str, Any]) -> str | None:
    if _version(raw) < (3, 1):
        return f"has {raw.get('GL_VERSION', 'no version')[:13]}, and compute shaders need 3.1"
    return None


def describe(raw: dict[str, Any], index: int) -> Driver:
    major, minor = _version(raw)
    present = features.of_device(raw, (major, minor))
    facts = Facts(api_version=f"{major}.{minor}")
    profile = Profile(Api.GLES, facts, present, _limits(raw, "subgroups" in present), raw)
    return Driver(profile, index, timer_bits=64 if "timestamps" in present else 0)


def _limits(raw: dict[str, Any], has_subgroups: bool) -> Limits:
    """OpenGL ES tells neither how much memory there is, nor how large a buffer may be."""

    def most(name: str) -> int:
        # A driver that keeps 2 GiB or more in 32 bits may give it back as a negative number.
        value = int(raw.get(f"GL_MAX_{name}", 0))
        return value % (1 << 32) if value < 0 else value

    buffers = min(most("COMPUTE_SHADER_STORAGE_BLOCKS"), most("SHADER_STORAGE_BUFFER_BINDINGS"))
    return Limits(
        max_allocation=most("SHADER_STORAGE_BLOCK_SIZE"),
        max_binding=most("SHADER_STORAGE_BLOCK_SIZE"),
        max_uniform=most("UNIFORM_BLOCK_SIZE"),
        local_memory=most("COMPUTE_SHARED_MEMORY_SIZE"),
        buffer_alignment=max(1, raw.get("GL_SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT", 1)),
        max_buffers=buffers,
        max_scalars=4 * most("COMPUTE_UNIFORM_COMPONENTS"),
        max_workgroup=most("COMPUTE_WORK_GROUP_INVOCATIONS"),
        max_local=tuple(raw.get("GL_MAX_COMPUTE_WORK_GROUP_SIZE", ())),
        max_groups=tuple(raw.get("GL_MAX_COMPUTE_WORK_GROUP_COUNT", ())),
        max_image_2d=(most("TEXTURE_SIZE"),) * 2,
        max_image_3d=(most("3D_TEXTURE_SIZE"),) * 3,
        subgroup_size=raw.get("GL_SUBGROUP_SIZE_KHR") if has_subgroups else None,
    )
