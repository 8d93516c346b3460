from pathlib import Path
from statistics import median

import numpy as np
import pytest

pytestmark = pytest.mark.library

KERNELS = Path(__file__).parent / "kernels"
MIB = 1 << 20
# What a GPU reads in this time is many times its caches, and still quick to send to a phone.
SECONDS = 0.003


@pytest.mark.also("gles")
def test_buffer_bandwidth(gpu, measure):
    """Measure how fast a kernel reads one large buffer, in GB/s.

    The buffer grows to 8 GiB on a fast GPU, to get past its caches. It holds random words, which
    no memory can compress, and only the bytes that are read count.
    """
    local, reads = 128, 128
    random = np.random.default_rng(1)
    # A workgroup sums one of these blocks, so numpy need not go through gigabytes.
    blocks = random.integers(0, 1 << 32, (7, reads, local, 4), np.uint32)
    sums = blocks.sum(axis=(1, 3), dtype=np.uint32)
    across = MIB // blocks[0].nbytes

    defines = {"LOCAL": local, "READS": reads}
    kernel = gpu.compile(KERNELS / "buffer_sum", defines=defines)
    spread, pool = gpu.compile(KERNELS / "spread", defines=defines), gpu.buffer(blocks)

    def prepare(size):
        chosen = random.integers(0, len(blocks), (size, across), np.uint32)
        words = gpu.empty(size * MIB // 4, np.uint32)
        spread.run(pool, gpu.buffer(chosen), words, groups=(across, size))
        return [words], [], (across, size), sums[chosen]

    rates = {"buffer bandwidth": (MIB, "GB/s")}
    measure(gpu, kernel, prepare, rates, most=8192, held=MIB, seconds=SECONDS)


@pytest.mark.also("gles")
def test_image_bandwidth(gpu, measure):
    """Measure how fast a kernel reads one large half4 image through a sampler, in GB/s.

    Mobile frameworks keep their tensors in such images. It grows to 512 MiB on a fast GPU.
    """
    gpu.require("images")
    across, down, reads = 32, 4, 32
    random = np.random.default_rng(2)

    def prepare(size):
        width = 512 << (size.bit_length() - 1) // 2
        height = size * MIB // 8 // width
        # Random signs and fractions between 1 and 2: every sum is exact in fp32, in any order.
        bits = random.integers(0, 1 << 16, (3, reads, down, width, 4), np.uint16)
        bands = (bits & 0x83FF | 0x3C00).view(np.float16)
        sums = bands.sum(axis=1, dtype=np.float32).sum(axis=-1)
        chosen = random.integers(len(bands), size=height // (reads * down))
        image = gpu.image(bands[chosen].reshape(height, width, 4))
        return [image], [], (width // across, len(chosen)), sums[chosen]

    defines = {"ACROSS": across, "DOWN": down, "READS": reads}
    kernel = gpu.compile(KERNELS / "image_sum", defines=defines)
    most = min(512, min(gpu.limits.max_image_2d) ** 2 * 8 // MIB)
    rates = {"image bandwidth": (MIB, "GB/s")}
    measure(gpu, kernel, prepare, rates, most=most, held=MIB, seconds=SECONDS)


@pytest.mark.also("gles")
def test_upload_and_download(gpu):
    """Measure copies of 16 MiB between the device's ordinary memory and a buffer, in GB/s.

    They are timed on the device, so the cable to a phone does not count. The runner's share does:
    fresh memory, and except on OpenCL a staging buffer. A kernel changes every word in between.
    """
    # The runner holds the data too, and so may a staging buffer.
    size = min(16, gpu.safe_bytes() // 4 // MIB) * MIB
    if not size:
        pytest.skip("the device has too little free memory")
    words = np.random.default_rng(3).integers(0, 1 << 32, size // 4, np.uint32)
    kernel = gpu.compile(KERNELS / "increment")
    src, dst = gpu.empty(words.shape, np.uint32), gpu.empty(words.shape, np.uint32)

    rates = {"upload": [], "download": []}
    for _ in range(8):
        src.write(words)
        kernel.run(src, dst, grid=words.size // 4)
        words += 1
        assert np.array_equal(dst.read(), words), "the words came back changed"
        rates["upload"].append(size / src.transfer_time / 1e9)
        rates["download"].append(size / dst.transfer_time / 1e9)

    # The first copies also pay for memory that the driver had put off finding.
    for name, (_, *samples) in rates.items():
        gpu.record(name, median(samples), "GB/s", samples=samples, better="higher")
