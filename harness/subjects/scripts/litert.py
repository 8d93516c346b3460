"""A .tflite model through LiteRT's CompiledModel."""

import importlib
import math
from typing import Any

from . import program


def main() -> None:
    args = program.parser().parse_args()
    litert = importlib.import_module("ai_edge_litert.compiled_model")
    kinds = litert.HardwareAccelerator
    settings = litert.Options(
        kinds.CPU if args.backend == "cpu" else kinds.GPU | kinds.CPU,
        gpu_options=litert.GpuOptions(enforce_f32=args.precision == "fp32"),
    )
    with program.compiling():
        model = litert.CompiledModel.from_file(args.model, options=settings)

    program.say("stage", "allocation")
    signature = model.get_signature_by_index(0)
    tensors = program.in_order(program.read_tensors(args.inputs), signature["inputs"])
    sources = model.create_input_buffers(0)
    for index, (buffer, tensor) in enumerate(zip(sources, tensors, strict=True)):
        if _form(buffer)[0] != list(tensor.shape):
            model.resize_input_tensor(0, index, list(tensor.shape))
            sources = model.create_input_buffers(0)
    targets = model.create_output_buffers(0)
    forms = [_form(buffer) for buffer in targets]

    def infer() -> list[Any]:
        for buffer, tensor in zip(sources, tensors, strict=True):
            buffer.write(tensor)
        model.run_by_index(0, sources, targets)
        pairs = zip(targets, forms, strict=True)
        return [
            buffer.read(math.prod(shape), kind).reshape(shape) for buffer, (shape, kind) in pairs
        ]

    program.measure(infer, signature["outputs"], args)


def _form(buffer: Any) -> tuple[list[int], str]:
    details = buffer.get_tensor_details()
    return list(details["shape"]), details["dtype"]


if __name__ == "__main__":
    main()
