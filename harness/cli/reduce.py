"""Shrink a kernel that a driver fails to compile or gets wrong, for as long as that stays.

KERNEL is a .cl, .comp, .spv or .essl file, a captured shader as FOLDER::NAME, or a failing case.
For wrong values it is what `harness locate` wrote, or a recorded launch as FOLDER::NAME.
The input is never changed, and the best result so far is always on disk.

Example:
  harness reduce conv.cl --device s23 --options=-cl-fast-relaxed-math
  harness reduce 'test_prefill[int4]' --budget 600
  harness reduce wrong-kernel --device s23
"""

import argparse
import json
import signal
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from harness import duration
from harness.cli.options import add_format, add_inventory, add_results
from harness.errors import InputError
from harness.report.text import one_line

if TYPE_CHECKING:
    from harness.capture.reduce.reduction import Reduction
    from harness.capture.reduce.specimen import Specimen
    from harness.repro.launch import Chosen
    from harness.results.cell import Cell

_SECONDS_BETWEEN_LINES = 5.0
_TIMES = (
    ("--budget", 1800.0, "stop after this long"),
    ("--case-timeout", 120.0, "a compile that takes longer is a hang"),
    ("--lock-timeout", 600.0, "the wait for a busy device"),
    ("--reconnect-timeout", 120.0, "the wait for a lost device"),
)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("kernel", metavar="KERNEL")
    add("--device", metavar="NAME", help="the device to reduce on (default: the first that fails)")
    add("--where", metavar="SELECTOR", help="choose among a case's cells, as in api=vulkan")
    add("--out", type=Path, metavar="PATH", help="a new file or folder (default: NAME.reduced)")
    add("--options", default="", metavar="TEXT", help="a file's build options: --options=-w")
    add("--entry", metavar="NAME", help="a Vulkan file's entry point")
    add(
        "--constant",
        action="append",
        default=[],
        metavar="ID=VALUE",
        help="set a specialization constant (repeatable)",
    )
    reference = parser.add_mutually_exclusive_group().add_argument
    reference("--reference", metavar="NAME", help="a device to hold the result against")
    reference("--no-reference", action="store_true", help="the result need not compile anywhere")
    for name, default, meaning in _TIMES:
        text = f"{meaning} (default: {default:g})"
        add(name, type=duration.deadline, default=default, metavar="SECONDS", help=text)
    add_inventory(parser)
    add_results(parser)
    add_format(parser)


def _say(text: str) -> None:
    print(one_line(text), file=sys.stderr, flush=True)


def _chosen(args: argparse.Namespace) -> "tuple[list[Specimen] | Chosen, Cell | None]":
    from harness.capture.reduce.origins import SUFFIXES, on_disk
    from harness.capture.reduce.start import suspects_in
    from harness.cli.repro import failing_cell
    from harness.project import project_root
    from harness.repro.launch import launch_of_cell, launch_on_disk
    from harness.results.store import Store

    store = Store(args.results)
    if not args.where:
        on_its_own = launch_on_disk(args.kernel)
        if on_its_own:
            return on_its_own, None
        found = on_disk(args.kernel, args.options, args.entry, args.constant)
        if found:
            return [found], None
    if args.kernel.endswith(SUFFIXES) and not store.runs() and not Path(args.kernel).exists():
        raise InputError("there is no such file.", args.kernel)
    cell = failing_cell(store, args.kernel, args).cell
    if args.options or args.entry or args.constant:
        raise InputError("a case has its own options, entry and constants.")
    if cell.outcome == "wrong":
        launch = launch_of_cell(cell, project_root())
        if launch:
            return launch, cell
    return suspects_in(store, cell), cell


class _Progress:
    def __init__(self) -> None:
        self.start = self._last = time.monotonic()

    def __call__(self, state: "Reduction") -> None:
        now = time.monotonic()
        if now - self._last > _SECONDS_BETWEEN_LINES:
            self._last = now
            _say(f"{now - self.start:.0f} s, {state.tries:,} tries: {len(state.best.code):,} bytes")


def run(args: argparse.Namespace) -> int:
    from harness.capture.reduce.compiler import Compiler, OwnReference, Reference
    from harness.capture.reduce.output import Output
    from harness.capture.reduce.reduction import Reduction
    from harness.capture.reduce.start import failing_device
    from harness.cli.reduce_launch import reduce_launch
    from harness.devices.inventory import chosen_entries
    from harness.gpu.device_session import Patience

    suspects, cell = _chosen(args)
    name = cell.device if cell else args.device
    if name and name == args.reference:
        raise InputError(f"{name} cannot be its own reference. Name another device.")
    if isinstance(suspects, tuple):
        return reduce_launch(suspects, name, args)
    # A place that will not do is refused before any device is waited for.
    Output(suspects[0], args.out)
    patience = Patience(args.case_timeout, args.lock_timeout, args.reconnect_timeout)
    entries = chosen_entries(args.inventory, [name] if name else [])
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        reference: Reference | None = None
        if args.reference:
            [entry] = chosen_entries(args.inventory, [args.reference])
            reference = Compiler(entry, patience, _say)
        elif not args.no_reference:
            reference = OwnReference(patience)
        if reference:
            stack.callback(reference.close)
        others = [entry for entry in entries if entry.name != args.reference]
        device, specimen, failure = failing_device(suspects, others, cell, patience, _say)
        stack.callback(device.close)
        out = Output(specimen, args.out)
        _say(f"{specimen.shader.name} ({len(specimen.code):,} bytes) on {device.name}: {failure}")
        progress = _Progress()
        deadline = progress.start + args.budget
        state = Reduction(specimen, failure, device, reference, deadline, _say, out.write, progress)
        ending, why = state.run()
        out.write(state.best)
    sizes = {"bytes_before": len(specimen.code), "bytes": len(state.best.code)}
    if args.format == "json":
        counts = {"tries": state.tries, "on_device": state.on_device, "validity": state.validity}
        about = {"out": str(out.path), "device": device.name, "failure": str(failure)}
        print(json.dumps(about | sizes | counts | {"ending": ending, "reason": why}))
    else:
        before, after = sizes.values()
        print(one_line(f"{before:,} to {after:,} bytes in {state.tries:,} tries; {why}."))
        print(one_line(f"Validity: {state.validity}"))
        if out.is_file and not specimen.stands_alone:
            print(one_line(f"{out.path} (without its options and constants)"))
        else:
            print(one_line(str(out.path)))
    return ending.exit_code
