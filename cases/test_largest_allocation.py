import pytest


@pytest.mark.also("gles")
def test_largest_allocation(gpu):
    """Allocate one buffer of the size that the device advertises, and check every word of it.

    Exposes a limit that the driver does not keep; the failure names the size, the limit and what
    to do. Shaped like an OpenVINO report of weights that exceed the largest single allocation.
    """
    advertised = gpu.limits.max_allocation
    # A device whose limit is all of its memory needs some of that for itself.
    memory = gpu.limits.memory or gpu.facts.ram_bytes  # OpenGL ES advertises none.
    size = min(advertised, memory * 3 // 4, gpu.safe_bytes())
    if gpu.facts.software:
        size = min(size, 1 << 30)  # More would only test the host's malloc, and slowly.
    if size < advertised:
        gpu.note(
            f"capped at {size >> 20} MiB, within a safe share of free RAM;"
            f" the device advertises {advertised >> 20} MiB"
        )

    gpu.allocate(size)

    gpu.record("largest allocation", size, "bytes", limit="max_allocation")
