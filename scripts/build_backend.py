"""hatchling, with the device programs built into each wheel.

hatchling asks for the same requirements for a wheel and for an editable install. Only the wheel
needs the compiler, which is 350 MB, so this backend asks for it there alone.
"""

import os
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import hatchling.build
from hatchling.build import *  # noqa: F403
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# What harness/runner/build.py imports.
_BUILDER_NEEDS = ["filelock", "platformdirs"]


def get_requires_for_build_wheel(config_settings: dict[str, Any] | None = None) -> list[str]:
    project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
    usual = hatchling.build.get_requires_for_build_wheel(config_settings)
    return [*usual, *_BUILDER_NEEDS, *project["optional-dependencies"]["compiler"]]


class DevicePrograms(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="harness-wheel-")
        # A checkout builds each program on first use, and again when its sources change.
        if version == "editable":
            return
        sys.path.insert(0, self.root)
        from harness.runner.prebuild import prebuild

        # An install leaves no compiler's cache in the user's home.
        os.environ.setdefault("HARNESS_CACHE", f"{self._scratch.name}/cache")
        programs = Path(self._scratch.name, "prebuilt")
        prebuild(programs)
        build_data["force_include"][str(programs)] = "harness/runner/prebuilt"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
