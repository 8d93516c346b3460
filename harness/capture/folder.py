"""A captured folder. docs/contributing/capture-format.md has the format."""

import dataclasses
import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from harness.capture.model import Allocation, Capture, Numbers, Shader
from harness.errors import InputError
from harness.gpu.source import MAX_SOURCE
from harness.project import CAPTURE as MANIFEST
from harness.results.cell import Api

__all__ = ["FORMAT", "MANIFEST", "check_free", "files_of", "read_capture", "write_capture"]

FORMAT = 1
LAUNCHES, DATA = "launches.jsonl", "launches.bin"
MAX_MANIFEST = 64 << 20
_NAME = re.compile(r"\w[\w.-]{0,199}", re.ASCII)
_ALWAYS = ("name", "api", "file", "bindings")

T = TypeVar("T")


def files_of(capture: Capture) -> dict[str, bytes]:
    """The folder's content, by name. Shaders with the same code share a file."""
    names: dict[bytes, str] = {}
    sets: dict[tuple[str, ...], int] = {}
    shaders = []
    for shader in capture.shaders:
        row = {
            "name": shader.name,
            "api": shader.api,
            "file": names.setdefault(shader.code, shader.name + shader.suffix),
            **{
                key: getattr(shader, key)
                for key in ("label", "options", "entry", "sets", "bindings")
            },
            "push_ranges": shader.push_ranges,
            "constants": [[number, data.hex()] for number, data in shader.constants],
            **{key: getattr(shader, key) for key in ("flags", "stage_flags", "subgroup_size")},
            "robustness": shader.robustness,
            "omitted": shader.omitted,
        }
        row = {k: v for k, v in row.items() if v or (k in _ALWAYS and v is not None)}
        if shader.features:
            row["features"] = sets.setdefault(shader.features, len(sets))
        shaders.append(row)
    lists: dict[str, list[Any]] = {
        "features": list(sets),
        "shaders": shaders,
        "peak": [_row(api, each) for api, held in capture.allocations for each in held],
        "largest": [_row(api, each) for api, each in capture.largest],
    }
    # A row to a line, so that two captures can be compared with diff.
    blocks = (
        f'"{key}": [' + ",".join(f"\n  {json.dumps(row)}" for row in rows) + "\n]"
        for key, rows in lists.items()
    )
    manifest = ",\n".join([f'{{"format": {FORMAT}', *blocks]) + "}\n"
    return {MANIFEST: manifest.encode(), **{name: code for code, name in names.items()}}


def _row(api: Api, allocation: Allocation) -> dict[str, object]:
    return {"api": api, **{key: value for key, value in vars(allocation).items() if value}}


def unused_path(stem: str, suffix: str = "") -> Path:
    """The first of STEM, STEM-2, STEM-3 and so on that the current folder does not hold."""
    path, number = Path(f"{stem}{suffix}"), 1
    while os.path.lexists(path):
        number += 1
        path = Path(f"{stem}-{number}{suffix}")
    return path


def check_free(folder: Path, replace: bool = False) -> None:
    """Raises InputError unless a capture can be written there with nothing else lost."""
    if not folder.exists():
        parent = next(path for path in folder.absolute().parents if path.exists())
        if not parent.is_dir() or not os.access(parent, os.W_OK):
            raise InputError(f"cannot be made, since {parent} is no folder to write in.", folder)
    elif not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError("is no folder to write in. Name another.", folder)
    elif (folder / MANIFEST).exists():
        if not replace:
            raise InputError("holds a capture. Name another folder, or add --replace.", folder)
        _old_files(folder)
    elif any(folder.iterdir()):
        raise InputError("is not empty. Name a new folder.", folder)


def _old_files(folder: Path) -> set[str]:
    if not (folder / MANIFEST).exists():
        return set()
    rows = _Row(_manifest(folder), folder / MANIFEST).rows("shaders")
    return {LAUNCHES, DATA, *(row.name("file") for row in rows)}


