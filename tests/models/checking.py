"""Checking a model on a real runtime, without pytest's plugin."""

from harness.subjects.runtimes.choose import versions_for
from harness.subjects.subject import run_workload
from harness.subjects.workload import Workload
from tests.parts import x86_only
from tests.subjects.workloads import software

LAVAPIPE = "mesa-lavapipe=26.2.3"


def check(model, env=None, runtime=None, driver=LAVAPIPE, **keys):
    x86_only("conda-forge's drivers")
    [(chosen, version)] = versions_for(model, [runtime] if runtime else [])
    api = chosen.apis(version)[0]
    keys = {"runs": 2, "framework": chosen.name, "api": api, **keys}
    case = Workload(name=model.name, file=model, line=0, model=model, **keys)
    with software(driver, env) as device:
        return run_workload(case, version, device)


def figures(seen):
    return {each.name: each.value for each in seen.measurements}
