"""GGUF files, and conda-forge's llama.cpp on lavapipe with faults planted beneath it."""

import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.devices import conda
from harness.errors import InputError
from harness.models.formats import read_model
from harness.models.logits import limits_for_quantised
from harness.results.cell import Api
from harness.subjects.runtimes import RUNTIMES, runtime_for
from harness.subjects.runtimes.choose import versions_for
from tests.layers import Fault, fault_env, miscompile_env
from tests.models.checking import check, figures
from tests.parts import x86_only
from tests.subjects.workloads import TINY_GGUF, opened, run, subject, verdict, write

WHOLE = TINY_GGUF.read_bytes()
LLAMA = RUNTIMES["llama.cpp"]


@pytest.fixture(scope="module")
def cached(tmp_path_factory):
    """lavapipe takes half a minute to compile the matrix kernels, in each run."""
    folder = str(tmp_path_factory.mktemp("shaders"))
    return {"MESA_SHADER_CACHE_DISABLE": "false", "MESA_SHADER_CACHE_DIR": folder}


def test_a_gguf_takes_tokens_of_its_vocabulary():
    model = read_model(TINY_GGUF)
    assert [(port.name, port.rows) for port in model.inputs] == [
        ("prompt", 64),
        ("continuation", 64),
    ]
    assert not model.coarse


@pytest.mark.parametrize(
    "content", [b"", b"<html>", WHOLE[:30], WHOLE[:900], WHOLE[:50_000]], ids=len
)
def test_a_broken_or_cut_file_is_refused(tmp_path, content):
    with pytest.raises(InputError, match="not a GGUF model, or is cut short"):
        read_model(write(tmp_path / "m.gguf", content))


@given(st.lists(st.tuples(st.integers(0, 1200), st.integers(0, 255)), max_size=4))
def test_a_damaged_header_is_read_or_refused(tmp_path_factory, changes):
    damaged = bytearray(WHOLE)
    for place, value in changes:
        damaged[place] = value
    try:
        model = read_model(write(tmp_path_factory.getbasetemp() / "m.gguf", bytes(damaged)))
    except InputError as refusal:
        assert "m.gguf" in str(refusal)
    else:
        assert model.inputs[0].rows > 0


@pytest.mark.parametrize(
    ("asked", "spec"),
    [
        ([], "llama.cpp=9222"),
        (["conda:llama.cpp"], "llama.cpp=9222"),
        (["conda:llama.cpp=8224"], "llama.cpp=8224"),
        (["llama.cpp==8224"], "llama.cpp=8224"),
    ],
)
def test_a_release_comes_from_conda_forge(asked, spec):
    [(_, version)] = versions_for(TINY_GGUF, asked)
    assert (version.source, version.locations) == ("conda", (spec,))
    assert version.version == spec.partition("=")[2]


@pytest.mark.parametrize("spec", ["llama.cpp>=8224", "../llama.cpp=1", "other::llama.cpp=1", ""])
def test_only_one_release_of_one_package_can_be_named(tmp_path, spec):
    with pytest.raises(InputError, match="one conda-forge package"):
        versions_for(TINY_GGUF, [f"conda:{spec}"])
    with pytest.raises(InputError, match=r'subject\.yaml:1: "conda"'):
        subject(tmp_path, {"conda": spec}, framework="llama.cpp")


@pytest.mark.parametrize(
    ("library", "args", "compared"),
    [
        (b"llama_flash_attn_type_name", [], True),
        (b"llama_flash_attn_type_name", ["-ngl", "1"], False),
        (b"llama_decode", [], False),
    ],
)
def test_llama_bench_runs_older_builds_and_its_own_arguments(tmp_path, library, args, compared):
    write(tmp_path / "v1/libllama.so", library)
    loaded = subject(tmp_path, framework="llama.cpp", model=TINY_GGUF, args=args)
    assert (runtime_for(loaded.workloads[0], loaded.versions[0]) is LLAMA) == compared


def test_only_the_first_lookup_is_on_the_cpu_by_design():
    log = (
        "harness: gpu Adreno\n"
        "harness: split #0: CPU # 0 inputs   GET_ROWS\n"
        "harness: split #1: OpenCL # 2 inputs   RMS_NORM    MUL_MAT\n"
        "harness: split #2: CPU # 3 inputs FLASH_ATTN   GET_ROWS\n"
    )
    placement = LLAMA.placement(log, read_model(TINY_GGUF), Api.OPENCL)
    assert (placement.on_gpu, placement.total) == (2, 4)
    assert placement.cpu_ops == ("FLASH_ATTN_EXT", "GET_ROWS")


