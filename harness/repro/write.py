"""Puts a report together, and writes it where nothing else lies."""

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from harness.capture.folder import DATA, MANIFEST, check_free, unused_path
from harness.capture.reduce.origins import SUFFIXES, of_cell
from harness.devices.entry import Entry
from harness.errors import InputError
from harness.project import INVENTORY
from harness.report.redact import Redactor, private_here
from harness.repro import past
from harness.repro.check import Check, check, second_opinion
from harness.repro.contents import Contents, files_under, gather
from harness.repro.device import Setup, setup_for
from harness.repro.launch import HOLDS_DATA
from harness.repro.page import Report, markdown, shell_word
from harness.repro.private import redacted, still_private
from harness.results.cell import Cell
from harness.results.failure import Found
from harness.results.models import ARTIFACT_KIND
from harness.results.store import Store

PAGE = "README.md"
_READABLE = (".cl", ".comp", ".essl", ".spvasm", "options.txt")


@dataclass(frozen=True, kw_only=True)
class Request:
    root: Path
    entries: Sequence[Entry]
    inventory: Path
    out: Path | None = None
    reduced: Path | None = None
    include: Sequence[Path] = ()
    hide: Sequence[str] = ()
    check: bool = True
    warn: Callable[[str], None] = print
    """Is told, before anything is written, of a model's data that goes into the folder."""


@dataclass(frozen=True)
class Written:
    page: Path
    remarks: Sequence[str]
    shown: bool | None
    """Whether the command showed the failure. None where it was not tried."""


def write_repro(store: Store, found: Found, request: Request) -> Written:
    """The folder appears whole or not at all."""
    out, cell = _free_folder(request.out), found.cell
    redactor = Redactor(private_here(request.entries, request.hide), request.root)
    for row in found.history:
        redactor.meet(row.device, row.facts)
    entry = next((entry for entry in request.entries if entry.name == cell.device), None)
    setup, boundary = setup_for(cell, entry, redactor), past.subject_boundary(found)
    versions = [cell.version or "", (boundary and boundary.last_good) or ""]
    contents = gather(store, cell, of_cell(store, cell), request.root, versions, request.include)
    evidence = _reduced(request.reduced) | _evidence(store, cell, contents)
    named = {_safe(name, redactor): data for name, data in (evidence | contents.files).items()}
    warning = _warning(contents, [*named, *contents.large])
    if warning:
        request.warn(warning)
    # Tensors may happen to read as text, and must stay as they are.
    files = {
        name: data if name.endswith(".bin") else redacted(name, data, redactor)
        for name, data in named.items()
    }
    large = {_safe(name, redactor): path for name, path in contents.large.items()}
    files |= {INVENTORY: setup.inventory, "pytest.ini": _pytest_ini(contents, redactor)}
    flags = _flags(store, cell)
    arguments = []
    if contents.case:
        arguments = [*_selection(cell, contents, redactor), *flags]
    out.absolute().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".harness-repro-", dir=out.absolute().parent) as name:
        draft = Path(name, "repro")
        _fill(draft, files, large)
        tried = _tried(draft, arguments, cell, entry if contents.runnable else None, request)
        said = [tried.text]
        if tried.shown and entry and not entry.kind.remote and _went_through_a_runner(cell):
            other = setup_for(cell, replace(entry, native=not entry.native), redactor)
            runner = "Python" if entry.native else "native"
            said.append(second_opinion(draft, arguments, cell, other.inventory, runner))
        if contents.script:
            script = _safe(contents.script, redactor)
            shown = _tried(draft, [script, *flags], cell, entry, request)
            said.append(f"{script} is the same launch as a script. {shown.text}")
        small = _reduced_case(request.reduced, redactor)
        if small:
            again = _tried(draft, [small, *flags], cell, entry, request)
            said.append(f"{small} is the reduced kernel. {again.text}")
            if again.shown is False:
                tried = again
        remarks = [redactor.text(text) for text in (*said, *contents.remarks, *_env(setup))]
        report = Report(
            cell=redactor.cell(cell),
            boundaries=[_hidden(each, redactor) for each in past.boundaries(found)],
            elsewhere=[(redactor.facts(row.facts), row) for row in past.elsewhere(found)],
            release=version("gpu-harness"),
            where=setup.where,
            command=_command(arguments, setup) if arguments else None,
            reduced_command=_command([small, *flags], setup) if small else None,
            remarks=[*remarks, redactor.text(warning)] if warning else remarks,
            excerpts=_excerpts(files),
            files=sorted([*files, *large]),
        )
        (draft / PAGE).write_text(markdown(report), errors="backslashreplace")
        check_free(out)
        out.mkdir(exist_ok=True)
        for part in draft.iterdir():
            shutil.move(part, out / part.name)
    left = [name for name, data in files.items() if still_private(data, redactor)]
    remarks += [f"{name} still holds a serial, a secret or a private name." for name in left]
    remarks += [f"{name} is as it was, and was not searched for private names." for name in large]
    return Written(out / PAGE, remarks, tried.shown)


def _warning(contents: Contents, names: Sequence[str]) -> str | None:
    data = [name for name in names if Path(name).name == DATA]
    if not data:
        return contents.warning
    first = contents.warning or f"This report {HOLDS_DATA}."
    return f"{first} The data is in {' and '.join(data)}."


def _fill(folder: Path, files: Mapping[str, bytes], large: Mapping[str, Path]) -> None:
    for name in (*files, *large):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
        if data.startswith((b"#!", b"\x7fELF")):
            (folder / name).chmod(0o755)
    for name, path in large.items():
        shutil.copy(path, folder / name)


def _free_folder(named: Path | None) -> Path:
    out = named or unused_path("repro")
    if out.is_dir() and any(out.iterdir()):
        raise InputError("is not empty. Name a new folder with --out.", out)
    check_free(out)
    return out


