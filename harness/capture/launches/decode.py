"""Reads a `launch` remark, as far as it is alike on every API."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.capture.journal import Entry, text
from harness.capture.launches.model import ZEROS, Content, Launch, Memory
from harness.capture.model import Shader
from harness.results.cell import Api

OVER_BUDGET = "the capture's budget was used up"
_DAMAGED = "its record is damaged"


def launch_in(entry: Entry, shader: Shader | None) -> Launch:
    fields = entry.fields
    why = text(fields["why"])
    if why == "budget":
        why = OVER_BUDGET
    if not shader:
        why = why or "its kernel's code is not known"
    launch = Launch(
        api=Api(text(fields["api"])), shader=shader, number=fields["number"], unrecorded=why
    )
    try:
        grid, local = _counts(fields["grid"]), _counts(fields["local"])
        memories = tuple(_memories(_numbers(fields["memories"])))
    except ValueError:
        return replace(launch, unrecorded=why or _DAMAGED)
    return replace(launch, grid=grid, local=local, memories=memories)


def is_whole(content: Content, size: int) -> bool:
    """Whether the pieces make sense, and add up to that size."""
    sound = all(offset >= ZEROS and length >= 0 for offset, length in content)
    return sound and sum(length for _, length in content) == size


def _numbers(values: Sequence[object]) -> list[int]:
    numbers = [value for value in values if isinstance(value, int)]
    if len(numbers) != len(values):
        raise ValueError
    return numbers


def _counts(values: Sequence[object]) -> tuple[int, ...]:
    numbers = _numbers(values)
    if len(numbers) > 3 or any(number < 0 for number in numbers):
        raise ValueError
    return tuple(numbers)


def _memories(numbers: list[int]) -> Iterator[Memory]:
    """Each is its size, the numbers of pieces before and after, and then those pieces."""
    at = 0
    while at < len(numbers):
        size, pieces_before, pieces_after = numbers[at : at + 3]
        middle = at + 3 + 2 * pieces_before
        end = middle + 2 * pieces_after
        if min(pieces_before, pieces_after) < 0 or end > len(numbers):
            raise ValueError
        before, after = _pairs(numbers[at + 3 : middle]), _pairs(numbers[middle:end])
        if not is_whole(before, size) or (after and not is_whole(after, size)):
            raise ValueError
        yield Memory(size, before, after)
        at = end


def _pairs(numbers: list[int]) -> Content:
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))
