"""The name that a phone is sold under, from its model number.

The list is Matomo's Device Detector, which knows phones by the user agent of their browser.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import version

import msgspec

from harness.atomic import replacing
from harness.cache import cache_folder

_AGENT = (
    "Mozilla/5.0 (Linux; Android 14; {model}) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/120.0.0.0 Mobile Safari/537.36"
)
_LONGEST_MODEL = 100


def sold_as(models: Iterable[str]) -> dict[str, str]:
    """Such as "Samsung Galaxy S23" for "SM-S911B". Models that the list lacks are left out."""
    wanted = sorted({model for model in models if len(model) <= _LONGEST_MODEL})
    if not wanted:
        return {}
    # Loading the list takes seconds, and a rack seldom gains a model.
    file = f"{version('device-detector')}.json"
    names: dict[str, str] = {}
    with suppress(OSError, ValueError):
        kept = (cache_folder("phone-names") / file).read_bytes()
        names = msgspec.json.decode(kept, type=dict[str, str])
    if not names.keys() >= set(wanted):
        names |= {model: _look_up(model) for model in wanted if model not in names}
        with suppress(OSError), replacing(cache_folder("phone-names") / file) as draft:
            draft.write_bytes(msgspec.json.encode(names))
    return {
        model: names[model]
        for model in wanted
        if names[model] and not _is_cut_short(names[model], model)
    }


def _is_cut_short(name: str, model: str) -> bool:
    """The list takes a "Redmi 12 Turbo" that it does not know for a "Redmi 12", another phone."""
    named, own = (
        re.findall(r"[^\W_]+", text.lower().replace("+", " plus")) for text in (name, model)
    )
    return bool(named) and named[-1] in own[:-1] and own[-1] not in named


def _look_up(model: str) -> str:
    # Not at the top, for the start-up time of every other command.
    from device_detector import DeviceDetector

    found = DeviceDetector(_AGENT.format(model=model), skip_bot_detection=True).parse()
    if not found.device_brand() or not found.device_model():
        return ""
    return f"{found.device_brand()} {found.device_model()}"
