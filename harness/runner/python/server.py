"""The request loop.

An API's binding is imported on `load`, since importing it opens that API's loader.
"""

import ctypes
import os
import struct
import time
import traceback
from typing import Protocol

from harness.runner.protocol import VERSION, ProtocolError, Record
from harness.runner.python.channel import channel
from harness.runner.python.process import memory
from harness.runner.python.request import Failed, NeedsNative, Refused, Request
from harness.runner.python.session import OPS, Session


class Driver(Protocol):
    def load(self, request: Request) -> Record: ...

    def query(self, request: Request) -> Record: ...

    def open(self, request: Request) -> Session: ...


class Server:
    def __init__(self) -> None:
        self._driver: Driver | None = None
        self._session: Session | None = None

    def serve(self) -> int:
        """Answers requests until the host goes. Returns the exit status."""
        hello = {"protocol": VERSION, "runner": "python", "pid": os.getpid()}
        channel.send({"op": "hello", **hello, "pointer_size": struct.calcsize("P")})
        try:
            while (record := channel.receive()) is not None:
                self._answer(Request(record))
        except (ProtocolError, MemoryError) as error:
            channel.send({"op": "refused", "message": f"malformed frame: {error}"})
            return 2
        return 0

    def _answer(self, request: Request) -> None:
        start = time.monotonic_ns()
        try:
            results = self._results(request) or {}
            channel.send({"op": "ok", **results, "elapsed": time.monotonic_ns() - start})
        except Failed as error:
            channel.send({"op": "failed", "call": error.call, "code": error.code, "log": error.log})
        except (Refused, ProtocolError, OverflowError) as error:
            channel.send({"op": "refused", "message": str(error)[:1000]})
        except Exception as error:
            # To exit here would look like a crash in the driver call that was last announced.
            traceback.print_exc()
            message = f"a fault in the runner itself: {error!r}"
            channel.send({"op": "refused", "message": message[:1000]})

    def _results(self, request: Request) -> Record | None:
        match op := request.text("op"):
            case "echo":
                return {"data": request.data("data", b"")}
            case "memory":
                return memory(bool(request.number("restart", 0)))
            case "library":
                return {"error": library_error(request.text("path"))}
            case "load" if self._driver is None:
                return self._load(request)
            case "query" if self._driver:
                return self._driver.query(request)
            case "open" if self._driver:
                if self._session:
                    self._session.close()
                self._session = None
                self._session = self._driver.open(request)
                return None
        if op in OPS and self._session:
            return self._session.serve(op, request)
        if op in ("load", "query", "open", *OPS):
            raise Refused(f'"{op}" is out of order: "load" comes once, then "open", then the rest')
        raise NeedsNative(f'the request "{op}"')

    def _load(self, request: Request) -> Record:
        """Importing a binding opens the API's loader."""
        api = request.text("api")
        driver: Driver
        if api == "opencl":
            channel.announce("dlopen")
            from harness.runner.python.opencl.platforms import OpenCL

            driver = OpenCL()
        elif api == "vulkan":
            if tried := _open_vulkan_loader():
                return {"library": "", "devices": [], "tried": [tried]}
            from harness.runner.python.vulkan.instance import Instance

            driver = Instance()
        else:
            raise NeedsNative(f'the API "{api}"')
        results = driver.load(request)
        self._driver = driver
        return results


def library_error(path: str) -> str:
    """What `dlopen` says, which is nothing if the library loads."""
    channel.announce("dlopen")
    try:
        ctypes.CDLL(path)
    except OSError as error:
        return str(error)
    return ""


def _open_vulkan_loader() -> Record | None:
    """Returns a row of `tried` if it will not open.

    The binding asks for libvulkan.so.1, and gets the library that is already open by that name.
    """
    usual = "libvulkan.so.1"
    path = os.environ.get("HARNESS_VULKAN_LIBRARY") or usual
    if error := library_error(path):
        # A library whose own dependency is missing counts as present.
        absent = error.startswith(f"{path}: ") and "No such file" in error
        return {"library": path, "present": not absent, "error": error, "code": 0}
    if library_error(usual) or ctypes.CDLL(path)._handle != ctypes.CDLL(usual)._handle:
        raise NeedsNative(f"{path}, which is not Vulkan's loader,")
    return None
