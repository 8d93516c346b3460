"""What LiteRT, TFLite and MediaPipe say in words of their own."""

from harness.results.cell import Outcome
from harness.triage import advice
from harness.triage.rule import COMPILE, EXECUTION, LOAD, Kind, Rule

RULES = (
    Rule(
        "tensorflow/tensorflow#49160",
        COMPILE,
        advice.OPERATOR,
        [
            r"not supported by (?:the )?gpu delegate",
            r"will run on the gpu, and (?:the remaining|all) [1-9]",
            r"cannot be handled by this delegate",
            r"graph will (?:be partially|not be) executed by the delegate",
            r"created 0 gpu delegate kernels",
            r"replacing (\d{1,6}) out of (?!\1 )\d{1,6} node\(s\) with delegate "
            r"\((?:tflitegpu|litert_)",
        ],
        Kind.PARTIAL,
        Outcome.FALLBACK,
    ),
    Rule(
        "tensorflow/tensorflow#35632",
        EXECUTION,
        advice.EXECUTION,
        [
            r"delegate invoke:",
            r"\) failed to invoke",
            r"failed to run on the given interpreter(?!: opencl library)",
            r"failed to invoke the compiled model",
            r"calculator::process\(\) for node .{1,400} failed",
        ],
        Kind.VAGUE,
    ),
    # OpenGL takes fewer models than OpenCL, so its refusal follows from OpenCL's absence.
    Rule(
        "tensorflow/tensorflow#56533",
        LOAD,
        advice.OPENCL_LIBRARY,
        [r"failed to apply delegate: (?:can not open opencl|opencl library not loaded)"],
        Kind.VAGUE,
    ),
    Rule(
        "tensorflow/tensorflow#45142",
        COMPILE,
        advice.OPERATOR,
        [
            r"delegate (?:init|prepare):",
            r"\) failed to prepare",
            r"(?:failed to apply|error applying) (?:the )?(?:\w{1,12} )?delegate",
            r"only supports static-sized tensors",
            r"calculator::open\(\) for node .{1,300}inferencecalculator\w{0,20}\" failed",
            r"failed to create ml_drift::delegatekernel",
            r"failed to (?:create compiled|compile (?:the )?)(?: ?model| ?graph)",
            r"modifygraphwithdelegate.{0,60}(?:fail|ktfliteok)",
        ],
        Kind.VAGUE,
    ),
    Rule(
        "google-ai-edge/mediapipe-samples#344",
        LOAD,
        advice.MODEL,
        [r"calculator::open\(\) for node .{1,400} failed", r"not a valid flatbuffer"],
        Kind.ERROR,
    ),
    Rule(
        "google-ai-edge/LiteRT-LM#1448",
        LOAD,
        advice.NO_BACKEND,
        [
            r"gpu accelerator could not be (?:dynamically )?loaded",
        ],
        Kind.PROBE,
        Outcome.FALLBACK,
    ),
    Rule(
        "google-ai-edge/mediapipe#3305",
        LOAD,
        advice.DRIVER,
        [
            r"kgpuservice\W{1,3}required by",
            r"gpu processing is disabled in build flags",
        ],
    ),
)
