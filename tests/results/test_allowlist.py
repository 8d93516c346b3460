import csv
import io
import subprocess
from importlib.resources import files
from pathlib import Path

import pytest

from harness.results.allowlist import allow_lists, tracks_of
from harness.results.cell import Measurement
from tests.parts import need, program
from tests.results.made import NIGHTS, cell

GIB = 1 << 30
CRASH = "crash in compile"
S23 = {
    "manufacturer": "samsung", "model": "SM-S911B", "codename": "dm1q", "soc": "SM8550",
    "android": "14", "sdk": 34, "family": "Adreno", "gpu": "Adreno 740", "driver": "512.503.0",
    "gpu_string": "Adreno (TM) 740", "driver_string": "2149543936", "ram_bytes": 8 * GIB,
}  # fmt: skip
UPDATED = S23 | {"driver": "512.676.0", "driver_string": "2150252544"}
BEFORE_THE_DRIVER = {name: S23[name] for name in ("manufacturer", "model", "android")}
PIXEL = {
    "model": "Pixel 6",
    "android": "16",
    "family": "Mali",
    "gpu": "Mali G78",
    "driver": "r47p0",
}


def on(facts, *nights, device="s23", **more):
    return [
        cell(attempts, device, facts=facts, run=run, **more)
        for run, attempts in zip(NIGHTS, nights, strict=False)
    ]


def verdicts(cells, **options):
    [found] = allow_lists(tracks_of(cells, options.pop("runs", None)), **options)
    return [(str(rule.verdict), rule.reason) for rule in found.rules]


@pytest.mark.parametrize(
    ("nights", "verdict", "reason"),
    [
        (["pass", "pass"], "allow", "pass, in 2 of 2 runs"),
        (["pass", "error", "skipped"], "allow", "pass, in 1 of 1 run"),
        ([CRASH] * 7, "deny", "crash in compile, in 7 of 7 runs"),
        (["fallback", "pass", "pass"], "deny", "fallback, in 1 of 3 runs"),
        (["pass", "hang, pass"], "deny", "hang (flaky), in 1 of 2 runs"),
        (["hang", CRASH, CRASH], "deny", "crash in compile or hang, in 3 of 3 runs"),
        (["pass", "unverified"], "unknown", "unverified, in 1 of 2 runs"),
        (["unsupported", "pass"], "unknown", "unsupported, in 1 of 2 runs"),
        (["pass", "melted"], "unknown", "melted, in 1 of 2 runs"),
        (["error"], "unknown", "no answer: error"),
    ],
)
def test_only_passes_allow_and_any_failure_denies(nights, verdict, reason):
    assert verdicts(on(S23, *nights)) == [(verdict, reason)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (on(S23, "pass") + on(S23, CRASH, device="twin"), ["deny"]),
        (on(S23, "pass") + on(S23, "error", device="twin"), ["allow"]),
        (on(S23, "pass") + on(UPDATED, CRASH), ["allow", "deny"]),
        (on(S23, "pass") + on(S23, CRASH, api="vulkan"), ["allow", "deny"]),
        (on(S23, "pass", read_back=False), ["unknown"]),
        (on(S23, CRASH, case_hash="old") + on(S23, "pass"), ["allow"]),
        (on(S23, CRASH, case_hash="old", device="twin") + on(S23, "pass"), ["deny"]),
        (on(PIXEL, "pass", case_hash="old", device="p") + on(S23, "pass"), ["unknown", "allow"]),
        (on(S23, "pass") + on(BEFORE_THE_DRIVER, "crash in load"), ["deny"]),
        (on(S23, "pass") + on({}, CRASH), ["deny"]),
        (on(S23, "pass") + on({}, CRASH, device="nameless"), ["allow"]),
        (on(S23 | {"app_opencl": False}, "pass"), ["unknown"]),
        (on(S23 | {"app_opencl": False, "context": "app"}, "pass"), ["allow"]),
        (on(BEFORE_THE_DRIVER | {"context": "app"}, "pass"), ["unknown"]),
        (on({"gpu": "PoCL", "software": True}, "pass"), []),
        (on(S23, "pass") + on(S23 | {"compile_only": True}, CRASH, device="mesa"), ["allow"]),
    ],
)
def test_each_combination_is_judged_by_all_that_may_be_it(cells, expected):
    assert [verdict for verdict, _ in verdicts(cells)] == expected


def test_runs_counts_for_each_device_so_a_short_run_hides_no_failure():
    twin = on(S23, CRASH, device="twin")
    assert verdicts(on(S23, CRASH, "pass", "pass"), runs=2) == [("allow", "pass, in 2 of 2 runs")]
    assert verdicts(twin + on(S23, "pass", "pass", "pass"), runs=1)[0][0] == "deny"


def timed(gpu, cpu):
    return Measurement("inference", gpu, "ms", better="lower"), Measurement(
        "cpu inference", cpu, "ms"
    )


@pytest.mark.parametrize(
    ("measurements", "expected"),
    [
        (timed(10, 30), ("allow", "pass, in 1 of 1 run")),
        (timed(10, 8), ("deny", "passes, but at 0.8x the CPU's speed")),
        ((), ("unknown", "passes, but was not timed against the CPU")),
    ],
)
def test_a_gpu_must_be_worth_it(measurements, expected):
    assert verdicts(on(S23, "pass", measurements=measurements), min_speedup=1.5) == [expected]


