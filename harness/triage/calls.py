"""Which call of OpenCL, Vulkan or OpenGL failed, and with which error.

The names and their meanings are those of the Khronos specifications.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from harness.apis.opencl.codes import NAMES as OPENCL
from harness.apis.vulkan.codes import NAMES as VULKAN
from harness.results.cell import Outcome, Stage
from harness.triage import advice
from harness.triage.rule import Clue, Kind

_REACH = 120
"""How far from a call its error may stand, in characters."""

# How a call's name goes on after its API's prefix. The first row that fits counts.
_CALLS = (
    (
        Stage.COMPILE,
        r"(?:build|compile|link)(?:program|shader)|create(?:program|kernel|shader|pipeline)"
        r"|create(?:compute|graphics)pipeline|create(?:descriptorset|bindgroup)layout"
        r"|getprogram"
        r"|getpipelinecache|programbinary|shadersource|getkernelworkgroup",
    ),
    (
        Stage.ALLOCATION,
        r"create(?:sub)?buffer|create(?:image|texture|descriptorpool|fromgl)|allocate|svmalloc"
        r"|(?:host|device|shared)memalloc|bind(?:buffer|image)memory|mapmemory|importmemory"
        r"|buffer(?:data|storage)|tex(?:storage|image)",
    ),
    (
        Stage.EXECUTION,
        r"enqueue|finish|flush|wait|setkernelarg|queue(?:submit|wait|present)|devicewait|cmd"
        r"|(?:begin|end|reset)commandbuffer|get(?:fence|event|querypool|semaphore)|resetfences"
        r"|dispatch|clientwait|mapbuffer|updatedescriptor|memorybarrier|readpixels|submit",
    ),
    (
        Stage.LOAD,
        r"(?:icd)?get(?:platform|device(?:ids|info)|display|physicaldevice)|enumerate|initiali[sz]e"
        r"|create(?:context|commandqueue|instance|device|pbuffer)|chooseconfig|makecurrent|bindapi"
        r"|request(?:device|adapter)|createwindowsurface",
    ),
)
_STAGES = [(stage, re.compile(names)) for stage, names in _CALLS]
_PREFIX = (
    r"(?:(?<![a-z])(?:cl|vk|egl|gl|vma)|vk::(?:\w{1,20}::){0,2}|cl::(?:\w{1,20}::)?"
    r"|(?<=success)egl|(?<=display)egl|(?<![a-z_])"
    r"(?=enqueue(?:ndrange|read|write|map)|create(?:computepipeline|shadermodule|device\b)"
    r"|queuesubmit|waitforfences|allocatememory))"
)
_CALL = re.compile(rf"{_PREFIX}(?P<name>(?:{'|'.join(n for _, n in _CALLS)})\w{{0,40}})")
_FAILED_BEFORE = re.compile(
    r"(?:fail(?:ed|ure|s)?|error|unable|could ?n[o']t|can ?not|exception|what\(\))"
    r"(?: ?[:=(]? ?-?\d{1,10}\)?)?"
    r"(?:[\W_]{1,4}(?:description|to|in|on|at|from|during|when|while|with|call|calling|executing"
    r"|function"
    r"|code|opencl|vulkan|the|api|cl_\w{4,44}|vk_error\w{4,40}|-?\d{1,10})){0,5}[\W_]{1,5}$"
)
_FAILED_AFTER = re.compile(
    r"(?: ?\([^|]{0,300}?\))?[\s:,.'\"`)\]=>-]{0,6}(?:(?:call|has|is|was|unknown) )?(?:cl )?"
    r"(?:fail(?!s? ?[:=] ?0)|err(?:or|code)?\b(?![ :=]{1,4}(?:code[ :=]{1,4})?(?:0\b|cl_success))"
    r"|error(?=[a-z]{4})|(?:return(?:ed|s)?|result|ret|status|code|with)?[ :=(]{0,4}"
    r"(?:(?<![\w.])-[1-9]\d{0,9}(?![\d.])|vk_error|vk_timeout"
    r"|error(?!\W{0,4}(?:code|0\b))|no matching"
    r"|cl_(?:invalid|out_of|mem_obj|\w{0,20}(?:failure|not_found|error))))"
)
_NUMBER = re.compile(r"(?<![\w.])-[1-9]\d{0,9}(?![\w-]|\.\d)")
_BARE_NUMBER = re.compile(
    r"(?:(?P<api>opencl|\bo?cl|vulkan|\bvk)[ _]?(?:api |call |runtime )?"
    r"(?:err(?:or)?|result|status)(?:[ _]?code)?|(?:^|: |\()error[ _]code|status code)"
    r"(?: \([^)]{1,30}\))?[\s:=,(#\[]{1,5}(?:code[ :=]{1,3})?(?P<code>-[1-9]\d{0,9}|429496\d{4})\b"
)
_WEBGPU = re.compile(
    r"(?:\bin (?:wgpu|device|queue|buffer|\w{0,9}(?:pass|encoder))(?:::)?"
    r"|failed to execute '(?=\w{4,50}' on 'gpu)"
    r"|while calling \[[^\]]{1,80}\]\.)(?P<name>\w{3,50})"
)
_WEBGPU_EXECUTION = ("createbindgroup", "setbindgroup", "setpipeline", "poll", "mapasync", "end")
_TELLS = re.compile(
    r"err|fail|[lk]_|-\d|unable|could|can ?not|exception|what\("
    r"|42949|while calling|no match|::|in wgpu|cl (?:invalid|out of)"
)


@dataclass(frozen=True)
class _Error:
    """What errors mean when the log names no call. The first row that fits counts."""

    names: str
    stage: Stage | None
    advice: str
    kind: Kind = Kind.CAUSE
    outcome: Outcome = Outcome.FAIL


_ERRORS = (
    _Error("DEVICE_LOST", Stage.EXECUTION, advice.LOST, outcome=Outcome.CRASH),
    _Error("INVALID_(BUFFER|IMAGE)_SIZE", Stage.ALLOCATION, advice.TOO_LARGE),
    _Error("OUT_OF_HOST", Stage.ALLOCATION, advice.MEMORY, Kind.VAGUE),
    _Error("ALLOC|OUT_OF_.{0,7}MEMORY|FRAGMENT|TOO_MANY", Stage.ALLOCATION, advice.MEMORY),
    _Error("MAP_FAIL|MISALIGNED|IMAGE_|HOST_PTR|FORMAT_NOT", Stage.ALLOCATION, advice.MEMORY),
    _Error("INVALID_BINARY", Stage.COMPILE, advice.CACHE),
    _Error("WORK_", Stage.EXECUTION, advice.WORKGROUP),
    _Error("_ARG|EVENT|COMMAND_|GLOBAL_|TERMINATED", Stage.EXECUTION, advice.EXECUTION),
    _Error("PROGRAM|COMPILER|LINKER|BUILD|KERNEL_|SHADER", Stage.COMPILE, advice.COMPILE),
    _Error("INVALID_KERNEL", Stage.COMPILE, advice.COMPILE, Kind.VAGUE),
    _Error("LAYER_NOT", Stage.LOAD, advice.FEATURE, Kind.PROBE),
    _Error("NOT_PRESENT", Stage.LOAD, advice.FEATURE, outcome=Outcome.UNSUPPORTED),
    _Error("NOT_FOUND|INCOMPATIBLE_DRIVER|^EGL", Stage.LOAD, advice.DRIVER, Kind.PROBE),
    _Error("PLATFORM|DEVICE|INITIALIZ|QUEUE_", Stage.LOAD, advice.DRIVER, Kind.VAGUE),
    _Error("OUT_OF_RESOURCES|MEM_OBJECT", Stage.EXECUTION, advice.EXECUTION, Kind.VAGUE),
    _Error("", None, advice.EXECUTION, Kind.VAGUE),
)
_OTHERS = ("GL_OUT_OF_MEMORY", "EGL_NOT_INITIALIZED", "EGL_BAD_DISPLAY", "EGL_BAD_CONFIG")
_NAMES = [name for codes in (OPENCL, VULKAN) for code, name in codes.items() if code < 0]
_MEANINGS = {
    name: next(error for error in _ERRORS if re.search(error.names, name))
    for name in (*_NAMES, *_OTHERS)
}


def _spellings(name: str) -> Iterator[str]:
    """As C has it, as Vulkan's C++ and Rust bindings do, and without its vendor's suffix."""
    plain = re.sub("_(khr|ext|nv|arm)$", "", name.lower())
    yield from (name.lower(), plain)
    if plain.startswith("vk_"):
        yield from (plain[3:], plain[3:].replace("_", ""), "e" + plain[3:].replace("_", ""))
        yield plain.removeprefix("vk_error_").replace("_", "") + "error"


_SPELT = {spelling: name for name in _MEANINGS for spelling in _spellings(name)}
for _common in ("unknownerror", "error_unknown", "outofpoolmemoryerror"):
    del _SPELT[_common]
_WORD = re.compile(r"\b(?:(?:cl|vk|gl|egl)_\w{4,60}|e?error\w{4,40}|[a-z]{4,30}error)\b")
_SPACED = re.compile(
    "|".join(rf"\b{name.lower().replace('_', ' ')}" for name in sorted(_NAMES, reverse=True))
)
_IN_WORDS = {
    name[3:].lower().replace("_", " "): name
    for name in OPENCL.values()
    if re.search("WORK_|OUT_OF|ALLOCATION|_SIZE", name)
} | {"memory object allocation failure": OPENCL[-4]}
LATE_ALLOCATION = re.compile("allocation_failure|out_of_(?:device_)?memory")
"""Drivers back a buffer only when it is first used, so a launch can fail with these errors."""
CALL_SIGNS = (_CALL, _WEBGPU, _WORD, _SPACED, _BARE_NUMBER)
"""`failed_calls` finds nothing in text that has none of these."""


def stage_of_call(text: str) -> Stage | None:
    """That of the first call that the text names. Text is in lower case throughout."""
    call = _CALL.search(text)
    return _stage(call["name"]) if call else None


def explain_number(text: str) -> str:
    """Such as "-5 is CL_OUT_OF_RESOURCES", where the text says whose number it is."""
    return next((clue.meaning for clue in _bare_numbers(text)), "")


def failed_calls(text: str) -> Iterator[Clue]:
    """Calls that the text says have failed, or else the errors that it names."""
    if not _TELLS.search(text):
        return
    calls = [*_khronos_calls(text), *_webgpu_calls(text)]
    yield from calls
    errors = [_named(_SPELT[word[0]], word) for word in _WORD.finditer(text) if word[0] in _SPELT]
    if "cl " in text or "vk " in text:
        spaced = _SPACED.finditer(text)
        errors += [_named(words[0].replace(" ", "_").upper(), words) for words in spaced]
    for clue in (*errors, *_bare_numbers(text)):
        if not any(call.start - _REACH < clue.start < call.end + _REACH for call in calls):
            yield clue


def _khronos_calls(text: str) -> Iterator[Clue]:
    for call in _CALL.finditer(text):
        before = _FAILED_BEFORE.search(text, max(0, call.start() - _REACH), call.start())
        after = _FAILED_AFTER.match(text, call.end())
        if before or after:
            yield _failed_call(text, call, (before or call).start(), (after or call).end())


def _webgpu_calls(text: str) -> Iterator[Clue]:
    """Dawn and wgpu name a call in these words only when it has failed."""
    for call in _WEBGPU.finditer(text):
        name = call["name"].replace("_", "")
        stage = _stage(name)
        if not stage and name.startswith(_WEBGPU_EXECUTION):
            stage = Stage.EXECUTION
        if stage:
            yield Clue(Kind.CAUSE, Outcome.FAIL, stage, advice.BY_STAGE[stage], *call.span())


def _bare_numbers(text: str) -> Iterator[Clue]:
    for number in _BARE_NUMBER.finditer(text):
        code, api = int(number["code"]), number["api"]
        if code > 0:
            # A negative code that was printed as unsigned.
            code -= 1 << 32
        name = (VULKAN if api and api.startswith("v") else OPENCL).get(code, "")
        # With no API named, only numbers that hardly anything but OpenCL uses.
        if name in _MEANINGS and (api or -64 <= code <= -44) and name.lower() not in text:
            yield _named(name, number, f"{number['code']} is {name}")


def _stage(name: str) -> Stage | None:
    return next((stage for stage, names in _STAGES if names.match(name)), None)


def _named(name: str, match: re.Match[str], meaning: str = "") -> Clue:
    error = _MEANINGS[name]
    return Clue(error.kind, error.outcome, error.stage, error.advice, *match.span(), meaning)


def _failed_call(text: str, call: re.Match[str], start: int, end: int) -> Clue:
    stage = _stage(call["name"]) or Stage.EXECUTION
    tail = text[max(call.end(), end - 30) : end + _REACH]
    name, meaning = _error_of(call[0], f"{text[start : call.start()]} {tail}")
    error = _MEANINGS.get(name, _ERRORS[-1])
    if stage is Stage.EXECUTION and LATE_ALLOCATION.search(name.lower()):
        stage = Stage.ALLOCATION
    remedy = error.advice if error.stage is stage else advice.BY_STAGE[stage]
    if stage is Stage.COMPILE and "MEMORY" in name:
        remedy = advice.COMPILER_MEMORY
    searching = call["name"].startswith(("get", "icd", "enumerate"))
    kind = Kind.CAUSE
    if stage is Stage.LOAD and (searching or "NOT_FOUND" in name):
        kind = Kind.PROBE
    elif stage is Stage.COMPILE and searching:
        # A question about what was built, as for a cache. Programs go on without the answer.
        kind = Kind.VAGUE
    return Clue(kind, error.outcome, stage, remedy, start, end, meaning)


def _error_of(call: str, near: str) -> tuple[str, str]:
    """The error's name, and how to explain it where the log has only its number."""
    for word in _WORD.findall(near):
        if word in _SPELT:
            return _SPELT[word], ""
    if call.startswith(("gl", "egl")):
        return "", ""
    codes = VULKAN if call.startswith("v") else OPENCL
    for number in _NUMBER.findall(near):
        name = codes.get(int(number))
        if name:
            return name, f"{number} is {name}"
    for words, name in _IN_WORDS.items():
        if words in near:
            return name, ""
    return "", ""
