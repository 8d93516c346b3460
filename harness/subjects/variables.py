"""Which variables of this process a workload gets. CI's environment is full of tokens."""

import fnmatch
import os
from collections.abc import Iterable

from harness.results.secrets import names_a_secret

_ANY_PROGRAM = "PATH HOME USER LOGNAME TMPDIR TZ LANG LC_* LD_* DYLD_* XDG_*"
_DISPLAYS = "DISPLAY WAYLAND_DISPLAY XAUTHORITY"
# These choose and set up the driver. A workload must get the one that the runner probed.
_LOADERS = "VK_* OCL_* OPENCL_* CL_* EGL_* __EGL_* __GL* LIBGL_* GBM_*"
_MESA = (
    "MESA_* GALLIUM_* DRI_PRIME DRIRC_* NIR_* LP_* LVP_* RUSTICL_* ZINK_* RADV_* ACO_* ANV_* "
    "NVK_* TU_* FD_* IR3_* PAN_* PANVK_* PVR_* V3D_* V3DV_*"
)
_OTHER_DRIVERS = (
    "POCL_* OCLGRIND_* CUDA_* NVIDIA_* __NV_* __VK_* AMD_* GPU_* HSA_* ROCR_* INTEL_* NEO* ZE_* "
    "MALI_* MVK_* DISABLE_LAYER_*"
)
_NEEDED = " ".join([_ANY_PROGRAM, _DISPLAYS, _LOADERS, _MESA, _OTHER_DRIVERS]).split()


def needed_variables() -> dict[str, str]:
    """What every workload on this machine inherits."""
    needed = variables_named(_NEEDED)
    return {name: value for name, value in needed.items() if not names_a_secret(name)}


def variables_named(patterns: Iterable[str]) -> dict[str, str]:
    """Those of this process that match one of the patterns, such as HF_TOKEN or GGML_*."""
    names = list(os.environ)
    return {
        name: os.environ[name] for pattern in patterns for name in fnmatch.filter(names, pattern)
    }
