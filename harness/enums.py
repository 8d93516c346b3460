"""An enum for words that are stored."""

from enum import StrEnum
from typing import Self


class OpenEnum(StrEnum):
    """An enum that keeps values written by a later release instead of refusing them."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        if not isinstance(value, str):
            return None
        member = str.__new__(cls, value)
        member._name_, member._value_ = value.upper(), value
        return member
