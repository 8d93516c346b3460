"""What makes two failures the same one, and which failing cell a user means."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from harness.errors import InputError
from harness.results.cell import VERDICTS, Cell, Observation, Outcome, Stage
from harness.results.history import History
from harness.results.lookup import case_history
from harness.results.order import version_order
from harness.results.rows import Row
from harness.results.selector import Selector, Term, listing
from harness.results.sides import parse_side
from harness.results.store import Store

_CODE = re.compile(r"\b(?:cl|vk)[A-Z]\w+ returned (error -?\d+|success but no object|\w+)")
_ERROR = re.compile(r"\berror\b *:(.+)", re.IGNORECASE)
_UNLINKED = re.compile(r"(?:Cannot find symbol|undefined (?:reference|symbol)|unresolved).*")
_LAST_WORDS = re.compile(r"(?:LLVM ERROR|UNREACHABLE executed|[Aa]ssertion [`'\"]).*")
# A place, as in `/tmp/x.cl:3:9:` or `<Spelling=x.cl:1:2>`, moves with every cut; so does a hint.
_MOVES = re.compile(
    r"<Spelling=[^>]*>|(?<!\S)\S*:\d+(?::\d+)?:?|; did you mean .*|0x[0-9a-f]+|%\d+"
)
_COUNT = re.compile(r"\d+ (?:error|warning|diagnostic)|too many errors", re.IGNORECASE)


def _plain(lines: Iterable[str]) -> tuple[str, ...]:
    kept = (" ".join(_MOVES.sub("", line).split()).strip(": ") for line in lines)
    return tuple(dict.fromkeys(line for line in kept if line and not _COUNT.match(line)))


@dataclass(frozen=True)
class Failure:
    outcome: Outcome
    stage: Stage | None
    call: str | None
    signal: str | None
    code: str | None
    diagnostics: tuple[str, ...]
    """The compiler's errors, or the assertion that it died of, without their places."""

    @classmethod
    def of(cls, seen: Observation) -> Self:
        code = _CODE.search(seen.message)
        said: list[str] = []
        if seen.outcome == Outcome.CRASH:
            said = _LAST_WORDS.findall(seen.log)[:1]
        elif seen.outcome == Outcome.FAIL and seen.stage == Stage.COMPILE:
            said = _ERROR.findall(seen.build_log)
            said = said or _UNLINKED.findall(seen.build_log)
        return cls(seen.outcome, seen.stage, seen.call, seen.signal, code and code[1], _plain(said))

    @property
    def rejected_source(self) -> bool:
        return self.outcome == Outcome.FAIL and bool(self.diagnostics)

    def looks_like(self, other: "Failure") -> bool:
        """Whether the two failures are the same, leaving aside what the compiler said."""
        names = ("outcome", "stage", "call", "signal", "code")
        return all(getattr(self, name) == getattr(other, name) for name in names)

    def stays_in(self, other: "Failure") -> bool:
        """The first diagnostic must still come first, and no new one may follow it."""
        same_words = other.diagnostics[:1] == self.diagnostics[:1]
        nothing_new = set(other.diagnostics) <= set(self.diagnostics)
        return self.looks_like(other) and same_words and nothing_new

    def __str__(self) -> str:
        cause = " in ".join(filter(None, (self.signal or self.code, self.call)))
        head = f"{self.outcome} in {self.stage}" if self.stage else str(self.outcome)
        return ": ".join(filter(None, (head, cause, *self.diagnostics[:1])))


@dataclass(frozen=True)
class Found:
    cell: Cell
    others: tuple[Row, ...]
    """Other cells that fail now and that the user could have meant."""
    history: tuple[Row, ...]
    """Every verdict on the case, oldest first."""
    versions: tuple[str, ...]
    """Of the cell's subject, oldest first."""


def find_failure(store: Store, case: str, device: str | None, where: str | None) -> Found:
    """Finds a cell whose latest verdict is a failure: the newest run's, at the oldest version."""
    store.resolve()
    terms = parse_side(store, where).terms if where else ()
    if device:
        # Tables mark software and compile-only devices with a last character of their own.
        terms += (Term("device", "=", (device.rstrip("*^"),)),)
    selector = Selector(terms)
    with History(store) as history:
        chosen = case_history(history, case, selector)
        every = [row for row in history.of_case(chosen[0].case) if row.outcome in VERDICTS]
    latest = {row.key: row for row in chosen if row.outcome in VERDICTS}
    failing = [row for row in latest.values() if row.outcome.failed]
    if not failing:
        runs = [row.run for row in chosen if row.outcome.failed]
        now = listing(sorted({str(row.outcome) for row in latest.values() or chosen}))
        message = f"{chosen[0].case} does not fail: its latest cells are {now}."
        if runs:
            message += f" It did in an earlier run: add --where run={runs[-1]}"
        raise InputError(message)
    run = next(row.run for row in reversed(chosen) if latest.get(row.key) is row and row in failing)
    declared = store.info(run).versions.get(failing[0].subject or "", ())
    versions = version_order((row.version for row in every if row.version), declared)
    row = min(
        (row for row in failing if row.run == run),
        key=lambda row: (row.flaky, versions.index(row.version) if row.version else 0),
    )
    [cell] = store.cells_at(run, [row.offset])
    return Found(cell, tuple(r for r in failing if r is not row), tuple(every), tuple(versions))
