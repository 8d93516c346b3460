"""What a test holds of each server, phone and board."""

import json
import platform
import select
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from harness.devices.entry import Entry, Kind
from harness.transport import adb_server
from tests.rack import image

PATIENCE = 120


class Child:
    """One of this package's programs, which answers each line of JSON with another."""

    def __init__(self, prefix, module):
        start = f"import sys; sys.path.append(sys.argv[1]); import {module}; {module}.main()"
        self.process = subprocess.Popen(
            [*prefix, sys.executable, "-I", "-S", "-B", "-c", start, Path(__file__).parent],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self._turn = threading.Lock()

    def tell(self, *words):
        print(json.dumps(words, default=str), file=self.process.stdin, flush=True)

    def answer(self):
        assert select.select([self.process.stdout], [], [], PATIENCE)[0], "the rack is stuck"
        line = self.process.stdout.readline()
        assert line, "a part of the rack has died; see its standard error"
        return json.loads(line)

    def ask(self, *words):
        with self._turn:
            self.tell(*words)
            return self.answer()

    def close(self):
        if self.process.stdout.closed:
            return
        try:
            self.process.communicate(timeout=PATIENCE)
        finally:
            self.process.kill()


class Server:
    def __init__(self, keeper, adb, port, socket, env):
        self._keeper, self._start = keeper, ("start", adb, port, env)
        self.port = port
        self.address = f"127.0.0.1:{port}"
        """For a process inside the rack."""
        self.outside = f"localfilesystem:{socket}"
        """For any process."""
        keeper.ask("relay", socket, port)

    def start(self):
        """It comes back knowing no phones; the harness connects them."""
        self._keeper.ask(*self._start)

    def kill(self):
        self._keeper.ask("kill", self.port)

    def ask(self, service):
        with adb_server.find_server(self.outside).client(PATIENCE) as client:
            connection = client.make_connection()
            connection.send_command(service)
            connection.check_okay()
            return connection.read_string_block()


class Member:
    """A phone or a board. `server` is None where it is reached by ssh."""

    def __init__(self, name, root, port, server):
        self.name, self.root, self.port, self.server = name, root, port, server
        self.address = f"127.0.0.1:{port}" if server else name
        self.child = None

    def entry(self, **changes):
        """For use in the test's own process."""
        kind, server = (Kind.ADB, self.server.outside) if self.server else (Kind.SSH, None)
        usual = {"adb_server": server, "allow_software": True, "native": True}
        return Entry(**{"name": self.name, "kind": kind, "address": self.address} | usual | changes)

    def described(self):
        """Its keys in an inventory that is read inside the rack."""
        if self.server is None:
            return {"ssh": self.address, "allow_software": True}
        return {"adb": self.address, "adb_server": self.server.address, "allow_software": True}

    def freeze(self):
        self.child.ask("signal_daemon", signal.SIGSTOP)

    def thaw(self):
        self.child.ask("signal_daemon", signal.SIGCONT)

    def unplug(self):
        self.child.ask("unplug")

    def plug(self):
        self.child.ask("plug")

    def reboot(self, reason="kernel_panic", downtime=0.5):
        """Returns while it is down. It comes back by itself, with a new boot id."""
        self.child.ask("reboot", reason, downtime)

    def processes(self):
        """The commands of all but its daemon."""
        return self.child.ask("processes")

    def leftovers(self, timeout=30):
        deadline = time.monotonic() + timeout
        while (running := self.processes()) and time.monotonic() < deadline:
            time.sleep(0.05)
        return running

    def install(self, name, body):
        """Replace or add a command, as a shell script."""
        android = self.root / "system/bin"
        image.script((android if android.exists() else self.root / "bin") / name, body)


class Phone(Member):
    def furnish(self, number):
        abi = {"aarch64": "arm64-v8a"}.get(platform.machine(), platform.machine())
        self.props = {}
        self.set_props(
            {
                "ro.product.manufacturer": "Virtual",
                "ro.product.model": f"Virtual Phone {number}",
                "ro.serialno": f"VIRTUAL{number:04}",
                "ro.soc.model": "virtual",
                "ro.build.version.release": "14",
                "ro.build.version.sdk": "34",
                "ro.build.fingerprint": "virtual/virtual/virtual:14/VIRTUAL/1:user/test-keys",
                "ro.product.cpu.abilist": abi,
            }
        )
        self.set_heat(0, 30.0)
        self.set_battery(100)
        self.dumpsys("power", "  mWakefulness=Awake\n")

    def set_props(self, props):
        self.props |= props
        self._write("props", "".join(f"[{key}]: [{text}]\n" for key, text in self.props.items()))

    def dumpsys(self, service, text):
        self._write(f"dumpsys/{service}", text)

    def set_heat(self, status, degrees):
        sensor = f"\tTemperature{{mValue={degrees}, mType=3, mName=SKIN, mStatus={status}}}"
        text = f"Thermal Status: {status}\nCurrent temperatures from HAL:\n{sensor}\n"
        self.dumpsys("thermalservice", text)

    def set_battery(self, level):
        text = f"  health: 2\n  present: true\n  level: {level}\n  scale: 100\n  temperature: 280\n"
        self.dumpsys("battery", text)

    def log(self, text):
        with (self.root / "virtual/logcat").open("a") as logcat:
            logcat.write(text)

    def unauthorize(self):
        """Until `plug`."""
        self.child.ask("pose", "locked")

    def pose_as_android_6(self):
        """Until `plug`."""
        self.child.ask("pose", "old")

    def limit_storage(self, size):
        """/data/local/tmp becomes empty and this small, and no longer shows under `root`."""
        self.child.ask("limit_storage", size)

    def _write(self, name, text):
        draft = self.root / "virtual/draft"
        draft.write_text(text)
        draft.replace(self.root / "virtual" / name)
