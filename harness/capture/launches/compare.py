"""How far one run of a launch is from another, by the types that its kernel declares. Pure.

Only elements that either run changed count. An element's error is its difference, as a share of
its own size plus the mean size of its neighbours, since a sum that cancels has no digits to lose.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np

from harness.capture.launches.elements import (
    Column,
    columns,
    float_type_of,
    may_be_few_halves,
    segments,
)
from harness.capture.launches.model import Declared, View
from harness.gpu.arrays import Array

Outputs = Mapping[int, Array]
"""The bytes of a launch's memories after it, by index. One that is left out is unchanged."""


class Grade(IntEnum):
    ROUNDING = 0
    DOUBTFUL = 1
    WRONG = 2


@dataclass(frozen=True)
class _Limits:
    """The most that rounding plainly explains, and the most that it might."""

    plain: float
    doubtful: float

    def grade(self, size: float) -> Grade:
        if size <= self.plain:
            return Grade.ROUNDING
        return Grade.DOUBTFUL if size <= self.doubtful else Grade.WRONG


_SINGLE = _Limits(2e-4, 2e-3)
_HALF = _Limits(2e-2, 1e-1)
_OFF_BY_ONE = _Limits(0.005, 0.1)
"""The largest share of integers that rounding from floats may move to their neighbour."""
_MASK = 9e3
"""Values this large may stand for infinity, and must not set the scale of the rest."""
_LEAST_HALF = 2.0**-14
_LEAST_SINGLE = 2.0**-126
_DENORMAL_ROUNDING = 4 * 2.0**-149


@dataclass(frozen=True)
class Difference:
    """In one column of a memory."""

    place: tuple[int, int]
    """The memory, and the column's offset in it."""
    name: str
    grade: Grade
    error: float
    """Of the worst element. It is 1 for NaN, and never above 2."""
    mean_error: float
    count: int
    """Of the elements that are further off than plain rounding."""
    written: int
    index: int
    got: float | int
    wanted: float | int
    exact: bool = False
    """Whether they are integers, so that it is their count that matters."""
    reordered: bool = False
    """Whether both runs wrote the same values, in other places."""

    def __str__(self) -> str:
        digits = "d" if self.exact else ".9g"
        return (
            f"{self.count:,} of the {self.written:,} values written to {self.name} differ, with an "
            f"error of {self.error:.2g}: element {self.index} is {self.got:{digits}}, "
            f"not {self.wanted:{digits}}"
        )


@dataclass(frozen=True)
class Comparison:
    differences: tuple[Difference, ...]
    wrote: bool
    """Whether either run changed anything that could be compared."""

    @property
    def worst(self) -> Difference | None:
        return max(self.differences, key=lambda each: (each.grade, each.error), default=None)

    @property
    def grade(self) -> Grade:
        return self.worst.grade if self.worst else Grade.ROUNDING

    @property
    def error(self) -> float:
        return max((each.error for each in self.differences), default=0.0)


def compare(
    declared: Declared, inputs: Sequence[Array], got: Outputs, wanted: Outputs
) -> Comparison:
    differences: list[Difference] = []
    agreed = False
    for index in sorted({*got, *wanted}):
        before = inputs[index]
        memory = _Memory(declared, index, before, got.get(index, before), wanted.get(index, before))
        views = [view for view in declared.views if view.memory == index and view.writable]
        for start, end, covering in segments(views, before.size):
            part = slice(start, end)
            found = []
            if not np.array_equal(memory.got[part], memory.wanted[part]):
                found = memory.differences(covering, start, end)
            differences += found
            # Runs that differ only in padding agree too.
            sides = memory.got[part], memory.wanted[part]
            agreed |= not found and not any(np.array_equal(side, before[part]) for side in sides)
    if declared.atomics and agreed:
        # Atomics hand out places in any order, and their counter has come out the same.
        differences = [each for each in differences if not each.reordered]
    elif declared.atomics:
        differences = [_in_doubt(each) if each.reordered else each for each in differences]
    return Comparison(tuple(differences), agreed or any(each.written for each in differences))


def _in_doubt(difference: Difference) -> Difference:
    return replace(difference, grade=min(difference.grade, Grade.DOUBTFUL))


