"""What users' programs and stored runs rely on. Add to the pinned file; never take from it.

`python -m tests.test_compatibility` adds the names, parameters and flags that are new.
"""

import argparse
import dataclasses
import importlib
import inspect
import json
import keyword
import shutil
from pathlib import Path

import pytest

import harness
from harness.cli import COMMANDS, main
from harness.devices.describe import State
from harness.doctor.finding import Finding, Status
from harness.gpu.context import Memory
from harness.gpu.kernel import Program
from harness.gpu.timing import Timing
from harness.plugin import options
from harness.results import diff
from harness.results.cell import Api, Outcome, Stage
from harness.results.profile import Facts, Limits
from harness.results.records import FORMAT
from harness.results.timing import Shift
from harness.runner.build import ABIS
from harness.subjects.frameworks import PRESETS
from harness.subjects.version import Version
from tests.gpu.running import CL, SCALE, X, passes

HERE = Path(__file__).parent / "compatibility"
PUBLIC = HERE / "public.txt"
NEEDS = " needs "


def signature(name, function):
    """A line for each parameter, so that a new optional one changes no line."""
    yield f"{name}()"
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind is parameter.VAR_KEYWORD:
            yield f"{name}(**)"
        elif parameter.kind is parameter.VAR_POSITIONAL:
            yield f"{name}({place}: *)"
        elif parameter.name != "self":
            at = "" if parameter.kind is parameter.KEYWORD_ONLY else f"{place}: "
            yield f"{name}({at}{parameter.name})"
            if parameter.default is parameter.empty:
                yield f"{name}(){NEEDS}{parameter.name}"
            else:
                yield f"{name}({at}{parameter.name}={parameter.default!r})"


def python_names():
    documented = (HERE.parent.parent / "docs/reference/case-api.md").read_text()
    named = {f"harness.{name}": getattr(harness, name) for name in harness.__all__}
    for name, value in (named | {"program": Program}).items():
        yield name
        if inspect.isfunction(value):
            yield from signature(name, value)
        for member, function in inspect.getmembers(value, inspect.isfunction):
            if not member.startswith("_") and f"{member}(" in documented:
                yield from signature(f"{name}.{member}", function)
    yield from (f"facts.{name}" for name in Facts())
    yield from (f"limits.{name}" for name in Limits())


def words():
    """What users type or their programs match, beyond flags."""
    listed = {"api": Api, "stage": Stage, "outcome": Outcome, "change": diff.Kind, "abi": ABIS}
    listed |= {"framework": PRESETS, "device state": State, "doctor status": Status}
    for name, printed_whole in {"doctor field": Finding, "diff timing field": Shift}.items():
        listed[name] = [field.name for field in dataclasses.fields(printed_whole)]
    return (f"{name} {word}" for name, known in listed.items() for word in known)


def flags():
    for name, details in options._OPTIONS.items():
        yield f"pytest --{name}{' VALUE' * ('metavar' in details)}"
    for name in COMMANDS:
        parser = argparse.ArgumentParser(add_help=False)
        module = name + "_" * keyword.iskeyword(name)
        importlib.import_module(f"harness.cli.{module}").configure(parser)
        command = f"harness {name}"
        yield command
        for place, action in enumerate(parser._get_positional_actions(), 1):
            yield f"{command} argument {place}{'...' * (action.nargs in ('*', '+'))}"
            if action.nargs in (None, "+"):
                yield f"{command}{NEEDS}argument {place}"
        for action in parser._get_optional_actions():
            for flag in action.option_strings:
                yield f"{command} {flag}{' VALUE' * (action.nargs != 0)}"
                yield from (f"{command} {flag} {choice}" for choice in action.choices or ())
                if action.choices and action.default:
                    yield f"{command} {flag} is {action.default} by default"
                if action.required:
                    yield f"{command}{NEEDS}{flag}"


def offered():
    return {*python_names(), *words(), *flags()}


def pinned():
    return set(PUBLIC.read_text().splitlines())


def breaks(now, then):
    """What is gone, and what a call that used to work must now be given."""
    gone = {line for line in then - now if NEEDS not in line}
    demanded = {line for line in now - then if NEEDS in line and line.split(NEEDS)[0] in then}
    return sorted(gone | demanded)


def printed(capsys, *arguments):
    main([*map(str, arguments), "--format=json"])
    return json.loads(capsys.readouterr().out)


def holds(now, then):
    """Whether all that was there still is. Objects may have gained fields; `str` is any wording."""
    if isinstance(then, dict):
        return isinstance(now, dict) and all(n in now and holds(now[n], then[n]) for n in then)
    if isinstance(then, list):
        return isinstance(now, list) and len(now) == len(then) and all(map(holds, now, then))
    if then is str:
        return isinstance(now, str)
    return now == then and isinstance(now, bool) == isinstance(then, bool)


def test_no_public_name_parameter_or_flag_is_gone():
    assert breaks(offered(), pinned()) == []


