"""The shards behind "Will it work on my phone?" and the table of models."""

import csv
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from operator import attrgetter

import msgspec

from harness.report.figures import is_model
from harness.report.phone_names import sold_as
from harness.report.redact import Redactor
from harness.report.site.folder import Folder
from harness.report.site.kinds import Json, Palette
from harness.report.site.night import Night
from harness.report.site.stories import Stories, Story
from harness.results import models
from harness.results.allowlist import (
    SILENT,
    Access,
    AllowList,
    Match,
    Rule,
    allow_lists,
    seen_to_pass,
)
from harness.results.cell import Fact
from harness.results.deletions import Line
from harness.results.order import natural
from harness.results.rows import Row, Seen

_MOST_SPEEDS = 3
_NAMING = ("label", "market_name")

Figure = tuple[str, float, str, str | None]
"""A name, a value, a unit, and whether higher or lower is better."""


class _Metric(msgspec.Struct):
    name: str
    unit: str
    better: str | None
    points: list[list[float]]


def phone_names(nights: Sequence[Night], redactor: Redactor) -> dict[str, str]:
    """By model number."""
    every = (setup.facts for night in nights for one in night.devices for setup in one.setups)
    phones = {str(facts["model"]) for facts in every if facts.get("model") and facts.get("android")}
    return {model: redactor.data(name) for model, name in sold_as(phones).items()}


def chips() -> list[Json]:
    """Common SoCs and the phones that have them. It suggests similar phones, and judges none."""
    lines = (files(__package__) / "chips.csv").read_text("utf-8").splitlines()
    return [
        {
            "socs": [row["soc"], *row["reported as"].split(";")],
            "gpu": row["gpu"],
            "phones": row["phones"].split(";"),
        }
        for row in csv.DictReader(lines)
    ]


def example_app() -> Json:
    return {"source": (files(__package__) / "assets" / "AllowList.java").read_text("utf-8")}


