"""On PYTHONPATH, this takes from every Python process what Linux has and macOS lacks.

Each use of such a part fails, and is also written to the file that AS_ON_A_MAC names, so that a
failure which is caught still shows.
"""

import fcntl
import os
import platform
import select
import socket
import sys

LINUX_ONLY_MODULES = ("pyopencl", "vulkan")
LINUX_ONLY_NAMES = {
    os: "sched_getaffinity sched_setaffinity pipe2 pidfd_open memfd_create eventfd fdatasync "
    "posix_fadvise posix_fallocate O_TMPFILE O_PATH getxattr listxattr setxattr",
    fcntl: "F_SETPIPE_SZ F_GETPIPE_SZ",
    select: "epoll",
    socket: "TCP_QUICKACK TCP_KEEPIDLE SO_PEERCRED",
}


def refuse(what, error):
    with open(os.environ["AS_ON_A_MAC"], "a") as record:  # noqa: PTH123
        print(what, file=record)
    raise error(what)


def audit(event, arguments):
    if event == "os.fork":
        refuse("a fork without an exec", OSError)
    elif event == "import" and arguments[0] in LINUX_ONLY_MODULES:
        refuse(f"import {arguments[0]}", ImportError)
    elif event in ("open", "os.listdir", "os.scandir"):
        if str(arguments[0]).startswith(("/proc", "/sys/")):
            refuse(arguments[0], FileNotFoundError)
    elif event == "subprocess.Popen":
        _, command, _, env = arguments
        if "/proc/" in str(command):
            refuse(command, FileNotFoundError)
        # Only dyld's variable finds a library there.
        if env is not None and env is not os.environ:
            env["LD_LIBRARY_PATH"] = env.get("DYLD_LIBRARY_PATH", "")


platform.system = lambda: "Darwin"
platform.machine = lambda: "arm64"
for module, names in LINUX_ONLY_NAMES.items():
    for name in names.split():
        vars(module).pop(name, None)
sys.addaudithook(audit)
