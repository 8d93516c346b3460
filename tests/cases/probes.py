"""The library's probes as plain functions, to run beneath the layers without a pytest process."""

import inspect
import itertools
from dataclasses import dataclass
from functools import partial
from importlib import import_module

from harness.results.cell import Api
from tests.gpu.running import CL, VK
from tests.parts import ROOT

APIS = {"gpu": (CL, VK), "opencl": (CL,), "vulkan": (VK,), "gles": (Api.GLES,)}


@dataclass(frozen=True)
class Probe:
    name: str
    apis: tuple
    forms: tuple
    """The function with each choice of its parameters, apart from the risky choices."""
    risky: bool


def _choices(mark):
    name, values = mark.args
    for value in values:
        if not hasattr(value, "marks"):
            yield {name: value}
        elif all(each.name != "risky" for each in value.marks):
            yield {name: value.values[0]}


def _probe(function):
    marks = getattr(function, "pytestmark", [])
    axes = [_choices(mark) for mark in marks if mark.name == "parametrize"]
    forms = [
        partial(function, **{name: value for part in parts for name, value in part.items()})
        for parts in itertools.product(*axes)
    ]
    apis = APIS[next(iter(inspect.signature(function).parameters))]
    apis += tuple(Api(mark.args[0]) for mark in marks if mark.name == "also")
    return Probe(function.__name__, apis, tuple(forms), any(m.name == "risky" for m in marks))


PROBES = [
    _probe(function)
    for path in sorted((ROOT / "cases" / "probes").glob("test_*.py"))
    for name, function in vars(import_module(f"cases.probes.{path.stem}")).items()
    if name.startswith("test_")
]
