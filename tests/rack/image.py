"""The root folder of a virtual phone or board, before anything is mounted in it."""

import functools
import os
import shutil
import subprocess
import uuid
from pathlib import Path

from tests import parts

_FOLDERS = "bin etc usr sys proc tmp run dev/pts dev/shm virtual home/virtual var/tmp"
_FROM_ETC = ("ld.so.cache", "OpenCL", "alternatives")
_NOT_LINKED = {"reboot", "halt", "poweroff"}

_REBOOT = 'echo "reboot,${1:-shell}" >/virtual/reboot; sleep 60'
_ANDROID_TOOLS = {
    "getprop": """\
read -r booted </virtual/booted; read -r reason </virtual/boot_reason
all() {
  cat /virtual/props; echo "[sys.boot_completed]: [$booted]"; echo "[sys.boot.reason]: [$reason]"
}
if [ $# = 0 ]; then all; else all | sed -n "s/^\\[$1\\]: \\[\\(.*\\)\\]$/\\1/p"; fi""",
    "dumpsys": """cat "/virtual/dumpsys/$1" 2>/dev/null || echo "Can't find service: $1" >&2""",
    # A line is kept as `-v threadtime` prints it, with the writer's uid where a test gives one.
    "logcat": """case "$*" in
  *"-v raw"*) pid=$(echo "$*" | sed 's/.*--pid=//; s/ .*//')
    sed -n "s/^[^ ]* [^ ]* *2000 *$pid [^:]*: //p" /virtual/logcat;;
  *) cat /virtual/logcat;;
esac""",
    # As if its caller had used liblog.
    "log": 'echo "01-01 00:00:00.000  2000 $PPID $PPID I $2: $3" >>/virtual/logcat',
    "input": """[ "$*" = "keyevent KEYCODE_WAKEUP" ] &&
echo "  mWakefulness=Awake" >/virtual/dumpsys/power""",
}


def build(root, name, android, shared):
    for folder in [*_FOLDERS.split(), *(path[1:] for path in shared)]:
        (root / folder).mkdir(parents=True, exist_ok=True)
    for node in ("null", "zero", "full", "random", "urandom"):
        (root / "dev" / node).touch()
    (root / "dev/ptmx").symlink_to("pts/ptmx")
    (root / "dev/fd").symlink_to("/proc/self/fd")
    for link in ("lib", "lib64", "sbin"):
        (root / link).symlink_to(f"usr/{link}")
    _etc(root / "etc", name)
    for file, text in {"boot_id": f"{uuid.uuid4()}\n", "booted": "1", "logcat": ""}.items():
        (root / "virtual" / file).write_text(text)
    (root / "virtual/vmstat").write_text("oom_kill 0\n")
    (root / "virtual/boot_reason").write_text("reboot")
    os.mkfifo(root / "virtual/reboot")
    script(root / "bin/reboot", _REBOOT)
    shell = parts.program("mksh" if android else "dash")
    (root / "bin/sh").symlink_to(Path(shell).resolve())
    if android:
        for folder in ("system/bin", "vendor/etc", "data/local/tmp", "virtual/dumpsys"):
            (root / folder).mkdir(parents=True)
        (root / "vendor/etc/public.libraries.txt").write_text("libOpenCL.so\n")
        for tool, body in _ANDROID_TOOLS.items():
            script(root / "system/bin" / tool, body)
        toybox, applets = _toybox()
        for applet in applets:
            (root / "bin" / applet).symlink_to(toybox)


def script(path, body):
    path.unlink(missing_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def _etc(etc, name):
    (etc / "passwd").write_text(
        "root:x:0:0::/:/bin/sh\nsshd:x:100:100::/run:/bin/false\n"
        "virtual:x:2000:2000::/home/virtual:/bin/sh\n"
    )
    (etc / "group").write_text("root:x:0:\nvirtual:x:2000:\n")
    (etc / "machine-id").write_text(f"virtual-{name}\n")
    (etc / "os-release").write_text('PRETTY_NAME="Virtual Linux"\n')
    for item in _FROM_ETC:
        source = Path("/etc", item)
        if item == "alternatives":
            # Only what PoCL and glibc look up; there are hundreds.
            (etc / item).mkdir()
            for link in source.glob("l[di]*"):
                (etc / item / link.name).symlink_to(link.readlink())
        elif source.is_dir():
            shutil.copytree(source, etc / item)
        elif source.exists():
            shutil.copy(source, etc)


@functools.cache
def _toybox():
    toybox = Path(parts.program("toybox")).resolve()
    listing = subprocess.run([toybox], capture_output=True, text=True, check=True).stdout
    return toybox, sorted(set(listing.split()) - _NOT_LINKED)
