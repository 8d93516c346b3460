"""The values of `arg_in` and `arg_out`."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from harness.formats.files import Place
from harness.formats.numbers import Number, typed
from harness.formats.piglit.model import (
    Argument,
    Data,
    Memory,
    Null,
    Sampling,
    Texels,
    Tolerance,
    Value,
)
from harness.yamlfile import quoted, suggestion

MAX_WORDS = 1 << 22

_SCALARS = {"char": "i1", "short": "i2", "int": "i4", "long": "i8"}
_SCALARS |= {f"u{name}": f"u{code[1]}" for name, code in _SCALARS.items()}
_SCALARS |= {"half": "f2", "float": "f4", "double": "f8"}
_TYPE = re.compile(rf"({'|'.join(_SCALARS)})(2|3|4|8|16)?(?:\[([0-9]{{1,30}})\])?")
_INTEGER = re.compile(r"[+-]?(0[xX][0-9a-fA-F]{1,30}|0[0-7]{0,30}|[1-9][0-9]{0,30})")
_DECIMAL = re.compile(r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|nan|inf|infinity)")
_HEXADECIMAL = re.compile(r"[+-]?0x([0-9a-f]+(\.[0-9a-f]*)?|\.[0-9a-f]+)(p[+-]?[0-9]{1,5})?")

# In the order of their numbers, from CL_R and CL_SNORM_INT8: channels, and bytes in each.
_ORDERS = {"r": 1, "a": 1, "rg": 2, "ra": 2, "rgb": 3, "rgba": 4, "bgra": 4, "argb": 4}
_ORDERS |= {"intensity": 1, "luminance": 1, "rx": 2, "rgx": 3, "rgbx": 4}
_CHANNELS = {"snorm_int8": 1, "snorm_int16": 2, "unorm_int8": 1, "unorm_int16": 2}
_PACKED = {"unorm_short_565": 2, "unorm_short_555": 2, "unorm_int_101010": 4}
_CHANNELS |= _PACKED | {"signed_int8": 1, "signed_int16": 2, "signed_int32": 4}
_CHANNELS |= {"unsigned_int8": 1, "unsigned_int16": 2, "unsigned_int32": 4}
_CHANNELS |= {"half_float": 2, "float": 4}
_CL_R, _CL_SNORM_INT8 = 0x10B0, 0x10D0

_IMAGE_KEYS = tuple(
    f"image_{key}" for key in ("type", "width", "height", "channel_order", "channel_data_type")
)
_SAMPLER_KEYS = ("normalized_coords", "addressing_mode", "filter_mode")
_ADDRESSES = {
    "none": "none",
    "clamp_to_edge": "edge",
    "clamp": "border",
    "repeat": "repeat",
    "mirrored_repeat": "mirror",
}


def integer(word: str, place: Place) -> int:
    """As C reads it, so 010 is 8."""
    if not _INTEGER.fullmatch(word):
        raise place.error(f"{quoted(word)} is not a whole number.")
    if re.fullmatch(r"[+-]?0[0-7]+", word):
        return int(word, 8)
    return int(word, 0)


def natural(word: str, place: Place, least: int = 0) -> int:
    value = integer(word, place)
    if not least <= value < 1 << 63:
        raise place.error(f"{value} is out of range: the least here is {least}.")
    return value


def truth(word: str, place: Place) -> bool:
    return _choice(word, ("true", "false", "1", "0"), place) in ("true", "1")


def _real(word: str, place: Place) -> float:
    if _DECIMAL.fullmatch(word.lower()):
        return float(word)
    if not _HEXADECIMAL.fullmatch(word.lower()):
        raise place.error(f"{quoted(word)} is not a number.")
    try:
        return float.fromhex(word)
    except OverflowError:
        return float("-inf" if word[0] == "-" else "inf")


def _choice(word: str, known: Collection[str], place: Place) -> str:
    if word.lower() not in known:
        raise place.error(f"{quoted(word)} cannot stand here. {suggestion(word, known)}")
    return word.lower()


def parse_argument(text: str, place: Place) -> tuple[int, Argument]:
    """The parameter's index, and what it is given."""
    words = text.split(maxsplit=MAX_WORDS)
    if len(words) > MAX_WORDS:
        raise place.error(f'an argument is over the limit of {MAX_WORDS:,} words. Use "repeat".')
    if len(words) < 3:
        raise place.error('an argument is an index, a type and values, as in "0 buffer int[1] 7".')
    index, kind, rest = natural(words[0], place), words[1], words[2:]
    if kind == "sampler":
        return index, _sampler(rest, place)
    if kind in ("buffer", "image"):
        return index, _memory(rest, place, kind == "image")
    data = _type(kind, place, sized=False)
    if _is(rest, "null"):
        return index, Null(data.nbytes, buffer=False)
    return index, Value(_filled(data, rest, place))


