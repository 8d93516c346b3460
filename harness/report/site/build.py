"""Builds the site from a store."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TextIO

from harness.errors import InputError
from harness.report import exports
from harness.report.badge import badge
from harness.report.markdown import run_markdown
from harness.report.redact import Redactor, private_here
from harness.report.site import timeline
from harness.report.site.axes import AxisWriter
from harness.report.site.folder import Folder, open_folder
from harness.report.site.kept import Keeper, Kept, builder_digest, digest
from harness.report.site.kinds import Json, Look, Palette
from harness.report.site.news import news
from harness.report.site.night import Night, NightWriter, known_among
from harness.report.site.page import write_page
from harness.report.site.public import Names, Public
from harness.report.site.run_pairs import verdict_table, write_links
from harness.report.site.suspects import explanations
from harness.report.summary import summarise
from harness.results.cell import Cell
from harness.results.diff import Diff
from harness.results.expectations import Expectations
from harness.results.history import History, without_damaged
from harness.results.private import Private
from harness.results.rows import NOT_FOUND, Row, never_written, read_rows, rows_at, wholes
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
    store = without_damaged(store)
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
        standing = load_standing(store, expectations, last=runs[-1])
        with History(store) as history:
            shown = [*sorted(standing.runs.difference(runs)), *runs]
            parts = [part for run in shown for part in history.slices(run)]
        # A serial that a device's name gives away may stand in the logs of any run.
        for part in sorted(parts, key=lambda part: not part.facts):
            self._public.redactor.meet(part.device, part.facts)
        nights = [self._night(run) for run in runs[:-1]]
        stamp = store.stamp(runs[-1])
        latest = read_rows(store, runs[-1], with_missing=True)
        nights.append(self._night(runs[-1], (stamp, latest)))
        self._keeper.forget_all_but(runs)

        # After most nights the standing is that night's run, and needs no matrix of its own.
        apart = not _same_records(standing.cells, latest)
        matrix = self._matrix_of(standing, runs[-1]) if apart else nights[-1]
        diff = self._write_summary(standing)
        front = news(standing.counts, diff, matrix)

        looks: Palette[Look] = Palette()
        listed = [_listing(night, looks) for night in nights]
        older = sum(cell.run != runs[-1] for cell in standing.cells)
        axes = AxisWriter(
            store, runs, latest, standing.diff, expectations, folder, self._public, looks
        ).write()
        comparison = {"axes": axes, "links": write_links(nights, folder)}
        devices = timeline.device_histories(nights, matrix)
        index = {
            "title": self._options.title,
            "withheld": not self._options.source,
            "runs": listed,
            "standing": _listing(matrix, looks) | {"older": older} if apart else None,
            "kinds": [look.drawn() for look in looks],
            "news": folder.shard(front),
            "compare": folder.shard(comparison | verdict_table(list(looks))),
            "explanations": folder.shard(explanations(nights, matrix)),
            "history": timeline.write_history(nights, folder),
            "devices": folder.shard(devices),
            "device_count": len(devices),
            "metrics": folder.shard(timeline.list_metrics(nights)),
        }
        self._write_cells(standing.cells)
        folder.path("badge.svg").write_text(badge(standing.counts, standing.diff), "utf-8")
        write_page(folder, self._options.title, f"{front['headline']}.", folder.shard(index))

    def _night(self, run: str, at_hand: tuple[str, list[Row]] | None = None) -> Night:
        stored = at_hand[0] if at_hand else self._store.stamp(run)
        known = self._known(run)
        stamp = f"{builder_digest()} {stored} {digest(sorted(known))}"
        kept = self._keeper.recall(run)
        if (
            kept
            and kept.stamp == stamp
            and kept.redaction == digest(self._public.introduce(kept.names))
            and self._folder.keep(kept.night.shards)
        ):
            return kept.night
        rows = at_hand[1] if at_hand else read_rows(self._store, run, with_missing=True)
        names = Names.of(run, rows)
        redaction = digest(self._public.introduce(names))
        info = self._store.info(run)
        night = NightWriter(self._store, info, rows, self._folder, self._public, known).write()
        self._keeper.remember(run, Kept(stamp, names, redaction, night))
        self.read += 1
        return night

    def _matrix_of(self, standing: Standing, latest: str) -> Night:
        self._public.introduce(Names.of(latest, standing.cells))
        info = replace(self._store.info(latest), versions=standing.versions)
        cells = standing.cells
        known = known_among(cells, self._expectations)
        return NightWriter(self._store, info, cells, self._folder, self._public, known).write()

    def _known(self, run: str) -> set[tuple[str, int]]:
        """Reads only the run's failures, so a new entry rebuilds only the runs that it covers."""
        with History(self._store) as history:
            failed = [part for part in history.slices(run) if part.outcome.failed]
            offsets = [at for part in failed for at in history.contents(part)[1]]
        rows = rows_at(self._store, run, offsets) if offsets else []
        return known_among(rows, self._expectations)

    def _write_summary(self, standing: Standing) -> Diff:
        """Returns the changes, redacted."""
        # A cell that no run found is listed as lost. It is no error as well.
        cells = [cell for cell in standing.cells if cell.message != NOT_FOUND]
        summary = summarise(None, cells, standing.diff, self._expectations)
        shown = self._public.summary(summary)
        with self._text("summary.md") as out:
            print(run_markdown(shown), file=out)
            if not self._options.source:
                print("\nMessages are left out. `harness report --source` puts them in.", file=out)
        return shown.diff

    def _write_cells(self, rows: list[Row]) -> None:
        rows = sorted(rows, key=lambda row: (row.run, row.offset))
        brief: list[Cell] = []

        def cells() -> Iterator[Cell]:
            # Reading and redacting is the slow part, so the CSV gets its cells from this pass.
            every = chain(wholes(self._store, rows), never_written(self._store, rows))
            for cell in map(self._public.cell, every):
                brief.append(_brief(cell))
                yield cell

        with self._text("cell.schema.json") as out:
            json.dump(exports.schema(), out, indent=2)
        with self._text("cells.json") as out:
            exports.write_json(cells(), out)
        with self._text("cells.csv") as out:
            exports.write_csv(brief, out)

    def _text(self, name: str) -> TextIO:
        return self._folder.path(name).open("w", encoding="utf-8", errors="replace", newline="")


def _brief(cell: Cell) -> Cell:
    return replace(cell, attempts=(), log="", build_log="", backtrace="", measurements=())


def _same_records(one: Sequence[Row], other: Sequence[Row]) -> bool:
    places = [Counter((row.run, row.offset) for row in rows) for rows in (one, other)]
    return places[0] == places[1]


def _listing(night: Night, looks: Palette[Look]) -> Json:
    return {
        "id": night.run,
        "matrix": night.matrix,
        "unfinished": night.unfinished,
        "kinds": [looks[look] for look, _, _ in night.palette],
        "counts": night.counts,
    }
