"""What publishing hides on top of what recording does: local paths, this machine and its user.

Results may be imported from another tool, so text is searched for private shapes as well.
"""

import getpass
import os
import re
import socket
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from harness.report.shapes import hide_paths, hide_shapes
from harness.results.addresses import HOST, OCTET, SERIAL, USER
from harness.results.cell import Artifact, Cell, Fact
from harness.results.private import Addressed, Mask, Private, loose_pattern, telling

_SERIAL_IN_NAME = re.compile(r"(?<![A-Za-z0-9])(?=(?:[A-Za-z]*\d){2})[A-Za-z0-9]{8,}")
_WORDS_AND_NUMBER = re.compile(r"[A-Za-z][a-z]{2,}\d{1,5}[A-Za-z]{0,6}\d{0,2}")
_ADDRESS_IN_NAME = re.compile(rf"(?<!\d){OCTET}(?:[._-]{OCTET}){{3}}(?:[:_-]\d{{4,5}})?(?!\d)")
_PRIVATE_RANGE = re.compile(r"192[._-]168[._-]|(?<![\d.])10[._-]\d+[._-]\d+[._-]\d")
_UNIQUE_FIELD = re.compile(r"uuid|luid", re.IGNORECASE)
_NAME_FIELD = re.compile(r"(^|[._])(host|user)(name)?$", re.IGNORECASE)


def private_here(entries: Iterable[Addressed] = (), words: Iterable[str] = ()) -> Private:
    """What a run keeps out of its cells, with this machine's name and its user's."""
    known, machine = Private.of(entries), socket.gethostname()
    users = [os.environ.get("SUDO_USER", "")]
    with suppress(KeyError, OSError):  # A container's user may have no name.
        users.append(getpass.getuser())
    hosts = (*known.hosts, machine, machine.split(".")[0])
    return replace(known, hosts=hosts, users=(*known.users, *users), words=tuple(words))


class Redactor(Mask):
    """Hides private values. Names that differed before still differ afterwards.

    Introduce the devices with `meet` first, oldest first: a serial that is recognised in a
    device's name is then hidden in every text too. Paths under `project` become relative, so that
    commands still run from it.
    """

    def __init__(self, private: Private, project: Path | None = None) -> None:
        super().__init__(private)
        self.project = project
        self._aliases: dict[tuple[str, str], str] = {}
        self._taken: set[tuple[str, str]] = set()
        self._met: set[str] = set()

    def meet(self, device: str, facts: Mapping[str, Fact] | None = None) -> None:
        """Learns what looks like a serial in a device's name, unless it names the hardware."""
        if device in self._met:
            return
        self._met.add(device)
        told = "".join(str((facts or {}).get(name)) for name in ("model", "soc", "gpu", "driver"))
        hardware = re.sub(r"[\W_]", "", told).lower()
        for word in _SERIAL_IN_NAME.findall(device):
            if word.lower() not in hardware and not _WORDS_AND_NUMBER.fullmatch(word):
                self._know(replace(self.private, serials=(*self.private.serials, word)))

    def text(self, text: str) -> str:
        if len(text) < 2000:
            return self._cached_text(text)
        return self._hide(text)

    def device(self, name: str) -> str:
        if ("device", name) in self._aliases:
            return self._aliases["device", name]
        self.meet(name)
        # A device is often named for its host or its owner, as in lab_pi4 or alicespixel.
        hidden = name
        for host in sorted(telling(self.private.hosts), key=len, reverse=True):
            hidden = re.sub(loose_pattern(host) or "(?!)", HOST, hidden, flags=re.IGNORECASE)
        for user in telling(self.private.users):
            hidden = re.sub(rf"(?<![^\W_]){re.escape(user)}", USER, hidden, flags=re.IGNORECASE)
        hidden = self.text(hidden)
        only_an_address = not re.search(r"[A-Za-z]", _ADDRESS_IN_NAME.sub("", hidden))
        if only_an_address or _PRIVATE_RANGE.search(hidden):
            hidden = _ADDRESS_IN_NAME.sub(HOST, hidden)
        return self._alias("device", name, hidden)

    def case(self, name: str) -> str:
        return self._aliases.get(("case", name)) or self._alias("case", name, self.text(name))

    def label(self, kind: str, name: str) -> str:
        """A run, subject or version. Such a name may well look like an address."""
        if (kind, name) in self._aliases:
            return self._aliases[kind, name]
        hidden = self._without_names(self.data(hide_paths(name, self.project)))
        return self._alias(kind, name, hidden)

    def facts(self, facts: Mapping[str, Fact]) -> Mapping[str, Fact]:
        """Equal facts give one shared mapping."""
        return self._cached_facts(tuple(facts.items()))

    def health(self, health: Mapping[str, Fact]) -> Mapping[str, Fact]:
        """As `value`. Its numbers differ in every cell, and only their names can hide them."""
        like = {name: item if isinstance(item, str) else 1 for name, item in health.items()}
        if self.facts(like) == like:
            return health
        return self.value(health)

    def cell(self, cell: Cell) -> Cell:
        """Artifacts keep their hash and lose their content: pass that through `text`."""
        return replace(
            super().cell(cell),
            run=self.label("run", cell.run),
            device=self.device(cell.device),
            case=self.case(cell.case),
            subject=cell.subject and self.label("subject", cell.subject),
            version=cell.version and self.label("version", cell.version),
            case_hash=self.value(cell.case_hash),
            facts=self.facts(cell.facts),
        )

    def _hide(self, text: str) -> str:
        # Secrets first, since one may hold what looks like a path.
        return super().text(hide_shapes(hide_paths(self.data(text), self.project)))

    def _key(self, key: object) -> object:
        if type(key) is str:
            return self.data(hide_paths(key, self.project))
        return key

    @staticmethod
    @lru_cache(maxsize=4096)
    def _label_of_field(name: str) -> str | None:
        if _UNIQUE_FIELD.search(name):
            return SERIAL
        if _NAME_FIELD.search(name):
            return "[hidden]"
        return Mask._label_of_field(name)

    def _artifact(self, artifact: Artifact) -> Artifact:
        return Artifact(self.text(artifact.name), self.text(artifact.kind), artifact.sha256)

    def _know(self, private: Private) -> None:
        super()._know(private)
        self._cached_text = lru_cache(maxsize=20_000)(self._hide)
        self._cached_facts = lru_cache(maxsize=20_000)(lambda facts: self.value(dict(facts)))

    def _alias(self, kind: str, name: str, hidden: str) -> str:
        # A number and not a hash: serials are short enough to be guessed from one.
        alias, count = hidden, 1
        while (kind, alias) in self._taken:
            count += 1
            alias = f"{hidden}-{count}"
        self._taken.add((kind, alias))
        self._aliases[kind, name] = alias
        return alias
