"""A journal's calls, with their handles followed back to the shaders and memory that they mean."""

import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from harness.capture.journal import Entry, Journal, Launched, text
from harness.capture.model import ROBUSTNESS, Allocation, Numbers, Shader, image_allocation
from harness.devices.driver import DEVICE_LOCAL
from harness.devices.vulkan.registry import features_in
from harness.results.cell import Api, Stage
from harness.runner.protocol import Record

_LOAD = (
    "PlatformIDs",
    "CreateContext",
    "CommandQueue",
    "Instance",
    "PhysicalDevice",
    "CreateDevice",
)
_COMPILE = ("Program", "CreateKernel", "ShaderModule", "Layout", "CreateComputePipelines")
_MEMORY = ("CreateBuffer", "CreateImage", "SVM", "MemObject", "Memory")
_FREES = ("clReleaseMemObject", "clSVMFree", "vkFreeMemory")
_SUBGROUP_SIZE, _FLAGS_2 = 1000225001, 1000470005
# A module given in place, and a request for timings, change nothing that a replay leaves out.
_UNDERSTOOD = {_SUBGROUP_SIZE, ROBUSTNESS, _FLAGS_2, 16, 1000192000}
# No optimization, a dispatch base, and two kinds of statistics. Then those about caches.
_KEPT_FLAGS, _CACHE_FLAGS = 0xD1, 0x306
_WORD = 0xFFFFFFFF
_PIPELINE_COMPILE_REQUIRED = 1000297000
_LAUNCHES = ("NDRangeKernel", "EnqueueTask", "EnqueueCommandBuffer", "QueueSubmit")
_WAITS = ("Wait", "Finish", "FenceStatus", "EnqueueRead", "EnqueueMap", "EventInfo")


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
        return Api.OPENCL if self.call.startswith("cl") else Api.VULKAN

    @property
    def failed(self) -> bool:
        return self.made_nothing or (self.code is not None and self.code < 0)

    @property
    def succeeded(self) -> bool:
        return self.code == 0 and not self.made_nothing

    @property
    def launches(self) -> bool:
        return any(word in self.call for word in _LAUNCHES)

    @property
    def waits(self) -> bool:
        return any(word in self.call for word in _WAITS)


def steps_of(journal: Journal) -> list[Step]:
    processes: defaultdict[int, _Process] = defaultdict(_Process)
    found = (processes[entry.process].follow(entry) for entry in journal.entries)
    steps = [step for step in found if step]
    for step in steps:
        if step.code is None:
            step.exiting = journal.exits.get(step.thread[0])
    return steps


def _stage(name: str, launched: bool) -> Stage:
    groups = {Stage.LOAD: _LOAD, Stage.COMPILE: _COMPILE, Stage.ALLOCATION: _MEMORY}
    for stage, words in groups.items():
        if any(word in name for word in words):
            return stage
    # As in a case, transfers and waits before any kernel belong to allocation.
    launches = name in ("clEnqueueNDRangeKernel", "clEnqueueTask", "vkCmdBindPipeline")
    return Stage.EXECUTION if launched or launches else Stage.ALLOCATION


def _rows(numbers: Sequence[int], columns: int) -> Iterator[Numbers]:
    starts = range(0, len(numbers) - columns + 1, columns)
    return (tuple(n & _WORD for n in numbers[at : at + columns]) for at in starts)


def _chain(data: bytes) -> dict[int, bytes]:
    links, at = {}, 0
    while at + 8 <= len(data):
        stype, size = struct.unpack_from("<II", data, at)
        links[stype], at = data[at + 8 : at + 8 + size], at + 8 + size
    return links


