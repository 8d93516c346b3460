"""OpenVINO: benchmark_app in a build."""

import re
from dataclasses import replace

from harness.results.cell import Api, Stage
from harness.subjects.frameworks.preset import (
    NUMBER,
    Launch,
    Preset,
    Program,
    Reading,
    Request,
    defaults,
    find,
    timing,
)


def with_placement(text: str, reading: Reading) -> Reading:
    """AUTO and HETERO take the CPU silently, so only the devices that executed count."""
    lists = re.findall(r"(?:EXECUTION_DEVICES|Execution Devices):.*", text)
    if not lists:
        return reading
    devices = re.findall(r"[A-Z]+(?:\.\d+)?", lists[-1].partition(":")[2])
    if devices and all(device.startswith("GPU") for device in devices):
        return replace(reading, proof=lists[-1].strip())
    some = any(device.startswith("GPU") for device in devices)
    reason = f"OpenVINO executed on {', '.join(devices) or 'no device'}"
    return replace(reading, fallback=reason, stage=Stage.COMPILE if some else Stage.LOAD)


def _launch(request: Request) -> Launch:
    options = {
        "-d --target_device": ["-d", "GPU"],
        "-hint --perf_hint": ["-hint", "latency"],
        "-niter --number_iterations -t --time": ["-niter", "20"],
    }
    return Launch(
        ("benchmark_app", "-m", "{model}", *defaults(request.args, options), *request.args),
        repeat=True,
    )


def _read(text: str, request: Request) -> Reading:
    steps = re.findall(r"^\[Step (\d+)/11\]", text, re.MULTILINE)
    stages = {"2": Stage.LOAD, "7": Stage.COMPILE, "9": Stage.ALLOCATION, "10": Stage.EXECUTION}
    median = re.search(rf"Median: +({NUMBER}) (ms|us)", text)
    measurements = timing("initialization", [find(rf"Compile model took ({NUMBER}) ms", text)])
    if median:
        measurements += timing("inference", [median[1]], scale=1 if median[2] == "ms" else 1e-3)
    reading = Reading(
        finished=find(r"Count: +[1-9]\d* iterations", text) is not None,
        stage=stages.get(steps[-1]) if steps else None,
        measurements=measurements,
    )
    return with_placement(text, reading)


PRESET = Preset(native=Program((Api.OPENCL,), _launch, _read))
