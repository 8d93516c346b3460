import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.devices.logcat import Line, death_of, lines_of, memory_kills, split_line, tombstones
from harness.devices.machine import Death

FRAMES = ("#00 pc 0005b690  /apex/libc.so (abort+168)", "#01 pc 0056c0e8  /vendor/libllvm-qgl.so")


def tombstone(pid, prefix="05-14 16:51:08.646  9001  9001 F DEBUG   : ", message="one\ntwo"):
    text = f"""\
*** *** *** *** *** *** *** *** *** *** *** *** *** *** *** ***
pid: {pid}, tid: 77, name: worker  >>> /data/local/tmp/runner <<<
signal 6 (SIGABRT), code -1 (SI_QUEUE), fault addr --------
Abort message: '{message}'
backtrace:
      {FRAMES[0]}
      {FRAMES[1]}
deallocated by thread 5:
      #00 pc 00000001  /apex/libc.so (free)"""
    return "".join(f"{prefix}{line}\n" for line in text.splitlines())


@pytest.mark.parametrize(
    "prefix",
    [
        "",
        "05-14 16:51:08.646  9001  9001 F DEBUG   : ",
        "F/DEBUG   ( 9001): ",
        "2024-05-14 16:51:08.646 9001-9001/? A/DEBUG: ",
        "2024-05-14 16:51:08.646  9001-9001  DEBUG     crash_dump64      A  ",
        "F DEBUG   : ",
    ],
)
def test_a_tombstone_is_read_in_each_format(prefix):
    log = tombstone(500, prefix).replace("\n", "\r\n")
    assert death_of(500, log) == Death("one\ntwo", "\n".join(FRAMES))


def test_a_tombstone_belongs_to_the_pid_in_it_not_to_its_writer():
    assert death_of(9001, tombstone(500)) is None
    assert death_of(50, tombstone(500)) is None


def test_crashes_at_the_same_moment_are_kept_apart():
    other = tombstone(600, "05-14 16:51:08.646  9002  9002 F DEBUG   : ", "their\nown")
    pairs = zip(tombstone(500).splitlines(), other.splitlines(), strict=True)
    noise = "05-14 16:51:08.646  9001  9001 I chatty  : it's noise'"
    log = "".join(f"{ours}\n{noise}\n{theirs}\n" for ours, theirs in pairs)
    assert [death_of(pid, log).cause for pid in (500, 600)] == ["one\ntwo", "their\nown"]


@pytest.mark.parametrize(
    "line",
    [
        "E lowmemorykiller: Kill 'org.app' (500), uid 10253, oom_adj 0 to free 162892kB",
        "I/lowmemorykiller(  893): Kill 'org.app' (500), uid 10253, oom_score_adj 935 to free 4kB",
        "I lmkd    : Reclaim 'org.app' (500), uid 10253, oom_score_adj 975, state 19 to free 1kB",
        "[12.5] Out of memory: Killed process 500 (runner) total-vm:9kB",
    ],
)
def test_a_low_memory_kill_counts_only_for_its_own_pid(line):
    assert death_of(500, line).cause.startswith("killed for lack of memory")
    assert death_of(2000, line) is None


@given(st.lists(st.sampled_from(tombstone(500).splitlines()) | st.text(max_size=30), max_size=20))
def test_a_jumbled_log_never_blames_another_process(lines):
    log = "\n".join(lines)
    assert {stone.pid for stone in tombstones(log)} <= {500, None}
    assert memory_kills(log) == [] and death_of(501, log) is None


@pytest.mark.parametrize(
    ("pid", "newest", "writers"), [(500, 600, [500, 550]), (32000, 100, [50, 32500])]
)
def test_a_programs_lines_are_those_of_the_processes_since_its_own(pid, newest, writers):
    log = "--------- beginning of main\n"
    for writer in (50, 499, 500, 550, 601, 32500):
        log += f"05-14 16:51:08.646 shell {writer:5} {writer:5} I tflite  : a: b\n"
        log += f"05-14 16:51:08.646 shell {writer:5} {writer:5} I adbd    : a command line\n"
    lines = [split_line(line) for line in lines_of(log, pid, newest).splitlines()]
    assert lines == [Line("a: b", "tflite", writer) for writer in writers]


def test_a_line_that_names_no_user_is_kept_as_it_is():
    line = "05-14 16:51:08.646   500   512 I AdrenoVK-0: 2 errors\n"
    assert lines_of(line, 500, 600) == line
