"""An OpenCL device's raw answers, turned into features and limits."""

import re
from collections.abc import Iterable
from typing import Any

from harness.apis.opencl import features
from harness.devices.absence import Loader
from harness.devices.driver import Driver
from harness.errors import RackError
from harness.results.cell import Api
from harness.results.profile import Facts, Limits, Profile
from harness.runner.protocol import Record

PLATFORM_INFO = {
    0x0900: "CL_PLATFORM_PROFILE",
    0x0901: "CL_PLATFORM_VERSION",
    0x0902: "CL_PLATFORM_NAME",
    0x0903: "CL_PLATFORM_VENDOR",
    0x0904: "CL_PLATFORM_EXTENSIONS",
}
_TEXTS = {
    0x102B: "CL_DEVICE_NAME",
    0x102C: "CL_DEVICE_VENDOR",
    0x102D: "CL_DRIVER_VERSION",
    0x102E: "CL_DEVICE_PROFILE",
    0x102F: "CL_DEVICE_VERSION",
    0x1030: "CL_DEVICE_EXTENSIONS",
    0x103D: "CL_DEVICE_OPENCL_C_VERSION",
    0x105B: "CL_DEVICE_IL_VERSION",
    0x4038: "CL_DEVICE_BOARD_NAME_AMD",
}
_NUMBERS = {
    0x1000: "CL_DEVICE_TYPE",
    0x1001: "CL_DEVICE_VENDOR_ID",
    0x1002: "CL_DEVICE_MAX_COMPUTE_UNITS",
    0x1003: "CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS",
    0x1004: "CL_DEVICE_MAX_WORK_GROUP_SIZE",
    0x100A: "CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT",
    0x100C: "CL_DEVICE_MAX_CLOCK_FREQUENCY",
    0x100D: "CL_DEVICE_ADDRESS_BITS",
    0x100E: "CL_DEVICE_MAX_READ_IMAGE_ARGS",
    0x100F: "CL_DEVICE_MAX_WRITE_IMAGE_ARGS",
    0x1010: "CL_DEVICE_MAX_MEM_ALLOC_SIZE",
    0x1011: "CL_DEVICE_IMAGE2D_MAX_WIDTH",
    0x1012: "CL_DEVICE_IMAGE2D_MAX_HEIGHT",
    0x1013: "CL_DEVICE_IMAGE3D_MAX_WIDTH",
    0x1014: "CL_DEVICE_IMAGE3D_MAX_HEIGHT",
    0x1015: "CL_DEVICE_IMAGE3D_MAX_DEPTH",
    0x1016: "CL_DEVICE_IMAGE_SUPPORT",
    0x1017: "CL_DEVICE_MAX_PARAMETER_SIZE",
    0x1018: "CL_DEVICE_MAX_SAMPLERS",
    0x1019: "CL_DEVICE_MEM_BASE_ADDR_ALIGN",
    0x101B: "CL_DEVICE_SINGLE_FP_CONFIG",
    0x101D: "CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE",
    0x101E: "CL_DEVICE_GLOBAL_MEM_CACHE_SIZE",
    0x101F: "CL_DEVICE_GLOBAL_MEM_SIZE",
    0x1020: "CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE",
    0x1021: "CL_DEVICE_MAX_CONSTANT_ARGS",
    0x1022: "CL_DEVICE_LOCAL_MEM_TYPE",
    0x1023: "CL_DEVICE_LOCAL_MEM_SIZE",
    0x1025: "CL_DEVICE_PROFILING_TIMER_RESOLUTION",
    0x1026: "CL_DEVICE_ENDIAN_LITTLE",
    0x1027: "CL_DEVICE_AVAILABLE",
    0x1028: "CL_DEVICE_COMPILER_AVAILABLE",
    0x102A: "CL_DEVICE_QUEUE_PROPERTIES",
    0x1032: "CL_DEVICE_DOUBLE_FP_CONFIG",
    0x1033: "CL_DEVICE_HALF_FP_CONFIG",
    0x1035: "CL_DEVICE_HOST_UNIFIED_MEMORY",
    0x1040: "CL_DEVICE_IMAGE_MAX_BUFFER_SIZE",
    0x1041: "CL_DEVICE_IMAGE_MAX_ARRAY_SIZE",
    0x104A: "CL_DEVICE_IMAGE_PITCH_ALIGNMENT",
    0x104B: "CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT",
    0x104C: "CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS",
    0x105C: "CL_DEVICE_MAX_NUM_SUB_GROUPS",
    0x1065: "CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT",
    0x1067: "CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE",
    0x4003: "CL_DEVICE_WARP_SIZE_NV",
    0x4043: "CL_DEVICE_WAVEFRONT_WIDTH_AMD",
}
_SIZES = {0x1005: "CL_DEVICE_MAX_WORK_ITEM_SIZES", 0x4108: "CL_DEVICE_SUB_GROUP_SIZES_INTEL"}
_NAME_VERSIONS = {0x106F: "CL_DEVICE_OPENCL_C_FEATURES"}
DEVICE_INFO = _TEXTS | _NUMBERS | _SIZES | _NAME_VERSIONS

