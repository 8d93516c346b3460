"""The name that a framework knows a SPIR-V shader by, as one word. "" where there is none."""

import re
import struct
from pathlib import PureWindowsPath

from harness.gpu.errors import CaseError
from harness.gpu.spirv.module import Op, instructions, text_of

# Compilers, and Dawn, give these to every shader.
_GENERIC = {"main", "dawn_entry_point", "stdin", "shader"}
_DAWN = re.compile(r"^Dawn_[A-Za-z]+")
_ARRAY_SUFFIX = re.compile(r"_(?:data|bin|spv|spirv|code)$")
_MANGLED_LENGTH = re.compile(r"\d{1,4}")
# ExecuTorch's names end in their storage and number types, which must not be cut off.
_LONGEST = 128
_SOURCE, _STRING = 3, 7


def of_label(text: str) -> str:
    """A debug label, or an entry point."""
    word = re.sub(r"\W+", "_", _DAWN.sub("", text), flags=re.ASCII).strip("_")
    return "" if word in _GENERIC else word[:_LONGEST]


def of_symbol(symbol: str) -> str:
    """`_ZN9vkcompute12_GLOBAL__N_110conv2d_binE` and `conv2d_data.0` are both conv2d."""
    name = symbol.partition(".")[0]
    if name.startswith("_Z"):
        # Each part of a C++ name follows its length. The last is the variable's own.
        mangled, at = name, 0
        while length := _MANGLED_LENGTH.search(mangled, at):
            at = length.end() + int(length[0])
            name = mangled[length.end() : at]
    return of_label(_ARRAY_SUFFIX.sub("", name))


def in_spirv(spirv: bytes) -> str:
    """The name of the entry point's function, or else of the source file."""
    texts: dict[int, str] = {}
    functions: list[int] = []
    files: list[int] = []
    try:
        for _, op, words in instructions(struct.unpack_from(f"<{len(spirv) // 4}I", spirv)):
            if op == Op.FUNCTION:
                break
            if op in (Op.NAME, _STRING):
                texts[words[0]] = text_of(words[1:])
            elif op == Op.ENTRY_POINT:
                functions.append(words[1])
            elif op == _SOURCE:
                files += words[2:3]
    except (CaseError, IndexError):
        return ""
    names = [texts.get(each, "") for each in functions if len(functions) == 1]
    names += [PureWindowsPath(texts.get(each, "")).name.partition(".")[0] for each in files]
    return next(filter(None, map(of_label, names)), "")
