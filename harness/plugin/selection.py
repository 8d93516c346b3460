"""Which of the collected cells run: by presence, `-k`, `--where` and `--full`."""

import re
from collections.abc import Sequence
from pathlib import Path

import pytest

from harness.devices.entry import Entry, Kind
from harness.devices.facts_cache import recall
from harness.devices.survey import Survey, survey
from harness.plugin.options import option
from harness.plugin.recorder import say
from harness.plugin.targets import Planned, Target, plans_of
from harness.results.profile import Facts
from harness.results.selector import Selector
from harness.waits import LOG, AsNotices, progress

_NOT_FACTS = frozenset({"device", "api", "subject", "version", "case", "tag", "tags"})
_SOFTWARE_NAMES = ("pocl", "llvmpipe", "mesa")
"""With version numbers, these are all that `-k` can match in a software driver's facts."""
_K_FACTS = ("vendor", "family", "gpu", "model", "soc", "abi", "driver")


def keywords(entry: Entry, facts: Facts) -> set[str]:
    """What `-k` matches beside the node id. A word with spaces is also there without them."""
    # The processor behind a software driver must not answer to `-k intel` or `-k amd`.
    named = ("family", "driver") if facts.software else _K_FACTS
    words = [entry.name, *entry.tags, *(facts[name] for name in named)]
    if facts.android:
        words.append(f"android{facts.android}")
    if facts.software or entry.kind is Kind.SOFTWARE:
        words.append("software")
    if facts.compile_only:
        words.append("compile_only")
    found = [str(word) for word in words if word]
    return {*found, *(re.sub(r"[\W_]+", "", word) for word in found)}


def _may_name_a_software_driver(expression: str) -> bool:
    for word in re.findall(r"[^\s()]+", expression.lower()):
        letters = re.sub(r"[^a-z]", "", word)
        if any(letters in name for name in _SOFTWARE_NAMES):
            return True
    return False


class Selection:
    def __init__(self, config: pytest.Config, entries: Sequence[Entry]) -> None:
        self.notices: list[str] = []
        self._config = config
        self._entries = entries
        self._where = [Selector.parse(text) for text in option(config, "where", ())]
        self._surveys: dict[str, Survey] = {}

    @property
    def present(self) -> set[str]:
        return {name for name, answer in self._surveys.items() if answer.found}

    def _survey(self, entries: Sequence[Entry]) -> dict[str, Survey]:
        # A device may have to download its driver before it can answer.
        waits = AsNotices(lambda text: say(self._config, f"harness: {text}"))
        LOG.addHandler(waits)
        try:
            with progress("asking the devices what they are"):
                return survey(entries)
        finally:
            LOG.removeHandler(waits)

    def before_keywords(self, items: list[pytest.Item]) -> list[pytest.Item]:
        """Drops absent optional devices, applies --where, and gives each item its words for -k.

        A device is asked what it is only where the selection needs its answer.
        """
        plans = plans_of(items)
        used = {plan.target.entry.name for plan in plans.values()}
        asked = [
            entry
            for entry in self._entries
            if entry.name in used and (entry.optional or self._selects_by_facts(entry))
        ]
        self._surveys = self._survey(asked)
        away = set()
        for entry in asked:
            found = self._surveys[entry.name]
            # A resumed run has planned its cells, and they must not stay missing.
            if found.absent and entry.optional and not option(self._config, "resume"):
                away.add(entry.name)
                why = found.absent if found.unreachable else "no GPU. `harness devices` says more."
                self.notices.append(f"{entry.name} is optional and left out: {why}")
            elif self._selects_by_facts(entry) and not found.facts:
                reason = found.absent or "it is on another host"
                self.notices.append(f"{entry.name} cannot be selected by its facts yet: {reason}")
        left_out = {item for item, plan in plans.items() if plan.target.entry.name in away}
        kept = self._deselect(items, left_out)
        words: dict[tuple[str, object], set[str]] = {}
        for item, plan in plans_of(kept).items():
            entry, api = plan.target.entry, plan.target.api
            if (entry.name, api) not in words:
                words[entry.name, api] = keywords(entry, self._facts(plan.target))
            item.extra_keyword_matches.update(words[entry.name, api])
        if self._where:
            return self._exactly(kept)
        return kept

    def _selects_by_facts(self, entry: Entry) -> bool:
        if any(selector.keys - _NOT_FACTS for selector in self._where):
            return True
        keyword = self._config.option.keyword
        if keyword and entry.kind is Kind.SOFTWARE and not recall(entry):
            # To ask it would download its drivers, which `-k adreno` has no use for.
            return _may_name_a_software_driver(keyword)
        return bool(keyword)

    def without_library(self, items: list[pytest.Item]) -> list[pytest.Item]:
        """Cases marked `library` run with --full, with -m, or where their file is named."""
        config = self._config
        if option(config, "full") or option(config, "resume") or config.option.markexpr:
            return items
        here = config.invocation_params.dir
        named = {Path(here, argument.partition("::")[0]).resolve() for argument in config.args}
        files = {item.path for item in items}
        spared = {file for file in files if file.resolve() in named}
        left = plans_of(
            i for i in items if i.get_closest_marker("library") and i.path not in spared
        )
        cases = {plan.case for plan in left.values()}
        if len(cases) == 1:
            self.notices.append("1 more case runs with --full")
        elif cases:
            self.notices.append(f"{len(cases)} more cases run with --full")
        return self._deselect(items, set(left))

    def why_nothing(self) -> list[str]:
        """Returns the lines that explain a `-k` which left no cell."""
        keyword = self._config.option.keyword
        lines = [f"-k {keyword!r} matches no device and no case. The devices are:"]
        for entry in self._entries:
            found = self._surveys.get(entry.name, Survey())
            about = [f"{api}: {_describe(facts)}" for api, facts in found.facts.items()]
            if found.absent and entry.optional:
                about = ["absent"]
            elif not about:
                about = ["not seen yet"]
            if entry.tags:
                about.append(f"tags: {', '.join(entry.tags)}")
            lines.append(f"  {entry.name}  {'; '.join(about)}")
        return lines

    def _facts(self, target: Target) -> Facts:
        known = self._surveys.get(target.entry.name, Survey()).facts
        if target.api and target.api in known:
            return known[target.api]
        # A phone without this API is still that phone, so its `unsupported` cells are selected.
        return next(iter(known.values()), Facts())

    def _row(self, plan: Planned) -> dict[str, object]:
        tags = plan.target.entry.tags
        return {**self._facts(plan.target), **plan.key._asdict(), "tag": tags, "tags": tags}

    def _exactly(self, items: list[pytest.Item]) -> list[pytest.Item]:
        rows = {item: self._row(plan) for item, plan in plans_of(items).items()}
        for selector in self._where:
            kept = {item: row for item, row in rows.items() if selector.matches(row)}
            if rows and not kept:
                why = selector.why_nothing(rows.values())
                raise pytest.UsageError(f"--where {selector} matches no cell. {why}")
            rows = kept
        return self._deselect(items, set(items).difference(rows))

    def _deselect(self, items: list[pytest.Item], left: set[pytest.Item]) -> list[pytest.Item]:
        if left:
            self._config.hook.pytest_deselected(items=[item for item in items if item in left])
        return [item for item in items if item not in left]


def _describe(facts: Facts) -> str:
    android = facts.android and f"Android {facts.android}"
    parts = (facts.gpu or facts.family, facts.driver, android)
    return ", ".join(part for part in parts if part) or "no GPU"
