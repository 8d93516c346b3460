"""Turn a program's shaders into cases.

Runs the command with the capture library preloaded, and writes each OpenCL program and Vulkan
pipeline that it builds, and the memory that it takes, to a folder. `harness run DIR` replays that
on every device. The folder is written also if the program crashes, times out or gets Ctrl-C.
With --data it also keeps launches with their inputs and outputs, so that a replay checks values.
Such a folder holds your model and its inputs.
Exits 1 if the program failed, or if nothing was captured.

Example:
  harness capture --out cases/llama -- ./llama-bench -m tiny.gguf -ngl 99
  harness capture --out cases/llama --device s23 --timeout 120 -- ./llama-bench -m tiny.gguf
  harness capture --out cases/llama --data -- ./llama-bench -m tiny.gguf -ngl 99
  harness capture --compare builds/0.10.11 builds/0.10.14
"""

import argparse
import json
import shlex
import signal
import sys
import tempfile
from collections import Counter
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness.capture.calls import describe
from harness.capture.failures import culprits
from harness.capture.folder import MANIFEST, check_free, read_capture, write_capture
from harness.capture.gather import gather, left_out
from harness.capture.launches.bench import Reference, cpu_driver
from harness.capture.launches.decode import OVER_BUDGET
from harness.capture.launches.folder import write_launches
from harness.capture.launches.gather import launches_of
from harness.capture.launches.model import Launches
from harness.capture.launches.reference import checked_on
from harness.capture.library import REPEATS, Keeping
from harness.capture.model import Capture, Shader
from harness.capture.program import Command, Recorded, held, record
from harness.capture.steps import Step, steps_of
from harness.cli.options import add_data_budget, add_format, add_inventory, positive
from harness.devices.entry import Entry, Kind
from harness.devices.inventory import chosen_entries
from harness.devices.link import signal_name
from harness.duration import deadline
from harness.errors import HarnessError, InputError, RackError
from harness.gpu.arrays import size_text
from harness.report.text import counted, printable
from harness.results.cell import Outcome
from harness.runner.build import ABIS
from harness.transport import Exit
from harness.waits import progress

