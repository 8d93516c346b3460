"""An explanation, for a terminal and as JSON."""

from harness.report.text import counted, wrap
from harness.results.allowlist import AllowList, least_ram, oldest_drivers
from harness.results.explain import Explanation
from harness.results.records import Record
from harness.results.suspects import Suspect


def draw_explanation(case: str, found: Explanation, width: int) -> str:
    counts = f"fails in {counted(found.failing, 'cell')} and passes in {found.passing:,}"
    blocks = [wrap(f"{case} {counts}.", width, hang=2)]
    if found.suspects:
        texts = (f"{n}. {suspect.text}" for n, suspect in enumerate(found.suspects, 1))
        blocks.append(["Suspects, best first", *(x for t in texts for x in wrap(t, width, 2, 3))])
    blocks.append([line for note in found.notes for line in wrap(note, width, hang=2)])
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _suspect(suspect: Suspect) -> Record:
    return {
        "fact": suspect.fact,
        "values": suspect.values,
        "facts": suspect.facts,
        "condition": suspect.condition,
        "explained": suspect.explained,
        "exceptions": suspect.exceptions,
    }


def _version(found: AllowList) -> Record:
    return {
        "subject": found.subject,
        "version": found.version,
        "least_ram_bytes": least_ram(found.passing),
        "oldest_drivers": dict(oldest_drivers(found.passing)),
        "rules": [
            {"verdict": rule.verdict, "match": dict(rule.match), "devices": rule.devices}
            for rule in found.rules
        ],
    }


def explanation_to_json(case: str, found: Explanation) -> Record:
    return {
        "case": case,
        "failing": found.failing,
        "passing": found.passing,
        "suspects": [_suspect(suspect) for suspect in found.suspects],
        "indistinguishable": [suspect.fact for suspect in found.indistinguishable],
        "bad_units": found.bad_units,
        "software_fails": found.software_fails,
        "least_ram_bytes": found.least_ram_bytes,
        "oldest_drivers": dict(found.oldest_drivers),
        "versions": [_version(one) for one in found.lists],
        "notes": found.notes,
    }
