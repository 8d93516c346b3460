"""The tables of figures: one for models, and one for whatever else was timed."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from harness.project import MODEL_SUFFIXES
from harness.report.text import device_label, variant
from harness.results import models
from harness.results.cell import Measurement, Outcome, Stage
from harness.results.rows import Seen

MODEL_COLUMNS = (
    "device",
    "version",
    "verdict",
    "on GPU",
    "error",
    "init",
    "inference",
    "vs CPU",
    "",
)
SPEED_COLUMNS = ("device", "api", "speed")

_OF_MODELS = {models.CPU_INFERENCE, models.ERROR, models.OPERATORS}
_IN_COLUMNS = {models.INIT, models.INFERENCE}
_GUILTY = re.compile(r"first at node \d+, [\w.]+")
_SECONDS = {"s": 1.0, "ms": 1e-3}
_MOST_IN_A_LINE = 4


@dataclass(frozen=True)
class Line:
    cell: Seen
    title: str
    """Lines that follow each other with one title are drawn under it."""
    fields: tuple[str, ...]


def figure_lines(
    cells: Iterable[Seen],
    measurements: Callable[[Seen], Sequence[Measurement]] = attrgetter("measurements"),
) -> tuple[list[Line], list[Line]]:
    """For MODEL_COLUMNS and for SPEED_COLUMNS."""
    measured = [(cell, measurements(cell)) for cell in cells if cell.outcome != Outcome.SKIPPED]
    of_models = {
        cell.case
        for cell, figures in measured
        if cell.subject and is_model(cell.case, (each.name for each in figures))
    }
    model_lines, speed_lines = [], []
    for cell, figures in measured:
        if cell.case in of_models:
            title = f"{cell.case} ({cell.subject}, {cell.api})"
            model_lines.append(Line(cell, title, _model_fields(cell, figures)))
        elif figures and cell.outcome in (Outcome.PASS, Outcome.UNVERIFIED):
            speed = _speeds(figures)
            if not speed:
                continue
            if cell.outcome != Outcome.PASS:
                speed += f" ({cell.outcome})"
            fields = (device_label(cell.device, cell.facts), variant(cell), speed)
            speed_lines.append(Line(cell, cell.case, fields))
    return sorted(model_lines, key=lambda line: line.title), speed_lines


def is_model(case: str, measured: Iterable[str]) -> bool:
    """For a case that has a subject, from its name and those of its measurements."""
    if "::" not in case:
        return case.lower().endswith(MODEL_SUFFIXES)
    return ".py::" not in case and not _OF_MODELS.isdisjoint(measured)


def _model_fields(cell: Seen, figures: Sequence[Measurement]) -> tuple[str, ...]:
    named = {each.name: each for each in figures if math.isfinite(each.value)}
    on_gpu = error = speedup = "-"
    if models.ON_GPU in named and models.OPERATORS in named:
        on_gpu = f"{named[models.ON_GPU].value:.0f}/{named[models.OPERATORS].value:.0f}"
    if models.ERROR in named:
        error = _error_text(named[models.ERROR].value)
    gpu, cpu = named.get(models.INFERENCE), named.get(models.CPU_INFERENCE)
    if gpu and cpu and gpu.value > 0:
        speedup = f"{_rounded(cpu.value / gpu.value, 2)}x"
    timings = (
        _text(named[name]) if name in named else "-" for name in (models.INIT, models.INFERENCE)
    )
    verdict = "flaky" if cell.flaky else str(cell.outcome)
    device = device_label(cell.device, cell.facts)
    return (
        device,
        cell.version or "-",
        verdict,
        on_gpu,
        error,
        *timings,
        speedup,
        _remark(cell, figures),
    )


def _remark(cell: Seen, figures: Sequence[Measurement]) -> str:
    guilty = _GUILTY.match(cell.message)
    if guilty:
        return guilty[0]
    if cell.outcome.failed and cell.outcome != Outcome.WRONG and cell.stage:
        return f"in {cell.stage}"
    if cell.facts.get("compile_only") and cell.stages.get(Stage.COMPILE) == Outcome.PASS:
        return "compiles"
    return _speeds([each for each in figures if each.name not in _IN_COLUMNS])


def _speeds(figures: Sequence[Measurement]) -> str:
    """A rate says more than the time that it was worked out from, so it stands in for it."""
    timed = [each for each in figures if each.better and not each.kernel]
    rated = {each.name.rpartition(" ")[0] for each in timed if each.better == "higher"}
    shown = [each for each in timed if each.name.removesuffix(" time") not in rated]
    texts = [f"{each.name} {_text(each)}" for each in shown[:_MOST_IN_A_LINE]]
    if len(shown) > _MOST_IN_A_LINE:
        texts.append(f"and {len(shown) - _MOST_IN_A_LINE} more")
    return ", ".join(texts)


def _text(figure: Measurement) -> str:
    if figure.unit not in _SECONDS:
        return f"{_rounded(figure.value, 3)} {figure.unit}".strip()
    seconds = figure.value * _SECONDS[figure.unit]
    if seconds < 1e-3:
        return f"{_rounded(seconds * 1e6, 3)} us"
    if seconds < 1:
        return f"{_rounded(seconds * 1e3, 3)} ms"
    return f"{_rounded(seconds, 3)} s"


def _rounded(value: float, digits: int) -> str:
    if abs(value) >= 10 ** (digits - 1):
        return f"{value:,.0f}"
    return f"{value:.{digits}g}"


def _error_text(error: float) -> str:
    if error == 0 or error >= 0.01:
        return _rounded(error, 2)
    return f"{error:.0e}".replace("e-0", "e-")
