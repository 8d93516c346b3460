"""Whether a message in an unknown wording is a failure, and of which stage, by its words."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from harness.devices.logcat import split_line
from harness.results.cell import Outcome, Stage
from harness.triage import advice
from harness.triage.calls import stage_of_call
from harness.triage.frames import stage_of_place
from harness.triage.rule import Clue, Kind
from harness.triage.rules import vocabulary
from harness.triage.text import lowered, without_paths

CLEAR = 3
"""The weight at which words name a stage rather than lean to it."""
_ENOUGH = 5
_CLOSE = 24
"""Characters from the word of failure within which a word weighs one more."""


def _starts(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{words})")


_CUES = [
    (stage, weight, _starts(words))
    for stage, rows in vocabulary.STAGES.items()
    for weight, words in rows.items()
]
_APIS, _SUBJECTS = _starts(vocabulary.APIS), _starts(vocabulary.SUBJECTS)
_EXTRAS, _ASIDES, _PROSE = map(_starts, (vocabulary.EXTRAS, vocabulary.ASIDES, vocabulary.PROSE))
_FAILED = re.compile(
    r"\b(?:fa(?:il|li)(?:ed|ure|s)?|err(?:or)?(?! correct)|fatal|exception|abort(?:ed|ing)"
    r"|can(?:'| ?no)t|could(?: no|n')t|unable|fault|lockup|deadline.exceeded)\b(?!\?)"
    r"|[a-z_](?:error|exception):|\berrors (?:in|during)|please report (?:a|this) bug"
)
_WANTING = re.compile(
    r"\b(?:unsupport|(?:not|n't|never) (?:\w{2,4} ){0,2}(?:support|found|find|avail|exist|load|impl"
    r"|regist|init|compatible|match|enough|signal|creat|alloc|allowed|ready|declar)"
    r"|unavail|unimpl|invalid|illegal|missing|unhandled|unknown|unexpected"
    r"|no such (?!file)"
    r"|mismatch|incompatible|insufficient|exceed|exhausted|too (?:large|big|many|small|old|long)"
    r"|(?:above|over|beyond|than) (?:the )?(?:\w{1,9} )?(?:max|limit)|out of (?!\d)|timed out"
    r"|wait timeout|timeout (?:waiting|expired|occurred|reached)|(?:did not|didn't) (?:complete"
    r"|signal)"
    r"|is null|no \w{2,12} (?:\S{2,12} ){0,3}(?:found|available|detected))"
    r"|(?<=n)'t (?:support|find|exist|match)|(?:not|n't) have any"
)
FAILURE_SIGNS = (_FAILED, _WANTING)
"""`suspect` finds nothing in text that has neither."""
_LATE = re.compile(r"time(?:d )?out|deadline|(?:did not|didn't|never) (?:complete|signal|finish)")
_RAISED = re.compile(r"[A-Za-z](?:Error|Exception): ")
_SEVERE = re.compile(
    r"(?:^|[\s\[])(?:[ef](?:/|\d{4} | {1,2}\S)|error\b|fatal\b)|(?:error|exception):"
    r"|\[[ef][\] ]"
    r"|\b(?:internal|invalid_argument|unavailable|unimplemented|failed_precondition)[:;]"
)
_MILD = re.compile(r"warn|\binfo\b(?!:\w)|debug|verbose|(?:^|[\s\[])[vdiw](?:/|\d{4} |:| {1,2}\S)")
_SOURCE = re.compile(r"(?<![\w-])[\w-]{1,80}\.(?:cc|cpp|c|h|hpp):\d")
_JOINT = re.compile(
    r"(?<=[a-z0-9])(?=[A-Z])(?<!Open(?=[CG][LV]|VI))(?<!Web)|(?<=[A-Z])(?=[A-Z][a-z])|[\W_]{1,80}"
)


class Weight(NamedTuple):
    stage: Stage | None
    amount: int


def weigh(text: str) -> Weight:
    """The stage that the words point to most. Of equals, the one nearest to the word of failure.

    The name of the source file that printed them counts only where they say little.
    """
    text = without_paths(text)
    own = _weigh(_SOURCE.sub(" ", text))
    if own.amount >= CLEAR - 1:
        return own
    return _weigh(text)


def _weigh(text: str) -> Weight:
    failure = _FAILED.search(lowered(text)) or _WANTING.search(lowered(text))
    words = _apart(text)
    middle = len(_apart(text[: failure.start()])) if failure else 0
    totals: dict[Stage, tuple[int, int]] = {}
    for stage, weight, cue in _CUES:
        gaps = [max(each.start() - middle, middle - each.end(), 0) for each in cue.finditer(words)]
        if gaps:
            total, nearness = totals.get(stage, (0, -len(words)))
            totals[stage] = (total + weight, max(nearness, -min(gaps)))
    ranks = {
        stage: (total + (bool(failure) and -nearness <= _CLOSE), nearness)
        for stage, (total, nearness) in totals.items()
    }
    best = max(ranks, key=ranks.__getitem__, default=None)
    return Weight(best, ranks[best][0] if best else 0)


def stage_of_words(text: str, least: int) -> Stage | None:
    """By the function that the text names, or else by its vocabulary."""
    stage, amount = weigh(text)
    if amount < least:
        stage = None
    return stage_of_place(lowered(without_paths(text))) or stage


def stage_of_ending(signs: Sequence[str], others: Iterable[str]) -> Stage | None:
    """A message may spread over lines: one says that it failed, and the next ones at what.

    None unless the lines that tell of a failure lean to a stage, and some line is about our work.
    """
    lines, own = [*signs, *others], [weigh(text) for text in signs]
    totals: Counter[Stage | None] = Counter()
    for stage, amount in (*own, *map(weigh, lines)):
        totals[stage] += amount
    leanings = (each.stage for each in own if each.amount >= CLEAR - 1)
    stage = max(leanings, key=totals.__getitem__, default=None)
    # Programs that work complain of many things while they start.
    named = _apart(without_paths(" ".join(signs if stage is Stage.LOAD else lines)))
    if _APIS.search(named) or _SUBJECTS.search(named):
        return stage
    return None


def suspect(text: str) -> Clue | None:
    """A complaint, a hint or a sign, by how much the line has to be taken for a failure.

    An exception that says too little has no stage, which the lines around it may yet give.
    """
    lower = lowered(text)
    failed = _FAILED.search(lower)
    word = failed or _WANTING.search(lower)
    if not word:
        return None
    line = split_line(text)
    message, named = _apart(line.text), _apart(f"{line.tag or ''} {without_paths(line.text)}")
    mild = _MILD.search(lower, 0, word.start())
    severe = not mild and _SEVERE.search(lower, 0, word.end() + 2)
    prose = _PROSE.search(_apart(split_line(text[: word.start()]).text) if severe else message)
    if prose or _EXTRAS.search(named) or _ASIDES.search(message):
        return None
    stage, amount = weigh(text)
    stage = stage and (stage_of_call(lower) or stage)
    api = _APIS.search(named)
    ours = bool(api or _SUBJECTS.search(_apart(text)))
    total = amount + 2 * ours + bool(failed) + bool(severe) - 3 * bool(mild)
    if not stage or total < _ENOUGH or amount < CLEAR - bool(api):
        if mild or not (failed or severe):
            return None
        kind = Kind.HINT if _RAISED.search(text) else Kind.SIGN
        return Clue(kind, Outcome.FAIL, None, advice.CRASH, *word.span())
    sure = failed and not mild and api and amount >= CLEAR
    kind = Kind.COMPLAINT if sure else Kind.HINT
    if stage is Stage.EXECUTION and _LATE.search(lower):
        return Clue(kind, Outcome.HANG, stage, advice.LOST, *word.span())
    return Clue(kind, Outcome.FAIL, stage, advice.BY_STAGE[stage], *word.span())


def _apart(text: str) -> str:
    """In lower case, with names in any style taken apart into words."""
    return " ".join(_JOINT.sub(" ", text).lower().split())
