"""Shrinks a launch that gives wrong values: its grid, then its data, then its kernel."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from harness.capture.launches.bench import Bench, CannotRun, declared_by
from harness.capture.launches.compare import Outputs
from harness.capture.launches.elements import Column, float_columns
from harness.capture.launches.model import Launch
from harness.capture.launches.search import Guilty, Undecided, examine
from harness.capture.model import Shader
from harness.capture.reduce import safe_source, safe_spirv
from harness.capture.reduce.reduction import Ending, OutOfTime, ending_of
from harness.gpu.arrays import Array
from harness.gpu.errors import CaseError, Skipped, Unsupported
from harness.gpu.source import encode

_PARAMETERS = 1024
"""A memory of no more bytes may hold sizes and divisors, so only its floats are touched."""
_TRIES_PER_ARRAY = 32


def data_size(guilty: Guilty) -> int:
    """The bytes of its inputs that are not zero."""
    return sum(int(np.count_nonzero(each)) for each in guilty.inputs)


@dataclass
class ValueReduction:
    """`keep` is given each better result at once, so that no way of stopping can lose it."""

    best: Guilty
    suspect: Bench
    reference: Bench
    deadline: float
    keep: Callable[[Guilty], None]
    tick: Callable[["ValueReduction"], None] = lambda _: None
    tries: int = 0
    _offered: set[bytes] = field(default_factory=set)

    @property
    def shader(self) -> Shader:
        assert self.best.launch.shader
        return self.best.launch.shader

    def run(self) -> tuple[Ending, str]:
        self.keep(self.best)
        return ending_of(self._shrink)

    def _shrink(self) -> None:
        self._shrink_grid()
        self._shrink_data()
        before = self.shader.code
        if self.shader.suffix == ".spv":
            safe_spirv.shrink_safely(before, self._offer_code)
        else:
            text = before.decode(errors="surrogateescape")
            safe_source.shrink_safely(text, lambda new, same: self._offer_code(encode(new), same))
        if self.shader.code != before:
            self._shrink_data()

    def _shrink_grid(self) -> None:
        """In whole workgroups, so that those which stay do what they did."""
        for axis in range(len(self.best.launch.grid)):
            launch = self.best.launch
            step = max(launch.local[axis], 1) if axis < len(launch.local) else 1
            too_few, enough = 0, -(-launch.grid[axis] // step)
            while enough - too_few > 1:
                groups = (too_few + enough) // 2 if too_few else 1
                grid = (*launch.grid[:axis], groups * step, *launch.grid[axis + 1 :])
                if self._offer(replace(launch, grid=grid), self.best.inputs):
                    enough = groups
                else:
                    too_few = groups

    def _shrink_data(self) -> None:
        """Memory keeps its size, since nothing tells how far a kernel reads. Zeros take no room.

        Any float may become zero. Other bytes may be indices, so they go only where the
        reference's outputs do not depend on them.
        """
        declared = declared_by(self.best.launch)
        for index, memory in enumerate(self.best.inputs):
            if memory.size > _PARAMETERS:
                words = Column("", np.dtype(np.uint32), 0, (memory.size // 4, 1), 4)
                self._zero(index, words, same=True)
        for index, memory in enumerate(self.best.inputs):
            for column in float_columns(declared, index, memory.size):
                self._zero(index, column, same=False)

    def _zero(self, index: int, column: Column, same: bool) -> None:
        """Tries all of it, and then halves of what must stay, the fullest first."""
        parts = [(0, column.shape[0])]

        def left(part: tuple[int, int]) -> int:
            return int(np.count_nonzero(column.bytes_of(self.best.inputs[index])[slice(*part)]))

        for _ in range(_TRIES_PER_ARRAY):
            parts = sorted(filter(left, parts), key=left)
            if not parts:
                return
            start, end = parts.pop()
            inputs = list(self.best.inputs)
            inputs[index] = inputs[index].copy()
            column.bytes_of(inputs[index])[start:end] = 0
            if not self._offer(self.best.launch, inputs, same) and end - start > 1:
                middle = (start + end) // 2
                parts += [(start, middle), (middle, end)]

    def _offer_code(self, code: bytes, same: bool = False) -> bool:
        if code in self._offered:
            return code == self.shader.code
        self._offered.add(code)
        complaint = self.shader.api.backend.spirv_complaint
        if self.shader.suffix == ".spv" and complaint(code) and not complaint(self.shader.code):
            return False
        shader = replace(self.shader, code=code, called=self.shader.name)
        try:
            return self._offer(replace(self.best.launch, shader=shader), self.best.inputs, same)
        finally:
            self.suspect.forget()
            self.reference.forget()

    def _offer(self, launch: Launch, inputs: Sequence[Array], same: bool = False) -> bool:
        """Takes it if it is still wrong. With `same`, the reference must write what it did."""
        self.tick(self)
        if time.monotonic() > self.deadline:
            raise OutOfTime
        self.tries += 1
        try:
            # The reference goes first, so that a broken launch never reaches a phone.
            wanted = self.reference.run(launch, inputs)
            # If a healthy device wrote nothing, a mended one could never be seen to pass.
            if _writes(self.best.inputs, self.best.wanted) and not _writes(inputs, wanted):
                return False
            if same and not self._writes_the_same(inputs, wanted):
                return False
            before = _undefined(self.best.launch, self.best.inputs, self.best.wanted)
            if _undefined(launch, inputs, wanted) > before:
                return False
            guilty = examine(launch, declared_by(launch), inputs, self.suspect, self.reference)
        except (CannotRun, Undecided, CaseError, Skipped, Unsupported):
            return False
        if guilty is None:
            return False
        self.best = guilty
        self.keep(guilty)
        return True

    def _writes_the_same(self, inputs: Sequence[Array], wanted: Outputs) -> bool:
        for index in {*wanted, *self.best.wanted}:
            old_input, new_input = self.best.inputs[index], inputs[index]
            old, new = self.best.wanted.get(index, old_input), wanted.get(index, new_input)
            if ((old != new) & ((old != old_input) | (new != new_input))).any():
                return False
        return True


def _writes(inputs: Sequence[Array], outputs: Outputs) -> bool:
    return any(not np.array_equal(after, inputs[index]) for index, after in outputs.items())


def _undefined(launch: Launch, inputs: Sequence[Array], outputs: Outputs) -> int:
    """The floats that it wrote and that are not finite, as a root of -1 or 1/0 would give."""
    declared, count = declared_by(launch), 0
    for index, after in outputs.items():
        for column in float_columns(declared, index, after.size):
            written = (column.bytes_of(after) != column.bytes_of(inputs[index])).any(axis=1)
            count += int(np.count_nonzero(~np.isfinite(column.of(after)[written])))
    return count