class AnswerWriter:
    """Takes everything redacted. `declared` is each subject's order of versions."""

    def __init__(self, stories: Stories, declared: Mapping[str, Sequence[str]], folder: Folder):
        self._stories, self._declared, self._folder = stories, declared, folder
        self._phones: Palette[tuple[Match, tuple[tuple[str, Fact], ...]]] = Palette()
        self._figures: dict[tuple[Line, int], dict[int, list[Figure]]] = {}
        self._told = cache(self._tell)
        self._plain_shard = cache(self._shard)

    def write(self, standing: Night, damaged: int) -> str:
        measured: dict[str, set[str]] = {}
        for line, name, _, _ in (one for night in self._stories.nights for one in night.metrics):
            measured.setdefault(line[0], set()).add(name)
        subjects = {trace.line[0]: trace.line[2] for trace in standing.traces}
        cases = []
        for case, subject in subjects.items():
            own = self._stories.of(case)
            model = bool(subject) and is_model(case, measured.get(case, ()))
            if model or case in measured:
                shard = self._shard(own, case, model)
            else:
                shard = self._plain_shard(own)
            cases.append({"case": case, "model": model, "subject": bool(subject), "shard": shard})
        # People come for models and workloads. The sort is stable, so the rest stay in order.
        cases.sort(key=lambda one: (not one["model"], not one["subject"]))
        phones = [{"match": dict(match), "names": names} for match, names in self._phones]
        return self._folder.shard({"cases": cases, "phones": phones, "damaged": damaged})

    def _shard(self, own: tuple[Story, ...], case: str | None = None, model: bool = False) -> str:
        """Without a `case` there are no figures, so cases that fared alike share the shard."""
        self._figures.clear()
        lists = allow_lists((track for story in own for track in story.tracks), self._declared)
        versions = []
        worked: dict[str | None, dict[Match, tuple[int, str | None]]] = {}
        for found in lists:
            earlier = worked.setdefault(found.subject, {})
            versions.append(self._version(found, earlier, case))
            for rule in found.rules:
                if rule.verdict == Access.ALLOW:
                    earlier[rule.match] = self._told(rule)["phone"], found.version
        table = self._table(case, own, lists) if case and model else None
        return self._folder.shard({"versions": versions, "table": table})

    def _version(
        self, found: AllowList, earlier: dict[Match, tuple[int, str | None]], case: str | None
    ) -> Json:
        rules = []
        for rule in found.rules:
            told = self._told(rule)
            if rule.verdict != Access.ALLOW and rule.match in earlier:
                told = told | {"worked": earlier[rule.match][1]}
            if rule.verdict == Access.ALLOW and case:
                told = told | _speed(self._figures_of(case, _newest(rule)))
            rules.append(told)
        tested = {rule.match for rule in found.rules} if earlier else set()
        return {
            "subject": found.subject,
            "version": found.version,
            "rules": rules,
            "notes": seen_to_pass(found.passing, found.version),
            "untested": [last for match, last in earlier.items() if match not in tested],
        }

    def _tell(self, rule: Rule) -> Json:
        own = [track.last.facts for track in rule.tracks if track.match == rule.match]
        names = {(name, facts[name]) for facts in own for name in _NAMING if facts.get(name)}
        cell = _newest(rule)
        return {
            "phone": self._phones[rule.match, tuple(sorted(names, key=str))],
            "verdict": rule.verdict,
            "reason": rule.reason,
            "run": cell.run,
            "device": cell.device,
            "units": len(rule.devices),
        }

    def _table(self, case: str, own: Sequence[Story], lists: Sequence[AllowList]) -> list[Json]:
        """Each device's latest verdict on each version, with its figures."""
        rank = {(found.subject, found.version): at for at, found in enumerate(lists)}

        def order(story: Story) -> tuple[object, ...]:
            row = story.rows[-1]
            place = (not story.tracks[-1].on_hardware, natural(row.device), row.api or "")
            return *place, rank[row.subject, row.version]

        table = []
        for story in sorted(own, key=order):
            answered = (at for at, row in enumerate(story.rows) if row.outcome not in SILENT)
            at = max(answered, default=-1)
            row = story.rows[at]
            figures = self._figures_of(case, row)
            table.append(
                {
                    name: getattr(row, name)
                    for name in ("device", "api", "subject", "version", "run")
                }
                | {"facts": row.facts, "kind": story.looks[at].drawn()}
                | {"figures": {name: (value, unit) for name, value, unit, _ in figures}}
                | _speed(figures)
            )
        return table

    def _figures_of(self, case: str, row: Row) -> list[Figure]:
        line, night = (case, row.api, row.subject, row.version), row.offset
        if (line, night) not in self._figures:
            by_place = self._figures[line, night] = {}
            packed = self._stories.traces[case][line][night].metrics
            for metric in msgspec.json.decode(packed, type=list[_Metric]):
                for place, value, *_ in metric.points:
                    figure = (metric.name, value, metric.unit, metric.better)
                    by_place.setdefault(int(place), []).append(figure)
        return self._figures[line, night].get(self._stories.places[night][row.device], [])


def _newest(rule: Rule) -> Row:
    cells: Sequence[Seen] = rule.deciding
    newest = max(cells, key=attrgetter("offset"))
    assert isinstance(newest, Row)
    return newest


def _speed(figures: Sequence[Figure]) -> Json:
    timed = [figure[:3] for figure in figures if figure[3]]
    # How long a model takes to start matters less than how fast it then runs.
    timed.sort(key=lambda figure: figure[0] == models.INIT)
    values = {name: value for name, value, _, _ in figures if value > 0}
    speedup = None
    if models.INFERENCE in values and models.CPU_INFERENCE in values:
        speedup = values[models.CPU_INFERENCE] / values[models.INFERENCE]
    return {"speeds": timed[:_MOST_SPEEDS], "speedup": speedup}
