"""Whether wrong values are the ones that were accepted, as far as their messages tell.

The words must be the same. Positions may move, and each figure may grow to ten times what it was.
"""

import math
import re
from functools import lru_cache
from typing import NamedTuple

GROWTH = 10
# Uninitialised memory reads as 1e12 one night and 1e30 the next.
_GARBAGE = 1e6

_DIGITS = r"(?:\d{1,400}(?:\.\d{0,400})?|\.\d{1,400})(?:e[-+]?\d{1,4})?"
_NUMBER = rf"(?<![\w.])-?{_DIGITS}"
# What numpy and pytest print after the point: the arrays, and where each value came from.
_DUMP = re.compile(
    r" (?:ACTUAL:|x: array|\+ where |\+ and |At index \d|Use -v |Full diff:|comparison failed).*"
)
_NUMPY_SAMPLES = re.compile(r" (?:Mismatch at ind\w+|First \d+ mismatches)\b.*?(?= Max |$)")
_NUMPY_RELATIVE = re.compile(rf"(Max relative difference[a-z ]*: )(inf|{_DIGITS})")
_NOT_FINITE = re.compile(r"\b(?:nan|inf)s?\b", re.IGNORECASE)
_SCALAR = re.compile(r"\bnp\.\w+\(([^()]*)\)")
_POSITION = re.compile(
    r"\b0x[0-9a-f]+|\[[^\[\]]*\]|(?<=\.)[a-z]+:\d+"
    r"|\b(?:at|index|byte|value|element|row|column|line|offset|launch) \d+(?:, \d+)*\b(?!\.\d)",
    re.IGNORECASE,
)
_PAIR = re.compile(
    rf"({_NUMBER})(, expected(?: EQ)? |, not | == | != | <=? | >=? )(-?{_DIGITS})(?!\w)"
)
_GRAMMAR = {"is": "are", "was": "were", "has": "have"}


class _Gist(NamedTuple):
    words: tuple[str, ...]
    figures: tuple[float, ...]
    """Each is larger for a worse result."""
    not_finite: bool


def trimmed(message: str) -> str:
    """The part of a message that is compared."""
    text = " ".join(message.replace("\0", " ").split())
    return _NUMPY_SAMPLES.sub("", _DUMP.sub("", text))


def is_like(message: str, accepted: str) -> bool:
    now, then = _gist(message), _gist(accepted)
    if now.words != then.words or (now.not_finite and not then.not_finite):
        return False
    pairs = zip(now.figures, then.figures, strict=True)
    return all(figure <= GROWTH * was for figure, was in pairs)


@lru_cache(maxsize=4096)
def _gist(message: str) -> _Gist:
    text = _SCALAR.sub(r"\1", trimmed(message))
    # A relative error of 1 is as wrong as can be. It is infinite where zero was expected.
    text = _NUMPY_RELATIVE.sub(lambda found: f"{found[1]}{min(float(found[2]), 1):e}", text)
    not_finite = bool(_NOT_FINITE.search(text))
    text = _PAIR.sub(_as_miss, _POSITION.sub(" ", text))
    words, figures = [], []
    for number, word in re.findall(rf"({_NUMBER})|([^\W\d]\w*)", text):
        if number:
            figures.append(min(abs(float(number)), _GARBAGE))
            words.append("#")
        else:
            words.append(_GRAMMAR.get(word, word).removesuffix("s"))
    return _Gist(tuple(words), tuple(figures), not_finite)


def _as_miss(found: re.Match[str]) -> str:
    """One figure in place of what was got and what was wanted."""
    got, relation, wanted = float(found[1]), found[2].strip(), float(found[3])
    if relation.startswith("<"):
        miss = abs(got)
    elif relation.startswith(">") and 0 < wanted <= 1:
        # A similarity, of which 1 is the best.
        miss = 1 - got
    else:
        miss = abs(got - wanted) / (max(abs(got), abs(wanted)) or 1)
    if not math.isfinite(miss):
        miss = _GARBAGE
    return f" off by {miss:e} "
