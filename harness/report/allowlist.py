"""An allow list, for a terminal, for an app and for a spreadsheet."""

import csv
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import TextIO

from tabulate import tabulate

from harness.report.exports import inert
from harness.report.text import one_line, wrap
from harness.results.allowlist import (
    MATCH_KEYS,
    Access,
    AllowList,
    Rule,
    least_ram,
    oldest_drivers,
    seen_to_pass,
    speedup,
)
from harness.results.records import Record
from harness.results.selector import listing

NO_RULE = "No rule: only software and compile-only devices, or none that says what it is, ran it."
_EVIDENCE = ("devices", "runs", "passes", "failures", "last_run", "date")
_FIGURES = ("least_ram_bytes", "speedup")
_HEADERS = ("verdict", "model", "android", "api", "gpu", "driver", "reason", "devices")

Dates = dict[str, datetime | None]
"""Every run, oldest first, with its date."""


def allow_list_to_json(case: str, found: AllowList, dates: Dates) -> Record:
    """It ships inside an app, so it holds no device's name and no message."""
    age = {run: at for at, run in enumerate(dates)}
    return {
        "case": case,
        "subject": found.subject,
        "version": found.version,
        "default": Access.UNKNOWN,
        "least_ram_bytes": least_ram(found.passing),
        "oldest_drivers": dict(oldest_drivers(found.passing)),
        "rules": [
            {
                "verdict": rule.verdict,
                "reason": rule.reason,
                "match": dict(rule.match),
                "evidence": _evidence(rule, dates, age.__getitem__),
            }
            for rule in found.rules
        ],
    }


def _evidence(rule: Rule, dates: Dates, age: Callable[[str], int]) -> Record:
    last_run = max((cell.run for cell in rule.deciding), key=age)
    date = dates[last_run]
    faster = speedup(rule.passing)
    return {
        "devices": len(rule.devices),
        "runs": sum(track.runs for track in rule.tracks),
        "passes": sum(len(track.passes) for track in rule.tracks),
        "failures": sum(len(track.failures) for track in rule.tracks),
        "last_run": last_run,
        "date": date and date.date().isoformat(),
        "least_ram_bytes": least_ram(rule.passing),
        "speedup": faster and float(f"{faster:.3g}"),
    }


def write_rules_csv(rules: Sequence[Record], out: TextIO) -> None:
    """Takes the rules of `allow_list_to_json`."""
    writer = csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_ALL)
    columns = ("verdict", "reason", *MATCH_KEYS, *_EVIDENCE, *_FIGURES)
    out.write(",".join(columns) + "\n")
    for rule in rules:
        fields = rule | rule["match"] | rule["evidence"]
        writer.writerow(inert(fields.get(column)) for column in columns)


def draw_allow_list(case: str, found: AllowList, width: int) -> str:
    title = " ".join(filter(None, (case, found.subject and f"on {found.subject}", found.version)))
    if not found.rules:
        return "\n".join([*wrap(title, width, hang=2), *wrap(NO_RULE, width, hang=2)])
    rows = []
    for rule in sorted(found.rules, key=lambda rule: list(Access).index(rule.verdict)):
        told = {"verdict": rule.verdict, "reason": rule.reason, "devices": listing(rule.devices, 3)}
        fields = dict(rule.match) | told
        rows.append([one_line(str(fields.get(name, "-"))) for name in _HEADERS])
    notes = [*seen_to_pass(found.passing), "Any other phone is unknown."]
    blocks = (
        wrap(title, width, hang=2),
        [tabulate(rows, _HEADERS, disable_numparse=True)],
        [line for note in notes for line in wrap(note, width, hang=2)],
    )
    return "\n\n".join("\n".join(block) for block in blocks)
