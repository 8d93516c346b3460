"""Running a script's commands on a device."""

from collections.abc import Iterable
from functools import cache

from harness.formats.amber import verify
from harness.formats.amber.build import build
from harness.formats.amber.memory import Memory
from harness.formats.amber.model import (
    IMAGES,
    Bind,
    Command,
    Compute,
    Copy,
    ExpectBuffers,
    ExpectPixels,
    ExpectValues,
    Item,
    Repeat,
    Run,
    Script,
    Write,
)
from harness.gpu.device import Gpu
from harness.gpu.errors import Skipped, Unverified
from harness.gpu.pipeline import Bound, Push
from harness.gpu.sampler import Sampler


def execute(script: Script, gpu: Gpu) -> None:
    """Stops at the first EXPECT that does not hold."""
    if not script.pipelines:
        raise Skipped(f"{script.start}: it has no compute pipeline, so nothing reaches the device")
    execution = _Execution(script, gpu)
    execution.perform(script.commands)
    if execution.ran and not execution.checked:
        raise Unverified(f"{script.start}: its shaders ran, but no EXPECT checks what they wrote")


class _Execution:
    def __init__(self, script: Script, gpu: Gpu) -> None:
        self.ran = False
        self.checked = False
        """Whether an EXPECT held a RUN's result against anything but itself."""
        self._gpu = gpu
        self._kernels = build(script, gpu)
        self._memory = {data: Memory(data, gpu) for data in script.buffers.values()}
        self._make_sampler = cache(gpu.sampler)

    def perform(self, commands: Iterable[Command]) -> None:
        memory = self._memory
        for command in commands:
            match command:
                case Repeat():
                    for turn in range(1, command.count + 1):
                        with self._gpu.step(f"round {turn} of {command.count}"):
                            self.perform(command.commands)
                case Run():
                    self._run(command)
                    self.ran = True
                case Copy():
                    if command.source.content.size != command.target.content.size:
                        raise command.place.error("a later COPY gives one of these another size.")
                    source = memory[command.source]
                    memory[command.target].replace(source.read(), source.origin)
                case Write():
                    content = memory[command.data].read().copy()
                    content[command.offset :][: command.content.size] = command.content
                    target = memory[command.data]
                    whole = command.content.size == content.size
                    target.replace(content, None if whole else target.origin)
                case _:
                    self._expect(command)

    def _expect(self, expect: ExpectValues | ExpectPixels | ExpectBuffers) -> None:
        content = self._memory[expect.data].read()
        origin, others = self._memory[expect.data].origin, None
        if isinstance(expect, ExpectValues):
            wrong = verify.check_values(expect, content)
        elif isinstance(expect, ExpectPixels):
            wrong = verify.check_pixels(expect, content)
        else:
            others = self._memory[expect.other].origin
            wrong = verify.check_buffers(expect, content, self._memory[expect.other].read())
        self.checked |= origin is not others
        if wrong and origin is None and others is None:
            raise expect.place.error(f"{expect.data.name} {wrong}, and no RUN has had it bound.")
        if wrong:
            raise AssertionError(f"{expect.place}: {expect.data.name} {wrong}")

    def _run(self, run: Run) -> None:
        pipeline = run.pipeline
        _check_uses(pipeline)
        kernel = self._kernels[pipeline]
        pushed = [Push(self._memory[pipeline.push].read().tobytes())] if pipeline.push else []
        bound = [
            self._bound(bind, item, (*at, element))
            for at, bind in pipeline.binds.items()
            for element, item in enumerate(bind.items)
        ]
        with self._gpu.step(str(run.place)):
            kernel.run(*bound, *pushed, groups=run.groups)

    def _bound(self, bind: Bind, item: Item, place: tuple[int, int, int]) -> Bound:
        sampler = self._sampler(bind, item)
        if item.data is None:
            assert sampler
            return Bound(sampler, *place)
        resource = self._memory[item.data].lend(bind)
        return Bound(resource, *place, item.offset, item.size, item.dynamic_offset, sampler)

    def _sampler(self, bind: Bind, item: Item) -> Sampler | None:
        if item.sampler is None:
            return None
        images = [item.data] if item.data else self._memory
        axes = max((len(data.extent) for data in images), default=1) or 1
        address, *others = dict.fromkeys(item.sampler.addresses[:axes])
        if others:
            raise bind.place.skip("a sampler whose ADDRESS_MODE differs between the image's axes")
        with self._gpu.step(str(bind.place)):
            return self._make_sampler(
                normalized=item.sampler.normalized, address=address, filter=item.sampler.filter
            )


def _check_uses(pipeline: Compute) -> None:
    as_image: dict[object, bool] = {}
    for bind in pipeline.binds.values():
        for data in filter(None, (item.data for item in bind.items)):
            if as_image.setdefault(data, bind.type in IMAGES) != (bind.type in IMAGES):
                raise bind.place.skip("one buffer as both an image and a buffer of a pipeline")
