"""From what a user typed to the stored cells of a case."""

from collections.abc import Collection, Mapping

from harness.errors import InputError, nearest
from harness.results.cell import Fact
from harness.results.history import History
from harness.results.rows import Row, selectable
from harness.results.selector import Selector, listing, matches_pattern
from harness.results.store import Store


def find_case(typed: str, names: Collection[str]) -> str:
    """The one case that is meant: by its whole name, else its end, else any part of it."""
    lower, of_node = typed.casefold(), _case_of_node(typed, names)
    ways = (
        lambda name: name == typed,
        lambda name: name == of_node,
        lambda name: name.endswith((f"::{typed}", f"/{typed}", f"::test_{typed}")),
        lambda name: matches_pattern(f"*{lower}*", name.casefold()),
    )
    for way in ways:
        found = sorted(filter(way, names))
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(f'"{typed}" could be {len(found)} cases. Pick one: {listing(found)}')
    short = {name.rpartition("::")[2]: name for name in sorted(names)}
    near = nearest(typed.rpartition("::")[2], short, 5)
    if near:
        hint = f"The nearest are: {listing(short[name] for name in near)}"
    else:
        hint = f"There are: {listing(sorted(names))}"
    raise InputError(f'no case matches "{typed}". {hint}')


def _case_of_node(typed: str, names: Collection[str]) -> str | None:
    """The case behind a node id of pytest's, whose brackets also hold device, API and version."""
    test, bracket, inside = typed.removesuffix("]").partition("[")
    if not bracket or "::" not in test:
        return None
    fitting = []
    for name in names:
        start, _, own = name.removesuffix("]").partition("[")
        has_own = inside.startswith(f"{own}-") or inside.endswith(f"-{own}")
        # A file that is one case, such as a model, has nothing after its path.
        if name == test.partition("::")[0] or (start == test and (has_own or not own)):
            fitting.append(name)
    return max(fitting, key=len, default=None)


def _rows_of_node(typed: str, rows: list[Row]) -> list[Row]:
    """Keeps the rows of the device that a node id names. A case's plain name keeps them all."""
    if typed == rows[0].case:
        return rows
    inside = f"-{typed.removesuffix(']').partition('[')[2]}-"
    named = [
        row
        for row in rows
        if f"-{'-'.join(filter(None, (row.device, row.api, row.version)))}-" in inside
    ]
    return named or rows


def case_history(history: History, typed: str, where: Selector) -> list[Row]:
    """Returns the case's matching cells, oldest first. Raises InputError if there is none."""
    every = history.store.runs_with_cells()
    runs = [run for run in every if where.only("run").matches({"run": run})]
    names = {name for run in runs or every for name in history.case_names(run).values()}
    rows = _rows_of_node(typed, history.of_case(find_case(typed, names), runs or every))
    chosen = [row for row in rows if where.matches(selectable(row))]
    if not chosen:
        why = where.why_nothing(map(selectable, rows))
        raise InputError(f"no cell of {rows[0].case} matches {where}. {why}")
    return chosen


def declared_versions(store: Store) -> dict[str, tuple[str, ...]]:
    """Each subject's versions, as they were last declared."""
    runs = store.runs_with_cells()
    return {name: order for run in runs for name, order in store.info(run).versions.items()}


def known_devices(history: History) -> list[tuple[str, Mapping[str, Fact]]]:
    """Each device's facts through each API, as they last were."""
    latest = {
        (part.device, part.api): {**part.facts, "api": part.api}
        for run in history.store.runs_with_cells()
        for part in history.slices(run)
        if part.answered
    }
    return [(device, facts) for (device, _), facts in latest.items()]
