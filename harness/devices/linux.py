"""What any Linux says of itself, asked through a transport with nothing but a POSIX shell."""

import hashlib
import re
import time
from collections.abc import Mapping

from harness.devices.machine import Death, Health, System
from harness.errors import RackError
from harness.results.profile import Facts
from harness.transport import Transport
from harness.transport.local import LocalTransport

TIMEOUT = 30.0
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"

CACHES_OFF = {
    "POCL_KERNEL_CACHE": "0",
    "MESA_SHADER_CACHE_DISABLE": "true",
    "CUDA_CACHE_DISABLE": "1",
    "__GL_SHADER_DISK_CACHE": "0",
    "NEO_CACHE_PERSISTENT": "0",
    "AMD_COMGR_CACHE": "0",
    "AMD_VK_USE_PIPELINE_CACHE": "false",
    "PYOPENCL_NO_CACHE": "1",
    "OPENCV_OPENCL_CACHE_ENABLE": "0",
}
"""A compile that a disk cache answers says nothing about the driver's compiler."""

_MARK = "@@harness "
_MAX_ANSWER = 4 << 20
_SYSTEM = {
    "boot_id": BOOT_ID,
    "machine": "uname -m",
    "kernel": "uname -r",
    "hostname": "uname -n",
    "serial": "cat /proc/device-tree/serial-number",
    "machine_id": "cat /etc/machine-id || cat /var/lib/dbus/machine-id",
    "model": "cat /proc/device-tree/model || cat /sys/class/dmi/id/product_name",
    "compatible": "cat /proc/device-tree/compatible",
    "os": "cat /etc/os-release || cat /usr/lib/os-release",
    "cpu": "head -n 40 /proc/cpuinfo",
    "memory": "cat /proc/meminfo",
}
_HEALTH = {
    "memory": "cat /proc/meminfo",
    "memory_limit": "cat /sys/fs/cgroup/memory.max",
    "temperatures": "cat /sys/class/thermal/thermal_zone*/temp",
    "battery": "cat /sys/class/power_supply/BAT*/capacity",
    "storage": 'df -Pk "${TMPDIR:-/tmp}"',
}


def device_id(*identity: str) -> str:
    """Returns a stable hash of a serial or machine id, which does not reveal it."""
    return hashlib.sha256("\0".join(["gpu-harness", *identity]).encode()).hexdigest()[:16]


def ask(
    transport: Transport,
    questions: Mapping[str, str],
    timeout: float = TIMEOUT,
    env: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """What each shell command prints, all in one round trip. One that fails prints nothing."""
    script = "".join(
        f"echo; echo '{_MARK}{name}'; {{ {command}; }} 2>/dev/null; "
        for name, command in {**questions, "end": ":"}.items()
    )
    # Android before 9 has no /bin, and a user's PATH here may lack it.
    shell = "/bin/sh" if isinstance(transport, LocalTransport) else "sh"
    deadline = time.monotonic() + timeout
    output = bytearray()
    try:
        process = transport.start([shell, "-c", script], env)
        try:
            while len(output) < _MAX_ANSWER:
                data = process.receive(deadline)
                if not data:
                    break
                output += data
            log = process.take_log().strip()
        finally:
            process.close()
    except TimeoutError:
        raise RackError(f"the machine's shell gave no answer within {timeout:.0f} s") from None
    parts = re.split(rf"^{_MARK}(\w+)$", output.decode(errors="replace"), flags=re.MULTILINE)
    answers = {
        name: text.strip("\0 \t\r\n") for name, text in zip(parts[1::2], parts[2::2], strict=True)
    }
    if "end" not in answers:
        raise RackError(f"the machine's shell stopped in mid-answer. {log}".strip())
    return answers


def system(transport: Transport) -> System:
    answers = ask(transport, _SYSTEM)
    # Boards flashed from one image share a machine id, so their own serial comes first.
    serial = answers["serial"]
    if not serial.strip("0"):
        serial = ""
    machine = {"arm64": "aarch64", "amd64": "x86_64"}.get(answers["machine"], answers["machine"])
    processor = _find(r"^model name\s*:\s*(.+)", answers["cpu"])
    facts = Facts(
        model=answers["model"] or None,
        device_id=device_id(serial or answers["machine_id"] or answers["hostname"]),
        context="shell",
        soc=answers["compatible"].split("\0")[-1] or processor,
        os=_find(r"""^PRETTY_NAME=["']?([^"'\n]+)""", answers["os"]) or "Linux",
        build=answers["kernel"] or None,
        abi=machine,
        ram_bytes=_kibibytes(r"^MemTotal:\s*(\d+)", answers["memory"]),
    )
    return System(facts, answers["boot_id"], f"linux-{machine}")


def health(transport: Transport) -> Health:
    answers = ask(transport, _HEALTH)
    free_ram = _kibibytes(r"^MemAvailable:\s*(\d+)", answers["memory"])
    if free_ram is not None and answers["memory_limit"].isdecimal():
        free_ram = min(free_ram, int(answers["memory_limit"]))
    degrees = [int(word) / 1000 for word in answers["temperatures"].split() if word.isdecimal()]
    battery = _find(r"^(\d+)$", answers["battery"])
    return Health(
        # A sensor that is not wired up reads far out of range.
        temperature=max((value for value in degrees if 0 < value < 150), default=None),
        battery=int(battery) if battery else None,
        free_storage=_kibibytes(r"\s(\d+)\s+\d+%", answers["storage"]),
        free_ram=free_ram,
    )


def kill(transport: Transport, pid: int) -> bool:
    """Kills the process, and returns whether it is dead. A zombie counts as dead."""
    if pid <= 1:
        return False
    alive = f"grep -q '^State:[^ZX]*(' /proc/{pid}/status"
    wait = f"n=0; while [ $n -lt 50 ] && {alive}; do n=$((n+1)); sleep 0.1; done"
    return not ask(transport, {"left": f"kill -9 {pid}; {wait}; {alive} && echo yes"})["left"]


def examine(transport: Transport, pid: int) -> Death:
    """What the kernel's log says of that process, where this user may read it."""
    try:
        log = ask(transport, {"log": "dmesg | tail -n 200"})["log"]
    except RackError:
        return Death()
    line = _find(rf"(Killed process {pid} .*)", log)
    if line:
        return Death(f"low-memory kill by the kernel: {line}")
    return Death()


def _find(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text, re.MULTILINE)
    return match[1].strip() if match else None


def _kibibytes(pattern: str, text: str) -> int | None:
    number = _find(pattern, text)
    return int(number) << 10 if number else None
