"""Assertions, exceptions and deaths, which say that something failed but not at what."""

from harness.results.cell import Outcome
from harness.triage import advice
from harness.triage.rule import (
    Kind,
    Rule,
)

_GPU = r"(?:opencl|vulkan|gpu|\begl|gles|ocl_|shader|kernel|delegate|tvm)"

RULES = (
    Rule(
        "ggml-org/llama.cpp#11327",
        None,
        advice.CRASH,
        [r"ggml_(?:assert|abort)\w{0,9}[(:]", r": assertion [`\"].{1,300}['\"] failed"],
        Kind.ERROR,
        Outcome.CRASH,
    ),
    Rule(
        "mlc-ai/mlc-llm#2777",
        None,
        advice.CRASH,
        [
            r"(?:\b|ret_)check(?: '.{1,200}')? fail(?:ed|ure)(?::| at| \()",
            r"\bassertion(?: [`'\"].{1,300}['\"])? failed",
            r"exception raised from",
            r"(?:uncaught|unhandled) exception:",
            r"uncaught \(in promise\)",
            r"\[onnxruntimeerror\] : \d",
            r"(?:mediapipe|litertlmjni|executorchruntime|\bort|armnn::\w{0,40})exception: ",
            rf"\w(?:exception|error): .{{0,300}}{_GPU}",
        ],
        Kind.ERROR,
    ),
    Rule(
        "tensorflow/tensorflow#70664",
        None,
        advice.CRASH,
        [
            r"fatal signal \d",
            r"signal \d{1,2} \(sig(?:segv|abrt|bus|ill|fpe|trap)",
            r"(?:received|caught|with|by|signal ?:?) (?:signal (?:\d{1,2}: )?)?"
            r"sig(?:segv|abrt|bus|ill|fpe|trap)",
            r"abort message ?:",
            r"\bsig(?:segv|abrt|bus|ill)(?: in | \(@|: [a-z]{3})",
            r"==\d{1,7}== ?(?:invalid (?:read|write)|error: addresssanitizer)",
            r"exit(?:ed with)? (?:code|status):? 13[49]\b",
            r"^\[f {1,2}\d{1,2}/|\bf\d{4} \d\d:\d\d:",
            r"^f [\w./-]{1,150}\.(?:cc|h):\d",
            r"signal arrived during",
            r"(?<!native: )#\d\d {1,2}pc (?:0x)?[0-9a-f]{5}",
            r"/vendor/\S{1,80}\.so \(\w.{0,300}\+",
            r"segmentation fault",
            r"core dumped",
            r"(?:^|\d |: )(?:aborted|bus error|illegal instruction|abort trap: 6)(?: {2}|\s{0,9}$)",
            r"exc_bad_access",
            r"\b0xc0000005\b",
            r"jni detected error in application",
            r"(?:exception|error):? access violation",
        ],
        Kind.ENDING,
        Outcome.CRASH,
    ),
    Rule(
        "ggml-org/llama.cpp#12421",
        None,
        advice.CRASH,
        [
            r"terminating (?:with|due to) uncaught",
            r"terminate called ",
            r"fatal exception:",
            r"panicked at",
        ],
        Kind.ENDING,
        Outcome.CRASH,
    ),
    Rule(
        "airockchip/rknn-llm#249",
        None,
        advice.SIGKILL,
        [
            r"(?:^|\d |: )killed(?: {2}|: 9|\s{0,9}$)",
            r"(?:by|to|with) signal:? (?:9\b|sigkill)",
        ],
        Kind.ENDING,
        Outcome.CRASH,
    ),
    Rule(
        "tensorflow/tensorflow#66712",
        None,
        advice.FALLBACK,
        [
            r"fall(?:s|ing|en)?[ -]?back (?:to|on) (?:the |using |\[')?(?:cpu|xnnpack|wasm)",
            r"init error, (?:fall|call)back",
            r"(?:switch|revert|default)ing to (?:the )?cpu",
            r"(?:using|use|running on) (?:the )?cpu instead",
            r"fall(?:ing)?[ -]?back cpu",
        ],
        Kind.ENDING,
        Outcome.FALLBACK,
    ),
)
