import pytest

from harness.devices import android_text
from harness.devices.machine import Health, PublicOpencl

THERMAL = """\
Thermal Status: 2
Cached temperatures:
\tTemperature{mValue=88.0, mType=0, mName=AP, mStatus=0}
HAL Ready: true
Current temperatures from HAL:
\tTemperature{mValue=0.0, mType=2, mName=SUBBAT, mStatus=0}
\tTemperature{mValue=41.600002, mType=0, mName=AP, mStatus=0}
\tTemperature{mValue=97.0, mType=8, mName=soc, mStatus=0}
Current cooling devices from HAL:
"""
NOTHING = dict.fromkeys(("thermal", "battery", "power", "storage", "memory"), "")
BOTH = ["/system/bin/linker", "/system/bin/linker64"]


def test_health_takes_current_readings_of_real_sensors():
    answers = {
        "thermal": THERMAL,
        "battery": "  health: 3\n  present: true\n  level: 40\n  scale: 200\n  temperature: 363\n",
        "power": "  mWakefulness=Dozing",
        "storage": "Filesystem 1024-blocks Used Available Capacity\n/dev/dm-5 90 80 10 89% /data",
        "memory": "MemAvailable:   2 kB",
    }
    expected = Health(2, 41.6, 20, "overheat", 10 << 10, 2 << 10, False, "1-4")
    assert android_text.read_health(answers, "1-4") == expected


def test_an_old_phone_gives_its_batterys_temperature_and_a_board_has_no_battery():
    old = android_text.read_health(NOTHING | {"battery": "  temperature: 363"}, None)
    assert old == Health(temperature=36.3)
    mains = NOTHING | {"battery": "  present: false\n  level: 0\n  scale: 100"}
    assert android_text.read_health(mains, None) == Health()


CPU = "Current temperatures from HAL:\n\tTemperature{mValue=56.0, mType=0, mName=CPU, mStatus=0}\n"


@pytest.mark.parametrize(
    ("rest", "status", "temperature"),
    [
        ("HAL Ready: false\n", None, 30.0),
        (f"HAL Ready: true\n\tThermalHAL 1.0 connected: yes\n{CPU}", None, 30.0),
        ("HAL Ready: true\n\tThermalHAL 2.0 connected: yes\n", None, 30.0),
        (f"HAL Ready: true\n\tThermalHAL 2.0 connected: yes\n{CPU}", 0, 56.0),
    ],
)
def test_a_thermal_status_of_0_counts_only_with_a_sensor_behind_it(rest, status, temperature):
    answers = {"thermal": f"Thermal Status: 0\n{rest}", "battery": "level: 90\ntemperature: 300"}
    health = android_text.read_health(NOTHING | answers, None)
    assert (health.thermal_status, health.temperature) == (status, temperature)


@pytest.mark.parametrize(
    ("system", "vendor", "public"),
    [
        ("libc.so", "libadsprpc.so\r\nlibOpenCL.so\r\n", PublicOpencl((), ("libOpenCL.so",))),
        ("libOpenCL.so nopreload", "", PublicOpencl(("libOpenCL.so",), ())),
        ("", "libOpenCL-pixel.so 64", PublicOpencl((), ("libOpenCL-pixel.so",))),
        ("", "libOpenCL.so 32\n# libOpenCL.so\nlibOpenCL.so.1", PublicOpencl()),
        ("libc.so", android_text.UNREADABLE, None),
    ],
)
def test_the_public_libraries_are_read_for_the_phones_word_size(system, vendor, public):
    assert android_text.public_opencl(system, vendor, "arm64-v8a") == public


def test_an_old_kernel_gives_no_cause_for_a_sigkill():
    assert "does not say" in android_text.cause_of_sigkill("", "")


@pytest.mark.parametrize(
    ("listed", "programs", "abi"),
    [
        ("arm64-v8a,armeabi-v7a,armeabi", BOTH, "arm64-v8a"),
        ("armeabi-v7a,armeabi", BOTH, "armeabi-v7a"),
        ("arm64-v8a,armeabi-v7a", BOTH[:1], "armeabi-v7a"),
        ("x86_64,arm64-v8a", BOTH, "x86_64"),
        ("x86", BOTH, None),
        ("x86_64", [], None),
    ],
)
def test_the_runner_follows_the_userland(listed, programs, abi):
    assert android_text.bionic_abi({"ro.product.cpu.abilist": listed}, programs) == abi


def test_facts_come_from_properties_and_keep_no_serial():
    props = android_text.parse_props(
        "[persist.history]: [reboot,1\nreboot,2]\r\n[ro.product.model]: [SM-S911B]\r\n"
        "[ro.soc.model]: [SM8550]\n[ro.hardware.egl]: [adreno]\n[ro.serialno]: [R5CT0000000]\n"
        "[ro.build.version.release]: [14]\n[ro.gfx.driver.0]: [com.example.driver]\n"
        "[sys.boot.reason]: []\n[ro.boot.bootreason]: [kernel_panic]\n"
    )
    facts = android_text.read_facts(props, "MemTotal: 8 kB", "id")
    assert (facts.model, facts.soc, facts.android) == ("SM-S911B", "SM8550", "14")
    assert (facts.family, facts.ram_bytes) == ("Adreno", 8192)
    assert facts.driver_package == "com.example.driver"
    raw = android_text.raw_strings(props)
    assert raw["boot_reason"] == "kernel_panic" and "R5CT" not in str(raw)
