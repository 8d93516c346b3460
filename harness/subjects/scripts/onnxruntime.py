"""An .onnx model through ONNX Runtime's WebGPU provider."""

import importlib
import sys

from . import program

_PROVIDER = "WebGpuExecutionProvider"


def main() -> None:
    args = program.parser().parse_args()
    runtime = importlib.import_module("onnxruntime")
    runtime.disable_telemetry_events()
    on_gpu = args.backend != "cpu"
    if on_gpu and _PROVIDER not in runtime.get_available_providers():
        program.say("error", "this wheel has no WebGPU provider. Use onnxruntime-webgpu")
        sys.exit(2)
    settings = runtime.SessionOptions()
    if args.placement:
        settings.log_severity_level = 0
    providers = [_PROVIDER if on_gpu else "CPUExecutionProvider"]
    with program.compiling():
        # Left alone, it would answer a failure of the GPU by starting again on the CPU.
        session = runtime.InferenceSession(args.model, settings, providers, enable_fallback=False)
    tensors = program.read_tensors(args.inputs)
    names = [each.name for each in session.get_outputs()]
    program.measure(lambda: session.run(None, tensors), names, args)


if __name__ == "__main__":
    main()
