"""Whether an OpenCL build failed for want of something that the device never claimed to have.

Sources guard their use of extensions with macros, and enable some that they do not use. So the
compiler goes first, and only what it rejects is held against the device's features.
"""

import re
from collections.abc import Iterator, Set

from harness.gpu.errors import CompileError
from harness.gpu.source import without_comments

_INVALID_OPTIONS = -43
# A feature, its extension, and the words of a source that uses it.
_USES = (
    ("fp16", "cl_khr_fp16", r"\bhalf\d*\b|_imageh\b"),
    ("fp64", "cl_khr_fp64", r"\bdouble\d*\b"),
    ("images", "", r"\bimage[123]d\w*_t\b|\b(?:read|write)_image"),
    ("image3d_writes", "cl_khr_3d_image_writes", r"write_only\s+image3d_t"),
    ("subgroups", "cl_khr_subgroups", r"\b(?:get_(?:max_|num_)?)?sub_group"),
    ("int64_atomics", "cl_khr_int64_base_atomics", r"\batom_\w+"),
)
_VENDORS = {"qcom": "cl_qcom_", "arm": "cl_arm_", "intel": "cl_intel_", "nv": "cl_nv_"}
_DIRECTIVE = re.compile(
    r"^[ \t]*#[ \t]*(?:(if)|(endif)|pragma\s+OPENCL\s+EXTENSION\s+(cl\w+)\s*:\s*enable)",
    re.MULTILINE,
)


def lacking(text: str, options: str, error: CompileError, features: Set[str]) -> list[str]:
    """What the rejected source needs and the device lacks. Empty where the failure stands."""
    source = without_comments(text)
    said = "\n".join(line for line in error.log.splitlines() if "error" in line.lower())
    enabled = set(_always_enabled(source))
    found = []
    for feature, extension, use in _USES:
        named = re.search(use, said) or (extension and extension in said)
        # Some compilers leave no log. Then the source's own demand has to do.
        demanded = not said and (extension in enabled or not extension)
        if feature not in features and re.search(use, source) and (named or demanded):
            found.append(extension or feature)
    for extension in sorted(enabled - features - {extension for _, extension, _ in _USES}):
        vendor = extension.split("_")[1]
        if extension in said or (vendor in _VENDORS and re.search(rf"\b{vendor}_", said)):
            found.append(extension)
    return found + list(_options(options, error, features))


def _always_enabled(source: str) -> Iterator[str]:
    depth = 0
    for opens, closes, extension in _DIRECTIVE.findall(source):
        depth += bool(opens) - bool(closes)
        if extension and not depth:
            yield extension


def _options(options: str, error: CompileError, features: Set[str]) -> Iterator[str]:
    refused = error.code == _INVALID_OPTIONS
    for option in options.split():
        standard = re.fullmatch(r"-cl-std=CL(\d)\.(\d)", option)
        if standard:
            major, minor = standard.groups()
            # OpenCL 3.0 made the language of 2.0 optional.
            optional = major == "2" and "__opencl_c_generic_address_space" not in features
            if f"CL_VERSION_{major}_{minor}" not in features or (optional and refused):
                yield f"OpenCL C {major}.{minor}"
        for vendor, prefix in _VENDORS.items():
            foreign = not any(feature.startswith(prefix) for feature in features)
            if refused and foreign and option.startswith((f"-{vendor}-", f"-cl-{vendor}-")):
                yield f"the option {option}"
