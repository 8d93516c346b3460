"""Which run `--resume` continues."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from harness.errors import InputError
from harness.results.expectations import Expectations, judge
from harness.results.rows import read_rows
from harness.results.series import Series
from harness.results.standing import diff_of_run, exit_code
from harness.results.store import RunInfo, State, Store


@dataclass(frozen=True)
class Choice:
    run: RunInfo
    passed_over: Sequence[RunInfo] = ()
    """Red runs, no older than that one, which the same command could have meant."""


def run_to_resume(store: Store, typed: Series, expectations: Expectations) -> Choice:
    """The latest run of the series that was typed.

    People leave parts of the selection out, as in `harness run --full || harness run --resume`.
    That must not end green by finding some other run, so a red run is chosen before a green one,
    and of several red ones the largest.
    """
    order = store.runs()
    latest: dict[Series, RunInfo] = {}
    for info in map(store.info, reversed(order)):
        if info.state == State.TORN and not info.commands:
            # A run that was cut off before its command is as likely to be ours as any.
            latest.setdefault(typed, info)
        elif not info.imported and info.series.agrees_with(typed):
            latest.setdefault(info.series, info)
    if not latest:
        of = f" that was selected with: {typed}" if str(typed) else ""
        raise InputError(f"there is no run to resume{of}. Run without --resume.", store.folder)

    def no_older(info: RunInfo, than: RunInfo) -> bool:
        if order.index(info.run) >= order.index(than.run):
            return True
        # A night's run is still being written when a short one by hand begins.
        return than.date is not None and store.last_written(info.run) >= than.date

    exact = latest.get(typed)
    candidates = [info for info in latest.values() if exact is None or no_older(info, exact)]
    red = [info for info in candidates if _is_red(store, info, expectations)]
    if not red:
        return Choice(exact or candidates[0])
    chosen = max(red, key=lambda info: (len(store.plan(info.run)), info is exact))
    return Choice(chosen, [info for info in red if info is not chosen and no_older(info, chosen)])


def _is_red(store: Store, info: RunInfo, expectations: Expectations) -> bool:
    rows = read_rows(store, info.run, with_missing=True)
    counts = Counter(judge(row, expectations) for row in rows)
    return exit_code(counts, diff_of_run(store, info.run, expectations)) != 0
