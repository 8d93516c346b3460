"""The verdict on a workload, as a table of evidence."""

import json
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.capture.calls import Calls
from harness.capture.usage import Processor, Usage
from harness.capture.watch import Unwatched
from harness.results.cell import Api, Outcome
from harness.subjects.advice import with_advice
from harness.subjects.evidence import Comparison, Ending, Evidence, Terms
from harness.subjects.frameworks import PRESETS
from harness.subjects.frameworks.preset import Reading, Request
from harness.subjects.judge import judge
from harness.transport import Exit
from tests.capture.made import A, B, build, call, finish, launch, memory, source, wait
from tests.parts import shared

CL, VK, GLES = Api.OPENCL, Api.VULKAN, Api.GLES
GPU = "Adreno (TM) 740"
ON_CL, ON_VK, ON_GL = Processor(CL, GPU, 4, "7"), Processor(VK, GPU, 1, "7"), Processor(GLES, GPU)
LAVAPIPE, SOFT_GL = Processor(VK, "llvmpipe (LLVM 15)", 4, "1"), Processor(GLES, "SwiftShader")
CONV, RELU = source("conv"), source("relu")
WORK = [build(RELU), launch(name="relu"), finish(name="relu")]
SAID = "ran on GPU\nresults checked\n"
RIGHT, WRONG = Comparison(Outcome.PASS, "Outputs match"), Comparison(Outcome.WRONG, "3, not 4")
OFF = Unwatched("it is an app")
SEGV = Exit(signal=11)
TERMS = Terms(
    60, CL, re.compile("ran on GPU"), re.compile("results checked"), gpu=GPU, driver_version="7"
)


def saw(*steps, on=(ON_CL,), end=100):
    return Calls(steps, Usage(tuple(on)), end)


def run(capture=None, said=SAID, status=0, **changes):
    """A passing run, but for the changes, which are fields of its Evidence or its Terms."""
    terms = {name: changes.pop(name) for name in list(changes) if hasattr(TERMS, name)}
    status = Exit(code=status) if isinstance(status, int) else status
    ending = Ending([said], said, status, lost=changes.pop("lost", None))
    return Evidence(ending, capture or saw(*WORK), **changes), replace(TERMS, **terms)


def vulkan(*steps, on=(ON_VK,), **changes):
    return run(saw(*steps, on=on), api=VK, **changes)


