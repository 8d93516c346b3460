"""What a case can be stopped by, and so what its cell can say."""

from harness.errors import HarnessError
from harness.results.cell import Stage


class DriverError(HarnessError):
    """The driver returned an error. The cell is `fail`, unless the case catches it."""

    stage: Stage

    def __init__(
        self, message: str, *, call: str | None = None, code: int | None = None, log: str = ""
    ):
        super().__init__(message)
        self.call = call
        self.code = code
        self.log = log


class LoadError(DriverError):
    """The driver would not create a context or a logical device."""

    stage = Stage.LOAD


class CompileError(DriverError):
    """The driver would not build a program or create a pipeline. `log` is its build log."""

    stage = Stage.COMPILE


class AllocationError(DriverError):
    """The driver would not create a buffer or an image, or could not back it with memory."""

    stage = Stage.ALLOCATION


class ExecutionError(DriverError):
    """The driver would not run a kernel or move data."""

    stage = Stage.EXECUTION


class DeviceLost(HarnessError):
    """The driver crashed, hung or lost the GPU. That counts even if the case catches it."""


class Unsupported(HarnessError):
    """The device says that it lacks something the case requires."""


class Lacking(CompileError, Unsupported):
    """The driver rejected source that needs what the device never claimed to have."""


class Unverified(HarnessError):
    """The case can go no further, and has proved nothing. Says what would verify it."""


class Skipped(HarnessError):
    """The case was left out on purpose."""

    def __init__(self, reason: str):
        super().__init__(reason)
        self.reason = reason


class CaseError(HarnessError):
    """The case asks for something that cannot be done. Says nothing about the GPU."""


class MemoryWrong(AssertionError):
    """An allocation did not hold what was written to it."""

    stage = Stage.ALLOCATION