_NOTHING = (
    "nothing was captured: the program built no compute shader and allocated "
    "nothing. Check that it uses the GPU, and that it is linked dynamically."
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s --out DIR [options] -- COMMAND\n       %(prog)s --compare GOOD BAD"
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--out", type=Path, metavar="DIR", help="the folder to write")
    task.add_argument(
        "--compare",
        type=Path,
        nargs=2,
        metavar=("GOOD", "BAD"),
        help="list the shaders that only the second of two captures has",
    )
    parser.add_argument("--replace", action="store_true", help="write over the capture in DIR")
    parser.add_argument("--device", metavar="NAME", help="run it on this device of the inventory")
    parser.add_argument("--timeout", type=deadline, metavar="SECONDS", help="its time limit")
    parser.add_argument(
        "--libraries",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="a folder of libraries that it needs, which goes to the device too",
    )
    parser.add_argument("--abi", choices=ABIS, help="the program's ABI, if not the device's first")
    parser.add_argument("--data", action="store_true", help="keep launches, with their memory")
    add_data_budget(parser)
    parser.add_argument(
        "--data-repeats",
        type=positive,
        metavar="N",
        help=f"launches to keep of each kernel and shape (default: {REPEATS})",
    )
    parser.add_argument(
        "--reference", metavar="NAME", help="checks the launches (default: the CPU driver)"
    )
    add_inventory(parser)
    add_format(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND", help="after --")


def run(args: argparse.Namespace) -> int:
    argv = args.command
    if argv[:1] == ["--"]:
        argv = argv[1:]
    if args.compare:
        if argv:
            raise InputError("--compare takes two folders, and no command.")
        return _compare(args.compare[0], args.compare[1], args.format)
    if not argv:
        raise InputError("give the command after --, as in: harness capture --out DIR -- ./program")
    if not args.data and (args.data_budget or args.data_repeats or args.reference):
        raise InputError("--data-budget, --data-repeats and --reference go with --data. Add that.")
    check_free(args.out, args.replace)
    command = Command(argv, args.timeout, args.libraries, args.abi)
    if not args.data:
        return _capture(command, args)
    with tempfile.TemporaryDirectory(prefix="harness-") as folder:
        keeping = Keeping(Path(folder, "data"), args.data_budget, args.data_repeats or REPEATS)
        return _capture(replace(command, keeping=keeping), args)


def _capture(command: Command, args: argparse.Namespace) -> int:
    entry = chosen_entries(args.inventory, [args.device])[0] if args.device else None
    reference = chosen_entries(args.inventory, [args.reference])[0] if args.reference else None
    if entry and entry == reference:
        raise InputError(f"{entry.name} cannot be its own reference. Name another device.")
    if reference and reference.kind is Kind.COMPILE_ONLY:
        raise InputError(f"{reference.name} only compiles, so it gives no values. Name another.")
    # What ends a CI job that hangs must leave the capture too.
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        recorded = record(command, entry, _show)
    finally:
        signal.signal(signal.SIGTERM, handler)
    steps = steps_of(recorded.journal)
    capture = gather(steps, recorded.local)
    _say(*_remarks(recorded, steps))
    if not capture.shaders and not capture.allocations:
        raise HarnessError(_NOTHING)
    if command.keeping:
        launches = launches_of(recorded.journal, command.keeping.file, recorded.local)
        # A plain CPU driver is what a reference would be.
        if reference or not entry or entry.kind is not Kind.SOFTWARE or entry.env:
            launches = _checked(launches, reference)
        lines = _about_launches(launches)
        write_capture(capture, args.out, partial(write_launches, launches))
        _say(*lines)
    else:
        write_capture(capture, args.out)
    _say(_summary(capture, args.out))
    return int(recorded.exit != Exit(code=0) or not recorded.journal.whole)


def _checked(launches: Launches, reference: Entry | None) -> Launches:
    """The capture is not lost if the reference is, or to Ctrl-C."""
    checked = []
    try:
        with (
            held(reference) if reference else closing(cpu_driver()) as device,
            Reference(device) as bench,
            progress(f"checking the launches on {bench.name}"),
        ):
            for launch in checked_on(bench, launches):
                checked.append(launch)
    except RackError as error:
        _say(str(error))
    except KeyboardInterrupt:
        _say("the check was interrupted")
    rest = (replace(launch, unchecked=True) for launch in launches.kept[len(checked) :])
    return replace(launches, kept=(*checked, *rest))


def _say(*lines: str) -> None:
    for line in lines:
        print(f"harness: {printable(line)}", file=sys.stderr)


def _about_launches(launches: Launches) -> list[str]:
    reasons = Counter(launch.unrecorded for launch in launches.kept if launch.unrecorded)
    lines = [f"could not record {count:,} of the launches: {why}" for why, count in reasons.items()]
    if OVER_BUDGET in reasons:
        lines.append("to keep more, raise --data-budget, and free storage on the device")
    if differing := [launch for launch in launches.kept if launch.source]:
        lines.append(
            f"the reference gives other values for {len(differing):,} of the launches, first for "
            f"{differing[0].title}. Its outputs are kept for those"
        )
    if unchecked := sum(each.unchecked and not each.unrecorded for each in launches.kept):
        lines.append(
            f"no reference checked {unchecked:,} of the launches, so they cannot pass on the GPU "
            "that made them. --reference names another"
        )
    kept = len(launches.kept) - reasons.total()
    lines.append(
        f"kept {kept:,} of {launches.total:,} launches in {size_text(launches.data.stat().st_size)}"
        ". The folder holds your model and its inputs"
    )
    return lines


def _show(data: bytes) -> None:
    print(printable(data.decode(errors="replace")), end="", flush=True)


def _remarks(recorded: Recorded, steps: list[Step]) -> list[str]:
    status, lines = recorded.exit, []
    if status is None:
        outcome, ending = Outcome.HANG, "was stopped"
    elif status.signal:
        outcome, ending = Outcome.CRASH, f"died of {signal_name(status)}"
    else:
        outcome, ending = Outcome.FAIL, f"exited with {status.code}"
    if status != Exit(code=0):
        lines.append(f"the program {ending}")
    for step in culprits(steps, outcome)[:8]:
        how = "in flight" if step.code is None else "failed"
        lines.append(f"{how}, at the {step.stage} stage: {describe(step, recorded.local)}")
    for reason, count in left_out(steps).items():
        lines.append(f"left out {counted(count, 'OpenCL program')}: {reason}")
    if not recorded.journal.whole:
        lines.append("calls are missing: the disk filled up, or the journal passed 512 MiB")
    return lines


def _summary(capture: Capture, folder: Path) -> str:
    what = counted(len(capture.shaders), "shader")
    sizes = [each.size for _, group in capture.allocations for each in group]
    if sizes:
        what += f" and {counted(len(sizes), 'allocation')}, {size_text(sum(sizes))} at the peak"
    return f"captured {what}. To replay: harness run {shlex.quote(str(folder))}"


def _shaders(folder: Path) -> dict[Path, tuple[Shader, ...]]:
    captured = sorted(path.parent for path in folder.rglob(MANIFEST)) or [folder]
    return {path.relative_to(folder): read_capture(path).shaders for path in captured}


def _compare(good: Path, bad: Path, form: str) -> int:
    """Workload by workload, where the folders hold a capture for each."""
    before, after = _shaders(good), _shaders(bad)
    rows, total = [], sum(map(len, after.values()))
    for place, shaders in after.items():
        known = {shader.digest for shader in before.get(place, ())}
        codes = {shader.code for shader in before.get(place, ())}
        rows += [
            {
                "name": (place / each.name).as_posix(),
                "api": each.api,
                "new_code": each.code not in codes,
            }
            for each in shaders
            if each.digest not in known
        ]
    if form == "json":
        print(json.dumps(rows, indent=2))
        return 0
    for row in rows:
        what = "new code" if row["new_code"] else "same code, other options, constants or layout"
        print(printable(f"{row['name']}  {row['api']}  {what}"))
    print(printable(f"Only {bad} has {len(rows)} of its {counted(total, 'shader')}."))
    return 0
