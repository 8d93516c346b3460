"""A SPIR-V module as tables of its declarations. Numbers are those of the SPIR-V specification."""

import secrets
import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum

from harness.gpu.errors import CaseError

MAGIC = 0x07230203
_HEADER_WORDS = 5
_MAX_BOUND = 0x3FFFFF
_GL_COMPUTE, _KERNEL = 5, 6

Words = tuple[int, ...]


class Op(IntEnum):
    NAME = 5
    MEMBER_NAME = 6
    EXTENSION = 10
    ENTRY_POINT = 15
    EXECUTION_MODE = 16
    CAPABILITY = 17
    BOOL = 20
    INT = 21
    FLOAT = 22
    VECTOR = 23
    MATRIX = 24
    IMAGE = 25
    SAMPLER = 26
    SAMPLED_IMAGE = 27
    ARRAY = 28
    RUNTIME_ARRAY = 29
    STRUCT = 30
    POINTER = 32
    TRUE = 41
    FALSE = 42
    CONSTANT = 43
    COMPOSITE = 44
    NULL = 46
    SPEC_TRUE = 48
    SPEC_FALSE = 49
    SPEC_CONSTANT = 50
    SPEC_COMPOSITE = 51
    SPEC_OP = 52
    FUNCTION = 54
    VARIABLE = 59
    DECORATE = 71
    MEMBER_DECORATE = 72
    GROUP_DECORATE = 74
    EXECUTION_MODE_ID = 331
    COOPERATIVE_MATRIX = 4456


class Decoration(IntEnum):
    SPEC_ID = 1
    BLOCK = 2
    BUFFER_BLOCK = 3
    ROW_MAJOR = 4
    ARRAY_STRIDE = 6
    MATRIX_STRIDE = 7
    BUILT_IN = 11
    NON_WRITABLE = 24
    NON_READABLE = 25
    BINDING = 33
    SET = 34
    OFFSET = 35


@dataclass(frozen=True, slots=True)
class Declared:
    """A type, constant or variable. `operands` are the words after its result id."""

    op: int
    operands: Words
    type: int = 0


def version_of(spirv: bytes) -> tuple[int, int]:
    """Raises CaseError unless these bytes start like SPIR-V."""
    if len(spirv) < 4 * _HEADER_WORDS or len(spirv) % 4 or spirv[:4] != struct.pack("<I", MAGIC):
        raise CaseError("these bytes are not little-endian SPIR-V. Source text goes in a str")
    return spirv[6], spirv[5]


@contextmanager
def if_malformed() -> Iterator[None]:
    """Raises CaseError where a module's declarations turn out not to hold together."""
    try:
        yield
    except (LookupError, TypeError, ValueError, RecursionError) as error:
        raise CaseError(f"the SPIR-V is malformed ({type(error).__name__}: {error})") from error


def instructions(words: Words) -> Iterator[tuple[int, int, Words]]:
    at = _HEADER_WORDS
    while at < len(words):
        count, op = divmod(words[at], 1 << 16)
        if count == 0 or at + count > len(words):
            raise CaseError(f"the SPIR-V is malformed or cut short at word {at}")
        yield at, op, words[at + 1 : at + count]
        at += count


def text_of(words: Words) -> str:
    return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0].decode(errors="replace")


