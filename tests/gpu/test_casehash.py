import importlib.util
import sys

import numpy as np
import pytest

from harness.gpu.casehash import case_hash, kernel_hash
from harness.gpu.reach import Reach
from harness.results.cell import Api, was_edited

FILES = {
    "test_it.py": """
from pathlib import Path
import shapes
from shapes import Model
KERNELS = Path(__file__).parent / "kernels"
TOLERANCE = 0.1
def reference(x):
    return 2 * x
class Base:
    WANT = 11
    UNUSED = 12
class TestIt(Base):
    def test_other(self, gpu):
        gpu.compile(KERNELS / "other")
    def test_it(self, gpu):
        "Says why."
        import late
        gpu.compile(KERNELS / "scale")  # first
        gpu.compile(KERNELS / "builds/1/theirs.cl")
        text = '''// inline
#include "v.h"
kernel void k() {}'''
        gpu.compile(text, options=f"-I {KERNELS.parent}/inc")
        want = (KERNELS.parent / "data" / "want.txt").read_text()
        assert reference(1) > TOLERANCE * self.WANT * shapes.width() * Model().run()
""",
    "shapes.py": """
HEIGHT = 21
def width():
    return 22 * HEIGHT
def depth():
    return 23
class Model:
    def run(self):
        return 24
""",
    "late.py": "SIZE = 31  # late",
    "data/want.txt": "41\n",
    "data/unused.txt": "42\n",
    "inc/v.h": "#define V 51",
    "kernels/scale.cl": '#include "shared.h"\nkernel scale // doubles\n',
    "kernels/scale.comp": "glsl scale",
    "kernels/shared.h": "header",
    "kernels/other.cl": "kernel other",
    "kernels/builds/1/theirs.cl": "the subject's",
}


def hashed(folder, old="", new="", parameters=None):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace(old, new))
    spec = importlib.util.spec_from_file_location("test_it", folder / "test_it.py")
    module = importlib.util.module_from_spec(spec)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setitem(sys.modules, "test_it", module)
        spec.loader.exec_module(module)
        reach = Reach(module.TestIt.test_it, [], parameters, folder, module.TestIt)
    del sys.modules["shapes"]
    return case_hash(reach, Api.OPENCL, [folder / "kernels/builds/1"])


@pytest.mark.parametrize(
    ("old", "new", "edited"),
    [
        ("", "", False),
        ("# first", "# reworded", False),
        ("Says why.", "Says more.", False),
        ("\n", "\r\n", False),
        ("kernel other", "another case's", False),
        ("glsl scale", "the other API's", False),
        ("the subject's", "a new version", False),
        ("// doubles", "\n\n/* Copyright */", False),
        ("// inline", "// reworded", False),
        ("# late", "# reworded", False),
        *((unused, "99", False) for unused in ("12", "23", "42")),
        *((used, "99", True) for used in ("11", "21", "22", "24", "31", "41", "51")),
        ("kernel scale", "changed", True),
        ("header", "changed", True),
        ("2 * x", "3 * x", True),
        ("0.1", "0.5", True),
        ("reference(1)", "reference(2)", True),
    ],
)
def test_only_what_the_case_does_counts_as_an_edit(tmp_path, old, new, edited):
    assert (hashed(tmp_path / "here") != hashed(tmp_path / "there", old, new)) == edited


def test_parameters_count_by_value_and_not_by_address(tmp_path):
    def of(value):
        return hashed(tmp_path, parameters={"x": value})

    long = np.zeros(5000)
    assert of([object(), long]) == of([object(), long.copy()])
    assert of(long) != of(np.where(np.arange(5000) == 2500, 1.0, long))


def test_a_string_that_cannot_name_a_file_and_a_list_that_holds_itself_are_hashed(tmp_path):
    loop = [1]
    loop.append(loop)
    values = ["値" * 100, "値" * 101, loop, [1]]
    assert len({hashed(tmp_path, parameters={"x": value}) for value in values}) == len(values)


def test_a_kernel_file_is_edited_by_its_header_and_not_by_a_comment(tmp_path):
    def of(kernel, header):
        (tmp_path / "k.cl").write_text(f'#include "k.h"\n{kernel}')
        (tmp_path / "k.h").write_text(header)
        return kernel_hash(tmp_path / "k.cl")

    assert of("a", "b") == of("// why\n  a", "b /* why */") != of("a", "bb")


def test_a_hash_from_an_earlier_scheme_shows_no_edit(tmp_path):
    one, other = hashed(tmp_path / "one"), hashed(tmp_path / "other", "0.1", "0.5")
    assert was_edited(one, other)
    assert was_edited("0123456789abcdef", "fedcba9876543210")
    assert not was_edited("0123456789abcdef", one)
    assert not was_edited(None, one)


SQUARES = {}


def square(n):
    if n not in SQUARES:
        SQUARES[n] = n * n
    return SQUARES[n]


def test_a_cache_that_earlier_cases_filled_is_no_edit():
    before = case_hash(Reach(square), Api.OPENCL)
    square(3)
    assert case_hash(Reach(square), Api.OPENCL) == before