@dataclass
class _Process:
    """A driver uses a freed handle again, so the latest object with a handle is the one meant."""

    objects: dict[tuple[object, ...], Any] = field(default_factory=dict)
    references: dict[object, int] = field(default_factory=dict)
    builds: dict[int, Step] = field(default_factory=dict)

    def follow(self, entry: Entry) -> Step | None:
        fields, result = entry.fields, entry.result
        if entry.name == "memory":
            self.objects["types", fields["physical"]] = fields["types"]
        elif entry.name == "log" and fields["program"] in self.builds:
            self.builds[fields["program"]].log = text(fields["text"])
        if not entry.name.startswith(("cl", "vk")):
            return None
        launched = Launched.of(fields["launched"])
        stage = _stage(entry.name, bool(launched.last))
        code = None if result is None else result["code"]
        thread = entry.process, entry.thread
        step = Step(entry.name, stage, thread, entry.time, code, entry.polling)
        made: list[int] = result.get("all", [result.get("made", 0)]) if result else []
        if "launched" in fields:
            self._running(step, launched)
        elif stage is Stage.ALLOCATION:
            self._memory(step, fields, made)
        elif step.api == Api.OPENCL:
            self._opencl(step, fields, made)
        else:
            self._vulkan(step, entry, made)
        if code == 0 and "Create" in step.call and "launched" not in fields and not all(made):
            step.made_nothing = True
        step.blamed = step.blamed or step.shaders
        return step

    def _running(self, step: Step, launched: Launched) -> None:
        step.null = 0 in launched.running
        if step.stage is Stage.EXECUTION:
            known = [self.objects.get((step.api, "kernel", each)) for each in launched.running]
            step.shaders = tuple(dict.fromkeys(filter(None, known)))
            step.unnamed = launched.unnamed or not all(known)
            step.kernels = frozenset(self._name_of(step.api, each) for each in launched.running)

    def _name_of(self, api: Api, kernel: int) -> str:
        shader = self.objects.get((api, "kernel", kernel))
        if shader and api == Api.VULKAN:
            return str(shader.digest)
        return self.objects.get(("name", kernel)) or f"{shader and shader.digest}:{kernel}"

    def _memory(self, step: Step, fields: Record, made: list[int]) -> None:
        device = fields.get("device")
        if "memory" in fields:
            key = step.thread[0], device, fields["memory"]
            if key in self.references and step.code == 0:
                self.references[key] += -1 if step.call in _FREES else 1
                if not self.references[key]:
                    del self.references[key]
                    step.key = key
            return
        if len(fields["image"]) == 7:
            step.allocation = image_allocation(tuple(fields["image"]))
        elif "size" in fields:
            types = self.objects.get(("types", self.objects.get(("physical", device))), [])
            known = 0 <= fields.get("type", -1) < len(types)
            host = known and not types[fields["type"]] & DEVICE_LOCAL
            step.allocation = Allocation(fields["size"] % (1 << 64), host)
        if step.allocation and any(made):
            step.key = step.thread[0], device, made[0]
            self.references[step.key] = 1

    def _opencl(self, step: Step, fields: Record, made: list[int]) -> None:
        programs = fields.get("parts") or [fields.get("program", 0)]
        known = [self.objects.get(("program", each)) for each in programs]
        step.shaders = tuple(filter(None, known))
        if step.call.startswith("clCreateProgram"):
            source = fields.get("source")
            shader = Shader(api=Api.OPENCL, code=source) if source else None
            self.objects |= {("program", each): shader for each in made if each}
            step.blamed = (shader,) if shader else ()
        elif step.call.startswith("clCreateKernel"):
            self.objects |= {(Api.OPENCL, "kernel", each): known[0] for each in made if each}
            name = text(fields["name"])
            self.objects |= {("name", each): name for each in made if each}
            step.kernels = frozenset(filter(None, [name]))
            step.blamed, step.shaders = step.shaders, ()
        elif step.call == "clLinkProgram":
            alone = known[0] if len(known) == 1 else None
            self.objects |= {("program", each): alone for each in made if each}
            step.blamed, step.shaders = step.shaders, ()
        elif "options" in fields and known[0]:
            omitted = ("the headers of clCompileProgram",) if fields.get("headers") else ()
            options = fields["options"].partition(b"\0")[0].decode(errors="surrogateescape")
            step.shaders = (replace(known[0], options=options, omitted=omitted),)
            self.objects["program", programs[0]] = step.shaders[0]
            self.builds[programs[0]] = step
            if step.call == "clCompileProgram":
                step.unreplayable = "compiled in parts, to be linked"
        elif "options" in fields:
            step.unreplayable = "loaded as a driver's binary, as from a cache"

    def _vulkan(self, step: Step, entry: Entry, made: list[int]) -> None:
        fields, objects = entry.fields, self.objects
        device, own = fields.get("device"), made[0] if made else 0
        if step.call == "vkCreateDevice":
            links = [(0, fields["features"]), *_chain(fields["chain"]).items()]
            names = set(text(fields["extensions"]).split()).union(*(features_in(*n) for n in links))
            objects["features", own] = tuple(sorted(names))
            objects["physical", own] = fields["physical"]
        elif step.call == "vkCreateShaderModule":
            objects[device, "module", own] = fields["spirv"] if own else None
            if step.code != 0:
                features = objects.get(("features", device), ())
                step.shaders = (Shader(api=Api.VULKAN, code=fields["spirv"], features=features),)
        elif step.call == "vkCreateDescriptorSetLayout":
            objects[device, "set", own] = fields
        elif step.call == "vkCreatePipelineLayout":
            sets = [objects.get((device, "set", each)) for each in fields["sets"]]
            objects[device, "layout", own] = (sets, tuple(_rows(fields["ranges"], 3)))
        elif step.call == "vkCreateComputePipelines":
            shaders = [self._pipeline(device, part) for part in entry.parts]
            step.shaders = tuple(filter(None, shaders))
            pairs = list(zip(shaders, made, strict=False))
            objects |= {(Api.VULKAN, "kernel", each): shader for shader, each in pairs if each}
            step.blamed = tuple(shader for shader, each in pairs if shader and not each)
            # Some Adreno drivers refuse a pipeline with VK_INCOMPLETE, which is no error code.
            step.made_nothing = (step.code or 0) > 0 and step.code != _PIPELINE_COMPILE_REQUIRED

    def _pipeline(self, device: object, part: Record) -> Shader | None:
        code = part.get("spirv") or self.objects.get((device, "module", part["module"]))
        if not code:
            return None
        sets, ranges = self.objects.get((device, "layout", part["layout"]), (None, ()))
        rows = [
            (number, *row)
            for number, described in enumerate(sets or ())
            for row in _rows(described["bindings"] if described else [], 5)
        ]
        links = _chain(part["chain"]) | _chain(part["stage_chain"])
        flags = int.from_bytes(links[_FLAGS_2], "little") if _FLAGS_2 in links else part["flags"]
        of_sets = {stype for each in sets or () if each for stype in _chain(each["chain"])}
        unknown = sorted((links.keys() | of_sets) - _UNDERSTOOD)
        omitted = [f"the structure with sType {stype}" for stype in unknown]
        if others := flags & ~(_KEPT_FLAGS | _CACHE_FLAGS):
            omitted.append(f"the pipeline flags {others:#x}")
        omitted += sorted(
            {f"the set layout flags {s['flags']:#x}" for s in sets or () if s and s["flags"]}
        )
        omitted += ["immutable samplers"] * any(row[-1] for row in rows)
        data, robustness = part["data"], links.get(ROBUSTNESS, b"")
        values = {n: data[at : at + size] for n, at, size in _rows(part.get("constants", []), 3)}
        return Shader(
            api=Api.VULKAN,
            code=code,
            entry=text(part["entry"]),
            sets=len(sets or ()),
            bindings=None if sets is None else tuple(sorted(row[:-1] for row in rows)),
            push_ranges=ranges,
            constants=tuple(sorted(pair for pair in values.items() if 0 < len(pair[1]) <= 8)),
            flags=flags & _KEPT_FLAGS,
            stage_flags=part["stage_flags"] & _WORD,
            subgroup_size=int.from_bytes(links.get(_SUBGROUP_SIZE, b"")[:4], "little"),
            robustness=struct.unpack("<4I", robustness) if len(robustness) == 16 else (),
            features=self.objects.get(("features", device), ()),
            omitted=tuple(omitted),
        )
