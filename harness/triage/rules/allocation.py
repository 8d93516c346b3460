"""Running out of memory, and buffers over a limit, whatever the framework."""

from harness.results.cell import Outcome
from harness.triage import advice
from harness.triage.rule import (
    ALLOCATION,
    API,
    CANNOT,
    OVER,
    Kind,
    Rule,
)

_MEMORY = r"(?:buffer|image|texture|tensor|allocation|binding)"
_KILL = r"(?:lowmemorykiller|lmkd)[^']{0,40}(?:kill|killing|reclaim) '"
_BACKGROUND = r"[^']{0,200}'.{0,40}adj [2-9]\d\d\b"

RULES = (
    Rule(
        "openvinotoolkit/openvino.genai#2406",
        ALLOCATION,
        advice.OPENVINO_LARGE,
        [
            r"exceed\w{0,3} [^.]{0,30}max(?:imum)? (?:size of memory object alloc|allocatable)",
            r"exceeds device max alloc",
            r"exceed_allocatable_mem_size",
        ],
    ),
    Rule(
        "ggml-org/llama.cpp#18160",
        ALLOCATION,
        advice.TOO_LARGE,
        [
            rf"{_MEMORY}(?!s? (?:bindings|count))[^.:]{{0,60}} {OVER} "
            r"[^.:]{0,40}(?:limit|max|allowed)",
            rf"{OVER} [^.:]{{0,30}}(?:max\w{{0,4}}[ _]?(?:mem[ _]?)?(?:alloc|buffer|image|texture"
            r"|storagebuffer|memoryalloc))",
            r"requested alloc\w{0,5} size.{0,40}max\w{0,4} alloc",
            r"is too large for (?:\w{1,12} )?buffer",
            r"too large to fit in a",
            r"out of max image size",
            r"max_(?:storage_)?buffer_(?:binding_)?size.{0,6} limit",
        ],
    ),
    Rule(
        "mlc-ai/mlc-llm#112",
        ALLOCATION,
        advice.MEMORY,
        [
            rf"{CANNOT} (?:re)?alloc",
            rf"{CANNOT} creat(?:e|ing) (?:an? |the )?"
            rf"(?:(?:{API}|[123]d|device|sub|staging) ?){{0,2}}"
            r"(?:buffer|image|texture|cl_mem)\b",
            r"alloc\w{0,12}(?:\(\))? (?:(?:of|size|memory|buffer|image|ioctl|\d{1,20}) ){0,4}"
            r"(?:fail|error(?! [a-z]))",
            r"failed_to_alloc",
            r"out of gpu resources",
            r"out of (?:(?:device|host|gpu|video) )?memory",
            r"outofmemory(?:error|exception)?\b",
            r"not enough (?:space in the|(?:\w{1,9} )?memory)|memory (?:is )?not enough",
            r"insufficient (?:(?:gpu|device|video) )?memory",
            r"no suitable memory type",
            r"std::bad_alloc",
            r"gsl mem error",
            r"memoryerror\b",
        ],
    ),
    Rule(
        "google-ai-edge/mediapipe#967",
        ALLOCATION,
        advice.KILLED,
        [
            rf"{_KILL}(?!{_BACKGROUND})",
            r"out of memory: kill",
            r"invoked oom-killer",
            r"oom-kill:",
            r"reason=3 \(low_memory\)",
            r"mali.{0,20}: oom notifier",
        ],
        outcome=Outcome.CRASH,
    ),
    # Android kills apps in the background all day long.
    Rule(
        "airockchip/rknn-llm#249",
        ALLOCATION,
        advice.KILLED,
        [rf"{_KILL}(?={_BACKGROUND})"],
        Kind.PROBE,
        Outcome.CRASH,
    ),
)
