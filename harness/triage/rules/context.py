"""What is no failure, but tells how far a program got."""

from harness.triage.rule import ALLOCATION, COMPILE, EXECUTION, LOAD, Kind, Rule

RULES = (
    Rule(
        "tensorflow/tensorflow#43541",
        None,
        "",
        [
            r"initialized open[cg]l-based api",
            r"created [1-9]\d{0,3} gpu delegate kernels",
            r"falling back to opengl",
            r"selected adapter",
            r"using (?:webgpu|vulkan|opencl|opengl) instead",
            r"adapterinfo \{",
            r"successfully initialized egl",
            r"loaded opencl library",
            r"(?:load|open)\w{0,3} \S{0,60}opencl\S{0,12} (?:library )?(?:success|succeeded|ok\b)",
        ],
        Kind.WORKING,
    ),
    Rule(
        "ggml-org/llama.cpp#13248",
        None,
        "",
        [
            r"found [1-9]\d? (?:vulkan|opencl|gpu|cuda|rocm|sycl) device",
            r"ggml_opencl: (?:selecting )?device: '",
            r"using device (?:vulkan|gpuopencl|opencl)",
            r"(?:vulkan\d|opencl) (?:model |kv |compute )?buffer size",
        ],
        Kind.WORKING,
    ),
    Rule(
        "Tencent/ncnn#4542",
        None,
        "",
        [
            r"\] {1,2}queuec=\d",
            r"opencl_valid:1",
            r"libtvm4j loads successfully",
            r"devicename {1,40}= \w",
            r"number of platforms {1,60}[1-9]",
            r"found device: (?:vulkan|opencl)",
        ],
        Kind.WORKING,
    ),
    Rule(
        "hashcat/hashcat#3191",
        None,
        "",
        [
            r"(?:device|name|adapter)(?: #?\d{1,2})?[ .]{0,40}[:= ] {0,9}['\"]?"
            r"(?:qualcomm |arm |nvidia |amd )?(?:adreno|mali-|immortalis|powervr|xclipse|vivante"
            r"|v3d |geforce|radeon|gfx\d|intel\(r\) (?!core|xeon)|apple m\d)",
            r"found opencl (?:runtime )?library",
        ],
        Kind.LISTED,
    ),
    Rule(
        "XiaoMi/mace#245",
        COMPILE,
        "",
        [
            r"(?:compiling|building|loading) (?:\w{1,9} ){0,2}(?:shader|kernel|pipeline|program)",
            r"ggml_vk_(?:create_pipeline|load_shaders)",
            r"(?:clbuildprogram|clcreateprogram\w{0,12}) started",
            r"node\(s\) with delegate \((?:tflitegpu|litert_)",
            r"initializing \w{1,9}-based api from graph",
            r"loading (?:the )?model to the device",
        ],
        Kind.PROGRESS,
    ),
    Rule(
        "ggml-org/llama.cpp#8437",
        ALLOCATION,
        "",
        [
            r"load_tensors: ",
            r"ggml_vk_create_buffer",
        ],
        Kind.PROGRESS,
    ),
    Rule(
        "ggml-org/llama.cpp#10406",
        EXECUTION,
        "",
        [
            r"warming up the model",
            r"generate: n_ctx",
            r"main: processing '",
            r"sampling using ",
            r"gpu delegate kernels",
            r"running benchmark for",
            r"processing prompt",
            r"batch_decode",
            r"running (?:inference|model)",
            r"inference timings",
            r"model executed successfully",
            r"exec @\w",
        ],
        Kind.PROGRESS,
    ),
    Rule(
        "Tencent/ncnn#5150",
        None,
        "",
        [
            r"(?:inference|forward|eval|avg|average) (?:time|latency) ?[:=] {0,9}\d",
            r"time cost ?: \d|\bavg ?= {0,9}\d|\d (?:tok(?:ens)?/s|fps)\b",
            r"\ball tests passed|\[ {2}passed {2}\] \d",
        ],
        Kind.FINISHED,
    ),
    Rule(
        "lightvector/KataGo#582",
        LOAD,
        "",
        [r"(?:creating|initiali[sz]ing) (?:context for )?(?:opencl|vulkan)"],
        Kind.PROGRESS,
    ),
)
