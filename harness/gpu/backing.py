"""Proof that an allocation is real: every word written, then every word checked, on the device."""

import secrets
from dataclasses import dataclass

import numpy as np

from harness.gpu.arrays import Array, size_text
from harness.gpu.buffer import Buffer, advise, new_buffer
from harness.gpu.context import Context
from harness.gpu.errors import AllocationError, CaseError, DriverError, MemoryWrong
from harness.gpu.kernel import Build, Kernel
from harness.gpu.source import load
from harness.results.cell import Stage

WINDOW = 64 << 20
"""What one launch covers: half of the least that Vulkan binds, and far under a watchdog."""
HUGE = 1 << 32
"""Past this, Intel's compiler has to be told to use 64-bit offsets."""

BLOCK_WORDS, LANES = 4096, 64
_WORD = np.dtype(np.uint32)


@dataclass(frozen=True)
class Window:
    """The part of a buffer that one launch covers, from the byte `start` on."""

    buffer: Buffer
    start: int
    words: int

    @property
    def grid(self) -> int:
        return -(-self.words // BLOCK_WORDS) * LANES


def pattern(first: int, words: int, seed: int) -> Array:
    x = np.arange(first, first + words, dtype=np.uint32) + np.uint32(seed)
    x = (x ^ (x >> 15)) * np.uint32(0x2C1B3C6D)
    x = (x ^ (x >> 12)) * np.uint32(0x297A2D39)
    return np.asarray(x ^ (x >> 15))


class Backing:
    """The kernel first proves itself on a small buffer, so that later faults are the memory's."""

    def __init__(self, context: Context, size: int) -> None:
        self._context = context
        self._window = min(WINDOW, 1 << context.limits.max_binding.bit_length() - 1)
        self._status = new_buffer(context, (self._window // 4 // BLOCK_WORDS + 1,), _WORD)
        try:
            self._kernel = self._compile(size > HUGE)
            self._try_out()
        except DriverError as error:
            short = error.code in context.backend.out_of_memory
            if short and isinstance(error, AllocationError):
                # No memory for a few pages is no fault of the kernel's.
                context.trace.faults.pop()
                advise(context, error, size)
                raise context.trace.add_fault(error) from None
            raise CaseError(f"in one of the harness's own kernels: {error}") from None

    def _compile(self, huge: bool) -> Kernel:
        context, backend = self._context, self._context.backend
        source = load(backend.kernels / "pattern", context.trace.api)
        build = Build(source, backend.pattern_options(context, huge), cached=True, own=True)
        return backend.program(context, build).kernel()

    def _try_out(self) -> None:
        words, seed = BLOCK_WORDS + 5, 7
        sample = new_buffer(self._context, (words,), _WORD)
        self._run(sample, 0, words, seed, own=True)
        sound = (
            np.array_equal(sample.read(), pattern(0, words, seed))
            and self._check(sample, 0, words, seed, own=True) is None
            and self._check(sample, 0, words, seed + 1, own=True) is not None
        )
        if not sound:
            raise CaseError(
                "one of the harness's own kernels, which checks memory, gave wrong values"
            )
        sample.free()

    def prove(self, buffer: Buffer) -> None:
        """Writes a pattern to the whole buffer, and checks it.

        All is written before any is checked, so that two addresses of one page are noticed.
        """
        total = buffer.nbytes - buffer.nbytes % 4
        base = secrets.randbits(32)
        windows = [
            (start, min(self._window, total - start) // 4, (base + index * 0x9E3779B9) % 2**32 | 1)
            for index, start in enumerate(range(0, total, self._window))
        ]
        try:
            for window in windows:
                self._run(buffer, *window)
            for window in windows:
                bad = self._check(buffer, *window)
                if bad is not None:
                    raise self._wrong(buffer, bad)
            first_and_last = windows[:1] + windows[1:][-1:]
            for start, words, seed in first_and_last:
                self._check_by_copy(buffer, start + 4 * (words - 1), pattern(words - 1, 1, seed))
            if total < buffer.nbytes:
                tail = np.arange(1, buffer.nbytes - total + 1, dtype=np.uint8)
                buffer.write(tail, offset=total)
                self._check_by_copy(buffer, total, tail)
        except AllocationError as error:
            advise(self._context, error, buffer.nbytes)
            raise

    def _run(
        self,
        buffer: Buffer,
        start: int,
        words: int,
        seed: int,
        checking: int = 0,
        own: bool = False,
    ) -> None:
        rest = self._status, *np.array([words, seed, checking], np.uint32)
        window = Window(buffer, start, words)
        launch = self._context.backend.pattern_launch(self._kernel, window, rest)
        self._context.submit([launch], Stage.ALLOCATION, launch.code if own else None, {})

    def _check(
        self, buffer: Buffer, start: int, words: int, seed: int, own: bool = False
    ) -> int | None:
        """Returns the offset of a wrong word, or None.

        Each block writes the seed to the status, so that a kernel which never ran does not pass.
        """
        self._status.write(np.zeros(self._status.shape, _WORD))
        self._run(buffer, start, words, seed, 1, own)
        status = self._status.read()
        if status[0]:
            return start + 4 * (int(status[0]) - 1)
        unsigned = np.flatnonzero(status[1 : 1 + -(-words // BLOCK_WORDS)] != seed)
        if unsigned.size:
            return start + 4 * BLOCK_WORDS * int(unsigned[0])
        return None

    def _check_by_copy(self, buffer: Buffer, offset: int, expected: Array) -> None:
        """A copy command finds the address in its own way, so it shows a kernel's that wrapped."""
        fields = {"id": buffer.handle.id, "offset": offset, "size": expected.nbytes}
        if self._context.request(Stage.ALLOCATION, "read", fields)["data"] != expected.tobytes():
            raise self._wrong(buffer, offset)

    def _wrong(self, buffer: Buffer, offset: int) -> MemoryWrong:
        return MemoryWrong(
            f"an allocation of {size_text(buffer.nbytes)} did not hold what was written at offset"
            f" {offset}; the device's limit is {size_text(self._context.limits.max_allocation)}."
            " Use smaller buffers on this device"
        )