def two_versions(rack):
    small = PIXEL | {"ram_bytes": 3 * GIB}
    rack.night(
        cell("pass", "small", facts=small, version="0.10.9"),
        cell(CRASH, "small", facts=small, version="0.10.14"),
        *(cell("pass", facts=S23, version=version) for version in ("0.10.9", "0.10.14")),
    )


def test_a_failure_counts_however_its_version_is_spelt():
    cells = on(S23, "pass", version="2.0") + on(S23, CRASH, device="other", version="v2.0")
    cells += on(S23, "pass", version="2.1")
    found = {one.version: one.rules[0].verdict for one in allow_lists(tracks_of(cells))}
    assert found == {"2.0": "deny", "v2.0": "deny", "2.1": "allow"}


def test_a_version_borrows_no_pass_from_another(rack):
    two_versions(rack)
    newest = rack.json("allowlist", "test_a")
    assert (newest["version"], newest["default"]) == ("0.10.14", "unknown")
    assert newest["least_ram_bytes"] == rack.json("explain", "test_a")["least_ram_bytes"] == 8 * GIB
    assert [rule["verdict"] for rule in newest["rules"]] == ["deny", "allow"]
    assert newest["rules"][1]["match"] == {
        **{name: S23[name] for name in S23.keys() - {"codename", "family", "ram_bytes"}},
        "device": "dm1q",
        "api": "opencl",
    }
    assert newest["rules"][0]["evidence"] == {
        "devices": 1, "runs": 1, "passes": 0, "failures": 1, "last_run": NIGHTS[0],
        "date": newest["rules"][0]["evidence"]["date"], "least_ram_bytes": None, "speedup": None,
    }  # fmt: skip
    assert rack.json("allowlist", "test_a", "--version", "v0.10.9")["least_ram_bytes"] == 3 * GIB
    told = rack.text("explain", "test_a")
    assert "Least RAM seen to pass 0.10.9: 3.0 GiB" in told
    assert "Least RAM seen to pass 0.10.14: 8.0 GiB" in told
    assert "deny Pixel 6 16 opencl Mali G78 r47p0 crash in" in rack.text("allowlist", "test_a")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--version", "0.10.1"], "It ran on: engine 0.10.9, engine 0.10.14."),
        (["--subject", "other"], 'never ran on the subject "other"'),
        (["--runs", "0"], "Give 1 or more"),
        (["--min-speedup", "nan"], "Give one such as 1.2"),
    ],
)
def test_a_mistake_gives_no_list(rack, arguments, complaint):
    two_versions(rack)
    assert complaint in rack.text("allowlist", "test_a", *arguments, status=2)


def test_a_phones_own_text_is_inert_in_csv_and_in_the_terminal(rack):
    rack.night(cell(facts={"model": '=cmd("a")\x1b[2J'}))
    printed = rack.harness("allowlist", "test_a", "--format", "csv").out
    [row] = csv.DictReader(io.StringIO(printed))
    assert (row["verdict"], row["model"]) == ("allow", '\'=cmd("a")\\x1b[2J')
    assert "\x1b" not in rack.text("allowlist", "test_a")


BUILD = """package android.os;
public class Build {
    public static String MANUFACTURER = "samsung", MODEL, DEVICE = "dm1q";
    public static class VERSION {
        public static String RELEASE = "14";
        public static int SDK_INT = 34;
    }
}"""
APP = """public class App {
    public static void main(String[] args) throws Exception {
        for (int i = 1; i < args.length; i += 4) {
            android.os.Build.MODEL = args[i];
            long ram = Long.parseLong(args[i + 3]);
            String api = args[i + 1], gpu = "Adreno (TM) 740", driver = args[i + 2];
            System.out.println(AllowList.verdict(args[0], api, gpu, driver, ram));
        }
    }
}"""


@pytest.mark.slow
def test_the_example_app_reads_the_list(rack):
    jar = Path("/usr/share/java/json-android.jar")
    need(jar.exists(), "libandroid-json-org-java")
    rack.night(cell(facts=S23), cell("unverified", facts=S23, api="gles"))
    rack.night(cell(CRASH, facts=UPDATED))
    listed = rack.harness("allowlist", "test_a", "--format", "json").out
    example = files("harness.report.site") / "assets" / "AllowList.java"
    sources = [example, rack.write("Build.java", BUILD), rack.write("App.java", APP)]
    subprocess.run([program("javac"), "-cp", jar, "-d", rack.folder, *sources], check=True)
    good = S23["driver_string"]
    phones = {
        ("SM-S911B", "opencl", good, 8 * GIB - 4096): "allow",
        ("SM-S911B", "opencl", UPDATED["driver_string"], 8 * GIB): "deny",
        ("SM-S911B", "opencl", "2150252545", 8 * GIB): "unknown",
        ("SM-S911B", "opencl", good, 6 * GIB): "unknown",
        ("SM-S911B", "gles", good, 8 * GIB): "unknown",
        ("SM-S911B", "vulkan", good, 8 * GIB): "unknown",
        ("SM-S918B", "opencl", good, 8 * GIB): "unknown",
    }
    words = [str(word) for phone in phones for word in phone]
    command = [program("java"), "-cp", f"{jar}:{rack.folder}", "App", listed, *words]
    assert subprocess.check_output(command, text=True).split() == list(phones.values())