def _is(words: list[str], keyword: str) -> bool:
    return len(words) == 1 and words[0].lower() == keyword


def _type(word: str, place: Place, sized: bool) -> Data:
    match = _TYPE.fullmatch(word)
    if not match or bool(match[3]) != sized:
        example = "buffer float4[16]" if sized else "int or float4"
        raise place.error(f"{quoted(word)} is not a type such as {example}.")
    count = int(match[3] or 1)
    if not count:
        raise place.error("a buffer cannot be empty.")
    return Data(np.dtype(_SCALARS[match[1]]), int(match[2] or 1), count)


def _memory(words: list[str], place: Place, image: bool) -> Memory | Null:
    data, values = _type(words[0], place, sized=not image), words[1:]
    tolerance, texels = Tolerance(), None
    if "tolerance" in values:
        at = values.index("tolerance")
        values, tolerance = values[:at], _tolerance(values[at + 1 :], data, place)
    if image:
        at = next((at for at, word in enumerate(values) if word in _IMAGE_KEYS), len(values))
        values, texels = values[:at], _texels(values[at:], data, place)
        data = replace(data, count=texels.width * texels.height)
    place.check_size(data.nbytes)
    if _is(values, "null") and not image:
        return Null(data.nbytes, buffer=True)
    if not _is(values, "random"):
        data = _filled(data, values, place)
    return Memory(place, data, tolerance, texels)


def _filled(data: Data, words: list[str], place: Place) -> Data:
    repeated = _is(words[:1], "repeat")
    if repeated:
        words = words[1:]
    read = _real if data.dtype.kind == "f" else integer
    values: list[Number] = [read(word, place) for word in words]
    wanted = data.count * data.lanes
    if not values or (len(values) != wanted and not repeated):
        raise place.error(f"the type takes {wanted} values, and there are {len(values)}.")
    return replace(data, pattern=typed(values, data.dtype, place))


def _tolerance(words: list[str], data: Data, place: Place) -> Tolerance:
    real = data.dtype.kind == "f"
    if words[1:] == ["ulp"] and real:
        return Tolerance(natural(words[0], place), ulp=True)
    if len(words) != 1:
        raise place.error('a tolerance is one number, which for floats "ulp" may follow.')
    amount = _real(words[0], place) if real else natural(words[0], place)
    if not amount >= 0:
        raise place.error(f"a tolerance cannot be {amount}.")
    return Tolerance(amount)


def _settings(words: list[str], keys: tuple[str, ...], place: Place) -> list[str]:
    given = dict(zip(words[::2], words[1::2], strict=False))
    if len(words) != 2 * len(keys) or set(given) != set(keys):
        raise place.error(f"it needs one value each for {', '.join(keys)}.")
    return [given[key] for key in keys]


def _texels(words: list[str], data: Data, place: Place) -> Texels:
    if "image_type 3d" in " ".join(words).lower():
        raise place.skip("image_type 3d")
    kind, width, height, order, channel = _settings(words, _IMAGE_KEYS, place)
    _choice(kind, ("2d", "3d"), place)
    order, channel = _choice(order, _ORDERS, place), _choice(channel, _CHANNELS, place)
    texel = _PACKED.get(channel, _ORDERS[order] * _CHANNELS[channel])
    if texel != data.nbytes:
        raise place.error(f"a texel of this format has {texel} bytes, and the type {data.nbytes}.")
    numbers = _CL_R + list(_ORDERS).index(order), _CL_SNORM_INT8 + list(_CHANNELS).index(channel)
    return Texels(natural(width, place, 1), natural(height, place, 1), numbers)


def _sampler(words: list[str], place: Place) -> Sampling:
    normalized, address, filtering = _settings(words, _SAMPLER_KEYS, place)
    return Sampling(
        truth(normalized, place),
        _ADDRESSES[_choice(address, _ADDRESSES, place)],
        _choice(filtering, ("nearest", "linear"), place),
    )
