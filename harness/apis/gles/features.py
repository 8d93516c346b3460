"""The names that OpenGL ES has for features."""

from collections.abc import Mapping
from typing import Any

_VERSIONS = ((3, 1), (3, 2))
_SUBGROUP_OPERATIONS = (
    "basic",
    "vote",
    "arithmetic",
    "ballot",
    "shuffle",
    "shuffle_relative",
    "clustered",
    "quad",
)
"""In the order of their bits."""
_COMPUTE_STAGE = 0x20
_HALF_PRECISION = 10

SHORT = {
    "images": "GL_ES_VERSION_3_1",
    "images3d": "GL_ES_VERSION_3_1",
    "image3d_writes": "GL_ES_VERSION_3_1",
    "timestamps": "GL_EXT_disjoint_timer_query",
    "float_atomics": "GL_NV_shader_atomic_float",
    "subgroups": "GL_KHR_shader_subgroup_basic",
    **{f"subgroup_{name}": f"GL_KHR_shader_subgroup_{name}" for name in _SUBGROUP_OPERATIONS[1:]},
}


def known() -> frozenset[str]:
    return frozenset(["GL_ES_VERSION_3_1", "GL_ES_VERSION_3_2"])


def of_device(raw: Mapping[str, Any], version: tuple[int, int]) -> frozenset[str]:
    """Its extensions, those of its shading language that these imply, and the short names."""
    own = {*raw.get("GL_EXTENSIONS", "").split(), *raw.get("EGL_EXTENSIONS", "").split()}
    own |= {f"GL_ES_VERSION_{each[0]}_{each[1]}" for each in _VERSIONS if each <= version}
    in_compute = raw.get("GL_SUBGROUP_SUPPORTED_STAGES_KHR", 0) & _COMPUTE_STAGE
    if "GL_KHR_shader_subgroup" in own and in_compute:
        bits = raw.get("GL_SUBGROUP_SUPPORTED_FEATURES_KHR", 0)
        for bit, name in enumerate(_SUBGROUP_OPERATIONS):
            if bits >> bit & 1:
                own.add(f"GL_KHR_shader_subgroup_{name}")
    short = {name for name, needed in SHORT.items() if needed in own}
    # The language has no half type. `mediump` is one where the driver says so.
    if raw.get("GL_MEDIUM_FLOAT") == _HALF_PRECISION:
        short.add("fp16")
    return frozenset(own | short)
