"""An open OpenCL device. pyopencl releases an object when the last reference to it goes."""

import gc
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyopencl as cl

from harness.runner.protocol import Record
from harness.runner.python.channel import channel
from harness.runner.python.opencl.calls import calling
from harness.runner.python.request import Failed, NeedsNative, Refused, Request
from harness.runner.python.session import Buffer, Data, Image, Object, Program, Sampler, Session

_LAUNCH = "clEnqueueNDRangeKernel"
_MAX_LOG = 1 << 20


@dataclass
class Kernel(Object):
    arguments_set: int = 0


@dataclass(frozen=True)
class Launch:
    kernel: Kernel
    arguments: list[Any]
    sizes: list[Any]
    """Global, local and offset."""

    def set_arguments(self) -> None:
        with calling("clSetKernelArg"):
            for index, value in enumerate(self.arguments):
                self.kernel.handle.set_arg(index, value)
                self.kernel.arguments_set = max(self.kernel.arguments_set, index + 1)


class Context(Session):
    def __init__(self, device: cl.Device) -> None:
        super().__init__()
        self._device = device
        with calling("clCreateContext"):
            self._context = cl.Context([device])
        with calling("clCreateCommandQueue"):
            self._queue = cl.CommandQueue(self._context, device)

    @cached_property
    def _profiling_queue(self) -> cl.CommandQueue:
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        with calling("clCreateCommandQueue"):
            return cl.CommandQueue(self._context, self._device, profiling)

    def free(self, request: Request) -> None:
        super().free(request)
        # The traceback of an earlier failure may still refer to the object.
        gc.collect()

    def formats(self, request: Request) -> Record:
        flags, kind = request.size("flags"), request.number("type")
        with calling("clGetSupportedImageFormats"):
            found = cl.get_supported_image_formats(self._context, flags, kind)
        pairs = [(each.channel_order, each.channel_data_type) for each in found]
        return {"formats": [number for pair in pairs for number in pair]}

    def buffer(self, request: Request, cleanup: ExitStack) -> Object:
        flags, size = request.size("flags"), request.size("size")
        if request.numbers("properties", bits=63, optional=True):
            raise NeedsNative("a vendor's buffer property")
        with calling("clCreateBuffer"):
            handle = cl.Buffer(self._context, flags, size)
        cleanup.callback(channel.announce, "clReleaseMemObject")
        return Buffer(handle, size)

    def view(self, request: Request, cleanup: ExitStack) -> Object:
        parent = self.get(request, "buffer", Buffer)
        offset, size = request.size("offset"), request.size("size")
        parent.check(offset, size)
        with calling("clCreateSubBuffer"):
            handle = parent.handle.get_sub_region(offset, size)
        cleanup.callback(channel.announce, "clReleaseMemObject")
        return Buffer(handle, size)

    def image(self, request: Request, cleanup: ExitStack) -> Object:
        kind, layers = request.number("type"), request.number("layers", 0)
        width, height, depth = request.triple("extent")
        types = cl.mem_object_type
        bounds = {
            types.IMAGE2D: [width, height, 1],
            types.IMAGE3D: [width, height, depth],
            types.IMAGE2D_ARRAY: [width, height, layers],
            types.IMAGE1D_ARRAY: [width, layers, 1],
        }.get(kind, [width, 1, 1])
        # cl.create_image cannot lay a 2D image over a buffer.
        shape = cl.ImageDescriptor()
        shape.image_type, shape.shape, shape.array_size = kind, (width, height, depth), layers
        shape.pitches = (request.size("row_pitch", 0), 0)
        if request.size("buffer", 0):
            shape.buffer = self.get(request, "buffer", Buffer).handle
        form = cl.ImageFormat(request.number("order"), request.number("data_type"))
        with calling("clCreateImage"):
            handle = cl.Image(self._context, request.size("flags"), form, desc=shape)
        cleanup.callback(channel.announce, "clReleaseMemObject")
        return Image(handle, bounds, request.number("texel"))

    def sampler(self, request: Request, cleanup: ExitStack) -> Object:
        normalized = bool(request.number("normalized"))
        address, filtering = request.number("address"), request.number("filter")
        with calling("clCreateSampler"):
            handle = cl.Sampler(self._context, normalized, address, filtering)
        cleanup.callback(channel.announce, "clReleaseSampler")
        return Sampler(handle)

    def program(self, request: Request, cleanup: ExitStack) -> Object:
        if "binary" in request:
            with calling("clCreateProgramWithBinary"):
                program = cl.Program(self._context, [self._device], [request.data("binary")])
        elif "il" in request:
            # Such a driver has only the extension's entry point, which pyopencl does not call.
            if self._device.platform.version < "OpenCL 2.1":
                raise NeedsNative("SPIR-V before OpenCL 2.1")
            with calling("clCreateProgramWithIL"):
                program = cl.Program(self._context, request.data("il"))
        else:
            program = cl.Program(self._context, request.data("source"))
        try:
            with calling("clBuildProgram"):
                # As a list of one, the options are not split and joined again.
                program.build([request.text("options", "")])
        except Failed as error:
            raise Failed(error.call, error.code, self._build_log(program)) from None
        with calling("clGetProgramInfo"):
            kernels = program.kernel_names
        cleanup.callback(channel.announce, "clReleaseProgram")
        return Program(program, results={"log": self._build_log(program), "kernels": kernels})

    def _build_log(self, program: cl.Program) -> str:
        with suppress(Failed, UnicodeError), calling("clGetProgramBuildInfo"):
            return str(program.get_build_info(self._device, cl.program_build_info.LOG))[:_MAX_LOG]
        return ""

    def binary(self, request: Request) -> Record:
        with calling("clGetProgramInfo"):
            return {"data": self.get(request, "id", Program).handle.binaries[0]}

    def kernel(self, request: Request, cleanup: ExitStack) -> Object:
        with calling("clCreateKernel"):
            kernel = cl.Kernel(self.get(request, "program", Program).handle, request.text("name"))
        info = cl.kernel_work_group_info
        parameters = {
            "max_workgroup": info.WORK_GROUP_SIZE,
            "required_local": info.COMPILE_WORK_GROUP_SIZE,
            "local_memory": info.LOCAL_MEM_SIZE,
            "private_memory": info.PRIVATE_MEM_SIZE,
            "preferred_multiple": info.PREFERRED_WORK_GROUP_SIZE_MULTIPLE,
        }
        with calling("clGetKernelWorkGroupInfo"):
            results = {"arguments": kernel.num_args}
            for name, parameter in parameters.items():
                results[name] = kernel.get_work_group_info(parameter, self._device)
        cleanup.callback(channel.announce, "clReleaseKernel")
        return Kernel(kernel, results=results)

    def fill_buffer(self, buffer: Buffer, offset: int, size: int, pattern: bytes) -> None:
        self._run(
            "clEnqueueFillBuffer", cl.enqueue_fill_buffer, buffer.handle, pattern, offset, size
        )

    def copy_buffer(self, buffer: Buffer, offset: int, data: Data) -> None:
        if isinstance(data, bytes):
            self._run(
                "clEnqueueWriteBuffer", cl.enqueue_copy, buffer.handle, data, dst_offset=offset
            )
        else:
            self._run(
                "clEnqueueReadBuffer", cl.enqueue_copy, data, buffer.handle, src_offset=offset
            )

    def copy_image(self, image: Image, origin: list[int], region: list[int], data: Data) -> None:
        box = {"origin": tuple(origin), "region": tuple(region)}
        if isinstance(data, bytes):
            self._run("clEnqueueWriteImage", cl.enqueue_copy, image.handle, data, **box)
        else:
            self._run("clEnqueueReadImage", cl.enqueue_copy, data, image.handle, **box)

    def copy_mapped(self, buffer: Buffer, offset: int, data: Data) -> None:
        access = cl.map_flags.WRITE if isinstance(data, bytes) else cl.map_flags.READ
        with calling("clEnqueueMapBuffer"):
            mapped, event = cl.enqueue_map_buffer(
                self._queue, buffer.handle, access, offset, len(data), np.uint8
            )
        _finish(self._queue, "clEnqueueMapBuffer", [event])
        if isinstance(data, bytes):
            mapped[:] = np.frombuffer(data, np.uint8)
        else:
            data[:] = mapped.data
        self._run("clEnqueueUnmapMemObject", mapped.base.release)

    def _run(self, call: str, enqueue: Callable[..., Any], *arguments: Any, **named: Any) -> None:
        with calling(call):
            event = enqueue(self._queue, *arguments, **named)
        _finish(self._queue, call, [event])

    def prepare(
        self, launches: list[Request], repeat: int, timed: bool, cleanup: ExitStack
    ) -> Callable[[], Record]:
        checked = [self._launch(launch) for launch in launches]
        queue = self._profiling_queue if timed else self._queue

        def drain(error: type[BaseException] | None, *_: object) -> None:
            """The launches before one that failed must not run on into the next request."""
            if error:
                with suppress(Failed), calling("clFinish"):
                    queue.finish()

        cleanup.push(drain)

        def submit() -> Record:
            start, events = time.monotonic_ns(), []
            for turn in range(repeat):
                with channel.quiet(turn > 0):
                    for launch in checked:
                        # A kernel holds one set of arguments, and launches may share a kernel.
                        if turn == 0 or len(checked) > 1:
                            launch.set_arguments()
                        with calling(_LAUNCH):
                            kernel = launch.kernel.handle
                            events.append(cl.enqueue_nd_range_kernel(queue, kernel, *launch.sizes))
            times = {"walls": _finish(queue, _LAUNCH, events) - start}
            if timed:
                with channel.quiet(), calling("clGetEventProfilingInfo"):
                    times |= {"starts": events[0].profile.start, "ends": events[-1].profile.end}
            return times

        return submit

    def _launch(self, launch: Request) -> Launch:
        kernel, grid = self.get(launch, "kernel", Kernel), launch.numbers("global", bits=63)
        local = launch.numbers("local", bits=63, optional=True)
        offset = launch.numbers("offset", bits=63, optional=True)
        if not 1 <= len(grid) <= 3 or {len(local), len(offset)} - {0, len(grid)}:
            raise Refused("a launch has one to three dimensions, the same in all its sizes")
        arguments = [self._argument(argument) for argument in launch.records("arguments")]
        if len(arguments) < kernel.arguments_set:
            raise Refused("a launch may not lean on the arguments of an earlier one")
        return Launch(kernel, arguments, [tuple(size) or None for size in (grid, local, offset)])

    def _argument(self, argument: Request) -> Any:
        if "local" in argument:
            return cl.LocalMemory(argument.size("local"))
        if "value" in argument:
            return argument.data("value")
        if argument.size("object") == 0:
            return None
        found = self.get(argument, "object", Object)
        if not isinstance(found, Buffer | Image | Sampler):
            raise Refused("only a buffer, an image or a sampler can be an argument")
        return found.handle


def _finish(queue: cl.CommandQueue, call: str, events: list[cl.Event]) -> int:
    """Waits, and returns the time at which the wait ended. Raises Failed if a command did."""
    with calling("clFinish"):
        queue.finish()
    ended = time.monotonic_ns()
    with channel.quiet(), calling("clGetEventInfo"):
        worst = min(event.command_execution_status for event in events)
    if worst < 0:
        raise Failed(call, worst)
    return ended
