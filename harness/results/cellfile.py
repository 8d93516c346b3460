"""Files of cells that people and other tools made: a JSON list, or one cell after another."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import BinaryIO

from harness.errors import InputError
from harness.results.cell import Cell, Fact, Outcome
from harness.results.lines import dump, parse_object
from harness.results.records import FORMAT, SHA256, FutureFormat, cell_from_json
from harness.results.store import run_id_fault
from harness.yamlfile import quoted

MAX_BYTES = 512 << 20
MAX_CELLS = 500_000
_REQUIRED = ("run", "case", "device", "api", "outcome")
_NAMES = (*_REQUIRED, "subject", "version", "stage")
_KEYWORDS = ("api", "outcome", "stage")
_SPACE = re.compile(r"[ \t\r\n]*")
_SPLIT = "Split it, or import the results folder."
_FORM = "Give a JSON list of cells, or one cell to a line, as `harness matrix --format json` does."


def read_cells(file: BinaryIO, name: str, run: str | None = None) -> list[Cell]:
    """Every cell of the file, checked. `run` takes the place of their own."""
    cells: list[Cell] = []
    shared: dict[str, Mapping[str, Fact]] = {}
    try:
        for line, record in _records(_text(file, name), name):
            try:
                cell = _checked(record, run)
            except (ValueError, RecursionError) as error:
                raise InputError(f"cell {len(cells) + 1}: {error}", name, line) from None
            # A device's facts are in each of its cells; one copy is enough in memory.
            object.__setattr__(cell, "facts", shared.setdefault(repr(cell.facts), cell.facts))
            cells.append(cell)
    except MemoryError:
        cells.clear()
        raise InputError(f"does not fit in this machine's memory. {_SPLIT}", name) from None
    if not cells:
        raise InputError(f"holds no cells. {_FORM}", name)
    return cells


def too_large(name: str) -> InputError:
    limit = f"{MAX_BYTES >> 20} MiB or {MAX_CELLS:,} cells"
    return InputError(f"is over the limit of {limit}. {_SPLIT}", name)


def _text(file: BinaryIO, name: str) -> str:
    # In blocks: read(n) reserves n bytes, however short the file.
    data = bytearray()
    while block := file.read(1 << 20):
        data += block
        if len(data) > MAX_BYTES:
            raise too_large(name)
    try:
        text = data.decode(json.detect_encoding(data[:4]))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"is not UTF-8 text. {_FORM}", name, line) from None
    # Every cell has both keys, and inside text their quotes would be escaped.
    if min(text.count('"case"'), text.count('"device"')) > MAX_CELLS:
        raise too_large(name)
    return text


def _records(text: str, name: str) -> Iterator[tuple[int, object]]:
    """Each value with the line that it starts on. Lists at the top are opened."""
    decode = json.JSONDecoder().raw_decode
    at, line, counted, in_list = 0, 1, 0, False

    def skip(position: int) -> int:
        space = _SPACE.match(text, position)
        return space.end() if space else position

    try:
        while True:
            at = skip(at)
            if at == len(text) and not in_list:
                return
            bracket = "]" if in_list else "["
            if text.startswith(bracket, at):
                at += 1
                in_list = not in_list
                continue
            line += text.count("\n", counted, at)
            counted = at
            record, at = decode(text, at)
            yield line, record
            at = skip(at)
            if in_list and text[at : at + 1] not in (",", "]"):
                raise json.JSONDecodeError("Expecting ',' or ']'", text, at)
            if text.startswith(",", at):
                at += 1
    except json.JSONDecodeError as error:
        raise InputError(f"is not valid JSON: {error.msg}. {_FORM}", name, error.lineno) from None
    except (ValueError, RecursionError):
        raise InputError(
            f"holds a value that is too deep or too long. {_FORM}", name, line
        ) from None


def _keyword(value: object) -> object:
    """People type "OpenCL" and "PASS", which must not become an API and an outcome of their own."""
    return value.strip().lower() if isinstance(value, str) else value


def _checked(record: object, run: str | None) -> Cell:
    if not isinstance(record, dict):
        raise ValueError(f"it is not a JSON object. {_FORM}")
    if record.get("format", FORMAT) != FORMAT:
        raise FutureFormat(record["format"])
    if run:
        record["run"] = run
    for name in _REQUIRED:
        if name not in record:
            raise ValueError(f'it lacks "{name}". Every cell needs {", ".join(_REQUIRED)}.')
    for name in _NAMES:
        value = record.get(name)
        if value is None and (name == "api" or name not in _REQUIRED):
            continue
        if value == "" and name not in _REQUIRED:
            record[name] = None
        elif not isinstance(value, str) or not value.strip():
            found = json.dumps(value)[:40]
            raise ValueError(f'"{name}" must be text in quotes, and not empty. It is {found}.')
    record |= {name: _keyword(record[name]) for name in _KEYWORDS if name in record}
    stages = record.get("stages")
    if isinstance(stages, dict):
        record["stages"] = {_keyword(stage): _keyword(seen) for stage, seen in stages.items()}
    fault = run_id_fault(record["run"])
    if fault:
        raise ValueError(f"{quoted(record['run'])} cannot be a run id: {fault}.")
    # As the store will hold it, so that a second import sees the same cell.
    cell = cell_from_json(parse_object(dump(record)))
    failed = [stage for stage, outcome in cell.stages.items() if outcome and outcome.failed]
    if cell.outcome == Outcome.PASS and failed:
        raise ValueError(f'its outcome is "pass", but its stage {quoted(failed[0])} failed.')
    for artifact in (one for attempt in (cell, *cell.attempts) for one in attempt.artifacts):
        if not SHA256.fullmatch(artifact.sha256):
            raise ValueError(f'the "sha256" of {quoted(artifact.name)} must be 64 hex digits.')
    return _with_failed_attempts(cell)


def _with_failed_attempts(cell: Cell) -> Cell:
    """Other tools give a cell the outcome of its last try, which must not hide an earlier one."""
    failures = [attempt for attempt in cell.attempts if attempt.outcome.failed]
    if not failures or cell.outcome.failed or cell.flaky:
        return cell
    if cell.outcome == Outcome.PASS:
        return replace(cell, flaky=True)
    first = failures[0]
    message = first.message or cell.message
    return replace(
        cell, outcome=first.outcome, stage=first.stage, stages=first.stages, message=message
    )
