"""A cell in pytest's own terms: passed, failed, skipped or xfailed, and the text to show."""

import hashlib
import re
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import pytest

from harness.errors import HarnessError
from harness.project import builtin_cases
from harness.report.text import printable
from harness.results.cell import Cell, Outcome
from harness.results.expectations import Verdict

_PACKAGE = Path(__file__).parents[1]
_LOG_LINES = 40
_LOG_LINES_SHOWN = 10
"""A longer log of the driver's is left to a file."""
_SENDABLE = (bool, int, float, str, type(None))
_LETTERS = {
    "wrong": "W",
    "crash": "C",
    "hang": "H",
    "fallback": "F",
    "error": "E",
    "unverified": "?",
    "unsupported": "u",
    "flaky": "~",
}
_COUNTED_APART = ("error", "flaky", "unverified")


def announce(
    item: pytest.Item,
    cell: Cell,
    verdict: Verdict,
    attempt: Sequence[pytest.TestReport],
    started: float,
) -> None:
    """Logs one result for all attempts. `attempt` has pytest's reports of the deciding one."""
    own = None
    # The case's own traceback helps where its check or its Python failed, and not otherwise.
    if cell.outcome in (Outcome.WRONG, Outcome.ERROR):
        own = next((report.longrepr for report in attempt if report.failed), None)
    where = f" in {cell.stage}" if cell.stage else ""
    headline = printable(f"{cell.outcome}{where}: {cell.message}")
    marked = next((r.wasxfail for r in attempt if hasattr(r, "wasxfail")), None)
    outcome: Literal["passed", "failed", "skipped"] = "passed"
    longrepr: Any = None
    extra: dict[str, Any] = {"harness_word": "flaky" if cell.flaky else str(cell.outcome)}
    if verdict == Verdict.KNOWN:
        outcome, longrepr, extra = "skipped", headline, {"wasxfail": marked or headline}
    elif verdict.fails_job:
        outcome, longrepr = "failed", own or headline
        extra["harness_word"] = str(cell.outcome)
    elif cell.outcome in (Outcome.UNVERIFIED, Outcome.UNSUPPORTED, Outcome.SKIPPED):
        line = (item.location[1] or 0) + 1
        outcome, longrepr = "skipped", (str(item.path), line, printable(cell.message))
    sections = list(attempt[-1].sections) if attempt else []
    if outcome == "failed":
        texts = {"build log": cell.build_log, "backtrace": cell.backtrace}
        if has_long_log(cell):
            # The recorder knows where the results are, and turns this into a path.
            extra["harness_log"] = log_name(cell)
        else:
            texts["driver's log"] = cell.log
        sections += [(title, _excerpt(text)) for title, text in texts.items() if text.strip()]
    stop, keywords = time.time(), dict.fromkeys(item.keywords, 1)
    # As text, which is how JUnit has them: a worker cannot send a numpy number.
    properties = [
        (name, value if type(value) in _SENDABLE else str(value))
        for name, value in item.user_properties
    ]
    report = partial(
        pytest.TestReport,
        item.nodeid,
        item.location,
        keywords,  # type: ignore[arg-type]
        start=started,
        stop=stop,
        user_properties=properties,
    )
    # pytest's plugins expect all three phases. The call carries the result.
    log = item.ihook.pytest_runtest_logreport
    log(report=report("passed", None, "setup", duration=0.0))
    log(report=report(outcome, longrepr, "call", sections, duration=stop - started, **extra))
    log(report=report("passed", None, "teardown", duration=0.0))


def has_long_log(cell: Cell) -> bool:
    return cell.log.count("\n") > _LOG_LINES_SHOWN


def log_name(cell: Cell) -> str:
    """Of a failing cell's log, within the folder of its run."""
    words = (cell.case.rpartition("/")[2], cell.device, cell.version)
    readable = re.sub(r"[^\w.]+", "-", "-".join(filter(None, words)), flags=re.ASCII)[-80:]
    digest = hashlib.sha256(ascii(tuple(map(str, cell.key))).encode()).hexdigest()[:6]
    return f"logs/{readable.strip('.-')}-{digest}.txt"


def own_frames(item: pytest.Function, raised: pytest.ExceptionInfo[BaseException]) -> Any:
    """Returns where the case made a mistake that the harness has put in words, or None."""
    if not isinstance(raised.value, HarnessError) or item.config.getoption("fulltrace", False):
        return None
    frames = raised.traceback.cut(path=item.path).filter(lambda frame: not _ours(Path(frame.path)))
    shown = raised.getrepr(style="short", tbfilter=lambda _: frames, chain=False)
    if shown.reprcrash:
        shown.reprcrash.message = printable(f"error: {raised.value}")
    return shown


def _ours(path: Path) -> bool:
    return path.is_relative_to(_PACKAGE) and not path.is_relative_to(builtin_cases())


def _excerpt(text: str) -> str:
    lines = printable(text).splitlines()
    if len(lines) > _LOG_LINES:
        lines[_LOG_LINES // 2 : -_LOG_LINES // 2] = ["[... the cell has the rest ...]"]
    return "\n".join(lines)


def status(report: pytest.TestReport) -> tuple[str, str, str] | None:
    """The category, the letter and the word that pytest prints for a cell."""
    word = getattr(report, "harness_word", None)
    if word not in _LETTERS:
        return None
    category = word if word in _COUNTED_APART else report.outcome
    return category, _LETTERS[word], word.upper()
