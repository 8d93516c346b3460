"""Presets whose programs cannot run here, against messages from their sources and reports."""

import flatbuffers
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.capture.watch import Unwatched
from harness.errors import InputError
from harness.models.formats.pte import read_method
from harness.results.cell import Api, Outcome
from harness.subjects.advice import with_advice
from harness.subjects.evidence import Comparison, Ending, Evidence, Terms
from harness.subjects.frameworks import PRESETS
from harness.subjects.frameworks.litert import output_layout
from harness.subjects.frameworks.preset import SAMPLES, Request
from harness.subjects.judge import judge
from harness.transport import Exit
from tests.parts import shared
from tests.subjects.workloads import SMALL_MUL, run, run_script, script, verdict, write


def judged(framework, text, api, code=0, model=None, gpu=None):
    reading = PRESETS[framework].native.read(text, Request(Api(api), model))
    status = Exit(code=code) if code is not None else None
    right = Comparison(Outcome.PASS, "Outputs match")
    evidence = Evidence(Ending([text], text, status), Unwatched("off"), reading, right)
    return with_advice(judge(evidence, Terms(60, Api(api), preset=True, gpu=gpu)), [text])


def pte(operators=(), backends=("VulkanBackend",)):
    """A program of one method, with only the fields that say where its work goes."""
    builder = flatbuffers.Builder()

    def table(name, lists=None):
        text = builder.CreateString(name)
        builder.StartObject(9)
        for field, offset in {0: text, **(lists or {})}.items():
            builder.PrependUOffsetTRelativeSlot(field, offset, 0)
        return builder.EndObject()

    def vector(tables):
        builder.StartVector(4, len(tables), 4)
        for offset in reversed(tables):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    lists = {6: vector([*map(table, operators)]), 7: vector([*map(table, backends)])}
    builder.Finish(table("", {1: vector([table("forward", lists)])}), b"ET12")
    return bytes(builder.Output())


EXECUTED = """\
I 00:00:00.000391 executorch:executor_runner.cpp:166] Model file m.pte is loaded.
I 00:00:00.000402 executorch:executor_runner.cpp:175] Using method forward
I 00:00:00.093017 executorch:executor_runner.cpp:277] \
Model executed successfully 10 time(s) in 25.000000 ms.
Output 0: tensor(sizes=[2], [2., 2.5])
"""
REFUSED = """\
terminating due to uncaught exception of type vkcompute::vkapi::Error: Exception raised from \
ComputePipeline at backends/vulkan/runtime/vk_api/Pipeline.cpp:319: vkCreateComputePipelines( \
device_, pipeline_cache, 1u, &compute_pipeline_create_info, nullptr, &handle_) returned -3
"""


@pytest.mark.parametrize(
    ("model", "outcome", "words"),
    [
        (pte(["executorch_prim::et_view"]), "pass", ""),
        (pte(["aten::upsample_bilinear2d"]), "fallback", "On the CPU: aten::upsample_bilinear2d"),
        (pte(backends=["VulkanBackend", "XnnpackBackend"]), "fallback", "XnnpackBackend"),
        (pte(["aten::add"], []), "fallback", "not exported for Vulkan"),
        (pte([], []), "fallback", "not exported for Vulkan"),
    ],
)
def test_executorch_is_proved_by_its_model_not_by_its_success(tmp_path, model, outcome, words):
    seen = judged("executorch", EXECUTED, "vulkan", model=write(tmp_path / "m.pte", model))
    assert seen.outcome == outcome
    assert words in seen.message


