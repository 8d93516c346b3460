"""Building a piglit file's program and running its tests."""

import re
from functools import cache

from harness.apis.opencl.program import OpenclKernel
from harness.apis.opencl.signature import Parameter, Takes
from harness.formats.piglit.model import Argument, Memory, Null, ProgramTest, Sampling, Test, Value
from harness.formats.piglit.verify import mismatch, untouched, unwritten
from harness.gpu.arrays import Array
from harness.gpu.buffer import Buffer
from harness.gpu.device import Gpu
from harness.gpu.errors import CaseError, CompileError, Unsupported, Unverified
from harness.gpu.image import Image
from harness.gpu.kernel import Kernel
from harness.gpu.sampler import Sampler
from harness.yamlfile import quoted

# CL_BUILD_PROGRAM_FAILURE and CL_INVALID_BUILD_OPTIONS: running out of memory is no rejection.
_REJECTIONS = (-11, -43)


def execute(file: ProgramTest, gpu: Gpu) -> None:
    """Stops at the first test that fails. One that is beyond the device does not stop the rest."""
    with gpu.step(str(file.place)):
        _require(file, gpu)
        options = _options(file, gpu)
    if file.must_not_build:
        _expect_rejection(file, gpu, options)
        return
    program = gpu.program(file.place.path, options=options)
    kernel_named = cache(program.kernel)
    if file.kernel:
        with gpu.step(str(file.place)):
            kernel_named(file.kernel)
    left_out = []
    checked = False
    for test in file.tests:
        step = f"{test.place}: {quoted(test.name)}"
        with gpu.step(step):
            try:
                checked |= _run(test, kernel_named(test.kernel), gpu)
            except Unsupported as error:
                left_out.append(f"{step}: {error}")
    if left_out:
        passed = len(file.tests) - len(left_out)
        raise Unsupported(f"{left_out[0]} ({len(left_out)} not run, {passed} passed)")
    if file.tests and not checked:
        raise Unverified(f"{file.place}: its kernels ran, but wrote no arg_out that a test checks")


def _require(file: ProgramTest, gpu: Gpu) -> None:
    for fact, pattern in file.patterns.items():
        if not re.search(pattern, gpu.raw.get(fact, "")):
            raise Unsupported(f"it is only for a {fact} that matches {quoted(pattern)}")
    offered = gpu.raw.get("CL_PLATFORM_EXTENSIONS", "").split()
    missing = [name for name in file.platform_extensions if name not in offered]
    if missing:
        raise Unsupported(f"the platform lacks {', '.join(missing)}")
    gpu.require(*file.features)


def _options(file: ProgramTest, gpu: Gpu) -> str:
    """The file's, and the newest OpenCL C that it and the device share."""
    oldest, newest = file.versions
    names = "CL_DEVICE_OPENCL_C_VERSION", "CL_DEVICE_VERSION", "CL_PLATFORM_VERSION"
    stated = [re.search(r"(\d)\.(\d)", gpu.raw.get(name, "")) for name in names]
    version = min(int(match[1] + match[2]) if match else 10 for match in stated)
    if version < oldest:
        raise Unsupported(f"it needs OpenCL C {oldest / 10}, and the device has {version / 10}")
    version = min(version, newest or version)
    if version <= 10 or "-cl-std" in file.options:
        return file.options
    return f"{file.options} -cl-std=CL{version / 10}".strip()


def _expect_rejection(file: ProgramTest, gpu: Gpu, options: str) -> None:
    try:
        gpu.program(file.place.path, options=options)
    except CompileError as error:
        if error.code not in _REJECTIONS:
            raise
    else:
        raise AssertionError(f"{file.place}: the program was built, and has expect_build_fail")


def _run(test: Test, kernel: Kernel, gpu: Gpu) -> bool:
    """Returns whether it had an output that is not merely accepted as it was before the launch."""
    assert isinstance(kernel, OpenclKernel)
    given = sorted({*test.inputs, *test.outputs})
    if given != list(range(len(kernel.parameters))):
        raise CaseError(
            f"{test.kernel} takes {len(kernel.parameters)} arguments, numbered from 0,"
            f" and the test gives {', '.join(map(str, given)) or 'none'}"
        )
    arguments = []
    for index, parameter in enumerate(kernel.parameters):
        if index in test.inputs:
            arguments.append(_argument(test.inputs[index], parameter, gpu))
        else:
            output = test.outputs[index]
            arguments.append(_upload(output, unwritten(output), gpu))
    uneven = any(size % part for size, part in zip(test.grid, test.local or (), strict=False))
    if uneven and re.search(r"-cl-std=CL[23]", kernel.program.build.options):
        gpu.require("non_uniform_groups")
    kernel.run(*arguments, grid=test.grid, local=test.local, offset=test.offset)
    checked = False
    for index, output in test.outputs.items():
        memory = arguments[index]
        assert isinstance(memory, Buffer | Image)
        content = memory.read()
        wrong = mismatch(output, content)
        checked = checked or index in test.inputs or not untouched(output, content)
        name = f"arg_out {index} (line {output.place.line})"
        if wrong and not test.must_differ:
            raise AssertionError(f"{name}: {wrong}")
        if test.must_differ and not wrong:
            raise AssertionError(f"{name} matches, and the test has expect_test_fail")
    for argument in arguments:
        if isinstance(argument, Buffer | Image | Sampler):
            argument.free()
    return checked


def _argument(argument: Argument, parameter: Parameter, gpu: Gpu) -> object:
    match argument:
        case Value(data):
            return data.array().tobytes()
        case Null() if parameter.takes == Takes.BUFFER:
            return None
        case Null(nbytes, buffer=False):
            return gpu.local_memory(nbytes)
        case Null(nbytes):
            # A pointer's size with no value suits both kinds, where a macro hides which it is.
            wanted = nbytes if parameter.takes == Takes.LOCAL else 0
            return gpu.local_memory(max(wanted, gpu.pointer_size))
        case Sampling(normalized, address, filtering):
            return gpu.sampler(normalized=normalized, address=address, filter=filtering)
        case Memory():
            return _upload(argument, argument.data.array(), gpu)


def _upload(memory: Memory, content: Array, gpu: Gpu) -> Buffer | Image:
    texels = memory.texels
    if texels:
        return gpu.image(content.reshape(texels.height, texels.width, -1), format=texels.format)
    # As bytes, since a test may name any type for a buffer.
    return gpu.buffer(content.reshape(-1).view("u1"))
