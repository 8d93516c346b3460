"""A made-up rack with all that has misled a reader of the site. None of it was measured.

Four nights, then a run by hand of one Vulkan case. `phone` was called `bench-3` until it took a
driver update in the third night, and `unplugged` gives no answer in the fourth.
"""

from harness.results.cell import Api, Measurement
from harness.results.profile import Facts, Limits, Profile
from harness.results.store import Store
from tests.report.site.rack import cell, run_id, seen

MORPH = "cases/test_ops.py::test_morph"
BLIP = "cases/test_ops.py::test_blip"
STEADY = "cases/test_ops.py::test_steady"
SPEED = "cases/test_a.py::test_speed"
COUNT = "cases/test_b.py::test_speed"
LONG = "cases/test_ops.py::test_depthwise_convolution_with_a_very_long_name_indeed[stride=1-{}]"
VERSIONS = ["0.10.1", "0.10.14", "nightly", "0.9"]
"""In the order that they are declared."""
LIMITS = Limits(max_allocation=2**30, max_binding=2**32 - 1, memory=2**33, max_buffers=2**64 - 1)


def write_troubled(folder):
    store = Store(folder)
    for night in range(4):
        with store.writer(run_id(night)) as writer:
            writer.add_versions("engine", VERSIONS)
            writer.add_command([])
            name, facts = _phone(night)
            for api in (Api.OPENCL, Api.VULKAN):
                writer.add_profile(name, Profile(api, Facts(**facts), limits=LIMITS))
            writer.add_cells([*_on_phone(night), *_on_unplugged(night), *_on_software(night)])
            writer.finish()
    with store.writer(run_id(4)) as writer:
        name, facts = _phone(4)
        writer.add_command(["--where", "api=vulkan"])
        writer.add_profile(name, Profile(Api.VULKAN, Facts(**facts), limits=LIMITS))
        writer.add_cell(cell(4, name, STEADY, api="vulkan", facts=facts))
        writer.finish()
    return store


def _phone(night):
    name, driver = ("bench-3", "1.0") if night < 2 else ("phone", "2.0")
    return name, {"device_id": "p", "model": "Phone X", "gpu": "Adreno 740", "driver": driver}


def _measuring(*measurements):
    return seen(measurements=measurements)


def _timed(seconds):
    samples = tuple(seconds * factor for factor in (0.8, 0.9, 1, 1.1, 1.2))
    return _measuring(Measurement("time", seconds, "s", samples, "lower"))


def _on_phone(night):
    name, facts = _phone(night)

    def one(case, *attempts, **more):
        return cell(night, name, case, *attempts, facts=facts, **more)

    story = [seen(), seen("crash", "compile"), seen("fail", "compile"), seen("fail", "compile")]
    yield one(MORPH, story[night])
    yield one(STEADY, api="vulkan")
    in_app = facts | {"context": "app", "driver": f"app-{night}"}
    yield cell(night, name, "cases/test_ops.py::test_app", api="opencl", facts=in_app)
    yield one("cases/test_ops.py::test_flaky", seen("hang", "execution"), seen())
    yield from (one(LONG.format(kind)) for kind in ("fp16", "fp32"))
    yield one("cases/test_ops.py::test_edited", case_hash=str(night // 3))
    for number in range(30):
        yield one(
            f"cases/test_half.py::test_it[{number}]", seen("unsupported" if number else "pass")
        )
    for at, version in enumerate(VERSIONS):
        yield one(SPEED, _timed(2 + at), version=version)
    yield one(COUNT, _measuring(Measurement("tokens", 123456789, "")))
    largest = Measurement("largest", 2**29, "B", limit="max_allocation")
    yield one("cases/test_limits.py::test_largest", _measuring(largest) if night < 2 else seen())
    total = Measurement("total", 512, "MiB", limit="memory")
    yield one("cases/test_limits.py::test_total", _measuring(total))


def _on_unplugged(night):
    facts = {"device_id": "u", "model": "Phone Y", "gpu": "Mali-G78", "driver": "r38p1"}
    for case, version, attempt in ((STEADY, None, seen()), (SPEED, "0.10.1", _timed(0.1))):
        if night == 3:
            facts, attempt = {}, seen("error", None, "the device is offline")
        yield cell(night, "unplugged", case, attempt, facts=facts, version=version)


def _on_software(night):
    story = [seen(), seen("error"), seen("crash", "compile"), seen("crash", "compile")]
    for number in range(6):
        facts = {"device_id": f"s{number}", "gpu": "PoCL", "software": True}
        yield cell(night, f"cpu-{number}", BLIP, story[night], facts=facts)
