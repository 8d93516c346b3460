"""Builds the site from a store."""

import json
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

from harness.errors import InputError
from harness.report import exports
from harness.report.badge import badge
from harness.report.markdown import run_markdown
from harness.report.redact import Redactor, private_here
from harness.report.site import timeline
from harness.report.site.answers import AnswerWriter, chips, example_app, phone_names
from harness.report.site.cell_files import write_cells
from harness.report.site.comparisons import Comparisons
from harness.report.site.earlier import earlier_verdicts
from harness.report.site.folder import Discarded, Folder, open_folder
from harness.report.site.kept import Keeper, Kept, KeptNews, builder_digest, digest
from harness.report.site.kinds import Json, Look, Palette
from harness.report.site.news import headline, verdicts_of, write_news
from harness.report.site.night import Night, NightWriter, known_among
from harness.report.site.page import write_page
from harness.report.site.public import Names, Public
from harness.report.site.roster import Roster
from harness.report.site.stories import Stories
from harness.report.site.suspects import explanations
from harness.report.summary import summarise
from harness.results.cell import FAILURES
from harness.results.diff import Diff
from harness.results.expectations import Expectations, Verdict
from harness.results.history import History, without_damaged
from harness.results.private import Private
from harness.results.rows import NOT_FOUND, Row, read_rows, rows_at
from harness.results.sides import Differ
from harness.results.standing import Standing, load_standing
from harness.results.store import Store

_FIXED = ("index.html", "cells.json", "cells.csv", "cell.schema.json", "summary.md", "badge.svg")


@dataclass(frozen=True)
class Options:
    title: str = "GPU compatibility matrix"
    source: bool = False
    """Whether kernel source, logs and the messages that may quote them are shown."""
    last: int = 90
    """How many of the newest runs the site holds."""
    private: Private | None = None
    """By default, what this machine says of itself."""
    project: Path | None = None
    """Paths under this folder become relative."""
    expectations: Expectations | None = None


@dataclass(frozen=True)
class Built:
    page: Path
    runs: int
    read: int
    """How many runs were new or changed. The shards of the others were kept."""


def build_site(store: Store, out: Path, options: Options | None = None) -> Built:
    """Replaces the site in `out`, or leaves it as it was."""
    options = options or Options()
    store.resolve()
    store = without_damaged(Store(store.folder, store.damaged, memo={}))
    runs = store.runs_with_cells()[-options.last :]
    if not runs:
        raise InputError("no run here has a cell yet. Make one with `harness run`.", store.folder)
    with open_folder(out) as folder:
        folder.claim(_FIXED)
        builder = _Builder(store, folder, Keeper(store.folder, out), options)
        builder.build(runs)
        folder.publish()
    return Built(out / "index.html", len(runs), builder.read)


