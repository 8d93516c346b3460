"""Whatever adb reaches: a phone, or a Linux board that runs adbd."""

import contextlib
import math
import signal
import time
from collections.abc import Mapping
from dataclasses import replace

from harness.devices import android_text, linux, logcat
from harness.devices.board import GLIBC_LOADERS, BoardMachine
from harness.devices.entry import Entry
from harness.devices.machine import Death, Health, System
from harness.errors import RackError
from harness.transport import Exit
from harness.transport.adb import AdbTransport
from harness.transport.adb_list import is_network
from harness.transport.patience import patience

_OOM_KILLS = "grep '^oom_kill ' /proc/vmstat"
# A list that is not there is empty. One that the shell may not read proves nothing.
_LIST = "ls {0} 2>&1 | grep -q 'No such file' || cat {0} || echo " + android_text.UNREADABLE
_SYSTEM = {
    "oom_kills": _OOM_KILLS,
    "system_libraries": _LIST.format("/system/etc/public.libraries.txt"),
    "vendor_libraries": _LIST.format("/vendor/etc/public.libraries.txt"),
    "boot_id": linux.BOOT_ID,
    "props": "getprop",
    "memory": "cat /proc/meminfo",
    "machine": "uname -m",
    "loaders": f"ls /system/bin/linker /system/bin/linker64 {' '.join(GLIBC_LOADERS.values())}",
}
_HEALTH = {
    "oom_kills": _OOM_KILLS,
    "thermal": "dumpsys thermalservice",
    "battery": "dumpsys battery",
    "power": "dumpsys power | grep mWakefulness=",
    "storage": "df -Pk /data/local/tmp",
    "memory": "cat /proc/meminfo",
}
# By time, since a tombstone is logged under another pid, and pids come round again.
_RECENT_DEATHS = (
    'logcat -d -b crash -b main -b system -v threadtime -T "$(($(date +%s) - 120)).000" '
    "-s DEBUG | tail -n 4000"
)
# First this shell's pid. Then its user's lines, which logcat marks with the name or the number.
# Where logcat gives no user, the pid comes first, and finds at least the process's own lines.
_USERS_LINES = (
    "echo $$; logcat -d -b main -b system -v threadtime -v uid "
    """-T "$(($(date +%s) - {seconds})).000" '*:I' """
    """| grep -E "^[^ ]+ [^ ]+ +($(id -u)|$(id -un)|{pid}) " | tail -n 4000"""
)
_LOG_WAITS = (0.0, 0.3, 1.0)
"""A tombstone may still be on its way when the process has gone."""


class AndroidMachine(BoardMachine):
    _booted = '{ ! command -v getprop >/dev/null || [ "$(getprop sys.boot_completed)" = 1 ]; }'

    def __init__(self, entry: Entry) -> None:
        self._adb = AdbTransport(entry.name, entry.address, entry.adb_server)
        self._bionic = False
        self._oom_kills = ""
        """The kernel's count as it was last read: before a case, and after each SIGKILL."""
        super().__init__(entry, self._adb)

    def examine(self, pid: int, status: Exit) -> Death:
        death = None
        with contextlib.suppress(RackError):
            if not self._is_android:
                return super().examine(pid, status)
            if status.signal == signal.SIGKILL:
                before = self._oom_kills
                self._ask({"oom_kills": _OOM_KILLS})
                return Death(android_text.cause_of_sigkill(before, self._oom_kills))
            for wait in _LOG_WAITS:
                time.sleep(wait)
                seen, death = death, logcat.death_of(pid, self._adb.run(_RECENT_DEATHS).text)
                if death and (death.backtrace or death == seen):
                    break
        return death or Death()

    def system_log(self, pid: int, seconds: float) -> str:
        with contextlib.suppress(RackError):
            if self._is_android:
                # The phone's clock is asked in whole seconds.
                script = _USERS_LINES.format(pid=pid, seconds=math.ceil(seconds) + 1)
                newest, _, log = self._adb.run(script).text.partition("\n")
                if newest.isdecimal():
                    return logcat.lines_of(log, pid, int(newest))
        return ""

    def wake(self) -> None:
        if self._is_android:
            self._adb.run("input keyevent KEYCODE_WAKEUP")

    @property
    def _is_android(self) -> bool:
        return self.system().facts.android is not None

    def _ask(self, questions: Mapping[str, str]) -> dict[str, str]:
        answers = linux.ask(self._adb, questions, patience())
        self._oom_kills = answers.get("oom_kills", self._oom_kills)
        return answers

    def _health(self) -> Health:
        if not self._is_android:
            return replace(super()._health(), usb=self._usb())
        return android_text.read_health(self._ask(_HEALTH), self._usb())

    def _probe(self) -> System:
        answers = self._ask(_SYSTEM)
        self._loaders = answers["loaders"].split()
        props = android_text.parse_props(answers["props"])
        bionic = android_text.bionic_abi(props, self._loaders)
        self._bionic = bionic is not None
        if "ro.build.version.release" not in props:
            if any(loader.startswith("/system/") for loader in self._loaders):
                raise RackError(f"{self._adb.label}: getprop says nothing. Let it finish booting.")
            return super()._probe()
        facts = android_text.read_facts(props, answers["memory"], self._device_id(props))
        lists = answers["system_libraries"], answers["vendor_libraries"]
        public = android_text.public_opencl(*lists, facts.abi)
        if public is not None:
            facts = replace(facts, app_opencl=bool(public.system or public.vendor))
        abi = bionic or f"linux-{answers['machine']}"
        return System(facts, answers["boot_id"], abi, android_text.raw_strings(props), public)

    def _runner_abi(self) -> str:
        abi = self.system().runner_abi
        if self._bionic:
            return abi
        return super()._runner_abi()

    def _device_id(self, props: Mapping[str, str]) -> str:
        """Returns an id that is the same by USB and by Wi-Fi.

        Phones that share a serial are told apart by where they are attached.
        """
        serial = props.get("ro.serialno") or props.get("ro.boot.serialno", "")
        if android_text.is_placeholder(serial) or self._has_twin(serial):
            return linux.device_id(serial, str(self._adb.server), self._entry.address)
        return linux.device_id(serial)

    def _has_twin(self, serial: str) -> bool:
        if not self._entry.address.startswith("usb:"):
            return False
        return sum(row.serial == serial for row in self._adb.server.devices()) > 1

    def _usb(self) -> str | None:
        if is_network(self._entry.address):
            return None
        return next((row.usb for row in self._adb.listing()), None)

    def _nudge(self, timeout: float) -> None:
        self._adb.reattach(timeout)
