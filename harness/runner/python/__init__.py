"""The second implementation of ../protocol.md: `python -m harness.runner.python`.

It serves OpenCL through pyopencl and Vulkan through vulkan, on this machine, and shares no code
with the native runner. So a failure that shows through both is not a runner's own.
"""
