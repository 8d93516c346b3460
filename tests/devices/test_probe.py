import contextlib
import json
import os
import subprocess
from pathlib import Path

import pytest

from harness.apis.opencl.describe import describe
from harness.devices import absence, features
from harness.devices.driver import LoadFailed
from harness.devices.entry import Entry, Kind
from harness.devices.host import HostMachine
from harness.devices.identity import identify
from harness.devices.link import Link
from harness.devices.machine import ApiAbsent, DriverChoice
from harness.devices.probe import Candidate, choose, load_driver
from harness.errors import RackError
from harness.results.cell import Api
from tests.layers import fault_env, strict_env, validation_env, validation_errors
from tests.parts import need, x86_only

both = pytest.mark.parametrize("api", [Api.OPENCL, Api.VULKAN])


@contextlib.contextmanager
def loaded(api, address="default", pinned=None, **keys):
    entry = Entry("d", Kind.SOFTWARE if address else Kind.LOCAL, address, **keys)
    machine = HostMachine(entry)
    with contextlib.closing(machine.transport), contextlib.closing(Link(machine, api)) as link:
        choice = machine.driver(api)
        choice = DriverChoice(choice.env, pinned or choice.pinned)
        system, transport = machine.system(), machine.transport
        yield link, load_driver(link, entry, choice, system, 120, api=api, transport=transport)


def profile(*arguments, **keys):
    with loaded(*arguments, **keys) as (_, driver):
        return driver.profile


def software_env(api):
    machine = HostMachine(Entry("d", Kind.SOFTWARE, "default"))
    with contextlib.closing(machine.transport):
        return {k: v for k, v in machine.driver(api).env.items() if k != "POCL_CACHE_DIR"}


@both
def test_both_runners_give_one_profile_that_json_can_hold(api):
    python, native = profile(api, native=False), profile(api)
    assert (python.facts, python.features) == (native.facts, native.features)
    assert python.facts.family == {"opencl": "PoCL", "vulkan": "llvmpipe"}[api]
    assert python.facts.software
    assert {"images", "int64", "timestamps"} <= python.features
    assert python.limits.max_workgroup >= 256
    assert python.limits.max_allocation >= python.limits.max_binding >= 1 << 27
    assert json.loads(json.dumps(python.raw, allow_nan=False)) == python.raw


@both
def test_a_cpu_driver_that_claims_to_be_a_gpu_serves_only_where_allowed(api):
    env = software_env(api) | fault_env(as_gpu=True)
    with pytest.raises(ApiAbsent, match="allow_software"):
        profile(api, "", env=env)
    assert profile(api, "", env=env, allow_software=True).facts.software


@both
def test_another_version_than_the_pinned_one_is_refused(api):
    with pytest.raises(RackError, match=r"did not answer: .* lists .*(PoCL|Mesa) \d"):
        profile(api, pinned="^PoCL 99")


def test_a_gpu_name_that_matches_nothing_lists_what_there_is():
    with pytest.raises(RackError, match=r'no GPU is called "Adreno".*llvmpipe'):
        profile(Api.VULKAN, gpu="Adreno")


def test_an_optional_gpu_is_absent_from_a_machine_that_has_another():
    with pytest.raises(ApiAbsent, match=r'no GPU is called "NVIDIA".*llvmpipe'):
        profile(Api.VULKAN, gpu="NVIDIA", optional=True)


@both
def test_no_driver_is_absence_but_one_that_will_not_load_is_a_failure(api, tmp_path):
    env = software_env(api) | dict.fromkeys(["OCL_ICD_VENDORS", "VK_DRIVER_FILES"], str(tmp_path))
    with pytest.raises(ApiAbsent):
        profile(api, "", env=env)
    library = tmp_path / "libbroken.so"
    library.write_text("not a library")
    (tmp_path / "broken.icd").write_text(f"{library}\n")
    icd = {"library_path": "./libbroken.so", "api_version": "1.1.0"}
    (tmp_path / "broken.json").write_text(json.dumps({"file_format_version": "1.0.0", "ICD": icd}))
    with pytest.raises(LoadFailed, match=r"will not load: .*libbroken\.so"):
        profile(api, "", env=env)
    if api == Api.OPENCL:
        with pytest.raises(LoadFailed, match="will not load"):
            profile(api, "", env=env | {"OCL_ICD_VENDORS": str(library)})


NO_ENTRY = "undefined symbol: clGetPlatformIDs"


