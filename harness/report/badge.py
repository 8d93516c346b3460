"""The SVG badge of the standing."""

from collections.abc import Mapping
from html import escape

from harness.results.diff import Diff, Kind
from harness.results.standing import NOTHING_TESTED

_GREEN, _RED, _AMBER, _GREY = "#1a7f45", "#c9282d", "#946800", "#566070"


def badge(counts: Mapping[str, int], diff: Diff, label: str = "GPU matrix") -> str:
    """`counts` are cells by tone. Green needs a pass, no failure and no open question."""
    passed, failed, unverified = (counts.get(tone, 0) for tone in ("pass", "failed", "unverified"))
    regressions, lost = diff.count(Kind.REGRESSION), diff.count(Kind.LOST)
    unanswered = diff.unanswered_apart_from_lost
    incomplete = any(doubt != NOTHING_TESTED for doubt in diff.doubts)
    parts = {
        "pass": passed,
        "fail": failed,
        "regression" if regressions == 1 else "regressions": regressions,
        "lost": lost,
        "unanswered": unanswered,
        "unverified": unverified,
    }
    words = [f"{count:,} {word}" for word, count in parts.items() if count]
    if incomplete:
        words.append("incomplete")
    text = ", ".join(words) or "no verdict"
    if failed or regressions:
        colour = _RED
    elif lost or unanswered or incomplete:
        colour = _AMBER
    elif passed and not unverified:
        colour = _GREEN
    else:
        colour = _GREY
    left, right = (round(6.4 * len(words)) + 12 for words in (label, text))
    label = escape(label)
    return f"""\
<svg xmlns="http://www.w3.org/2000/svg" width="{left + right}" height="20" role="img" \
aria-label="{label}: {text}">
<title>{label}: {text}</title>
<rect width="{left + right}" height="20" rx="3" fill="{colour}"/>
<path d="M3 0H{left}V20H3a3 3 0 0 1-3-3V3a3 3 0 0 1 3-3" fill="#3b424d"/>
<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">
<text x="6" y="14" textLength="{left - 12}">{label}</text>
<text x="{left + 6}" y="14" textLength="{right - 12}">{text}</text>
</g>
</svg>
"""