NOTHING = saw(on=())
NULL = build(A, made_nothing=True)
TABLE = {
    # The values
    "checked by itself": (run(), "pass"),
    "compared": (run(self_check=None, comparison=RIGHT), "pass"),
    "not checked": (run(self_check=None), "unverified in execution: self_check"),
    "its check is missing": (run(said="ran on GPU"), "unverified in execution: nothing matches"),
    "its check misses a wrong value": (run(comparison=WRONG), "wrong in execution: 3, not 4"),
    "a journal with a gap": (run(Unwatched("full", gap=True)), "unverified in execution: missed"),
    "a preset lacks its proof": (
        run(preset=True, proof=None, reading=Reading(finished=True), comparison=RIGHT),
        "unverified in execution: did not find",
    ),
    "a preset lacks another line": (
        run(reading=Reading(missing="the splits")),
        "unverified in execution: the splits",
    ),
    # The work
    "no proof": (run(said="results checked"), "fallback: no sign of the GPU"),
    "no call": (run(NOTHING), "fallback: never called"),
    "no launch": (run(saw(build(RELU), on=())), "fallback: launched no kernel"),
    "another API": (run(api=VK), 'error: Set "api" to opencl'),
    "launches on GLES": (run(saw(on=[ON_GL]), api=GLES, gpu=None), "pass"),
    "proof alone, unwatched": (run(OFF), "pass"),
    # The device
    "a CPU driver": (vulkan(on=[LAVAPIPE]), "fallback in load: llvmpipe"),
    "a CPU driver as well": (run(saw(on=[ON_CL, LAVAPIPE])), "fallback in load: llvmpipe"),
    "a CPU driver's context": (run(saw(on=[SOFT_GL]), api=None), "fallback in load: SwiftShader"),
    "a CPU driver, unwatched": (run(OFF, "ran on GPU llvmpipe"), "fallback in load: llvmpipe"),
    "another GPU": (vulkan(on=[Processor(VK, "Mali-G78", 1, "7")]), "error: Mali"),
    "another driver": (vulkan(on=[replace(ON_VK, version="8")]), "error: with driver 8"),
    "a crash on another GPU": (vulkan(on=[Processor(VK, "Mali-G78")], status=SEGV), "error: Mali"),
    "a GPU for a CPU driver": (run(software=True, software_only=True), "error: is a CPU driver"),
    # Failed calls
    "a build failed": (run(saw(build(CONV, -11), *WORK)), "fail in compile: conv-"),
    "the last build failed": (run(saw(*WORK, build(CONV, -11))), "fail in compile: conv-"),
    "and the values are right": (
        run(saw(build(CONV, -11), *WORK), comparison=RIGHT),
        "fallback in compile: conv-",
    ),
    "a variant built": (run(saw(build(CONV, -11), build(source("conv", ";")), *WORK)), "pass"),
    "a namesake built": (
        run(saw(build(source("main_function"), -11), build(source("main_function", ";")), *WORK)),
        "fail in compile",
    ),
    "a stale binary": (run(saw(call("clBuildProgram", "compile", -42), *WORK)), "pass"),
    "a launch refused": (run(saw(launch(-54, "conv"), *WORK)), "fail in execution: GROUP_SIZE"),
    "a launch tried again": (run(saw(launch(-54, "relu"), *WORK)), "pass"),
    "a wait failed": (run(saw(finish(-5, "conv"), *WORK)), "fail in execution: OUT_OF_RES"),
    "a wait for nothing": (run(saw(*WORK, call("clWaitForEvents", "execution", -30))), "pass"),
    "an allocation failed": (vulkan(memory(8, -2), wait()), "fail in allocation"),
    "another heap had room": (vulkan(memory(8, -2), memory(8), wait()), "pass"),
    "a pipeline failed": (vulkan(build(A, -3), build(B), wait()), "fail in compile"),
    "a null pipeline": (vulkan(NULL, build(B), wait()), "fail in compile: null handle"),
    "a crash after it": (vulkan(NULL, wait(None), status=SEGV), "crash in compile: null handle"),
    "a lost GPU": (vulkan(wait(-4), wait()), "crash in execution: DEVICE_LOST"),
    "another API failed first": (vulkan(build(CONV, -11), build(A), wait()), "pass"),
    "no driver": (vulkan(call("vkCreateInstance", "load", -9), on=()), "fallback in load"),
    # Calls that never returned
    "exit inside a call": (
        vulkan(wait(), wait(None, thread=2, exiting=2)),
        "fail in execution: ended in",
    ),
    "a script hid a death": (vulkan(wait(), build(A, None, thread=2)), "fail in compile"),
    "a thread built at exit": (vulkan(wait(), build(A, None, thread=2, exiting=1)), "pass"),
    "a thread waited at exit": (vulkan(wait(), wait(None, thread=2)), "pass"),
    "it had polled": (vulkan(wait(None, polling=True)), "pass"),
    "stuck in a call": (vulkan(build(A, None, time=40), status=None), "hang in compile: 60 s in"),
    "passing through one": (vulkan(build(A, None, time=99), status=None), "hang: no end"),
    # The exit status
    "exit 1": (run(status=1), "fail: exit 1"),
    "a signal": (run(status=SEGV), "crash: SIGSEGV"),
    "a signal through a script": (run(status=134), "crash: SIGABRT"),
    "it fails on the CPU too": (run(status=1, fails_on_cpu=True), "error: on the CPU too"),
    "it failed before any call": (run(NOTHING, status=1), "error: never called"),
    "it crashed before any call": (run(NOTHING, status=SEGV), "error: never called"),
    "it hung before any call": (run(NOTHING, status=None), "error: never called"),
    "SIGTERM": (run(status=Exit(signal=15)), "error: from outside"),
    "SIGTERM through a script": (run(status=143), "error: from outside"),
    "the device went away": (run(lost="unplugged", status=None), "error: unplugged"),
    # The log
    "prose": (run(OFF, f"Assistant: A segmentation fault happens when ...\n{SAID}"), "pass"),
    "a code under capture": (run(said=f"clFinish failed (-5)\n{SAID}"), "pass"),
    "a lost GPU in the log": (run(OFF, f"vkQueueSubmit returned -4\n{SAID}"), "crash in execution"),
    "another API is absent": (run(OFF, f"VK_ERROR_INCOMPATIBLE_DRIVER\n{SAID}"), "pass"),
    "its own API is absent": (run(OFF, f"CL_PLATFORM_NOT_FOUND_KHR\n{SAID}"), "fail"),
}


