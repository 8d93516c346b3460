"""Announcing and checking Vulkan calls, and extension structures that come as bytes."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import vulkan as vk

from harness.runner.protocol import Record
from harness.runner.python.channel import channel
from harness.runner.python.request import Failed, Refused, Request

ffi = vk.ffi
_CODES = {error: code for code, error in vk.exception_codes.items() if code}
_HEADER = ffi.sizeof("VkBaseOutStructure")
# A driver reads and writes the whole of a structure that it knows, whatever size the host gave.
_SLACK = 4096


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    channel.announce(function.__name__)
    try:
        return function(*arguments)
    except (vk.VkError, vk.VkException) as error:
        raise Failed(function.__name__, _CODES[type(error)]) from None
    except KeyError as error:
        # The binding has no exception for this code.
        raise Failed(function.__name__, error.args[0]) from None


def create(cleanup: ExitStack, device: Any, kind: str, /, **fields: Any) -> Any:
    """vkCreateKIND with these fields of VkKINDCreateInfo. `cleanup` destroys the object."""
    info = getattr(vk, f"Vk{kind}CreateInfo")(**fields)
    handle = call(getattr(vk, f"vkCreate{kind}"), device, info, None)
    if not handle:
        raise Failed(f"vkCreate{kind}", 0)
    cleanup.callback(call, getattr(vk, f"vkDestroy{kind}"), device, handle, None)
    return handle


class Chain:
    """Structures linked through pNext, each from `stype` and either `body` or `size`."""

    def __init__(self, links: list[Request]) -> None:
        self.head = ffi.NULL
        self._links: list[tuple[int, int, Any]] = []
        for link in reversed(links):
            size = len(link.data("body")) if "body" in link else link.number("size")
            if size > 1 << 16:
                raise Refused(f"an extension structure of {size} bytes is too large")
            block = ffi.new("char[]", _HEADER + size + _SLACK)
            ffi.memmove(block + _HEADER, link.data("body", bytes(size)), size)
            header = ffi.cast("VkBaseOutStructure*", block)
            header.sType, header.pNext = link.number("stype"), self.head
            self.head = header
            self._links.insert(0, (link.number("stype"), size, block))

    def records(self) -> list[Record]:
        return [
            {"stype": stype, "body": ffi.unpack(block + _HEADER, size)}
            for stype, size, block in self._links
        ]
