"""Starting a native runner by a command line of the test's choice."""

import os
import subprocess
import tempfile

from tests.runner.wire import Wire

LOAD_OPENCL = {"api": "opencl", "platform_info": [0x902], "device_info": [0x102B]}
LOAD_GLES = {"api": "gles", "strings": [0x1F01], "integers": [0x90DE], "by_axis": [0x91BE]}


class Started(Wire):
    """With a socket, both directions share it, as they do under adbd."""

    def __init__(self, argv, env=None, sockets=None):
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.calls = []
        ours, theirs = sockets or (None, subprocess.PIPE)
        env = {**os.environ, **(env or {})}
        self.process = subprocess.Popen(
            argv, stdin=theirs, stdout=theirs, stderr=self._log, env=env, bufsize=0
        )
        if sockets:
            theirs.close()
            self.process.stdin = ours.makefile("wb", 0)
            self.process.stdout = ours.makefile("rb", 0)
        self.hello = self.receive()

    def prepare_canary(self, source):
        """Buffer 1, program 2 and kernel 3 on OpenCL. Returns a launch of them."""
        self.ok("load", **LOAD_OPENCL)
        self.ok("open", device=0)
        self.ok("buffer", id=1, size=64, flags=1)
        self.ok("program", id=2, source=source.encode())
        self.ok("kernel", id=3, program=2, name="canary")
        return {"kernel": 3, "global": [16], "arguments": [{"object": 1}]}
