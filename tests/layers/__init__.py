"""Layers between a program and the real drivers. Each function here returns environment variables.

Give them to an Entry's `env`, a workload or any subprocess, and join them with `|`. They serve
every API, both runners, and any program that goes through an OpenCL, Vulkan or EGL loader.

    fault_env(Fault("vkCreateComputePipelines", -3))       # every call returns -3
    fault_env(Fault(COMPILE, "hang", nth=2))               # the second compile, on either API
    fault_env(Fault(LAUNCH, "segfault", match="scale"))    # kernels whose code holds "scale"
    fault_env(Fault(WAIT, "lose", once=tmp_path / "hit"))  # once, however many processes run
    fault_env(Fault(READBACK, "corrupt"), Fault(LAUNCH, "skip"))
    fault_env(memory_cap=64 << 20, log=tmp_path / "calls", as_gpu=True, max_allocation=1 << 20)
    miscompile_env("FMul", "FAdd", only_fp16=True)         # Vulkan computes the wrong thing
    misread_env("a * b", "a + b")                          # and so do OpenCL and OpenGL ES
    strict_env() | validation_env()

The harness runs kernels of its own, so `match` is a surer aim than `nth`.
"""

from tests.layers.environment import (
    ALLOCATE,
    COMPILE,
    CORRUPTION,
    LAUNCH,
    READBACK,
    WAIT,
    Fault,
    extras_env,
    fault_env,
    miscompile_env,
    misread_env,
    older_vulkan_env,
    strict_env,
    validation_env,
    validation_errors,
)

__all__ = [
    "ALLOCATE",
    "COMPILE",
    "CORRUPTION",
    "LAUNCH",
    "READBACK",
    "WAIT",
    "Fault",
    "extras_env",
    "fault_env",
    "miscompile_env",
    "misread_env",
    "older_vulkan_env",
    "strict_env",
    "validation_env",
    "validation_errors",
]
