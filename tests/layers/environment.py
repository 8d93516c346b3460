"""The settings of each layer, as environment variables."""

import re
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from tests.layers.build import SOURCES, loader_env
from tests.parts import need

COMPILE = "clBuildProgram vkCreateComputePipelines glLinkProgram"
ALLOCATE = "clCreateBuffer clCreateImage vkAllocateMemory glBufferData glTexStorage2D"
LAUNCH = "clEnqueueNDRangeKernel vkCmdDispatch glDispatchCompute"
WAIT = "clFinish clWaitForEvents vkWaitForFences vkQueueWaitIdle glFinish"
READBACK = "readback"
"""Not a function: any copy or mapping that takes data back to the host after a launch."""
CORRUPTION = bytes.fromhex("efbead5e")

_CORE = {
    "Store": 62, "ImageWrite": 99, "FNegate": 127, "IAdd": 128, "FAdd": 129, "ISub": 130,
    "FSub": 131, "IMul": 132, "FMul": 133, "FDiv": 136, "Dot": 148, "ControlBarrier": 224,
}  # fmt: skip
_GLSL = {
    "FAbs": 4, "Floor": 8, "Ceil": 9, "Sin": 13, "Cos": 14, "Tanh": 21, "Pow": 26, "Exp": 27,
    "Log": 28, "Exp2": 29, "Log2": 30, "Sqrt": 31, "InverseSqrt": 32, "FMin": 37, "FMax": 40,
    "FClamp": 43, "FMix": 46, "Fma": 50, "NMin": 79, "NMax": 80,
}  # fmt: skip
INSTRUCTIONS = _CORE | {name: 0x10000 + number for name, number in _GLSL.items()}
"""SPIR-V's opcodes and those of GLSL.std.450, as miscompile.c takes them."""

_ACTIONS = ("hang", "abort", "segfault", "kill", "lose", "skip", "corrupt", "delay")
_MAX_FAULTS = 32
_TRAITS = {"new-loader", "few-objects", "uneven", "no-3d", "no-compiler", "opencl-1.1"}


@dataclass(frozen=True)
class Fault:
    """What happens in `call`, which is a function's name or several joined by spaces.

    `action` is an error code to return, or one of:
      "hang", "abort", "segfault", "kill"
      "lose"     this call and all later submissions and waits fail: -4 on Vulkan, -5 on OpenCL,
                 GL_CONTEXT_LOST on OpenGL ES
      "skip"     reports success and does nothing; a skipped pipeline is null
      "corrupt"  of READBACK: the data starts with CORRUPTION
      "delay"    sleeps for `seconds`, then makes the call
    An error code for "clGetEventInfo" becomes the command's status. On OpenGL ES it is what
    glGetError gives next, except that GL_LINK_STATUS only leaves the program unbuilt.
    """

    call: str
    action: int | str
    _: KW_ONLY
    nth: int = 0
    """Only the nth of a process's calls that match, from 1. 0 is every one."""
    match: str | bytes = b""
    """Only for a kernel whose source, build options or SPIR-V hold this.

    A call that names no kernel, such as a wait, counts as that of the kernel launched last.
    """
    once: Path | None = None
    """Only if this file does not exist. The fault creates it."""
    say: str = ""
    """Printed to standard output first, with no newline, as drivers do."""
    seconds: float = 0

    def encoded(self):
        hooks = "".join(path.read_text() for path in SOURCES.glob("fault_*.c"))
        for name in self.call.split():
            if name != READBACK and f"X({name}," not in hooks:
                raise ValueError(f"the fault layer does not hook {name}; add it to CALLS")
        if isinstance(self.action, int):
            action, number = "error", self.action
        elif self.action in _ACTIONS:
            action, number = self.action, round(self.seconds * 1e6)
        else:
            raise ValueError(f"{self.action!r} is neither an error code nor one of {_ACTIONS}")
        if (action == "corrupt") != (self.call == READBACK):
            raise ValueError('READBACK and "corrupt" go together')
        texts = (f" {self.call} ", self.match, str(self.once or ""), self.say)
        data = [text if isinstance(text, bytes) else text.encode() for text in texts]
        return ",".join([action, str(number), str(self.nth), *(item.hex() for item in data)])