def _under_old_names(capture: Capture, folder: Path) -> Capture:
    """History and known failures go by a case's name, so a shader keeps the one that it has."""
    rows = _Row(_manifest(folder), folder / MANIFEST).rows("shaders") if _old_files(folder) else []
    names = {row.name("name").rpartition("-")[2]: row.name("name") for row in rows}
    shaders = (
        dataclasses.replace(shader, called=names.get(shader.digest[:12], shader.called))
        for shader in capture.shaders
    )
    return dataclasses.replace(capture, shaders=tuple(shaders))


def write_capture(
    capture: Capture, folder: Path, add: Callable[[Capture, Path], None] | None = None
) -> None:
    """Takes the place of a capture that is there. A write that fails leaves that one whole.

    `add` is given the capture under its final names, and a folder to write more files in.
    """
    folder.mkdir(parents=True, exist_ok=True)
    old, capture = _old_files(folder), _under_old_names(capture, folder)
    work = Path(tempfile.mkdtemp(prefix=".", dir=folder))
    try:
        for name, data in files_of(capture).items():
            (work / name).write_bytes(data)
        if add:
            add(capture, work)
        written = {path.name for path in work.iterdir()}
        for name in [*sorted(written - {MANIFEST}), MANIFEST]:
            (work / name).replace(folder / name)
    finally:
        shutil.rmtree(work)
    for name in old - written:
        (folder / name).unlink(missing_ok=True)


def read_capture(folder: Path) -> Capture:
    """Raises InputError. Keys that it does not know, and rows of other APIs, are passed over."""
    root = _Row(_manifest(folder), folder / MANIFEST)
    sets = root.items("features", lambda value: root.each("features", value, root.as_text))
    codes: dict[str, bytes] = {}
    shaders: dict[str, Shader] = {}
    for row in root.rows("shaders"):
        if api := row.api():
            shader = _shader(row, api, sets, codes)
            if shaders.setdefault(shader.name, shader) is not shader:
                raise row.wrong("name", "a name that no other shader has")
    held: dict[Api, list[Allocation]] = {}
    for api, allocation in _allocations(root, "peak"):
        held.setdefault(api, []).append(allocation)
    if not shaders and not held:
        raise InputError("holds no shader and no allocation. Capture again.", folder / MANIFEST)
    peaks = tuple((api, tuple(rows)) for api, rows in held.items())
    largest = dict(_allocations(root, "largest"))
    return Capture(tuple(shaders.values()), peaks, tuple(largest.items()))


