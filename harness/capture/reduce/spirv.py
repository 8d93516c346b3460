"""Shrinks SPIR-V with spirv-reduce, whose test asks this process over its own input and output."""

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from harness.gpu.spirv.tools import tool_environment, tool_path

_TEST = 'echo "harness-try $1"; read -r answer && exit "$answer"\n'
_QUESTION = re.compile(rb"harness-try (\S+)")


def shrink_spirv(
    spirv: bytes, still_fails: Callable[[bytes], bool], may_stop: Callable[[], None]
) -> str | None:
    """Why spirv-reduce gave up early, if it did. Either callback may raise to end it."""
    program = tool_path("spirv-reduce")
    # The layout rules that count are Vulkan's, and each candidate is checked against those.
    command = [str(program), "--skip-block-layout", "--step-limit=4000000000", "in.spv"]
    with tempfile.TemporaryDirectory(prefix="harness-reduce-") as name:
        Path(name, "in.spv").write_bytes(spirv)
        Path(name, "test.sh").write_text(_TEST)
        with subprocess.Popen(
            [*command, "-o", "out.spv", "--", "/bin/sh", "test.sh"],
            cwd=name,
            env=tool_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            process_group=0,
        ) as process:
            assert process.stdin and process.stdout
            line = b""
            try:
                for line in process.stdout:
                    may_stop()
                    if question := _QUESTION.search(line):
                        file = Path(name, question[1].decode())
                        answer = b"0\n" if still_fails(file.read_bytes()) else b"1\n"
                        file.unlink()
                        with suppress(BrokenPipeError):
                            os.write(process.stdin.fileno(), answer)
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
    if process.returncode == 0:
        return None
    said = line.decode(errors="replace").strip()
    return f"spirv-reduce ended with status {process.returncode}: {said}"
