"""From how a workload ended and what it printed to an outcome. Pure."""

import re
import signal
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from harness.devices.identity import identify
from harness.devices.link import signal_name
from harness.results.cell import Observation, Outcome, Stage
from harness.subjects.frameworks.preset import Reading, find
from harness.subjects.job import Ending
from harness.subjects.transcript import MOST_READ, line_around
from harness.transport import Exit
from harness.triage import Finding, triage, triage_text

_CPU_DRIVER = re.compile(
    r"llvmpipe|lavapipe|softpipe|swiftshader|portable computing language|\bpocl\b"
    r"|\b(?:cpu|pthread)-[\w-]*(?:AMD|Intel|Apple|cortex|neoverse|generic|0x)",
    re.IGNORECASE,
)
_SETUP_TROUBLE = (
    (r"error while loading shared libraries: (.+)", "a library is missing"),
    (r"CANNOT LINK EXECUTABLE.*?: (.+)", "a library is missing or does not fit"),
    (r"Error loading shared library (.+)", "a library is missing"),
    (r"(?:^|: )(\S+: version `\w+_[\d.]+' not found.*)", "a library is too old"),
    (r"^(?:ModuleNotFound|Import)Error: (.+)", "Python lacks a module or a library"),
    (r"^(.*(?:No space left on device|Disk quota exceeded).*)", "the disk is full"),
    (r"^(.*(?:Exec format error|not executable: \d+-bit ELF).*)", "a program has the wrong ABI"),
    (r"^\S+: error: ((?:unrecognized )?argument.+)", "the arguments do not fit"),
)
_CANNOT_START = (126, 127)
_MOST_COMPLAINTS = 50
_OVERLAP = 1 << 14
_DIGITS = re.compile(r"\d+")
_FATAL = ("SIGILL", "SIGTRAP", "SIGABRT", "SIGBUS", "SIGFPE", "SIGKILL", "SIGSEGV")
_PASSED_ON = {128 + signal.Signals[name] for name in _FATAL}
"""What a shell script exits with when the program in it has died."""


@dataclass(frozen=True)
class Terms:
    """What a pass takes."""

    timeout: float
    proof: re.Pattern[str] | None = None
    preset: bool = False
    """Whether the reading's own proof is needed, and vouches for every stage."""
    software: bool = False
    """Whether a CPU driver may do the work."""
    gpu: str | None = None
    """The API's name for the device's GPU."""
    no_gpu: bool = False
    """Whether nothing but a CPU driver may."""


def judge(ending: Ending, reading: Reading, terms: Terms) -> Observation:
    """A pass here still awaits the comparison of its outputs."""
    finding = triage_text(ending.output)
    proof = _proof(ending.output, reading, terms)
    if proof and terms.preset and finding.stage is Stage.LOAD and ending.exit == Exit(code=0):
        finding = _past_loading(ending.output)
    seen = _stopped(ending, reading, terms, finding, proof) or _ended(
        ending, reading, terms, finding, proof
    )
    notes = [f"Try: {finding.advice}"] if finding.advice and seen.outcome.failed else []
    if reading.gpu:
        notes.append(f"The framework chose {reading.gpu}")
    stages = dict(seen.stages)
    if reading.gpu and seen.outcome.failed and seen.stage not in (None, Stage.LOAD):
        stages[Stage.LOAD] = Outcome.PASS
    return replace(seen, log=ending.log, stages=stages, notes=(*seen.notes, *notes))


def failure(outcome: Outcome, stage: Stage | None, message: str) -> Observation:
    return Observation(
        outcome=outcome,
        stage=stage,
        message=message[:2000],
        stages={stage: outcome} if stage else {},
        stage_source="log" if stage else None,
    )


def _past_loading(output: Sequence[str]) -> Finding:
    """Frameworks try one back end after another, and complain of each that is not there.

    A log's first cause hides the later ones, so those lines are taken out one by one.
    """
    shapes: set[str] = set()

    def lines() -> Iterator[str]:
        every = (line for part in output for line in part.removesuffix("\n").split("\n"))
        return (line for line in every if _DIGITS.sub("0", line) not in shapes)

    def complains(count: int) -> bool:
        return triage(islice(lines(), count)).stage is Stage.LOAD

    for _ in range(_MOST_COMPLAINTS):
        if (finding := triage(lines())).stage is not Stage.LOAD:
            return finding
        # They come early, and the log may be long.
        most = 1
        while not complains(most):
            most *= 2
        place = bisect_left(range(most), True, key=complains) - 1
        shapes.add(_DIGITS.sub("0", next(islice(lines(), place, None))))
    return finding


def _proof(output: Sequence[str], reading: Reading, terms: Terms) -> str | None:
    """The first line that the user's pattern matches, and the first that names a CPU driver."""
    if terms.preset and not reading.proof:
        return None
    if terms.proof is None:
        return reading.proof
    first, overlap = None, ""
    for part in output:
        text = overlap + part
        for match in terms.proof.finditer(text):
            line = text[slice(*line_around(text, match.span()))].strip()
            first = first or line
            if _CPU_DRIVER.search(line):
                return f"{first}\n{line}"
        # A proof may take several lines.
        overlap = text[-_OVERLAP:].partition("\n")[2]
    return first or None


