"""Which call a program's end is laid to."""

import pytest

from harness.capture.failures import culprits
from harness.capture.gather import gather
from harness.capture.model import Allocation
from harness.results.cell import Outcome
from tests.capture.made import A, B, build, call, launch, memory, source, wait

SOURCE, FAST = source("k"), source("k", options="-fast")

STORIES = {
    "the other API had no driver": (
        "fail",
        [call("clGetPlatformIDs", "load", -1001), build(A)],
        [],
    ),
    "no driver at all": ("fallback", [call("vkCreateInstance", "load", -9)], [0]),
    "another heap had room": ("fail", [memory(8, -2), memory(8)], []),
    "a small one came after": ("fail", [memory(8, -2), memory(4)], [0]),
    "it split the buffer and ran": ("fail", [memory(8, -2), memory(4), wait()], []),
    "it dropped an option": ("fail", [build(FAST, -43), build(SOURCE)], []),
    "it ran on without a pipeline": ("wrong", [build(A, -3), build(B), wait()], [0]),
    "a tuner tried a size": ("wrong", [launch(-54), launch(), call("clFinish", "execution")], []),
    "a lost device stays lost": ("fail", [wait(-4), wait()], [0]),
    "errors that follow": ("fail", [build(SOURCE, -11), launch(-48)], [0]),
    "it bound the null pipeline": (
        "crash",
        [build(A, -3), build(B), call("vkCmdBindPipeline", "execution", None, null=True)],
        [0],
    ),
    "it launched the null pipeline before it retried": (
        "crash",
        [build(A, -3), build(A), call("vkWaitForFences", "execution", None, null=True)],
        [0],
    ),
    "it threw while others compiled": ("crash", [build(A, -3), build(B, None, thread=2)], [0]),
    "it carried on and then crashed": ("crash", [build(A, -3), build(B, None)], [1]),
    "a hang after an error": ("hang", [build(A, -3), wait(None)], [1]),
    "one thread waits for another": ("hang", [wait(None), build(A, None, thread=2)], [1]),
    "it spins on a fence": ("hang", [wait(None, polling=True)], [0]),
    "it had asked after a fence": ("crash", [wait(None, polling=True)], []),
    "a thread waited at exit": ("fail", [wait(), wait(None, thread=2)], []),
    "the compiler called exit": ("fail", [build(SOURCE, None)], [0]),
}


@pytest.mark.parametrize("story", STORIES)
def test_blame(story):
    outcome, steps, expected = STORIES[story]
    assert [steps.index(step) for step in culprits(steps, Outcome(outcome))] == expected


def test_a_capture_keeps_what_was_needed_once_and_not_what_was_only_tried():
    capture = gather([build(FAST, -43), build(SOURCE), build(A), build(A), build(B, -3)])
    assert capture.shaders == (SOURCE, A, B)
    assert gather([memory(8, -2), memory(4), wait()]).largest == (("vulkan", Allocation(4)),)
    assert gather([memory(4), memory(8, -2)]).allocations[0][1] == (Allocation(4), Allocation(8))
