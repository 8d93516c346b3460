"""Known failures, and the verdict that joins them with what was observed."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from harness.errors import InputError
from harness.project import builtin_cases, project_root
from harness.results.cell import FAILURES, OUTCOMES, Cell, Observation, Outcome, Stage
from harness.results.likeness import is_like
from harness.results.profile import Facts
from harness.results.rows import Row, Seen, selectable
from harness.results.selector import Selector, Term, matches_pattern
from harness.yamlfile import Node, if_given, quoted, read_yaml, suggestion

DEFAULT_PATH = Path("cases/expectations.yaml")
_KEYS = ("case", "where", "outcome", "stage", "message", "like", "flaky", "gone", "reason")
_WHERE_KEYS = ("device", "api", "subject", "version", *Facts())
_HINTS = {key: f'Put it under "where", as in where: {{{key}: ...}}.' for key in _WHERE_KEYS}
_BOUND = re.compile(r"(!=|>=|<=|<|>)\s*(.+)", re.DOTALL)
_BETWEEN_BOUNDS = re.compile(r"(?<![, ])[, ]+(?=[<>]|!=)")


class Verdict(StrEnum):
    """What an outcome means for the job, given the expectations. The worst comes first."""

    NEW = "failed"
    ERROR = "error"
    UNKNOWN = "unknown outcome"
    FLAKY = "flaky"
    UNEXPECTED_PASS = "unexpected pass"
    KNOWN = "known failure"
    UNVERIFIED = "unverified"
    UNSUPPORTED = "unsupported"
    SKIPPED = "skipped"
    PASS = "pass"

    @property
    def fails_job(self) -> bool:
        return self in (Verdict.NEW, Verdict.ERROR, Verdict.UNKNOWN)


@dataclass(frozen=True)
class Expectation:
    case: str
    reason: str
    outcomes: frozenset[Outcome]
    where: Selector = Selector()  # noqa: RUF009
    stage: Stage | None = None
    message: str = ""
    flaky: bool = False
    """Whether a pass is no surprise."""
    place: str = ""
    """File and line."""
    gone: str | None = None
    """For a cell that is accepted as gone: the run of its last verdict, or "true" for any."""
    like: str | None = None
    """The message that was accepted. Another kind of miss, or a much larger one, is not covered."""

    def names(self, case: str) -> bool:
        """A test's name also covers its parameters, and a file's name its tests."""
        names = (case, case.partition("[")[0], case.partition("::")[0])
        return any(matches_pattern(self.case, name) for name in names)

    def allows(self, seen: Observation | Row) -> bool:
        return (
            seen.outcome in self.outcomes
            and self.stage in (None, seen.stage)
            and self.message in seen.message
            and (self.like is None or is_like(seen.message, self.like))
        )


class Expectations:
    def __init__(self, entries: Iterable[Expectation] = ()):
        self._entries = tuple(entries)
        self._by_case: dict[str, list[Expectation]] = {}

    def __iter__(self) -> Iterator[Expectation]:
        return iter(self._entries)

    def about(self, cell: Seen) -> list[Expectation]:
        """The entries for this case on this device, whatever failure they name."""
        if not self.of_case(cell.case):
            return []
        return [one for one in self._matching(cell) if not one.gone]

    def is_gone(self, last_verdict: Seen) -> bool:
        """Whether the loss of this verdict was accepted."""
        runs = ("true", last_verdict.run)
        return any(one.gone in runs for one in self._matching(last_verdict))

    def of_case(self, case: str) -> list[Expectation]:
        """The entries for this case, on any device."""
        if case not in self._by_case:
            self._by_case[case] = [one for one in self._entries if one.names(case)]
        return self._by_case[case]

    def _matching(self, cell: Seen) -> list[Expectation]:
        return [one for one in self.of_case(cell.case) if one.where.matches(selectable(cell))]


def deciding_failure(cell: Seen) -> Observation | Row:
    """Returns the attempt to judge: one with wrong values if there is any, else the cell itself."""
    if not cell.ever_wrong or cell.outcome == Outcome.WRONG:
        return cell
    if isinstance(cell, Row) and cell.later_wrong:
        return cell.later_wrong
    if isinstance(cell, Cell):
        for attempt in cell.attempts:
            if attempt.outcome == Outcome.WRONG:
                return attempt
    return Observation(outcome=Outcome.WRONG, stage=Stage.EXECUTION)


def expectation_for(cell: Seen, expectations: Expectations) -> Expectation | None:
    """The entry that names this very failure, or else one that expected something else here."""
    entries = expectations.about(cell)
    failure = deciding_failure(cell)
    for entry in entries:
        if entry.allows(failure):
            return entry
    return entries[0] if entries else None


def judge(cell: Seen, expectations: Expectations) -> Verdict:
    if cell.outcome not in OUTCOMES:
        return Verdict.UNKNOWN
    if cell.outcome == Outcome.ERROR:
        return Verdict.ERROR
    if cell.flaky and not cell.ever_wrong:
        return Verdict.FLAKY
    failure = deciding_failure(cell)
    if failure.outcome.failed:
        known = any(one.allows(failure) for one in expectations.about(cell))
        if known or cell.marked_xfail:
            return Verdict.KNOWN
        return Verdict.NEW
    if cell.outcome == Outcome.PASS:
        entries = expectations.about(cell)
        # A cell that is known to be flaky is expected to pass at times.
        if entries and not any(one.flaky for one in entries):
            return Verdict.UNEXPECTED_PASS
        return Verdict.PASS
    if cell.outcome == Outcome.UNVERIFIED:
        # Not an unexpected pass, even where a failure was expected: nothing shows that it is gone.
        return Verdict.UNVERIFIED
    if cell.outcome == Outcome.UNSUPPORTED:
        return Verdict.UNSUPPORTED
    return Verdict.SKIPPED


def load_expectations(*paths: Path | None) -> Expectations:
    """The entries of these files. A file that is not there has none."""
    roots = (read_yaml(path) for path in paths if path and path.exists())
    return Expectations(entry for root in roots for entry in parse_expectations(root))


def project_expectations(path: Path | None = None) -> Expectations:
    """What a run is judged by: the project's own file, or `path`, and the built-in cases' file."""
    if path and not path.exists():
        raise InputError("there is no such file.", path)
    files = (path or project_root() / DEFAULT_PATH, builtin_cases() / DEFAULT_PATH.name)
    return load_expectations(*{file.resolve(): file for file in files}.values())


def entry_list(root: Node) -> Node:
    """The list of entries, which may stand alone or under the key "expectations"."""
    if root.is_list:
        return root
    return root.mapping(["expectations"]).get("expectations", root)


def parse_expectations(root: Node) -> list[Expectation]:
    return [_entry(node) for node in entry_list(root).items()]


def _entry(node: Node) -> Expectation:
    keys = node.mapping(_KEYS, "this expectation", required=("case", "reason"), hints=_HINTS)
    flaky = "flaky" in keys and keys["flaky"].flag()
    gone = None
    if "gone" in keys:
        gone = _gone(keys)
    if gone:
        outcomes: frozenset[Outcome] = frozenset()
    elif "outcome" in keys:
        outcomes = _outcomes(keys["outcome"])
    elif flaky:
        outcomes = FAILURES - {Outcome.WRONG}
    else:
        raise node.error(
            'this expectation lacks the key "outcome". Name the failure, as in "outcome: crash", '
            "so that a different one still fails the job."
        )
    return Expectation(
        case=keys["case"].text(),
        reason=keys["reason"].text().strip(),
        outcomes=outcomes,
        where=if_given(keys, "where", _where, Selector()),
        stage=Stage(keys["stage"].choice(list(Stage))) if "stage" in keys else None,
        message=if_given(keys, "message", Node.text, ""),
        like=keys["like"].text(empty=True) if "like" in keys else None,
        flaky=flaky,
        place=f"{node.path.name}:{node.line}",
        gone=gone,
    )


def _gone(keys: Mapping[str, Node]) -> str | None:
    text = keys["gone"].text()
    if text.lower() in ("false", "no", "off"):
        return None
    for key in sorted(keys.keys() - {"case", "where", "gone", "reason"}):
        raise keys[key].error(f'a cell that is gone has no "{key}". Delete one of the two keys.')
    if text.lower() in ("true", "yes", "on"):
        return "true"
    return text


def _outcomes(node: Node) -> frozenset[Outcome]:
    words = [word.strip() for text in node.texts() for word in re.split("[,|]", text)]
    for word in words or [""]:
        if word == Outcome.ERROR:
            raise node.error('"error" cannot be expected: it says nothing about the GPU. Mend it.')
        if word == Outcome.UNVERIFIED:
            raise node.error('"unverified" does not fail the job, so it needs no entry. Delete it.')
        if word not in FAILURES:
            advice = suggestion(word, sorted(FAILURES))
            raise node.error(f"{quoted(word)} is not a failure that can be expected. {advice}")
    return frozenset(map(Outcome, words))


def _where(node: Node) -> Selector:
    if not node.is_text:
        pairs = node.mapping(_WHERE_KEYS)
        return Selector(tuple(term for key, value in pairs.items() for term in _terms(key, value)))
    text = node.text()
    try:
        selector = Selector.parse(text)
    except InputError as error:
        raise node.error(str(error)) from None
    for key in sorted(selector.keys.difference(_WHERE_KEYS)):
        raise node.error(
            f'"where" has an unknown key {quoted(key)}. {suggestion(key, _WHERE_KEYS)}'
        )
    return selector


def _terms(key: str, node: Node) -> list[Term]:
    """A list is a choice of values, and text such as ">=512.5, <512.7" is a range."""
    values = node.texts() or (node.text(),)
    if not any(value.startswith(("<", ">", "!=")) for value in values):
        return [Term(key, "=", tuple(value.removeprefix("=") for value in values))]
    pieces = [piece for value in values for piece in _BETWEEN_BOUNDS.split(value)]
    bounds = list(filter(None, (_BOUND.fullmatch(piece.strip()) for piece in pieces)))
    if len(bounds) < len(pieces):
        raise node.error(f'"{key}" must be values, or bounds such as ">=512.5, <512.7", not both.')
    return [Term(key, match[1], (match[2],)) for match in bounds]