def _stopped(
    ending: Ending, reading: Reading, terms: Terms, found: Finding, proof: str | None
) -> Observation | None:
    """A run that did not get to its own end."""
    stage, cause = found.stage or reading.stage, found.cause or ending.death.cause
    because = f": {cause}" if cause else ""
    if ending.lost:
        seen = failure(Outcome.ERROR, stage, f"{ending.lost}{because}")
        return replace(seen, stages={})
    if ending.exit is None:
        stage = found.stage if found.outcome is Outcome.HANG else reading.stage or found.stage
        message = f"no end within {terms.timeout:g} s{because}"
        return failure(Outcome.HANG, stage or reading.stage, message)
    status = ending.exit
    if status.code in _PASSED_ON:
        status = Exit(signal=status.code - 128)
    name = signal_name(status)
    if name in ("SIGHUP", "SIGPIPE", "SIGINT", "SIGTERM") and not ending.crashed:
        return failure(Outcome.ERROR, None, f"the program was ended from outside ({name})")
    # A script may go on to exit 0 after the program in it did not start.
    if (status.code != 0 or not proof) and (trouble := _setup_trouble(ending.text, status)):
        return failure(Outcome.ERROR, None, trouble)
    if name or ending.crashed:
        seen = failure(Outcome.CRASH, stage, f"{name or 'the app died'}{because}")
        return replace(seen, signal=name, backtrace=ending.death.backtrace)
    return None


def _setup_trouble(text: str, status: Exit) -> str | None:
    """Only the last lines count: a program that went on past such a message had no need of it."""
    last = "\n".join(text[-20_000:].strip().splitlines()[-10:])
    for pattern, meaning in _SETUP_TROUBLE:
        if said := find(pattern, last):
            return f"{meaning}: {said}"
    if status.code in _CANNOT_START:
        return f"the program could not be started: {_last_line(text)}"
    return None


def _ended(
    ending: Ending, reading: Reading, terms: Terms, found: Finding, proof: str | None
) -> Observation:
    code = ending.exit.code if ending.exit else None
    if reading.wrong:
        return replace(failure(Outcome.WRONG, Stage.EXECUTION, reading.wrong), read_back=True)
    if reading.fallback:
        stage, cause = reading.stage, ""
        if found.outcome and not (found.outcome is Outcome.FALLBACK and stage):
            stage, cause = found.stage or stage, f": {found.cause}"
        return failure(Outcome.FALLBACK, stage, reading.fallback + cause)
    # A preset's own proof may hold a file's name, and its reading has the device apart.
    driver = _CPU_DRIVER.search(f"{reading.gpu or ''}\n{(terms.proof and proof) or ''}")
    if driver and not terms.software:
        name = reading.gpu if reading.gpu and driver[0] in reading.gpu else driver[0]
        message = f"it ran on the CPU driver {name}, which this device does not ask for"
        return failure(Outcome.FALLBACK, Stage.LOAD, message)
    if found.outcome:
        outcome = _outcome_of(found, carried_on=code == 0 and not proof)
        stage = None if outcome is Outcome.ERROR else found.stage or reading.stage
        return failure(outcome, stage, found.cause or _last_line(ending.text))
    if code != 0:
        return failure(Outcome.FAIL, reading.stage, f"exit {code}: {_last_line(ending.text)}")
    if not ending.whole:
        message = (
            f"it printed more than can be judged, which is at most {MOST_READ >> 20} MiB. "
            "Have it print less."
        )
        return failure(Outcome.ERROR, None, message)
    if reading.unsupported:
        return failure(Outcome.UNSUPPORTED, None, reading.unsupported)
    if terms.preset and not reading.finished:
        return failure(Outcome.ERROR, None, "exit 0, but the output shows no work that finished")
    if not proof:
        wanted = f": nothing matches the proof {terms.proof.pattern!r}" if terms.proof else ""
        return failure(Outcome.FALLBACK, None, f"exit 0, with no sign of the GPU{wanted}")
    if reading.gpu and terms.gpu and not same_gpu(reading.gpu, terms.gpu):
        message = (
            f"the framework took {reading.gpu}, but this device is {terms.gpu}. "
            'Hide the other GPU with the device\'s "env".'
        )
        return failure(Outcome.ERROR, None, message)
    vouched = Stage if terms.preset else (Stage.LOAD, Stage.EXECUTION)
    return Observation(
        outcome=Outcome.PASS,
        stages=dict.fromkeys(vouched, Outcome.PASS),
        measurements=reading.measurements,
        notes=(f"Proof of the GPU: {proof.splitlines()[0][:300]}",),
    )


def _outcome_of(found: Finding, carried_on: bool) -> Outcome:
    """The process is known to have ended by itself, and the device to have the API."""
    if found.outcome in (Outcome.CRASH, Outcome.FALLBACK, Outcome.WRONG, Outcome.ERROR):
        return Outcome(found.outcome)
    return Outcome.FALLBACK if carried_on and found.stage is Stage.LOAD else Outcome.FAIL


def same_gpu(named: str, probed: str) -> bool:
    if named in probed or probed in named:
        return True
    ours, theirs = (identify({"deviceName": name}) for name in (named, probed))
    pairs = ((ours.vendor, theirs.vendor), (ours.family, theirs.family), (ours.gpu, theirs.gpu))
    return all(one == other for one, other in pairs if one and other)


def _last_line(text: str) -> str:
    lines = text[-4000:].strip().splitlines()
    return lines[-1].strip()[:500] if lines else "it printed nothing"
