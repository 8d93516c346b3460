"""Whether a shader asks for more than the device says that it has."""

from harness.apis.gles.declarations import Declarations, Kind, components
from harness.gpu.context import Context
from harness.gpu.errors import Unsupported
from harness.gpu.kernel import check_local

# The limit on how many a shader may use, and that on their binding numbers.
_LIMITS = {
    Kind.STORAGE_BLOCK: (
        "GL_MAX_COMPUTE_SHADER_STORAGE_BLOCKS",
        "GL_MAX_SHADER_STORAGE_BUFFER_BINDINGS",
    ),
    Kind.UNIFORM_BLOCK: ("GL_MAX_COMPUTE_UNIFORM_BLOCKS", "GL_MAX_UNIFORM_BUFFER_BINDINGS"),
    Kind.IMAGE: ("GL_MAX_COMPUTE_IMAGE_UNIFORMS", "GL_MAX_IMAGE_UNITS"),
    Kind.SAMPLER: ("GL_MAX_COMPUTE_TEXTURE_IMAGE_UNITS", "GL_MAX_COMBINED_TEXTURE_IMAGE_UNITS"),
}


def check_before_build(context: Context, declared: Declarations, name: str) -> None:
    """Some drivers build such a shader and compute garbage, and some end the process."""
    limits = context.limits
    check_local(limits, declared.local, limits.max_workgroup, name)
    if declared.shared_bytes > limits.local_memory:
        raise Unsupported(
            f"{name} needs {declared.shared_bytes} bytes of shared memory,"
            f" and the device has {limits.local_memory}"
        )


def excuse(context: Context, declared: Declarations, name: str) -> str | None:
    """Why the driver was entitled to refuse the shader, if it was.

    This is asked only after a refusal, since a driver does not count what it optimises away, and
    may accept an extension of the language that it does not list.
    """
    missing = sorted(set(declared.extensions) - context.features)
    if missing:
        return f"the device lacks {', '.join(missing)}, which {name} needs"
    raw = context.driver.profile.raw
    for limit, needed in _needs(declared).items():
        if needed > raw.get(limit, needed):
            return f"{name} needs {needed} where the device's {limit} is {raw[limit]}"
    return None


def _needs(declared: Declarations) -> dict[str, int]:
    by_kind = {kind: [each for each in declared.resources if each.kind == kind] for kind in Kind}
    needs = {}
    for kind, (on_count, on_bindings) in _LIMITS.items():
        needs[on_count] = sum(each.count for each in by_kind[kind])
        ends = [(each.binding or 0) + each.count for each in by_kind[kind]]
        needs[on_bindings] = max(ends, default=0)
    written = by_kind[Kind.STORAGE_BLOCK] + by_kind[Kind.IMAGE]
    needs["GL_MAX_COMBINED_SHADER_OUTPUT_RESOURCES"] = sum(each.count for each in written)
    needs["GL_MAX_COMPUTE_UNIFORM_COMPONENTS"] = sum(map(components, by_kind[Kind.VALUE]))
    needs["GL_MAX_UNIFORM_LOCATIONS"] = sum(each.count for each in by_kind[Kind.VALUE])
    sizes = [each.least_bytes for each in by_kind[Kind.UNIFORM_BLOCK]]
    needs["GL_MAX_UNIFORM_BLOCK_SIZE"] = max(sizes, default=0)
    return needs
