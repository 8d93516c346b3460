"""What a program's captured Vulkan calls mean."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from harness.apis.vulkan import names
from harness.apis.vulkan.driver import DEVICE_LOCAL
from harness.apis.vulkan.launches.arguments import with_arguments
from harness.apis.vulkan.registry import features_in
from harness.capture.journal import Entry, text
from harness.capture.launches.model import Launch
from harness.capture.model import Allocation, Numbers, Shader
from harness.capture.steps import Decoder, Step
from harness.results.cell import Api, Stage
from harness.runner.protocol import Record

ROBUSTNESS = 1000068000
"""The sType of VkPipelineRobustnessCreateInfo."""

_SUBGROUP_SIZE, _FLAGS_2 = 1000225001, 1000470005
# A module given in place, and a request for timings, change nothing that a replay leaves out.
_UNDERSTOOD = {_SUBGROUP_SIZE, ROBUSTNESS, _FLAGS_2, 16, 1000192000}
# No optimization, a dispatch base, and two kinds of statistics. Then those about caches.
_KEPT_FLAGS, _CACHE_FLAGS = 0xD1, 0x306
_WORD = 0xFFFFFFFF
_PIPELINE_COMPILE_REQUIRED = 1000297000


class VulkanDecoder(Decoder):
    prefixes = ("vk",)
    stages: ClassVar[Mapping[Stage, tuple[str, ...]]] = {
        Stage.LOAD: ("Instance", "PhysicalDevice", "CreateDevice"),
        Stage.COMPILE: ("ShaderModule", "Layout", "CreateComputePipelines"),
        Stage.ALLOCATION: ("CreateBuffer", "CreateImage", "Memory"),
        Stage.EXECUTION: ("CmdBindPipeline", "CmdDispatch"),
    }
    launches = ("QueueSubmit",)
    waits = ("Wait", "FenceStatus")
    frees = ("vkFreeMemory",)

    def remark(self, entry: Entry) -> None:
        if entry.name == "memory":
            self.objects["types", entry.fields["physical"]] = entry.fields["types"]
        elif entry.name == "label":
            self._label(entry.fields, names.of_label(text(entry.fields["name"])))

    def _label(self, fields: Record, label: str) -> None:
        """A pipeline gets its label after it is made, so the step that made it is mended."""
        if label and "module" in fields:
            self.objects[fields["device"], "label", fields["module"]] = label
        elif label and self.objects.get(("step", fields["kernel"])):
            step = self.objects["step", fields["kernel"]]
            old = self.objects["kernel", fields["kernel"]]
            new = self.objects["kernel", fields["kernel"]] = replace(old, label=label)
            step.shaders = tuple(new if each is old else each for each in step.shaders)

    def launch(self, entry: Entry, launch: Launch) -> Launch:
        return with_arguments(entry, launch)

    def allocation(self, fields: Record) -> Allocation | None:
        if "size" not in fields:
            return None
        physical = self.objects.get(("physical", fields.get("device")))
        types = self.objects.get(("types", physical), [])
        known = 0 <= fields.get("type", -1) < len(types)
        host = known and not types[fields["type"]] & DEVICE_LOCAL
        return Allocation(fields["size"] % (1 << 64), host)

    def decode(self, step: Step, entry: Entry, made: list[int]) -> None:
        fields, objects = entry.fields, self.objects
        device = fields.get("device")
        own = made[0] if made else 0
        if step.call == "vkCreateDevice":
            links = [(0, fields["features"]), *_chain(fields["chain"]).items()]
            enabled = set(text(fields["extensions"]).split()).union(
                *(features_in(*n) for n in links)
            )
            objects["features", own] = tuple(sorted(enabled))
            objects["physical", own] = fields["physical"]
        elif step.call == "vkCreateShaderModule":
            objects[device, "module", own] = fields["spirv"] if own else None
            label = objects[device, "label", own] = _label_of(fields)
            if step.code != 0:
                code, features = fields["spirv"], objects.get(("features", device), ())
                step.shaders = (Shader(api=Api.VULKAN, code=code, features=features, label=label),)
        elif step.call == "vkCreateDescriptorSetLayout":
            objects[device, "set", own] = fields
        elif step.call == "vkCreatePipelineLayout":
            sets = [objects.get((device, "set", each)) for each in fields["sets"]]
            objects[device, "layout", own] = (sets, tuple(_rows(fields["ranges"], 3)))
        elif step.call == "vkCreateComputePipelines":
            shaders = [self._pipeline(device, part) for part in entry.parts]
            step.shaders = tuple(filter(None, shaders))
            pairs = list(zip(shaders, made, strict=False))
            objects |= {("kernel", each): shader for shader, each in pairs if each}
            objects |= {("step", each): step if shader else None for shader, each in pairs if each}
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
        flags = part["flags"]
        if _FLAGS_2 in links:
            # This structure replaces the flags of the create info.
            flags = int.from_bytes(links[_FLAGS_2], "little")
        of_sets = {stype for each in sets or () if each for stype in _chain(each["chain"])}
        unknown = sorted((links.keys() | of_sets) - _UNDERSTOOD)
        omitted = [f"the structure with sType {stype}" for stype in unknown]
        others = flags & ~(_KEPT_FLAGS | _CACHE_FLAGS)
        if others:
            omitted.append(f"the pipeline flags {others:#x}")
        omitted += sorted(
            {f"the set layout flags {s['flags']:#x}" for s in sets or () if s and s["flags"]}
        )
        omitted += ["immutable samplers"] * any(row[-1] for row in rows)
        data, robustness = part["data"], links.get(ROBUSTNESS, b"")
        values = {n: data[at : at + size] for n, at, size in _rows(part.get("constants", []), 3)}
        label = self.objects.get((device, "label", part["module"])) or _label_of(part)
        return Shader(
            api=Api.VULKAN,
            code=code,
            label="" if names.of_label(text(part["entry"])) else label,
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


def _label_of(module: Record) -> str:
    return names.of_symbol(text(module["symbol"])) or names.in_spirv(module["spirv"])


def _rows(numbers: Sequence[int], columns: int) -> Iterator[Numbers]:
    starts = range(0, len(numbers) - columns + 1, columns)
    return (tuple(n & _WORD for n in numbers[at : at + columns]) for at in starts)


def _chain(data: bytes) -> dict[int, bytes]:
    links, at = {}, 0
    while at + 8 <= len(data):
        stype, size = struct.unpack_from("<II", data, at)
        links[stype], at = data[at + 8 : at + 8 + size], at + 8 + size
    return links
