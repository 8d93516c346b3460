"""Shrinks SPIR-V by cuts that cannot make a launch undefined.

An instruction steers if its result may reach an index, a branch, a divisor, or anything else that
is not known to be plain arithmetic. Only the others are cut, and no barrier or local store is. So
the kernel reads no memory that it did not read before, and ends as it did.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from harness.gpu.spirv.module import version_of
from harness.gpu.spirv.tools import disassembled, reassembled, run_tool

_ARITHMETIC = re.compile(
    r"Op(?:[FI](?:Add|Sub|Mul)|FDiv|[FS]Negate|Dot|VectorTimesScalar|FConvert|Convert[SU]ToF"
    r"|Bitwise\w+|Select|Composite(?:Construct|Extract|Insert)|VectorShuffle)"
    r"|FAbs|[FN]M(?:in|ax)|Fma|Exp2?|Log2?|Pow|(?:Inverse)?Sqrt|Sin|Cos|Tanh?|Floor|Ceil|Fract"
    r"|Round(?:Even)?|Trunc|FSign|Step|FMix|(?:Unp|P)ackHalf2x16"
)
_PASSES_ON = re.compile(
    r"Op(?:Phi|Bitcast|CopyObject|[SU]Convert|F(?:Ord|Unord)\w+|GroupNonUniformF(?:Add|Min|Max))"
)
"""These steer only if their result does, but are never cut."""
_CHAINS = ("OpAccessChain", "OpInBoundsAccessChain")
_BUFFERS, _UNKNOWN = "buffers", "unknown"
_KEEP = ("--preserve-bindings", "--preserve-spec-constants", "--skip-validation")
_SWEEP = ("--eliminate-dead-functions", "--eliminate-dead-code-aggressive")
_FLATTEN = ("--merge-return", "--inline-entry-points-exhaustive", "--ssa-rewrite", *_SWEEP)
_TIDY = (*_SWEEP, "--simplify-instructions", *_SWEEP, "--merge-blocks", "--compact-ids")


@dataclass(frozen=True)
class _Instruction:
    line: int
    result: str
    name: str
    """The opcode's, or for OpExtInst that of the function."""
    operands: tuple[str, ...]
    """Ids and literals, with the result's type first where it has one."""

    @property
    def ids(self) -> list[str]:
        return [word for word in self.operands if word.startswith("%")]


def shrink_safely(spirv: bytes, still_wrong: Callable[[bytes], bool]) -> None:
    """Offers smaller modules. `still_wrong` keeps those that it accepts."""
    for passes in (_FLATTEN, _SWEEP):
        simpler = _optimised(spirv, passes)
        if simpler and still_wrong(simpler):
            spirv = simpler
            break
    while True:
        smaller = _one_round(spirv, still_wrong)
        if smaller == spirv:
            return
        spirv = smaller


def _one_round(spirv: bytes, still_wrong: Callable[[bytes], bool]) -> bytes:
    """From the end, in runs that halve, since a late cut takes much with it."""
    module = _Module(spirv)
    length = len(module.cuts)
    while length:
        end = len(module.cuts)
        while end > 0:
            chosen = dict(list(module.cuts.items())[max(end - length, 0) : end])
            candidate = _optimised(module.with_cuts(chosen), _TIDY)
            if candidate and len(candidate) < len(spirv) and still_wrong(candidate):
                spirv, module = candidate, _Module(candidate)
            end = min(end - length, len(module.cuts))
        length //= 2
    return spirv


def _optimised(spirv: bytes, passes: tuple[str, ...]) -> bytes:
    """Empty if the tool refuses."""
    done = run_tool("spirv-opt", [*_KEEP, *passes, "-", "-o", "-"], spirv)
    return b"" if done.returncode else done.stdout