def fault_env(*faults, memory_cap=0, max_allocation=0, as_gpu=False, log=None):
    """
    memory_cap      allocations fail once this many bytes would be alive
    max_allocation  the largest allocation that the device reports; it is not enforced
    as_gpu          the device says that it is a GPU
    log             a file that gets a line per call: its name and, for a build, the options
    """
    if len(faults) > _MAX_FAULTS:
        raise ValueError(f"at most {_MAX_FAULTS} faults")
    return loader_env() | {
        "FAULT_LAYER": "1",
        "FAULT_RULES": ";".join(fault.encoded() for fault in faults),
        "FAULT_MEMORY_CAP": str(memory_cap),
        "FAULT_MAX_ALLOCATION": str(max_allocation),
        "FAULT_AS_GPU": str(int(as_gpu)),
        "FAULT_LOG": str(log or ""),
    }


def miscompile_env(old, new=None, *, nth=0, beside=None, only_fp16=False):
    """A Vulkan driver that compiles the instruction `old` as `new`, or drops it.

    Both are named in INSTRUCTIONS, and must take the same operands. To add faults, join it as
    `miscompile_env(...) | fault_env(...)`.

    nth        only the nth of them in each shader, from 1, or from the end if negative
    beside     only in shaders that also hold this instruction
    only_fp16  only in shaders that have a 16-bit float type
    """
    numbers = [INSTRUCTIONS[name] if name else 0 for name in (old, new, beside)]
    setting = " ".join(map(str, [*numbers, int(only_fp16), nth]))
    return fault_env() | {"FAULT_MISCOMPILE": setting}


def misread_env(old, new, *, beside=""):
    """An OpenCL or OpenGL ES compiler that reads the first `old` in a source as `new`.

    beside  only in sources that also hold this text
    """
    texts = {"FAULT_MISREAD": old, "FAULT_MISREAD_AS": new, "FAULT_MISREAD_BESIDE": beside}
    return fault_env() | texts


def strict_env(*traits):
    """A poor phone's limits, enforced. See strict_opencl.c, strict_vulkan.c and fault_gles.c.

    Where the API has an error for a violation, the call returns it. Otherwise the process prints
    "strict layer: ..." and aborts. Memory that is not flushed or invalidated holds stale bytes.

    Traits:
      "new-loader"   the Vulkan loader is 1.3, over the same 1.0 driver
      "few-objects"  8 Vulkan allocations and 4 samplers, so that a test reaches the limit quickly
      "uneven"       Vulkan limits that usually agree differ: alignments, 1D and 2D, descriptors
      "no-3d", "no-compiler", "opencl-1.1"   what an embedded OpenCL may be
    """
    if unknown := set(traits) - _TRAITS:
        raise ValueError(f"the strict layer has no trait {unknown}")
    settings = {"STRICT_LAYER": "1", "STRICT_TRAITS": " ".join(traits)}
    return loader_env() | settings | {"MESA_GLES_VERSION_OVERRIDE": "3.1"}


def older_vulkan_env(minor):
    """Vulkan 1.`minor` with all the driver's extensions, as on most phones. Nothing is enforced."""
    return strict_env() | {"STRICT_ONLY_VERSION": str(minor)}


def extras_env(ignoring_offsets=False):
    """OpenCL gains imitations of fp16 and of 2D images over buffers. See extras_opencl.c."""
    return loader_env() | {"EXTRAS_LAYER": "ignoring offsets" if ignoring_offsets else "1"}


def validation_env():
    """The Khronos validation layer with synchronisation checks. See `validation_errors`."""
    manifest = Path("/usr/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json")
    need(manifest.exists(), "vulkan-validationlayers")
    return {
        "VK_LAYER_PATH": str(manifest.parent),
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
        # Newer layers leave shaders out of those checks unless asked.
        "VK_KHRONOS_VALIDATION_SYNCVAL_SHADER_ACCESSES_HEURISTIC": "true",
        # Its cache of validated shaders would be written to the home folder.
        "VK_LAYER_DISABLES": "VK_VALIDATION_FEATURE_DISABLE_SHADER_VALIDATION_CACHE_EXT",
    }


def validation_errors(log):
    """The lines of a runner's log in which the validation layer reports an error.

    A layer that is older than the driver does not know all the structures that the driver can be
    asked to fill in. Those complaints are left out.
    """
    too_new = re.compile(r"vkGetPhysicalDevice\w+2(KHR)?\b.* unknown VkStructureType")
    # Newer layers put the message on a line of its own.
    joined = re.sub(r"(MessageID = \w+)\n", r"\1 | ", log)
    lines = (line for line in joined.splitlines() if "Validation Error" in line)
    return [line for line in lines if not too_new.search(line)]
