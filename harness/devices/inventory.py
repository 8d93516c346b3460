"""devices.yaml, checked and turned into entries."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from harness.apis import Api
from harness.devices import mobile_gpus, software
from harness.devices.entry import Entry, Kind
from harness.errors import InputError, did_you_mean
from harness.project import INVENTORY, inventory_in, project_root
from harness.runner.build_targets import on_linux
from harness.yamlfile import Node, if_given, quoted, read_yaml

MAX_NAME = 64

_KINDS = tuple(kind.value for kind in Kind)
_FLAGS = ("optional", "allow_software", "allow_reboot")
_KEYS = (*_KINDS, "adb_server", "mesa", "gpu", *_FLAGS, "runner", "host", "label", "tags", "env")
_HINTS = {
    "serial": 'A serial goes under "adb".',
    "address": 'A phone\'s address goes under "adb", and a board\'s under "ssh".',
    "driver": 'A CPU driver goes under "software"; any other is probed.',
    "name": 'The name is the key above these; "gpu" chooses a GPU by name.',
    **dict.fromkeys(
        ("model", "soc", "android", "vendor", "family", "abi"),
        'Facts are probed, never typed; your own words go under "label" or "tags".',
    ),
}
# Selectors split at "," and "=", and pytest's ids and paths use the rest.
_SEPARATORS = re.compile(r"[,=\[\]/\\]|::")
_SERVER = re.compile(r"(\[[0-9A-Fa-f:.]+\]|\w[\w.-]*)(:(?P<port>[0-9]{1,5}))?")


def default_inventory() -> tuple[Entry, ...]:
    """For a folder without a devices.yaml: this machine's GPU if it has one, and a CPU device."""
    cpu = Entry("cpu", Kind.SOFTWARE, "default", optional=not on_linux())
    return Entry("local", Kind.LOCAL, optional=True), cpu


def find_inventory(named: Path | None, *folders: Path) -> tuple[Entry, ...]:
    """The named file, else the first devices.yaml in these folders, else the default devices."""
    path = named or next(filter(None, map(inventory_in, folders)), None)
    if path:
        return load_inventory(path)
    return default_inventory()


def inventory_path(named: Path | None) -> Path:
    """Where the project's devices are listed, or would be."""
    return named or inventory_in(project_root()) or project_root() / INVENTORY


def chosen_entries(
    inventory: Path | None, names: Sequence[str] = (), root: Path | None = None
) -> tuple[Entry, ...]:
    """The devices that --inventory and --device ask for. With no names, all of them."""
    entries = find_inventory(inventory, Path(os.path.relpath(root or project_root())))
    known = [entry.name for entry in entries]
    # Tables mark software and compile-only devices with a last character of their own.
    names = [name if name in known else name.rstrip("*^") for name in names]
    for name in names:
        if name not in known:
            there = f"There are: {', '.join(known)}."
            if not known:
                there = "`harness devices --add` adds phones."
            hint = did_you_mean(name, known)
            raise InputError(f"there is no device {quoted(name)}.{hint} {there}")
    return tuple(entry for entry in entries if not names or entry.name in names)


def load_inventory(path: Path) -> tuple[Entry, ...]:
    """The entries in the file's order. Raises InputError with the file, the line and the fix."""
    return entries_in(read_yaml(path))


def entries_in(root: Node) -> tuple[Entry, ...]:
    """As `load_inventory`, for a file that is parsed already."""
    top = root.mapping()
    for key, node in top.items():
        if key != "devices" and not key.startswith(("x-", ".")):
            fix = 'Devices go under "devices".'
            if node.is_mapping and node.mapping().keys() & set(_KINDS):
                fix = 'Indent it under "devices:".'
            raise node.error(f"the file has an unknown key {quoted(key)}. {fix}")
    if "devices" not in top:
        raise root.error('the file lacks the key "devices". `harness init` writes an example.')
    entries = []
    seen: dict[str, Node] = {}
    for name, node in top["devices"].mapping().items():
        _check_name(name, node)
        other = seen.setdefault(unicodedata.normalize("NFKC", name).casefold(), node)
        if other is not node:
            raise node.error(
                f"duplicate device {quoted(name)}: -k cannot tell it from {other.name} on line "
                f"{other.line}. Rename one."
            )
        entries.append(_entry(name, node))
    return tuple(entries)


def _check_name(name: str, node: Node) -> None:
    separator = _SEPARATORS.search(name)
    if not name.strip(". ") or name != name.strip() or len(name) > MAX_NAME:
        fix = f"Give it 1 to {MAX_NAME} characters, with no space at either end."
    elif not name.isprintable():
        fix = "Remove the characters that do not print."
    elif name.startswith("-"):
        fix = 'It would be read as an option: remove the "-" at its start.'
    elif separator:
        fix = f'"{separator[0]}" has a meaning in selectors and test ids: use "-" instead.'
    elif name.lower() in tuple(Api):
        fix = f'That is the name of an API: call it "{name}-1", say.'
    else:
        return
    raise node.error(f"a device cannot be called {quoted(name)}. {fix}")


