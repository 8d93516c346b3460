"""A shader gets the name that its framework knows."""

import struct
import subprocess
from dataclasses import replace

import pytest

from harness.apis.vulkan import names
from harness.capture.folder import read_capture, write_capture
from harness.capture.gather import gather
from harness.capture.model import Capture, Shader
from harness.devices import software
from harness.gpu.spirv.module import Module
from harness.results.cell import Api
from tests.capture.clients import SOURCES, recorded, spirv
from tests.parts import program


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("matmul_q4_k_f16_data", "matmul_q4_k_f16"),
        ("_ZN9vkcompute12_GLOBAL__N_114conv2d_3x3_binE", "conv2d_3x3"),
        ("_ZL8relu_spv", "relu"),
        ("pool_spv.0", "pool"),
        ("../odd name", ""),
        ("_Z9999", ""),
        ("", ""),
    ],
)
def test_a_symbol_is_cut_to_its_name(symbol, name):
    assert names.of_symbol(symbol) == name


def test_a_module_with_debug_information_is_named_for_its_source():
    plain = spirv("x[0] = 1;")
    path = b"C:\\src\\soft_max.comp\0\0\0\0"
    debug = (
        struct.pack("<2I", 8 << 16 | 7, 999) + path + struct.pack("<4I", 4 << 16 | 3, 2, 450, 999)
    )
    assert names.in_spirv(plain[:20] + debug + plain[20:]) == "soft_max"
    assert names.in_spirv(plain) == names.in_spirv(plain[:31]) == ""


def test_copied_patched_and_labelled_shaders_are_named(tmp_path):
    codes = [spirv(f"x[0] = {number};") for number in range(5)]
    arrays = [f"[] = {{{','.join(map(str, code))}}};\n" for code in codes]
    own = "__attribute__((used)) static const unsigned char"
    (tmp_path / "own.c").write_text(f"{own} conv2d_bin{arrays[0]}{own} unused_bin{arrays[4]}")
    (tmp_path / "lib.c").write_text(f"const unsigned char add_f16_data{arrays[1]}")
    gcc = program("gcc")
    subprocess.run([gcc, "-shared", "-s", "lib.c", "-o", "lib.so"], cwd=tmp_path, check=True)
    linked = ["-Wl,--no-as-needed", tmp_path / "lib.so", "-ldl", "-o", "batch"]
    subprocess.run([gcc, SOURCES / "batch.c", "own.c", *linked], cwd=tmp_path, check=True)
    files = [tmp_path / f"{number}.spv" for number in range(4)]
    for file, code in zip(files, [codes[0], Module(codes[1]).salted(), *codes[2:4]], strict=True):
        file.write_bytes(code)
    env = {**software.choose("default", Api.VULKAN).env, "BATCH_LABEL": "layer 3/attention"}
    done, steps = recorded(tmp_path, [tmp_path / "batch", *files], env)
    assert done.returncode == 0, done.stderr
    found = [shader.name.rpartition("-")[0] for shader in gather(steps).shaders]
    assert found == ["conv2d", "add_f16", "shader", "layer_3_attention"]


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["-s"]], ids=["symbols", "stripped"])
def test_shaders_that_are_kept_as_in_executorch_are_named(tmp_path, flags):
    """Its variants can have the same code."""
    wanted = ["add_float", "linear_qcs4w_coop_texture3d_texture3d_texture2d_float", "copy_data"]
    codes = [spirv("x[0] = 1;"), spirv("x[0] = 2;"), spirv("x[0] = 1;")]
    words = [",".join(map(str, memoryview(code).cast("I"))) for code in codes]
    lines = map("SHADER({}, {})\n".format, wanted, words)
    (tmp_path / "shaders.inc").write_text("".join(lines))
    sources = ["-xc", SOURCES / "batch.c", "-xc++", SOURCES / "registry.cpp"]
    command = [program("g++"), "-I.", *flags, *sources, "-ldl", "-o", "batch"]
    subprocess.run(command, cwd=tmp_path, check=True)
    env = software.choose("default", Api.VULKAN).env
    done, steps = recorded(tmp_path, [tmp_path / "batch", *wanted], env)
    assert done.returncode == 0, done.stderr
    assert [shader.name.rpartition("-")[0] for shader in gather(steps).shaders] == wanted


@pytest.mark.parametrize(
    ("entry", "stem"), [("main", "shader"), ("dawn_entry_point", "dawn_entry_point")]
)
def test_a_case_keeps_its_name_when_it_is_captured_again(tmp_path, entry, stem):
    old = Shader(api=Api.VULKAN, code=spirv("x[0] = 1;"), entry=entry)
    added = Shader(api=Api.VULKAN, code=spirv("x[0] = 2;"), entry="main", label="add")
    write_capture(Capture((old,)), tmp_path)
    write_capture(Capture((replace(old, label="conv"), added)), tmp_path)
    kept, new = read_capture(tmp_path).shaders
    digits = old.digest[:12]
    assert (kept.name, kept.title) == (f"{stem}-{digits}", f"conv-{digits}")
    assert new.name.startswith("add-")
