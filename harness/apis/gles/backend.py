"""OpenGL ES, as the rest of the harness sees it."""

from pathlib import Path

from harness.apis.gles import codes, conformance, describe, features, memory
from harness.apis.gles.decoder import GlesDecoder, replay_allocation
from harness.apis.gles.program import GlesProgram
from harness.apis.gles.recorded import declared
from harness.apis.gles.replayer import GlesReplayer
from harness.apis.interface import Backend
from harness.devices.driver import Driver
from harness.devices.link import Link
from harness.devices.machine import ApiAbsent, DriverChoice
from harness.devices.software import apt_advice
from harness.gpu.context import Context
from harness.gpu.kernel import Build, Program
from harness.gpu.source import Language
from harness.runner.protocol import Record

EGL_VENDORS = Path("/usr/share/glvnd/egl_vendor.d")


class Gles(Backend):
    title = "OpenGL ES"

    error_names = codes.NAMES
    device_lost = frozenset({codes.CONTEXT_LOST, codes.EGL_CONTEXT_LOST})
    out_of_memory = frozenset({codes.OUT_OF_MEMORY})

    loader = describe.LOADER
    load_fields = describe.LOAD_FIELDS
    identity_keys = ("GL_RENDERER", "", "")
    strings = staticmethod(describe.strings)
    unusable = staticmethod(describe.unusable)

    extension_pattern = r"E?GL_[A-Z]+_\w+"
    feature_names = staticmethod(features.known)

    languages = (Language.ESSL,)
    case_suffixes = (".essl",)
    kernel_suffixes = (".essl", ".glsl", ".h")
    constants_are_macros = True

    buffer_fields = staticmethod(memory.buffer_fields)

    image_format = staticmethod(memory.image_format)
    image_fields = staticmethod(memory.image_fields)
    sampler_fields = staticmethod(memory.sampler_fields)

    kernels = conformance.KERNELS
    trial = conformance.GlesTrial

    decoder = GlesDecoder
    declared = staticmethod(declared)
    replayer = staticmethod(GlesReplayer)
    replay_allocation = staticmethod(replay_allocation)

    def describe(self, link: Link, loaded: Record, index: int, timeout: float) -> Driver:
        raw = describe.strings(loaded["devices"][index], link.pointer_size)
        return describe.describe(raw, index)

    def software_driver(self, name: str, version: str | None) -> DriverChoice | None:
        """The system's llvmpipe, since conda-forge builds Mesa without OpenGL ES."""
        if name not in ("default", "system"):
            return None
        for manifest in sorted(EGL_VENDORS.glob("*mesa*.json")):
            env = {"__EGL_VENDOR_LIBRARY_FILENAMES": str(manifest), "LIBGL_ALWAYS_SOFTWARE": "1"}
            return DriverChoice(env, "^llvmpipe ")
        advice = apt_advice("libegl1 libegl-mesa0 libgl1-mesa-dri")
        raise ApiAbsent(f"this system has no llvmpipe for OpenGL ES. {advice}")

    def program(self, context: Context, build: Build) -> Program:
        return GlesProgram(context, build)


BACKEND = Gles()
