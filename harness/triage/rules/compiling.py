"""Building kernels and pipelines, whatever the framework."""

from harness.results.cell import Outcome
from harness.triage import advice
from harness.triage.rule import (
    API,
    CANNOT,
    COMPILE,
    OVER,
    Rule,
)

_CODE = r"(?:program|kernel|shader|pipeline|spir-?v|glsl|wgsl)"
_FILE = (
    r"(?:\.(?:cl|comp|compute|glsl|wgsl|hlsl|mlir)|source>|src-code|program_source|<kernel>"
    r"|<stdin>|<input>"
    r"|buildgroup_\d{1,3})"
)

RULES = (
    Rule(
        "google-ai-edge/mediapipe#5406",
        COMPILE,
        advice.COMPILER_MEMORY,
        [
            r"failed to build program executable - out of host",
        ],
    ),
    Rule(
        "tensorflow/tensorflow#66712",
        COMPILE,
        advice.COMPILE,
        [
            rf"{CANNOT} (?:build|compil|link|creat|pars)(?:e|ing)? (?:the |an? )?"
            rf"(?:(?:{API}|compute|binary|\w{{1,9}}(?= shader)) ){{0,2}}{_CODE}"
            r"(?! ?(?:cache|binary cache|dir))",
            rf"{CANNOT} creat(?:e|ing) (?:bind group|descriptor set) ?layout",
        ],
    ),
    Rule(
        "ggml-org/llama.cpp#12421",
        COMPILE,
        advice.COMPILE,
        [
            rf"(?:{_CODE}|opencl|\bcl)s?(?: module)? "
            r"(?:build(?:ing)?|compile|compilation|link|linking|creation|create)"
            r" (?:has )?(?:fail|error(?!s? ?[:=] ?0))",
            rf"(?:build|compile|create|link)[ _]?(?:compute[ _]?)?{_CODE}(?:[ _]module)?"
            r"(?:\(\))? ?:? (?:fail|error)",
            r"failed to link shaders",
            r"kernel at index \(\d{1,4}\) is invalid",
            r"error: linking failed",
            r"internal error in shaderstages",
            r"invalid (?:shadermodule|computepipeline)",
        ],
    ),
    Rule(
        "am15h/tflite_flutter_plugin#117",
        COMPILE,
        advice.SOURCE,
        [
            rf"{_FILE}:\d{{1,6}}:(?:\d{{1,5}}:?)? (?:fatal )?error",
            r"(?:^|\s)\d{1,4}:\d{1,6}(?::\d{1,5}|\(\d{1,5}\)): (?:fatal )?error:",
            r"\.cl\", line \d{1,6}: (?:catastrophic )?error",
            r"error: \d{1,3}:\d{1,6}: ",
            r"\b\d{1,3}:\d{1,6}: [lsp]\d{4}: ",
            r"compilation errors?\. {1,2}no code generated",
            r"(?<!warning: )implicit declaration of function '(?:sub_group|work_group|convert_|"
            r"(?:read|write)_image|qcom_|intel_|atom|vload|vstore)",
            r"\berror: [^:]{0,100}(?:opencl extension|cl_khr_|address space|type 'half)",
            r"error: double type is not supported",
            r"\(\d{1,6}:\d{1,5}\) : error : ",
            r"(?:glsl|wgsl|spir-?v) (?:line \d{1,6}: error|\w{4,10} failure)",
            r"unresolved extern function",
            r"compiler frontend failed",
            r"build log:? {1,9}(?:fatal )?error(?!: program not built)",
            r"error: can't enable a non-supported extension",
            r"front-?end (?:phase failed compilation|compilation failed)",
            r"failed to compile mesa_shader",
            r"shader (?:'\w{0,40}' )?(?:parsing|validation) error",
        ],
    ),
    Rule(
        "qualcomm/GenieX#1250",
        COMPILE,
        advice.COMPILER_CRASH,
        [
            r"back-end instruction validation",
            r"llvm error:",
            r"internal compiler error",
            r"assertion.{0,300}(?:shadercompiler|llvm/lib|\bnir_|unsupported source or dest)",
            r"(?:llvm/lib|/compiler/).{0,300}assertion",
        ],
        outcome=Outcome.CRASH,
    ),
    # Adreno's Vulkan driver reports its compiler's assertion, and returns an error.
    Rule(
        "godotengine/godot#120299", COMPILE, advice.COMPILER_CRASH, [r"info log: assertion failed"]
    ),
    Rule(
        "tensorflow/tensorflow#30313",
        COMPILE,
        advice.KERNEL_LIMIT,
        [
            r"cannot find a suitable location",
            r"(?:failed to|couldn't) (?:register allocate|allocate (?:\w{1,9} )?register)",
            r"register allocation failed",
            r"insufficient private resources",
            r"uses too much (?:shared|local)",
        ],
    ),
    Rule("tensorflow/tensorflow#30313", COMPILE, advice.SPIRV, [r"spir-v parsing failed"]),
    Rule(
        "ArthurBrussee/brush#120",
        COMPILE,
        advice.KERNEL_LIMIT,
        [
            r"too many bindings of type",
            r"exceeds the maximum per-stage limit",
            r"shared memory size too small",
            rf"(?:(?:shared|local) memory|workgroup (?:shared )?storage)[^.]{{0,60}} {OVER}",
            r"entry point.{0,20} workgroup size .{0,60}must be less",
            r"workgroup (?:invocations|[xyz] dimension).{0,20} exceeds",
            r"uses \d{1,9} bytes of (?:shared memory|push constants), but",
        ],
        outcome=Outcome.UNSUPPORTED,
    ),
)
