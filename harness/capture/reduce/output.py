"""Where the best result lies: one file, or a captured folder if options or a layout go with it."""

import os
from pathlib import Path

from harness.atomic import replacing
from harness.capture.folder import check_free, files_of, unused_path
from harness.capture.model import Capture
from harness.capture.reduce.origins import SUFFIXES
from harness.capture.reduce.specimen import Specimen
from harness.errors import InputError
from harness.gpu.spirv.tools import run_tool


def kernel_files(specimen: Specimen) -> dict[str, bytes]:
    """A captured folder, with the GLSL or the assembly for people to read."""
    shader = specimen.shader
    files = files_of(Capture((shader,)))
    if specimen.suffix != shader.suffix:
        files[f"{shader.name}{specimen.suffix}"] = specimen.code
    elif shader.suffix == ".spv" and (text := run_tool("spirv-dis", ["-"], shader.code).stdout):
        files[f"{shader.name}.spvasm"] = text
    return files


class Output:
    """Making one writes nothing, and refuses a place where anything could be lost."""

    def __init__(self, specimen: Specimen, named: Path | None) -> None:
        suffix = specimen.suffix if specimen.stands_alone else ""
        self.path = named or unused_path(f"{specimen.shader.name}.reduced", suffix)
        self.is_file = self.path.suffix in SUFFIXES
        self._own: set[str] = set()
        if self.is_file and self.path.suffix != specimen.suffix:
            raise InputError(f"the result is a {specimen.suffix} file. Name it so.", self.path)
        if os.path.lexists(self.path) and (
            not self.path.is_dir() or self.is_file or any(self.path.iterdir())
        ):
            raise InputError("is already there. Name a new one with --out.", self.path)
        check_free(self.path)

    def write(self, specimen: Specimen) -> None:
        """Each file is replaced whole."""
        folder = self.path.parent if self.is_file else self.path
        files = {self.path.name: specimen.code} if self.is_file else kernel_files(specimen)
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in files.items():
            if name not in self._own:
                # It may have appeared while the device was waited for.
                (folder / name).touch(exist_ok=False)
                self._own.add(name)
            with replacing(folder / name) as draft:
                draft.write_bytes(data)
