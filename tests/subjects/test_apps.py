"""APK workloads on the virtual phone. It has no Android framework, so pm and am are scripts."""

from dataclasses import replace

import numpy as np
import pytest

from harness.subjects.app_driver import driver_facts
from harness.subjects.subject import run_workload
from tests.parts import shared
from tests.plugin.phones import PhoneProject
from tests.subjects.workloads import example, run, subject, verdict, write

APP = "com.google.mediapipe.examples.llminference"
TOOLS = {
    "logcat": "exec tail -n 1 -f -s 0.05 /virtual/logcat",
    "log": 'echo "01-01 00:00:00.000     7     7 I $2: $3" >>/virtual/logcat',
    # An APK here holds its version code.
    "pm": f"""cd /virtual; echo "pm $*" >>calls
case $1 in
  install) new=$(cat)
    [ "$new" = full ] && echo "Failure [INSTALL_FAILED_INSUFFICIENT_STORAGE]" && exit 1
    [ "$new" = debug ] && echo "/data/app/~~$RANDOM$$==/base.apk" >debug && echo Success && exit
    [ "$new" = test ] && echo "/data/app/~~$RANDOM$$==/base.apk" >test && echo Success && exit
    if [ -f installed ] && [ "$new" -lt "$(cat installed)" ]
    then echo "Failure [INSTALL_FAILED_VERSION_DOWNGRADE]"; exit 1; fi
    echo "$new" >installed; echo "/data/app/~~$RANDOM$$==/base.apk" >place; echo Success;;
  uninstall) rm -f installed;;
  list)
    echo "package:/system/framework/framework-res.apk=android"
    [ -f installed ] && echo "package:$(cat place)={APP}"
    for kind in debug test; do [ -f $kind ] && echo "package:$(cat $kind)={APP}.$kind"; done
    echo "instrumentation:{APP}.test/androidx.test.runner.AndroidJUnitRunner (target={APP})";;
esac""",
    "am": """cd /virtual; printf '[%s]' am "$@" >>calls; echo >>calls
[ "$1" = force-stop ] && exit
cat /data/local/tmp/llm/model.bin >model-seen 2>/dev/null
cat will-log >>logcat; cat will-print""",
}


def line(pid, tag, text):
    return f"05-14 16:51:08.000 {pid:5} {pid:5} I {tag}: {text}\n"


STARTED = line(900, "ActivityManager", f"Start proc 24100:{APP}/u0a123 for next-top-activity")
PROOF = line(24100, "llm", "generated 8 tokens")
DIED = line(900, "ActivityManager", f"Process {APP} (pid 24100) has died: fg  TOP")


@pytest.fixture
def android(rack):
    member = rack.phones[0]
    for name, body in TOOLS.items():
        member.install(name, body)
    for name in ("installed", "debug", "test", "calls"):
        (member.root / "virtual" / name).unlink(missing_ok=True)
    return member.root / "virtual"


@pytest.fixture
def app(tmp_path, android, phone):
    def attempt(log, printed="", code="1", **keys):
        write(android / "will-log", log)
        write(android / "will-print", printed)
        write(tmp_path / "app.apk", code)
        keys.setdefault("self_check", r"^generated \d+ tokens")
        apks = ["app.apk"]
        if "instrumentation" in keys:
            apks.append(write(tmp_path / "test.apk", "test").name)
        else:
            keys["activity"] = f"{APP}/.MainActivity"
        return run(tmp_path, phone, {"apk": apks}, proof=r"^generated \d+ tokens", **keys)

    return attempt


def gpu_stats(**loads):
    """As `dumpsys gpu` prints them. Each keyword is a driver, with the app's loading times."""
    drivers = {"system": ("system", "", 0), "updated": ("com.example.driver", "0.762.9", 31)}
    text = ""
    for package, version, code in drivers.values():
        text += f"driverPackageName = {package}\ndriverVersionName = {version}\n"
        text += f"driverVersionCode = {code}\ndriverBuildTime = 0\n\n"
    text += "appPackageName = org.other\ndriverVersionCode = 31\nglDriverLoadingTime: 9\n\n"
    for name, times in loads.items():
        text += f"appPackageName = {APP}\ndriverVersionCode = {drivers[name][2]}\n"
        text += f"cpuVulkanInUse = 0\nglDriverLoadingTime:\nvkDriverLoadingTime: {times}\n\n"
    return text


@pytest.mark.parametrize(
    ("before", "after", "driver"),
    [
        ({}, {"system": "5"}, "the probed one"),
        ({}, {"updated": "5"}, "com.example.driver 0.762.9"),
        ({"system": "5", "updated": "6"}, {"system": "5 7", "updated": "6"}, "the probed one"),
        ({"updated": "5"}, {"updated": "5"}, "com.example.driver 0.762.9"),
        ({"system": "5", "updated": "6"}, {"system": "5", "updated": "6"}, None),
        ({}, {}, None),
    ],
)
def test_an_app_is_recorded_under_the_driver_that_it_loaded(before, after, driver):
    facts = driver_facts(gpu_stats(**before), gpu_stats(**after), [APP])
    assert facts.get("driver", "the probed one") == driver


