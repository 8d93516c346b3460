"""A request's fields, checked as they are read, and the ways in which it can go wrong."""

from collections.abc import Sequence
from typing import Any, TypeVar

from harness.runner.protocol import NEEDS_NATIVE, Record

T = TypeVar("T")


class Refused(Exception):
    """The request is at fault."""


class NeedsNative(Refused):
    def __init__(self, what: str) -> None:
        super().__init__(f'{what} {NEEDS_NATIVE}. Remove "runner: python".')


class Failed(Exception):
    """A driver call returned an error."""

    def __init__(self, call: str, code: int, log: str | None = None) -> None:
        super().__init__(call, code)
        self.call, self.code, self.log = call, code, log


class Request:
    """Each accessor raises Refused for a mistyped field, or a missing one with no default."""

    def __init__(self, record: Record) -> None:
        self._record = record

    def __contains__(self, name: str) -> bool:
        return name in self._record

    def _field(self, name: str, kind: type[T], default: T | None) -> T:
        value = self._record.get(name, default)
        if value is None:
            raise Refused(f'the field "{name}" is missing')
        if not isinstance(value, kind):
            raise Refused(f'the field "{name}" has the wrong type')
        return value

    def _list(self, name: str, kind: type, optional: bool) -> list[Any]:
        items: list[Any] = self._field(name, list, [] if optional else None)
        if items and not isinstance(items[0], kind):
            raise Refused(f'the field "{name}" has the wrong type')
        return items

    def size(self, name: str, default: int | None = None) -> int:
        return _bounded(name, self._field(name, int, default), 63)

    def number(self, name: str, default: int | None = None) -> int:
        """An enumerant, a count or flags: 32 bits."""
        return _bounded(name, self._field(name, int, default), 32)

    def text(self, name: str, default: str | None = None) -> str:
        text = self._field(name, str, default)
        if "\0" in text:
            raise Refused(f'the field "{name}" holds a null character')
        return text

    def data(self, name: str, default: bytes | None = None) -> bytes:
        return self._field(name, bytes, default)

    def numbers(self, name: str, bits: int = 32, optional: bool = False) -> list[int]:
        return [_bounded(name, number, bits) for number in self._list(name, int, optional)]

    def triple(self, name: str) -> list[int]:
        numbers = self.numbers(name)
        if len(numbers) != 3:
            raise Refused(f'the field "{name}" needs three numbers')
        return numbers

    def records(self, name: str) -> list["Request"]:
        return [Request(record) for record in self._list(name, dict, optional=True)]

    def choice(self, name: str, items: Sequence[T]) -> T:
        index = self.number(name)
        if index >= len(items):
            raise Refused(f"there is no {name} {index}")
        return items[index]


def _bounded(name: str, number: int, bits: int) -> int:
    if not 0 <= number < 1 << bits:
        raise Refused(f'{number} is out of range for the field "{name}"')
    return number
