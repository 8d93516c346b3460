"""Name the first kernel that gives other values on a device than on a reference.

CASE is a model, a workload of a subject.yaml, or a folder from `harness capture --data`; or give
any program after --. It runs on the device with its launches recorded, and each launch is run again
on the reference with the same inputs. The first that differs goes to DIR as a case of its own,
which holds a part of your model and its inputs.

Exits 1 if a launch differs, 0 if every launch agrees, and 3 if some could not be compared.

Example:
  harness locate hand.tflite --device s23 --out wrong-kernel
  harness locate decode --device s23 --reference cpu --out wrong-kernel
  harness locate --device s23 --out wrong-kernel -- ./llama-bench -m tiny.gguf -ngl 99
"""

import argparse
import json
import shlex
import shutil
import signal
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness import duration
from harness.capture.folder import MANIFEST, check_free, read_capture
from harness.capture.launches.bench import Bench, Reference, cpu_driver
from harness.capture.launches.folder import read_launches
from harness.capture.launches.gather import launches_of
from harness.capture.launches.locate import RecordedRun, locate, trouble_of
from harness.capture.launches.model import Launches
from harness.capture.launches.search import SAME_DRIVER, Located, search
from harness.capture.library import Keeping
from harness.capture.program import Command, held, record_on
from harness.cli.options import add_data_budget, add_format, add_inventory
from harness.devices.device import Device
from harness.devices.entry import Kind
from harness.devices.inventory import chosen_entries
from harness.errors import InputError, RackError
from harness.plugin.models import model_workloads
from harness.project import MODEL_SUFFIXES, SUBJECT, name_of, project_root
from harness.report.text import counted, one_line, printable
from harness.results.lookup import find_case
from harness.results.selector import listing
from harness.subjects.run import job_for
from harness.subjects.subject import Version, Workload, load_subject
from harness.subjects.wrong_kernel import locate_in

_MOST_LISTED = 10
_STANDARD_ERROR = 2

