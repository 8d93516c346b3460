"""The part of `harness reduce` for a recorded launch that gives wrong values."""

import argparse
import json
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing

from harness.capture.folder import MANIFEST, check_free, unused_path
from harness.capture.launches.bench import Bench, Reference, cpu_driver, declared_by
from harness.capture.launches.data import inputs_of
from harness.capture.launches.search import SAME_DRIVER, Guilty, Undecided, examine
from harness.capture.program import held
from harness.capture.reduce.values import ValueReduction, data_size
from harness.devices.entry import Entry, Kind
from harness.devices.inventory import chosen_entries
from harness.errors import InputError, RackError
from harness.gpu.errors import CaseError, Skipped, Unsupported
from harness.report.text import one_line
from harness.repro.launch import Chosen

_SECONDS_BETWEEN_LINES = 5.0


def reduce_launch(chosen: Chosen, name: str | None, args: argparse.Namespace) -> int:
    """`name` is that of the device, where one is known."""
    if args.options or args.entry or args.constant:
        raise InputError("a launch has its own options, entry and constants.")
    if args.no_reference:
        raise InputError("only a reference can tell wrong values. Leave out --no-reference.")
    out = args.out or unused_path(f"{chosen[0].name}.reduced")
    if (out / MANIFEST).exists():
        raise InputError("is already there. Name a new one with --out.", out)
    check_free(out)
    entries = chosen_entries(args.inventory, [name] if name else [])
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        if args.reference:
            [entry] = chosen_entries(args.inventory, [args.reference])
            device = stack.enter_context(held(entry, args.lock_timeout))
        else:
            device = stack.enter_context(closing(cpu_driver()))
        reference = stack.enter_context(Reference(device, args.case_timeout))
        others = [entry for entry in entries if entry.name != args.reference]
        suspect, first = _wrong_device(chosen, others, reference, args, stack)
        _say(f"{first.launch.title} on {suspect.name}: {first.verdict.message}")
        deadline = time.monotonic() + args.budget
        state = ValueReduction(
            first, suspect, reference, deadline, lambda best: best.write(out), _Progress()
        )
        ending, why = state.run()
        state.best.write(out)
    before, after = _sizes(first), _sizes(state.best)
    if args.format == "json":
        about = {"out": str(out), "device": suspect.name, "failure": state.best.verdict.message}
        sizes = {f"{key}_before": value for key, value in before.items()} | after
        print(json.dumps(about | sizes | {"tries": state.tries, "ending": ending, "reason": why}))
    else:
        print(f"Grid: {before['grid']} to {after['grid']}")
        print(f"Data: {before['data']:,} to {after['data']:,} bytes that are not zero")
        print(f"Kernel: {before['bytes']:,} to {after['bytes']:,} bytes")
        print(one_line(f"{state.tries:,} tries; {why}. {state.best.verdict.message}"))
        print(one_line(str(out)))
    return ending.exit_code


def _wrong_device(
    chosen: Chosen,
    entries: Sequence[Entry],
    reference: Bench,
    args: argparse.Namespace,
    stack: ExitStack,
) -> tuple[Bench, Guilty]:
    """The first that differs from the reference. It stays locked until `stack` closes."""
    launch, launches = chosen
    try:
        declared = declared_by(launch)
    except (Skipped, Unsupported, CaseError) as reason:
        raise InputError(f"{launch.name} cannot be reduced: {reason}.") from None
    inputs = inputs_of(launch, launches.data)
    findings, answered = [], not entries
    for entry in (entry for entry in entries if entry.kind is not Kind.COMPILE_ONLY):
        with ExitStack() as own:
            try:
                device = own.enter_context(held(entry, args.lock_timeout))
                suspect = own.enter_context(Bench(device, args.case_timeout))
                guilty = examine(launch, declared, inputs, suspect, reference)
            except RackError as error:
                findings.append(str(error))
                continue
            except Undecided as reason:
                guilty, said = None, str(reason)
            else:
                said = f"it agrees with {reference.name}"
                if suspect.driver(launch.api) == reference.driver(launch.api):
                    said += f". {SAME_DRIVER}"
            if guilty:
                stack.enter_context(own.pop_all())
                return suspect, guilty
        findings.append(f"{entry.name}: {said}")
        answered = True
    message = "\n  ".join([f"{launch.name} cannot be reduced.", *findings])
    if answered:
        raise InputError(message)
    raise RackError(message)


def _sizes(guilty: Guilty) -> dict[str, object]:
    assert guilty.launch.shader
    code = guilty.launch.shader.code
    return {"grid": list(guilty.launch.grid), "data": data_size(guilty), "bytes": len(code)}


def _say(text: str) -> None:
    print(one_line(text), file=sys.stderr, flush=True)


class _Progress:
    def __init__(self) -> None:
        self._start = self._last = time.monotonic()

    def __call__(self, state: ValueReduction) -> None:
        now = time.monotonic()
        if now - self._last > _SECONDS_BETWEEN_LINES:
            self._last = now
            sizes = ", ".join(f"{key} {value}" for key, value in _sizes(state.best).items())
            _say(f"{now - self._start:.0f} s, {state.tries:,} tries: {sizes}")
