"""What an APK's AndroidManifest.xml, which is in Android's binary XML, says that it needs."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

_DOCUMENT, _STRINGS, _RESOURCE_IDS, _START_TAG = 0x3, 0x1, 0x180, 0x102
_UTF8 = 0x100
_STRING_VALUE = 0x3
# Android knows an attribute by its resource id, and shrinkers blank the name.
_NAME, _REQUIRED, _MIN_SDK, _TARGET_SDK = 0x01010003, 0x0101028E, 0x0101020C, 0x01010270
_PREVIEW_SDK = 10000
"""What Android takes a codename for."""

_Attributes = dict[int, str | int]


@dataclass(frozen=True)
class Manifest:
    target_sdk: int | None
    """None for a split APK, which leaves that to the base."""
    native_libraries: frozenset[str]
    """Those that `<uses-native-library>` names."""
    required_libraries: frozenset[str] = frozenset()
    """Those of them without which the app is not installed, as is the default."""
    min_sdk: int = 1


def read_manifest(data: bytes) -> Manifest:
    """Raises ValueError for anything that is not binary XML."""
    try:
        elements = list(_elements(data))
    except (struct.error, IndexError) as error:
        raise ValueError("it is cut short or damaged") from error
    target_sdk, min_sdk, libraries, required = None, 1, set(), set()
    for tag, attributes in elements:
        if tag == "uses-sdk":
            min_sdk = _level(attributes.get(_MIN_SDK, 1))
            target_sdk = _level(attributes.get(_TARGET_SDK, min_sdk))
        elif tag == "uses-native-library":
            libraries.add(str(attributes.get(_NAME)))
            if attributes.get(_REQUIRED, True):
                required.add(str(attributes.get(_NAME)))
    return Manifest(target_sdk, frozenset(libraries), frozenset(required), min_sdk)


def _level(value: str | int) -> int:
    return value if isinstance(value, int) else _PREVIEW_SDK


def _elements(data: bytes) -> Iterator[tuple[str, _Attributes]]:
    kind, at, end = struct.unpack_from("<HHI", data)
    if kind != _DOCUMENT:
        raise ValueError("it is not binary XML")
    pool = b""
    ids: tuple[int, ...] = ()
    while at < end:
        kind, header, size = struct.unpack_from("<HHI", data, at)
        if not 8 <= header <= size <= len(data) - at:
            raise ValueError("it is cut short or damaged")
        chunk = data[at : at + size]
        at += size
        if kind == _STRINGS:
            pool = chunk
        elif kind == _RESOURCE_IDS:
            ids = struct.unpack_from(f"<{(size - header) // 4}I", chunk, header)
        elif kind == _START_TAG:
            yield _element(chunk[header:], pool, ids)


def _element(body: bytes, pool: bytes, ids: tuple[int, ...]) -> tuple[str, _Attributes]:
    _, tag, first, stride, count = struct.unpack_from("<IIHHH", body)
    attributes: _Attributes = {}
    for index in range(count):
        name, kind, value = struct.unpack_from("<4xI7xBI", body, first + index * stride)
        if name < len(ids):
            attributes[ids[name]] = _string(pool, value) if kind == _STRING_VALUE else value
    return _string(pool, tag), attributes


def _string(pool: bytes, index: int) -> str:
    """Reads a string from the pool. It must be short, as every tag and library name is."""
    header, flags, start = struct.unpack_from("<2xH12xII", pool)
    at = start + struct.unpack_from("<I", pool, header + 4 * index)[0]
    if flags & _UTF8:
        # Its length comes twice: in characters, and then in bytes.
        return pool[at + 2 : at + 2 + pool[at + 1]].decode(errors="replace")
    (length,) = struct.unpack_from("<H", pool, at)
    return pool[at + 2 : at + 2 + 2 * length].decode("utf-16-le", errors="replace")