def _safe(name: str, redactor: Redactor) -> str:
    """A path within the folder, hidden as the text that names it is."""
    parts = (redactor.text(part).replace("\0", "") for part in name.split("/"))
    return "/".join(part for part in parts if part not in ("", "..")) or "."


def _pytest_ini(contents: Contents, redactor: Redactor) -> bytes:
    """It also shuts out the settings of whatever folder the report is unpacked in."""
    roots = shlex.join(_safe(root, redactor) for root in contents.import_roots)
    return f"[pytest]\naddopts = --import-mode=importlib\npythonpath = {roots}\n".encode()


def _hidden(boundary: past.Boundary, redactor: Redactor) -> past.Boundary:
    good = boundary.last_good and redactor.label("version", boundary.last_good)
    bad = redactor.label("version", boundary.first_bad)
    return replace(
        boundary, of=redactor.label("subject", boundary.of), last_good=good, first_bad=bad
    )


def _evidence(store: Store, cell: Cell, contents: Contents) -> dict[str, bytes]:
    """The logs, and what the driver was given."""
    texts = {"build-log.txt": cell.build_log, "log.txt": cell.log, "backtrace.txt": cell.backtrace}
    # With a NUL in it, a log would pass for a binary file, from which nothing is taken out.
    texts = {name: text.replace("\0", "\ufffd") for name, text in texts.items() if text.strip()}
    files = {name: text.encode(errors="replace") for name, text in texts.items()}
    if any(name.startswith(("kernel/", "launch/")) for name in contents.files):
        return files
    kernels: dict[str, bytes] = {}
    for artifact in cell.artifacts:
        data = store.artifact(cell.run, artifact)
        if data is not None and artifact.kind != ARTIFACT_KIND:
            stem, suffix = os.path.splitext(re.sub(r"[^\w.+-]", "_", artifact.name)[-100:])  # noqa: PTH122
            start = f"kernel/{stem.strip('.') or 'file'}"
            name, number = f"{start}{suffix}", 1
            while name in kernels:
                number += 1
                name = f"{start}-{number}{suffix}"
            kernels[name] = data
    return kernels | files


def _reduced(path: Path | None) -> dict[str, bytes]:
    if not path:
        return {}
    files = {f"reduced/{file.name}": file.read_bytes() for file in files_under([path])}
    if not (path / MANIFEST).is_file() and path.suffix not in SUFFIXES:
        raise InputError(
            "is not what `harness reduce` writes: a kernel or a captured folder.", path
        )
    return files


def _reduced_case(path: Path | None, redactor: Redactor) -> str | None:
    if not path:
        return None
    name = MANIFEST if path.is_dir() else path.name
    return _safe(f"reduced/{name}", redactor)


def _flags(store: Store, cell: Cell) -> list[str]:
    """Those of the failing run that decide an outcome."""
    typed = " ".join(word for command in store.info(cell.run).commands for word in command)
    deadlines = re.findall(r"--case-timeout[= ]([\d.]+)", typed)[-1:]
    return [*(f"--case-timeout={each}" for each in deadlines), *re.findall(r"--risky\b", typed)[:1]]


def _selection(cell: Cell, contents: Contents, redactor: Redactor) -> list[str]:
    file, colons, inner = (contents.case or "").partition("::")
    case = f"{_safe(file, redactor)}{colons}{redactor.text(inner)}"
    terms = []
    if cell.api and colons:
        terms.append(f"api={cell.api}")
    if contents.has_versions and cell.version:
        terms.append(f"version={redactor.label('version', cell.version)}")
    # pytest takes a leading "-" for an option, and "@" for a file of arguments.
    if case.startswith(("-", "@")):
        case = f"./{case}"
    arguments = [case, *contents.options]
    if terms:
        arguments += ["--where", ",".join(terms)]
    return arguments


def _command(arguments: Sequence[str], setup: Setup) -> str:
    first = "harness devices --add && " if setup.phone else ""
    return f"{first}harness run {' '.join(map(shell_word, arguments))}"


def _env(setup: Setup) -> list[str]:
    remarks = []
    if setup.phone and setup.env:
        pairs = " ".join(f"{name}={value}" for name, value in setup.env.items())
        remarks.append(f'The phone had this under "env" in {INVENTORY}: {pairs}')
    if setup.env_left_out:
        names = ", ".join(setup.env_left_out)
        remarks.append(f"The device also had these variables, whose values are private: {names}")
    return remarks


def _tried(
    draft: Path, arguments: Sequence[str], cell: Cell, entry: Entry | None, request: Request
) -> Check:
    if not arguments:
        return Check(None, "Nothing was tried.")
    if not request.check or not entry:
        return Check(None, "The command was not tried.")
    options = []
    if entry.kind.remote:
        # The folder's own inventory names no phone or board, so ours is used.
        inventory = request.inventory.absolute()
        options = [f"--inventory={inventory}", f"--device={entry.name}", "--lock-timeout=60"]
    return check(draft, arguments, cell, options)


def _went_through_a_runner(cell: Cell) -> bool:
    """A subject's workload calls the driver itself. Its kernel files and Python cases do not."""
    return not cell.subject or cell.stage_source == "call" or ".py::" in cell.case


def _excerpts(files: Mapping[str, bytes]) -> dict[str, str]:
    logs = [name for name in ("build-log.txt", "log.txt", "backtrace.txt") if name in files]
    for folder in ("reduced/", "launch/", "kernel/"):
        kernels = [name for name in files if name.startswith(folder) and name.endswith(_READABLE)]
        if kernels:
            break
    return {name: files[name].decode(errors="replace") for name in (*kernels[-3:], *logs)}