class _Builder:
    def __init__(self, store: Store, folder: Folder, keeper: Keeper, options: Options):
        self._store, self._folder, self._keeper, self._options = store, folder, keeper, options
        self._expectations = options.expectations or Expectations()
        redactor = Redactor(options.private or private_here(), options.project)
        self._public = Public(redactor, source=options.source)
        self.read = 0

    def build(self, runs: Sequence[str]) -> None:
        store, folder = self._store, self._folder
        expectations = self._expectations
        if len(runs) > 1:
            # The standing, the news and Compare all need it, and the store remembers a whole run.
            read_rows(store, runs[-2])
        standing = load_standing(store, expectations, last=runs[-1])
        hide, every = self._public.redactor, store.runs_with_cells()
        every = every[: every.index(runs[-1]) + 1]
        with History(store) as history:
            roster = Roster(history, every, hide)
        left_out = every[: -len(runs)]
        unseen = [self._night(run, shown=False) for run in left_out]
        differ = Differ(store, expectations, standing=standing.diff)
        nights, news = [], []
        # Both at once, while the store still remembers the run's rows.
        for run in runs[:-1]:
            nights.append(self._night(run))
            news.append(self._news(every[: every.index(run) + 1], nights[-1], differ))
        stamp = store.stamp(runs[-1])
        latest = read_rows(store, runs[-1], with_missing=True)
        nights.append(self._night(runs[-1], (stamp, latest)))
        self._keeper.forget_all_but(every)

        # After most nights the standing is that night's run, and needs no matrix of its own.
        apart = not _same_records(standing.cells, latest)
        matrix = self._matrix_of(standing, runs[-1]) if apart else nights[-1]
        counts, diff = self._write_summary(standing)
        front = write_news(counts, diff, matrix, folder)[0]
        news.append(self._news(every, nights[-1], differ) if apart else front)

        looks: Palette[Look] = Palette()
        listed = [_listing(*pair, looks, roster) for pair in zip(nights, news, strict=True)]
        of_standing = None
        if apart:
            older = sum(cell.run != runs[-1] for cell in standing.cells)
            of_standing = _listing(matrix, front, looks, roster) | {"older": older}
        earlier = {}
        if left_out:
            with History(store) as history:
                earlier = earlier_verdicts(history, left_out, standing.cells, roster, hide)
        history_shard = timeline.write_history(nights, earlier, roster, looks, folder)
        comparisons = Comparisons(store, runs, latest, differ, folder, self._public)
        axes = comparisons.write(max(night.counts.total() for night in nights))
        devices = timeline.device_histories(nights, matrix, roster, folder)
        declared = {
            hide.label("subject", subject): [hide.label("version", one) for one in versions]
            for subject, versions in standing.versions.items()
        }
        # A failure from before the runs that the site holds still denies a phone.
        stories = Stories([*unseen, *nights])
        index = {
            "title": self._options.title,
            "withheld": not self._options.source,
            "runs": listed,
            "runs_left_out": len(left_out),
            "standing": of_standing,
            "kinds": [look.drawn() for look in looks],
            "compare": folder.shard(axes),
            "explanations": folder.shard(explanations(stories, matrix)),
            "answers": AnswerWriter(stories, declared, folder).write(matrix, len(store.damaged)),
            "phone_names": phone_names(stories.nights, hide),
            "chips": chips(),
            "example": folder.shard(example_app()),
            "history": history_shard,
            "devices": folder.shard(devices),
            "device_count": len(devices),
            "metrics": folder.shard(timeline.list_metrics(nights, declared)),
        }
        self._write_cells(standing.cells)
        folder.path("badge.svg").write_text(badge(counts, standing.diff), "utf-8")
        description = f"{headline(counts, diff)}."
        write_page(folder, self._options.title, description, folder.shard(index))

    def _news(self, runs: Sequence[str], night: Night, differ: Differ) -> str:
        """What `harness matrix` says has changed in the last of `runs`, given those before it."""
        hide = self._public.redactor
        stamp = digest(
            [
                builder_digest(),
                [(run, self._store.stamp(run)) for run in runs],
                sorted(self._store.damaged),
                # A set has no order that lasts from one process to the next.
                [
                    (repr(replace(one, outcomes=frozenset(), place="")), sorted(one.outcomes))
                    for one in self._expectations
                ],
                repr((hide.private, hide.project, self._public.source)),
                night.matrix,
            ]
        )
        kept = self._keeper.recall(runs[-1], KeptNews)
        if kept and kept.stamp == stamp and self._folder.keep(kept.shards):
            return kept.shards[0]
        diff = self._public.diff(differ.of_run(runs[-1]))
        shards = write_news(verdicts_of(night), diff, night, self._folder)
        self._keeper.remember(runs[-1], KeptNews(stamp, shards))
        return shards[0]

    def _night(
        self, run: str, at_hand: tuple[str, list[Row]] | None = None, *, shown: bool = True
    ) -> Night:
        """One that is not `shown` has no shards."""
        stored = at_hand[0] if at_hand else self._store.stamp(run)
        stamp = f"{builder_digest()} {stored} {digest(sorted(self._expected(run)))}"
        kept = self._keeper.recall(run, Kept)
        if (
            kept
            and kept.stamp == stamp
            and kept.redaction == digest(self._public.introduce(kept.names))
            and (not shown or (kept.night.matrix and self._folder.keep(kept.night.shards)))
        ):
            return kept.night
        rows = at_hand[1] if at_hand else read_rows(self._store, run, with_missing=True)
        names = Names.of(run, rows)
        redaction = digest(self._public.introduce(names))
        info = self._store.info(run)
        known = known_among([row for row in rows if row.outcome in FAILURES], self._expectations)
        shards = self._folder if shown else Discarded()
        night = NightWriter(self._store, info, rows, shards, self._public, known).write()
        self._keeper.remember(run, Kept(stamp, names, redaction, night))
        self.read += shown
        return night

    def _matrix_of(self, standing: Standing, latest: str) -> Night:
        self._public.introduce(Names.of(latest, standing.cells))
        info = replace(self._store.info(latest), versions=standing.versions)
        cells = standing.cells
        known = known_among(cells, self._expectations)
        return NightWriter(self._store, info, cells, self._folder, self._public, known).write()

    def _expected(self, run: str) -> set[tuple[str, int]]:
        """The known failures among cases that have an entry, so a new one rebuilds few runs."""
        with History(self._store) as history:
            cases = history.case_names(run).items()
            named = {number for number, case in cases if self._expectations.of_case(case)}
            offsets = [
                at
                for part in history.slices(run)
                if named and part.outcome.failed
                for case, at in zip(*history.contents(part), strict=True)
                if case in named
            ]
        rows = rows_at(self._store, run, offsets) if offsets else []
        return known_among(rows, self._expectations)

    def _write_summary(self, standing: Standing) -> tuple[Counter[Verdict], Diff]:
        """Returns the verdicts, and the changes redacted."""
        # A cell that no run found is listed as lost. It is no error as well.
        cells = [cell for cell in standing.cells if cell.message != NOT_FOUND]
        summary = summarise(None, cells, standing.diff, self._expectations)
        shown = self._public.summary(summary)
        with self._text("summary.md") as out:
            print(run_markdown(shown), file=out)
            if not self._options.source:
                print("\nMessages are left out. `harness report --source` puts them in.", file=out)
        return shown.counts, shown.diff

    def _write_cells(self, rows: list[Row]) -> None:
        with self._text("cell.schema.json") as out:
            json.dump(exports.schema(), out, indent=2)
        with self._text("cells.json") as out, self._text("cells.csv") as table:
            write_cells(self._store, rows, self._public, out, table)

    def _text(self, name: str) -> TextIO:
        return self._folder.path(name).open("w", encoding="utf-8", errors="replace", newline="")


def _same_records(one: Sequence[Row], other: Sequence[Row]) -> bool:
    if {row.run for row in one} != {row.run for row in other}:
        return False
    places = [Counter((row.run, row.offset) for row in rows) for rows in (one, other)]
    return places[0] == places[1]


def _listing(night: Night, news: str, looks: Palette[Look], roster: Roster) -> Json:
    """All that the page needs of a run and that depends on other runs as well."""
    renamed, last_facts = [], []
    for at, device in enumerate(night.devices):
        today = roster.today(night.run, device.name)
        if today != device.name:
            renamed.append((device.name, today))
        # A device that did not answer is still shown and found by what it is.
        known = roster.last_facts(night.run, device.name)
        for number, setup in enumerate(device.setups):
            if not setup.facts and setup.api in known:
                last_facts.append((at, number, known[setup.api]))
    return {
        "id": night.run,
        "argument": shlex.quote(night.run),
        "matrix": night.matrix,
        "news": news,
        "unfinished": night.unfinished,
        "kinds": [looks[look] for look, _, _ in night.palette],
        "counts": night.counts,
        "renamed": renamed,
        "last_facts": last_facts,
    }