@pytest.mark.parametrize(
    ("library", "present", "error", "code", "phone", "fails"),
    [
        ("libOpenCL.so", 0, "not found", 0, True, False),
        ("libOpenCL.so", 1, "clGetPlatformIDs", -1001, True, True),
        ("libOpenCL.so", 1, "clGetPlatformIDs", -1001, False, False),
        ("libOpenCL.so", 1, "clGetPlatformIDs", -6, False, True),
        ("libPVROCL.so", 1, "clGetPlatformIDs", -1001, False, True),
        ("libOpenCL.so", 1, 'dlopen failed: library "libgsl.so" not found', 0, True, True),
        ("/vendor/lib64/egl/libGLES_mali.so", 1, NO_ENTRY, 0, True, False),
        ("libmali.so.1", 1, NO_ENTRY, 0, False, False),
        ("libGLES_mali.so", 1, "undefined symbol: clFinish", 0, True, True),
        ("libOpenCL.so", 1, NO_ENTRY, 0, True, True),
        ("libvulkan.so", 1, "vkEnumeratePhysicalDevices", 0, True, False),
    ],
)
def test_which_answers_mean_a_broken_driver(library, present, error, code, phone, fails):
    tried = [{"library": library, "present": present, "error": error, "code": code}]
    assert bool(absence.in_libraries({"tried": tried}, Api.OPENCL, phone)) == fails


@pytest.mark.parametrize(
    ("keys", "index"),
    [
        ({}, 1),
        ({"allow_software": True}, 1),
        ({"gpu": "rtx3080"}, 2),
        ({"gpu": "llvmpipe"}, None),
        ({"gpu": "llvmpipe", "allow_software": True}, 0),
    ],
)
def test_the_first_real_gpu_is_chosen_unless_one_is_named(keys, index):
    raws = [{"deviceName": n} for n in ("llvmpipe", "Intel(R) UHD", "NVIDIA GeForce RTX 3080")]
    found = [Candidate(place, raw, identify(raw)) for place, raw in enumerate(raws)]
    chosen = choose(found, Entry("d", Kind.LOCAL, **keys), None)
    assert (chosen and chosen.index) == index


def test_every_feature_can_be_enabled_alone_without_a_validation_error():
    """On the system's lavapipe, which is as old as the validation layer beside it."""
    need(list(Path("/usr/share/vulkan/icd.d").glob("lvp*")), "mesa-vulkan-drivers")
    with loaded(Api.VULKAN, "system", env=validation_env()) as (link, driver):
        present = driver.profile.features
        # The rest would take a minute, and is enabled all at once.
        for wanted in [*([name] for name in sorted(present & set(features.SHORT))), present]:
            wanted = set(wanted) - {"VK_AMD_negative_viewport_height"}
            link.request("open", 120, **driver.open_fields(wanted))
        assert validation_errors(link.take_log()) == []


def test_nothing_is_enabled_unasked(cpu):
    fields = cpu.connect(Api.VULKAN).driver.open_fields(["images", "cl_khr_fp16"])
    assert (fields["extensions"], fields["chain"], any(fields["features"])) == ("", [], False)


@pytest.mark.parametrize(("api", "version"), [(Api.OPENCL, "1.2"), (Api.VULKAN, "1.0")])
def test_a_poor_phones_limits_are_read_and_kept_to(api, version):
    with loaded(api, env=strict_env()) as (link, driver):
        assert driver.profile.facts.api_version.startswith(version)
        assert "subgroups" not in driver.profile.features
        link.request("open", 120, **driver.open_fields(driver.profile.features))


@pytest.mark.parametrize(
    ("address", "api", "driver"),
    [
        ("system", Api.OPENCL, "+debian"),
        ("rusticl", Api.OPENCL, "Mesa"),
        pytest.param("pocl=7.1", Api.OPENCL, "7.1", marks=pytest.mark.slow),
        pytest.param("mesa-lavapipe=26.1.6", Api.VULKAN, "Mesa 26.1.6", marks=pytest.mark.slow),
    ],
)
def test_a_named_driver_is_the_one_that_answers(address, api, driver):
    if "=" in address:
        x86_only(address)
    else:
        icd = "pocl.icd" if address == "system" else "rusticl.icd"
        need(Path("/etc/OpenCL/vendors", icd).exists(), icd)
    assert driver in profile(api, address).facts.driver


def test_each_software_driver_has_an_id_of_its_own():
    entries = [("a", Kind.LOCAL), ("b", Kind.LOCAL), ("c", Kind.SOFTWARE, "default")]
    entries.append(("d", Kind.SOFTWARE, "pocl=7.1"))
    a, b, c, d = (HostMachine(Entry(*entry)).system().facts.device_id for entry in entries)
    assert a == b
    assert len({a, c, d}) == 3


def test_the_host_reports_its_memory_and_kills_by_id():
    machine = HostMachine(Entry("d", Kind.LOCAL))
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert 0 < machine.health().free_ram <= machine.system().facts.ram_bytes == total
    assert machine.health().free_storage > 0
    with subprocess.Popen(["sleep", "60"]) as child:
        assert machine.kill(child.pid)
    assert child.returncode == -9


def test_a_pocl_that_does_not_know_the_cpu_is_rack_trouble_and_no_failure():
    version = "OpenCL 3.0 PoCL HSTR: pthread-{}-unknown-linux-gnu-generic"
    with pytest.raises(RackError, match="too old to know this CPU"):
        describe({"CL_DEVICE_VERSION": version.format("x86_64")}, 0, 8)
    # LLVM has such a processor for Arm.
    assert describe({"CL_DEVICE_VERSION": version.format("aarch64")}, 0, 8).profile
