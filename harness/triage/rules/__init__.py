"""The rules, as rows of data. Where two match at the same place, the earlier row counts."""

from harness.triage.rules import (
    allocation,
    compiling,
    context,
    endings,
    execution,
    frameworks,
    hints,
    litert,
    loading,
)
from harness.triage.rules.harmless import HARMLESS

RULES = (
    *litert.RULES,
    *frameworks.RULES,
    *loading.RULES,
    *compiling.RULES,
    *allocation.RULES,
    *execution.RULES,
    *endings.RULES,
    *hints.RULES,
    *context.RULES,
)

__all__ = ["HARMLESS", "RULES"]
