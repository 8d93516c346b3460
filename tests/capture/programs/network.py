"""Four layers of two OpenCL kernels each. Only the last layer's values are large."""

import sys

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void dense(global const float *x, global const float *weights, global float *y) {
    float sum = 0.0f;
    for (int i = 0; i < 64; i++) {
        sum += x[i] * weights[64 * get_global_id(0) + i];
    }
    y[get_global_id(0)] = sum;
}
kernel void activate(global const float *x, global float *y) {
    float value = x[get_global_id(0)];
    value += sin(value);
    value *= 1.5f;
    y[get_global_id(0)] = fmin(value, 1e9f);
}
"""

context = cl.create_some_context(False)
queue = cl.CommandQueue(context)
program = cl.Program(context, SOURCE).build()
dense, activate = program.dense, program.activate
random = np.random.default_rng(0)


def buffer(array):
    return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array.astype(np.float32))


x, hidden = buffer(random.normal(size=64)), buffer(np.zeros(64))
for scale in (0.1, 0.1, 0.1, 1e4):
    weights = buffer(random.normal(0, scale, (64, 64)))
    dense(queue, (64,), (8,), x, weights, hidden)
    activate(queue, (64,), (8,), hidden, x)
queue.finish()
print("done")
sys.exit(int(sys.argv[1]) if sys.argv[1:] else 0)
