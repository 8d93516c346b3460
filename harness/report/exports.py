"""Cells for other tools: JSON, CSV and JUnit. Each writer streams."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from importlib.resources import files
from typing import Any, TextIO
from xml.etree import ElementTree

from harness.report.text import printable, variant
from harness.results import models
from harness.results.cell import Cell, Stage
from harness.results.diff import state
from harness.results.expectations import Expectations, Verdict, expectation_for, judge
from harness.results.lines import dump
from harness.results.profile import Facts
from harness.results.records import cell_to_json
from harness.results.selector import text_of

_CSV_FIELDS = ("run", "case", "device", "api", "subject", "version", "outcome", "stage")
_CSV_LATER_FIELDS = ("flaky", "duration", "message")
_CSV_FIGURES = {
    models.ON_GPU: "operators_on_gpu",
    models.OPERATORS: "operators",
    models.ERROR: "error",
    models.INIT: "init_ms",
    models.INFERENCE: "inference_ms",
    models.CPU_INFERENCE: "cpu_inference_ms",
    models.PEAK_MEMORY: "peak_memory_bytes",
}
_CSV_FACTS = tuple(Facts())
CSV_COLUMNS = (
    *(*_CSV_FIELDS, *Stage, *_CSV_LATER_FIELDS, *_CSV_FACTS),
    *("op", *_CSV_FIGURES.values(), "measurements"),
)
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_MOST_IN_A_SPREADSHEET_CELL = 32_000
_JUNIT_TAGS = {
    Verdict.NEW: "failure",
    Verdict.ERROR: "error",
    Verdict.UNKNOWN: "error",
    # JUnit has no better word for what is not a pass, and yet does not fail the job.
    Verdict.FLAKY: "skipped",
    Verdict.KNOWN: "skipped",
    Verdict.UNVERIFIED: "skipped",
    Verdict.UNSUPPORTED: "skipped",
    Verdict.SKIPPED: "skipped",
}


def schema_text() -> str:
    """The JSON Schema of what `write_json` writes."""
    return files("harness.results").joinpath("cell.schema.json").read_text("utf-8")


def schema() -> dict[str, Any]:
    return dict(json.loads(schema_text()))


def json_text(record: object) -> str:
    """ASCII, so that it is valid in any encoding and holds no control character."""
    text = dump(record).decode()
    if text.isascii() and "\x7f" not in text:
        return text
    # Slower, but it escapes the rest.
    return json.dumps(json.loads(text), separators=(",", ":"))


def write_list(records: Iterable[object], out: TextIO) -> None:
    """A JSON list with one item to a line."""
    empty = True
    for record in records:
        out.write(("[\n" if empty else ",\n") + json_text(record))
        empty = False
    out.write("[]\n" if empty else "\n]\n")


def write_json(cells: Iterable[Cell], out: TextIO) -> None:
    write_list(map(cell_to_json, cells), out)


def inert(value: object) -> str:
    """A spreadsheet runs text that starts like a formula, unless a quote comes first."""
    if value is None:
        return ""
    text = printable(text_of(value))[:_MOST_IN_A_SPREADSHEET_CELL]
    if text.lstrip().startswith(_FORMULA_STARTS) or text.startswith("\t"):
        return "'" + text
    return text


@lru_cache(maxsize=4096, typed=True)
def csv_field(value: object) -> str:
    """Quoting everything keeps a field whole where the spreadsheet also splits at semicolons.

    Fields repeat from line to line, and `csv.writer` would go through each one every time.
    """
    return '"' + inert(value).replace('"', '""') + '"'


def write_csv(cells: Iterable[Cell], out: TextIO) -> None:
    write_line = start_csv(out)
    for cell in cells:
        write_line(csv_line(cell))


def start_csv(out: TextIO) -> Callable[[Iterable[str]], object]:
    """Writes the heading, and returns what writes a line."""
    out.write(",".join(CSV_COLUMNS) + "\n")
    return lambda fields: out.write(",".join(fields) + "\n")


def csv_line(cell: Cell) -> list[str]:
    row = [getattr(cell, name) for name in _CSV_FIELDS]
    row += map(cell.stages.get, Stage)
    row += [getattr(cell, name) for name in _CSV_LATER_FIELDS]
    row += map(cell.facts.get, _CSV_FACTS)
    return list(map(csv_field, [*row, cell.op, *_figures(cell)]))


def _figures(cell: Cell) -> list[object]:
    """A model's have a column each. Other cases name their own, so all share the last column."""
    own = [each for each in cell.measurements if not each.kernel]
    values = {each.name: each.value for each in own if cell.subject}
    every = "; ".join(f"{each.name}={each.value:.6g} {each.unit}".strip() for each in own)
    return [*map(values.get, _CSV_FIGURES), every]


def write_junit(cells: Iterable[Cell], out: TextIO, expectations: Expectations) -> None:
    """A suite for each device. It is red exactly where the job is."""
    cases: dict[str, list[str]] = defaultdict(list)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for cell in cells:
        verdict = judge(cell, expectations)
        element = _test_case(cell, verdict, expectations)
        cases[cell.device].append(_xml(element) + "\n")
        counts[cell.device].update(["test", _JUNIT_TAGS.get(verdict, "")])
    out.write('<?xml version="1.0" encoding="UTF-8"?>\n')
    out.write(_opening("testsuites", "harness", sum(counts.values(), Counter())))
    for device, texts in cases.items():
        out.write(_opening("testsuite", device, counts[device]))
        out.writelines([*texts, "</testsuite>\n"])
    out.write("</testsuites>\n")


def _element(tag: str, text: str = "", **attributes: object) -> ElementTree.Element:
    element = ElementTree.Element(tag, {k: printable(text_of(v)) for k, v in attributes.items()})
    element.text = printable(text)
    return element


def _xml(element: ElementTree.Element) -> str:
    return ElementTree.tostring(element).decode("ascii")


def _opening(tag: str, name: str, counts: Counter[str]) -> str:
    totals = {f"{what}s": counts[what] for what in ("test", "failure", "error")}
    element = _element(tag, "", name=name, skipped=counts["skipped"], **totals)
    return _xml(element).removesuffix(" />") + ">\n"


def _test_case(cell: Cell, verdict: Verdict, expectations: Expectations) -> ElementTree.Element:
    name = f"{cell.case} [{variant(cell)}]" if variant(cell) else cell.case
    case = _element("testcase", name=name, classname=cell.device, time=f"{cell.duration:.3f}")
    known: Sequence[tuple[str, object]] = [
        *((field, getattr(cell, field)) for field in _CSV_FIELDS),
        ("verdict", verdict),
        *cell.facts.items(),
    ]
    ElementTree.SubElement(case, "properties").extend(
        _element("property", name=key, value=value) for key, value in known if value is not None
    )
    tag = _JUNIT_TAGS.get(verdict)
    if tag:
        message = ": ".join(filter(None, (state(cell), cell.message)))
        entry = expectation_for(cell, expectations)
        if entry and verdict == Verdict.KNOWN:
            message = f"known failure ({entry.reason}): {message}"
        text = "\n\n".join(filter(None, (message, cell.build_log, cell.backtrace)))
        case.append(_element(tag, text, message=message, type=cell.outcome))
    if cell.log:
        case.append(_element("system-out", cell.log))
    return case


WRITERS: dict[str, Callable[[Iterable[Cell], TextIO, Expectations], None]] = {
    "csv": lambda cells, out, _: write_csv(cells, out),
    "junit": write_junit,
}
"""Formats of `harness matrix`. Each is given the cells that never ran too, as errors."""