LOAD_FIELDS = {"platform_info": list(PLATFORM_INFO), "device_info": list(DEVICE_INFO)}
LOADER = Loader(
    manifests="*.icd",
    places="${OCL_ICD_VENDORS:-/etc/OpenCL/vendors}",
    library=lambda path, manifest: manifest.strip().partition("\n")[0].strip(),
    listing_call="clGetPlatformIDs",
    no_device={"clGetPlatformIDs": -1001, "clGetDeviceIDs": -1},
)

_VERSIONS = ((1, 0), (1, 1), (1, 2), (2, 0), (2, 1), (2, 2), (3, 0), (3, 1))
_OF_VERSION_2 = """atomic_order_acq_rel atomic_order_seq_cst atomic_scope_device device_enqueue
    generic_address_space pipes program_scope_global_variables read_write_images
    work_group_collective_functions"""
_QUEUE_PROFILING = 2
_NAME_VERSION_SIZE = 68


def strings(device: Record, pointer_size: int) -> dict[str, Any]:
    """Every answer of one device and of its platform, by the parameter's name."""
    raw: dict[str, Any] = {PLATFORM_INFO[r["name"]]: _text(r["data"]) for r in device["platform"]}
    for row in device["device"]:
        number, data = row["name"], row["data"]
        if number in _TEXTS:
            value: Any = _text(data)
        elif number in _SIZES:
            value = [int.from_bytes(part, "little") for part in _pieces(data, pointer_size)]
        elif number in _NAME_VERSIONS:
            value = [_text(part[4:]) for part in _pieces(data, _NAME_VERSION_SIZE)]
        else:
            value = int.from_bytes(data[:8], "little")
        raw[DEVICE_INFO[number]] = value
    return raw


def _text(data: bytes) -> str:
    return data.partition(b"\0")[0].decode(errors="replace").strip()


def _pieces(data: bytes, size: int) -> Iterable[bytes]:
    return (data[start : start + size] for start in range(0, len(data) - size + 1, size))


def unusable(raw: dict[str, Any]) -> str | None:
    """Why, by the device's own word, no case can run on it."""
    version = raw.get("CL_DEVICE_VERSION", "")
    if re.match(r"OpenCL 1\.[01]\b", version):
        return f"has {version[:10]}, and cases need 1.2"
    if raw.get("CL_DEVICE_COMPILER_AVAILABLE") == 0:
        return "has no compiler, which the embedded profile allows"
    return None


def describe(raw: dict[str, Any], index: int, pointer_size: int) -> Driver:
    """The facts hold the API version alone."""
    if re.search(r"PoCL .*-x86_64-.*-generic$", raw.get("CL_DEVICE_VERSION", ""), re.IGNORECASE):
        # Every build would fail with "unknown target CPU", whatever the kernel.
        raise RackError('this PoCL is too old to know this CPU. Use "software: pocl=6.0".')
    match = re.match(r"OpenCL (\d+)\.(\d+)", raw.get("CL_DEVICE_VERSION", ""))
    version, facts = (1, 0), Facts()
    if match:
        version = int(match[1]), int(match[2])
        facts = Facts(api_version=f"{version[0]}.{version[1]}")
    own = _features(raw, version)
    present = frozenset(own | features.short_names(own))
    return Driver(Profile(Api.OPENCL, facts, present, _limits(raw, pointer_size), raw), index)


