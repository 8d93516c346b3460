"""Writes failures and lost cells into expectations.yaml, below whatever is there."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.atomic import replacing
from harness.errors import InputError
from harness.results.cell import Outcome, Stage
from harness.results.expectations import (
    Expectation,
    deciding_failure,
    entry_list,
    parse_expectations,
)
from harness.results.likeness import trimmed
from harness.results.rows import Seen, selectable
from harness.results.selector import Selector, Term, text_of
from harness.yamlfile import MAX_BYTES, parse_yaml, read_text, scalar

_SCOPE = ("api", "subject", "version", "gpu", "driver", "android")
_HEADER = "# Known failures. They still run and still show, but do not fail the job.\n"
_ERROR_CODE = re.compile(r"\b(?:CL_[A-Z_]+|VK_ERROR_[A-Z_]+|GL_[A-Z_]+)\b")


@dataclass(frozen=True)
class Addition:
    text: str
    """The entries as YAML, with no indentation."""
    count: int


def entries_for(failures: Sequence[Seen], run: Sequence[Seen], reason: str | None) -> Addition:
    """Returns the entries that accept these failures.

    Each is limited to the GPU and driver that failed, or to the device if an identical one passes.
    """
    cases = {cell.case for cell in failures}
    passes: dict[str, list[Seen]] = {case: [] for case in cases}
    for cell in run:
        if cell.case in cases and cell.outcome == Outcome.PASS:
            passes[cell.case].append(cell)
    entries: dict[Expectation, str] = {}
    alike: dict[Expectation, list[Expectation]] = defaultdict(list)
    for cell in failures:
        known = selectable(cell)
        terms = [Term(key, "=", (text_of(known[key]),)) for key in _SCOPE if known.get(key)]
        twin = any(Selector(tuple(terms)).matches(selectable(one)) for one in passes[cell.case])
        if twin or not known.get("gpu"):
            terms.insert(0, Term("device", "=", (cell.device,)))
        failure = deciding_failure(cell)
        outcomes = frozenset({failure.outcome})
        entry = Expectation(cell.case, "", outcomes, Selector(tuple(terms)), failure.stage)
        why = reason or _default_reason(cell.run, failure.message)
        entry = replace(entry, flaky=cell.flaky)
        if not any(one.allows(failure) for one in alike[entry]):
            alike[entry].append(_narrowed(entry, failure.message))
            entries[alike[entry][-1]] = why
    return Addition("".join(_yaml(entry, why) for entry, why in entries.items()), len(entries))


def _default_reason(run: str, message: str) -> str:
    said = " ".join(message.split())[:200]
    if not said:
        return f"Accepted from run {run}"
    return f"Accepted from run {run}: {said}"


def _narrowed(entry: Expectation, message: str) -> Expectation:
    """Binds the entry to the failure's error code, or to how far its values were off.

    What a crash or a hang prints varies too much to bind.
    """
    if Outcome.WRONG in entry.outcomes:
        return replace(entry, like=trimmed(message))
    code = _ERROR_CODE.search(message)
    if Outcome.FAIL in entry.outcomes and code:
        return replace(entry, message=code[0])
    return entry


def gone_entries(last_verdicts: Sequence[Seen], reason: str | None) -> Addition:
    """Returns the entries that accept the loss of these cells.

    Each names the run of the last verdict, so that a cell which returns can be lost again.
    """
    texts = []
    for cell in last_verdicts:
        known = selectable(cell)
        keys = (key for key in ("device", "api", "subject", "version") if known[key])
        where = Selector(tuple(Term(key, "=", (text_of(known[key]),)) for key in keys))
        entry = Expectation(cell.case, "", frozenset(), where, gone=cell.run)
        texts.append(_yaml(entry, reason or "Accepted as gone"))
    return Addition("".join(texts), len(texts))


def _yaml(entry: Expectation, reason: str) -> str:
    lines = [f"- case: {scalar(entry.case)}", "  where:"]
    for term in entry.where.terms:
        value = term.values[0]
        # An "=" keeps a value that starts like a bound from being read as one.
        if value.startswith(("<", ">", "=", "!=")):
            value = f"={value}"
        lines.append(f"    {term.key}: {scalar(value)}")
    lines += [f"  outcome: {outcome}" for outcome in entry.outcomes]
    if entry.stage in tuple(Stage):
        lines.append(f"  stage: {entry.stage}")
    if entry.message:
        lines.append(f"  message: {scalar(entry.message)}")
    if entry.like is not None:
        lines.append(f"  like: {scalar(entry.like)}")
    if entry.flaky:
        lines.append("  flaky: true")
    if entry.gone:
        lines.append(f"  gone: {scalar(entry.gone)}")
    return "\n".join([*lines, f"  reason: {scalar(reason)}", ""])


def _indent_of_last_dash(lines: Sequence[str]) -> str:
    for line in reversed(lines):
        dash = re.match(r"( *)-( |$)", line)
        if dash:
            return dash[1]
    return ""


def extended(path: Path, addition: Addition) -> str:
    """The file's text with the entries added, in its own indentation and line ends."""
    text = read_text(path) if path.exists() else _HEADER
    root = parse_yaml(text, path)
    before = parse_expectations(root)
    newline = "\r\n" if "\r\n" in text else "\n"
    text = text.replace("\r\n", "\n").rstrip("\n")
    if text.strip():
        text += "\n"
    # After a marker that ends the document, the new entries would be a second one.
    text = re.sub(r"(?m)^(\.\.\.|---)\s*\Z", "", text)
    if before:
        above = text.splitlines()[: entry_list(root).items()[0].line]
        indent = _indent_of_last_dash(above)
    else:
        # Nothing can be appended to an empty value such as `[]`, so it goes.
        text = re.sub(r"(?m)^(expectations:|) *(\[ *\]|\{ *\}|~|null)", r"\1", text)
        if not re.search(r"(?m)^expectations:", text):
            text += "expectations:\n"
        indent = "  "
    text += "".join(indent + line for line in addition.text.splitlines(keepends=True))
    if len(text.encode()) > MAX_BYTES:
        raise InputError(
            f"would grow past its limit of {MAX_BYTES >> 20} MiB. Accept fewer failures with "
            '--where, or cover many at once with a pattern such as "builtin/test_conv*".',
            path,
        )
    try:
        fits = len(parse_expectations(parse_yaml(text, path))) == len(before) + addition.count
    except InputError:
        fits = False
    if not fits:
        raise InputError(
            'cannot be added to as it is laid out. Start each entry with "- " on its own line, '
            "or paste in what --dry-run prints.",
            path,
        )
    return text.replace("\n", newline)


def save(path: Path, text: str) -> None:
    """Replaces the file in one step, so that it is never half written."""
    try:
        with replacing(path) as draft:
            draft.write_bytes(text.encode())
    except OSError as error:
        raise InputError(
            f"cannot be written: {error.strerror}. --dry-run prints the entries instead.", path
        ) from None