def test_executorch_runs_its_runner_and_compares_what_it_prints(tmp_path, phone):
    write(tmp_path / "m.pte", pte())
    write(tmp_path / "v1/said", EXECUTED)
    write(tmp_path / "want.txt", "Output 0: tensor(sizes=[2], [2., 2.501])")
    script(tmp_path / "v1/executor_runner", '[ -f "${1#--model_path=}" ] && cat said')
    keys = {"framework": "executorch", "model": "m.pte", "reference": "want.txt"}
    keys["capture"] = "false"
    seen = run(tmp_path, phone, **keys)
    assert (seen.outcome, seen.read_back) == ("pass", True), seen.message
    assert [(m.name, m.value) for m in seen.measurements] == [("inference", 2.5)]

    write(tmp_path / "v1/said", REFUSED)
    script(tmp_path / "v1/executor_runner", "cat said >&2; kill -ABRT $$")
    assert verdict(run(tmp_path, phone, **keys)) == ("crash", "compile")


@given(st.data())
def test_a_damaged_model_is_read_or_refused(tmp_path_factory, data):
    whole, read = data.draw(
        st.sampled_from(
            [
                (pte(["a"]), read_method),
                (SMALL_MUL.read_bytes(), output_layout),
            ]
        )
    )
    damaged = bytearray(whole[: data.draw(st.integers(0, len(whole)) | st.just(len(whole)))])
    for place, value in data.draw(st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)))):
        damaged[place : place + 1] = [value]
    try:
        read(write(tmp_path_factory.getbasetemp() / "damaged", bytes(damaged)))
    except InputError as refusal:
        assert "cut short" in str(refusal)


DELEGATED = """\
INFO: Created TensorFlow Lite delegate for GPU.
VERBOSE: Replacing 12 out of 12 node(s) with delegate (TfLiteGpuDelegateV2) node, yielding 1 \
partitions for the whole graph.
INFO: Initialized OpenCL-based API.
INFO: Explicitly applied GPU delegate, and the model graph will be completely executed by the \
delegate.
"""
TIMED = "INFO: Inference timings in us: Init: 9000, First inference: 70, Inference (avg): 1.5e+03\n"


@pytest.mark.parametrize(
    ("text", "code", "expected"),
    [
        (DELEGATED + TIMED, 0, ("pass", None)),
        (DELEGATED, 0, ("unverified", "execution")),
        (TIMED, 0, ("unverified", "execution")),
        (DELEGATED.replace("Replacing 12", "Replacing 1") + TIMED, 0, ("fallback", "compile")),
        (DELEGATED.replace("completely", "partially") + TIMED, 0, ("fallback", "compile")),
        ("ERROR: Disallowed CPU fallback detected.", 1, ("fallback", "compile")),
        (
            DELEGATED + "INFO: Running benchmark for at least 1 iterations",
            None,
            ("hang", "execution"),
        ),
    ],
)
def test_benchmark_model_passes_only_with_the_whole_graph_on_the_gpu(text, code, expected):
    assert verdict(judged("litert", text, "opencl", code)) == expected


def test_the_broadcast_mul_report_is_a_fallback_from_compile():
    report = shared("reports/tflite-broadcast-mul.txt").read_text()
    log = "\n".join(line for line in report.splitlines() if line.startswith("[30/Apr"))
    seen = judged("litert", f"{log}\nERROR: Failed to apply GPU delegate.\n", "opencl", 1)
    assert verdict(seen) == ("fallback", "compile")
    assert "build program" in seen.message.lower()


# A CPU run whose output is another file's from the second time on.
VARYING = "if [ -e again ]; then cat {}; else touch again; cat right; fi"


