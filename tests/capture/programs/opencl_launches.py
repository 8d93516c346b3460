"""Launches kernels in the ways that frameworks do, and checks that capture changed no result."""

import sys
import threading

import numpy as np
import pyopencl as cl

SOURCE = """
#if PRECISION == 32
typedef float real;
#else
typedef double real;
#endif
kernel void scale(global const real *x, global real *y, real by) {
    y[get_global_id(0)] = x[get_global_id(0)] * by;
}
// `second` lies in `first`, so it holds what has just been written there.
kernel void aliased(global volatile int *first, global volatile int *second, global int *absent) {
    first[1024] += 5;
    second[1] = second[0] + (absent ? 100 : 1);
}
kernel void reversed(global int *x, local int *kept) {
    kept[get_local_id(0)] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = kept[get_local_size(0) - 1 - get_local_id(0)];
}
kernel void sampled(read_only image2d_t from, sampler_t how, write_only image2d_array_t to) {
    int4 at = (int4)(get_global_id(0), get_global_id(1), 1, 0);
    write_imagef(to, at, read_imagef(from, how, (int2)(at.x + 1, at.y)) + 1.0f);
}
kernel void over_buffer(read_only image1d_buffer_t from, global float4 *to) {
    to[get_global_id(0)] = read_imagef(from, (int)get_global_id(0)) - 1.0f;
}
kernel void count(global int *x) { x[get_global_id(0)] += 1; }
"""
FLAGS = cl.mem_flags
RGBA = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
VALUES = np.arange(256, dtype=np.float32) + 0.5
NUMBERS = np.arange(64, dtype=np.int32)

context = cl.create_some_context(False)
queue = cl.CommandQueue(context)
program = cl.Program(context, SOURCE).build("-DPRECISION=32")
kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}


def buffer(array, flags=FLAGS.READ_WRITE):
    return cl.Buffer(context, flags | FLAGS.COPY_HOST_PTR, hostbuf=array)


def expect(memory, wanted):
    got = np.empty_like(wanted)
    cl.enqueue_copy(queue, got, memory)
    np.testing.assert_array_equal(got, wanted)


def hidden_and_mapped():
    x = buffer(VALUES, FLAGS.READ_ONLY | FLAGS.HOST_NO_ACCESS)
    host = np.zeros_like(VALUES)
    y = cl.Buffer(context, FLAGS.USE_HOST_PTR, hostbuf=host)
    mapped, _ = cl.enqueue_map_buffer(queue, y, cl.map_flags.WRITE, 0, host.shape, host.dtype)
    mapped[:] = 7
    mapped.base.release(queue)
    kernels["scale"](queue, (128,), None, x, y, np.float32(3), global_offset=(128,))
    expect(y, np.where(VALUES > 128, VALUES * 3, 7))


def sub_buffers():
    whole = buffer(np.arange(1 << 20, dtype=np.int32))
    first, second = whole.get_sub_region(8192, 8192), whole.get_sub_region(12288, 8192)
    kernels["aliased"](queue, (1,), (1,), first, second, None)
    expect(second, np.array([3077, 3078], np.int32))


def local_memory():
    x = buffer(NUMBERS)
    kernels["reversed"](queue, (64,), (16,), x, cl.LocalMemory(64))
    expect(x, NUMBERS.reshape(4, 16)[:, ::-1].flatten())


def images():
    source = cl.create_image(context, FLAGS.COPY_HOST_PTR, RGBA, (16, 4), hostbuf=VALUES)
    zeros = np.zeros(512, np.float32)
    target = cl.create_image(context, FLAGS.COPY_HOST_PTR, RGBA, (16, 4, 2), None, zeros, True)
    how = cl.Sampler(context, False, cl.addressing_mode.CLAMP, cl.filter_mode.NEAREST)
    kernels["sampled"](queue, (16, 4), None, source, how, target)


def image_over_buffer():
    beneath, to = buffer(VALUES), buffer(np.zeros_like(VALUES))
    image = cl.create_image(context, FLAGS.READ_ONLY, RGBA, (64,), buffer=beneath)
    kernels["over_buffer"](queue, (64,), None, image, to)
    expect(to, VALUES - 1)


def queues():
    """The launch waits for a write on another queue, which nothing has flushed."""
    x = buffer(np.zeros_like(NUMBERS))
    unordered = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    other = cl.CommandQueue(context, properties=unordered)
    event = cl.enqueue_copy(other, x, NUMBERS, is_blocking=False)
    for turn in range(5):
        event = kernels["count"]([queue, other][turn % 2], (64,), None, x, wait_for=[event])
    event.wait()
    expect(x, NUMBERS + 5)


def user_event():
    x, gate = buffer(NUMBERS), cl.UserEvent(context)
    kernels["count"](queue, (32,), None, x, wait_for=[gate])
    gate.set_status(cl.command_execution_status.COMPLETE)
    kernels["count"](queue, (32,), None, x)
    expect(x, np.where(NUMBERS < 32, NUMBERS + 2, NUMBERS))


def shared_memory():
    x = cl.csvm_empty(context, 16, np.int32)
    kernels["count"](queue, (16,), None, cl.SVM(x))
    queue.finish()


def clone():
    x = buffer(NUMBERS)
    kernels["count"].set_arg(0, x)
    cl.enqueue_nd_range_kernel(queue, kernels["count"].clone(), (8,), None)
    expect(x, NUMBERS + (NUMBERS < 8))


def threads():
    def work(size):
        own, kernel, x = cl.CommandQueue(context), cl.Kernel(program, "count"), buffer(NUMBERS)
        for _ in range(20):
            kernel(own, (size,), None, x)
        own.finish()

    workers = [threading.Thread(target=work, args=(size,)) for size in (1, 2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def weights():
    """Eight launches of other shapes on 4 MiB that none of them changes."""
    x, y = buffer(np.random.default_rng(0).random(1 << 20, np.float32)), buffer(VALUES)
    for size in range(1, 9):
        kernels["scale"](queue, (size,), (1,), x, y, np.float32(size))
    queue.finish()


for name in sys.argv[1:]:
    globals()[name]()
queue.finish()