def test_every_flag_is_pinned():
    assert sorted(set(flags()) - pinned()) == [], "run `python -m tests.test_compatibility`"


@pytest.mark.parametrize(
    "now, broken",
    [
        (lambda a, b=1, c=2: 0, False),
        (lambda a=0, b=1: 0, False),
        (lambda a, b=2: 0, True),
        (lambda a, b: 0, True),
        (lambda a, c=1: 0, True),
        (lambda a, *, b=1: 0, True),
        (lambda a, b=1, *, c: 0, True),
    ],
)
def test_a_changed_signature_is_a_break_unless_old_calls_still_work(now, broken):
    then = set(signature("f", lambda a, b=1: 0))
    assert bool(breaks(set(signature("f", now)), then)) == broken


def test_objects_keep_their_documented_attributes(cpu):
    def has(value, names):
        known = {*dir(value), *getattr(value, "__dataclass_fields__", ())}
        assert set(names.split()) - known == set()

    def case(gpu):
        kernel = gpu.compile(SCALE[CL])
        has(gpu, "api facts limits features raw")
        has(gpu.buffer(X), "shape dtype transfer_time")
        has(kernel, "compile_time log local max_workgroup local_memory run_time")
        has(kernel.program, "kernels log compile_time")

    passes(cpu, CL, case)
    has(Timing, "seconds samples gb_per_second gflops clock")
    has(Memory, "resident peak available")
    has(Version, "name version path")
    for error in (harness.CompileError, harness.AllocationError, harness.ExecutionError):
        has(error(""), "call code log")


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(request, tmp_path):
    """A real run of each format, and what the release that wrote it printed."""
    return shutil.copytree(HERE / f"format-{request.param}", tmp_path / "stored")


def test_a_stored_run_opens_whole(stored, capsys):
    cells = printed(capsys, "matrix", "--results", stored / "runs")
    assert holds(cells, json.loads((stored / "cells.json").read_text()))
    assert main(["report", f"--results={stored / 'runs'}", f"--out={stored / 'site'}"]) == 0


def test_exported_cells_import_whole(stored, capsys):
    merged = printed(capsys, "import", stored / "cells.json", "--results", stored / "new")
    assert holds(merged, {"runs": [str], "replaced": 0, "unchanged": 0})
    assert {"added", "unknown_outcomes", "unknown_apis"} <= merged.keys()
    cells = printed(capsys, "matrix", "--results", stored / "new")
    assert holds(cells, json.loads((stored / "cells.json").read_text()))


def test_csv_keeps_its_columns_in_order(stored, capsys):
    main(["matrix", f"--results={stored / 'runs'}", "--format=csv"])
    assert capsys.readouterr().out.startswith(
        "run,case,device,api,subject,version,outcome,stage,load,compile,allocation,execution,"
        "flaky,duration,message,model,device_id,context,soc,android,os,build,abi,ram_bytes,"
        "driver_package,vendor,family,gpu,driver,compiler,api_version,software"
    )


def test_diff_keeps_its_json_fields(stored, capsys):
    cells = json.loads((stored / "cells.json").read_text())
    before, after = (cell for cell in cells if cell["subject"])
    change = {
        "case": "cases/engine/subject.yaml::relu.cl",
        "api": "opencl",
        "change": "regression",
        "before": before,
        "after": after,
        "movement": str,
        "paired": str,
        "differs": {"version": ["0.10.11", "0.10.14"]},
        "new_shaders": None,
        "timings": [],
    }
    sides = "version=0.10.11", "version=0.10.14"
    assert holds(printed(capsys, "diff", *sides, "--results", stored / "runs"), [change])


def test_explain_keeps_its_json_fields(stored, capsys):
    suspect = {"fact": "version", "values": ["0.10.14"], "facts": ["version"]}
    suspect |= {"condition": "version=0.10.14", "explained": 1, "exceptions": 0}
    explanation = {
        "case": "cases/engine/subject.yaml::relu.cl",
        "failing": 1,
        "passing": 1,
        "suspects": [suspect],
        "indistinguishable": [],
        "bad_units": [],
        "software_fails": ["cpu"],
        "least_ram_bytes": None,
        "oldest_drivers": {},
        "notes": [str, str],
    }
    assert holds(printed(capsys, "explain", "relu.cl", "--results", stored / "runs"), explanation)


def test_triage_keeps_its_json_fields(tmp_path, capsys):
    (log := tmp_path / "log").write_text("clBuildProgram failed: CL_BUILD_PROGRAM_FAILURE\n")
    finding = {"outcome": "fail", "stage": "compile", "cause": str, "advice": str}
    assert holds(printed(capsys, "triage", log), finding)


if __name__ == "__main__":
    now, then = offered(), pinned()
    if broken := breaks(now, then):
        raise SystemExit("\n".join(["Nothing was pinned, since these are breaks:", *broken]))
    PUBLIC.write_text("".join(f"{line}\n" for line in sorted(now)))
