"""The stage that a line of a backtrace points to. Text is in lower case throughout."""

import re

from harness.results.cell import Stage
from harness.triage.calls import stage_of_call
from harness.triage.text import indent_of, lowered

PYTHON = re.compile(r"file \".{1,300}\", line \d{1,6}, in ")
"""Python lists the innermost call last, and everything else lists it first."""
FRAME = re.compile(
    r"#\d{1,3} {1,3}(?:pc |0x)|(?:^|\s)at [\w$.<>]{3,200}\(|file \".{1,300}\", line \d"
    r"|\.so[\d.]{0,9} ?(?:\(|\)$)|(?:^|\s)\d{1,3}: {1,9}(?:0x[0-9a-f]{6}|\w{1,40}::)"
    r"|0x[0-9a-f]{8,16} in |(?:at|by) 0x[0-9a-f]{4,16}: "
)
PLUMBING = re.compile(
    r"\bat (?:androidx?|com\.android|javax?|kotlinx?|dalvik)\.|\.invoke\(|/libart\.so|\.oat\b"
)
"""The frames of Android and Java, which launch, dispatch and invoke whatever the app does."""
BINDING = re.compile(r"bind_?pipeline|set_?pipeline|useprogram")
"""Calls that only take what was built. A null pointer in one is a build that failed unchecked."""
_ARGUMENTS = re.compile(r"(::\w{1,60})(?:<|\((?=[\w :]{1,80}(?:::|[,*&<]))).{0,3000}")
# The drivers' compilers, and frameworks' functions. The first row that fits counts.
_PLACES = {
    Stage.COMPILE: re.compile(
        r"libllvm|libufwriter|libusc\b|libglslcompiler|libigc|libclang|gpucomp|libspirv|glslang"
        r"|spvcompiler|qgpu|llvm::|aco::|qglc|\bnir_|spirv_to|cmpbe_|shadercompile|clspv"
        r"|compile_?(?:shader|kernel|program|model|source)|load_cl_kernels"
        r"|(?:build|link)_?(?:program|kernel)|create_?(?:compute_?)?pipeline|pipeline_create"
        r"|load_shaders|applydelegate|modifygraphwithdelegate|delegateprepare|delegatekernel"
        r"(?:::prepare|::initialize)|initfrom(?:graph|gpumodel)|newinferencebuilder"
        r"|litert_compiled_model\.|::onresize|computepipeline\W{1,9}(?:new|computepipeline)"
        r"|(?:create|resize)_?session|compiledmodel\W{1,2}(?:native)?create|prepareforrun"
        r"|(?:creator|backend)::oncreate|::configure\b|session::resize"
    ),
    Stage.ALLOCATION: re.compile(
        r"alloc_?(?:buffer|tensor|ctx|dataspace|memory)|allocate_?(?:tensor|buffer|memory)"
        r"|create_?buffer|fastmalloc|onacquirebuffer"
    ),
    Stage.EXECUTION: re.compile(
        r"cmdbuf|_submit|launch_kernel|enqueue_?(?:nd|kernel)|record_pipeline|forward_layer"
        r"|graph_compute|compute_forward|llama_decode|whisper_(?:full|encode|decode)|::invoke\b"
        r"|run_?session|onexecute|extractor::extract|submit_and_wait|runformultiple|\.forward\("
        r"|interpreter\w{0,12}\.run\b|::(?:execute|dispatch)\b|in _?(?:prefill|generate|infer)\b"
        r"|(?:session|predictor|compiledmodel|inferencerunner\w{0,4})(?:::|\.)run\b"
        r"|\.(?:prefill|decode)\(chat|update(?:write)?descriptor"
    ),
    Stage.LOAD: re.compile(
        r"dlopen|loadlibrary|create_gpu_instance|instance_init|vk_get_device|cl2?_init|hasfeature"
        r"|backend_(?:init|load)|dyn_init|loader\.load\(|\._?reload\(|createmodel|loadopencl"
        r"|createenvironment"
        r"|(?:gpuresources|glcontext)::create|c?lruntime::(?:init|openclruntime)"
    ),
}


def is_quoted_source(previous: str, line: str) -> bool:
    """Whether the line is the source that a Python traceback shows under a frame."""
    if 'File "' not in previous or not PYTHON.search(lowered(previous)):
        return False
    return indent_of(line) > indent_of(previous)


def stage_of_frame(text: str) -> Stage | None:
    """None also for a line that is no frame."""
    return stage_of_place(without_arguments(text)) if FRAME.search(text) else None


def stage_of_place(text: str) -> Stage | None:
    """By a call, function or library that the text names."""
    places = (stage for stage, names in _PLACES.items() if names.search(text))
    return stage_of_call(text) or next(places, None)


def without_arguments(frame: str) -> str:
    """The types in a C++ signature, such as std::allocator, say nothing of what it does."""
    return _ARGUMENTS.sub(r"\1", frame)
