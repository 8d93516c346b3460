"""One version of a subject, and where its files come from."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from harness.devices import conda
from harness.environments import environment
from harness.errors import InputError


class Source(StrEnum):
    PATH = "path"
    PIP = "pip"
    CONDA = "conda"
    APK = "apk"
    AAR = "aar"

    @property
    def installed(self) -> bool:
        """Whether it names a package, which is installed on this machine on first use."""
        return self in (Source.PIP, Source.CONDA)

    @property
    def archived(self) -> bool:
        """Whether it names Android's archives, which hold libraries and no program."""
        return self in (Source.APK, Source.AAR)


@dataclass(frozen=True)
class Version:
    """What the `subject` fixture gives a case."""

    name: str
    """The subject's."""
    version: str
    source: Source
    locations: tuple[str, ...]
    """The folder, pip's arguments, the conda package, the APKs or the AARs, as typed."""
    file: Path
    """The subject.yaml that declares it, at `line`."""
    line: int
    kernels: tuple[str, ...] = ("**/*",)
    """Globs for the files in its folder that are compile cases."""
    options: tuple[tuple[str, str], ...] = ()
    """For compiling those, by API."""
    defines: tuple[tuple[str, str], ...] = ()

    @property
    def subject(self) -> str:
        return self.name

    @property
    def path(self) -> Path:
        """Its folder, its pip or conda environment (made on first use) or its first APK."""
        if self.source is Source.PIP:
            return environment(self.locations, self.file.parent)
        if self.source is Source.CONDA:
            return conda.install(*conda.parse_spec(self.locations[0])).prefix
        return self.files()[0]

    @property
    def declared(self) -> list[Path]:
        """The folder or the APKs, whether they are there or not."""
        return [beside(self.file, location) for location in self.locations]

    def files(self) -> list[Path]:
        """The folder or the APKs. Raises InputError for one that is not there."""
        kind, present = ("file", Path.is_file)
        if self.source is Source.PATH:
            kind, present = ("folder", Path.is_dir)
        for path in self.declared:
            if not is_there(path) or not present(path):
                raise InputError(
                    f"version {self.version} needs the {kind} {path}, which is not there. "
                    f"Paths start from the folder of {self.file.name}.",
                    self.file,
                    self.line,
                )
        return self.declared


def beside(file: Path, typed: str) -> Path:
    """A path that was typed in a file."""
    if typed.startswith("~/"):
        return Path.home() / typed[2:]
    return file.parent / typed


def is_there(path: Path) -> bool:
    """False too for text that cannot be a path, such as a long prompt among the arguments."""
    try:
        return path.exists()
    except OSError:
        return False
