"""A Linux board, over ssh or adb."""

import contextlib
import time
from collections.abc import Iterator

from harness.devices import linux
from harness.devices.entry import Entry
from harness.devices.linux_machine import LinuxMachine
from harness.devices.machine import DriverChoice
from harness.errors import RackError
from harness.results.cell import Api
from harness.runner.build import build_runner
from harness.transport.patience import patience
from harness.transport.shell import ShellTransport
from harness.transport.ssh import SshTransport

GLIBC_LOADERS = {
    "linux-x86_64": "/lib64/ld-linux-x86-64.so.2",
    "linux-aarch64": "/lib/ld-linux-aarch64.so.1",
    "linux-riscv64": "/lib/ld-linux-riscv64-lp64d.so.1",
}
_POLL = 0.5


class BoardMachine(LinuxMachine[ShellTransport]):
    _booted = "true"
    """A shell condition."""

    def __init__(self, entry: Entry, transport: ShellTransport | None = None) -> None:
        super().__init__(entry, transport or SshTransport(entry.name, entry.address))
        self._loaders: list[str] | None = None
        self._transport.abi = self._runner_abi

    def driver(self, api: Api) -> DriverChoice:
        return DriverChoice({**linux.CACHES_OFF, **self._entry.env})

    def runner(self) -> list[str]:
        return [self._transport.push(build_runner(self._runner_abi()))]

    def boot_id(self) -> str:
        return self._boot_id(linux.BOOT_ID, patience())

    def reconnect(self, timeout: float) -> None:
        self._await_boot(timeout, None)

    def reboot(self, timeout: float) -> None:
        before = self.boot_id()
        refusal = None
        # The connection usually goes before the command returns.
        with contextlib.suppress(RackError):
            asked = self._transport.run("PATH=$PATH:/sbin:/usr/sbin; reboot || sudo -n reboot")
            if asked.exit.code:
                refusal = asked.log.strip()
        if refusal is not None:
            raise RackError(
                f"{self._transport.label}: it refused to reboot ({refusal}). "
                "Let this user run `sudo reboot` without a password."
            )
        self._await_boot(timeout, before)

    @contextlib.contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except RackError as error:
            if str(error).startswith(self._transport.label):
                raise
            problem = str(error).rstrip(".")
            raise RackError(
                f"{self._transport.label}: {problem}. Check it, or restart it."
            ) from error

    def _runner_abi(self) -> str:
        abi = self.system().runner_abi
        if self._loaders is None:
            self._loaders = self._transport.run(
                f"ls {' '.join(GLIBC_LOADERS.values())}"
            ).text.split()
        if GLIBC_LOADERS.get(abi) not in self._loaders:
            raise RackError(
                f"{self._transport.label}: there is no runner for its system ({abi}). It needs "
                "Android, or 64-bit glibc on x86_64, aarch64 or riscv64; musl will not do."
            )
        return abi

    def _boot_id(self, script: str, timeout: float) -> str:
        output = self._transport.run(script, timeout)
        if not output.ok or not output.text.strip():
            reason = output.log.strip() or "it has not finished booting"
            raise RackError(f"{self._transport.label}: {reason}.")
        return output.text.strip()

    def _nudge(self, timeout: float) -> None:
        """Called once when a lost machine does not answer at first."""

    def _await_boot(self, timeout: float, old_boot: str | None) -> None:
        """A machine that was told to reboot answers for a while, so only a new boot id counts."""
        self._system = self._loaders = None
        self._transport.forget()
        deadline = time.monotonic() + timeout
        nudged = old_boot is not None
        while True:
            # Part of the time is kept for a second try.
            limit = min(patience(), max(_POLL * 2, (deadline - time.monotonic()) / 2))
            try:
                if self._boot_id(f"{self._booted} && {linux.BOOT_ID}", limit) != old_boot:
                    return
                trouble = f"{self._transport.label}: it has not restarted."
            except RackError as error:
                trouble = str(error)
                if not nudged:
                    nudged = True
                    self._nudge(limit)
            if time.monotonic() + _POLL >= deadline:
                raise RackError(f"{trouble} Waited for {timeout:g} s.")
            time.sleep(_POLL)
