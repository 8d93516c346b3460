"""The one device of one API that a runner has loaded, and how to open it."""

from collections.abc import Iterable
from dataclasses import dataclass

from harness.results.cell import Stage
from harness.results.profile import Profile
from harness.runner.protocol import Record


class LoadFailed(Exception):
    """A driver is there but will not load: a failure at the load stage."""

    def __init__(self, message: str, call: str) -> None:
        super().__init__(message)
        self.message = message
        self.call = call


@dataclass(frozen=True)
class Driver:
    profile: Profile
    index: int
    """Its place among the devices that `load` listed."""
    timer_bits: int = 64
    """How many bits of a timestamp count. 0 where the device has no timer."""
    timer_period: float = 1.0
    """Nanoseconds for each tick."""
    stages: frozenset[Stage] = frozenset(Stage)
    """Those that it can give a verdict on."""

    @property
    def executes(self) -> bool:
        return Stage.EXECUTION in self.stages

    def open_fields(self, features: Iterable[str] = ()) -> Record:
        """The fields of `open` that enable these features, what they depend on, and no others.

        Equal sets give equal fields. Features that the device lacks are never enabled.
        """
        if not self.executes:
            return {"device": self.index, "ignore_resets": 1}
        return {"device": self.index}
