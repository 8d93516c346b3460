"""Amber's older format, in which many of the Vulkan CTS's .amber files are written."""

import re
from pathlib import Path

import numpy as np

from harness.formats.amber.commands import parse_groups, parse_tolerances
from harness.formats.amber.features import add_feature
from harness.formats.amber.layout import Layout, layout_of
from harness.formats.amber.model import (
    Bind,
    Compute,
    Data,
    ExpectValues,
    Item,
    Run,
    Script,
    Shader,
    Tolerance,
    Write,
)
from harness.formats.amber.pipelines import from_hex
from harness.formats.amber.words import Reader, Statement
from harness.formats.files import Place
from harness.gpu.pipeline import Descriptor
from harness.gpu.source import Language, Source, encode
from harness.yamlfile import quoted

_SHADERS = {
    "compute shader": Language.GLSL,
    "compute shader spirv": Language.ASSEMBLY,
    "compute shader spirv hex": Language.SPIRV,
}
_SECTION = re.compile(r"^[ \t]*\[([a-z ]+)\][ \t]*(?:#.*)?$", re.MULTILINE)
_MISSPELT = re.compile(r"^[ \t]*\[[ \t]*(?:test|require|compute)\b", re.MULTILINE | re.IGNORECASE)
_GRAPHICS = re.compile(r"(vertex|fragment|geometry|tessellation) [a-z ]+|indices")
_DRAWING = ("draw", "clear", "patch", "relative", "vertex", "fragment", "geometry", "tessellation")
_COMPARATORS = {"==": "EQ", "~=": "EQ", "!=": "NE", "<": "LT", "<=": "LE", ">": "GT", ">=": "GE"}
_SCALARS = {"int": "int32", "uint": "uint32", "float": "float", "double": "double"}
_PREFIXES = {"": "float", "d": "double", "i": "int32", "u": "uint32", "f16": "float16"}
_PREFIXES |= {
    f"{short}{bits}": f"{kind}{bits}"
    for short, kind in (("i", "int"), ("u", "uint"))
    for bits in (8, 16, 64)
}


def parse_vkscript(path: Path, text: str) -> Script:
    script = Script(Place(path, 1))
    test = _Test(script)
    before, *parts = _SECTION.split(text)
    for stray in Reader(path, before):
        raise stray.place.error(f"expected a section such as [test], not {quoted(stray.peek())}.")
    line = before.count("\n") + 1
    for name, body in zip(parts[::2], parts[1::2], strict=True):
        place, lines = Place(path, line), Reader(path, body, line)
        if name in _SHADERS:
            if test.pipeline.shader:
                raise place.error("only the last compute shader would run. Keep one.")
            data = encode(body.removeprefix("\n"))
            if name.endswith("hex"):
                data = from_hex(data, place)
            source = Source("shader", _SHADERS[name], data)
            test.pipeline.shader = Shader(place, "compute", source, Place(path, line + 1))
            test.pipeline.place = place
        elif name == "require":
            for statement in lines:
                _require(statement, script)
        elif name == "test":
            for statement in lines:
                test.read(statement)
                statement.place.check_count(len(script.commands))
        elif _GRAPHICS.fullmatch(name):
            raise place.skip(f"[{name}]")
        elif name != "comment":
            raise place.error(f"there is no section [{name}].")
        else:
            for hidden in _MISSPELT.finditer(body):
                at = Place(path, line + body.count("\n", 0, hidden.start()))
                raise at.error(
                    "this would be part of [comment]. A section's name stands as in [test]."
                )
        line += body.count("\n")
    return test.finished()


def _require(line: Statement, script: Script) -> None:
    name = line.word("a name")
    if name in ("framebuffer", "depthstencil", "fbsize"):
        raise line.place.skip(name)
    if name == "fence_timeout":
        line.integer(name)
    else:
        add_feature(name, line.place, script)


def _layout(line: Statement, std140: bool = False) -> Layout:
    """GLSL's name for a type."""
    name = line.word("a type")
    shape = re.fullmatch(r"(\w*)(?:vec([234])|mat([234])(?:x([234]))?)", name)
    if shape and shape[1] in _PREFIXES:
        if shape[2]:
            form = f"vec{shape[2]}"
        else:
            form = f"mat{shape[3]}x{shape[4] or shape[3]}"
        name = f"{form}<{_PREFIXES[shape[1]]}>"
    return layout_of(_SCALARS.get(name, name.removesuffix("_t")), line.place, std140)


