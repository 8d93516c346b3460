"""The test driver, and the runner under sanitizers.

The driver is one library for every API. It reports itself as a CPU, so an inventory entry needs
`allow_software: true`. It computes CANARY and SCALE and refuses to build anything else. These words
anywhere in an OpenCL source change what it does:

    TEST_DRIVER_SLEEP_MS=20         each launch sleeps (also read from the environment)
    TEST_DRIVER_HANG_IN_COMPILE     and _IN_LAUNCH; with TEST_DRIVER_DAEMON it forks one first
    TEST_DRIVER_ABORT_IN_COMPILE    and _IN_LAUNCH
    TEST_DRIVER_FAIL_IN_LAUNCH      the launch is accepted, and its event ends with an error

With TEST_DRIVER_WEDGED_BY=PATH in the environment, an OpenCL launch hangs if that file has content.
"""

import subprocess
from pathlib import Path

from filelock import FileLock

from harness.runner.build import INCLUDE, NATIVE, Product, build, build_runner, host_abi
from tests.parts import program

CANARY = "kernel void canary(global uint *x) { x[get_global_id(0)] += 1; }"
SCALE = """kernel void scale(global const float *src, global float *dst, float factor) {
    dst[get_global_id(0)] = src[get_global_id(0)] * factor;
}"""
STRICT_SANITIZERS = {"ASAN_OPTIONS": "allocator_may_return_null=1:exitcode=99"}


def driver_for(abi, variant=None):
    """A variant is PIXEL (OpenCL only through Pixel's loader) or NO_DEVICE (no OpenCL platform)."""
    flags = (f"-D{variant}",) if variant else ()
    folder = Path(__file__).parent / "driver"
    return build(Product("libtestdriver.so", folder, shared=True, flags=flags), abi)


def driver_env(path):
    """What makes a native runner load the library at this path, on its own device."""
    return {f"HARNESS_{api}_LIBRARY": str(path) for api in ("OPENCL", "VULKAN", "GLES")}


def sanitized_runner():
    """This machine's runner under ASan and UBSan, kept beside the plain one of the same sources."""
    path = build_runner(host_abi()).with_name("sanitized-runner")
    with FileLock(f"{path}.lock"):
        if not path.exists():
            partial = path.with_suffix(".partial")
            flags = ["-std=c11", "-g", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE"]
            flags += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
            flags += [f'-DHARNESS_ABI="{host_abi()}"', "-I", INCLUDE, "-o", partial]
            sources = sorted(NATIVE.glob("*.c"))
            subprocess.run([program("gcc"), *flags, *sources, "-ldl", "-pthread"], check=True)
            partial.replace(path)
    return path
