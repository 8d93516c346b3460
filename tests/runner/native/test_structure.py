"""The runner's files can be read from the bottom up: none includes or calls one that uses it."""

import re
import subprocess
from graphlib import TopologicalSorter

from harness.runner.build import INCLUDE, NATIVE
from tests.parts import program


def bottom_up(uses):
    """Raises CycleError, which names the files."""
    return list(TopologicalSorter(uses).static_order())


def test_includes_run_one_way():
    uses = {}
    for file in NATIVE.glob("*.[ch]"):
        included = set(re.findall(r'#include "(\w+)\.h"', file.read_text()))
        uses.setdefault(file.stem, set()).update(included - {file.stem})
    order = bottom_up(uses)
    assert order.index("request") < order.index("reply") < order.index("main")


def test_calls_run_one_way(tmp_path):
    flags = ["-c", "-D_GNU_SOURCE", '-DHARNESS_ABI=""', "-I", INCLUDE]
    subprocess.run([program("gcc"), *flags, *NATIVE.glob("*.c")], cwd=tmp_path, check=True)

    def symbols(file, which):
        command = [program("nm"), "--extern-only", "--just-symbols", which, file]
        return subprocess.check_output(command, text=True).split()

    files = list(tmp_path.glob("*.o"))
    homes = {name: file.stem for file in files for name in symbols(file, "--defined-only")}
    uses = {
        file.stem: {homes[name] for name in symbols(file, "--undefined-only") if name in homes}
        for file in files
    }
    assert bottom_up(uses)[-1] == "main"
