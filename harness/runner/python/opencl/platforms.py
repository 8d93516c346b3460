"""Finding OpenCL devices."""

import struct
from contextlib import suppress
from typing import Any

import pyopencl as cl

from harness.runner.protocol import Record
from harness.runner.python.opencl.calls import calling
from harness.runner.python.opencl.context import Context
from harness.runner.python.request import Failed, NeedsNative, Refused, Request

_LIBRARY = "libOpenCL.so.1"


class OpenCL:
    def __init__(self) -> None:
        self._devices: list[cl.Device] = []

    def load(self, request: Request) -> Record:
        platform_info = request.numbers("platform_info")
        device_info = request.numbers("device_info")
        platforms, failures, devices = [], [], []
        try:
            with calling("clGetPlatformIDs"):
                platforms = cl.get_platforms()
        except Failed as error:
            failures.append(error)
        for platform in platforms:
            try:
                with calling("clGetDeviceIDs"):
                    found = platform.get_devices()
                if not found:
                    raise Failed("clGetDeviceIDs", cl.status_code.DEVICE_NOT_FOUND)
            except Failed as error:
                failures.append(error)
                continue
            self._devices += found
            shared = _describe("clGetPlatformInfo", platform, platform_info)
            for device in found:
                own = _describe("clGetDeviceInfo", device, device_info)
                devices.append({"platform": shared, "device": own})
        tried = [
            {"library": _LIBRARY, "present": 1, "error": error.call, "code": error.code}
            for error in failures
        ]
        return {"library": _LIBRARY if devices else "", "devices": devices, "tried": tried}

    def query(self, request: Request) -> Record:
        raise Refused('this API has no request "query"')

    def open(self, request: Request) -> Context:
        if request.numbers("properties", bits=63, optional=True):
            raise NeedsNative("a vendor's context property")
        return Context(request.choice("device", self._devices))


def _describe(call: str, owner: Any, names: list[int]) -> list[Record]:
    answers = []
    for name in names:
        with suppress(Failed), calling(call):
            answers.append({"name": name, "data": _as_bytes(owner.get_info(name))})
    return answers


def _as_bytes(value: Any) -> bytes:
    """pyopencl decodes each answer, and the host expects the driver's bytes."""
    if isinstance(value, str):
        return value.encode() + b"\0"
    if isinstance(value, list):
        return b"".join(map(_as_bytes, value))
    if isinstance(value, int):
        return struct.pack("Q", value)
    return struct.pack("I64s", value.version, value.name.encode())  # cl_name_version
