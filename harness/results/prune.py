"""Deletes old runs, and nothing else that lies among them."""

import shutil
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import takewhile

from harness.errors import InputError
from harness.results.expectations import Expectations
from harness.results.history import History, without_damaged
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
    """Returns the runs that neither `keep` nor `days` keeps.

    The latest run stays, as do one that is being written and those that the standing rests on.
    So does a damaged run, since nobody can tell what it holds.
    """
    store = without_damaged(store)
    runs = store.runs()
    kept = (store.runs_with_cells() or runs)[-(keep or 1) :]
    if not kept:
        return []
    older = runs[: runs.index(kept[0])]
    if days is not None:
        ages = {run: (now - _made(store, run)) / timedelta(days=1) for run in older}
        # A run that entered after a young one is young too, whatever its clock said.
        older = list(takewhile(lambda run: not 0 <= ages[run] <= days, older))
        older = [run for run in older if ages[run] > days]
    if not older:
        return []
    in_use = load_standing(store, expectations).runs
    return [run for run in older if run not in in_use and not _being_written(store, run, now)]


def _made(store: Store, run: str) -> datetime:
    return store.info(run).date or store.last_written(run)


def _being_written(store: Store, run: str, now: datetime) -> bool:
    if now - store.last_written(run) > _STILL_RUNNING:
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
