"""Finds the device on which a kernel fails, and makes sure that the kernel is to blame."""

from collections.abc import Callable, Sequence

from harness.capture.reduce.compiler import Compiler
from harness.capture.reduce.origins import of_cell
from harness.capture.reduce.specimen import Specimen
from harness.devices.entry import Entry
from harness.errors import InputError, RackError
from harness.gpu.device_session import Patience
from harness.results.cell import Cell, Outcome, Stage
from harness.results.failure import Failure
from harness.results.store import Store


def suspects_in(store: Store, cell: Cell) -> list[Specimen]:
    """Raises InputError for a cell that cannot be reduced."""
    what = f"{cell.case} is {cell.outcome} in {cell.stage or 'no known stage'} on {cell.device}"
    if cell.stage == Stage.EXECUTION:
        raise InputError(
            f"{what}, and only a failure to compile can be reduced, or a recorded launch that "
            "gives wrong values. For a workload, `harness locate` finds that launch. "
            "`harness repro` reports the case as it is."
        )
    if cell.stage != Stage.COMPILE:
        raise InputError(f"{what}, which no kernel causes. `harness repro` reports it as it is.")
    if suspects := of_cell(store, cell):
        return suspects
    raise InputError(
        f"{what}, but the cell holds no kernel. Name the kernel's file; or run the case again on "
        "this rack, with capture on if it is a workload."
    )


def failing_device(
    suspects: Sequence[Specimen],
    entries: Sequence[Entry],
    cell: Cell | None,
    patience: Patience,
    say: Callable[[str], None],
) -> tuple[Compiler, Specimen, Failure]:
    """The first that fails on a suspect, still locked. `cell` is the failure to expect."""
    findings, answered = [], False
    for entry in entries:
        device = Compiler(entry, patience, say)
        try:
            for specimen in suspects:
                found = _steady_failure(device, specimen, cell)
                if isinstance(found, Failure):
                    return device, specimen, found
                findings.append(f"{entry.name}: {found}")
            answered = True
        except RackError as error:
            findings.append(str(error))
        except BaseException:
            device.close()
            raise
        device.close()
    what = f"{suspects[0].shader.name} cannot"
    if len(suspects) > 1:
        what = f"none of the {len(suspects)} suspects can"
    message = "\n  ".join([f"{what} be reduced.", *dict.fromkeys(findings)])
    raise InputError(message) if answered or not entries else RackError(message)


def _steady_failure(device: Compiler, specimen: Specimen, cell: Cell | None) -> Failure | str:
    """Else why there is none."""
    seen = device.build(specimen.shader)
    if seen.outcome == Outcome.PASS:
        why = ". The stored failure is gone, is flaky, or needs what ran before it" if cell else ""
        return f"it compiles{why}"
    if not seen.outcome.failed or seen.stage != Stage.COMPILE:
        return f"{seen.outcome}: {seen.message}"
    failure = Failure.of(seen)
    # A workload's outcome is the program's, which may abort on an error that the driver returned.
    if cell and cell.stage_source == "call" and not Failure.of(cell).looks_like(failure):
        return f"it now gives {failure}, not {Failure.of(cell)}. Run the case again"
    trivial = device.trivial(specimen.shader.api)
    if trivial.stage == Stage.COMPILE:
        return f"even a trivial kernel does not compile, so this one is not to blame: {failure}"
    again = device.build(specimen.shader)
    if not failure.stays_in(Failure.of(again)):
        return f"it is flaky: first {failure}, then {Failure.of(again)}"
    return failure
