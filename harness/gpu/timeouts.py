"""How long a driver may stay silent before it counts as hung."""

from dataclasses import dataclass
from typing import Self

from harness.results.cell import Stage


@dataclass(frozen=True)
class Timeouts:
    """Seconds for each request to the runner. A slow case that keeps answering is not a hang."""

    load: float = 60.0
    compile: float = 120.0
    allocation: float = 60.0
    execution: float = 60.0

    @classmethod
    def of(cls, case_timeout: float | None) -> Self:
        """The defaults, or one deadline for every stage."""
        if case_timeout is None:
            return cls()
        return cls(case_timeout, case_timeout, case_timeout, case_timeout)

    @property
    def whole_case(self) -> float:
        """Seconds for a case from start to end, which leave room for several slow calls."""
        return max(5 * self.compile, 10.0)

    def at(self, stage: Stage) -> float:
        return float(getattr(self, stage.value))