def _features(raw: dict[str, Any], version: tuple[int, int]) -> set[str]:
    own = {*raw.get("CL_DEVICE_EXTENSIONS", "").split()}
    own |= {
        f"CL_VERSION_{major}_{minor}" for major, minor in _VERSIONS if (major, minor) <= version
    }
    if version >= (3, 0):
        own.update(raw.get("CL_DEVICE_OPENCL_C_FEATURES", ()))
    images = raw.get("CL_DEVICE_IMAGE_SUPPORT")
    # What 2.x made compulsory, 3.0 made optional again.
    second = version[0] == 2
    implied = {
        "CL_DEVICE_IMAGE_SUPPORT": images,
        "CL_DEVICE_IMAGE3D_MAX_WIDTH": images and raw.get("CL_DEVICE_IMAGE3D_MAX_WIDTH"),
        "CL_DEVICE_IL_VERSION": version >= (2, 1) and raw.get("CL_DEVICE_IL_VERSION"),
        "CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT": second
        or (version >= (3, 0) and raw.get("CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT")),
        "CL_QUEUE_PROFILING_ENABLE": raw.get("CL_DEVICE_QUEUE_PROPERTIES", 0) & _QUEUE_PROFILING,
        "__opencl_c_images": images,
        "__opencl_c_int64": raw.get("CL_DEVICE_PROFILE") == "FULL_PROFILE"
        or "cles_khr_int64" in own,
        "__opencl_c_fp64": "cl_khr_fp64" in own,
        "__opencl_c_subgroups": second and version >= (2, 1),
    }
    own |= {f"__opencl_c_{name}" for name in _OF_VERSION_2.split() if second}
    own |= {name for name, holds in implied.items() if holds}
    if not images:
        own = {name for name in own if "image" not in name}
    return own


def _limits(raw: dict[str, Any], pointer_size: int) -> Limits:
    def number(name: str) -> int:
        return int(raw.get(f"CL_DEVICE_{name}", 0))

    def extent(kind: str, *axes: str) -> tuple[int, ...]:
        return tuple(number(f"{kind}_MAX_{axis}") for axis in axes if number("IMAGE_SUPPORT"))

    bits = min(number("ADDRESS_BITS") or 64, 8 * pointer_size)
    return Limits(
        max_allocation=number("MAX_MEM_ALLOC_SIZE"),
        max_binding=number("MAX_MEM_ALLOC_SIZE"),
        max_uniform=number("MAX_CONSTANT_BUFFER_SIZE"),
        memory=number("GLOBAL_MEM_SIZE"),
        local_memory=number("LOCAL_MEM_SIZE"),
        buffer_alignment=max(1, number("MEM_BASE_ADDR_ALIGN") // 8),
        max_buffers=number("MAX_PARAMETER_SIZE") * 8 // (number("ADDRESS_BITS") or 64),
        max_scalars=number("MAX_PARAMETER_SIZE"),
        max_workgroup=number("MAX_WORK_GROUP_SIZE"),
        max_local=tuple(raw.get("CL_DEVICE_MAX_WORK_ITEM_SIZES", ())[:3]),
        # OpenCL states no limit but the range of size_t.
        max_groups=(min(1 << bits, 1 << 63) - 1,) * 3,
        max_image_2d=extent("IMAGE2D", "WIDTH", "HEIGHT"),
        max_image_3d=extent("IMAGE3D", "WIDTH", "HEIGHT", "DEPTH"),
        subgroup_size=number("WARP_SIZE_NV") or number("WAVEFRONT_WIDTH_AMD") or None,
        subgroup_sizes=tuple(raw.get("CL_DEVICE_SUB_GROUP_SIZES_INTEL", ())),
        compute_units=number("MAX_COMPUTE_UNITS") or None,
    )
