"""The SVG badge of the standing."""

from collections import Counter
from collections.abc import Sequence
from html import escape

from harness.report.text import counted
from harness.results.diff import Diff, Kind
from harness.results.expectations import Verdict
from harness.results.standing import NOTHING_TESTED, exit_code

_GREEN, _RED, _AMBER, _GREY, _DARK = "#1a7f45", "#c9282d", "#946800", "#566070", "#3b424d"
_LABEL = "GPU matrix"


def badge(counts: Counter[Verdict], diff: Diff) -> str:
    """Coloured as the job is. What neither passed nor fails the job stands apart, in grey."""
    passed = counts[Verdict.PASS] + counts[Verdict.UNEXPECTED_PASS]
    regressions, lost = diff.count(Kind.REGRESSION), diff.count(Kind.LOST)
    words = _words(
        (passed, "pass", "pass"),
        (counts[Verdict.NEW], "fail", "fail"),
        (regressions, "regression", "regressions"),
        (lost, "lost", "lost"),
        (diff.unanswered_apart_from_lost, "unanswered", "unanswered"),
    )
    if any(doubt != NOTHING_TESTED for doubt in diff.doubts):
        words.append("incomplete")
    apart = _words(
        (counts[Verdict.KNOWN], "known failure", "known failures"),
        (counts[Verdict.FLAKY], "flaky", "flaky"),
        (counts[Verdict.UNVERIFIED], "unverified", "unverified"),
    )
    parts = []
    if words:
        colour = {0: _GREEN, 1: _RED, 3: _AMBER}[exit_code(counts, diff)]
        parts.append((", ".join(words), colour))
    if apart or not words:
        parts.append((", ".join(apart) or "no verdict", _GREY))
    return _drawn(parts)


def _words(*counts: tuple[int, str, str]) -> list[str]:
    return [counted(*count) for count in counts if count[0]]


def _drawn(parts: Sequence[tuple[str, str]]) -> str:
    """Each part is a text and the colour behind it."""
    title = escape(f"{_LABEL}: {', '.join(text for text, _ in parts)}")
    shapes, left = [], 0
    for text, colour in [(_LABEL, _DARK), *parts]:
        length = round(6.4 * len(text))
        shapes += [
            f'<rect x="{left}" width="{length + 12}" height="20" fill="{colour}"/>',
            f'<text x="{left + 6}" y="14" textLength="{length}">{escape(text)}</text>',
        ]
        left += length + 12
    body = "\n".join(shapes)
    return f"""\
<svg xmlns="http://www.w3.org/2000/svg" width="{left}" height="20" viewBox="0 0 {left} 20"
 role="img" aria-label="{title}">
<title>{title}</title>
<clipPath id="round"><rect width="{left}" height="20" rx="3"/></clipPath>
<g clip-path="url(#round)" fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">
{body}
</g>
</svg>
"""
