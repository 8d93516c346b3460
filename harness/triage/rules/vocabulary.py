"""The words by which a message in an unknown wording is weighed.

They are matched after names are taken apart, so "create buffer" stands for clCreateBuffer,
create_buffer and Device::createBuffer alike. Each matches the start of a word.
"""

from harness.triage.rule import ALLOCATION, COMPILE, EXECUTION, LOAD

_MAKE = (
    r"(?:creat\w{1,3}|get(?:ting)?|make|new|request|find|open|init\w{0,10}|select"
    r"|acquire) (?:\w{1,9} )?"
)
_SIZE = r"(?:size|width|height|extent|dimension|range|shape)"
_NOT = r"(?:un|not |t )support\w{0,2}"

# 3: hardly said of any other stage. 2: mostly said of this one. 1: only leans to it.
STAGES = {
    LOAD: {
        3: rf"dl ?open|dl ?sym|load ?librar|shared (?:librar|object)|icd\b|{_MAKE}"
        r"(?:device|context|instance|adapter|platform|(?:command )?queue|display|runtime|env"
        r"|interpreter)"
        r"|(?:device|context|instance|runtime|driver|backend|queue|gpu|opencl|vulkan|egl) "
        r"(?:(?:is |was )?(?:not )?(?:init|creat|avail)|is nil|is null)|hw info|queue famil"
        r"|invalide? (?:\w{1,9} )?(?:device|platform)|class (?:def )?(?:not )?found"
        r"|no (?:\w{1,9} )?(?:device|gpu|platform|adapter|backend)"
        r"|\w{0,6}model (?:file|is invalid)|(?:load|reload|read|open) (?:the )?model"
        r"|init\w{0,10} (?:has )?fail"
        r"|kernel (?:module|driver)|elf\b|glibc|namespace|enumerate|api version|driver version",
        2: r"platform|adapter|librar|driver|symbol|linker|feature|instantiate"
        r"|(?:this|the|your) (?:device|gpu|hardware|browser|system)|permission|regist(?:ered|ry)"
        r"|(?:physical|mali|kernel) device|device (?:does|doesn)"
        r"|not (?:built|compiled|enabled)|unsupported device",
        1: r"egl\b|init|load|backend|context|instance(?! of)|device"
        r"|(?<!android )runtime(?! e[rx])"
        r"|engine|session|params|version|set ?up|open\b(?! [cg]l)"
        r"|(?:un)?available|accelerator|provider",
    },
    COMPILE: {
        3: r"(?:pre)?compil(?!ed)|shader(?! ?(?:float|int|f16|core))|spir ?v|spv|glsl|wgsl|hlsl"
        r"|tint\b|naga"
        r"|clspv|llvm(?! ?pipe)|clang|qgpu|nir\b|build (?:log|option|program|kernel)|program build"
        rf"|{_MAKE}(?:kernel|program|pipeline|execut(?:ion|able|e unit)|op\b|layer)"
        r"|(?:executable|kernel|program) creat|compiled model (?:was|is)|push constant"
        r"|graph (?:transform|optimi|partition)|specialization"
        r"|(?:compute|graphics) pipeline|pipeline (?:creat|layout)|kernel (?:source|file|name|buil)"
        r"|(?:shared|local) (?:memory(?! on)|storage)|work ?group (?:\w{1,9} )?"
        r"(?:storage|invocations|[xyz] )"
        r"|undeclared|syntax|address space|entry ?point|delegate kernel|registers\b|opcode"
        rf"|{_NOT} (?:\w{{1,9}} )?(?:op\b|ops\b|operat|layer|type|node|d ?type|data|axis|dim|mode\b"
        r"|broadcast|interp|shape|rank|batch|stride|pad)|clcc|translat|intrinsic"
        r"|(?:op|ops|operator|operation|layer|node) (?:\w{1,30} ){0,3}"
        r"(?:not(?! permitted)|unsupp|(?:is )?invalid)"
        r"|(?:apply|modify graph with) delegate|code ?gen|in configure|kernel (?:for|is null)"
        r"|generated kernel|descriptor set layout"
        r"|bind group layout",
        2: r"build|link(?:ing|ed)?\b|program\b|pipeline|operator|pars(?:e|ing)|lowering"
        r"|optimi[sz]er|prepar|binary|uniform|implementation for|resize (?:error|fail)|on resize",
        1: r"delegate\b|kernel|layout|op\b|operation\b|layer|graph\b|convert|source\b",
    },
    ALLOCATION: {
        3: r"(?:re|m|c|gr|v)?alloc(?!ated)|oom\b|vram|heap\b|cl mem|resource exhausted|enomem"
        rf"|{_MAKE}(?:buffer|image|texture|tensor|memory)|(?:buffer|image|texture) creat"
        rf"|(?:buffer|image|texture|binding|memory) (?:[123] ?d )?(?:binding )?{_SIZE}"
        r"|(?:out of|enough|insufficient|low on) (?:\w{1,9} )?(?:mem|space|ram|pool)|tex storage"
        r"|import (?:\w{1,9} )?mem|tex image|buffer (?:data|storage)"
        r"|memory (?:type|req|limit|budget|pool|not enough)|max buffer|descriptor pool|mem map"
        r"|unmapped area|larger (?:texture|buffer|image)",
        2: r"memory|mmap|dma ?buf|bytes\b|[mg]i? ?b\b|too (?:large|big)|arena",
        1: r"buffer|image|texture|tensor|mem\b|map\b|pool|reserve",
    },
    EXECUTION: {
        3: r"enqueu|nd ?range|dispatch|submi[ts]|fence|semaphore|invok(?!ing native)"
        r"|inference(?! (?:session|engine|calculator))|infer\b|launch"
        r"|(?:run|execute) (?:\w{1,9} )?(?:kernel|session|model|graph|net|module|[23] ?d)"
        r"|kernel (?:exec|run|arg)|set (?:kernel )?arg|(?:global|local) (?:work )?size|prefill"
        r"|thread group count|work ?group (?:count|size)|command (?:buffer|stream)|read ?back"
        r"|map async|synchroniz|watchdog|hang\b|hung\b|lockup|(?:page|gpu|job|js|bus) fault"
        r"|illegal (?:memory|address)|graph compute|nan\b|logits|tolerance|count too large"
        r"|(?:device|gpu) to (?:the )?host|host to (?:the )?(?:device|gpu)"
        r"|work items?\b|uniform work ?group|binding count|kernel call"
        r"|(?:un)?lock (?:\w{1,9} ){0,2}buffer"
        r"|(?:in|out)put (?:data|buffer) size|self test|(?:execution|forward|run) (?:has )?fail",
        2: r"execut(?:e|ion|ing)\b|dispatching|signal (?:is|in)|forward|run(?:ning)?\b|decod"
        r"|predict|wait"
        r"|finish|flush|job\b"
        r"|(?:read|write|copy|map|unmap) (?:\w{1,9} )?(?:buffer|data|image|tensor)|work ?group"
        r"|timed? ?out|ggml assert|generat(?:e|ion|ing)\b|warm ?up|bind group|upload|download",
        1: r"output|result|queue|event|compute\b|sync|input|eval",
    },
}

