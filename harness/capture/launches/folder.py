"""The launches of a captured folder. docs/contributing/capture-format.md has the format."""

import shutil
import tempfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from harness.capture.folder import DATA, LAUNCHES, write_capture
from harness.capture.launches.data import Writer
from harness.capture.launches.decode import is_whole
from harness.capture.launches.model import ZEROS, Launch, Launches, Memory
from harness.capture.model import Capture, Shader
from harness.errors import InputError
from harness.gpu.arrays import Array
from harness.results.cell import Api

FORMAT = 1
MAX_MEMORY = 64 << 30

_Count = Annotated[int, msgspec.Meta(ge=0)]
_Axes = Annotated[tuple[_Count, ...], msgspec.Meta(max_length=3)]
_Line = TypeVar("_Line")


class _Head(msgspec.Struct):
    format: int
    total: _Count = 0
    source: str = ""
    crc32: int | None = None


class _Row(msgspec.Struct, omit_defaults=True):
    name: Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z0-9_][A-Za-z0-9_.-]{0,239}\Z")]
    api: str
    shader: str = ""
    kernel: str = ""
    number: _Count = 0
    grid: _Axes = ()
    local: _Axes = ()
    unrecorded: str = ""
    confirmed: bool = False
    source: str = ""
    unchecked: bool = False
    arguments: dict[str, Any] = {}
    memories: tuple[Memory, ...] = ()


def write_launches(launches: Launches, capture: Capture, folder: Path) -> None:
    """Moves their data file there. `write_capture` takes this as `add`."""
    names = {shader.digest: shader.name for shader in capture.shaders}
    with (folder / LAUNCHES).open("wb") as file:
        head = _Head(FORMAT, launches.total, launches.source, _checksum(launches.data))
        file.write(msgspec.json.encode(head) + b"\n")
        for launch in launches.kept:
            row = _Row(
                name=launch.name,
                api=str(launch.api),
                shader=names[launch.shader.digest] if launch.shader else "",
                kernel=launch.kernel,
                number=launch.number,
                grid=launch.grid,
                local=launch.local,
                unrecorded=launch.unrecorded,
                confirmed=launch.confirmed,
                source=launch.source,
                unchecked=launch.unchecked,
                arguments=dict(launch.arguments),
                memories=launch.memories,
            )
            file.write(msgspec.json.encode(row) + b"\n")
    shutil.move(launches.data, folder / DATA)


def write_alone(
    launch: Launch,
    inputs: Sequence[Array],
    outputs: Mapping[int, Array],
    source: str,
    folder: Path,
) -> None:
    """A capture of this launch and nothing else. `source` is the device that gave the outputs."""
    assert launch.shader
    with tempfile.TemporaryDirectory(prefix="harness-") as name:
        data = Path(name, DATA)
        writer, memories = Writer(data), []
        for index, before in enumerate(inputs):
            after = writer.add(outputs[index]) if index in outputs else ()
            memories.append(Memory(before.size, writer.add(before), after))
        launches = Launches((replace(launch, memories=tuple(memories)),), data, 1, source)
        write_capture(Capture((launch.shader,)), folder, partial(write_launches, launches))


def read_launches(folder: Path, capture: Capture) -> Launches | None:
    """None for a capture without data. Raises InputError. Rows of other APIs are passed over."""
    path, data = folder / LAUNCHES, folder / DATA
    if not path.exists() and not data.exists():
        return None
    try:
        size = data.stat().st_size
        first, *lines = path.read_bytes().splitlines() or [b""]
    except OSError as error:
        fix = "A capture is a whole folder: copy all of it, or capture again."
        raise InputError(f"cannot be read: {error.strerror}. {fix}", error.filename) from None
    head = _decoded(first, _Head, path, 1)
    if head.format > FORMAT:
        message = f"has format {head.format}, and this release reads {FORMAT}. Upgrade gpu-harness."
        raise InputError(message, path)
    shaders = {shader.name: shader for shader in capture.shaders}
    kept: dict[str, Launch] = {}
    for number, line in enumerate(lines, 2):
        if not line.strip():
            continue
        row = _decoded(line, _Row, path, number)
        if row.api not in tuple(Api):
            continue
        complaint = _complaint(row, shaders, size)
        if row.name in kept:
            complaint = "another launch has that name"
        if complaint:
            raise InputError(f"{complaint}. Undo the edit, or capture again.", path, number)
        fields = msgspec.structs.asdict(row)
        fields.update(api=Api(row.api), shader=shaders.get(row.shader))
        kept[row.name] = Launch(**fields)
    # Other bytes would be blamed on the GPU, or leave a launch nothing to get wrong.
    if head.crc32 is not None and head.crc32 != _checksum(data):
        message = f"is not the one that {LAUNCHES} was written with. Copy the whole folder again."
        raise InputError(message, data)
    return Launches(tuple(kept.values()), data, max(head.total, len(kept)), head.source)


def _checksum(data: Path) -> int:
    crc = 0
    with data.open("rb") as file:
        for piece in iter(partial(file.read, 1 << 20), b""):
            crc = zlib.crc32(piece, crc)
    return crc


def _decoded(line: bytes, kind: type[_Line], path: Path, number: int) -> _Line:
    try:
        return msgspec.json.decode(line, type=kind)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{error}. Undo the edit, or capture again.", path, number) from None


def _complaint(row: _Row, shaders: Mapping[str, Shader], size: int) -> str | None:
    if row.unrecorded:
        return None
    if row.shader not in shaders or shaders[row.shader].api != row.api:
        return f'the capture has no {row.api} shader "{row.shader}"'
    if sum(memory.size for memory in row.memories) > MAX_MEMORY:
        return f"its memory is over the limit of {MAX_MEMORY >> 30} GiB"
    for memory in row.memories:
        contents = [memory.before, memory.after] if memory.after else [memory.before]
        if not all(is_whole(content, memory.size) for content in contents):
            return "the pieces of a memory do not add up to its size"
        pieces = (piece for content in contents for piece in content)
        if any(offset != ZEROS and offset + length > size for offset, length in pieces):
            return f"its memory lies past the end of {DATA}, which may have been copied in part"
    return None