class _Module:
    def __init__(self, spirv: bytes) -> None:
        self._version, self._lines = version_of(spirv), disassembled(spirv)
        every = [each for each in map(_parsed, enumerate(self._lines)) if each]
        self._made = {each.result: each for each in every if each.result}
        # The last, since the text of a source in the debug section may look like anything.
        types_end = max((each.line for each in every if each.name.startswith("OpType")), default=0)
        starts = (each.line for each in every if each.name == "OpFunction")
        self._start = min((line for line in starts if line > types_end), default=len(self._lines))
        self._body = [each for each in every if each.line >= self._start]
        self._old_buffers = any("BufferBlock" in each.operands for each in every)
        self._steering = self._find_steering()
        cuts = {each.line: self._cut(each) for each in self._body}
        self.cuts = {line: cut for line, cut in cuts.items() if cut is not None}
        """For each line that may be cut, what takes its place."""

    def with_cuts(self, cuts: Mapping[int, str]) -> bytes:
        lines = [cuts.get(number, line) for number, line in enumerate(self._lines)]
        lines[self._start : self._start] = self._ones()
        return reassembled(lines, self._version)

    def _ones(self) -> list[str]:
        """A constant for each type of float. Zeros would make most results alike."""
        lines = []
        for kind in filter(self._is_float, self._made):
            operands = self._made[kind].operands
            if self._made[kind].name == "OpTypeFloat":
                lines.append(f"{_one(kind)} = OpConstant {kind} 1")
            else:
                parts = " ".join([_one(operands[0])] * int(operands[1]))
                lines.append(f"{_one(kind)} = OpConstantComposite {kind} {parts}")
        return lines

    def _is_float(self, kind: str) -> bool:
        made = self._made.get(kind)
        if made and made.name == "OpTypeVector":
            return self._is_float(made.operands[0])
        return made is not None and made.name == "OpTypeFloat" and len(made.operands) == 1

    def _cut(self, instruction: _Instruction) -> str | None:
        if instruction.name == "OpStore":
            to_a_buffer = self._place(instruction.ids[0]) == _BUFFERS
            return "" if to_a_buffer and _BUFFERS not in self._steering else None
        if not _ARITHMETIC.fullmatch(instruction.name) or instruction.result in self._steering:
            return None
        kind, *operands = instruction.ids
        if not self._is_float(kind):
            return None
        alike = [each for each in operands if self._type_of(each) == kind]
        return f"{instruction.result} = OpCopyObject {kind} {alike[0] if alike else _one(kind)}"

    def _type_of(self, value: str) -> str | None:
        made = self._made.get(value)
        return made.operands[0] if made and made.operands else None

    def _place(self, pointer: str) -> str:
        """The variable that it points into. All buffers are one, since they may overlap."""
        made = self._made.get(pointer)
        if made and made.name in _CHAINS:
            return self._place(made.ids[1])
        kind = self._made.get(self._type_of(pointer) or "")
        storage = kind.operands[0] if kind and kind.name == "OpTypePointer" else ""
        if "StorageBuffer" in storage or (storage == "Uniform" and self._old_buffers):
            return _BUFFERS
        return pointer if made and made.name == "OpVariable" else _UNKNOWN

    def _is_pointer(self, value: str) -> bool:
        kind = self._made.get(self._type_of(value) or "")
        return kind is not None and kind.name == "OpTypePointer"

    def _find_steering(self) -> set[str]:
        """Values, and the places that hold them."""
        sources: defaultdict[str, list[str]] = defaultdict(list)
        pending = [_UNKNOWN]
        for each in self._body:
            if each.name == "OpStore":
                sources[self._place(each.ids[0])].append(each.ids[1])
            elif each.name == "OpLoad":
                sources[each.result].append(self._place(each.ids[1]))
            elif each.name in _CHAINS:
                pending += each.ids[2:]
            elif _ARITHMETIC.fullmatch(each.name) or _PASSES_ON.fullmatch(each.name):
                sources[each.result] += each.ids
            elif each.name == "OpImageWrite":
                pending += [*each.ids[:2], *each.ids[3:]]
            elif each.name != "OpArrayLength":
                pending += each.ids
            if self._is_pointer(each.result) and each.name not in (*_CHAINS, "OpVariable"):
                # An address that is computed or loaded.
                pending.append(each.result)
        steering: set[str] = set()
        while pending:
            value = pending.pop()
            if value not in steering:
                steering.add(value)
                pending += sources[value]
                if self._is_pointer(value):
                    # Whoever is handed a pointer may steer by what it points to.
                    pending.append(self._place(value))
        return steering


def _parsed(numbered: tuple[int, str]) -> _Instruction | None:
    number, line = numbered
    found = re.match(r"(?:(%\d+) = )?(Op\w+)(.*)", line)
    if found is None:
        return None
    name, operands = found[2], tuple(found[3].split())
    if name == "OpExtInst" and len(operands) > 2:
        name, operands = operands[2], (operands[0], *operands[3:])
    return _Instruction(number, found[1] or "", name, operands)


def _one(kind: str) -> str:
    return f"%one{kind[1:]}"
