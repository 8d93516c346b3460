"""llama.cpp's own programs: test-backend-ops where the workload has no model, and llama-bench
for the builds and workloads that runtimes/llamacpp.py does not take."""

import re

from harness.errors import InputError
from harness.results.cell import Api, Measurement, Stage
from harness.subjects.frameworks.preset import (
    NUMBER,
    SAMPLES,
    Launch,
    Preset,
    Program,
    Reading,
    Request,
    defaults,
    find,
    timing,
)

_DEVICES = {
    Api.VULKAN: r"using device Vulkan\d+ \((.+?)\)(?: \([^()]*\))? - \d+ MiB"
    r"|^(?:Vulkan\d+:|ggml_vulkan: \d+ =) (.+) \([^()]*\) \| uma",
    Api.OPENCL: r"using device GPUOpenCL \((.+?)\)(?: \([^()]*\))? - \d+ MiB"
    r"|ggml_opencl: (?:selecting|selected|default)? ?device: '(.+?)(?: \(OpenCL.*)?'",
}
_BACKENDS = {Api.VULKAN: r"Vulkan\d*", Api.OPENCL: r"\w*OpenCL\d*"}
_BENCH = {
    "-ngl --n-gpu-layers": ["-ngl", "999"],
    "-p --n-prompt -pg": ["-p", "64"],
    "-n --n-gen -pg": ["-n", "16"],
    "-r --repetitions": ["-r", str(SAMPLES)],
}
# "graph splits = 66 (with bs=512), 1 (with bs=1)", or in later releases
# "graph (pp bs=512, tg bs=1): nodes = 503 / 480, splits = 66 / 34".
_SPLITS = re.compile(
    r"graph(?: splits *|(?: \([^)\n]*\))?: nodes = [\d /]+, splits )= *(\d+)"
    r"(?:(?: / | \(with bs=\d+\), )(\d+))?"
)
_UNCHECKED = (
    "llama-bench does not check its values. Logits are compared for a workload without "
    '"args", on a build of September 2025 or later that has libllama.so'
)
_WHOLE_GRAPH_SPLITS = 2
"""The embedding lookup always stays on the CPU, and everything after it is one piece."""


def environment(request: Request) -> dict[str, str]:
    # A cached kernel would hide a compiler that has broken since.
    env = {"GGML_OPENCL_KERNEL_CACHE_DIR": "off"}
    if request.api == Api.VULKAN and request.gpu_index is not None:
        # Left alone it spreads over every GPU, and passes a CPU driver over.
        env["GGML_VK_VISIBLE_DEVICES"] = str(request.gpu_index)
    return env


def _launch(request: Request) -> Launch:
    env = environment(request)
    if request.model is None:
        return Launch(("test-backend-ops", "test", *request.args), env)
    with request.model.open("rb") as model:
        if model.read(4) != b"GGUF":
            raise InputError("is not a GGUF model. Download or convert it again.", request.model)
    options = ("-m", "{model}", "-o", "json", "-v", *defaults(request.args, _BENCH))
    return Launch(("llama-bench", *options, *request.args), env, unchecked=_UNCHECKED)


