"""A Mac at the desk, as far as Linux can show it. None of this has run on macOS."""

import subprocess
import sys
import tomllib
import zipfile

import pytest
import yaml
from packaging.requirements import Requirement

from tests.parts import ROOT
from tests.plugin.phones import PhoneProject
from tests.rack import Rack

MAC = {"sys_platform": "darwin", "platform_system": "Darwin", "platform_machine": "arm64"}
CASES = '''
def test_opencl(opencl): scaled(opencl)

def test_glsl_is_compiled_here(vulkan):
    vulkan.compile("""#version 450
    layout(local_size_x = 1) in;
    layout(binding = 0) buffer X { uint x[]; };
    void main() { x[gl_GlobalInvocationID.x] += 1; }
    // %s""")
'''


def test_phones_run_without_what_only_linux_has(tmp_path):
    record = tmp_path / "refused"
    env = {"PYTHONPATH": str(ROOT / "tests/mac"), "AS_ON_A_MAC": str(record)}
    with Rack(tmp_path / "rack", phones=2, drivers=False) as rack:
        project = PhoneProject(tmp_path / "project", rack)
        inventory = yaml.safe_load((project.root / "devices.yaml").read_text())
        inventory["devices"] |= {
            "here": {"local": True},
            "cpu": {"software": "default"},
            "mesa": {"compile_only": "adreno750"},
        }
        project.write("devices.yaml", yaml.safe_dump(inventory))
        # The comment keeps the shader out of the cache, so that glslang has to run.
        project.cases(CASES % tmp_path)
        said = project.harness("run", env=env)
        project.harness("report", "--out", "site", env=env)
    cells = {(cell["device"], cell["api"], cell["outcome"]) for cell in project.cells()}
    assert cells == {(f"phone{n}", api, "pass") for n in (0, 1) for api in ("opencl", "vulkan")}
    assert said.count("local, software and compile-only devices need Linux") == 3
    assert not record.exists(), record.read_text()


@pytest.mark.slow
def test_the_dependencies_resolve_for_apple_silicon(tmp_path):
    """pip reads markers as this machine's whatever the platform, so they are applied here."""
    pip = [sys.executable, "-m", "pip", "--quiet"]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    listed = map(
        Requirement, project["dependencies"] + project["optional-dependencies"]["compiler"]
    )
    wanted = {
        each.name: f"{each.name}{each.specifier}"
        for each in listed
        if not each.marker or each.marker.evaluate(MAC)
    }
    # adbutils has no wheel for it, so pip builds one there. That must need no compiler.
    build = ["wheel", "--no-deps", "--no-binary=adbutils", f"--wheel-dir={tmp_path}"]
    subprocess.run([*pip, *build, wanted["adbutils"]], check=True)
    (built,) = tmp_path.glob("adbutils-*.whl")
    assert built.name.endswith("-none-any.whl")
    assert not [name for name in zipfile.ZipFile(built).namelist() if name.endswith(".so")]

    target = ["--platform=macosx_14_0_arm64", "--python-version=3.12", "--only-binary=:all:"]
    places = [f"--find-links={tmp_path}", f"--target={tmp_path / 'unused'}"]
    subprocess.run([*pip, "install", "--dry-run", *target, *places, *wanted.values()], check=True)
