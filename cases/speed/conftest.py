"""Sizing a benchmark to the device, so that one case suits a cheap phone and a server's GPU."""

import math
from statistics import median

import numpy as np
import pytest


@pytest.fixture
def measure():
    return fit_and_measure


def fit_and_measure(gpu, kernel, prepare, rates, *, most, held, seconds):
    """Grows a launch until it takes `seconds`, then times it, checks it and records its rates.

    `prepare(size)` returns the inputs, scalars, workgroups and exact output of a launch. Sizes are
    powers of two from 1, which any device must do at once, up to `most`. Each unit of size holds
    about `held` bytes, and does the work in `rates`, as {name: (bytes or operations, unit)}.
    """
    limits = gpu.limits
    memory = limits.memory or gpu.facts.ram_bytes  # OpenGL ES advertises none.
    room = min(gpu.safe_bytes(), memory // 4, limits.max_allocation, limits.max_binding)
    most = min(most, room // held)
    if not most:
        pytest.skip(f"the device has room for only {room} bytes")

    size = 1
    while True:
        inputs, scalars, groups, expected = prepare(size)
        output = gpu.empty(expected.shape, expected.dtype)
        arguments = (*inputs, output, *scalars)
        took = quickest_launch(kernel, arguments, groups)
        check(output, expected)
        if took >= seconds or 2 * size > most:
            break
        # Few and large steps spare the cable, but a cache may flatter the last size.
        size *= max(
            step for step in (2, 4, 8) if step == 2 or step <= min(seconds / took, most / size)
        )
        for resource in (*inputs, output):
            resource.free()

    output.poison()
    samples = 7 if gpu.facts.software else 20
    timing = kernel.benchmark(*arguments, groups=groups, samples=samples, record=False)
    check(output, expected)

    # The size may differ from night to night, so a launch's time is no figure to compare.
    for name, (work, unit) in rates.items():
        each = [size * work / sample / 1e9 for sample in timing.samples]
        gpu.record(name, median(each), unit, samples=each, better="higher")
    mib = sum(math.prod(each.shape) * each.dtype.itemsize for each in inputs) / 2**20
    gpu.note(f"measured on {mib:.4g} MiB of input, in launches of {timing.seconds * 1e3:.3g} ms")


def quickest_launch(kernel, arguments, groups):
    """The first launch may compile the kernel, and finds the GPU asleep."""
    times = []
    for _ in range(4):
        kernel.run(*arguments, groups=groups)
        times.append(kernel.run_time)
    return min(times)


def check(output, expected):
    actual = output.read()
    if not np.array_equal(actual, expected):  # Much quicker than the call that explains.
        np.testing.assert_array_equal(actual, expected)
