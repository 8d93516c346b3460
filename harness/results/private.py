"""Keeps addresses and secrets out of what is recorded. See docs/how-to/privacy.md."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from enum import Enum
from functools import cache, lru_cache
from typing import Any, Protocol, Self, TypeVar, cast

from harness.results.addresses import (
    HOST,
    SERIAL,
    USER,
    about_a_connection,
    devices_named_in,
    hide_addresses,
    is_serial,
)
from harness.results.cell import Artifact, Cell, Key, Measurement
from harness.results.profile import Profile
from harness.results.secrets import SECRET, hide_tokens, secrets_in

T = TypeVar("T")

# These identify nobody, and hiding them would garble ordinary logs: `max`, `ci`, `runner`. They
# are still hidden where the context shows what they are, as in `max@board` or /home/max.
_ORDINARY_WORD = re.compile(
    r"[a-z]{0,3}|\d{1,3}|root|admin|user|runner|build|test|shell|nobody|local|localhost|host"
    "|device|board|phone|linux|debian|ubuntu|fedora|android|harness|opencl|vulkan|adreno|mali"
    "|nvidia|intel",
    re.IGNORECASE,
)
# A board is often named for its hardware, as with `ssh: rk3588`, and versions look like addresses.
HARDWARE_FACTS = frozenset(
    {"model", "soc", "android", "abi", "vendor", "family", "gpu", "driver", "compiler"}
    | {"api_version", "features", "deviceName", "CL_DEVICE_NAME"}
    | {"manufacturer", "codename", "market_name", "gpu_string", "driver_string"}
)
_SERIAL_FIELD = re.compile(r"serial(no|_?number)?$", re.IGNORECASE)
_TX_ADDRESS = re.compile(r"((?:^|=|//)(?:ssh|socket|vagrant_ssh)=)((?:(?!//).)+)")
_TX_VARIABLE = re.compile(r"(//env:\w+=)(?:(?!//).)+")
_CELL_IDENTITY = frozenset({"run", "case_hash", "facts", *Key._fields})
_PLAIN = (Enum, int, float, type(None))


class Addressed(Protocol):
    """The part of an inventory entry that is private."""

    @property
    def kind(self) -> str: ...
    @property
    def address(self) -> str: ...
    @property
    def adb_server(self) -> str | None: ...
    @property
    def host(self) -> str | None: ...
    @property
    def env(self) -> Mapping[str, str]: ...


@dataclass(frozen=True)
class Private:
    """The values known to be private."""

    serials: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    users: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    """Those of `--hide`."""

    @classmethod
    def of(cls, entries: Iterable[Addressed], tx: Iterable[str] = ()) -> Self:
        """What these devices, these `--tx` options and this process's environment hold."""
        places = [
            ("ssh", found[2].rpartition(" ")[2]) for found in map(_TX_ADDRESS.search, tx) if found
        ]
        secrets = secrets_in(os.environ)
        for entry in entries:
            if entry.kind in ("adb", "ssh"):
                places.append((entry.kind, entry.address))
            places += [("ssh", host) for host in (entry.adb_server, entry.host) if host]
            secrets += secrets_in(entry.env, handed_over=True)
        return replace(cls.at(places), secrets=tuple(secrets))

    @classmethod
    def at(cls, places: Iterable[tuple[str, str]]) -> Self:
        """From pairs of a kind, "adb" or "ssh", and an address."""
        serials, hosts, users = [], [], []
        for kind, address in places:
            if address.startswith("usb:"):
                continue
            if is_serial(kind, address):
                serials += [address, *re.findall(r"^adb-(\w+)-", address)]
                continue
            user, _, host = address.removeprefix("ssh://").rpartition("@")
            host = re.sub(r":\d+$", "", host).strip("[]")
            users.append(user)
            hosts += [host, host.split(".")[0]]
        return cls(tuple(serials), tuple(hosts), tuple(users))


