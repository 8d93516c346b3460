"""The file in which an app leaves its result, and its comparison with a reference."""

from pathlib import Path

from harness.errors import InputError
from harness.results.cell import Outcome
from harness.subjects import outputs, shell
from harness.subjects.evidence import Comparison
from harness.subjects.job import Job

_TOLERANCE = 0.02
"""As for a preset: an app's GPU computes in half precision."""


class AppOutput:
    def __init__(self, job: Job, package: str) -> None:
        self._job = job
        # getExternalFilesDir(null). A release build may write there with no permission, and the
        # shell may read there.
        self.path = f"/sdcard/Android/data/{package}/files/harness-output"

    def remove(self) -> None:
        """An earlier run's file must not pass for this one's."""
        script = 'rm -f "$1"; [ ! -e "$1" ]'
        shell.run(self._job.transport, f"remove {self.path}", script, self.path)

    def compare(self, reference: Path) -> Comparison:
        written = shell.read_output(self._job.transport, self.path, outputs.MAX_BYTES)
        if written is None:
            return Comparison(Outcome.WRONG, f"the app wrote no output to {self.path}")
        tolerance = self._job.case.tolerances.get("*")
        rule = outputs.Rule(tolerance if isinstance(tolerance, float) else _TOLERANCE)
        try:
            found = outputs.difference(written, reference.read_bytes(), rule)
        except outputs.NotComparable as reason:
            raise InputError(f"cannot be a reference: {reason}.", reference) from None
        if found:
            return Comparison(Outcome.WRONG, f"against {reference.name}, {found}")
        return Comparison(Outcome.PASS, f"Outputs match {reference.name}")
