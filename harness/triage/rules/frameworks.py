"""What the other frameworks say in words of their own."""

from harness.results.cell import Outcome
from harness.triage import advice
from harness.triage.rule import (
    ALLOCATION,
    COMPILE,
    EXECUTION,
    LOAD,
    Kind,
    Rule,
)

RULES = (
    # llama.cpp, whisper.cpp and stable-diffusion.cpp
    Rule(
        "ggml-org/llama.cpp#23943",
        LOAD,
        advice.NO_BACKEND,
        [
            r"no usable gpu found",
            r"not compiled with gpu offload",
            r"ggml_vulkan: no devices found",
            r"whisper_backend_init_gpu: no gpu found",
        ],
        outcome=Outcome.FALLBACK,
    ),
    Rule(
        "ggml-org/llama.cpp#10693",
        LOAD,
        advice.FEATURE,
        [
            r"unsupported gpu(?:: | ')",
            r"drop unsupported device",
            r"ggml_opencl: device does not support",
        ],
        outcome=Outcome.UNSUPPORTED,
    ),
    Rule(
        "ggml-org/llama.cpp#8455",
        EXECUTION,
        advice.WRONG,
        [
            r"(?:nmse|err) = [\d.e+-]{1,24} > \d",
            r"nan at index \d",
            r"inf mismatch",
            r"sentinel mismatch",
        ],
        outcome=Outcome.WRONG,
    ),
    Rule(
        "ggml-org/llama.cpp#8455", EXECUTION, advice.WRONG, [r"backend \w{1,20}: fail"], Kind.VAGUE
    ),
    Rule(
        "ggml-org/whisper.cpp#3777",
        EXECUTION,
        advice.OPERATOR,
        [
            r"that cannot run the operation",
            r"could not run '\w{1,30}::",
            r"(?:missing op|op not supported|unsupported op)\b",
            r"failed to (?:decode|encode|compute graph)\b",
        ],
        Kind.VAGUE,
    ),
    Rule(
        "ggml-org/llama.cpp#6843",
        LOAD,
        advice.MODEL,
        [
            r"(?:failed|unable) to load (?:the )?model",
            r"error loading model",
            r"network graph not ready",
        ],
        Kind.ERROR,
    ),
    Rule(
        "google-ai-edge/gallery#882",
        None,
        advice.CRASH,
        [r"failed to (?:create|initialize) engine"],
        Kind.ERROR,
    ),
    # ExecuTorch
    Rule(
        "pytorch/executorch#13503",
        COMPILE,
        advice.OPERATOR,
        [
            r"could not find shaderinfo",
            r"could not find operator",
            r"we don't have an op for",
            r"missing operator:",
            r"shader \w{1,100} not compatible with device",
            r"exception raised from (?:add_\w{1,60}_node|check_\w{1,60}_args)",
        ],
    ),
    Rule(
        "pytorch/executorch#14054",
        COMPILE,
        advice.OPERATOR,
        [
            r"exception raised from (?!resize|virtual_resize|.{0,300}\bvk[a-z]{5,40}\()\w{1,60} at "
            r".{0,200}vulkan/runtime/(?:graph|api/containers)",
            r"init failed for backend vulkan",
        ],
        Kind.VAGUE,
    ),
    Rule(
        "pytorch/executorch#3696",
        LOAD,
        advice.NO_BACKEND,
        [r"backend \w{1,40} is not (?:registered|available)"],
    ),
    # MNN
    Rule(
        "alibaba/MNN#2229",
        LOAD,
        advice.NO_BACKEND,
        [
            r"can't find type=(?:3|6|7) backend",
            r"create backend failed",
        ],
        outcome=Outcome.FALLBACK,
    ),
    Rule(
        "alibaba/MNN#531",
        COMPILE,
        advice.OPERATOR,
        [r"don't support type \[?\w{1,40}\]?(?:,| memobject| for int8)", r"turn back to cpu"],
        Kind.PARTIAL,
        Outcome.FALLBACK,
    ),
    Rule(
        "alibaba/MNN#4236",
        LOAD,
        advice.DRIVER,
        [
            r"error code : -\d{1,4}, info:(?:getplatform|getdevice|context|commandqueue)",
        ],
    ),
    Rule(
        "alibaba/MNN#2502",
        EXECUTION,
        advice.EXECUTION,
        [
            r"error code : -(?:5|36|58), info:(?!getkernel|build)",
        ],
    ),
    Rule(
        "alibaba/MNN#1567",
        ALLOCATION,
        advice.TOO_LARGE,
        [r"beyond cl_image creat"],
        outcome=Outcome.FALLBACK,
    ),
    Rule(
        "alibaba/MNN#2561",
        ALLOCATION,
        advice.MEMORY,
        [r"map error \w{1,20} == nullptr", r"acquire buffer size = -\d"],
    ),
    # OpenVINO
    Rule(
        "openvinotoolkit/openvino.genai#920",
        LOAD,
        advice.DRIVER,
        [
            r"context was not initialized for",
            r"device with \"gpu[\w.]{0,4}\" name is not registered",
            r"failed to create plugin",
            r"no supported devices found",
        ],
    ),
    Rule(
        "openvinotoolkit/openvino#26324",
        COMPILE,
        advice.OPERATOR,
        [
            r"programbuilder build failed",
            r"failed to select implementation",
            r"(?:no layout format available|cannot find a kernel)",
            r"operation: .{1,200} is not supported",
        ],
        Kind.VAGUE,
    ),
    # TVM and MLC, Paddle Lite, Arm NN, ONNX Runtime, OpenCV
    Rule(
        "apache/tvm#604",
        LOAD,
        advice.NO_BACKEND,
        [
            r"device api \w{1,12} is not enabled",
            r"cannot find vm_load_executable",
            r"cannot find system lib",
            r"a loader of that name is not registered",
        ],
    ),
    Rule("PaddlePaddle/Paddle-Lite#10253", LOAD, advice.DRIVER, [r"opencl_valid:0"], Kind.PROBE),
    Rule(
        "ARM-software/armnn#721",
        LOAD,
        advice.NO_BACKEND,
        [
            r"requested unknown backend gpuacc",
            r"backend ids are invalid",
            r"none of the preferred backends .{0,60}are supported",
        ],
    ),
    Rule(
        "ARM-software/armnn#627",
        COMPILE,
        advice.OPERATOR,
        [
            r"failed to assign a backend to each layer",
            r"is not supported on (?:requested|any preferred) backend",
        ],
        Kind.VAGUE,
    ),
    Rule(
        "microsoft/onnxruntime#26994",
        LOAD,
        advice.NO_BACKEND,
        [
            r"is not in available provider names",
            r"failed to create \w{1,20}executionprovider",
            r"removing requested execution provider",
        ],
        outcome=Outcome.FALLBACK,
    ),
    Rule(
        "microsoft/onnxruntime#32627",
        EXECUTION,
        advice.EXECUTION,
        [
            r"status code returned while running",
            r"failed to call ortrun",
            r"kernel \".{1,200}\" failed",
        ],
        Kind.VAGUE,
    ),
    Rule(
        "opencv/opencv#11786",
        LOAD,
        advice.NO_BACKEND,
        [
            r"opencl target is not supported with current opencl device",
        ],
        outcome=Outcome.FALLBACK,
    ),
)