_Search = Callable[[Device, Device], Located]
"""Takes the suspect and the reference."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s {CASE | -- COMMAND} --device NAME --out DIR [options]"
    add = parser.add_argument
    add("words", nargs="+", metavar="CASE", help="or a program with its arguments, after --")
    add("--device", required=True, metavar="NAME", help="the device that gives wrong values")
    add("--out", required=True, type=Path, metavar="DIR", help="a new folder for the launch")
    add("--reference", metavar="NAME", help="a device to trust (default: the CPU driver)")
    add("--version", metavar="V", help="a workload's version (default: the latest)")
    add("--runtime", metavar="SPEC", help="a model's runtime, as for `harness run`")
    add("--input", action="append", default=[], metavar="[NAME=]FILE", help="a model's input")
    add(
        "--libraries",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="a folder of libraries that a program needs",
    )
    add("--timeout", type=duration.deadline, metavar="SECONDS", help="the time limit of one run")
    add_data_budget(parser)
    add_inventory(parser)
    add_format(parser)


def run(args: argparse.Namespace) -> int:
    if (args.out / MANIFEST).exists():
        raise InputError("holds a capture. Name a new folder.", args.out)
    check_free(args.out)
    find = _search_for(args)
    names = [args.device, args.reference] if args.reference else [args.device]
    entries = [chosen_entries(args.inventory, [name])[0] for name in names]
    if entries[1:] == entries[:1]:
        raise InputError(f"{args.device} cannot be its own reference. Name another device.")
    for entry in entries:
        if entry.kind is Kind.COMPILE_ONLY:
            raise InputError(f"{entry.name} only compiles, so it gives no values. Name another.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        suspect = stack.enter_context(held(entries[0]))
        reference = stack.enter_context(held(entries[1]) if entries[1:] else closing(cpu_driver()))
        located = find(suspect, reference)
    if located.guilty:
        located.guilty.write(args.out)
    if args.format == "json":
        print(json.dumps(_as_json(located, args.out), indent=2))
        if located.same_driver and not located.guilty:
            print(SAME_DRIVER, file=sys.stderr)
    else:
        print("\n".join(map(one_line, _as_lines(located, args))))
    if located.guilty:
        return 1
    return RackError.exit_code if located.unchecked else 0


def _search_for(args: argparse.Namespace) -> _Search:
    """Refuses what it can before any device is waited for."""
    typed, *more = args.words
    path = Path(typed)
    folder = path.parent if path.name == MANIFEST else path
    if not more and (folder / MANIFEST).is_file():
        _refuse_options(args, "a captured folder")
        return partial(_in_capture, _launches_in(folder), args.timeout)
    if not more and path.suffix.lower() in MODEL_SUFFIXES:
        _refuse_options(args, "a model", "runtime", "input")
        return partial(_in_workloads, _model(typed, args), args)
    if more or ("/" in typed and shutil.which(typed)):
        _refuse_options(args, "a program", "libraries")
        command = Command(args.words, args.timeout, args.libraries, stdout=_STANDARD_ERROR)
        return partial(_in_program, command, args.data_budget)
    _refuse_options(args, "a workload", "version")
    return partial(_in_workloads, [_workload(typed, args.version)], args)


def _refuse_options(args: argparse.Namespace, what: str, *own: str) -> None:
    for name in ("version", "runtime", "input", "libraries"):
        if getattr(args, name) and name not in own:
            raise InputError(f"--{name} is not for {what}. Leave it out.")


def _launches_in(folder: Path) -> Launches:
    launches = read_launches(folder, read_capture(folder))
    if not launches or not launches.kept:
        raise InputError("holds no launch. Capture again, with --data.", folder)
    return launches


def _model(typed: str, args: argparse.Namespace) -> list[tuple[Workload, Version]]:
    """On each API that its runtime has. A cell's name starts from the project's root."""
    path = next((each for each in (Path(typed), project_root() / typed) if each.is_file()), None)
    if path is None:
        raise InputError("there is no such model.", typed)
    runtimes = [args.runtime] if args.runtime else []
    return model_workloads(path.absolute(), runtimes, args.input, Path.cwd())


def _workload(typed: str, number: str | None) -> tuple[Workload, Version]:
    root = project_root()
    named = Path(typed.partition("::")[0]).absolute()
    files = [named] if named.name == SUBJECT and named.is_file() else []
    if files:
        typed = name_of(named, root) + "".join(typed.partition("::")[1:])
    cases = {}
    for file in files or sorted([*root.glob(SUBJECT), *root.glob(f"cases/**/{SUBJECT}")]):
        subject = load_subject(file)
        for case in subject.workloads:
            cases[f"{name_of(file, root)}::{case.name}"] = case, subject.versions
    if not cases:
        raise InputError(
            "is no model, workload, captured folder or program. Give a program by its path.", typed
        )
    case, versions = cases[find_case(typed, cases)]
    if case.component:
        raise InputError(f"{case.name} is an app, which capture cannot see into.")
    chosen = [version for version in versions if number in (None, version.version)]
    if not chosen:
        known = listing([version.version for version in versions])
        raise InputError(f'there is no version "{number}". There are: {known}')
    return case, chosen[-1]


def _in_capture(
    launches: Launches, timeout: float | None, suspect: Device, reference: Device
) -> Located:
    with Bench(suspect, timeout) as ours, Reference(reference) as theirs:
        return search(launches, ours, theirs, own=False)


def _in_program(
    command: Command, budget: int | None, suspect: Device, reference: Device
) -> Located:
    def record(keeping: Keeping) -> RecordedRun:
        recorded = record_on(suspect, replace(command, keeping=keeping), _show)
        if not recorded.journal.whole:
            raise RackError("the program's journal is incomplete: the device's disk may be full")
        launches = launches_of(recorded.journal, keeping.file, recorded.local)
        return RecordedRun(launches, trouble_of(recorded.exit))

    with Bench(suspect, command.timeout) as ours, Reference(reference) as theirs:
        return locate(record, ours, theirs, budget)


def _in_workloads(
    cases: list[tuple[Workload, Version]],
    args: argparse.Namespace,
    suspect: Device,
    reference: Device,
) -> Located:
    """A runtime may have several APIs, and the suspect need not have them all."""
    located, absent = Located(), []
    for case, version in cases:
        job = job_for(case, version, suspect, args.timeout)
        if isinstance(job, str):
            absent.append(job)
            continue
        located.add(locate_in(job, reference, args.data_budget))
        if located.guilty:
            break
    if len(absent) == len(cases):
        raise InputError(f"{cases[0][0].name} does not run on {suspect.entry.name}: {absent[0]}")
    return located


def _show(data: bytes) -> None:
    print(printable(data.decode(errors="replace")), end="", file=sys.stderr, flush=True)


def _as_json(located: Located, out: Path) -> dict[str, object] | None:
    guilty = located.guilty
    if not guilty and not located.unchecked:
        return None
    found: dict[str, object] = dict.fromkeys(("kernel", "launch", "error", "folder", "message"))
    if guilty:
        found = {
            "kernel": guilty.launch.title,
            "launch": guilty.launch.number,
            "error": guilty.verdict.error,
            "folder": str(out),
            "message": guilty.verdict.message,
        }
    unchecked = [
        {
            "kernel": each.launch.title if each.launch else None,
            "launch": each.launch.number if each.launch else None,
            "reason": each.reason,
        }
        for each in located.unchecked
    ]
    return {**found, "agreed": located.agreed, "unchecked": unchecked}


def _as_lines(located: Located, args: argparse.Namespace) -> list[str]:
    lines = []
    if located.guilty:
        launch = located.guilty.launch
        lines.append(f"{launch.title}, launch {launch.number}: {located.guilty.verdict.message}")
    lines.append(f"Before it: {located.tally}" if located.guilty else located.tally)
    by_kernel = defaultdict(list)
    for each in located.unchecked:
        by_kernel[each.launch.title if each.launch else each.reason].append(each)
    for title, (first, *others) in list(by_kernel.items())[:_MOST_LISTED]:
        if first.launch:
            more = f" and {len(others):,} more" if others else ""
            lines.append(f"- {title}, launch {first.launch.number}{more}: {first.reason}")
        else:
            lines.append(f"- {first.reason}")
    if len(by_kernel) > _MOST_LISTED:
        rest = counted(len(by_kernel) - _MOST_LISTED, "more kernel")
        lines.append(f"- {rest}, which --format json lists")
    if located.guilty:
        again = shlex.join(["harness", "run", str(args.out), "--device", args.device])
        lines.append(f"To show it alone: {again}")
        lines.append("The folder holds a part of your model and its inputs.")
    return lines
