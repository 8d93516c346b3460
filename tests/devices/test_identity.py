import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.devices.identity import identify
from tests.parts import shared


def test_strings_from_public_reports():
    rows = list(map(json.loads, shared("field/identities.jsonl").read_text().splitlines()))
    assert rows
    for row in rows:
        wanted, found = row["expected"], identify(row["raw"])
        model = wanted.pop("model")
        wanted["gpu"] = model and f"{wanted['family']} {model}"
        assert {name: found[name] for name in wanted} == wanted, row["url"]


@pytest.mark.parametrize(
    ("name", "vendor", "gpu"),
    [
        ("Adreno (TM) 642L", "Qualcomm", "Adreno 642L"),
        ("Qualcomm(R) Adreno(TM) X1-85 GPU", "Qualcomm", "Adreno X1-85"),
        ("FD740", "Qualcomm", "Adreno 740"),
        ("Mali-G715-Immortalis MC11", "Arm", "Mali G715"),
        ("Immortalis-G925 MC12", "Arm", "Mali G925"),
        ("Mali-G1-Ultra MC12", "Arm", "Mali G1-Ultra"),
        ("Mali-G610 (Panfrost)", "Arm", "Mali G610"),
        ("PowerVR Rogue GE8320", "Imagination", "PowerVR GE8320"),
        ("PowerVR B-Series BXE-4-32", "Imagination", "PowerVR BXE-4-32"),
        ("ANGLE (Samsung Xclipse 920) on Vulkan 1.1.179", "Samsung", "Xclipse 920"),
        ("V3D 7.1.7.0", "Broadcom", "V3D 7.1"),
        ("Intel(R) Iris(R) Xe Graphics (TGL GT2)", "Intel", "Iris Xe"),
        ("Intel(R) Arc(tm) A770 Graphics (DG2)", "Intel", "Arc A770"),
        ("Intel(R) Graphics (ADL GT2)", "Intel", "Intel Graphics (ADL GT2)"),
        ("NVIDIA GeForce RTX 3080/PCIe/SSE2", "NVIDIA", "GeForce RTX 3080"),
        ("NVIDIA H200", "NVIDIA", "NVIDIA H200"),
        ("AMD Radeon RX 6800 XT (RADV NAVI21)", "AMD", "Radeon RX 6800 XT"),
        ("AMD Radeon 780M Graphics (RADV PHOENIX)", "AMD", "Radeon 780M"),
        ("gfx90a:sramecc+:xnack-", "AMD", "Radeon gfx90a"),
        ("Something New 9", None, "Something New 9"),
    ],
)
def test_names_of_gpus(name, vendor, gpu):
    for key in ("deviceName", "CL_DEVICE_NAME", "GL_RENDERER"):
        found = identify({key: name})
        assert (found.vendor, found.gpu, found.software) == (vendor, gpu, False)


@pytest.mark.parametrize(
    ("vendor", "version", "driver"),
    [
        (0x5143, 2148765696, "512.313.0"),
        ("0x5143", "0.313.0", "512.313.0"),
        (0x5143, 0x03A1F2C4, None),
        (0x13B5, 38 << 22 | 1 << 12, "r38p1"),
        (0x13B5, "36.0.0", "r36p0"),
        (0x13B5, 0xA5F31C07, None),
        (0x1010, 6908880, "6908880"),
        (0x1010, "1.662.3024", "6908880"),
        (0x144D, 100675593, "24.3.9"),
        (0x8086, 101 << 14 | 4502, "101.4502"),
        (0x10DE, 535 << 22 | 104 << 14 | 5 << 6, "535.104.05"),
    ],
)
def test_each_vendor_packs_its_driver_version_differently(vendor, version, driver):
    assert identify({"vendorID": vendor, "driverVersion": version}).driver == driver


@pytest.mark.parametrize(
    ("raw", "driver"),
    [
        ({"deviceName": "Turnip Adreno (TM) 650", "driverVersion": 24 << 22}, "Mesa 24.0.0"),
        ({"deviceName": "Adreno 750", "driverID": 18, "driverVersion": 25 << 22}, "Mesa 25.0.0"),
        ({"GL_RENDERER": "Vivante GC7000", "GL_VERSION": "OpenGL ES 3.1 V6.4.3.p4"}, "6.4.3.p4"),
        (
            {"CL_DEVICE_VENDOR": "Vivante", "CL_DRIVER_VERSION": "OpenCL 3.0 V6.4.11.p2.745085"},
            "6.4.11.p2.745085",
        ),
        ({"CL_PLATFORM_NAME": "rusticl", "CL_DRIVER_VERSION": "22.3.6"}, "Mesa 22.3.6"),
        (
            {"CL_DEVICE_NAME": "Mali-LODX r0p0", "CL_DEVICE_VERSION": "OpenCL 2.1 v1.g6p0-01"},
            "g6p0",
        ),
        ({"CL_DEVICE_NAME": "Mali-G610 r0p0", "CL_DRIVER_VERSION": "3.0"}, None),
        ({"CL_DEVICE_NAME": "NVIDIA H200", "CL_DRIVER_VERSION": "570.86.15"}, "570.86.15"),
        ({"CL_DEVICE_VENDOR": "Intel(R) Corporation", "CL_DRIVER_VERSION": "23.17.2"}, "23.17.2"),
        ({"GL_VERSION": "OpenGL ES 3.2 build 1.13@5776728", "vendorID": 4112}, "1.13@5776728"),
    ],
)
def test_written_driver_versions(raw, driver):
    assert identify(raw).driver == driver


@pytest.mark.parametrize(
    "raw",
    [
        {"CL_DEVICE_NAME": "llvmpipe (LLVM 15.0.6, 256 bits)", "CL_DEVICE_TYPE": 4},
        {"deviceName": "Goldfish GFXStream (SwiftShader Device (Subzero))", "deviceType": 1},
        {"GL_RENDERER": "ANGLE (Google, Vulkan 1.3.0 (SwiftShader Device), SwiftShader driver)"},
        {"CL_DEVICE_NAME": "pthread-AMD Ryzen 7 PRO 4750U with Radeon Graphics"},
        {"CL_DEVICE_NAME": "AMD Ryzen 7 with Radeon Graphics", "CL_DEVICE_TYPE": 2},
        {"CL_DEVICE_NAME": "Oclgrind Simulator", "CL_DEVICE_TYPE": 15},
        {"deviceName": "llvmpipe", "ro.hardware.egl": "adreno"},
    ],
)
def test_a_cpu_driver_is_known_whatever_it_claims(raw):
    found = identify(raw)
    assert found.software
    assert found.family not in ("Radeon", "Adreno")


def test_pocl_on_a_real_gpu_is_not_software():
    raw = {"CL_PLATFORM_NAME": "Portable Computing Language", "CL_DEVICE_NAME": "Tesla T4"}
    assert not identify(raw).software


KEYS = ["deviceName", "driverVersion", "driverInfo", "vendorID", "CL_DEVICE_TYPE", "GL_VERSION"]
VALUES = st.none() | st.integers() | st.text() | st.binary() | st.sampled_from(["Mali", "1.2.3"])


@given(st.dictionaries(st.sampled_from(KEYS), VALUES))
def test_any_input_gives_text_or_none(raw):
    found = identify(raw)
    assert all(
        value is None or (isinstance(value, str) and value) for value in [*found.values()][:5]
    )
