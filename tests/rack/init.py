"""Process 1 of a virtual phone or board: runs its daemon until standard input ends."""

import contextlib
import json
import os
import select
import signal
import socket
import struct
import sys
import threading
import time
import uuid
from pathlib import Path

import confine

USER = 2000
BOOT_TIME = 0.3


class Machine:
    def __init__(self, root, daemon, env, port, shared):
        self.root, self.daemon, self.env, self.port = Path(root), daemon, env, port
        self.pid = None
        self.impostor = None
        self.later = []
        self.mount(shared)
        self.plug()

    def mount(self, shared):
        for folder in ("/usr", "/sys", *shared):
            confine.bind(folder, self.root / folder[1:])
        for node in ("null", "zero", "full", "random", "urandom"):
            confine.bind(f"/dev/{node}", self.root / "dev" / node, writable=True)
        confine.mount("devpts", self.root / "dev/pts", "devpts", 0, "newinstance,ptmxmode=0666")
        confine.mount("proc", self.root / "proc", "proc")
        confine.bind(self.root / "virtual/boot_id", self.root / "proc/sys/kernel/random/boot_id")
        confine.bind(self.root / "virtual/vmstat", self.root / "proc/vmstat")

    def limit_storage(self, size):
        confine.mount("tmpfs", self.root / "data/local/tmp", "tmpfs", 0, f"size={size}")

    def plug(self):
        """Returns once the daemon listens."""
        if self.impostor:
            self.unplug()
        if self.pid is None:
            self.pid = os.fork()
            if not self.pid:
                self.run_daemon()
        while not self.listening():
            if not Path(f"/proc/{self.pid}").exists():
                raise SystemExit((self.root / "virtual/daemon.log").read_text())
            time.sleep(0.01)

    def run_daemon(self):
        try:
            log = os.open(self.root / "virtual/daemon.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
            for descriptor, source in enumerate([os.open(os.devnull, os.O_RDONLY), log, log]):
                os.dup2(source, descriptor)
            for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGHUP, signal.SIGINT):
                signal.signal(number, signal.SIG_DFL)
            confine.become(USER, self.root)
            os.execve(self.daemon[0], self.daemon, self.env)
        except OSError as error:
            print(error, file=sys.stderr, flush=True)
        finally:
            os._exit(1)

    def listening(self):
        tables = [path.read_text() for path in Path("/proc/net").glob("tcp*")]
        rows = (line.split() for table in tables for line in table.splitlines())
        return any(row[1].endswith(f":{self.port:04X}") and row[3] == "0A" for row in rows)

    def table(self):
        """Whether each live process of this machine is its daemon's, and its command."""
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                program = (folder / "exe").readlink().name
                command = (folder / "cmdline").read_text(errors="replace").replace("\0", " ")
                found[int(folder.name)] = program.startswith(("adbd", "sshd")), command
        del found[1]
        return found

    def processes(self):
        return [command for daemon, command in self.table().values() if not daemon]

    def signal_daemon(self, number):
        pids = [pid for pid, (daemon, _) in self.table().items() if daemon]
        _signal(pids, number)
        return pids

    def unplug(self):
        self.later.clear()
        self.write("booted", "1")
        if self.impostor:
            for connection in self.impostor:
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
                connection.close()
        while self.signal_daemon(signal.SIGKILL) or self.listening():
            time.sleep(0.01)
        self.pid = self.impostor = None

    def reboot(self, reason, downtime=0.5):
        # Stopped first, so that nothing gets to report the death of anything else.
        _signal(self.table(), signal.SIGSTOP)
        while table := self.table():
            _signal(table, signal.SIGKILL)
            time.sleep(0.01)
        self.unplug()
        self.write("boot_id", f"{uuid.uuid4()}\n")
        self.write("boot_reason", reason)
        self.write("booted", "")
        self.write("logcat", "")
        up = time.monotonic() + downtime
        self.later = [(up, self.plug), (up + BOOT_TIME, lambda: self.write("booted", "1"))]

    def pose(self, role):
        """Debian's adbd cannot ask for a key or be old, so a few lines here answer in its place."""
        self.unplug()
        self.impostor = [socket.create_server(("127.0.0.1", self.port))]
        reply = {"locked": _demand_key, "old": _lack_shell_v2}[role]
        threading.Thread(target=_accept, args=[self.impostor, reply], daemon=True).start()

    def write(self, name, text):
        (self.root / "virtual" / name).write_text(text)


def _demand_key(command, argument):
    public_key = 3
    return None if (command, argument) == (b"AUTH", public_key) else (b"AUTH", 1, 0, os.urandom(20))


def _lack_shell_v2(command, argument):
    answers = {b"CNXN": (b"CNXN", 1 << 24, 4096, b"device::"), b"OPEN": (b"CLSE", 0, argument, b"")}
    return answers.get(command)


def _accept(sockets, reply):
    with contextlib.suppress(OSError):
        while True:
            sockets.append(sockets[0].accept()[0])
            threading.Thread(target=_serve, args=[sockets[-1], reply], daemon=True).start()


def _serve(connection, reply):
    header = struct.Struct("<4s4I4s")
    with contextlib.suppress(OSError, struct.error):
        while True:
            message = connection.recv(header.size, socket.MSG_WAITALL)
            command, argument, _, size, _, _ = header.unpack(message)
            if size:
                connection.recv(size, socket.MSG_WAITALL)
            if answer := reply(command, argument):
                *words, data = answer
                magic = bytes(byte ^ 0xFF for byte in words[0])
                connection.sendall(header.pack(*words, len(data), sum(data), magic) + data)


def _signal(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def _reap(*_):
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def main():
    if os.getpid() != 1 or Path("/proc/self").readlink().name != "1":
        raise SystemExit("a virtual machine needs a process namespace of its own")
    confine.seal()
    signal.signal(signal.SIGCHLD, _reap)
    machine = Machine(*json.loads(sys.stdin.readline()))
    button = os.open(machine.root / "virtual/reboot", os.O_RDWR)
    print("null", flush=True)
    while True:
        wait = max(0, machine.later[0][0] - time.monotonic()) if machine.later else None
        ready = select.select([sys.stdin, button], [], [], wait)[0]
        if button in ready:
            machine.reboot(os.read(button, 256).decode().strip() or "kernel_panic")
        elif ready:
            if not (line := sys.stdin.readline()):
                return
            name, *args = json.loads(line)
            print(json.dumps(getattr(machine, name)(*args)), flush=True)
        else:
            machine.later.pop(0)[1]()