class Module:
    """Raises CaseError for bytes that cannot be read as SPIR-V."""

    def __init__(self, spirv: bytes) -> None:
        self.spirv = spirv
        self.version = version_of(spirv)
        self.capabilities: set[int] = set()
        self.extensions: set[str] = set()
        self.entries: dict[str, int] = {}
        """The function of each compute entry point."""
        self.modes: list[Words] = []
        """Function, execution mode and its operands."""
        self.names: dict[int | tuple[int, int], str] = {}
        self.decorations: defaultdict[int | tuple[int, int], dict[int, int]] = defaultdict(dict)
        """By id, or by structure and member: each decoration's first operand."""
        self.types: dict[int, Declared] = {}
        self.matrices: list[Words] = []
        """Cooperative ones: the ids of their numbers' type, scope, rows, columns and use."""
        self.constants: dict[int, Declared] = {}
        self.variables: dict[int, Declared] = {}
        self.code: list[tuple[int, Words]] = []
        """The instructions of all functions."""
        self._mentions: dict[int, set[int]] = {}
        self._code_start = len(spirv)
        words: Words = struct.unpack(f"<{len(spirv) // 4}I", spirv)
        self._bound = words[3]
        if self._bound > _MAX_BOUND:
            raise CaseError(
                f"the SPIR-V's id bound is {self._bound}, over the limit of {_MAX_BOUND}"
            )
        mentions: set[int] | None = None
        for at, op, operands in instructions(words):
            try:
                if op == Op.FUNCTION:
                    self._code_start = min(self._code_start, 4 * at)
                    mentions = self._mentions[operands[1]] = set()
                elif mentions is None:
                    self._declare(op, operands)
                else:
                    mentions.update(operands)
                    self.code.append((op, operands))
            except IndexError:
                raise CaseError(f"the SPIR-V instruction at word {at} lacks an operand") from None

    def _declare(self, op: int, words: Words) -> None:
        if op == Op.CAPABILITY:
            self.capabilities.add(words[0])
        elif op == Op.EXTENSION:
            self.extensions.add(text_of(words))
        elif op == Op.ENTRY_POINT and words[0] in (_GL_COMPUTE, _KERNEL):
            self.entries[text_of(words[2:])] = words[1]
        elif op in (Op.EXECUTION_MODE, Op.EXECUTION_MODE_ID):
            self.modes.append((words[0], words[1], *words[2:]))
        elif op == Op.NAME:
            self.names[words[0]] = text_of(words[1:])
        elif op == Op.MEMBER_NAME:
            self.names[words[0], words[1]] = text_of(words[2:])
        elif op == Op.DECORATE:
            self.decorations[words[0]][words[1]] = words[2] if len(words) > 2 else 0
        elif op == Op.MEMBER_DECORATE:
            self.decorations[words[0], words[1]][words[2]] = words[3] if len(words) > 3 else 0
        elif op == Op.GROUP_DECORATE:
            for target in words[1:]:
                self.decorations[target].update(self.decorations[words[0]])
        elif Op.BOOL <= op <= Op.POINTER:
            self.types[words[0]] = Declared(op, words[1:])
        elif op == Op.COOPERATIVE_MATRIX:
            self.matrices.append(words[1:])
        elif Op.TRUE <= op <= Op.SPEC_OP:
            self.constants[words[1]] = Declared(op, words[2:], words[0])
        elif op == Op.VARIABLE:
            self.variables[words[1]] = Declared(op, (words[2], *words[3:]), words[0])

    @property
    def functions(self) -> list[int]:
        """In the order of `code`."""
        return list(self._mentions)

    def used_by(self, function: int) -> set[int]:
        """Every id that the function and those it calls may use. A literal can add a false one."""
        used, waiting = {function}, [function]
        while waiting:
            new = self._mentions.get(waiting.pop(), set()) - used
            used |= new
            waiting += new & self._mentions.keys()
        return used

    def salted(self) -> bytes:
        """The module with an unused random constant, which no cache keyed on it has seen."""
        new = self._bound
        existing = (n for n, kind in self.types.items() if kind == Declared(Op.INT, (32, 0)))
        uint = next(existing, None)
        added = [] if uint else [4 << 16 | Op.INT, new + 1, 32, 0]
        added += (4 << 16 | Op.CONSTANT, uint or new + 1, new, secrets.randbits(32))
        head, code = self.spirv[: self._code_start], self.spirv[self._code_start :]
        bound = struct.pack("<I", new + 2)
        return head[:12] + bound + head[16:] + struct.pack(f"<{len(added)}I", *added) + code
