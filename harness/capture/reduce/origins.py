"""Finds the kernel to be shrunk: in a file, in a capture, or kept with a cell."""

import re
import struct
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import formats
from harness.capture.folder import MANIFEST, read_capture
from harness.capture.model import Shader
from harness.capture.reduce.specimen import Specimen
from harness.errors import InputError
from harness.formats.files import read_bytes
from harness.gpu.errors import CaseError
from harness.results.cell import Api, Cell, Stage
from harness.results.lookup import find_case
from harness.results.selector import listing
from harness.results.store import Store

SUFFIXES = tuple(suffix for api in Api for suffix in api.backend.case_suffixes)


def _label(name: str) -> str:
    stem = re.sub(r"(\.(cl|comp|essl|glsl|spv|spvasm))+$", "", name, flags=re.IGNORECASE)
    return re.sub(r"[^\w-]+", "_", stem, flags=re.ASCII).strip("_-")[:100] or "kernel"


def on_disk(
    typed: str, options: str, entry: str | None, constants: Sequence[str]
) -> Specimen | None:
    """A kernel's file or a captured shader. None for anything else, which may name a case."""
    file, _, name = (typed, "", "") if Path(typed).exists() else typed.partition("::")
    path = Path(file)
    folder = path if path.is_dir() else path.parent
    if (folder / MANIFEST).is_file() and (found := _captured(folder, path, name)):
        if options or entry or constants:
            raise InputError("a captured shader has its own options, entry and constants.", typed)
        return Specimen(found)
    if name or path.suffix.lower() not in SUFFIXES or not path.exists() or formats.collect(path):
        return None
    try:
        code = read_bytes(path)
        api = next(api for api in Api if api.backend.claims_file(path, code))
        shader = Shader(api=api, code=code, options=options, called=_label(path.name))
        return api.backend.specimen_of_file(shader, path, entry, constants)
    except (CaseError, ValueError) as error:
        raise InputError(f"{error}", None if path.name in str(error) else path) from None


def _captured(folder: Path, path: Path, name: str) -> Shader | None:
    shaders = {shader.name: shader for shader in read_capture(folder).shaders}
    if name:
        return shaders[find_case(name, shaders)]
    if path not in (folder, folder / MANIFEST):
        code = read_bytes(path)
        shaders = {name: shader for name, shader in shaders.items() if shader.code == code}
    if len(shaders) > 1:
        fix = f"Name one, as in {folder}::{min(shaders)}. There are: {listing(sorted(shaders))}"
        raise InputError(f"stands for {len(shaders)} shaders. {fix}", path)
    return next(iter(shaders.values()), None)


def of_cell(store: Store, cell: Cell) -> list[Specimen]:
    """What the driver failed to compile, as the cell kept it: one kernel, none, or a batch."""
    kept = {each.name: store.artifact(cell.run, each) for each in cell.artifacts}
    files = {name: data for name, data in kept.items() if data is not None}
    if cell.stage != Stage.COMPILE or cell.api not in tuple(Api) or len(files) < len(kept):
        return []
    if MANIFEST in files:
        with TemporaryDirectory(prefix="harness-reduce-") as folder:
            for name, data in files.items():
                if name == Path(name).name and name.strip("."):
                    Path(folder, name).write_bytes(data)
            return list(map(Specimen, read_capture(Path(folder)).shaders))
    options = files.pop("options.txt", b"").decode(errors="surrogateescape")
    kinds = {each.name: each.kind for each in cell.artifacts}
    # Where the host compiled the source, the driver was given the SPIR-V.
    names = [name for name in files if kinds[name] == "spirv"]
    names = names or [name for name in files if kinds[name] == "source"]
    if not names:
        return []
    api, name = Api(cell.api), names[-1]
    shader = Shader(api=api, code=files.pop(name), options=options, called=_label(name))
    try:
        return api.backend.specimens_of_cell(shader, files)
    except (CaseError, ValueError, TypeError, AttributeError, struct.error) as error:
        raise InputError(f"the kernel kept with {cell.case} is damaged: {error}") from None
