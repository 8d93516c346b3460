"""The doctor's whole round, and its findings as text."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.devices.describe import AT_ONCE
from harness.devices.entry import Entry
from harness.doctor.bundle import write_bundle
from harness.doctor.checkup import check_device
from harness.doctor.finding import Finding
from harness.doctor.host import check_host
from harness.errors import InputError
from harness.report.text import one_line, wrap
from harness.waits import progress

_INDENT = 26


def make_rounds(
    entries: Sequence[Entry], bundle: Path | None, show: Callable[[list[Finding]], None]
) -> list[Finding]:
    """`show` gets the findings of this machine, then of each device, as they come."""
    if bundle and (bundle.is_dir() or not bundle.parent.is_dir()):
        raise InputError("cannot be written. Name a file in a folder that exists.", bundle)
    host = list(check_host(entries))
    show(host)
    checkups = []
    with progress("checking each device"), ThreadPoolExecutor(AT_ONCE) as pool:
        for checkup in pool.map(lambda entry: check_device(entry, bundle is not None), entries):
            show(checkup.findings)
            checkups.append(checkup)
    if bundle:
        write_bundle(bundle, entries, host, checkups)
    return [*host, *(finding for checkup in checkups for finding in checkup.findings)]


def findings_text(findings: Sequence[Finding], width: int) -> str:
    """Those of one device."""
    lines = [one_line(findings[0].device or "this machine")]
    for finding in findings:
        first, *rest = wrap(finding.message, max(width, 70), _INDENT, most=12) or [""]
        lines += [f"  {finding.status:<9}{finding.check:<15}{first.lstrip()}", *rest]
    return "\n".join(lines)
