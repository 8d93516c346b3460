"""Any model that OpenVINO reads, through its Python API."""

import importlib
import sys
from typing import Any

from . import program


def main() -> None:
    options = program.parser()
    options.add_argument("--gpu", default="", help="part of the name of the GPU to take")
    options.add_argument("--device", help="instead of that GPU: AUTO, HETERO:GPU,CPU, ...")
    options.add_argument("--property", action="append", default=[], metavar="NAME=VALUE")
    args = options.parse_args()
    # Importing the converter sends telemetry. The package does without it.
    sys.modules.update(dict.fromkeys(["openvino.tools.ovc", "openvino_telemetry"]))  # type: ignore[arg-type]
    core = importlib.import_module("openvino").Core()
    model = core.read_model(args.model)

    program.say("stage", "load")
    settings = {"INFERENCE_PRECISION_HINT": "f32"} if args.precision == "fp32" else {}
    device = "CPU"
    if args.backend != "cpu":
        device = args.device or _gpu(core, args.gpu)
        settings |= dict(text.split("=", 1) for text in args.property)
    with program.compiling():
        compiled = core.compile_model(model, device, settings)

    program.say("stage", "allocation")
    request = compiled.create_infer_request()
    tensors = program.in_order(program.read_tensors(args.inputs), _names(compiled.inputs))
    program.measure(lambda: list(request.infer(tensors).to_tuple()), _names(compiled.outputs), args)
    executed = compiled.get_property("EXECUTION_DEVICES")
    print("EXECUTION_DEVICES:", executed, file=sys.stderr)


def _gpu(core: Any, wanted: str) -> str:
    gpus = [device for device in core.available_devices if device.startswith("GPU")]
    if not gpus:
        sys.exit("OpenVINO lists no GPU device. Its GPU plugin is made for Intel's.")
    names = {device: core.get_property(device, "FULL_DEVICE_NAME") for device in gpus}
    device = next((device for device in gpus if wanted in names[device]), gpus[0])
    program.say("gpu", names[device])
    return str(device)


def _names(ports: Any) -> list[str]:
    return [port.get_any_name() if port.get_names() else "" for port in ports]


if __name__ == "__main__":
    main()
