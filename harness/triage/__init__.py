"""What failed, at which stage and what to try, read from a program's log. Pure."""

from harness.triage.scan import triage, triage_text
from harness.triage.verdict import Finding

__all__ = ["Finding", "triage", "triage_text"]