def test_an_apps_cell_has_the_apps_facts_and_the_next_case_the_shells(tmp_path, rack, android):
    member = rack.phones[0]
    member.set_props({"ro.gfx.driver.0": "com.example.driver"})
    member.dumpsys("gpu", gpu_stats(updated="5"))
    write(android / "will-log", STARTED + PROOF)
    write(android / "will-print", "")
    project = PhoneProject(tmp_path, rack)
    write(tmp_path / "cases/a/app.apk", "1")
    keys = {"activity": f"{APP}/.Main", "proof": "^generated", "self_check": "^generated"}
    subject(tmp_path / "cases/a", {"apk": "app.apk"}, api="opencl", **keys)
    project.cases("def test_it(opencl): scaled(opencl)")
    try:
        project.pytest()
    finally:
        member.set_props({"ro.gfx.driver.0": ""})
    in_app, in_shell = (cell["facts"] for cell in project.cells())
    assert (in_app["context"], in_app["driver"]) == ("app", "com.example.driver 0.762.9")
    assert in_shell["context"] == "shell"
    assert in_shell["driver"] != in_app["driver"]


def test_an_older_version_is_installed_over_a_newer_one(app, android):
    assert app(STARTED + PROOF, code="14").outcome == "pass"
    assert app(STARTED + PROOF, code="11", args=["--es", "a b", "it's"]).outcome == "pass"
    assert (android / "installed").read_text() == "11\n"
    calls = (android / "calls").read_text()
    assert f"[am][start][-S][--es][a b][it's][-n][{APP}/.MainActivity]" in calls
    assert calls.endswith(f"[am][force-stop][{APP}]\n")


@pytest.mark.parametrize("over_ours", [False, True])
def test_an_app_that_someone_else_installed_is_never_removed(app, android, over_ours):
    if over_ours:
        app(STARTED + PROOF, code="11")
    write(android / "installed", "14")
    write(android / "place", "/data/app/~~theirs==/base.apk")
    # An upgrade keeps the app's data, which is still someone else's.
    assert app(STARTED + PROOF, code="15").outcome != "error"
    seen = app(STARTED + PROOF, code="11")
    assert seen.outcome == "error"
    assert f"run `adb uninstall {APP}` once" in seen.message
    assert "uninstall" not in (android / "calls").read_text()
    assert (android / "installed").read_text() == "15\n"


@pytest.mark.parametrize("keys", [{}, {"instrumentation": f"{APP}.test/Runner"}])
def test_an_app_on_the_phone_does_not_run_in_place_of_the_versions(app, android, keys):
    write(android / "installed", "14")
    write(android / "place", "/data/app/~~theirs==/base.apk")
    seen = app(STARTED + PROOF, status(0) + "INSTRUMENTATION_CODE: -1", code="debug", **keys)
    assert seen.outcome == "error"
    assert f"runs {APP}, but this version's APKs installed {APP}.debug" in seen.message


def test_the_mediapipe_report_is_a_crash_in_compile(tmp_path, android, phone):
    report = shared("reports/mediapipe-adreno-build-abort.txt").read_text()
    tombstone = "".join(f"{text}\n" for text in report.splitlines() if " F DEBUG " in text)
    header = line(24123, "DEBUG", f"pid: 24100, tid: 24107, name: Thread-2  >>> {APP} <<<")
    fatal = line(24100, "libc", "Fatal signal 6 (SIGABRT), code -1 (SI_QUEUE) in tid 24107")
    write(android / "will-log", STARTED + fatal + header + tombstone + DIED)
    write(android / "will-print", "")
    loaded = example("mediapipe-llm")
    case = replace(loaded.workloads[0], model=write(tmp_path / "gemma.bin", "weights"))
    version = replace(loaded.versions[1], locations=(str(write(tmp_path / "a.apk", "14")),))
    seen = run_workload(case, version, phone)
    assert (*verdict(seen), seen.signal) == ("crash", "compile", "SIGABRT"), seen.message
    assert "libllm_inference_engine_jni.so" in seen.backtrace
    assert (android / "model-seen").read_text() == "weights"
    assert not (android.parent / "data/local/tmp/llm/model.bin").exists()


def test_an_app_passes_on_its_own_check_whatever_else_it_logs(app):
    prose = line(24100, "llm", "Fatal signal 11 (SIGSEGV) is what a segmentation fault logs")
    checked = line(24100, "llm", "answer checked")
    assert app(STARTED + prose + PROOF + checked, self_check="^answer checked").outcome == "pass"
    assert app(STARTED + PROOF, self_check="^answer checked", timeout=2).outcome == "unverified"


