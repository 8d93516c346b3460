"""Whatever a device says, no cut may touch what steers a kernel."""

import re

from harness.capture.reduce import safe_source, safe_spirv
from harness.gpu.source import Language, Source, flatten
from harness.gpu.spirv.tools import compile_glsl, examine, run_tool

OPENCL = """
kernel void k(global const float *in, global float *out, global float *p, local float *tile) {
    int i = get_global_id(0);
    int limit = 64;
    limit -= 8;
    float place = in[i];
    place *= 0.25f;
    float bound = 3.0f;
    bound += in[0];
    float unused = in[1];
    float sum;
    sum = 0.0f;
    p += 4;
    tile[i] = in[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < limit; k++) {
        sum += tile[k];
    }
    while (bound > 0.0f) { bound -= 1.0f; }
    int at = place;
    sum += p[at];
    sum = tanh(sum);
    out[i] = sum;
}
"""
GLSL = b"""#version 450
layout(local_size_x = 64) in;
layout(push_constant) uniform P { float scale; float bound; };
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) writeonly buffer B { float b[]; };
shared float tile[64];
void main() {
    uint i = gl_LocalInvocationID.x;
    tile[i] = exp(a[i]);
    barrier();
    float sum = sin(tile[63 - i]) + a[int(floor(scale * 0.25))];
    for (float left = sqrt(bound); left > 0.0; left -= 1.0) { sum = tanh(sum); }
    b[i] = cos(sum);
}
"""


def test_source_loses_only_updates_of_floats_that_steer_nothing():
    taken = []

    def still_wrong(text, same):
        if "p[at]" in text:
            taken.append(text)
        return "p[at]" in text

    safe_source.shrink_safely(OPENCL, still_wrong)
    gone = {line.strip() for line in OPENCL.splitlines()} - {
        line.strip() for line in ["", *taken[-1].splitlines()]
    }
    loop = {"for (int k = 0; k < limit; k++) {", "sum += tile[k];"}
    assert gone == {*loop, "float unused = in[1];", "sum = tanh(sum);"}


def test_spirv_keeps_its_indices_branches_and_barriers():
    source = Source("k.comp", Language.GLSL, GLSL)
    offered = []

    def still_wrong(spirv):
        text = run_tool("spirv-dis", ["-"], spirv).stdout.decode()
        assert not examine(spirv)[0]
        # The fault is in the sum, which needs the load at a computed index and the loop.
        wrong = all(word in text for word in ("OpFAdd", " Tanh ", "OpConvertFToS"))
        offered.append((wrong, text))
        return wrong

    safe_spirv.shrink_safely(compile_glsl(source, flatten(source, []), {}, [], None), still_wrong)
    kept = [text for wrong, text in offered if wrong]
    assert not re.search(r" (Exp|Sin|Cos) ", kept[-1])
    for text in kept:
        for steering in (" Floor ", "OpFMul", " Sqrt ", "OpFSub", "OpControlBarrier"):
            assert steering in text
