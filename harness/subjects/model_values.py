"""Whether a model's outputs are right, and if not, which operator is to blame."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from harness.errors import InputError, RackError, did_you_mean
from harness.models import values
from harness.models.graph import Model, Precision, Tensors
from harness.models.search import SPREAD, CannotRun, Culprit, Innocent, Search
from harness.models.tolerance import Tolerance, TopK, tolerance_for
from harness.models.values import Difference, Limits
from harness.results.cell import Outcome
from harness.subjects.evidence import Comparison
from harness.subjects.workload import Workload

_REAL_INPUT = 'Give it a real input, with --input or "inputs"'
_OWN_LIMIT = 'say what error is acceptable, with --tolerance or "tolerance"'
_HIDDEN = "the model's outputs hide that on this input"


@dataclass(frozen=True)
class Finding:
    comparison: Comparison
    culprit: Culprit | None = None
    suspicion: str = ""
    """Of an error that may be rounding: what to say if a kernel turns out to be wrong."""
    kernel: str | None = None
    notes: tuple[str, ...] = ()


class Outputs:
    """Those of one run on the GPU, beside those that they should be."""

    def __init__(
        self,
        case: Workload,
        model: Model,
        precision: Precision,
        got: Tensors,
        wanted: Tensors,
        limits: Limits | None = None,
    ) -> None:
        self._case, self._got, self._wanted = case, got, wanted
        half = precision is Precision.FP16 or model.coarse
        self.limits = limits or (values.FP16 if half else values.FP32)
        self.differences = values.differences(got, wanted, self.limits)
        # Rounding adds up in a model's state, and one that has a graph has no state.
        self._least_drift = self.limits.plainly_right if model.graph else self.limits.unexamined
        self._against = case.reference_file.name if case.reference_file else "the CPU"
        self._where = f"against {self._against}"
        # A quantised or fp16 model is not in fp32 for having been asked to be.
        if precision is Precision.FP16 or not model.coarse:
            self._where = f"in {precision}, {self._where}"

    @property
    def error(self) -> float | None:
        """The largest of any output."""
        if any(each.broken for each in self.differences):
            return None
        return max(each.error for each in self.differences)

    def judge(self, search: Search | None) -> Finding:
        """Takes the model apart only where the outputs alone cannot tell."""
        broken = next((str(each) for each in self.differences if each.broken), None)
        breach = broken or self._breach()
        if breach:
            return self._wrong(breach, self._examine(search))
        if undefined := next((each for each in self.differences if each.undefined), None):
            return _unverified(f'{self._against} gives NaN in "{undefined.name}". {_REAL_INPUT}')

        ours = [each for place, each in enumerate(self.differences) if self._own(place) is None]
        worst = max(ours, key=lambda each: each.size, default=Difference(""))
        faint = [each for each in self.differences if each.near_zero]
        doubtful = worst.size > self.limits.plainly_right
        some_faint = 0 < len(faint) < len(self.differences)
        blunt = any(each.blunt and not each.near_zero for each in ours)
        found = self._examine(search) if doubtful or some_faint or blunt else None
        if isinstance(found, Culprit):
            return self._wrong(str(worst) if doubtful else _HIDDEN, found)
        if doubtful and (verdict := self._doubtful(worst, found)):
            return verdict
        examined = isinstance(found, Innocent) and found.certain
        if faint and not (some_faint and examined):
            name = faint[0].name
            return _unverified(f'the output "{name}" is too near zero to prove much. {_REAL_INPUT}')
        if blunt and isinstance(found, Innocent) and not examined:
            return _unverified(f"an operator is wrong in the model but not alone, and {_HIDDEN}")
        message = f"Outputs match {self._against}"
        if examined:
            message += ". Each operator is right on its own, and rounding explains the rest"
        return Finding(Comparison(Outcome.PASS, message))

    def drift(self, later: Tensors, wanted: Tensors) -> Difference | None:
        """The output of a later inference that is further off than this one accounts for."""
        after = values.differences(later, wanted, self.limits)
        for place, (early, late) in enumerate(zip(self.differences, after, strict=False)):
            allowed = self._own(place)
            if allowed is None or isinstance(allowed, TopK):
                allowed = max(self._least_drift, SPREAD * early.size)
            if late.size > allowed:
                return late
        return None

    def _doubtful(self, worst: Difference, found: Innocent | str | None) -> Finding | None:
        """None where the error can pass."""
        if isinstance(found, Innocent) and found.certain:
            if not found.explained:
                return self._wrong(str(worst), found)
            largest = max(self.differences, key=lambda each: each.error * (not each.near_zero))
            if largest.error <= values.MEANINGLESS or largest.near_zero:
                return None
            return _unverified(
                f"each operator is right, yet rounding adds up: {self._where}, {largest}. "
                f"{_REAL_INPUT}, or {_OWN_LIMIT}"
            )
        if worst.size > self.limits.plainly_wrong and not worst.near_zero:
            return self._wrong(str(worst), found)
        if worst.size <= self.limits.unexamined and not isinstance(found, Innocent):
            return None
        why = found if isinstance(found, str) else "its operators could not be checked one by one"
        suspicion = f"{self._where}, {worst}"
        doubt = _unverified(f"{suspicion}. That may be rounding, but {why}: {_OWN_LIMIT}")
        return replace(doubt, suspicion=suspicion)

    def _examine(self, search: Search | None) -> Culprit | Innocent | str | None:
        """Text says why the search did not end."""
        if search is None or len(self._got) != len(self._wanted):
            return None
        # What the user tolerates needs no explaining.
        found = [
            each if each.broken or self._own(place) is None else Difference(each.name)
            for place, each in enumerate(self.differences)
        ]
        from_cpu = None if self._case.reference_file else list(self._wanted.values())
        return attempt(lambda: search.wrong_values(found, from_cpu, self.limits))

    def _wrong(self, what: str, found: Culprit | Innocent | str | None) -> Finding:
        message = f"{self._where}, {what}"
        if isinstance(found, Culprit):
            return Finding(Comparison(Outcome.WRONG, f"{found}: {message}"), found)
        if isinstance(found, Innocent):
            message += ". No operator is wrong on its own"
        elif found:
            message += f". No operator is named, since {found}"
        return Finding(Comparison(Outcome.WRONG, message))

    def _own(self, place: int) -> Tolerance | None:
        return tolerance_for(self._case.tolerances, list(self._wanted), place)

    def _breach(self) -> str | None:
        """Of the workload's own tolerance."""
        case, names = self._case, list(self._wanted)
        for key in set(case.tolerances) - {"*", *names, *map(str, range(len(names)))}:
            message = f'"tolerance" names no output: "{key}".{did_you_mean(key, names)}'
            raise InputError(f"{message} There are: {', '.join(names)}.", case.file, case.line)
        pairs = zip(self.differences, self._got.values(), self._wanted.values(), strict=True)
        for place, (found, got, wanted) in enumerate(pairs):
            tolerance = self._own(place)
            try:
                breach = None if tolerance is None else values.beyond(tolerance, found, got, wanted)
            except ValueError as error:
                raise InputError(f"{error}.", case.file, case.line) from None
            if breach:
                return breach
        return None


def attempt(search: Callable[[], Culprit | Innocent | None]) -> Culprit | Innocent | str | None:
    """A search that cannot go on leaves the verdict as it was. The text says why."""
    try:
        return search()
    except (CannotRun, RackError) as reason:
        return str(reason)


def _unverified(message: str) -> Finding:
    return Finding(Comparison(Outcome.UNVERIFIED, message))
