"""Timing a launch: warmed up, on the device's clock, in submissions far shorter than a watchdog."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from harness.gpu.arrays import count
from harness.gpu.context import Context, Launch
from harness.gpu.errors import CaseError
from harness.results.cell import Measurement

SAMPLE_SECONDS = 0.02
"""What a submission of several launches aims for. Phones allow one a second or more."""
WARM_UP_SECONDS = 0.2
REQUEST_SECONDS = 0.25
BUDGET_SECONDS = 3.0
MIN_SAMPLES = 7
MAX_REPEAT = 256


@dataclass(frozen=True)
class Timing:
    samples: tuple[float, ...]
    """Seconds for one launch."""
    wall: float
    """Median seconds for one launch from submission to completion, on the device's CPU clock."""
    clock: str
    """Where the samples come from: "device", or "wall" where it has no usable timer."""
    repeat: int
    """Launches in each sample."""
    bytes: float | None = None
    flops: float | None = None

    @property
    def seconds(self) -> float:
        return median(self.samples)

    @property
    def gb_per_second(self) -> float | None:
        return self.bytes and self.bytes / self.seconds / 1e9

    @property
    def gflops(self) -> float | None:
        return self.flops and self.flops / self.seconds / 1e9

    def measurements(self, name: str) -> list[Measurement]:
        found = [Measurement(f"{name} time", self.seconds, "s", self.samples, "lower")]
        for work, what, unit in ((self.bytes, "bandwidth", "GB/s"), (self.flops, "rate", "GFLOPS")):
            if work:
                rates = tuple(work / seconds / 1e9 for seconds in self.samples)
                found.append(Measurement(f"{name} {what}", median(rates), unit, rates, "higher"))
        return found


def measure(
    context: Context,
    launch: Launch,
    samples: int,
    moved: float | None,
    flops: float | None,
    before: Callable[[], None] | None,
) -> Timing:
    count(samples, "samples")
    if any(work is not None and not 0 < work < math.inf for work in (moved, flops)):
        raise CaseError("bytes and flops are those of one launch, and must be positive")
    if context.batch is not None:
        raise CaseError("a benchmark makes its own submissions, so it cannot be in a batch")
    context.dispatch([launch])
    context.need_execution()
    if before:
        before()
    repeat, seconds = _warm_up(context, launch)
    samples = min(samples, max(MIN_SAMPLES, int(BUDGET_SECONDS / seconds)))
    # Several samples to a request keep the GPU busy; the request stays well within its deadline.
    together = max(1, int(min(REQUEST_SECONDS, context.trace.timeouts.execution / 10) / seconds))
    bits, period = context.driver.timer_bits, context.driver.timer_period
    walls: list[float] = []
    spans: list[float] = []
    for done in range(0, samples, together):
        reply = context.dispatch([launch], repeat, min(together, samples - done), timed=bits > 0)
        walls += (max(wall, 1) / 1e9 for wall in reply["walls"])
        stamps = zip(reply.get("starts", ()), reply.get("ends", ()), strict=True)
        spans += ((end - start) % (1 << bits) * period / 1e9 for start, end in stamps)
    if plausible(spans, walls):
        clock, durations = "device", spans
    else:
        clock, durations = "wall", walls
        why = "its timer disagrees with it" if spans else "it has no timer"
        context.trace.note(f"timed by the device's wall clock, since {why}")
    each = tuple(duration / repeat for duration in durations)
    return Timing(each, median(walls) / repeat, clock, repeat, moved and float(moved), flops)


def plausible(spans: list[float], walls: list[float]) -> bool:
    """Whether the device's timer agrees with the wall clock. It may be stuck or mis-scaled."""
    if len(spans) != len(walls):
        return False
    inside = all(0 < span <= wall * 1.1 + 1e-4 for span, wall in zip(spans, walls, strict=True))
    return inside and max(spans) >= (min(walls) - 0.005) / 4


def _warm_up(context: Context, launch: Launch) -> tuple[int, float]:
    """How many launches make a sample, and how long that takes."""
    repeat, spent = 1, 0.0
    for _ in range(50):
        seconds = max(context.dispatch([launch], repeat)["walls"][0], 1) / 1e9
        spent += seconds
        fitting = min(MAX_REPEAT, 8 * repeat, max(1, int(repeat * SAMPLE_SECONDS / seconds)))
        seconds *= fitting / repeat
        settled, repeat = fitting < 2 * repeat, fitting
        if settled and spent >= WARM_UP_SECONDS:
            break
    return repeat, seconds
