import functools
import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness.apis.opencl import describe as opencl
from harness.apis.vulkan import registry
from harness.apis.vulkan.enabling import Offer
from harness.devices import features
from tests.parts import need, shared

FLOAT16 = "VK_KHR_shader_float16_int8"
STORAGE16 = "VK_KHR_16bit_storage"
STORAGE_CLASS = "VK_KHR_storage_buffer_storage_class"


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("fp61", "fp16"),
        ("subgroup", "subgroups"),
        ("shaderfloat16", "shaderFloat16"),
        ("cl_khr_fp_16", "cl_khr_fp16"),
        ("VK_KHR_16bit_storge", STORAGE16),
        ("Float16Int8Features.shaderFloat61", "fp16"),
    ],
)
def test_a_typo_is_an_error_that_offers_the_right_name(name, meant):
    with pytest.raises(features.UnknownFeature, match=meant):
        features.resolve(name)


@pytest.mark.parametrize("name", ["cl_qcom_large_buffer", "VK_KHR_maintenance19", "cl_khr_fp16"])
def test_an_extension_may_be_absent_or_newer_than_the_tables(name):
    assert features.resolve(name) == name


def test_every_name_in_public_amber_scripts_is_known():
    text = "\n".join(path.read_text() for path in shared("amber").rglob("*.amber"))
    names = set(re.findall(r"^(?:DEVICE_FEATURE|\w+_EXTENSION) +(\S+)", text, re.MULTILINE))
    assert len(names) > 20
    assert {features.resolve(name) for name in names} <= features.known()


def test_a_vendors_feature_does_not_pass_for_the_standard_one():
    structure = registry.structures("features")["CooperativeMatrixFeaturesNV"]
    assert registry.features_in(structure.stype, b"\1\0\0\0\0\0\0\0") == {"cooperativeMatrixNV"}


def opened(version, advertised, wanted):
    offer = Offer(version, frozenset(advertised), chains=True)
    fields = offer.open_fields(frozenset(wanted), features.known())
    chain = {row["stype"]: registry.features_in(**row) for row in fields["chain"]}
    return set(fields["extensions"].split()), chain


def test_vulkan_1_0_gets_extensions_and_what_they_need():
    extensions, chain = opened((1, 0), [FLOAT16, STORAGE16, STORAGE_CLASS], ["storage16"])
    assert extensions == {STORAGE16, STORAGE_CLASS}
    assert chain == {1000083000: {"storageBuffer16BitAccess"}}


def test_vulkan_1_2_gets_its_own_structures_and_no_extension():
    extensions, chain = opened((1, 2), [FLOAT16, STORAGE16], ["fp16", "variablePointers"])
    assert not extensions
    assert chain == {
        49: {"variablePointers", "variablePointersStorageBuffer"},
        51: {"shaderFloat16"},
    }


def test_an_extension_whose_needs_are_not_met_is_absent():
    advertised = frozenset({"VK_KHR_spirv_1_4", "VK_KHR_shader_float_controls", FLOAT16})
    assert Offer((1, 0), advertised, chains=True).extensions(frozenset()) < advertised
    assert Offer((1, 1), advertised, chains=True).extensions(frozenset()) > advertised
    assert not Offer((1, 0), advertised, chains=False).extensions(frozenset())
    assert not Offer((1, 0), advertised, chains=False).structures("features")


@pytest.mark.parametrize(
    ("version", "more", "has", "lacks"),
    [
        ("1.2", {"CL_DEVICE_PROFILE": "EMBEDDED_PROFILE"}, "storage8", "int64"),
        ("1.2", {"CL_DEVICE_EXTENSIONS": "cles_khr_int64"}, "int64", "non_uniform_groups"),
        ("2.0", {"CL_DEVICE_EXTENSIONS": "cl_khr_3d_image_writes"}, "int8", "image3d_writes"),
        ("2.0", {}, "non_uniform_groups", "subgroups"),
        ("3.0", {"CL_DEVICE_OPENCL_C_FEATURES": ["__opencl_c_subgroups"]}, "subgroups", "fp16"),
    ],
)
def test_opencl_features_follow_the_version_and_the_profile(version, more, has, lacks):
    raw = {"CL_DEVICE_VERSION": f"OpenCL {version} x", **more}
    present = opencl.describe(raw, 0, 8).profile.features
    assert has in present
    assert lacks not in present


def header(name):
    path = Path("/usr/include", name)
    need(path.exists(), f"the header {name}")
    return path.read_text()


def test_opencl_parameters_match_the_headers():
    text = header("CL/cl.h") + header("CL/cl_ext.h")
    real = {name: int(value, 16) for name, value in re.findall(r"define (\w+) +(0x\w+)", text)}
    ours = opencl.PLATFORM_INFO | opencl.DEVICE_INFO
    assert {real[name]: name for name in ours.values()} == ours


@pytest.mark.parametrize("pointer_size", [8, 4])
def test_vulkan_structures_match_the_headers(tmp_path, pointer_size):
    """Structures that are newer than the installed headers cannot be checked."""
    text = header("vulkan/vulkan_core.h")
    checks = []
    for table in ("features", "properties"):
        for structure in registry.structures(table).values():
            name = f"VkPhysicalDevice{structure.name}"
            declared = re.search(rf"struct {name} {{(.*?)}}", text, re.DOTALL)
            if not declared:
                continue
            start = 2 * pointer_size if structure.stype else 0
            for member, _, offset in structure.layout(pointer_size)[:-1]:
                if re.search(rf" {member}\b", declared[1]):
                    checks.append(f"offsetof({name}, {member}) == {start + offset}")
                elif structure.name == "Properties" and not member.startswith("residency"):
                    checks.append(f"offsetof({name}, limits.{member}) == {start + offset}")
            if structure.stype:
                constant = stype_names(text)[structure.name.upper()]
                checks.append(f"{constant} == {structure.stype}")
    assert len(checks) > 800
    for folder in ("vulkan", "vk_video"):
        (tmp_path / folder).symlink_to(f"/usr/include/{folder}")
    lines = ["#include <vulkan/vulkan_core.h>", *(f'_Static_assert({c}, "");' for c in checks)]
    (tmp_path / "check.c").write_text("\n".join(lines))
    target = "aarch64-linux-android" if pointer_size == 8 else "arm-linux-androideabi"
    command = [sys.executable, "-m", "ziglang", "cc", "-target", target, "-ffreestanding"]
    done = subprocess.run(
        [*command, "-I.", "-c", "check.c"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@functools.cache
def stype_names(text):
    found = re.findall(r"(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_(\w+)) =", text)
    return {tail.replace("_", ""): constant for constant, tail in found}
