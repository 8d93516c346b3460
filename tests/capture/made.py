"""Driver calls, written by hand."""

from harness.capture.model import Allocation, Shader
from harness.capture.steps import Step
from harness.results.cell import Api, Stage

A, B = (Shader(api=Api.VULKAN, code=code, entry="main") for code in (b"a", b"b"))


def source(name, body="", options=""):
    code = f"kernel void {name}() {{{body}}}".encode()
    return Shader(api=Api.OPENCL, code=code, options=options)


def call(name, stage, code=0, thread=1, time=0, **more):
    return Step(name, Stage(stage), (1, thread), time, code, **more)


def build(shader, code=0, **more):
    name = "clBuildProgram" if shader.api == Api.OPENCL else "vkCreateComputePipelines"
    return call(name, "compile", code, shaders=(shader,), blamed=(shader,), **more)


def memory(size, code=0):
    key = None if code else object()
    return call("vkAllocateMemory", "allocation", code, allocation=Allocation(size), key=key)


def wait(code=0, **more):
    return call("vkWaitForFences", "execution", code, **more)


def launch(code=0, name="k"):
    return call("clEnqueueNDRangeKernel", "execution", code, kernels=frozenset([name]))


def finish(code=0, name="k"):
    return call("clFinish", "execution", code, kernels=frozenset([name]))
