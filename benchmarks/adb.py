"""The cost of reaching a phone, through a real adb server and real adbd on this machine."""

import argparse
import importlib
import os
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from harness.devices.device import Device
from harness.devices.entry import Entry, Kind
from harness.gpu.device import Gpu
from harness.gpu.timeouts import Timeouts
from harness.results.cell import Api
from harness.transport.adb_server import adb_program, find_server

MESSAGE = bytes(64)
TIMEOUT = 120.0


def medians(rounds: int, *actions: Callable[[], object]) -> list[float]:
    """The actions take turns, so that a change in load falls on all of them."""
    times: list[list[float]] = [[] for _ in actions]
    for _ in range(rounds):
        for action, kept in zip(actions, times, strict=True):
            start = time.perf_counter()
            action()
            kept.append(time.perf_counter() - start)
    return [statistics.median(kept) for kept in times]


def readiness(entry: Entry, root: Path) -> None:
    def runners() -> list[int]:
        return [path.stat().st_ctime_ns for path in root.glob("data/local/tmp/*/files/*/harness-*")]

    first = Device(entry)
    first.connect(Api.OPENCL)
    first.close()
    before, connections = runners(), []
    sys.addaudithook(lambda event, _: connections.append(1) if event == "socket.connect" else None)
    device = Device(entry)
    (seconds,) = medians(1, lambda: device.connect(Api.OPENCL))
    print(f"known device ready: {len(connections)} round trips, {seconds:.2f} s (target: 5)")
    again = "no" if before and runners() == before else "yes"
    print(f"unchanged runner pushed again: {again} (target: no)")
    device.close()


def calls(device: Device, rounds: int) -> None:
    connection = device.connect(Api.OPENCL)
    link = connection.link
    link.request("open", TIMEOUT, **connection.driver.open_fields(()))
    link.request("buffer", TIMEOUT, id=1, size=len(MESSAGE), flags=1)
    packet = struct.pack("<BI", 0, len(MESSAGE)) + MESSAGE
    with find_server().client(TIMEOUT) as client:
        shell = client.device(device.entry.address).open_transport()
        shell.send_command("shell,v2,raw:cat")
        shell.check_okay()
        bare = shell.conn
        bare.settimeout(None)

        def echo() -> None:
            bare.sendall(packet)
            left = len(packet)
            while left > 0:
                left -= len(bare.recv(left)) or left

        peer, empty, driven = medians(
            rounds,
            echo,
            lambda: link.request("echo", TIMEOUT, data=MESSAGE),
            lambda: link.request("write", TIMEOUT, id=1, data=MESSAGE),
        )
    device.discard()
    print(f"a bare echo of {len(MESSAGE)} bytes: {peer * 1e3:.3f} ms (target for a call: 2 times)")
    for what, seconds in (("an echo call", empty), ("a write, PoCL's time included", driven)):
        print(f"  {what}: {seconds * 1e3:.3f} ms ({seconds / peer:.2f} times)")


def transfers(device: Device, size: int, rounds: int, folder: Path) -> None:
    data = np.frombuffer(os.urandom(size), np.uint8)
    gpu = Gpu(device.connect(Api.OPENCL), Timeouts.of(None))
    buffer = gpu.buffer(data)
    files = [folder / f"file{number}" for number in range(rounds)]
    for file in files:
        file.write_bytes(os.urandom(size))
    fresh = iter(files)

    def adb_push(file: Path, name: str, **variables: str) -> None:
        command = [adb_program(), "-s", device.entry.address, "push", str(file)]
        command.append(f"/data/local/tmp/{name}")
        subprocess.run(command, env=os.environ | variables, check=True, capture_output=True)

    # A file that is new on the device costs more than one that replaces another.
    peers = iter(files)
    written, pushed, usual, plain, new = medians(
        rounds,
        lambda: buffer.write(data),
        lambda: device.machine.transport.push(next(fresh)),
        lambda: adb_push(files[0], "peer"),
        # Not -Z, which an adb from before compression refuses, as Debian 12's does.
        lambda: adb_push(files[0], "peer", ADB_COMPRESSION="0"),
        lambda: adb_push(file := next(peers), file.name),
    )
    mebibytes = size >> 20
    print(f"{mebibytes} MiB of random bytes, in MiB/s (target: 80% of adb push)")
    rates = [f"{mebibytes / seconds:.0f}" for seconds in (usual, plain, new)]
    print("  adb push over one file: {}; without compression: {}; to new files: {}".format(*rates))
    for what, seconds in (("into a buffer", written), ("to new files, sums included", pushed)):
        shares = "; ".join(f"{peer / seconds:.0%}" for peer in (usual, plain, new))
        print(f"  {what}: {mebibytes / seconds:.0f} ({shares})")


def measure(address: str, root: Path, quick: bool) -> None:
    entry = Entry("phone", Kind.ADB, address, allow_software=True, native=True)
    device = Device(entry)
    try:
        calls(device, 100 if quick else 3000)
        transfers(device, (4 if quick else 64) << 20, 1 if quick else 7, root.parent)
    finally:
        device.close()
    readiness(entry, root)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--inside", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.inside:
        measure(args.inside[0], Path(args.inside[1]), args.quick)
        return 0
    make_rack = importlib.import_module("tests.rack").Rack
    with tempfile.TemporaryDirectory() as folder, make_rack(folder) as rack:
        (phone,) = rack.phones
        command = [sys.executable, "-m", "benchmarks.adb", *sys.argv[1:]]
        return int(rack.popen([*command, "--inside", phone.address, phone.root]).wait())


if __name__ == "__main__":
    sys.exit(main())