@pytest.mark.parametrize(
    ("on_gpu", "on_cpu", "outcome", "compared"),
    [
        ("cat right", "cat right", "pass", True),
        ("cat other", "cat right", "wrong", True),
        ("cat other", VARYING.format("other"), "unverified", False),
        ("cat nans", VARYING.format("other"), "wrong", True),
        ("true", VARYING.format("other"), "wrong", True),
        ("cat nans", VARYING.format("nans"), "unverified", False),
        ("cat right", "exit 1", "unverified", False),
    ],
)
def test_benchmark_models_output_is_compared_with_the_cpus(
    tmp_path, cpu, on_gpu, on_cpu, outcome, compared
):
    write(tmp_path / "v1/right", np.arange(12, dtype="f4").tobytes())
    write(tmp_path / "v1/other", np.zeros(12, dtype="f4").tobytes())
    write(tmp_path / "v1/nans", np.full(12, np.nan, "f4").tobytes())
    write(tmp_path / "v1/said", DELEGATED + TIMED)
    script(
        tmp_path / "v1/benchmark_model",
        f'cat said; exec >"${{2#--output_filepath=}}"\n'
        f'case "$*" in *--use_gpu=true*--gpu_backend=cl*) {on_gpu};; *) {on_cpu};; esac',
    )
    seen = run(tmp_path, cpu, framework="tflite", model=SMALL_MUL, capture="false")
    assert (seen.outcome, seen.read_back) == (outcome, compared), seen.message
    assert compared or "not compared" in seen.message
    assert [len(m.samples) for m in seen.measurements] == [SAMPLES] * 2 * (outcome != "wrong")


LLAMA = """\
ggml_vulkan: 0 = Adreno (TM) 740 (Qualcomm Technologies Inc. Adreno Vulkan Driver) | uma: 1
llama_model_load_from_file_impl: using device Vulkan0 (Adreno (TM) 740) (unknown id) - 7 MiB free
load_tensors: offloaded 29/29 layers to GPU
load_tensors:   CPU_Mapped model buffer size =   308.23 MiB
load_tensors:      Vulkan0 model buffer size =  1918.45 MiB
llama_context: graph splits = 2
"n_prompt": 64, "n_gen": 0, "n_depth": 0, "samples_ts": [ 61.5, 62 ]
"""


@pytest.mark.parametrize(
    ("text", "api", "expected"),
    [
        (LLAMA, "vulkan", ("pass", None)),
        (LLAMA.partition("\n")[2].replace("Vulkan0 (", "GPUOpenCL ("), "opencl", ("pass", None)),
        (LLAMA, "opencl", ("fallback", "load")),
        (LLAMA.split("\n", 2)[2], "vulkan", ("unverified", "execution")),
        (LLAMA.split("\n", 2)[2].replace("Vulkan0", "CPU"), "vulkan", ("fallback", "load")),
        (LLAMA.replace("Adreno (TM) 740", "llvmpipe (LLVM 19)"), "vulkan", ("fallback", "load")),
        (LLAMA.replace("29/29", "23/29"), "vulkan", ("fallback", "allocation")),
        (LLAMA.replace("Vulkan0 model", "CPU model"), "vulkan", ("fallback", "allocation")),
        (LLAMA.replace("splits = 2", "splits = 58"), "vulkan", ("fallback", "compile")),
        (LLAMA.rpartition('"n_prompt')[0], "vulkan", ("unverified", "execution")),
        (
            "Testing 1 devices\nBackend 1/1: CPU\n1/1 backends passed\nOK",
            "vulkan",
            ("fallback", "load"),
        ),
    ],
)
def test_llama_cpp_passes_only_with_every_layer_on_a_named_gpu(text, api, expected):
    assert verdict(judged("llama.cpp", text, api)) == expected


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("graph splits = 1 (with bs=512), 66 (with bs=1)", "fallback"),
        ("graph: nodes = 503, splits = 2, input objects = 4", "pass"),
        ("graph: nodes = 503, splits = 66", "fallback"),
        ("graph (pp bs=512, tg bs=1): nodes = 503 / 480, splits = 2 / 34", "fallback"),
        ("graph pieces: 66", "unverified"),
    ],
)
def test_llama_cpps_splits_are_read_in_each_form_and_never_assumed(line, outcome):
    assert judged("llama.cpp", LLAMA.replace("graph splits = 2", line), "vulkan").outcome == outcome


