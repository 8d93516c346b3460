"""Finds attached phones that an inventory lacks, and names them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from harness.apis import Api
from harness.devices.android import AndroidMachine
from harness.devices.android_text import is_placeholder
from harness.devices.describe import AT_ONCE
from harness.devices.entry import Entry, Kind
from harness.devices.machine import System
from harness.errors import RackError
from harness.transport.adb import state_fix
from harness.transport.adb_list import Attached
from harness.transport.adb_server import Server, find_server

_LONGEST_NAME = 40
_RESERVED = (*Api, "and", "or", "not")


@dataclass
class Found:
    new: list[Entry] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What could not be added, each with its fix."""


@dataclass(frozen=True)
class _Candidate:
    entry: Entry
    row: Attached
    listed: bool


def find_phones(entries: Sequence[Entry], more_servers: Iterable[str] = ()) -> Found:
    """Asks this machine's adb server, those that the entries name, and `more_servers`."""
    found = Found()
    phones = [entry for entry in entries if entry.kind is Kind.ADB and not entry.host]
    servers: dict[str, str | None] = {}
    for named in [None, *(entry.adb_server for entry in phones), *more_servers]:
        servers.setdefault(_place(find_server(named)), named)
    candidates = []
    for place, named in servers.items():
        known = [e.address for e in phones if _place(find_server(e.adb_server)) == place]
        try:
            candidates += _candidates(named, known, found.problems)
        except RackError as error:
            found.problems.append(str(error))
    # A phone may be attached twice, by cable and by Wi-Fi. The cable is the better way.
    candidates.sort(key=lambda candidate: (not candidate.listed, candidate.row.usb is None))
    with ThreadPoolExecutor(AT_ONCE) as pool:
        systems = list(pool.map(_system, candidates))
    ids = set()
    names = {unicodedata.normalize("NFKC", entry.name).casefold() for entry in entries}
    for candidate, system in zip(candidates, systems, strict=True):
        if isinstance(system, RackError):
            if not candidate.listed:
                found.problems.append(str(system))
            continue
        if not candidate.listed and system.facts.device_id not in ids:
            name = readable_name(system.facts.model or candidate.row.model or "", names)
            names.add(name)
            found.new.append(replace(candidate.entry, name=name))
        ids.add(system.facts.device_id)
    return found


def address_of(row: Attached, rows: Sequence[Attached]) -> str | None:
    """The serial where that will do, else the USB port. None if neither is this row's alone."""
    addresses = []
    if row.serial.strip() and row.serial.isprintable():
        addresses.append(row.serial)
    if row.usb:
        addresses.append(f"usb:{row.usb}")
    if is_placeholder(row.serial):
        # The next phone to be attached may have the same serial, so the port is tried first.
        addresses.reverse()
    for address in addresses:
        if sum(other.answers_to(address) for other in rows) == 1:
            return address
    return None


def readable_name(model: str, taken: set[str]) -> str:
    plain = unicodedata.normalize("NFKD", model).encode("ascii", "ignore").decode().lower()
    stem = re.sub(r"[^a-z0-9]+", "-", plain)[:_LONGEST_NAME].strip("-") or "phone"
    name, number = stem, 1
    while name in taken or name in _RESERVED:
        number += 1
        name = f"{stem}-{number}"
    return name


def _place(server: Server) -> str:
    if server.host == "localhost":
        server = replace(server, host="127.0.0.1")
    return str(server)


def _candidates(server: str | None, known: Sequence[str], problems: list[str]) -> list[_Candidate]:
    rows = find_server(server).devices()
    candidates = []
    for row in rows:
        address = address_of(row, rows)
        listed = any(row.answers_to(other) for other in known)
        if address and row.state == "device":
            entry = Entry(row.model or "a device", Kind.ADB, address, server, native=True)
            candidates.append(_Candidate(entry, row, listed))
        elif not listed and address:
            problems.append(f'adb lists {address} as "{row.state}". {state_fix(row.state)}')
        elif not listed:
            problems.append(
                f"adb cannot tell the devices with the serial {row.serial} apart. "
                "Connect them over Wi-Fi, or to different hosts."
            )
    return candidates


def _system(candidate: _Candidate) -> System | RackError:
    try:
        return AndroidMachine(candidate.entry).system()
    except RackError as error:
        return error