# What shows that a message is about computing on a GPU.
APIS = r"opencl|vulkan(?!info)|w?gpu|webgpu|shader|spir ?v|o?cl\b|build log|bind group|work ?group"

# What else makes a message ours: a graphics API, a driver or a framework.
SUBJECTS = (
    r"opencl|vulkan(?!info)|w?gpu|webg|opengl|gles|e?gl\b|vk\b|clvk|metal\b|sycl|mali|adreno|kgsl"
    r"|pvr|rgx"
    r"|power ?vr|panfrost|panthor|v3d|amdgpu|i915|vivante|mesa|dawn|tf ?lite|lite ?rt|ml drift"
    r"|media ?pipe|execu ?torch|ggml|llama|ncnn|mnn|tnn|mace|paddle|tvm|iree|onnx|snpe|arm ?nn"
    r"|arm compute|open ?vino|tengine|mind ?spore|meg ?engine|halide|taichi|mlir|vienna ?cl"
    r"|cl ?blast|array ?fire|kompute|delegate|tensor\b"
    r"|compiled model|nir\b"
)

# What programs try, and do without.
EXTRAS = (
    r"(?<!kv )cache|extension|(?:vk|gl) (?:ext|khr|oes)|(?:vk|validation|instance|implicit) layer"
    r"|layer (?:manifest|json|librar)"
    r"|loader message|npu|(?:lib)?nnapi|qnn|hexagon|dsp|cu ?dnn|libcu|cu init|tensor ?rt"
    r"|nvml|plugins"
    r"|propert(?:y|ies) |profil|tun(?:e|ing)|sampler|surface|swap ?chain|window\b|v ?sync|camera"
    r"|audio|font|codec|libva"
    r"|gralloc|hwui|renderer|avc\b|perf hint|optional|pinned"
    r"|function pointer|proc addr|lib(?:magt|perf|ged|qti)|regulator|devfreq"
    r"|power (?:control|model)|opp\b|irq\b|egl create sync|errno 110|telemetry|cmake|ld lld|gradle"
    r"|perf ?counter|adreno utils|buffer ?queue|frame events|speed bin|cuda|memory (?:slot|target)"
    r"|direct firmware|invalid file path|single writes|tcp|tls\b|socket|error domain"
    r"|get cl device|sharing|interop is|input event|virtgpu|host connection"
    r"|download file|http (?:err|stat|req)|egl get (?!display|error|platform)"
)

# What a program says when it carries on.
ASIDES = (
    r"skip|ignor|disabl|retry|trying|instead|harmless|succeed|pass(?:ed)?\b|deprecat|will use"
    r"|sys (?:class|devices)|mali debug|continuing"
    r"|(?<!cl )(?<!vk )success|looking for"
    r"|fall(?:ing)? ?back to (?!(?:the )?cpu)|using [\w ]{0,20}fallback"
    r"|(?:no|without|0|max|mean|relative|abs\w{0,5}|avg) (?:error|fail)"
    r"|(?:error|fail\w{0,4}) (?:code )?0\b"
)

# What people say when they are not quoting a program.
PROSE = r"(?:i|we|you|my|if|should|may|might|likely|please)\b(?<!^i)"
