"""Rewrites a shader so that it has subgroups of any size, on a driver whose own are smaller.

Every operation becomes one exchange through shared memory: each invocation stores its value, and
after a barrier folds those of a range of invocations. That is exact only where the whole workgroup
arrives together. So each also checks that its neighbour is at the same place, and if not, says so
in a buffer. A place is a sum of random numbers: one for the operation, one for each call that led
to it, and one for each turn of the loops around it.
"""

import random
import re
from collections.abc import Iterator, Sequence
from itertools import count

from harness.gpu.errors import Unsupported
from harness.gpu.spirv.module import version_of
from harness.gpu.spirv.tools import disassembled, examine, reassembled

_SUBGROUP_SCOPE = re.compile(r"^(%\d+) = OpConstant %\d+ 3$", re.MULTILINE)
# Acquire and release, of buffers and of shared memory.
_ORDERED = 0x148
_BUILT_INS = {
    "SubgroupSize": "OpIAdd {kind} {size} {zero}",
    "NumSubgroups": "OpIAdd {kind} {groups} {zero}",
    "SubgroupId": "OpUDiv {kind} {me} {size}",
    "SubgroupLocalInvocationId": "OpUMod {kind} {me} {size}",
}
_LEADS_A_BLOCK = re.compile(r"%\d+ = Op(?:Phi|Variable) |Op(?:No)?Line")
_FOLDS = {"All": "LogicalAnd", "Any": "LogicalOr"}
_EXTENDED = re.compile(r"[FSU](?:Min|Max)")
_ARITHMETIC = re.compile(r"[IF](?:Add|Mul)|[FSU](?:Min|Max)|(?:Bitwise|Logical)(?:And|Or|Xor)")
# With the lane that each reads, from its own and its operand.
_SHUFFLES = {"ShuffleXor": "BitwiseXor", "ShuffleUp": "ISub", "ShuffleDown": "IAdd"}

_EXCHANGE = """
{f} = OpFunction {kind} None {signature}
{f}value = OpFunctionParameter {kind}
{f}first = OpFunctionParameter {uint}
{f}end = OpFunctionParameter {uint}
{f}place = OpFunctionParameter {uint}
{f}entry = OpLabel
{f}me = OpLoad {uint} {index}
{f}my_slot = OpAccessChain {slot} {slots} {f}me
{f}my_place = OpAccessChain {word} {places} {f}me
OpStore {f}my_slot {f}value
OpStore {f}my_place {f}place
OpControlBarrier {two} {two} {ordered}
{f}after = OpIAdd {uint} {f}me {one}
{f}neighbour = OpUMod {uint} {f}after {all}
{f}its_place = OpAccessChain {word} {places} {f}neighbour
{f}seen = OpLoad {uint} {f}its_place
{f}apart = OpINotEqual {bool} {f}seen {f}place
OpSelectionMerge {f}start None
OpBranchConditional {f}apart {f}tell {f}start
{f}tell = OpLabel
{f}flag = OpAccessChain {flag} %diverged {zero}
OpStore {f}flag {one}
OpBranch {f}start
{f}start = OpLabel
{f}within = OpUMod {uint} {f}first {all}
{f}first_slot = OpAccessChain {slot} {slots} {f}within
{f}initial = OpLoad {kind} {f}first_slot
{f}second = OpIAdd {uint} {f}first {one}
{f}stop = OpExtInst {uint} %glsl UMin {f}end {all}
OpBranch {f}head
{f}head = OpLabel
{f}at = OpPhi {uint} {f}second {f}start {f}next {f}body
{f}so_far = OpPhi {kind} {f}initial {f}start {f}folded {f}body
{f}more = OpULessThan {bool} {f}at {f}stop
OpLoopMerge {f}done {f}body DontUnroll
OpBranchConditional {f}more {f}body {f}done
{f}body = OpLabel
{f}slot = OpAccessChain {slot} {slots} {f}at
{f}other = OpLoad {kind} {f}slot
{f}folded = {fold}
{f}next = OpIAdd {uint} {f}at {one}
OpBranch {f}head
{f}done = OpLabel
OpControlBarrier {two} {two} {ordered}
OpStore {f}my_place {zero}
OpReturnValue {f}so_far
OpFunctionEnd"""


