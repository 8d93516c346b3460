"""Judges candidates, keeps the best, and knows when to stop."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum

from harness.capture.reduce.compiler import Compiler, Reference
from harness.capture.reduce.source import shrink_source
from harness.capture.reduce.specimen import Specimen
from harness.capture.reduce.spirv import shrink_spirv
from harness.errors import InputError, RackError
from harness.gpu.errors import CaseError
from harness.gpu.source import encode
from harness.results.cell import Outcome, Stage
from harness.results.failure import Failure

_MOST_SUSPECTS = 12


class Ending(StrEnum):
    DONE = "done"
    BUDGET = "budget"
    INTERRUPTED = "interrupted"
    RACK = "rack"
    TOOL = "tool"

    @property
    def exit_code(self) -> int:
        codes = {Ending.INTERRUPTED: 130, Ending.RACK: RackError.exit_code, Ending.TOOL: 1}
        return codes.get(self, 0)


class OutOfTime(Exception):
    pass


def ending_of(reduce: Callable[[], str | None]) -> tuple[Ending, str]:
    """Runs a reduction, which returns why its tool gave up, if it did."""
    try:
        trouble = reduce()
    except OutOfTime:
        return Ending.BUDGET, "the time budget is spent"
    except KeyboardInterrupt:
        return Ending.INTERRUPTED, "it was interrupted"
    except RackError as error:
        return Ending.RACK, str(error)
    if trouble:
        return Ending.TOOL, trouble
    return Ending.DONE, "nothing more can go"


@dataclass
class Reduction:
    """`keep` is given each better result at once, so that no way of stopping can lose it."""

    original: Specimen
    failure: Failure
    device: Compiler
    reference: Reference | None
    deadline: float
    say: Callable[[str], None]
    keep: Callable[[Specimen], None]
    tick: Callable[["Reduction"], None] = lambda _: None
    tries: int = 0
    """Distinct candidates that a compiler was given, on the host or on a device."""
    on_device: int = 0
    validity: str = "not checked on a reference driver"
    """What is known of the best result, besides that it fails."""
    best: Specimen = field(init=False)

    def __post_init__(self) -> None:
        self.best = self.original
        self._verdicts = {_key(self.original.code): True}
        self._checked = False
        self._fatal_line = b""
        self._sound = self._well_formed(self.original)

    def run(self) -> tuple[Ending, str]:
        """Why it ended. Raises InputError, before anything is kept, if it could not be sound."""
        return ending_of(self._reduce)

    def _reduce(self) -> str | None:
        shared = self._choose_reference()
        self.keep(self.best)
        if self.original.suffix == ".spv":
            return shrink_spirv(self.original.code, self._still_fails, self._may_stop)
        self._shrink(self._past_the_fatal_line() if shared else self.original.code)
        return None

    def _choose_reference(self) -> bool:
        """Whether the reference driver has the very same failure."""
        if not self.reference:
            return False
        name, seen = self.reference.name, self.reference.build(self.original.shader)
        if seen.outcome == Outcome.PASS:
            self._checked, self.validity = True, f"compiles on {name}"
            return False
        if self.failure.rejected_source:
            self.validity = "a rejected source: same first diagnostic, and no new one"
            return False
        if not self.failure.stays_in(Failure.of(seen)):
            raise InputError(
                f"{name} does not compile this kernel either ({seen.outcome}: {seen.message}), so "
                "it cannot tell a valid result from a broken one. Name a device that compiles it "
                "with --reference DEVICE, or go without with --no-reference."
            )
        self.say(f"{name} fails in the same way")
        self.validity = f"not known to compile, since {name} fails in the same way"
        return True

    def _past_the_fatal_line(self) -> bytes:
        """Looks for one line without which the reference compiles the rest, so that the rest can
        be held to that. Gives the code to go on from."""
        small = self._shrink(self.original.code, fine=False)
        lines = dict.fromkeys(line.strip() for line in reversed(small.splitlines()))
        for line in [line for line in lines if len(line) > 2][:_MOST_SUSPECTS]:
            if self._compiles_without(line, self.original.code):
                assert self.reference
                start = small if self._compiles_without(line, small) else self.original.code
                self._fatal_line, self._checked = line, True
                self._verdicts.clear()
                self._adopt(self.original.with_code(start))
                quoted = line.decode(errors="replace")[:200]
                self.validity = f"compiles on {self.reference.name} without the line: {quoted}"
                return start
        return small

    def _compiles_without(self, line: bytes, code: bytes) -> bool:
        self._may_stop()
        self.tries += 1
        try:
            return self._compiles(self.original.with_code(code.replace(line, b"")))
        except CaseError:
            return False

    def _shrink(self, code: bytes, fine: bool = True) -> bytes:
        text = code.decode(errors="surrogateescape")
        return encode(shrink_source(text, lambda new: self._still_fails(encode(new)), fine=fine))

    def _may_stop(self) -> None:
        self.tick(self)
        if time.monotonic() > self.deadline:
            raise OutOfTime

    def _still_fails(self, code: bytes) -> bool:
        if (key := _key(code)) not in self._verdicts:
            self._may_stop()
            try:
                self._verdicts[key] = self._judge(code)
            except CaseError:
                self._verdicts[key] = False
        return self._verdicts[key]

    def _judge(self, code: bytes) -> bool:
        if self._fatal_line not in code:
            return False
        kernels_in = self.original.shader.api.backend.kernels_in
        if self.original.shader.kernels and not kernels_in(code):
            return False
        self.tries += 1
        candidate = valid = self.original.with_code(code)
        if self._fatal_line:
            valid = self.original.with_code(code.replace(self._fatal_line, b""))
        if self._sound > self._well_formed(candidate):
            return False
        # The reference goes first: it is quicker, and a broken kernel then never reaches a phone.
        if (self._checked and not self._compiles(valid)) or not self._fails(candidate):
            return False
        if len(code) <= len(self.best.code):
            self._adopt(candidate)
        return True

    def _adopt(self, specimen: Specimen) -> None:
        self.best = specimen
        self.keep(specimen)

    def _well_formed(self, specimen: Specimen) -> bool:
        shader = specimen.shader
        return shader.suffix != ".spv" or not shader.api.backend.spirv_complaint(shader.code)

    def _compiles(self, candidate: Specimen) -> bool:
        assert self.reference
        seen = self.reference.build(candidate.shader)
        if seen.outcome == Outcome.ERROR and seen.stage == Stage.LOAD:
            raise RackError(f"{self.reference.name}: {seen.message}")
        return seen.outcome == Outcome.PASS

    def _fails(self, candidate: Specimen) -> bool:
        self.on_device += 1
        seen = self.device.build(candidate.shader)
        if seen.served and self.failure.stays_in(Failure.of(seen)):
            # Earlier candidates may have worn that runner out. The next one is new.
            self.on_device += 1
            seen = self.device.build(candidate.shader)
        return self.failure.stays_in(Failure.of(seen))


def _key(code: bytes) -> bytes:
    return hashlib.sha256(code).digest()
