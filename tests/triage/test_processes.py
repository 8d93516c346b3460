"""A whole logcat, in which other processes fail too. Every line was written for these tests."""

import itertools
import tracemalloc

import pytest

from harness.triage import Finding, clues, triage

OURS, THEIRS, DUMPER, SYSTEM = 71, 82, 93, 14
FORMATS = [
    "03-01 10:00:00.123 {0:5} {0:5} E {1:8}: {2}",
    "E/{1:8}({0:5}): {2}",
    "2026-03-01 10:00:00.123 {0}-{0}/? E/{1}: {2}",
    "2026-03-01 10:00:00.123 {0:5}-{0:<5} {1:20} org.example   E  {2}",
]
START = [(OURS, "tflite", "Created TensorFlow Lite delegate for GPU.")]


def native_crash(pid, library="libllvm-qgl.so"):
    return [
        (pid, "libc", "Fatal signal 11 (SIGSEGV), code 1"),
        (DUMPER, "DEBUG", f"pid: {pid}, tid: {pid}, name: main  >>> org.example <<<"),
        (DUMPER, "DEBUG", "signal 11 (SIGSEGV), code 1"),
        (DUMPER, "DEBUG", f"  #00 pc 00000000000a11c0  /vendor/lib64/{library}"),
    ]


def java_crash(pid):
    return [
        (pid, "AndroidRuntime", "FATAL EXCEPTION: main"),
        (pid, "AndroidRuntime", "java.lang.OutOfMemoryError: no room"),
    ]


def kill(pid):
    return [
        (SYSTEM, "lowmemorykiller", f"Kill 'org.example' ({pid}), uid 1, oom_score_adj 0"),
        (SYSTEM + 1, "Zygote", f"Process {pid} exited due to signal 9 (Killed)"),
    ]


DEATHS = [(native_crash, "compile"), (java_crash, "allocation"), (kill, "allocation")]


def read(rows, form=FORMATS[0]):
    return triage(row if isinstance(row, str) else form.format(*row) for row in rows)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(("death", "stage"), DEATHS)
def test_only_the_death_of_the_program_that_uses_the_gpu_counts(form, death, stage):
    assert read(START + death(THEIRS), form) == read(death(THEIRS) + START, form) == Finding()
    found = read(START + death(OURS), form)
    assert (found.outcome, found.stage) == ("crash", stage)


def test_another_apps_crash_changes_neither_outcome_nor_stage():
    found = read([*native_crash(THEIRS), (OURS, "net", "clFinish failed -5")])
    assert (found.outcome, found.stage) == ("fail", "execution")


def test_a_program_may_show_what_it_is_only_in_its_backtrace():
    found = read([*START, *native_crash(THEIRS, "libncnn.so (ncnn::Extractor::extract+8)")])
    assert (found.outcome, found.stage) == ("crash", "execution")


def test_with_no_sign_of_which_process_is_meant_any_counts():
    assert read([(OURS, "net", "hello"), *native_crash(THEIRS)]).outcome == "crash"


@pytest.mark.parametrize(
    "row",
    [
        (SYSTEM, "ActivityManager", "Start proc 5:com.google.mediapipe.demo"),
        (SYSTEM, "nativeloader", "vendor libraries: libOpenCL.so"),
    ],
)
def test_the_system_does_not_become_the_program_by_naming_it(row):
    assert read([row, *native_crash(THEIRS)]).outcome == "crash"


def test_a_line_with_no_process_counts_unless_it_continues_anothers():
    theirs = [*START, (THEIRS, "app", "Oops:")]
    assert read([*theirs, "    java.lang.OutOfMemoryError: no room"]) == Finding()
    assert read([*theirs, "Segmentation fault"]).outcome == "crash"
    assert read([*START, (0, "kgsl", "GPU page fault")]).outcome == "crash"


def test_memory_stays_flat_however_many_processes_write():
    def peak(count):
        noise = ((1000 + number, "app", "." * 300) for number in range(count))
        clues.read.cache_clear()
        tracemalloc.start()
        try:
            assert read(itertools.chain(START, noise, java_crash(OURS))).outcome == "crash"
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(800) - peak(400) < 50_000
