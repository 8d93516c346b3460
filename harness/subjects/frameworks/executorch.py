"""ExecuTorch: executor_runner, for the builds and workloads that runtimes/executorch.py leaves.

Its log never names the GPU, and it never falls back while it runs: what goes where was settled
at export. So the proof is read from the .pte file.
"""

import re

from harness.models.formats.pte import VULKAN, read_method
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


def _launch(request: Request) -> Launch:
    if request.model:
        read_method(request.model)
    runs = defaults(request.args, {"--num_executions -num_executions": ["--num_executions=10"]})
    argv = ("executor_runner", "--model_path={model}", *runs, *request.args)
    return Launch(argv, tolerance=0.02, repeat=True)


def _read(text: str, request: Request) -> Reading:
    total = re.search(rf"Model executed successfully (\d+) time\(s\) in ({NUMBER}) ms", text)
    times = re.findall(rf"Iteration \d+ of \d+: ({NUMBER}) ms", text)
    if not times and total and int(total[1]):
        times = [float(total[2]) / int(total[1])]
    # A release build logs nothing, but still prints its outputs.
    ran = r"Model executed successfully(?! 0 )|^OutputX? 0: "
    finished = find(ran, text) is not None and not (total and total[1] == "0")
    proof = fallback = None
    if request.model and request.model.suffix != ".bpte":
        method = read_method(request.model, find(r"Using method (\S+)", text))
        others = method.on_cpu
        left = ", ".join(others[:8])
        if len(others) > 8:
            left += " and more"
        if method.uses_vulkan and not others:
            proof = f"{request.model.name} is delegated wholly to {VULKAN}"
        elif finished or request.ended_well:
            share = "partly" if method.uses_vulkan else "not"
            fallback = f"the model was {share} exported for Vulkan. On the CPU: {left or 'all'}"
    return Reading(
        proof=proof,
        finished=finished,
        fallback=fallback,
        stage=Stage.COMPILE if fallback else None,
        measurements=(
            *timing("initialization", [find(rf"Model loaded in ({NUMBER}) ms", text)]),
            *timing("inference", times),
        ),
    )


PRESET = Preset(native=Program((Api.VULKAN,), _launch, _read))
