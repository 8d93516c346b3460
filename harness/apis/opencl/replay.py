"""Builds a captured program again, as it was built."""

from harness.apis.opencl.decoder import shape_of, texel_of
from harness.capture.model import Allocation, Shader
from harness.gpu.device import Gpu
from harness.gpu.kernel import Program


def built(shader: Shader, gpu: Gpu) -> Program:
    name = shader.name + shader.suffix
    source: str | bytes = shader.code
    if shader.suffix == ".cl":
        source = shader.code.decode(errors="surrogateescape")
    return gpu.program(source, options=shader.options, name=name, validate=False)


def replay(shader: Shader, gpu: Gpu, remarks: bool) -> None:
    built(shader, gpu).create_kernels()


def replay_allocation(allocation: Allocation, gpu: Gpu) -> None:
    if not allocation.image:
        gpu.allocate(allocation.size)
        return
    shape, layered = shape_of(allocation.image)
    channels, width = texel_of(allocation.image)
    how = {"layered": layered, "dimensions": len(shape) - layered}
    gpu.empty_image((*shape, channels), f"u{width}", format=allocation.image[1:3], **how)
