"""Wordings that usually mean a failure, but that other programs than ours may print too."""

from harness.results.cell import Outcome
from harness.triage import advice
from harness.triage.rule import ALLOCATION, COMPILE, EXECUTION, LOAD, Kind, Rule

_GL_ERROR = r"gl(?: ?es)?[ _]?(?:get)?error\W{1,4}(?:code\W{1,3})?"

RULES = (
    Rule(
        "LostRuins/koboldcpp#989",
        LOAD,
        advice.NO_BACKEND,
        [r"device type is cpu", r"offloaded 0/\d{1,4} layers"],
        Kind.HINT,
        Outcome.FALLBACK,
    ),
    Rule(
        "alibaba/MNN#3175",
        None,
        advice.CRASH,
        [r"^#\d{1,3} {1,2}0x[0-9a-f]{8,16} in "],
        Kind.HINT,
        Outcome.CRASH,
    ),
    Rule(
        "hashcat/hashcat#174",
        COMPILE,
        advice.SOURCE,
        [
            r"(?<![\w.]:\d: )(?<!\d: )error: (?:use of undeclared|implicit (?:decl|conver)"
            r"|call to '"
            r"|no matching function|unknown type name|expected |invalid operands|cannot convert"
            r"|can't convert|casting '|passing '|initializing '|assigning )",
            r"\b[1-9]\d? (?:diagnostic\(s\)|errors?) generated",
            r"symbol for applying fixup",
        ],
        Kind.HINT,
    ),
    Rule(
        "flutter/flutter#65540",
        ALLOCATION,
        advice.MEMORY,
        [rf"{_GL_ERROR}(?:0x0{{0,5}}505|505|1285)\b", r"egl_bad_alloc"],
        Kind.HINT,
    ),
    Rule(
        "google-ai-edge/mediapipe#2851",
        EXECUTION,
        advice.EXECUTION,
        [
            rf"{_GL_ERROR}(?:(?:0x0{{0,5}})?50[0-267]|128[0-26])\b",
            r"\bgl_invalid_(?:enum|value|operation|framebuffer)",
        ],
        Kind.HINT,
    ),
    Rule(
        "gfx-rs/wgpu#8643",
        EXECUTION,
        advice.WRONG,
        [
            r"left == right",
            r"^expected: .{1,80}, actual: |^expected equality of",
            r"^the difference between .{1,200} is \d",
            r"probe failed",
            r"(?:fail|error|mismatch).{0,120}"
            r"(?:got [-\d]\S{0,24} expected [-\d]|[\da-f] vs\.? (?!0\))\*?[-\d])",
            r"\d\.\d{2,12} != -?(?:\d{1,20}\.\d|nan|inf)",
            r"(?:diff\w{0,6}|error) [^:]{0,30}(?:exceeds|>|above) (?:the )?(?:tol|thresh|[ar]tol)",
            r"(?:wrong|incorrect) (?:result|output|value)|(?:value|result|check) (?:error"
            r"|is wrong)",
            r"(?<!mismatch, )(?<!match, )expect(?:ed)?:? [-\d.\[]{1,20},? (?:but )?"
            r"(?:got|actual|was):? [-\d\[n]",
            r"(?:max|mean)[ _](?:abs[ _])?(?:diff\w{0,6}|error):? [\d.e-]{1,20} > \d",
            r"are not (?:all ?)?close|values? (?:do |does )?not match|right: .{1,20}, compute: ",
            r"similarity\b.{0,30}(?:fail|below)",
            r"\bnans?(?:_count)? ?[=:] ?[1-9]|\ball[ -](?:nan|zeros?)\b|\bnan (?:detected|in )",
            r"(?<!std)(?<!dev)(?<!±)[ =]-?nan$",
            r"\b-?nan,? {1,9}-?nan,? {1,9}-?nan\b",
            r"(?:verification|comparison|self-test|accuracy (?:check|test)) (?:has )?failed",
        ],
        Kind.HINT,
        Outcome.WRONG,
    ),
)