@pytest.mark.parametrize("story", TABLE)
def test_verdict(story):
    arguments, expected = TABLE[story]
    verdict, _, words = expected.partition(": ")
    seen = judge(*arguments)
    assert " in ".join(filter(None, [seen.outcome, seen.stage])) == verdict, seen.message
    assert words in seen.message
    assert (seen.stages.get("execution") == "pass") == (seen.outcome == "pass")
    assert seen.read_back == (seen.outcome in ("pass", "wrong"))


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("ERROR: clEnqueueNDRangeKernel failed: CL_OUT_OF_RESOURCES reading from kv cache", "fail"),
        ("clBuildProgram: CL_BUILD_PROGRAM_FAILURE for kernel binary_add, retrying", "fail"),
        ("clEnqueueNDRangeKernel failed (-5) for model gemma-fine-tuned, skipping layer", "fail"),
        ("[GPU] clFinish, error code: -5", "fail"),
        ("vkCreateComputePipelines( device_, cache, 1u, &info) returned -3", "fail"),
        ("ggml_vulkan: vk::Device::createComputePipeline: ErrorUnknown", "fail"),
        ("Invoke: Failed to clEnqueueNDRangeKernel - Invalid work group size.", "fail"),
        ("clFinish returned 0, CL_SUCCESS", "pass"),
        ("CL_DEVICE_NAME: Adreno. clFinish took 3 ms, error 1e-5", "pass"),
        ("clBuildProgram result for model gemma-2", "pass"),
        ("bicycleShop failed -1", "pass"),
    ],
)
def test_without_capture_an_error_code_counts_whatever_stands_beside_it(line, outcome):
    seen = judge(*run(OFF, f"{line}\n{SAID}"))
    assert (seen.outcome, seen.message) == (outcome, line if outcome == "fail" else "")


@pytest.mark.parametrize(
    "cause",
    [
        "RuntimeError: Failed to lock custom tensor buffer",
        "what():  out of memory",
        "main: failed to load model",
    ],
)
def test_the_message_of_a_failure_is_its_cause_and_not_its_last_line(cause):
    said = f"ERROR: no NPU plugin\n{cause}\nINFO: 0 errors\nINFO: DestroyAccelerator\n"
    assert judge(*run(said=said, status=1)).message == f"exit 1: {cause}"


def test_a_crash_is_not_explained_by_whatever_was_printed_last():
    assert judge(*run(status=SEGV)).message == "SIGSEGV"


ALARMING = [
    *(name for api in Api for name in api.backend.error_names.values()),
    "Assistant: A segmentation fault happens when a program reads bad memory.",
    "vkQueueSubmit returned -4",
    "Fatal signal 11 (SIGSEGV)",
    "ModuleNotFoundError: No module named 'x'",
    "error while loading shared libraries: libx.so",
    "No space left on device",
    "falling back to the CPU on llvmpipe",
    "retrying with the kv cache; all tests passed",
]
WORDS = st.lists(st.sampled_from(ALARMING) | st.text(), max_size=4).map("\n".join)
CAPTURED = [arguments for arguments, _ in TABLE.values() if arguments[0].calls]


def outcome_with(evidence, terms, before, after, preset=None):
    text = f"{before}\n{evidence.ending.output[0]}\n{after}"
    evidence = replace(evidence, ending=replace(evidence.ending, output=[text], log=text))
    if preset:
        evidence = replace(evidence, reading=PRESETS[preset].native.read(text, Request(terms.api)))
    return with_advice(judge(evidence, terms), [text]).outcome


@given(st.sampled_from(CAPTURED), st.sampled_from([None, *PRESETS]), WORDS, WORDS)
def test_added_text_never_changes_a_captured_outcome(arguments, preset, before, after):
    if preset and arguments[1].api not in PRESETS[preset].native.apis:
        preset = None
    plain = outcome_with(*arguments, "", "", preset)
    assert outcome_with(*arguments, before, after, preset) == plain


def test_no_public_failure_log_changes_a_captured_outcome():
    logs = [json.loads(line)["log"] for line in shared("field/logs.jsonl").read_text().splitlines()]
    text = "\n".join(logs)
    for evidence, terms in CAPTURED:
        ending = replace(evidence.ending, output=[f"{evidence.ending.output[0]}\n{text}"])
        noisy = judge(replace(evidence, ending=ending), terms)
        assert noisy.outcome == judge(evidence, terms).outcome