def with_emulated_subgroups(spirv: bytes, size: int, invocations: int, flag_set: int) -> bytes:
    """`invocations` is the size of a workgroup. Raises Unsupported.

    Binding 0 of `flag_set` is a word that becomes 1 if the outputs are not to be trusted.
    """
    rewriter = _Rewriter(disassembled(spirv), size, invocations, flag_set)
    # From SPIR-V 1.4 an entry point lists all its variables, and not only its inputs.
    version = version_of(spirv)
    rewritten = reassembled(rewriter.lines(lists_all=version >= (1, 4)), version)
    if not rewritten or examine(rewritten)[0]:
        raise Unsupported(f"its subgroups of {size} cannot be emulated")
    return rewritten


class _Rewriter:
    def __init__(self, lines: list[str], size: int, invocations: int, flag_set: int) -> None:
        self._size, self._invocations, self._numbers = size, invocations, count()
        types = next(at for at, line in enumerate(lines) if " = OpType" in line)
        code = next(at for at, line in enumerate(lines) if " = OpFunction " in line)
        self._head, self._declared, self._code = lines[:types], lines[types:code], lines[code:]
        self._ids = {line.partition(" = ")[2]: line.partition(" = ")[0] for line in lines[:code]}
        self._of_subgroup = re.findall(_SUBGROUP_SCOPE, "\n".join(self._declared))
        self._built_ins: dict[str, str] = dict(
            re.findall(r"OpDecorate (%\d+) BuiltIn (\w+)", "\n".join(lines))
        )
        self._functions: list[str] = []
        self._variables: list[str] = []
        self._uint, self._bool = self._declare("OpTypeInt 32 0"), self._declare("OpTypeBool")
        self._index = self._invocation_index()
        self._places = self._shared(self._uint)
        self._random = random.Random(0)
        self._way = self._counter("%way")
        self._openings: dict[str, list[str]] = {}
        """By a block's label: what it must do first."""
        self._slots: dict[str, str] = {}
        self._exchanges: dict[tuple[str, str], str] = {}
        self._declared.append(f"%flag_block = OpTypeStruct {self._uint}")
        self._variable("%diverged", "StorageBuffer", "%flag_block")
        self._head += [
            "OpDecorate %flag_block Block",
            "OpMemberDecorate %flag_block 0 Offset 0",
            f"OpDecorate %diverged DescriptorSet {flag_set}",
            "OpDecorate %diverged Binding 0",
        ]

    def lines(self, lists_all: bool) -> list[str]:
        self._clear_places()
        code: list[str] = []
        waiting: list[str] = []
        for line in self._code:
            if not _LEADS_A_BLOCK.match(line):
                code += waiting
                waiting = self._openings.get(line.removesuffix(" = OpLabel"), [])
            code += self._instead_of(line)
        listed = self._variables if lists_all else []
        gone = {variable for variable, name in self._built_ins.items() if name in _BUILT_INS}
        head = []
        for line in (*self._head, *self._declared):
            words = line.split(" ")
            if words[0] == "OpEntryPoint":
                more = [each for each in dict.fromkeys([self._index, *listed]) if each not in words]
                words = [word for word in words if word not in gone] + more
            elif words[0] == "OpMemoryModel":
                head.append('%glsl = OpExtInstImport "GLSL.std.450"')
            if gone.isdisjoint(words):
                head.append(" ".join(words))
        return [*head, *code, *self._functions]

    def _clear_places(self) -> None:
        """Shared memory starts with what the last workgroup left, which may pass for a place."""
        word, two = self._declare(f"OpTypePointer Workgroup {self._uint}"), self._number(2)
        code = "\n".join(self._code)
        for entry in re.findall(r"OpEntryPoint \w+ (%\d+)", "\n".join(self._head)):
            [label] = re.findall(rf"(?s){entry} = OpFunction .*?(%\d+) = OpLabel", code)
            self._openings[label] = [
                f"{label}_me = OpLoad {self._uint} {self._index}",
                f"{label}_place = OpAccessChain {word} {self._places} {label}_me",
                f"OpStore {label}_place {self._number(0)}",
                f"OpControlBarrier {two} {two} {self._number(_ORDERED)}",
            ]

    def _instead_of(self, line: str) -> Iterator[str]:
        match line.split():
            case [result, "=", "OpLoad", kind, name, *_] if self._built_ins.get(name) in _BUILT_INS:
                yield f"{result}_me = OpLoad {self._uint} {self._index}"
                yield f"{result} = " + _BUILT_INS[self._built_ins[name]].format(
                    kind=kind,
                    me=f"{result}_me",
                    zero=self._number(0),
                    size=self._number(self._size),
                    groups=self._number(-(-self._invocations // self._size)),
                )
            # Shaders take a subgroup's lockstep for granted, so a memory barrier has to wait too.
            case ["OpControlBarrier" | "OpMemoryBarrier", scope, *_] if scope in self._of_subgroup:
                result = f"%barrier{next(self._numbers)}"
                yield from self._operation(result, self._uint, "BroadcastFirst", [self._number(0)])
            case [result, "=", op, kind, _, *operands] if op.startswith("OpGroupNonUniform"):
                yield from self._operation(result, kind, op[len("OpGroupNonUniform") :], operands)
            case ["OpLoopMerge", merge, *_]:
                turns, step = self._counter(f"{merge}_turns"), self._random_number()
                yield from self._add(turns, step) + self._add(self._way, step)
                yield line
                self._openings[merge] = [
                    f"{turns}_all = OpLoad {self._uint} {turns}",
                    *self._add(self._way, f"{turns}_all", "ISub"),
                    f"OpStore {turns} {self._number(0)}",
                ]
            case [result, "=", "OpFunctionCall", *_]:
                yield f"{result}_way = OpLoad {self._uint} {self._way}"
                yield from self._add(self._way, self._random_number())
                yield line
                yield f"OpStore {self._way} {result}_way"
            case _:
                yield line

    def _add(self, counter: str, step: str, op: str = "IAdd") -> list[str]:
        name = f"%sum{next(self._numbers)}"
        return [
            f"{name}_before = OpLoad {self._uint} {counter}",
            f"{name} = Op{op} {self._uint} {name}_before {step}",
            f"OpStore {counter} {name}",
        ]

    def _operation(self, result: str, kind: str, op: str, operands: Sequence[str]) -> list[str]:
        """Works out the range of invocations that it folds, and calls an exchange."""
        lines: list[str] = []

        def calculate(instruction: str, *words: str) -> str:
            name = f"{result}_{len(lines)}"
            lines.append(f"{name} = Op{instruction} {self._uint} {' '.join(words)}")
            return name

        one, width = self._number(1), self._number(self._size)
        me = calculate("Load", self._index)
        if operands[:1] == ["ClusteredReduce"]:
            width = operands[2]
        lane = calculate("UMod", me, width)
        first, fold = calculate("ISub", me, lane), ""
        if op == "Elect":
            # Through an exchange, since the first invocation is elected only if it is here.
            lines += self._operation(f"{result}_first", self._uint, "BroadcastFirst", [me])
            return [*lines, f"{result} = OpIEqual {kind} {me} {result}_first"]
        if op in _FOLDS:
            value, fold, end = operands[0], _FOLDS[op], calculate("IAdd", first, width)
        elif _ARITHMETIC.fullmatch(op) and operands[0] in ("Reduce", "ClusteredReduce"):
            value, fold, end = operands[1], op, calculate("IAdd", first, width)
        elif _ARITHMETIC.fullmatch(op) and operands[0] == "InclusiveScan":
            value, fold, end = operands[1], op, calculate("IAdd", me, one)
        elif op in ("BroadcastFirst", "Broadcast", "Shuffle", *_SHUFFLES):
            value, source = operands[0], [*operands, self._number(0)][1]
            if op in _SHUFFLES:
                source = calculate(_SHUFFLES[op], lane, source)
            source = calculate("BitwiseAnd", source, self._number(self._size - 1))
            first = end = calculate("IAdd", first, source)
        else:
            raise Unsupported(f"its subgroups of {self._size} use {op}, which is not emulated")
        place = calculate("IAdd", calculate("Load", self._way), self._random_number())
        call = f"OpFunctionCall {kind} {self._exchange(kind, fold)} {value} {first} {end} {place}"
        return [*lines, f"{result} = {call}"]

    def _exchange(self, kind: str, fold: str) -> str:
        """A function that folds the values from invocation `first` up to `end`, at least one."""
        if (kind, fold) in self._exchanges:
            return self._exchanges[kind, fold]
        name = self._exchanges[kind, fold] = f"%exchange{next(self._numbers)}_"
        if kind not in self._slots:
            self._slots[kind] = self._shared(kind)
        both, uint = f"{name}so_far {name}other", self._uint
        if not fold:
            folded = f"OpCopyObject {kind} {name}other"
        elif _EXTENDED.fullmatch(fold):
            folded = f"OpExtInst {kind} %glsl {fold} {both}"
        else:
            folded = f"Op{fold.replace('LogicalXor', 'LogicalNotEqual')} {kind} {both}"
        numbers = {"zero": 0, "one": 1, "two": 2, "all": self._invocations, "ordered": _ORDERED}
        self._functions.append(
            _EXCHANGE.format(
                f=name,
                kind=kind,
                fold=folded,
                uint=uint,
                bool=self._bool,
                index=self._index,
                slots=self._slots[kind],
                places=self._places,
                signature=self._declare(f"OpTypeFunction {kind} {kind} {uint} {uint} {uint}"),
                slot=self._declare(f"OpTypePointer Workgroup {kind}"),
                word=self._declare(f"OpTypePointer Workgroup {uint}"),
                flag=self._declare(f"OpTypePointer StorageBuffer {uint}"),
                **{word: self._number(number) for word, number in numbers.items()},
            )
        )
        return name

    def _invocation_index(self) -> str:
        for variable, name in self._built_ins.items():
            if name == "LocalInvocationIndex":
                return variable
        self._head.append("OpDecorate %index BuiltIn LocalInvocationIndex")
        return self._variable("%index", "Input", self._uint)

    def _shared(self, kind: str) -> str:
        """A value for each invocation. Its type is new, since the shader's may have a stride."""
        name, length = f"%shared{next(self._numbers)}", self._number(self._invocations)
        self._declared.append(f"{name}_type = OpTypeArray {kind} {length}")
        return self._variable(name, "Workgroup", f"{name}_type")

    def _counter(self, name: str) -> str:
        return self._variable(name, "Private", self._uint, self._number(0))

    def _variable(self, name: str, storage: str, kind: str, initial: str = "") -> str:
        pointer = self._declare(f"OpTypePointer {storage} {kind}")
        self._declared.append(f"{name} = OpVariable {pointer} {storage} {initial}")
        self._variables.append(name)
        return name

    def _random_number(self) -> str:
        return self._number(self._random.getrandbits(32))

    def _number(self, number: int) -> str:
        return self._declare(f"OpConstant {self._uint} {number}")

    def _declare(self, text: str) -> str:
        """Most types may be declared only once."""
        if text not in self._ids:
            self._ids[text] = f"%declared{next(self._numbers)}"
            self._declared.append(f"{self._ids[text]} = {text}")
        return self._ids[text]
