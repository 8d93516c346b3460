"""Builds a captured program again, as it was built."""

import re

from harness.apis.opencl.decoder import shape_of, texel_of
from harness.apis.opencl.needs import lacking
from harness.capture.model import Allocation, Shader
from harness.gpu.device import Gpu
from harness.gpu.errors import CaseError, CompileError, Unsupported

_MISSING_INCLUDE = re.compile(r"file not found|(?:cannot|could not) open (?:source|include)", re.I)


def replay(shader: Shader, gpu: Gpu, remarks: bool) -> None:
    name = shader.name + shader.suffix
    source = shader.code.decode(errors="surrogateescape") if shader.suffix == ".cl" else shader.code
    try:
        program = gpu.program(source, options=shader.options, name=name, validate=False)
    except CompileError as error:
        if missing := lacking(shader, error, gpu.features):
            reason = f"the device lacks {', '.join(missing)}, which {shader.name} needs"
            raise Unsupported(reason) from None
        if _MISSING_INCLUDE.search(error.log):
            raise CaseError(f"{name} includes a file that was not captured: {error.log}") from None
        raise
    for kernel in program.kernels:
        program.kernel(kernel)


def replay_allocation(allocation: Allocation, gpu: Gpu) -> None:
    if not allocation.image:
        gpu.allocate(allocation.size)
        return
    shape, layered = shape_of(allocation.image)
    channels, width = texel_of(allocation.image)
    how = {"layered": layered, "dimensions": len(shape) - layered}
    gpu.empty_image((*shape, channels), f"u{width}", format=allocation.image[1:3], **how)