def test_an_offset_that_all_logits_share_hides_no_error():
    centred = LLAMA.comparable({"decode": np.float32([[-101, -100, -99], [1, 2, -np.inf]])})
    assert centred["decode"].tolist() == [[-1, 0, 1], [0, 1, -np.inf]]


@pytest.mark.slow
@pytest.mark.parametrize("release", ["8224", "8606", "8646", "9222"])
def test_a_healthy_driver_passes_with_figures(cached, release):
    seen = check(TINY_GGUF, cached, runtime=f"conda:llama.cpp={release}")
    assert seen.outcome == "pass", seen.message
    found = figures(seen)
    timings = {"init", "inference", "cpu inference", "peak memory", "prefill", "decode"}
    assert timings <= set(found)
    assert 0 < found["error"] < 0.005


@pytest.mark.parametrize(
    ("rounding", "limit"), [(None, 0.1), (0, 0.1), (1e-4, 0.03), (0.02, 0.05), (0.5, 0.1)]
)
def test_the_limit_for_quantised_weights_follows_the_cpus_own_rounding(rounding, limit):
    assert limits_for_quantised(rounding).unexamined == pytest.approx(limit, rel=0.01)


@pytest.fixture(scope="module", params=["F16", "Q4_0"])
def tiny(request, tmp_path_factory):
    if request.param == "F16":
        return TINY_GGUF
    [(_, version)] = versions_for(TINY_GGUF, [])
    path = tmp_path_factory.mktemp("quantised") / f"{request.param}.gguf"
    command = [version.path / "bin/llama-quantize", TINY_GGUF, path, request.param]
    subprocess.run(command, check=True, capture_output=True)
    return path


@pytest.mark.slow
def test_rounding_to_8_bits_is_no_fault(cached, tiny):
    seen = check(tiny, cached)
    assert seen.outcome == "pass", seen.message


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "where"),
    [
        ("Sin", "Cos", {}),
        ("InverseSqrt", "Sqrt", {}),
        ("Exp", "Exp2", {}),
        ("Pow", "FMax", {}),
        ("FDiv", "FMul", {"beside": "Exp"}),
        ("Store", None, {"nth": -1, "beside": "Sin"}),
        ("ControlBarrier", None, {"beside": "InverseSqrt"}),
    ],
)
def test_a_miscompile_is_wrong(cached, tiny, old, new, where):
    """With -s it prints its rows of the table."""
    seen = check(tiny, miscompile_env(old, new, **where) | cached)
    error = figures(seen).get("error")
    print(f"\n| {tiny.name} | {old} to {new} {where} | {error} | {seen.outcome} | {seen.kernel} |")
    assert verdict(seen) == ("wrong", "execution"), seen.message


@pytest.mark.slow
def test_a_refused_pipeline_is_blamed_on_compile():
    seen = check(TINY_GGUF, fault_env(Fault("vkCreateComputePipelines", -3, nth=3)))
    assert verdict(seen) == ("crash", "compile"), seen.message


@pytest.mark.slow
def test_a_cut_in_the_last_tensor_is_an_error(tmp_path):
    seen = check(write(tmp_path / "m.gguf", WHOLE[:-40]))
    assert seen.outcome == "error"
    assert "corrupted or incomplete" in seen.message


@pytest.mark.slow
def test_a_folder_of_libraries_runs_on_the_virtual_phone(tmp_path, rack):
    x86_only("conda-forge's llama.cpp")
    libraries = conda.install("llama.cpp", "9222").prefix / "lib"
    (tmp_path / "v1").mkdir()
    for pattern in ("libllama.so*", "libggml*", "libmkl_*", "libomp*", "libgomp*", "libstdc++*"):
        for library in libraries.glob(pattern):
            shutil.copy(library, tmp_path / "v1")
    with opened(rack.phones[0].entry()) as phone:
        seen = run(tmp_path, phone, framework="llama.cpp", model=TINY_GGUF)
    assert seen.outcome == "pass", seen.message