def _read(text: str, request: Request) -> Reading:
    api = request.api if request.api in _DEVICES else Api.VULKAN
    gpu = find(_DEVICES[api], text)
    if find(r"^Testing \d+ (?:backends|devices)", text):
        return _read_operators(text, api, gpu)
    finished = '"samples_ts"' in text
    layers = re.findall(r"(offloaded (\d+)/(\d+) layers to GPU)", text)
    short = next((line for line, taken, total in layers if taken != total), None)
    counts = [int(count) for found in _SPLITS.findall(text) for count in found if count]
    splits = max(counts, default=0)
    # It says "offloaded" of layers that it then keeps in the CPU's buffer.
    buffers = re.findall(r"load_tensors: +(.+?) (?:model )?buffer size", text)
    resident = any(not re.match(r"CPU|\w+_Host", name) for name in buffers)
    fallback, stage = None, _stage(text, gpu)
    others = find(rf"using device (?!{_BACKENDS[api]} )(\S+) \(", text)
    ran = finished or request.ended_well
    if finished and not gpu and buffers and not resident:
        fallback, stage = f"llama.cpp found no {api} device", Stage.LOAD
    elif ran and others:
        fallback, stage = f"the model was spread over {others} too", Stage.LOAD
    elif ran and (short or (buffers and not resident)):
        fallback, stage = short or "every layer stayed in the CPU's memory", Stage.ALLOCATION
    elif ran and splits > _WHOLE_GRAPH_SPLITS:
        fallback = f"operators that the GPU lacks ran on the CPU: the graph has {splits} splits"
        stage = Stage.COMPILE
    proof = None
    if layers and gpu and resident and not short:
        proof = layers[0][0]
    return Reading(
        proof=proof,
        finished=finished,
        gpu=gpu,
        fallback=fallback,
        stage=stage,
        missing="the number of the graph's splits" if layers and not counts else None,
        measurements=_rates(text),
    )


def _stage(text: str, gpu: str | None) -> Stage | None:
    """Once the graph is built, pipelines and kernels take turns unseen, so no stage is named."""
    if not gpu or _SPLITS.search(text):
        return None
    if "buffer size" in text:
        return Stage.ALLOCATION
    return Stage.COMPILE


def _rates(text: str) -> tuple[Measurement, ...]:
    rates: dict[str, tuple[Measurement, ...]] = {}
    test = r'"n_prompt": (\d+),\s*"n_gen": (\d+),[^{}]*?"samples_ts": \[([^]]*)\]'
    for prompt, generated, samples in re.findall(test, text):
        parts = {"pp": prompt, "tg": generated}
        name = "+".join(kind + count for kind, count in parts.items() if count != "0")
        if name in rates:
            name += f" #{len(rates) + 1}"
        rates[name] = timing(name, re.findall(NUMBER, samples), "tokens/s")
    return tuple(rate for found in rates.values() for rate in found)


def _read_operators(text: str, api: Api, gpu: str | None) -> Reading:
    """Its totals count the tests and backends that it left out, so each test's line is read."""
    sections = re.split(r"^Backend \d+/\d+(?:: | \()", text, flags=re.MULTILINE)[1:]
    ours = "".join(section for section in sections if re.match(_BACKENDS[api], section))
    ended = find(r"^\d+/\d+ backends passed", text) is not None
    if ended and not ours:
        reason = f"llama.cpp found no {api} device"
        return Reading(finished=True, fallback=reason, stage=Stage.LOAD)
    # Drivers print into the middle of a test's line, so its verdict may come on a later one.
    tests = re.split(r"^(?=.*?  [A-Z][A-Z0-9_]*\(.*\): )|^(?= +\d+/\d+ tests)", ours, flags=re.M)
    tests = [test.strip() for test in tests[1:] if not re.match(r" +\d+/\d+ tests", test)]
    passed = sum(1 for test in tests if re.search(r"\bOK$", test, re.MULTILINE))
    lacking = sum(1 for test in tests if "not supported" in test)
    mismatch = r"(?:NMSE|ERR) = |NaN at index|mismatch"
    wrong = next((" ".join(test.split()) for test in tests if re.search(mismatch, test)), None)
    unsupported = None
    if ended and lacking and lacking == len(tests):
        unsupported = f"the backend supports none of these {lacking} tests"
    return Reading(
        proof=f"{passed} operator tests passed on {gpu or api}" if passed else None,
        finished=ended and bool(passed),
        gpu=gpu,
        stage=Stage.COMPILE if gpu and not tests and not ended else None,
        wrong=wrong,
        compared=f"{passed} operator tests match the CPU; {lacking} are not supported",
        unsupported=unsupported,
    )


PRESET = Preset(native=Program((Api.VULKAN, Api.OPENCL), _launch, _read, needs_model=False))
