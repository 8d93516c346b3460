"""From the evidence in a log to one finding."""

import re
from dataclasses import dataclass, replace

from harness.results.cell import Outcome, Stage
from harness.triage import advice
from harness.triage.evidence import MOST_VALIDATIONS, Evidence, Seen
from harness.triage.frames import BINDING, PLUMBING, without_arguments
from harness.triage.rule import OVER, Kind
from harness.triage.text import lowered
from harness.triage.weigh import CLEAR, stage_of_ending, stage_of_words, weigh

_OVER_LIMIT = re.compile(
    rf"\b(?:max|limit).{{0,80}}{OVER}|{OVER}.{{0,80}}(?:max|limit|allowed|supported)"
    r"|too many \w{0,20} ?(?:registers|uniform|bindings|blocks|storage|samplers|images)"
)
_LIMIT_ADVICE = {
    advice.COMPILE: advice.KERNEL_LIMIT,
    advice.SOURCE: advice.KERNEL_LIMIT,
    advice.EXECUTION: advice.LIMIT,
}
"""What replaces advice about bugs, where the message says that a limit was passed."""


@dataclass(frozen=True)
class Finding:
    """All None where no failure was recognised. A failure may still have no stage."""

    outcome: Outcome | None = None
    stage: Stage | None = None
    cause: str | None = None
    advice: str | None = None


def verdict(log: Evidence) -> Finding:
    seen = _named_cause(log) or _bare_failure(log) or _survived(log)
    if not seen:
        return Finding()
    clue, cause = seen.clue, seen.words
    ending = log.endings.get(Outcome.CRASH) or log.endings.get(Outcome.FALLBACK)
    remedy = clue.advice
    if _OVER_LIMIT.search(lowered(cause)):
        remedy = _LIMIT_ADVICE.get(remedy, remedy)
    if clue.meaning:
        cause += f" ({clue.meaning})"
    if log.validations and clue.kind is not Kind.VALIDATION:
        names = [*log.validations]
        more = " and others" * (len(names) > MOST_VALIDATIONS)
        listed = ", ".join(names[:MOST_VALIDATIONS])
        cause += f" (the log also has Vulkan validation errors: {listed}{more})"
    return Finding((ending or seen).clue.outcome, clue.stage, cause, remedy)


def guessed(log: Evidence, found: Finding) -> Finding:
    """For a log in which the rules found no failure, or one with no stage."""
    if found.advice == advice.SIGKILL:
        return replace(found, stage=Stage.ALLOCATION, advice=f"{advice.GUESS} {advice.SIGKILL}")
    hint = log.first.get(Kind.HINT)
    if not hint and not found.outcome:
        return _last_words(log)
    stages = (seen.clue.stage for seen in (hint, log.first.get(Kind.FRAME)) if seen)
    stage = next(filter(None, stages), None) or _stage_around(log, 1 if found.outcome else 2)
    if not stage:
        return found if found.outcome else _last_words(log)
    if not hint:
        return replace(found, stage=stage, advice=f"{advice.GUESS} {found.advice}")
    clue = hint.clue
    outcome = found.outcome or clue.outcome
    if clue.outcome is Outcome.WRONG:
        outcome = Outcome.WRONG
    if stage is Stage.LOAD and outcome is Outcome.FAIL and Kind.WORKING in log.first:
        return found
    if clue.advice in advice.BY_STAGE.values():
        # Advice that rests on nothing but a guessed stage would often be wrong.
        return Finding(outcome, stage, hint.words, advice.GUESS)
    return Finding(outcome, stage, hint.words, f"{advice.GUESS} {clue.advice}")


def _last_words(log: Evidence) -> Finding:
    """A program that stops just after a word of failure has most likely stopped because of it."""
    signs = [seen.words for _, seen in log.last if seen]
    stage = stage_of_ending(signs, (text for text, seen in log.last if not seen))
    if not stage:
        return Finding()
    return Finding(Outcome.FAIL, stage, signs[0], advice.GUESS)


def _stage_around(log: Evidence, least: int) -> Stage | None:
    """By the nearest line whose words are clear, or else by the nearest that leans at all."""
    own, *earlier = reversed(log.before or [""])
    lines = (text for text in (own, *log.after, *earlier) if not PLUMBING.search(lowered(text)))
    weights = [weigh(without_arguments(text)) for text in lines]
    stages = (each.stage for bar in (CLEAR, least) for each in weights if each.amount >= bar)
    return next(stages, None)


def _named_cause(log: Evidence) -> Seen | None:
    cause, vague, probe = map(log.first.get, (Kind.CAUSE, Kind.VAGUE, Kind.PROBE))
    if Kind.WORKING in log.first or not probe:
        probe = None if vague else log.fatal_search
    if cause:
        # A later stage's failure shows that the program found a GPU after all.
        same = probe and probe.clue.stage is cause.clue.stage and probe.line < cause.line
        if probe and same:
            return replace(probe, clue=replace(probe.clue, outcome=cause.clue.outcome))
        return cause
    frame = log.first.get(Kind.FRAME)
    if frame and frame.clue.stage is not Stage.LOAD and not vague and _died_apart(log):
        return None
    if probe and (not vague or probe.line <= vague.line):
        return probe
    if vague and not vague.clue.stage:
        return _placed(log, vague)
    return vague


def _died_apart(log: Evidence) -> bool:
    """Whether it died of something else than a missing back end that its last words name."""
    search, error = log.fatal_search, log.first.get(Kind.ERROR)
    return bool(log.death) and not (search and error and search.line == error.line)


def _bare_failure(log: Evidence) -> Seen | None:
    death, complaint = log.death, log.first.get(Kind.COMPLAINT)
    if complaint and complaint.clue.stage is Stage.LOAD and Kind.WORKING in log.first:
        complaint = None
    if death and (not complaint or death.line <= complaint.line or Kind.FRAME in log.first):
        return _placed(log, death)
    if Kind.PARTIAL in log.first and not death:
        return None
    return complaint


def _placed(log: Evidence, seen: Seen) -> Seen:
    """With the stage of its backtrace, or else of its own words, or else of what preceded."""
    frame, misuse = log.first.get(Kind.FRAME), log.first.get(Kind.VALIDATION)
    said = seen.clue.stage or stage_of_words(without_arguments(seen.words), CLEAR)
    stage = frame.clue.stage if frame else said or seen.reached
    if misuse and not stage:
        stage = misuse.clue.stage
    words, remedy = seen.words, seen.clue.advice
    if frame and frame.words not in words:
        words = f"{words}; in {frame.words}"
    if frame and log.null_pointer and BINDING.search(lowered(frame.words)):
        stage, remedy = Stage.COMPILE, advice.NULL_PIPELINE
    elif stage and remedy == advice.CRASH:
        # The stage says where it died, not why.
        in_compiler = frame and stage is Stage.COMPILE and seen.clue.kind is Kind.ENDING
        remedy = advice.COMPILER_CRASH if in_compiler else advice.IN_FLIGHT
    return replace(seen, words=words, clue=replace(seen.clue, stage=stage, advice=remedy))


def _survived(log: Evidence) -> Seen | None:
    return (
        log.first.get(Kind.PARTIAL)
        or log.endings.get(Outcome.FALLBACK)
        or log.first.get(Kind.VALIDATION)
    )
