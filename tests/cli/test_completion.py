import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.parts import program

# Calls what `complete` registered, as bash does for a Tab at the end of the line.
TAB = """
eval "$(harness completion bash)"
COMP_LINE=$1 COMP_POINT=${#1} COMP_TYPE=9
"$(complete -p harness | sed 's/.* -F \\([^ ]*\\).*/\\1/')" harness
printf '%s\\n' "${COMPREPLY[@]}"
"""


def completions(line, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [program("bash"), "-c", TAB, "bash", line]
    env = os.environ | {"PATH": path}
    return set(subprocess.check_output(command, cwd=folder, env=env, text=True).split())


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("harness rep", {"report", "repro"}),
        ("harness matrix --format ju", {"junit"}),
        ("harness run --res", {"--resume", "--results"}),
        ("harness run --full --device s", {"s23", "s24"}),
        ("harness run han", {"hand.tflite"}),
        ("harness doctor --inventory broken.yaml --device ", set()),
    ],
)
def test_tab_in_bash(line, offered, tmp_path):
    (tmp_path / "devices.yaml").write_text("devices: {s23: {adb: A}, s24: {adb: B}, p8: {adb: C}}")
    (tmp_path / "broken.yaml").write_text("devices: [")
    (tmp_path / "hand.tflite").touch()
    assert completions(line, tmp_path) == offered