def digest_of(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def _read(path: Path, most: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(most + 1)
    except OSError as error:
        fix = "A capture is a whole folder: copy all of it, or capture again."
        raise InputError(f"cannot be read: {error.strerror}. {fix}", path) from None
    if len(data) > most:
        raise InputError(f"is over the limit of {most >> 20} MiB.", path)
    return data


def _manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    try:
        found = json.loads(_read(path, MAX_MANIFEST))
    except json.JSONDecodeError as error:
        raise InputError(f"is not JSON: {error.msg}. Capture again.", path, error.lineno) from None
    except (ValueError, RecursionError):
        raise InputError("is not JSON. Capture again.", path) from None
    number = found.get("format") if isinstance(found, dict) else None
    if type(number) is not int or number < 1:
        raise InputError('has no "format" number, so `harness capture` did not write it.', path)
    if number > FORMAT:
        message = f"has format {number}, and this release reads {FORMAT}. Upgrade gpu-harness."
        raise InputError(message, path)
    return dict(found)


def _shader(
    row: "_Row", api: Api, sets: tuple[tuple[str, ...], ...], codes: dict[str, bytes]
) -> Shader:
    file = row.name("file")
    if file not in codes:
        codes[file] = _read(row.path.with_name(file), MAX_SOURCE)
    if "features" in row.values and row.number("features") >= len(sets):
        raise row.wrong("features", f'the place of one of the {len(sets)} lists in "features"')
    return Shader(
        api=api,
        code=codes[file],
        called=row.name("name"),
        label=row.name("label") if "label" in row.values else "",
        options=row.text("options"),
        entry=row.text("entry"),
        sets=row.number("sets"),
        bindings=row.table("bindings", 5) if "bindings" in row.values else None,
        push_ranges=row.table("push_ranges", 3),
        constants=row.items("constants", row.as_constant),
        flags=row.number("flags"),
        stage_flags=row.number("stage_flags"),
        subgroup_size=row.number("subgroup_size"),
        robustness=row.numbers("robustness", 4),
        features=sets[row.number("features")] if "features" in row.values else (),
        omitted=row.items("omitted", row.as_text),
    )


def _allocations(root: "_Row", key: str) -> Iterator[tuple[Api, Allocation]]:
    for row in root.rows(key):
        if api := row.api():
            size, image = row.number("size", 64), row.numbers("image", 7)
            if not size:
                raise row.wrong("size", "a number of bytes above 0")
            yield api, Allocation(size, bool(row.values.get("host")), image)


class _Row:
    """A JSON object. A key that is left out reads as 0, or as empty."""

    def __init__(self, values: dict[str, Any], path: Path, place: str = "") -> None:
        self.values, self.path, self._place = values, path, place

    def wrong(self, key: str, wanted: str) -> InputError:
        message = f'{self._place}"{key}" must be {wanted}. Undo the edit, or capture again.'
        return InputError(message, self.path)

    def api(self) -> Api | None:
        return next((api for api in Api if api == self.name("api")), None)

    def each(self, key: str, value: object, read: Callable[[Any], T]) -> tuple[T, ...]:
        try:
            if isinstance(value, list):
                return tuple(map(read, value))
        except (TypeError, ValueError):
            pass
        raise self.wrong(key, "a list like the one that `harness capture` writes there")

    def items(self, key: str, read: Callable[[Any], T]) -> tuple[T, ...]:
        return self.each(key, self.values.get(key, []), read)

    def rows(self, key: str) -> list["_Row"]:
        found = self.items(key, lambda value: {**value})
        return [_Row(row, self.path, f'row {n} of "{key}": ') for n, row in enumerate(found, 1)]

    def number(self, key: str, bits: int = 32) -> int:
        value = self.values.get(key, 0)
        if type(value) is not int or not 0 <= value < 1 << bits:
            raise self.wrong(key, f"a whole number that fits in {bits} bits")
        return value

    def numbers(self, key: str, count: int) -> Numbers:
        found = self.values.get(key)
        return self.each(key, [found], lambda row: _numbers(row, count))[0] if found else ()

    def table(self, key: str, columns: int) -> tuple[Numbers, ...]:
        return self.items(key, lambda row: _numbers(row, columns))

    def text(self, key: str) -> str:
        try:
            return self.as_text(self.values.get(key, ""))
        except ValueError:
            raise self.wrong(key, "text") from None

    def name(self, key: str) -> str:
        if not _NAME.fullmatch(found := self.text(key)):
            raise self.wrong(key, "a name of letters, digits, dots, dashes and underscores")
        return found

    @staticmethod
    def as_text(value: object) -> str:
        if not isinstance(value, str) or b"\0" in value.encode(errors="surrogateescape"):
            raise ValueError
        return value

    @staticmethod
    def as_constant(value: Any) -> tuple[int, bytes]:
        number, digits = value
        if not 0 < len(data := bytes.fromhex(digits)) <= 8:
            raise ValueError
        return _numbers([number], 1)[0], data


def _numbers(row: Any, count: int) -> Numbers:
    if len(row) != count or not all(type(n) is int and 0 <= n < 1 << 32 for n in row):
        raise ValueError
    return tuple(row)
