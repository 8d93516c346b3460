"""OpenCL, as the rest of the harness sees it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from harness.apis.interface import Backend
from harness.apis.opencl import codes, conformance, describe, features, memory, replay, software
from harness.apis.opencl.decoder import OpenclDecoder
from harness.apis.opencl.program import OpenclProgram
from harness.apis.opencl.recorded import declared
from harness.apis.opencl.replayer import OpenclReplayer
from harness.apis.opencl.signature import Signatures
from harness.devices.driver import Driver
from harness.devices.link import Link
from harness.gpu.backing import BLOCK_WORDS, LANES, Window
from harness.gpu.context import Context, Launch
from harness.gpu.kernel import Build, Kernel, Program
from harness.gpu.source import SPIRV_MAGIC, Language
from harness.gpu.spirv import tools
from harness.gpu.spirv.module import Module
from harness.runner.protocol import Record

_CL_GPU = 4
_KERNEL_CAPABILITY = 6


class Opencl(Backend):
    title = "OpenCL"

    error_names = codes.NAMES
    device_lost = frozenset({-1121})
    out_of_memory = frozenset({-4, -6})

    loader = describe.LOADER
    load_fields = describe.LOAD_FIELDS
    identity_keys = ("CL_DEVICE_NAME", "CL_DEVICE_TYPE", "CL_DRIVER_VERSION")
    strings = staticmethod(describe.strings)
    unusable = staticmethod(describe.unusable)

    software_driver = staticmethod(software.software_driver)
    host_env = staticmethod(software.host_env)
    check_host = staticmethod(software.check_host)

    extension_pattern = r"(cl(es)?_[A-Za-z]+|__opencl_c)_\w+"
    feature_names = staticmethod(features.known)

    languages = (Language.OPENCL_C, Language.ASSEMBLY, Language.SPIRV)
    case_suffixes = (".cl",)
    kernel_suffixes = (".cl", ".h")
    constants_are_macros = True
    has_local_arguments = True

    has_properties = True
    has_sub_buffers = True
    buffer_fields = staticmethod(memory.buffer_fields)
    large_buffer_switch = staticmethod(memory.large_buffer_switch)

    rows_are_layers = True
    image_format = staticmethod(memory.image_format)
    image_fields = staticmethod(memory.image_fields)
    image_over = staticmethod(memory.image_over)
    sampler_fields = staticmethod(memory.sampler_fields)

    kernels = conformance.KERNELS
    trial = conformance.OpenclTrial

    decoder = OpenclDecoder
    spirv_complaint = staticmethod(tools.check_opencl)
    declared = staticmethod(declared)
    replayer = staticmethod(OpenclReplayer)
    replay_allocation = staticmethod(replay.replay_allocation)
    replay = staticmethod(replay.replay)

    def is_accelerator(self, raw: Mapping[str, Any]) -> bool:
        return not raw.get("CL_DEVICE_TYPE", _CL_GPU) & _CL_GPU

    def describe(self, link: Link, loaded: Record, index: int, timeout: float) -> Driver:
        raw = describe.strings(loaded["devices"][index], link.pointer_size)
        return describe.describe(raw, index, link.pointer_size)

    def program(self, context: Context, build: Build) -> Program:
        return OpenclProgram(context, build)

    def pattern_options(self, context: Context, huge: bool) -> str:
        if huge and "cl_intel_subgroups" in context.features:
            return "-cl-intel-greater-than-4GB-buffer-required"
        return ""

    def pattern_launch(self, kernel: Kernel, window: Window, rest: Sequence[object]) -> Launch:
        """The kernel gets the whole buffer, and finds the window by its first block."""
        status, *scalars = rest
        first = np.uint32(window.start // 4 // BLOCK_WORDS)
        local = min(LANES, 1 << kernel.max_workgroup.bit_length() - 1)
        return kernel.launch(window.buffer, status, first, *scalars, grid=window.grid, local=local)

    def shader_suffix(self, code: bytes) -> str:
        return ".spv" if code.startswith(SPIRV_MAGIC) else ".cl"

    def kernels_in(self, code: bytes) -> tuple[str, ...]:
        if code.startswith(SPIRV_MAGIC):
            return ()
        return tuple(Signatures(code.decode(errors="replace"), ()).kernels)

    def claims_file(self, path: Path, code: bytes) -> bool:
        if path.suffix.lower() == ".spv":
            return _KERNEL_CAPABILITY in Module(code).capabilities
        return super().claims_file(path, code)


BACKEND = Opencl()
