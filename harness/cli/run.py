"""Run cases or models on the devices and print the matrix.

Where the folder has no cases it runs the built-in ones, and where it has no devices.yaml it uses
this machine's GPU and a CPU driver. Files may lie anywhere, and a case's name from the matrix
works as an argument.

This is pytest, and takes all of its arguments. `pytest --help` has the rest, under "GPU cases".
  -k WORD           select by case, device, tag, GPU, API or version
  --where SELECTOR  select exactly, as in family=Mali,api=vulkan
  --device NAME     run on this device only; may be repeated
  --runtime SPEC    run models on this release or library; may be repeated
  --input FILE      give models this .npy, .npz or picture
  --tolerance X     the error that a model's outputs may have
  --full            also run the cases marked `library`
  --resume          continue the latest run of this selection
  --inventory FILE  the devices (default: devices.yaml)
  --results DIR     where runs are stored (default: results, beside devices.yaml)

Example:
  harness run -k adreno
  harness run hand.tflite --runtime ai-edge-litert==2.2.0 --runtime ai-edge-litert==2.4.1
  harness run builtin --full --device s23
"""

import argparse
import os
from typing import Any

from harness.project import project_root


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [pytest arguments]"
    parser.set_defaults(passed_on=[])


class _OwnName:
    """A plugin without which usage errors would speak of `pytest.main()`."""

    def pytest_addoption(self, parser: Any) -> None:
        parser.prog = "harness run"


def run(args: argparse.Namespace) -> int:
    import pytest

    from harness.plugin.options import AS_HARNESS_RUN

    # Left to itself pytest would take its root from files that lie elsewhere.
    root = f"--rootdir={os.path.relpath(project_root())}"
    return int(pytest.main([AS_HARNESS_RUN, root, *args.passed_on], [_OwnName()]))