def _binding(line: Statement) -> tuple[int, int]:
    word = line.word("a binding")
    match = re.fullmatch(r"(?:([0-9]{1,9}):)?([0-9]{1,9})", word)
    if not match:
        raise line.place.error(f"expected a binding such as 1 or 0:1, not {quoted(word)}.")
    return int(match[1] or 0), int(match[2])


class _Test:
    """The [test] section. Its buffers are made by being named, and grow to hold what is written."""

    def __init__(self, script: Script) -> None:
        self.pipeline = Compute("compute", script.start)
        self._script = script
        self._tolerances: tuple[Tolerance, ...] = ()
        self._sizes: dict[Data, int] = {}

    def finished(self) -> Script:
        for data, size in self._sizes.items():
            data.content = np.zeros(size, np.uint8)
        if self.pipeline.shader:
            self._script.pipelines["compute"] = self.pipeline
        else:
            for command in self._script.commands:
                if isinstance(command, Run):
                    raise command.place.error("there is no [compute shader] to run.")
        return self._script

    def read(self, line: Statement) -> None:
        match line.one_of("ssbo", "uniform", "compute", "probe", "tolerance", skipping=_DRAWING):
            case "ssbo":
                data = self._buffer(line, Descriptor.STORAGE_BUFFER)
                if line.accept("subdata"):
                    self._write(line, data, _layout(line))
                else:
                    self._grow(data, line.integer("a size"), line.place)
            case "uniform" if line.accept("ubo"):
                self._write(
                    line, self._buffer(line, Descriptor.UNIFORM_BUFFER), _layout(line, True)
                )
            case "uniform":
                self.pipeline.push = self.pipeline.push or self._new("push constants", line)
                self._write(line, self.pipeline.push, _layout(line))
            case "compute" if line.accept("entrypoint"):
                name = line.word("an entry point's name")
                ran = any(isinstance(each, Run) for each in self._script.commands)
                if ran and name != self.pipeline.entry:
                    raise line.place.skip("a change of entry point after a run")
                self.pipeline.entry = name
            case "compute":
                self._script.commands.append(Run(line.place, self.pipeline, parse_groups(line)))
            case "probe":
                self._probe(line)
            case _:
                self._tolerances = parse_tolerances(line)

    def _new(self, name: str, line: Statement) -> Data:
        data = Data(name, layout_of("uint8", line.place), np.zeros(0, np.uint8))
        self._script.buffers[name] = data
        return data

    def _buffer(self, line: Statement, kind: Descriptor) -> Data:
        place = _binding(line)
        name = "{}:{}".format(*place)
        if place not in self.pipeline.binds:
            self.pipeline.binds[place] = Bind(line.place, kind, (Item(self._new(name, line)),))
        return self._script.buffers[name]

    def _grow(self, data: Data, size: int, place: Place) -> None:
        place.check_size(size)
        self._script.reserve(max(size - self._sizes.get(data, 0), 0), place)
        self._sizes[data] = max(size, self._sizes.get(data, 0))

    def _write(self, line: Statement, data: Data, layout: Layout) -> None:
        offset = line.integer("an offset")
        content = layout.pack(line.numbers(), line.place)
        self._grow(data, offset + content.size, line.place)
        self._script.commands.append(Write(line.place, data, offset, content))

    def _probe(self, line: Statement) -> None:
        line.one_of("ssbo", skipping=["rect", "all", "rgb", "rgba"])
        layout, name = _layout(line), "{}:{}".format(*_binding(line))
        if name not in self._script.buffers:
            raise line.place.error(f"there is no buffer at {name}.")
        offset, sign = line.integer("an offset"), line.one_of(*_COMPARATORS)
        data, values = self._script.buffers[name], tuple(line.numbers())
        tolerances = self._tolerances if sign == "~=" else ()
        self._script.commands.append(
            ExpectValues(line.place, data, layout, offset, _COMPARATORS[sign], values, tolerances)
        )
