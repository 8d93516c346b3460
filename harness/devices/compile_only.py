"""A mobile GPU's compiler on this machine: Mesa's driver over a kernel driver that does nothing."""

import platform
import shlex
from dataclasses import replace

from harness.devices import linux, mesa
from harness.devices.entry import Entry
from harness.devices.host import HostMachine
from harness.devices.machine import ApiAbsent, DriverChoice, System
from harness.devices.mobile_gpus import GPUS
from harness.errors import RackError
from harness.results.cell import Api, Stage
from harness.results.profile import Facts
from harness.runner.build import build_runner

STAGES = frozenset({Stage.LOAD, Stage.COMPILE})
_LOADERS = {"x86_64": "ld-linux-x86-64.so.2", "aarch64": "ld-linux-aarch64.so.1"}


class CompileOnlyMachine(HostMachine):
    def __init__(self, entry: Entry) -> None:
        super().__init__(entry)
        self.gpu = GPUS[entry.address]
        self._failed_install: RackError | None = None

    def root(self) -> mesa.Root:
        """Installs Mesa if need be. A download that failed is not tried again for each case."""
        self._require_linux()
        if self._failed_install:
            raise self._failed_install
        try:
            return mesa.install(self._entry.mesa, self.gpu.machine(self._entry.mesa))
        except RackError as error:
            self._failed_install = error
            raise

    def driver(self, api: Api) -> DriverChoice:
        if api not in self.gpu.apis:
            raise ApiAbsent(f"{self._entry.address} has no compile-only {api.backend.title} driver")
        root, driver = self.root(), self.gpu.driver
        share = root.folder / "usr/share"
        manifest = next(share.glob(f"vulkan/icd.d/{driver.manifest}*.json"))
        # Each variable keeps out a file of the host's, which may be of another Mesa.
        env = {
            "VK_DRIVER_FILES": str(manifest),
            "VK_LOADER_LAYERS_DISABLE": "~implicit~",
            "OCL_ICD_VENDORS": str(root.folder / "etc/OpenCL/vendors"),
            "__EGL_VENDOR_LIBRARY_FILENAMES": str(share / "glvnd/egl_vendor.d/50_mesa.json"),
            "LIBGL_DRIVERS_PATH": str(root.libraries / "dri"),
            "DRIRC_CONFIGDIR": str(share / "drirc.d"),
            driver.selector: self.gpu.id,
        }
        env |= {**linux.CACHES_OFF, **driver.env, **self._entry.env}
        return DriverChoice(env, f" Mesa {root.version}", STAGES)

    def runner(self) -> list[str]:
        return [*self.launcher(), str(build_runner(self.system().runner_abi))]

    def launcher(self) -> list[str]:
        """Put before a program for `root().machine`, it runs that over the shim."""
        root = self.root()
        # Rusticl finds libclc and clang's headers from the working folder.
        command = ["env", "-C", str(root.folder)]
        if root.machine != platform.machine():
            # qemu's default processor has pointer authentication, which is ten times slower.
            command += [str(mesa.qemu(root.machine)), "-cpu", "cortex-a72"]
        loader = root.libraries / _LOADERS[root.machine]
        return [
            *command,
            *(str(loader), "--inhibit-cache", "--library-path", str(root.libraries)),
            *("--preload", self._shim()),
        ]

    def program_launcher(self) -> tuple[str, ...]:
        """As `launcher`, for a program of this machine's that has its own folder and libraries."""
        root = self.root()
        loader = root.libraries / _LOADERS[root.machine]
        options = f"--preload {self._shim()} --library-path {shlex.quote(str(root.libraries))}"
        script = f'exec {shlex.quote(str(loader))} {options}:"$LD_LIBRARY_PATH" "$program" "$@"'
        return "sh", "-c", f'program=$(command -v "$0") && {script}'

    def _shim(self) -> str:
        return f"lib{self.gpu.driver.shim}_noop_drm_shim.so"

    def _probe(self) -> System:
        root = self.root()
        if not (root.libraries / self._shim()).exists() or not self.gpu.known_to(root.version):
            raise RackError(
                f"Debian's Mesa {root.version} cannot compile for {self._entry.address}. "
                'Give "mesa" a later version, or remove it.'
            )
        # Its id is the same on any machine, so results compare. Its heaps follow the host's RAM.
        host = super()._probe()
        own = linux.device_id("compile-only", self._entry.address, self._entry.mesa or "")
        facts = Facts(device_id=own, ram_bytes=host.facts.ram_bytes, compile_only=True)
        return replace(host, facts=facts, runner_abi=f"linux-{root.machine}", raw={})
