"""Which cell a pytest item stands for."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pytest

from harness.devices.entry import Entry
from harness.results.cell import Api, Key

if TYPE_CHECKING:
    from harness.subjects.subject import Version


@dataclass(frozen=True)
class Target:
    """Where a case runs."""

    entry: Entry
    api: Api | None
    version: "Version | None" = None

    @property
    def id(self) -> str:
        parts = (self.entry.name, self.api, self.version and self.version.version)
        return "-".join(part for part in parts if part)


@dataclass(frozen=True)
class Planned:
    target: Target
    case: str
    hash: Callable[[], str]
    mistake: Callable[[], str | None] = lambda: None
    """What in its source keeps it from ever failing."""
    deadline: float | None = None
    """Seconds, where it is marked with its own."""
    checks_nothing: Callable[[], bool] = lambda: False

    @property
    def key(self) -> Key:
        key = Key(self.target.entry.name, self.case, self.target.api)
        version = self.target.version
        if version:
            return key._replace(subject=version.name, version=version.version)
        return key


PLANNED = pytest.StashKey[Planned]()


def planned(item: pytest.Item) -> Planned | None:
    """None for an ordinary test."""
    return item.stash.get(PLANNED, None)


def plans_of(items: Iterable[pytest.Item]) -> dict[pytest.Item, Planned]:
    """The items that stand for cells, in order. Ordinary tests are left out."""
    return {item: item.stash[PLANNED] for item in items if PLANNED in item.stash}
