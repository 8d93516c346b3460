"""The GPUs that Mesa compiles for with no hardware, and how each is selected."""

import platform
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from harness.apis import Api
from harness.errors import InputError
from harness.yamlfile import quoted, suggestion

_VULKAN = (Api.VULKAN,)


@dataclass(frozen=True)
class MesaDriver:
    name: str
    manifest: str
    """How the name of its Vulkan manifest starts."""
    shim: str
    """The library that stands in for the kernel's driver."""
    selector: str
    """The variable that tells the shim which GPU to report."""
    on_x86_since: tuple[int, ...] | None = None
    """The first Mesa that Debian built it for x86_64 in. None if there is none."""
    env: Mapping[str, str] = field(default_factory=dict)


TURNIP = MesaDriver(
    "Turnip", "freedreno", "freedreno", "FD_GPU_ID", (26, 1), {"RUSTICL_ENABLE": "freedreno"}
)
PANVK = MesaDriver(
    "PanVK",
    "panfrost",
    "panfrost",
    "PAN_GPU_ID",
    env={"PAN_I_WANT_A_BROKEN_VULKAN_DRIVER": "1", "RUSTICL_ENABLE": "panfrost"},
)
POWERVR = MesaDriver(
    "PowerVR",
    "powervr",
    "powervr",
    "PVR_SHIM_DEVICE_BVNC",
    env={"PVR_I_WANT_A_BROKEN_VULKAN_DRIVER": "1"},
)
V3DV = MesaDriver("V3DV", "broadcom", "v3d", "V3D_GPU_ID")
RADV = MesaDriver("RADV", "radeon", "amdgpu", "AMDGPU_GPU_ID", (0,))


@dataclass(frozen=True)
class MobileGpu:
    title: str
    driver: MesaDriver
    id: str
    """The value of the driver's selector."""
    apis: tuple[Api, ...] = _VULKAN

    def known_to(self, mesa: str) -> bool:
        """Whether the shim of that Mesa takes its id. One that does not aborts."""
        return not (mesa.startswith("25.0.") and self.id in _NOT_IN_25_0)

    def machine(self, mesa: str | None) -> str:
        """The processor that its driver is built for: this one where Debian has such a build."""
        since = self.driver.on_x86_since
        if platform.machine() != "x86_64" or since is None:
            return "aarch64"
        if mesa is not None and tuple(map(int, mesa.split("."))) < since:
            return "aarch64"
        return "x86_64"


_ADRENOS = ("610", "618", "630", "660", "702", "730", "740", "750", "810", "830")
_NOT_IN_25_0 = ("610", "702", "810", "830")
# On Bifrost, over the shim, the launch that makes OpenGL ES compile crashes for any kernel.
_BIFROST = (Api.OPENCL, Api.VULKAN)
_MALIS = {
    "G31": ("7093", _BIFROST),
    "G52": ("7212", _BIFROST),
    "G72": ("6221", _BIFROST),
    "G310": ("ac74", tuple(Api)),
    "G610": ("a867", tuple(Api)),
}
_POWERVRS = {
    "BXE-2-32": "36.29.52.182",
    "BXM-4-64": "36.52.104.182",
    "BXS-4-64": "36.53.104.796",
    "GE8300": "22.102.54.38",
}

GPUS = {
    **{f"adreno{n}": MobileGpu(f"Adreno {n}", TURNIP, n, tuple(Api)) for n in _ADRENOS},
    **{
        f"mali-{model.lower()}": MobileGpu(f"Mali {model}", PANVK, id, apis)
        for model, (id, apis) in _MALIS.items()
    },
    **{
        f"powervr-{model.lower()}": MobileGpu(f"PowerVR {model}", POWERVR, id)
        for model, id in _POWERVRS.items()
    },
    "raspberry-pi-4": MobileGpu("V3D 4.2", V3DV, "42"),
    "raspberry-pi-5": MobileGpu("V3D 7.1", V3DV, "71"),
    "rdna2": MobileGpu("Van Gogh, which is RDNA2 as in Xclipse 920", RADV, "vangogh"),
}


def parse(name: str) -> str:
    """The GPU's name as `GPUS` spells it: "Adreno 750" is adreno750. Raises InputError."""
    for known in GPUS:
        if _letters(known) == _letters(name):
            return known
    raise InputError(
        f"there is no compile-only GPU {quoted(name)}. {suggestion(name, list(GPUS))} "
        "`harness devices --compile-only` lists them."
    )


def _letters(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())
