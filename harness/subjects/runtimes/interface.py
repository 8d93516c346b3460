"""What a runtime supplies so that models can be checked on it.

A runtime starts a program that follows program.md, and reads from its log where the operators
ran. Inputs, comparison, the search for an operator and the verdict are the same for all.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from harness.models.graph import Model, Precision, Tensors
from harness.results.cell import Api, Measurement, Stage
from harness.subjects.version import Version
from harness.subjects.workload import Workload

if TYPE_CHECKING:
    from harness.models.values import Limits
    from harness.subjects.job import Job

CpuError = Callable[[Tensors], float | None]
"""Runs the CPU on other inputs, and says how far its outputs move. None if that is not known."""


@dataclass(frozen=True)
class Start:
    """How to start the program. The arguments of program.md are added to `argv`."""

    argv: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, Path] = field(default_factory=dict)
    """Files and folders of this machine, by the name that each gets in the program's folder."""


@dataclass(frozen=True)
class Placement:
    """Where a run with `--placement` put the model, by the runtime's own words."""

    proof: str | None = None
    """The evidence that the GPU took the model, or the part of it that `on_gpu` counts."""
    gpu: str | None = None
    """The runtime's name for the device that it took."""
    on_gpu: int | None = None
    total: int | None = None
    """Operators, or layers, as the runtime counts them."""
    cpu_ops: tuple[str, ...] = ()
    """The types of the operators left to the CPU, but for those kept there by design."""
    fallback: str | None = None
    """Why the GPU took none of the model, or left some of it that `cpu_ops` cannot name."""
    stage: Stage | None = None
    """Of the fallback, or of a failure where the program's own last stage would mislead."""
    measurements: tuple[Measurement, ...] = ()
    """Beyond those of program.md. They are taken from the timed run."""


class Runtime(ABC):
    name: str
    """The subject's name, and the `framework` of a workload."""
    suffixes: tuple[str, ...]
    """Of the models that it runs."""
    packages: tuple[str, ...] = ()
    """The names under which it is installed, by which `--runtime` recognises it."""
    android_wheels = False
    """Whether its makers publish those packages for Android too."""
    conda_package: str | None = None
    default: str | None = None
    """A tested release, written as for `--runtime`."""
    how_to_get: str = ""
    """The steps to take where there is no default, or where it cannot be installed."""
    precisions: tuple[Precision, ...] = (Precision.FP16, Precision.FP32)
    """Each is run and compared. The first is what an app gets, and is the one timed."""
    runs = 10
    """How many inferences are timed."""
    clears_state = False
    """Whether its program starts each inference afresh, whatever the model."""

    @abstractmethod
    def apis(self, version: Version) -> tuple[Api, ...]:
        """The default first. Empty for a version that only the framework's preset can run."""

    def takes(self, case: Workload) -> bool:
        """False for a workload that is written for the framework's preset."""
        return True

    def default_apis(self, version: Version) -> tuple[Api, ...]:
        """Those that a model gets a cell for where none is named."""
        return self.apis(version)[:1]

    def left_out(self, version: Version, api: Api | None, abi: str) -> str | None:
        """Why a device with that runner ABI is skipped, where the runtime has its own reason."""
        return None

    @abstractmethod
    def start(self, job: "Job") -> Start:
        """Raises InputError or RackError where the version cannot run on the job's device."""

    @abstractmethod
    def placement(self, log: str, model: Model, api: Api | None) -> Placement: ...

    def comparable(self, outputs: Tensors) -> Tensors:
        """Takes out what means nothing, such as an offset that all logits share."""
        return outputs

    def limits(self, model: Model, inputs: Tensors, on_cpu: CpuError) -> "Limits | None":
        """For a runtime whose healthy error is not that of its precision."""
        return None
