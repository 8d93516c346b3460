"""The project that the manual's examples speak of. Its phone is a software device by that name."""

import json
import os
import re
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

from PIL import Image

from harness.cache import cache_folder
from harness.cli import main
from tests.docs.examples import blocks
from tests.layers import miscompile_env
from tests.models.made import tflite_network
from tests.parts import ROOT, need
from tests.project import Project

INVENTORY = """
devices:
  s23: {software: default, tags: [adreno, nightly]}
  cpu: {software: default}
"""
GOOD = "kernel void prefill(global int *x) { *x = 1; }\n"
BAD = GOOD.replace("1", "undeclared")
LLM = f"""
import pytest

@pytest.mark.parametrize("weights", ["int4"])
def test_prefill(opencl, weights):
    opencl.compile({BAD!r})
"""
ENGINE = 'def test_prefill(opencl, subject): opencl.compile(subject.path / "matmul.cl")'
VERSIONS = ("0.10.11", "0.10.14")
PROGRAM = f"""#!{sys.executable}
import pyopencl
context = pyopencl.create_some_context(False)
queue, x = pyopencl.CommandQueue(context), pyopencl.Buffer(context, 1, 4)
pyopencl.Program(context, {GOOD!r}).build().prefill(queue, (1,), None, x).wait()
"""
WORKLOAD = """
name: llama
versions: {"1": {path: .}}
workloads: [{name: decode, api: opencl, command: ../../llama-bench, proof: .}]
"""
LOG = "vkCreateComputePipelines failed -3\n"


def history():
    """Two nights, between which a Mali phone took Android 16 and broke."""
    nights = (("2026-12-24", "15"), ("2026-12-25", "16"))
    cases = ("cases/engine/subject.yaml::deeplab", "cases/test_llm.py::test_prefill[int4]")
    for (run, android), case, api, version in product(
        nights, cases, ("opencl", "vulkan"), VERSIONS
    ):
        broken = android == "16" and "deeplab" in case
        key = {"run": run, "case": case, "device": "pixel6", "api": api, "version": version}
        seen = {"outcome": "fail", "stage": "compile"} if broken else {"outcome": "pass"}
        yield key | seen | {"subject": "engine", "facts": {"family": "Mali", "android": android}}
    model = {"case": "hand.tflite", "subject": "litert", "version": "2.4.1", "outcome": "pass"}
    yield key | model | {"facts": {"model": "Pixel 6", "family": "Mali", "android": "16"}}


class Scratch(Project):
    def __init__(self, root):
        super().__init__(root, None)

    def furnish(self):
        self.write("devices.yaml", INVENTORY)
        self.write("pytest.ini", "[pytest]\ntestpaths = cases\naddopts = -p no:hypothesispytest\n")
        self.write("cases/test_llm.py", LLM)
        shutil.copytree(
            ROOT / "examples/pocl-regression/cases", self.root / "cases", dirs_exist_ok=True
        )
        self.write("cases/engine/__init__.py", "")
        self.write("cases/engine/test_llm.py", ENGINE)
        versions = "".join(f"  {name}: {{path: {name}}}\n" for name in VERSIONS)
        self.write("cases/engine/subject.yaml", f"name: engine\nversions:\n{versions}")
        for name in VERSIONS:
            self.write(f"cases/engine/{name}/matmul.cl", GOOD)
        for name in ("my-program", "llama-bench"):
            self.write(name, PROGRAM).chmod(0o755)
        self.write("conv.cl", BAD)
        self.write("run.log", LOG)
        self.write("home/kernels/conv.cl", GOOD)
        self.write("home/tests/sum.amber", blocks("amber")[0].text)
        self._store_runs()
        return self

    def _store_runs(self):
        """Under fixed dates, so that the latest is the same whatever today is."""
        self.pytest("cases/test_llm.py", "--device=s23", "--results=rack2/results", status=1)
        self.write("cells.json", json.dumps(list(history())))
        self.write("more.jsonl", json.dumps(next(history())))
        into = f"--results={self.root / 'results'}"
        assert main(["import", str(self.root / "rack2/results"), "--run=2026-12-25", into]) == 0
        assert main(["import", str(self.root / "cells.json"), into]) == 0

    def copy(self, folder):
        return Scratch(shutil.copytree(self.root, folder))

    def provide(self, line):
        """What a line takes to be there already, where making it for all would be in the way."""
        for name in ("results/samples", "examples"):
            if name in line:
                shutil.copytree(ROOT / name, self.root / name)
        if "hand.tflite" in line:
            tflite_network(self.root / "hand.tflite", channels=4)
            Image.new("RGB", (32, 32), "teal").save(self.root / "photo.png")
        if "piglit" in line:
            need(list(Path("/usr/lib").glob("*/piglit")), "piglit")
        if "locate decode" in line:
            self.write("cases/llama/subject.yaml", WORKLOAD)
        if re.search(r"(run|reduce|repro) wrong-kernel", line):
            self._locate(line)
        for name in re.findall(r"--reduced (\S+\.cl)", line):
            self.write(name, BAD)
        captures = re.findall(r"harness run (cases/llama)", line)
        for pair in re.findall(r"--compare (\S+) (\S+)", line):
            captures += pair
        for folder in captures:
            options = "--data", "--out", folder, "--device=cpu"
            self.harness("capture", *options, "--", "./my-program")

    def _locate(self, line):
        """Has the phone take a sine for a cosine, and finds that."""
        env = json.dumps(miscompile_env("Sin", "Cos"))
        self.write("devices.yaml", INVENTORY.replace("tags:", f"env: {env}, tags:"))
        tflite_network(self.root / "hand.tflite", channels=4)
        self.harness("locate", "hand.tflite", "--device=s23", "--out=wrong-kernel", status=1)
        if "repro" in line:
            self.harness("run", "wrong-kernel", "--device=s23", status=1)
            self.harness("reduce", "wrong-kernel", "--device=s23", "--out=small", "--budget=1")

    def shell(self, line, rack=None, **env):
        """Runs a line as a reader would, with a log on its standard input."""
        tools = [Path(sys.executable).parent, *([Path(rack.adb).parent] if rack else [])]
        env["PATH"] = os.pathsep.join([*map(str, tools), os.environ["PATH"]])
        env |= {"HOME": str(self.root / "home"), "HARNESS_CACHE": str(cache_folder(""))}
        command = ["bash", "-o", "pipefail", "-c", line]
        how = {"cwd": self.root, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with (self.root / "run.log").open() as log:
            process = (rack or self).popen(command, env, stdin=log, text=True, **how)
        with process:
            return process.communicate()[0], process.returncode
