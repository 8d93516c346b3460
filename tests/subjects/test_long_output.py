"""Any line of a long output can decide the verdict."""

import re

import pytest

from harness.capture.watch import Unwatched
from harness.results.cell import Api
from harness.subjects import transcript
from harness.subjects.evidence import Ending, Evidence, Terms
from harness.subjects.frameworks.preset import Request
from harness.subjects.job import Job
from harness.subjects.judge import judge
from harness.transport import Exit
from tests.subjects.workloads import subject

LLAMA = """Vulkan0: Adreno (TM) 740 (Qualcomm) | uma: 1
llm_load_tensors: offloaded 2/2 layers to GPU
llm_load_tensors: Vulkan0 buffer size = 1 MiB
llama_new_context_with_model: graph splits = 2
"""
END = '"samples_ts": [1]\nran on GPU\n'


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(transcript, "PART", 512)


def judged(folder, middle, head="", **keys):
    noise = [f"step {n}: error 0.{n}, cpu {n}%\n" for n in range(600)]
    held = transcript.Transcript()
    for text in (head, *noise[:300], middle, "\n", *noise[300:], END):
        held.add(text.encode())
    assert len(held.parts()) > 20 or not held.whole
    loaded = subject(folder, **{"command": "run", "proof": "ran on GPU", **keys})
    case = loaded.workloads[0]
    job = Job(case, loaded.versions[0], None, 60, Request(Api.VULKAN), {})
    ending = Ending(held.parts(), "", Exit(code=0), whole=held.whole)
    terms = Terms(60, Api.VULKAN, case.proof, self_check=case.proof, preset=bool(head))
    return judge(Evidence(ending, Unwatched("off"), job.read(ending)), terms)


@pytest.mark.parametrize(
    ("middle", "outcome", "words"),
    [
        ("", "pass", ""),
        ("llm_load_tensors: offloaded 1/2 layers to GPU", "fallback", "offloaded 1/2"),
        ("llama_new_context_with_model: graph splits = 9", "fallback", "9 splits"),
        ("ran on GPU: llvmpipe", "fallback", "llvmpipe"),
        ("vkQueueSubmit returned -4", "crash", "vkQueueSubmit"),
    ],
)
def test_a_line_in_the_middle_counts(tmp_path, middle, outcome, words):
    seen = judged(tmp_path, middle, LLAMA, framework="llama.cpp")
    assert (seen.outcome, words in seen.message) == (outcome, True), seen.message


def test_a_back_end_that_is_not_there_hides_nothing_in_the_middle(tmp_path):
    head = f"clGetPlatformIDs returned -1001\n{LLAMA}"
    assert judged(tmp_path, "", head, framework="llama.cpp").outcome == "pass"
    seen = judged(tmp_path, "vkQueueSubmit returned -4", head, framework="llama.cpp")
    assert seen.outcome == "crash"


def test_a_proof_may_span_parts(tmp_path):
    proof = re.escape("".join(f"{word}\n" for word in range(400)))
    assert judged(tmp_path, "\n".join(map(str, range(400))), proof=proof).outcome == "pass"


@pytest.mark.parametrize("limit", ["MOST_READ", "MOST_HELD"])
def test_what_was_not_read_whole_does_not_pass(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(transcript, limit, 1000)
    seen = judged(tmp_path, "")
    assert (seen.outcome, "more than can be judged" in seen.message) == ("error", True)
