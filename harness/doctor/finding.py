"""One thing that the doctor looked at."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from harness.errors import HarnessError, RackError


class Status(StrEnum):
    OK = "ok"
    NOTICE = "notice"
    FAILED = "failed"
    """A driver or a runner gave a bad answer."""
    TROUBLE = "trouble"
    """Something is missing, or did not answer."""


@dataclass(frozen=True)
class Finding:
    device: str | None
    """None for the machine that runs the cases."""
    check: str
    status: Status
    message: str
    """With the fix, where something is amiss."""
    log: str = ""


def exit_code(findings: Iterable[Finding]) -> int:
    statuses = {finding.status for finding in findings}
    if Status.FAILED in statuses:
        return HarnessError.exit_code
    if Status.TROUBLE in statuses:
        return RackError.exit_code
    return 0
