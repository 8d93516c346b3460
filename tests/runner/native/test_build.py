import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.apis.vulkan.registry import structures
from harness.cache import cache_folder
from harness.cli import main
from harness.errors import RackError
from harness.runner.build import ABIS, Product, build, build_runner, host_abi
from harness.runner.products import CAPTURE_LIBRARY, PRODUCTS
from tests.parts import ROOT


@pytest.fixture
def product(tmp_path, monkeypatch):
    """A program of one file, built into a cache of its own that shares the compiler's."""
    cache = tmp_path / "a cache"
    cache.mkdir()
    (cache / "zig").symlink_to(cache_folder("zig"))
    monkeypatch.setenv("HARNESS_CACHE", str(cache))
    (tmp_path / "main.c").write_text('#include "code.h"\nint main(void) { return CODE; }\n')
    (tmp_path / "code.h").write_text("#define CODE 7\n")
    return Product("program", tmp_path)


def test_a_build_is_kept_until_a_header_changes(product):
    first = build(product, host_abi())
    built = first.stat()
    (product.folder / "code.h").touch()
    assert build(product, host_abi()).stat().st_ino == built.st_ino
    (product.folder / "code.h").write_text("#define CODE 8\n")
    assert [subprocess.call([path]) for path in (first, build(product, host_abi()))] == [7, 8]


def test_a_prebuilt_program_needs_no_compiler_and_serves_only_its_own_sources(product, monkeypatch):
    prebuilt = product.folder / "prebuilt"
    build(product, host_abi())
    shutil.move(cache_folder("native"), prebuilt)
    monkeypatch.setattr("harness.runner.build.PREBUILT", prebuilt)
    monkeypatch.setitem(sys.modules, "ziglang", None)
    assert subprocess.call([build(product, host_abi())]) == 7
    (product.folder / "code.h").write_text("#define CODE 8\n")
    with pytest.raises(RackError, match=r"ziglang is needed to build program .*\[compiler\]"):
        build(product, host_abi())


def test_a_wheel_leaves_out_no_folder_of_c_sources():
    folders = {source.parent for source in (ROOT / "harness").glob("**/native/*.c")}
    assert {folder.resolve() for folder in folders} == {each.folder.resolve() for each in PRODUCTS}


def test_the_capture_library_has_the_size_of_each_feature_structure():
    header = (CAPTURE_LIBRARY.folder / "feature_sizes.h").read_text()
    rows = {int(stype): int(size) for stype, size in re.findall(r"\{(\d+), (\d+)\}", header)}
    features = structures("features").values()
    assert rows == {each.stype: each.size() for each in features if each.stype}


def test_builders_at_once_get_one_whole_file(product):
    def build_and_run(_):
        path = build(product, host_abi())
        return path.stat().st_ino, subprocess.call([path])

    with ThreadPoolExecutor(4) as pool:
        ((_, code),) = set(pool.map(build_and_run, range(4)))
    assert code == 7


def test_a_failed_build_says_why_and_leaves_no_program(product):
    (product.folder / "code.h").write_text("#error no such luck\n")
    with pytest.raises(RackError, match="no such luck"):
        build(product, host_abi())
    assert not list(cache_folder("native").rglob("program"))


def test_an_android_library_cannot_call_what_libc_h_does_not_declare(product):
    (product.folder / "code.h").write_text("int getuid(void);\n#define CODE getuid()\n")
    library = Product("lib.so", product.folder, shared=True, flags=("-fvisibility=default",))
    with pytest.raises(RackError, match="getuid"):
        build(library, "arm64-v8a")


def test_the_command_prints_only_the_path(capsys):
    assert main(["runner", host_abi()]) == 0
    assert capsys.readouterr().out == f"{build_runner(host_abi())}\n"


def test_an_unknown_abi_is_answered_with_the_known_ones(capsys):
    assert main(["runner", "arm64"]) == 2
    assert ", ".join(ABIS) in capsys.readouterr().err
