import inspect
import re

from harness.results.cell import Api
from tests.gpu.running import CL, VK, passes
from tests.parts import ROOT


def test_the_examples_of_the_manual_pass(cpu, tmp_path):
    page = (ROOT / "docs" / "cases.md").read_text()
    (tmp_path / "kernels").mkdir()
    for name, text in re.findall(r"`(kernels/[\w.]+)`:\s+```\w+\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(text)
    module = {"__file__": str(tmp_path / "test_examples.py")}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), module)

    cases = [case for name, case in module.items() if name.startswith("test_")]
    assert len(cases) == page.count("def test_") > 0
    for case in cases:
        (fixture,) = inspect.signature(case).parameters
        for api in {"gpu": [CL, VK], "opencl": [CL], "vulkan": [VK], "gles": [Api.GLES]}[fixture]:
            passes(cpu, api, case)