def test_only_what_this_run_of_this_app_logs_is_proof(app, rack):
    rack.phones[0].log(STARTED + PROOF)
    others = line(555, "llm", "generated 8 tokens") + line(555, "libc", "Fatal signal 11 (SIGSEGV)")
    assert app(STARTED + others, timeout=2).outcome == "hang"


@pytest.mark.parametrize(
    ("log", "outcome"),
    [
        (PROOF + line(24100, "AndroidRuntime", "FATAL EXCEPTION: main"), "crash"),
        (
            line(3, "lowmemorykiller", f"Kill '{APP}' (24100), uid 1, oom_adj 0 to free 9kB"),
            "crash",
        ),
        (DIED, "fail"),
        (line(24100, "tflite", "No operations will run on the GPU, and all 3") + PROOF, "fallback"),
    ],
)
@pytest.mark.slow
def test_an_app_that_dies_or_falls_back_does_not_pass(app, log, outcome):
    assert app(STARTED + log, framework="mediapipe").outcome == outcome


def status(code):
    return f"INSTRUMENTATION_STATUS_CODE: 1\nINSTRUMENTATION_STATUS_CODE: {code}\n"


@pytest.mark.parametrize(
    ("printed", "outcome"),
    [
        (status(0) + "INSTRUMENTATION_CODE: -1", "pass"),
        (status(0) + status(-2) + "INSTRUMENTATION_CODE: -1", "fail"),
        (status(-4) + "INSTRUMENTATION_CODE: -1", "error"),
        ("INSTRUMENTATION_RESULT: shortMsg=Process crashed.\nINSTRUMENTATION_CODE: 0", "crash"),
        (f"INSTRUMENTATION_FAILED: {APP}.test/Runner", "error"),
    ],
)
@pytest.mark.slow
def test_an_instrumentation_passes_only_if_its_tests_did(app, printed, outcome):
    runner = f"{APP}.test/androidx.test.runner.AndroidJUnitRunner"
    seen = app(STARTED + PROOF, printed, instrumentation=runner)
    assert seen.outcome == outcome, seen.message


def test_an_app_that_cannot_be_installed_or_started_is_an_error(app):
    seen = app("", code="full")
    assert seen.outcome == "error"
    assert "app.apk: Failure [INSTALL_FAILED_INSUFFICIENT_STORAGE]" in seen.message
    seen = app("", "Error type 3\nError: Activity class {x/.MainActivity} does not exist.")
    assert seen.outcome == "error"
    assert "does not exist" in seen.message


def test_someone_elses_file_is_not_overwritten_by_the_model(tmp_path, app, android):
    theirs = write(android.parent / "data/local/tmp/theirs.bin", "theirs")
    write(tmp_path / "m.bin", "ours")
    seen = app(STARTED + PROOF, model="m.bin", model_at="/data/local/tmp/theirs.bin")
    assert (seen.outcome, theirs.read_text()) == ("error", "theirs")


def test_an_apps_output_is_compared_and_its_times_are_kept(tmp_path, app, android, rack):
    folder = f"sdcard/Android/data/{APP}/files"
    writes = f'[ "$1" = start ] && cp /virtual/will-write /{folder}/harness-output 2>/dev/null\n'
    rack.phones[0].install("am", writes + TOOLS["am"])
    np.save(tmp_path / "expected.npy", np.float32([1, 2, 3]))
    times = "".join(line(24100, "llm", f"took {ms} ms") for ms in ("6.5", "7", "nan", "9"))
    log = STARTED + times + line(555, "llm", "took 1000 ms") + PROOF
    timings = {"inference": r"^took (\S+) ms", "init": r"^loaded in (\d+)"}
    keys = {"reference": "expected.npy", "args": ["--es", "to", "{output}"], "timings": timings}

    # What an earlier run left there must not pass for this one's.
    write(android.parent / folder / "harness-output", np.float32([1, 2, 3]).tobytes())
    seen = app(log, **keys)
    assert (seen.outcome, "wrote no output" in seen.message) == ("wrong", True), seen.message

    write(android / "will-write", np.float32([1, 2, 4]).tobytes())
    assert app(log, **keys).outcome == "wrong"

    write(android / "will-write", np.float32([1, 2, 3.01]).tobytes())
    seen = app(log, **keys)
    assert seen.outcome == "pass", seen.message
    assert [(each.name, each.samples) for each in seen.measurements] == [("inference", (6.5, 7, 9))]
    assert 'The app logged no time for "init"' in seen.notes
    assert f"[to][/{folder}/harness-output]" in (android / "calls").read_text()
