"""The list of GPU APIs. Each has a package here, which the rest reaches through `Api.backend`.

pytest imports this module in every project, so a package is loaded on its first use.
"""

from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING

from harness.enums import OpenEnum

if TYPE_CHECKING:
    from harness.apis.interface import Backend


class Api(OpenEnum):
    OPENCL = "opencl"
    VULKAN = "vulkan"
    GLES = "gles"

    @cached_property
    def backend(self) -> "Backend":
        found: Backend = import_module(f"{__name__}.{self}.backend").BACKEND
        return found
