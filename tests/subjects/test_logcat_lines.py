"""What a program on a phone writes to logcat, and not to its output."""

from tests.subjects.workloads import run, run_script, script, verdict


def test_a_failure_is_explained_by_what_a_child_logged(tmp_path, phone, rack):
    rack.phones[0].log("01-01 00:00:00.000  2000     3     3 I AdrenoVK-0: an older program's\n")
    script(tmp_path / "v1/child", 'log -t AdrenoVK-0 "Failed to link shaders."; true')
    script(tmp_path / "v1/job", "child; exit 1")
    seen = run_script(tmp_path, phone, command="job")
    assert verdict(seen) == ("fail", "compile"), seen.message
    assert "Failed to link shaders" in seen.message
    assert "I AdrenoVK-0: Failed to link shaders" in seen.log
    assert "older" not in seen.log


def test_a_preset_reads_logcat_and_counts_no_line_twice(tmp_path, phone):
    logged = 'log -t tflite "No operations will run on the GPU, and all 3"'
    script(tmp_path / "v1/job", f"{logged}; log -t tflite 'ran on GPU'; echo 'INFO: ran on GPU'")
    seen = run(tmp_path, phone, command="job", framework="mediapipe", capture="false")
    assert seen.outcome == "fallback", seen.message
    assert seen.log.count("ran on GPU") == 1