def _entry(name: str, node: Node) -> Entry:
    what = f"device {quoted(name)}"
    keys = node.mapping(_KEYS, what, hints=_HINTS)
    kind = _kind(node, keys, what)
    on_host = not kind.remote
    flags = {key: key in keys and keys[key].flag(f'"{key}" of {what}') for key in _FLAGS}
    runner = keys["runner"].choice(("python", "native")) if "runner" in keys else None
    if runner == "python" and kind not in (Kind.LOCAL, Kind.SOFTWARE):
        raise keys["runner"].error(f'{what} can only use the native runner. Remove "runner".')
    if flags["allow_reboot"] and on_host:
        raise keys["allow_reboot"].error(
            f'{what} is the machine that runs the cases. Remove "allow_reboot".'
        )
    if "adb_server" in keys and kind is not Kind.ADB:
        raise keys["adb_server"].error(f'{what} is not reached by "adb". Remove "adb_server".')
    if "mesa" in keys and kind is not Kind.COMPILE_ONLY:
        raise keys["mesa"].error(f'{what} is not "compile_only". Remove "mesa".')
    for key in ("gpu", "allow_software"):
        if key in keys and kind is Kind.COMPILE_ONLY:
            raise keys[key].error(f'{what} has its GPU from "compile_only". Remove "{key}".')
    # A rack's inventory then serves at a Mac too, with a notice for each device that is left out.
    impossible_here = on_host and "host" not in keys and not on_linux()
    return Entry(
        name,
        kind,
        _address(kind, keys[kind], what),
        adb_server=if_given(keys, "adb_server", _adb_server, None),
        gpu=if_given(keys, "gpu", _line, None),
        optional=flags["optional"] or impossible_here,
        allow_software=flags["allow_software"],
        allow_reboot=flags["allow_reboot"],
        native=runner != "python",
        host=if_given(keys, "host", _line, None),
        tags=if_given(keys, "tags", _tags, ()),
        env=if_given(keys, "env", _env, {}),
        mesa=if_given(keys, "mesa", _mesa, None),
        label=if_given(keys, "label", _line, None),
    )


def _kind(node: Node, keys: dict[str, Node], what: str) -> Kind:
    kinds = [key for key in keys if key in _KINDS and (key != "local" or keys[key].flag())]
    if not kinds:
        raise node.error(
            f'{what} does not say where it is. Give it one of "local: true", '
            '"software: default", "compile_only: adreno750", "adb: SERIAL" and "ssh: USER@HOST".'
        )
    if len(kinds) > 1:
        raise keys[kinds[1]].error(
            f'{what} has both "{kinds[0]}" and "{kinds[1]}". Keep one, or make it two devices.'
        )
    return Kind(kinds[0])


def _address(kind: Kind, node: Node, what: str) -> str:
    if kind is Kind.LOCAL:
        return ""
    address = _line(node, f'"{kind}" of {what}')
    if kind is Kind.SOFTWARE:
        try:
            name, version = software.parse(address)
        except InputError as error:
            raise node.error(f"{what}: {error}") from None
        return f"{name}={version}" if version else name
    if kind is Kind.COMPILE_ONLY:
        try:
            return mobile_gpus.parse(address)
        except InputError as error:
            raise node.error(f"{what}: {error}") from None
    if kind is Kind.SSH and re.search(r"(^|@|//)-|[\s'\"`$;&|<>(){}]", address):
        raise node.error(
            f"{what} has {quoted(address)} as its ssh destination. Give only USER@HOST or a "
            "name from your ssh config; options go in that config."
        )
    return address


def _line(node: Node, what: str | None = None) -> str:
    text = node.text(what)
    if not text.isprintable() or not text.strip():
        raise node.error(f"{what or node.name} must be one line of text, not {quoted(text)}.")
    return text


def _mesa(node: Node) -> str:
    text = node.text()
    if not re.fullmatch(r"[0-9]{2}(\.[0-9]{1,2}){1,2}", text):
        raise node.error(
            f'"mesa" must be a version, as in "25.0", not {quoted(text)}. '
            "`harness devices --compile-only` lists them."
        )
    return text


def _adb_server(node: Node) -> str:
    text = node.text()
    match = _SERVER.fullmatch(text)
    if not match or text.isdecimal() or not 0 < int(match["port"] or 1) < 65536:
        raise node.error(f'"adb_server" must be HOST:PORT, as in rack2:5037, not {quoted(text)}.')
    return text


def _tags(node: Node) -> tuple[str, ...]:
    is_single = node.is_text and not node.is_empty
    items = (node,) if is_single else node.items()
    tags = tuple(dict.fromkeys(_line(item) for item in items))
    for tag in tags:
        if "," in tag:
            raise node.error(f"the tag {quoted(tag)} holds a comma. Write tags: [one, two].")
    return tags


def _env(node: Node) -> dict[str, str]:
    variables = node.mapping()
    for name, value in variables.items():
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise value.error(
                f"{quoted(name)} cannot be the name of a variable. Write NAME: value, with "
                'letters, digits and "_" in the name.'
            )
    return {name: value.text(empty=True) for name, value in variables.items()}
