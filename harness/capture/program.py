"""Runs one command under the capture library, here or on a device."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.capture.journal import Journal
from harness.capture.library import Keeping, Recording
from harness.devices.device import Device
from harness.devices.entry import Entry
from harness.devices.lock import device_lock
from harness.devices.machine import ApiAbsent, Machine
from harness.errors import InputError, RackError
from harness.results.cell import Api
from harness.runner.build import host_abi
from harness.transport import Exit, Transport
from harness.transport.local import LocalTransport

_LOCK_WAIT = 600.0
_YEAR = 365 * 24 * 3600.0
_SEARCH_PATHS = ("LD_LIBRARY_PATH", "LD_PRELOAD")
# With their caches on, these load binaries. pyopencl also puts a random name into each source.
_SOURCES_PLEASE = {"PYOPENCL_NO_CACHE": "1", "OPENCV_OPENCL_CACHE_ENABLE": "0"}


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    timeout: float | None = None
    libraries: Sequence[Path] = ()
    """Folders that go on its library path."""
    abi: str | None = None
    """The program's, where it is not the device's first."""
    keeping: Keeping | None = None
    stdout: int | None = None
    """On this machine: the descriptor that it prints to, in place of our own standard output."""


@dataclass(frozen=True)
class Recorded:
    journal: Journal
    exit: Exit | None
    """None if the deadline or an interrupt ended it."""
    local: bool


def record(command: Command, entry: Entry | None, show: Callable[[bytes], None]) -> Recorded:
    """With no entry it runs as it would from this shell. `show` gets a device's output."""
    if entry is None:
        return record_on(None, command, show)
    with held(entry) as device:
        return record_on(device, command, show)


@contextlib.contextmanager
def held(entry: Entry, wait: float = _LOCK_WAIT) -> Iterator[Device]:
    """The device, locked against other runs."""
    with contextlib.closing(Device(entry)) as device:
        lock = device_lock(entry, device.machine.system().facts, transport=device.machine.transport)
        if holder := lock.acquire(wait):
            raise RackError(f"{entry.name} is in use by {holder}. Try again when that has ended.")
        try:
            yield device
        finally:
            lock.release()


def record_on(device: Device | None, command: Command, show: Callable[[bytes], None]) -> Recorded:
    for path in command.libraries:
        if not path.is_dir():
            raise InputError("is no folder of libraries.", path)
    with _place(device) as (transport, abi, env):
        folder = transport.scratch()
        recording = Recording(transport, folder, command.keeping)
        own = command.abi or abi
        variables = {**_SOURCES_PLEASE, **recording.prepare(own, check=own == abi)}
        if command.libraries:
            variables["LD_LIBRARY_PATH"] = ":".join(map(transport.push, command.libraries))
        local = isinstance(transport, LocalTransport)
        if local:
            status = _run_here(command, _joined({**os.environ, **env}, variables))
        else:
            status = _run_there(command, transport, folder, env, variables, show)
        return Recorded(recording.collect(), status, local)


@contextlib.contextmanager
def _place(device: Device | None) -> Iterator[tuple[Transport, str, Mapping[str, str]]]:
    if device is None:
        with contextlib.closing(LocalTransport()) as transport:
            yield transport, host_abi(), {}
        return
    machine = device.machine
    yield machine.transport, machine.system().runner_abi, {**_drivers(machine), **device.entry.env}


def _drivers(machine: Machine) -> dict[str, str]:
    env: dict[str, str] = {}
    for api in Api:
        with contextlib.suppress(ApiAbsent):
            env = _joined(env, machine.driver(api).env)
    return env


def _joined(env: Mapping[str, str], more: Mapping[str, str]) -> dict[str, str]:
    longer = {n: f"{more[n]}:{env[n]}" for n in _SEARCH_PATHS if more.get(n) and env.get(n)}
    return {**env, **more, **longer}


def _run_here(command: Command, env: Mapping[str, str]) -> Exit | None:
    """It keeps this terminal and this process group, so Ctrl-C reaches it too."""
    if not shutil.which(command.argv[0], path=env.get("PATH")):
        raise InputError(f"there is no program {command.argv[0]} that can be run. Check its path.")
    with subprocess.Popen(command.argv, env=env, stdout=command.stdout) as child:
        try:
            code = child.wait(command.timeout)
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            child.kill()
            _end_children(env["HARNESS_JOURNAL"])
            return None
    if code == -signal.SIGINT:
        return None
    return Exit(code=code) if code >= 0 else Exit(signal=-code)


def _end_children(journal: str) -> None:
    """They are known by the name of this run's journal in their environment."""
    mark = os.fsencode(f"HARNESS_JOURNAL={journal}")
    for environ in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if mark in environ.read_bytes().split(b"\0"):
                os.kill(int(environ.parent.name), signal.SIGKILL)


def exports(variables: Mapping[str, str]) -> str:
    """Shell lines that set them, so that a preloaded library reaches the program alone.

    Search paths are added to, since the device's driver may be on them.
    """
    return "".join(
        f"export {name}={shlex.quote(text)}"
        + (f'"${{{name}:+:${name}}}"\n' if name in _SEARCH_PATHS else "\n")
        for name, text in variables.items()
    )


def _run_there(
    command: Command,
    transport: Transport,
    folder: str,
    env: Mapping[str, str],
    variables: Mapping[str, str],
    show: Callable[[bytes], None],
) -> Exit | None:
    program, *arguments = command.argv
    words = [_pushed(program, transport) if "/" in program else program]
    words += [_pushed(word, transport) for word in arguments]
    script = f'exec 2>&1 </dev/null\n{exports(variables)}exec "$@"'
    process = transport.start(["sh", "-c", script, "sh", *words], env, folder)
    deadline = time.monotonic() + (command.timeout or _YEAR)
    try:
        while time.monotonic() < deadline and (data := process.receive(deadline)):
            show(data)
        return process.wait(deadline)
    except (TimeoutError, KeyboardInterrupt):
        return None
    finally:
        process.close()


def _pushed(word: str, transport: Transport) -> str:
    """A relative path of a file here, also after an option's `=`, becomes that of its copy."""
    option, equals, value = word.partition("=") if word.startswith("-") else ("", "", word)
    if not value or os.path.isabs(value) or not os.path.isfile(value):  # noqa: PTH113, PTH117
        return word
    return f"{option}{equals}{transport.push(Path(value))}"
