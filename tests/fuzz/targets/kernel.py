"""A kernel's source: its includes, and the parameters of OpenCL C's kernels."""

from harness.apis.opencl.signature import Signatures
from harness.gpu.errors import CaseError
from harness.gpu.source import flatten, load
from harness.results.cell import Api

REFUSALS = (CaseError,)
SOURCE = rb"""// One \
line
#pragma once
#if 1
#include "k.h" /* runs
on */
#else
#include <absent.h>
#endif
#define T \
    float
__kernel __attribute__((reqd_work_group_size(1, 1, 1))) void a(
    __global const T *restrict x, local uint y[4], unsigned char z, struct s w) { f("/*", '"'); }
void kernel b(write_only image2d_array_t i, sampler_t s, half16 h, int (*p)[2]);
kernel void c(void) {}
"""


def seeds():
    return [SOURCE, SOURCE.decode().replace("\n", "\r\n").encode("utf-16")]


def check(data, folder):
    (folder / "k.h").write_text('#pragma once\n#include "k.cl"\n')
    (folder / "k.cl").write_bytes(data)
    source = load(folder / "k.cl", Api.OPENCL)
    signatures = Signatures(flatten(source).text, ())
    for name in signatures.kernels:
        for count in (0, 1, 4):
            assert len(signatures.of(name, count)) == count
    load(source.text, Api.OPENCL)
