"""The capture library's journal, over which a program that goes astray can write."""

import struct
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.capture.calls import Calls
from harness.capture.folder import read_capture, write_capture
from harness.capture.gather import gather
from harness.capture.journal import MAGIC, read_journal, records
from harness.capture.steps import steps_of
from harness.capture.usage import usage_of
from harness.results.cell import Api
from harness.runner import protocol
from harness.subjects.evidence import Ending, Evidence, Terms
from harness.subjects.judge import judge
from harness.transport import Exit

REFUSALS = ()
QUICK = 100
_VALUES = (0, 1, -1, -4, 1 << 40, b"", b"\xff" * 9, "", [], [1], [-1] * 7, [1 << 40] * 15)


def framed(record):
    body = protocol.encode(record)[protocol.HEADER.size :]
    return MAGIC + struct.pack("<I", len(body)) + body + struct.pack("<I", len(body) ^ 0xFFFFFFFF)


def seeds():
    from harness.devices import software
    from tests.capture.clients import built, recorded, spirv
    from tests.runner.native.products import CANARY

    with TemporaryDirectory() as name:
        folder, found = Path(name), []
        (folder / "k.spv").write_bytes(spirv("x[N] = 1u;"))
        work = ["buffer", "64", "build", CANARY, "-DA", "kernel", "canary", "launch", "finish"]
        for argv in (
            [built("client"), *work, "free", "build", "nonsense", "-Ifolder"],
            [built("batch"), folder / "k.spv"],
        ):
            env = software.choose("default", Api.VULKAN).env | {"BATCH_STEPS": "s0w0"}
            recorded(folder, argv, env)
            found.append(_repeatable((folder / "journal").read_bytes()))
    return found


def _repeatable(data):
    """Without what differs by run or by machine, or each run would try other inputs."""
    handles = {}

    def steady(value):
        if isinstance(value, list):
            return [*map(steady, value)]
        is_address = isinstance(value, int) and abs(value) >> 24
        return handles.setdefault(value, 1000 + len(handles)) if is_address else value

    def words(data):
        numbers = (steady(number) for (number,) in struct.iter_unpack("<q", data))
        return b"".join(struct.pack("<q", number) for number in numbers)

    found = []
    for time, record in enumerate(records(data)):
        record = {name: steady(value) for name, value in {**record, "pid": 1, "time": time}.items()}
        if "launched" in record:
            record["launched"] = words(record["launched"])
        if record["op"] == "device":
            record |= {"name": b"llvmpipe", "version": b"1"}
        if "slot" in record:
            record["slot"] = bytes(len(record["slot"]))
        found.append(framed(record))
    return b"".join(found)


def mutate(data, rng):
    """A record that is whole, with a field that is not what it was."""
    found = [dict(record) for record in records(data)]
    for record in rng.sample(found, min(len(found), rng.randint(1, 3))):
        donor = rng.choice([record, record, rng.choice(found)])
        name = rng.choice(list(donor))
        record[name] = rng.choice([donor[name], *_VALUES])
        if rng.random() < 0.2:
            del record[name]
    return b"".join(map(framed, found))


def check(data, folder):
    journal = read_journal(data)
    steps = steps_of(journal)
    calls = Calls(steps, usage_of(journal), journal.end)
    for status in (Exit(code=0), Exit(code=1), Exit(signal=6), None):
        seen = judge(Evidence(Ending([""], "", status), calls), Terms(1))
        assert seen.outcome != "pass"
    capture = gather(steps)
    if capture.shaders:
        write_capture(capture, folder)
        assert [s.digest for s in read_capture(folder).shaders] == [
            s.digest for s in capture.shaders
        ]
