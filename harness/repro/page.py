"""The Markdown of a bug report. It takes values from which private ones have been removed."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from tabulate import tabulate

from harness.report.markdown import escape
from harness.report.text import COMPILE_ONLY, printable
from harness.repro.past import Boundary
from harness.results.cell import Cell, Fact
from harness.results.rows import Row

MOST_LINES = 60
_MOST_CHARACTERS = 8_000
_MOST_ROWS = 30
_FACTS = {
    "model": "Device",
    "soc": "SoC",
    "ram_bytes": "RAM",
    "os": "OS",
    "android": "Android",
    "build": "Build",
    "abi": "ABI",
    "gpu": "GPU",
    "driver": "Driver",
    "compiler": "Compiler",
    "driver_package": "Driver package",
    "api_version": "API version",
    "context": "Ran from",
}
_ALWAYS = ("model", "soc", "ram_bytes", "os", "gpu", "driver")


@dataclass(frozen=True, kw_only=True)
class Report:
    cell: Cell
    boundaries: Sequence[Boundary]
    elsewhere: Sequence[tuple[Mapping[str, Fact], Row]]
    """Other devices' facts, and their verdicts."""
    release: str
    where: str
    command: str | None
    reduced_command: str | None
    remarks: Sequence[str]
    excerpts: Mapping[str, str]
    """Kernels and logs, by the file that holds the whole."""
    files: Sequence[str]


def fenced(text: str, language: str = "text") -> str:
    """A block that nothing in the text can close."""
    text = printable(text).strip("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def shell_word(word: str) -> str:
    """One argument, on one line, that a shell does not interpret."""
    if re.fullmatch(r"[\w@%+=:,./-]+", word, re.ASCII):
        return word
    if word.isprintable():
        return "'" + word.replace("'", "'\\''") + "'"
    spelt = "".join(f"\\x{byte:02x}" for byte in word.encode(errors="surrogateescape"))
    return f"$'{spelt}'"


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    escaped = [list(map(escape, row)) for row in rows]
    return tabulate(escaped, head, "github", stralign=None, disable_numparse=True)


def _fact(facts: Mapping[str, Fact], name: str) -> str:
    value = facts.get(name)
    if name == "ram_bytes" and isinstance(value, int):
        return f"{value / 2**30:.1f} GiB"
    if name == "gpu" and facts.get("compile_only"):
        return f"{value} ({COMPILE_ONLY})"
    if value is None:
        return "not reported"
    if name == "gpu" and facts.get("software"):
        return f"{value} (a driver that runs on the CPU)"
    return str(value)


def _verdict(cell: Cell | Row) -> str:
    text = str(cell.outcome)
    if cell.stage:
        text += f" in {cell.stage}"
    if cell.flaky:
        text += " (flaky: another attempt differed)"
    return text


def _excerpt(name: str, text: str) -> str:
    """A log's end, or a kernel's start."""
    lines = text.strip("\n").split("\n")
    if name.endswith("log.txt") and not name.startswith("build"):
        shown = "\n".join(lines[-MOST_LINES:])[-_MOST_CHARACTERS:]
    else:
        shown = "\n".join(lines[:MOST_LINES])[:_MOST_CHARACTERS]
    title = escape(name)
    if shown != "\n".join(lines):
        title += f" (a part of its {len(lines):,} lines)"
    language = {"cl": "c", "comp": "glsl"}.get(name.rpartition(".")[2], "text")
    return f"## {title}\n\n{fenced(shown, language)}"


def _sections(report: Report) -> Iterator[str]:
    cell, facts = report.cell, report.cell.facts
    on = facts.get("gpu") or facts.get("model") or "a device"
    yield f"# {escape(f'{_verdict(cell)} on {on}: {cell.case}')}"
    yield fenced(cell.message or str(cell.outcome))
    own = {"API": cell.api, "Call": cell.call, "Signal": cell.signal, "Kernel": cell.kernel}
    own["Operator"] = cell.op
    own |= {"Version": cell.version and f"{cell.subject} {cell.version}", "Run": cell.run}
    shown = [name for name in _FACTS if name in _ALWAYS or facts.get(name)]
    rows = [(_FACTS[name], _fact(facts, name)) for name in shown]
    yield _table(["", ""], [*rows, *((name, value) for name, value in own.items() if value)])
    yield "## Versions"
    steps = ((b.of, b.last_good or "none on record", b.first_bad) for b in report.boundaries)
    yield _table(["Of", "Last good", "First bad"], steps)
    if report.elsewhere:
        yield "On other devices:"
        names = ("model", "gpu", "driver", "os")
        others = ([*(_fact(f, n) for n in names), _verdict(row)] for f, row in report.elsewhere)
        distinct = list(dict.fromkeys(map(tuple, others)))
        yield _table([*(_FACTS[name] for name in names), "Outcome"], distinct[:_MOST_ROWS])
    yield "## To see it"
    if report.command:
        yield f"With gpu-harness {escape(report.release)}, in this folder, {report.where}:"
        yield fenced(report.command, "sh")
    if report.reduced_command:
        yield "The same with the reduced kernel:"
        yield fenced(report.reduced_command, "sh")
    if report.remarks:
        yield "\n".join(f"- {escape(remark)}" for remark in report.remarks)
    yield from (_excerpt(name, text) for name, text in report.excerpts.items())
    yield "## Files"
    yield fenced("\n".join(report.files[:200]))


def markdown(report: Report) -> str:
    return "\n\n".join(_sections(report)) + "\n"