def test_a_run_that_is_repeated_for_its_timings_can_still_fail(tmp_path, cpu):
    write(tmp_path / "m.xml", "")
    said = "Execution Devices: [ GPU.0 ]\nCount: 20 iterations\nMedian: 2 ms"
    script(tmp_path / "v1/benchmark_app", f"[ -e ran ] && kill -SEGV $$; :>ran; echo '{said}'")
    assert (
        run(tmp_path, cpu, framework="openvino", model="m.xml", capture="false").outcome == "crash"
    )


CHAT = LLAMA.rpartition('"n_prompt')[0]


@pytest.mark.parametrize(
    ("framework", "said", "model", "outcome"),
    [
        ("llama.cpp", CHAT, b"", "pass"),
        ("llama.cpp", "", b"", "pass"),
        ("llama.cpp", CHAT.replace("29/29", "23/29"), b"", "fallback"),
        ("llama.cpp", CHAT.replace("Vulkan0 model", "CPU model"), b"", "fallback"),
        ("llama.cpp", CHAT.replace("splits = 2", "splits = 58"), b"", "fallback"),
        ("executorch", "", pte(), "pass"),
        ("executorch", "", pte(["aten::add"]), "fallback"),
    ],
    ids=["whole", "quiet", "layers", "weights", "operators", "delegated", "partly"],
)
def test_a_preset_finds_the_fallbacks_of_a_users_own_command(
    tmp_path, local, framework, said, model, outcome
):
    write(tmp_path / "m.bin", model)
    write(tmp_path / "v1/said", said.replace("Adreno (TM) 740", "llvmpipe"))
    script(tmp_path / "v1/run", "cat said; echo ran on GPU")
    keys = {"framework": framework, "model": "m.bin"}
    assert run_script(tmp_path, local, command="./run", **keys).outcome == outcome


def test_a_run_on_the_machines_other_gpu_is_not_this_devices_pass():
    assert judged("llama.cpp", LLAMA, "vulkan", gpu="QUALCOMM Adreno(TM)").outcome == "pass"
    assert judged("llama.cpp", LLAMA, "vulkan", gpu="NVIDIA H200").outcome == "error"


def test_the_powervr_report_is_a_hang_in_compile():
    banner = (
        "Vulkan0: PowerVR B-Series BXE-2-32 (PowerVR B-Series Vulkan Driver) | uma: 1 | fp16: 1"
    )
    assert verdict(judged("llama.cpp", banner, "vulkan", None)) == ("hang", "compile")


@pytest.mark.parametrize(
    ("devices", "outcome"),
    [
        ("[ GPU.0 ]", "pass"),
        ("['GPU.1']", "pass"),
        ("[ GPU.0 CPU ]", "fallback"),
        ("['(CPU)']", "fallback"),
    ],
)
def test_openvino_is_proved_by_the_devices_that_executed(devices, outcome):
    text = f"[ INFO ] Execution Devices: {devices}\n[ INFO ] Count:  20 iterations\n"
    assert judged("openvino", text, "opencl").outcome == outcome


def test_litert_lm_needs_its_gpu_delegate_and_decoded_tokens():
    gpu, decoded = "INFO: Initialized OpenCL-based API.\n", "  Decode Speed: 21.5 tokens/sec.\n"
    outcomes = [
        judged("litert-lm", text, "opencl").outcome for text in (gpu + decoded, gpu, decoded)
    ]
    assert outcomes == ["pass", "unverified", "unverified"]


@pytest.mark.parametrize("framework", PRESETS)
@given(text=st.text())
def test_output_that_shows_nothing_never_passes(framework, text):
    assert judged(framework, text, "vulkan").outcome != "pass"


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ("", ("pass", None)),
        ("ERROR: Failed to clEnqueueNDRangeKernel - Out of resources\n", ("fail", "execution")),
    ],
)
def test_a_back_end_that_is_not_there_neither_counts_nor_hides_a_later_failure(later, expected):
    absent = "vkCreateInstance failed: VK_ERROR_INCOMPATIBLE_DRIVER\n"
    text = absent + absent + DELEGATED + later + absent + TIMED
    assert verdict(judged("litert", text, "opencl")) == expected
