"""The example workflow's own shell steps, and the resume that they lean on."""

import os
import sys
from pathlib import Path

import yaml

from tests.parts import ROOT


def step(project, name):
    steps = yaml.safe_load((ROOT / "examples/nightly/nightly.yml").read_text())["jobs"]["rack"]
    (script,) = (step["run"] for step in steps["steps"] if step.get("name") == name)
    env = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "RESULTS": str(project.root / "results"),
    }
    # As the checkout does.
    (project.root / "junit.xml").unlink(missing_ok=True)
    return project.popen(["bash", "-ec", script], env, cwd=project.root).wait(timeout=300)


def test_a_red_night_stays_red_and_a_dead_one_is_not_last_night_again(project):
    project.cases("def test_cell(opencl): pass\ndef test_ordinary(): assert False")
    assert step(project, "Run") == 1

    project.cases("def test_cell(opencl): pass")
    project.write(
        "cases/test_dies.py",
        "import os\nif not os.path.exists('again'):\n    open('again', 'w')\n    os._exit(1)",
    )
    assert step(project, "Run") == 1
