"""subject.yaml: the versions of a folder of cases, and the whole programs to run on them.

Collection loads this, so what runs a case is imported only when one runs.
"""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from harness.devices.conda import parse_spec
from harness.results.cell import Observation
from harness.subjects.kernels import kernel_case, kernel_cases, with_flags
from harness.subjects.version import Source, Version
from harness.subjects.workload import Workload
from harness.subjects.workload_file import read_workloads
from harness.yamlfile import Node, if_given, quoted, read_yaml

if TYPE_CHECKING:
    from harness.devices.device import Device, Timing

__all__ = [
    "Subject",
    "Version",
    "Workload",
    "kernel_case",
    "kernel_cases",
    "load_subject",
    "run_workload",
    "workload_cases",
]

_KEYS = ("name", "versions", "workloads", "kernels", "options", "defines")


@dataclass(frozen=True)
class Subject:
    name: str
    versions: tuple[Version, ...]
    """Oldest first, as declared."""
    workloads: tuple[Workload, ...]
    """One for each model of each entry."""


def load_subject(path: Path) -> Subject:
    """Raises InputError, with the line and the fix."""
    keys = read_yaml(path.absolute()).mapping(_KEYS, required=("name", "versions"))
    name = _label(keys["name"].text(), keys["name"])
    kernels = if_given(keys, "kernels", _kernel_globs, Version.kernels)
    versions = tuple(
        with_flags(_version(name, _label(number, node), node, kernels), keys)
        for number, node in keys["versions"].mapping().items()
    )
    if not versions:
        raise keys["versions"].error('"versions" is empty. Add one, as in 1.0: {path: builds/1.0}')
    workloads = read_workloads(keys["workloads"], versions) if "workloads" in keys else ()
    if not workloads:
        # No cell would say that the folder is missing: the version would just drop out.
        for version in versions:
            if not version.source.installed:
                version.files()
    return Subject(name, versions, workloads)


def workload_cases(subject: Subject) -> list[Workload]:
    """Each runs once per version."""
    return list(subject.workloads)


def run_workload(
    case: Workload,
    version: Version,
    device: "Device",
    timeout: float | None = None,
    timing: "Timing" = nullcontext,
) -> Observation:
    """Never raises for trouble with the input or the rack: that is an `error` observation.

    `timeout` applies where the workload has none of its own.
    """
    from harness.subjects.run import observe

    return observe(case, version, device, timeout, timing)


def _label(text: str, node: Node) -> str:
    if not text.strip() or not text.isprintable() or "," in text:
        raise node.error(
            f"{quoted(text)} cannot be named in a selector. Use printable text with no comma."
        )
    return text


def _kernel_globs(node: Node) -> tuple[str, ...]:
    globs = tuple(f"{glob}/*" if glob.endswith("**") else glob for glob in node.texts())
    for glob in globs:
        parts = Path(glob).parts
        if not parts or any(p in ("/", "..") or ("**" in p and p != "**") for p in parts):
            raise node.error(
                f"{quoted(glob)} is no glob inside a version's folder. Write one like conv/**/*.cl"
            )
    return globs


def _version(subject: str, number: str, node: Node, kernels: tuple[str, ...]) -> Version:
    what = f"version {quoted(number)}"
    sources = {} if node.is_text else node.mapping(list(Source), what)
    if len(sources) != 1:
        raise node.error(
            f"{what} needs exactly one of {{path: FOLDER}}, {{pip: NAME==VERSION}}, "
            "{conda: NAME=VERSION}, {apk: FILE} and {aar: FILE}."
        )
    [(key, value)] = sources.items()
    locations = (value.text(),) if key == Source.PATH else value.texts()
    if not locations:
        raise value.error(f'"{key}" has no value. Give it one.')
    if key == Source.CONDA:
        try:
            parse_spec(" ".join(locations))
        except ValueError as error:
            raise value.error(f'"conda" {error}.') from None
    return Version(subject, number, Source(key), locations, node.path, node.line, kernels)
