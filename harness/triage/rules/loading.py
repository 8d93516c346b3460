"""Getting a program and its driver started, whatever the framework."""

from harness.results.cell import Outcome
from harness.triage import advice
from harness.triage.rule import (
    API,
    CANNOT,
    LOAD,
    Kind,
    Rule,
)

_LIBRARY = r"lib(?:opencl|vulkan|gles|egl|mali|pvrocl|vndksupport|cl\b)[\w.-]{0,24}"
_USABLE = r"(?:(?:usable|suitable|compatible|available|supported|valid|capable|matching|possible) )"

RULES = (
    Rule(
        "ggml-org/llama.cpp#11979",
        LOAD,
        advice.LIBRARY,
        [
            r"cannot link executable",
            r"error while loading shared libraries",
            r"error loading shared library",
            r"(?:symbol lookup|relocation) error",
            r"version [`'][a-z]{1,12}_[\d.]{1,12}' not found",
            r"importerror: .{0,200}(?:\.so\b|dll load failed)",
            r"exec format error",
            r"\bsh: (?:\d{1,4}: )?\./\S{1,200}: (?:no such file|inaccessible|not found)",
            r"is \d\d-bit instead of \d\d-bit",
            r"not executable: \d\d-bit elf",
            r"program alignment \(\d{1,6}\) cannot be smaller",
        ],
    ),
    Rule(
        "tensorflow/tensorflow#43793",
        LOAD,
        advice.OPENCL_LIBRARY,
        [
            r"opencl library not (?:loaded|found)",
            rf"{CANNOT} (?:dl)?(?:open|load|find|locate)(?:ing)? (?:the |any )?(?:lib)?opencl",
            r"(?:load|open) opencl (?:\w{1,9} ){0,2}(?:fa[il]{2}|error)",
            r"libopencl[\w.-]{0,16}\W{1,3}(?:not found|cannot open|needed or dlopened|\(/)",
        ],
        Kind.PROBE,
    ),
    Rule(
        "mlc-ai/mlc-llm#2812",
        LOAD,
        advice.LIBRARY,
        [
            r"unsatisfiedlinkerror",
            r"dllnotfoundexception",
            r"(?:noclassdeffounderror|classnotfoundexception): .{0,100}(?:gpu|vulkan|opencl)",
            r"loadlibrary failed",
            r"needed or dlopened by .{0,300}is not accessible",
            rf"{_LIBRARY}\W{{1,3}}(?:not found|cannot open|needed or dlopened)",
            rf"{CANNOT} (?:dl)?(?:open|load)\W{{1,3}}(?:library\W{{1,3}})?[\w/]{{0,60}}{_LIBRARY}",
            rf"dlopen failed: .{{0,200}}(?:{API}|not accessible for the namespace)",
            r"(?:undefined symbol:|cannot locate symbol) \"?(?:cl|vk|egl)[a-z]{4}",
            r"vkgetinstanceprocaddr not found",
        ],
        Kind.PROBE,
    ),
    Rule(
        "armbian/build#983",
        LOAD,
        advice.DRIVER,
        [
            r"the ddk is not compatible",
            r"failed creating base context",
            r"failed to open libcb",
            r"(?:pvrsrvconnect|openservices)\w{0,9}: .{0,40}(?:unable|failed)",
            r"(?:kernel|user) ?(?:side|space|driver).{0,40}version mismatch",
        ],
    ),
    Rule(
        "ggml-org/llama.cpp#25773",
        LOAD,
        advice.DRIVER,
        [
            rf"{CANNOT} open.{{0,30}}/dev/(?:mali|kgsl|dri/|pvr|galcore)",
            r"/dev/(?:mali|kgsl|dri/)[\w-]{1,12}\W{1,4}(?:failed|permission denied)",
        ],
        Kind.PROBE,
    ),
    Rule(
        "tensorflow/tfjs#1657",
        LOAD,
        advice.FEATURE,
        [
            rf"(?:{API}|webgl)(?: delegate)? (?:is not|isn't|not) supported (?:on|by|in) "
            r"(?:this|your|the current)",
            rf"(?:device|gpu|phone|hardware) (?:does not|doesn't) support {API}\b",
        ],
        Kind.PROBE,
        Outcome.UNSUPPORTED,
    ),
    Rule(
        "apache/tvm#7865",
        LOAD,
        advice.DRIVER,
        [
            rf"\bno {_USABLE}{{0,2}}{API}(?:[ -](?:capable|compatible|enabled|gpu|physical)){{0,2}}"
            r" (?:device|platform|adapter|driver|icd|runtime)",
            rf"\bno {_USABLE}{{0,2}}(?:{API}-\w{{4,12}} )?(?:gpu(?:/tpu)?|(?:graphics )?adapter"
            r"|platform|physical device|icd)s?"
            r" (?:\w{1,9} ){0,2}(?:found|available|detected)",
            rf"\bno {_USABLE}{{1,2}}(?:gpu|adapter|device|backend)",
            rf"(?:{CANNOT}|could) (?:find|get|detect|obtain|request|enumerate) "
            rf"(?:an? |any |the )?{_USABLE}?"
            rf"(?:appropriate )?(?:{API} (?:device|platform|adapter|driver|display)|adapter"
            r"|gpu(?! (?!dev|adap|with|for|that|on)[a-z])\b)",
            rf"{API} (?:(?:platform|device|driver|runtime|supp?ort|backend)s? )?(?:is |are |was )?"
            r"(?:not (?:available|found|supported|enabled|present)|unavailable)",
            r"number of platforms:? {1,60}0\b",
            r"found no drivers",
            r"found 0 (?:vulkan|opencl|gpu)",
            r"plat?form ids not available",
            r"failed to detect any valid gpus",
        ],
        Kind.PROBE,
    ),
    Rule(
        "ARM-software/armnn#215",
        LOAD,
        advice.DRIVER,
        [
            rf"{CANNOT} (?:init(?:iali[sz](?:e|ing))?|set ?up|start) (?:the |an? )?{API}"
            r"(?! ?delegate)",
            rf"{CANNOT} creat(?:e|ing) (?:the |an? )?{API} (?:logical )?"
            r"(?:context|instance|device|environment|runtime|(?:command )?queue|backend)",
            rf"{CANNOT} creat(?:e|ing) (?:an? )?(?:compute context|logical device|command queue)",
            rf"{API} (?:(?:runtime|context|device|instance|backend) )?"
            r"(?:init(?:iali[sz](?:ation|e))?|creation)(?:\(\))? (?:has )?(?:fail|error)",
            r"(?:command ?queue|context) creat(?:e|ion) failed",
            r"could not initiali[sz]e any device",
            r"requestdeviceerror",
            r"invalid gpu device",
        ],
        Kind.PROBE,
    ),
    Rule(
        "ggml-org/whisper.cpp#3035",
        LOAD,
        advice.FEATURE,
        [
            r"does not support (?:16|8)-bit storage",
            r"not support(?:ed)? opencl version",
            r"(?:vulkan|opencl|opengl es) \d\.\d{1,2} (?:or \w{1,7} )?(?:is )?required",
            rf"requires {API} (?:extension|feature)",
            r"required (?:\w{1,9} ){0,2}(?:extension|feature)s?\b.{0,80}"
            r"(?:not (?:supported|available|present|found)|missing)",
            r"unsupported features were requested",
            r"limit '\w{1,60}' value \d{1,20} is better than allowed",
            r"cannot initialize runtime because of requested(?! max\w{0,9}buffer(?:binding)?size)",
            r"(?:device|gpu|adapter) (?:does not|doesn't) support (?:shader|storage|fp\d|image)",
        ],
        outcome=Outcome.UNSUPPORTED,
    ),
)
