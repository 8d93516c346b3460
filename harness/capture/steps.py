"""A journal's calls, with their handles followed back to the shaders and memory that they mean."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

from harness.capture.journal import Entry, Journal, Launched, text
from harness.capture.launches.decode import launch_in
from harness.capture.launches.model import Launch
from harness.capture.model import Allocation, Shader
from harness.results.cell import Api, Stage
from harness.runner.protocol import Record


@dataclass(eq=False)
class Step:
    """One driver call."""

    call: str
    stage: Stage
    thread: tuple[int, int]
    time: float
    code: int | None
    """None if it never returned."""
    polling: bool = False
    shaders: tuple[Shader, ...] = ()
    """Those that it builds or, for any other stage, those that may have been running."""
    blamed: tuple[Shader, ...] = ()
    """Those of them that its failure may be about."""
    unnamed: bool = False
    """Whether it may be about others too, which are not known."""
    null: bool = False
    """Whether it was given a null kernel or pipeline."""
    made_nothing: bool = False
    """Whether it failed with no error code: it gave a null handle, or VK_INCOMPLETE."""
    kernels: frozenset[str] = frozenset()
    """The kernels that it creates, launches or waits for: by name, or else by shader and handle."""
    exiting: int | None = None
    """For a call that never returned, the thread of its process that called exit()."""
    allocation: Allocation | None = None
    key: object = None
    """Of the memory that it made or, with no `allocation`, gave up."""
    log: str = ""
    unreplayable: str = ""

    @property
    def api(self) -> Api:
        api = api_of(self.call)
        assert api
        return api

    @property
    def failed(self) -> bool:
        return self.made_nothing or (self.code or 0) * self.api.backend.decoder.error_sign > 0

    @property
    def lost_the_gpu(self) -> bool:
        return self.code in self.api.backend.device_lost

    @property
    def succeeded(self) -> bool:
        return self.code == 0 and not self.made_nothing

    @property
    def launches(self) -> bool:
        return any(word in self.call for word in self.api.backend.decoder.launches)

    @property
    def waits(self) -> bool:
        return any(word in self.call for word in self.api.backend.decoder.waits)


@cache
def api_of(call: str) -> Api | None:
    """None for a remark."""
    return next((api for api in Api if call.startswith(api.backend.decoder.prefixes)), None)


def steps_of(journal: Journal) -> list[Step]:
    return follow(journal)[0]


def follow(journal: Journal) -> tuple[list[Step], list[Launch]]:
    """The calls, and the launches that were recorded with their data."""
    decoders: dict[tuple[int, Api], Decoder] = {}
    steps, launches = [], []
    for entry in journal.entries:
        for api in Api:
            if (entry.process, api) not in decoders:
                decoders[entry.process, api] = api.backend.decoder()
        if owner := api_of(entry.name):
            steps.append(decoders[entry.process, owner].follow(entry))
        elif entry.name == "launch":
            decoder = decoders[entry.process, Api(text(entry.fields["api"]))]
            shader = decoder.objects.get(("kernel", entry.fields["kernel"]))
            launches.append(decoder.launch(entry, launch_in(entry, shader)))
        else:
            for api in Api:
                decoders[entry.process, api].remark(entry)
    for step in steps:
        if step.code is None:
            step.exiting = journal.exits.get(step.thread[0])
    return steps, launches


class Decoder:
    """Follows one API's calls in one process. An API whose calls are captured has a subclass.

    A driver uses a freed handle again, so the latest object with a handle is the one meant.
    """

    prefixes: tuple[str, ...] = ()
    """How the names of the API's calls begin."""
    stages: ClassVar[Mapping[Stage, tuple[str, ...]]] = {}
    """Words in the names of each stage's calls. The first stage that fits counts."""
    launches: tuple[str, ...] = ()
    """Words in the names of the calls that start work."""
    waits: tuple[str, ...] = ()
    frees: tuple[str, ...] = ()
    error_sign: int = -1
    """That of the API's error codes. In the journal every error is negative."""
    following_codes: tuple[int, ...] = ()
    """Errors that an earlier failure leaves behind, and that are no cause themselves."""
    idle_codes: tuple[int, ...] = ()
    """Errors of a wait for nothing, which loses no work."""

    def __init__(self) -> None:
        self.objects: dict[tuple[object, ...], Any] = {}
        """What each handle means. Under ("kernel", handle) is the shader that it runs."""
        self._references: dict[object, int] = {}

    def remark(self, entry: Entry) -> None:
        """Is given every entry of the process that is no call."""

    def decode(self, step: Step, entry: Entry, made: list[int]) -> None:
        """Fills in the step of a call that loads or compiles. `made` are the handles it gave."""

    def launch(self, entry: Entry, launch: Launch) -> Launch:
        """Adds the kernel's name and the arguments, from the API's own fields of the remark."""
        return launch

    def allocation(self, fields: Record) -> Allocation | None:
        return Allocation(fields["size"] % (1 << 64)) if "size" in fields else None

    def kernel_name(self, kernel: int) -> str:
        """The same for two handles that run the same kernel."""
        shader = self.objects.get(("kernel", kernel))
        return str(shader.digest if shader else kernel)

    def follow(self, entry: Entry) -> Step:
        fields, result = entry.fields, entry.result
        launched = Launched.of(fields["launched"])
        stage = self._stage(entry.name, bool(launched.last))
        code = None if result is None else -self.error_sign * result["code"]
        thread = entry.process, entry.thread
        step = Step(entry.name, stage, thread, entry.time, code, entry.polling)
        made: list[int] = result.get("all", [result.get("made", 0)]) if result else []
        if "launched" in fields:
            self._running(step, launched)
        elif stage is Stage.ALLOCATION:
            self._memory(step, fields, made)
        else:
            self.decode(step, entry, made)
        if code == 0 and "Create" in step.call and "launched" not in fields and not all(made):
            step.made_nothing = True
        step.blamed = step.blamed or step.shaders
        return step

    def _stage(self, call: str, launched: bool) -> Stage:
        for stage, words in self.stages.items():
            if any(word in call for word in words):
                return stage
        # As in a case, transfers and waits before any kernel belong to allocation.
        return Stage.EXECUTION if launched else Stage.ALLOCATION

    def _running(self, step: Step, launched: Launched) -> None:
        step.null = 0 in launched.running
        if step.stage is Stage.EXECUTION:
            known = [self.objects.get(("kernel", each)) for each in launched.running]
            step.shaders = tuple(dict.fromkeys(filter(None, known)))
            step.unnamed = launched.unnamed or not all(known)
            step.kernels = frozenset(map(self.kernel_name, launched.running))

    def _memory(self, step: Step, fields: Record, made: list[int]) -> None:
        device = fields.get("device")
        if "memory" in fields:
            key = step.thread[0], device, fields["memory"]
            if key in self._references and step.code == 0:
                self._references[key] += -1 if step.call in self.frees else 1
                if not self._references[key]:
                    del self._references[key]
                    step.key = key
            return
        step.allocation = self.allocation(fields)
        if step.allocation and any(made):
            step.key = step.thread[0], device, made[0]
            self._references[step.key] = 1