class Mask:
    """Replaces private values with labels such as `[serial]`, and changes nothing else.

    A host's or a user's name may be a word too. So it is hidden only where it stands alone, and
    never in a key or in a fact about the hardware.
    """

    def __init__(self, private: Private) -> None:
        self._know(private)

    def text(self, text: str) -> str:
        """Keeps every line on its line, so that line numbers still hold."""
        if about_a_connection(text):
            lines = text.split("\n")
            for index, line in enumerate(lines):
                if about_a_connection(line):
                    lines[index] = hide_addresses(line)
            text = "\n".join(lines)
        return self._without_names(self.data(hide_tokens(text)))

    def data(self, text: str) -> str:
        """Hides only what cannot be there by chance: serials, secrets and chosen words."""
        for pattern, label in self._unmistakable:
            text = pattern.sub(label, text)
        return text

    def cell(self, cell: Cell) -> Cell:
        """Masks a cell, except for its names and facts, which pair it across runs."""
        return self._record(cell, but=_CELL_IDENTITY)

    def profile(self, profile: Profile) -> Profile:
        """Masks a profile but not host names, since a board is often named for its hardware."""
        return Mask(replace(self.private, hosts=(), users=())).value(profile)

    def command(self, argv: Sequence[str]) -> list[str]:
        """Masks a command line, except what selects cases and devices, which tells runs apart."""
        hidden = (_TX_ADDRESS.sub(rf"\1{HOST}", word) for word in argv)
        hidden = (_TX_VARIABLE.sub(rf"\1{SECRET}", word) for word in hidden)
        return [self._secrets.sub(SECRET, hide_tokens(word)) for word in hidden]

    def value(self, value: T, name: str = "") -> T:
        """Masks nested dataclasses, mappings and collections. `name` is its field or key."""
        hidden: Any = value
        if not value or isinstance(value, bool | Enum):
            return value
        label = self._label_of_field(name)
        if label and not isinstance(value, Mapping):
            hidden = label
        elif isinstance(value, str):
            hidden = self.data(value) if name in HARDWARE_FACTS else self.text(value)
        elif isinstance(value, list | tuple | set | frozenset):
            hidden = type(value)(x if isinstance(x, _PLAIN) else self.value(x, name) for x in value)
        elif isinstance(value, Artifact):
            hidden = self._artifact(value)
        elif isinstance(value, Measurement) and self._has_nothing_to_hide(value):
            pass
        elif is_dataclass(value):
            hidden = self._record(value)
        elif isinstance(value, Mapping):
            hidden = {self._key(key): self.value(item, str(key)) for key, item in value.items()}
        return cast(T, hidden)

    def _record(self, record: T, but: frozenset[str] = frozenset()) -> T:
        hidden = {}
        for name in _field_names(cast(Any, type(record))):
            item = getattr(record, name)
            if item and name not in but:
                hidden[name] = self.value(item, name)
        return cast(T, replace(cast(Any, record), **hidden))

    def _has_nothing_to_hide(self, one: Measurement) -> bool:
        """Spares a copy of each of a shader's dozens of statistics, whose words repeat."""
        words = one.name, one.unit, one.better, one.limit, one.kernel
        return not one.extra and all(self._word(word) == word for word in words if word)

    def _key(self, key: object) -> object:
        return self.data(key) if type(key) is str else key

    @staticmethod
    @lru_cache(maxsize=4096)
    def _label_of_field(name: str) -> str | None:
        return SERIAL if _SERIAL_FIELD.search(name) else None

    def _artifact(self, artifact: Artifact) -> Artifact:
        """Masks an artifact. A kernel is left as it was compiled."""
        if artifact.data is None or artifact.kind not in ("log", "journal"):
            return artifact
        text = artifact.data.decode(errors="surrogateescape")
        data = self.data(hide_tokens(text)).encode(errors="surrogateescape")
        return replace(artifact, data=data, sha256=hashlib.sha256(data).hexdigest())

    def _without_names(self, text: str) -> str:
        for pattern, label in self._names:
            text = pattern.sub(label, text)
        return text

    def _know(self, private: Private) -> None:
        self.private = private
        self._word = lru_cache(maxsize=1024)(self.text)
        self._secrets = _any_of(map(re.escape, private.secrets))
        unmistakable = [
            (self._secrets, SECRET),
            (_any_of(map(_serial_pattern, private.serials), re.IGNORECASE), SERIAL),
            (_any_of(map(loose_pattern, private.words), re.IGNORECASE), "[hidden]"),
        ]
        names = [
            (_any_of(map(_name_pattern, telling(private.hosts)), re.IGNORECASE), HOST),
            (_any_of(map(_name_pattern, telling(private.users)), re.IGNORECASE), USER),
        ]
        self._unmistakable = [pair for pair in unmistakable if pair[0] is not _NOTHING]
        self._names = [pair for pair in names if pair[0] is not _NOTHING]


def telling(names: Iterable[str]) -> list[str]:
    """Returns the host and user names that are not ordinary words, and so can be hidden."""
    return [name for name in names if not _ORDINARY_WORD.fullmatch(name)]


def loose_pattern(word: str) -> str:
    """Matches "Project X" as project-x and as project_x too."""
    body = r"[^\w\n]?_?".join(map(re.escape, re.findall(r"[^\W_]+", word)))
    return body and rf"(?<![^\W_]){body}(?![^\W_])"


def _serial_pattern(serial: str) -> str:
    if len(serial) < 6:
        # A short one could be part of any number.
        return loose_pattern(serial)
    return re.escape(serial)


def _name_pattern(name: str) -> str:
    """Matches the name, but not inside an identifier or as a function that is called."""
    return rf"(?<!\w){re.escape(name)}(?![\w(])"


_NOTHING = re.compile("(?!)")


def _any_of(patterns: Iterable[str], flags: int = 0) -> re.Pattern[str]:
    longest_first = sorted(set(filter(None, patterns)), key=lambda one: (-len(one), one))
    if not longest_first:
        return _NOTHING
    return re.compile("|".join(longest_first), flags)


@cache
def _field_names(kind: Any) -> list[str]:
    """The fields to mask. Long ones that hold no text are left out."""
    return [part.name for part in fields(kind) if part.name not in ("samples", "times", "stages")]


@lru_cache(maxsize=256)
def _mask_for(places: tuple[tuple[str, str], ...]) -> Mask:
    return Mask(Private.at(places))


@lru_cache(maxsize=4096)
def stored_message(message: str) -> str:
    """Release 0.1.0 stored a device's address in its errors, so that is hidden on reading."""
    if not about_a_connection(message):
        return message
    return _mask_for(tuple(devices_named_in(message))).text(message)


def stored_cell(cell: Cell) -> Cell:
    """As `stored_message`, for all the text of a cell and its attempts."""
    said = "\n".join(
        text for seen in (cell, *cell.attempts) for text in (seen.message, *seen.notes)
    )
    if not said.strip() or not about_a_connection(said):
        return cell
    return _mask_for(tuple(devices_named_in(said))).cell(cell)