@dataclass(frozen=True)
class _Memory:
    declared: Declared
    index: int
    before: Array
    got: Array
    wanted: Array

    def differences(self, views: Sequence[View], start: int, end: int) -> list[Difference]:
        """A kernel may declare one range under several types. The one that fits best counts."""
        if not views:
            stray = View(self.index, start, end - start, np.dtype(np.uint8), False, "an input")
            return list(self._as(stray, start, end))
        readings = [list(self._as(view, start, end)) for view in views]
        return min(readings, key=lambda found: max((each.grade for each in found), default=0))

    def _as(self, view: View, start: int, end: int) -> Iterator[Difference]:
        view = replace(view, name=view.name or f"memory {self.index}")
        dtype = view.dtype
        if dtype is None:
            dtype = np.dtype(np.uint32 if (end - start) % 4 == 0 else np.uint8)
        found = list(columns(view, dtype, start, end))
        if not found:
            # The range is less than one element.
            found = list(columns(view, np.dtype(np.uint8), start, end))
        for column in found:
            if difference := self._in_column(column, view):
                yield difference

    def _in_column(self, column: Column, view: View) -> Difference | None:
        words = np.dtype(f"u{column.dtype.itemsize}")
        before, got, wanted = (
            column.of(each).view(words) for each in (self.before, self.got, self.wanted)
        )
        if np.array_equal(got, wanted):
            return None
        changed = (got != before) | (wanted != before)
        got, wanted = got[changed], wanted[changed]
        dtype, rounds = column.dtype, view.writable and self.declared.float_bits > 0
        may_hold_floats = view.dtype is None or self.declared.packs
        if rounds and dtype.kind != "f" and may_hold_floats and not view.normalized:
            dtype = self._type_by_bits(got, wanted) or dtype
        lanes = words.itemsize // dtype.itemsize
        got, wanted = got.view(dtype), wanted.view(dtype)
        if dtype.kind == "f":
            errors, grade, count, written = self._floats(got, wanted)
        else:
            errors, grade, count, written = self._integers(got, wanted, view, rounds)
        worst = int(np.argmax(errors))
        return Difference(
            place=(self.index, column.offset),
            name=column.name,
            grade=grade,
            error=float(errors[worst]),
            mean_error=float(errors.mean()),
            count=count,
            written=written,
            index=int(np.flatnonzero(changed)[worst // lanes]) * lanes + worst % lanes,
            got=got[worst].item(),
            wanted=wanted[worst].item(),
            exact=dtype.kind != "f",
            reordered=self.declared.atomics and self._same_values(column, dtype),
        )

    def _type_by_bits(self, got: Array, wanted: Array) -> np.dtype[Any] | None:
        if self.declared.float_bits == 16 and may_be_few_halves(wanted):
            # A wrong number of another type would hardly be right in both of its halves.
            _, grade, _, _ = self._floats(got.view(np.float16), wanted.view(np.float16))
            if grade is Grade.ROUNDING and np.isfinite(wanted.view(np.float16)).all():
                return np.dtype(np.float16)
        return float_type_of(wanted)

    def _floats(self, got: Array, wanted: Array) -> tuple[Array, Grade, int, int]:
        limits = _limits_of(self.declared, got.dtype)
        # An overflow gives infinity or the largest number, as the device rounds.
        largest = min(float(np.finfo(got.dtype).max), 1e300)
        with np.errstate(invalid="ignore"):
            ours, theirs = (np.clip(x.astype(np.float64), -largest, largest) for x in (got, wanted))
        defined = ~np.isnan(theirs)
        errors = _errors(ours, theirs)
        errors[~defined] = 0.0
        # Denormals may be flushed to zero. But where there is nothing else, that proves nothing.
        least = _LEAST_HALF if limits is _HALF else _LEAST_SINGLE
        flushed = np.abs(ours - theirs) <= least
        grade = limits.grade(errors.max(where=~flushed, initial=0.0))
        if (np.abs(theirs) > least).any():
            errors[flushed] = 0.0
        if got.dtype == np.float32:
            errors = np.maximum(errors, _errors_of_denormals(ours, theirs))
        # NaN may come of what no API defines, such as padding. So a number for it is only in doubt.
        errors[~defined & ~np.isnan(ours)] = 1.0
        count = int(np.count_nonzero(errors > limits.plain))
        if count:
            grade = max(grade, Grade.DOUBTFUL)
        return errors, grade, count, int(np.count_nonzero(defined))

    def _integers(
        self, got: Array, wanted: Array, view: View, rounds: bool
    ) -> tuple[Array, Grade, int, int]:
        ours, theirs = got.astype(np.float64), wanted.astype(np.float64)
        errors = _errors(ours, theirs)
        count, grade = int(np.count_nonzero(got != wanted)), Grade.WRONG
        limits = _limits_of(self.declared, got.dtype)
        if view.normalized:
            errors[np.abs(ours - theirs) <= 1] = 0.0
            count, grade = int(np.count_nonzero(errors > limits.plain)), limits.grade(errors.max())
        elif rounds:
            grade = _grade_of_steps(got, wanted, limits)
        return errors, grade, count, got.size

    def _same_values(self, column: Column, dtype: np.dtype[np.generic]) -> bool:
        got, wanted = (
            np.sort(column.of(each).flatten().view(dtype)) for each in (self.got, self.wanted)
        )
        if dtype.kind == "f":
            return self._floats(got, wanted)[1] is Grade.ROUNDING
        return np.array_equal(got, wanted)


def _limits_of(declared: Declared, dtype: np.dtype[np.generic]) -> _Limits:
    return _HALF if declared.float_bits == 16 or dtype == np.float16 else _SINGLE


def _scale_of(sizes: Array) -> float:
    ordinary = sizes[sizes < _MASK]
    if not ordinary.size:
        ordinary = sizes[~np.isnan(sizes)]
    return float(ordinary.mean()) if ordinary.size else 0.0


def allowances(declared: Declared, wanted: Array) -> Array:
    """For each value, the absolute error past which it is plainly wrong."""
    if wanted.dtype.kind != "f":
        return np.zeros(wanted.size)
    sizes = np.abs(wanted.astype(np.float64))
    allowed: Array = _limits_of(declared, wanted.dtype).doubtful * (sizes + _scale_of(sizes))
    return allowed


def _errors(got: Array, wanted: Array) -> Array:
    sizes = np.abs(wanted)
    scale = _scale_of(sizes)
    with np.errstate(invalid="ignore"):
        errors: Array = np.abs(got - wanted) / (np.maximum(np.abs(got), sizes) + scale)
    errors[got == wanted] = 0.0
    errors[np.isnan(errors)] = 1.0
    return errors


def _errors_of_denormals(got: Array, wanted: Array) -> Array:
    """Of those that neither run flushed. An integer that is stored among floats looks like one."""
    errors = np.zeros(got.size)
    kept = (np.abs(wanted) < _LEAST_SINGLE) & (np.abs(got) < _LEAST_SINGLE) & (got != 0)
    kept &= (wanted != 0) & (np.abs(got - wanted) > _DENORMAL_ROUNDING)
    errors[kept] = _errors(got[kept], wanted[kept])
    return errors


def _grade_of_steps(got: Array, wanted: Array, floats: _Limits) -> Grade:
    """Wrong unless each that differs is its neighbour, as a whole or in the bytes packed in it."""
    for lane in (np.dtype(f"i{got.dtype.itemsize}"), np.dtype(np.int8)):
        steps = got.view(lane) - wanted.view(lane)
        if ((steps >= -1) & (steps <= 1)).all():
            # Small integers, such as flags and indices, seldom lie within rounding of a step.
            likely = floats.plain * float(np.abs(wanted.view(lane).astype(np.float64)).mean())
            limits = replace(_OFF_BY_ONE, plain=min(_OFF_BY_ONE.plain, likely))
            return limits.grade(np.count_nonzero(steps) / steps.size)
    return Grade.WRONG


def explained(found: Comparison, noise: Comparison, margin: float) -> bool:
    """Whether each difference beyond rounding is within `margin` times the noise in its place."""
    by_place = {each.place: each for each in noise.differences}
    for difference in found.differences:
        if difference.grade is Grade.ROUNDING:
            continue
        other = by_place.get(difference.place)
        # Values that only changed places say nothing of rounding.
        if other is None or other.reordered or difference.error > margin * other.error:
            return False
        # A few sums that cancel are no excuse for an error in most of the values.
        if difference.mean_error > 2 * margin * other.mean_error:
            return False
        if difference.exact and difference.count > margin * other.count:
            return False
    return True
