"""The order of things that people number: versions, drivers and Android releases."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

_PART = re.compile(r"([0-9]{1,30})|([^\W\d_]+)")
_PRERELEASE = {"dev": 0, "alpha": 1, "a": 1, "beta": 2, "b": 2, "pre": 3, "preview": 3, "rc": 3}
_BEFORE_END, _END, _WORD, _NUMBER = range(4)

Part = tuple[int, int, str]


@lru_cache(maxsize=65536)
def natural_parts(text: str) -> tuple[Part, ...]:
    """Equal for two spellings of one version, such as "v1.02" and "1.2"."""
    parts: list[Part] = []
    for number, word in _PART.findall(re.sub(r"^v(?=[0-9])", "", text.casefold())):
        if number:
            parts.append((_NUMBER, int(number), ""))
        elif word in _PRERELEASE and parts and parts[-1][0] == _NUMBER:
            parts.append((_BEFORE_END, _PRERELEASE[word], ""))
        else:
            parts.append((_WORD, 0, word))
    return (*parts, (_END, 0, ""))


def natural(text: str | None) -> tuple[tuple[Part, ...], str]:
    """A sort key that puts 0.10.9 before 0.10.11, and 1.0rc1 before 1.0. None comes first."""
    return natural_parts(text or ""), text or ""


def compare_versions(left: str, right: str) -> int:
    """-1, 0 or 1, on as many parts as `right` has: 512.503.0 is equal to the bound 512."""
    ours, bound = natural_parts(left), natural_parts(right)
    length = len(bound) - 1
    while len(ours) <= length and bound[len(ours) - 1] == (_NUMBER, 0, ""):
        ours = (*ours[:-1], (_NUMBER, 0, ""), ours[-1])
    if ours[:length] == bound[:length] and ours[length][0] != _BEFORE_END:
        return 0
    return (ours > bound) - (ours < bound)


def version_order(seen: Iterable[str], declared: Sequence[str] = ()) -> list[str]:
    """`seen`, oldest first. Declared versions keep their order and the rest fit in naturally."""
    wanted = set(seen)
    ordered = [version for version in dict.fromkeys(declared) if version in wanted]
    for version in sorted(wanted.difference(declared), key=natural):
        earlier = [i for i, other in enumerate(ordered) if natural(other) < natural(version)]
        ordered.insert(max(earlier, default=-1) + 1, version)
    return ordered
