"""Deletes old runs, and nothing else that lies among them."""

import shutil
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from harness.errors import InputError
from harness.results.expectations import Expectations
from harness.results.history import History
from harness.results.standing import load_standing
from harness.results.store import Store

_STILL_RUNNING = timedelta(hours=1)


def old_runs(
    store: Store,
    keep: int | None,
    days: float | None,
    now: datetime,
    expectations: Expectations | None = None,
) -> list[str]:
    """Those that neither limit keeps.

    The latest run stays, as do one that is being written and those that the standing rests on.
    """
    runs = store.runs()
    kept = (store.runs_with_cells() or runs)[-(keep or 1) :]
    older = runs[: runs.index(kept[0])] if kept else []
    if days is not None:
        older = [run for run in older if (now - _made(store, run)) / timedelta(days=1) > days]
    in_use = load_standing(store, expectations).runs if older else frozenset()
    return [run for run in older if run not in in_use and not _being_written(store, run, now)]


def _last_written(store: Store, run: str) -> datetime:
    newest = max(path.stat().st_mtime for path in store.path(run).glob("*.jsonl"))
    return datetime.fromtimestamp(newest, UTC)


def _made(store: Store, run: str) -> datetime:
    for length, layout in ((17, "%Y-%m-%dT%H%M%S"), (10, "%Y-%m-%d")):
        try:
            return datetime.strptime(run[:length], layout).replace(tzinfo=UTC)
        except ValueError:
            continue
    return _last_written(store, run)


def _being_written(store: Store, run: str, now: datetime) -> bool:
    if now - _last_written(store, run) > _STILL_RUNNING:
        return False
    info = store.info(run)
    return bool(info.commands) and not info.finished


def delete_runs(store: Store, runs: Sequence[str]) -> None:
    """Each run is first moved out of sight, so that nobody reads half of one."""
    if not runs:
        return
    going = store.folder / ".pruning"
    try:
        if going.exists():
            shutil.rmtree(going)
        going.mkdir()
        for run in runs:
            store.path(run).rename(going / run)
        shutil.rmtree(going)
    except OSError as error:
        raise InputError(f"runs cannot be deleted here: {error.strerror}.", store.folder) from None
    with History(store) as history:
        history.drop(runs)
