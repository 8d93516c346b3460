"""Adds phones to an inventory's text, and leaves every other character as it was."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import yaml

from harness.atomic import replacing
from harness.devices.entry import Entry
from harness.devices.inventory import entries_in
from harness.errors import InputError
from harness.yamlfile import MAX_BYTES, parse_yaml, read_text, scalar


def entries_so_far(path: Path) -> tuple[Entry, ...]:
    """Empty for a file that does not exist, or holds only comments."""
    if not path.exists():
        return ()
    return _entries(read_text(path), path)


def append_phones(path: Path, phones: Sequence[Entry]) -> None:
    """Creates the file if need be. It is replaced whole, once it reads back as it should."""
    text, encoding = "", "utf-8"
    if path.exists():
        text, encoding = read_text(path), json.detect_encoding(path.read_bytes())
    data = with_phones(text, phones, path).encode(encoding)
    if len(data) > MAX_BYTES:
        raise InputError(f"would grow past its limit of {MAX_BYTES >> 20} MiB. Split it.", path)
    try:
        with replacing(path) as draft:
            draft.write_bytes(data)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}.", path) from error


def with_phones(text: str, phones: Sequence[Entry], path: Path) -> str:
    wanted = (*_entries(text, path), *phones)
    try:
        edited = _insert(text, phones)
        if _entries(edited, path) == wanted:
            return edited
    except (InputError, yaml.YAMLError, StopIteration):
        pass
    lines = _block(phones, "  ", "  ", "\n")
    raise InputError(
        f'has a layout that cannot be added to. Put this under "devices":\n{lines}', path
    )


def _entries(text: str, path: Path) -> tuple[Entry, ...]:
    root = parse_yaml(text, path)
    return () if root.is_empty else entries_in(root)


def _insert(text: str, phones: Sequence[Entry]) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    if text and not text.endswith("\n"):
        text += newline
    root = yaml.compose(text, yaml.SafeLoader)
    if not isinstance(root, yaml.MappingNode):
        return f"{text}devices:{newline}{_block(phones, '  ', '  ', newline)}"
    key, devices = next(pair for pair in root.value if pair[0].value == "devices")
    listed = devices.value if isinstance(devices, yaml.MappingNode) else []
    if isinstance(devices, yaml.MappingNode) and devices.flow_style and (listed or root.flow_style):
        # The phones go inside the braces of `devices: {...}`.
        items = json.dumps({phone.name: _keys(phone) for phone in phones}, ensure_ascii=False)[1:-1]
        if listed:
            at = listed[-1][1].end_mark.index
            items = f", {items}"
        else:
            at = devices.end_mark.index - 1
        return text[:at] + items + text[at:]
    margin = key.start_mark.column
    if listed:
        column = listed[0][0].start_mark.column
        at = _end_of_block(text, devices.end_mark.index, margin)
    else:
        column = margin + 2
        # An empty value, such as `{}`, makes way for the block.
        before, after = text[: devices.start_mark.index].rstrip(" "), text[devices.end_mark.index :]
        text = before + after
        at = text.index("\n", len(before)) + 1
    return text[:at] + _block(phones, " " * column, " " * (column - margin), newline) + text[at:]


def _end_of_block(text: str, end: int, margin: int) -> int:
    """Blank lines, and comments that are not indented, go with what comes next."""
    lines = text[: text.rfind("\n", 0, end) + 1].splitlines(keepends=True)
    while re.fullmatch(rf"\s*| {{0,{margin}}}#.*\n", lines[-1]):
        lines.pop()
    return sum(map(len, lines))


def _keys(phone: Entry) -> dict[str, str]:
    keys = {"adb": phone.address}
    if phone.adb_server:
        keys["adb_server"] = phone.adb_server
    return keys


def _block(phones: Sequence[Entry], margin: str, step: str, newline: str) -> str:
    lines = []
    for phone in phones:
        lines.append(f"{margin}{scalar(phone.name)}:")
        lines += [f"{margin}{step}{key}: {scalar(text)}" for key, text in _keys(phone).items()]
    return "".join(line + newline for line in lines)
