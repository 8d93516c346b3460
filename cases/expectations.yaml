# Known failures of the built-in cases, each for the drivers on which it was seen.
- case: builtin/probes/test_quantised.py::test_matmul_tiled_for_a_subgroup_size[128]
  where: {family: PoCL, driver: ["3.0*", "3.1*"]}
  outcome: wrong
  stage: execution
  reason: >-
    PoCL 3 miscompiles it: every row gets the same sum. The kernel is clean under oclgrind, and
    right from 5.0 on.

- case: builtin/probes/test_images.py::test_texel_buffer[part]
  where: {family: PoCL, driver: ["3.0*", "3.1*", "5.0*", "6.0*", "7.1*"]}
  outcome: fail
  stage: allocation
  message: CL_INVALID_MEM_OBJECT
  reason: PoCL makes no image over a sub-buffer, which OpenCL allows wherever it allows a buffer.

- case: builtin/probes/test_images.py::test_texel_buffer[part]
  where: {family: llvmpipe, api: opencl, driver: "Mesa 22.3*"}
  outcome: fail
  stage: execution
  message: CL_OUT_OF_HOST_MEMORY
  reason: rusticl makes an image over a sub-buffer, and then cannot give it to a kernel.

- case: builtin/probes/test_watchdog.py::test_long_loop[100000]
  where: {family: llvmpipe, driver: "Mesa 22.3*"}
  outcome: wrong
  stage: execution
  reason: llvmpipe silently leaves a loop that reaches 65,536 turns.

- case: builtin/probes/test_watchdog.py::test_growing_launch
  where: {family: llvmpipe, driver: "Mesa 22.3*"}
  outcome: wrong
  stage: execution
  flaky: true
  reason: As for test_long_loop. On a slow machine two seconds are up before the loop is that long.

- case: builtin/probes/test_compiler_pressure.py::test_register_tile[16]
  where: {family: PowerVR, driver: "Mesa 26.2*"}
  outcome: crash
  stage: compile
  message: SIGABRT
  reason: The register allocator gives up, with "Failed to get best spill node".

- case: builtin/speed/test_matrices.py::test_matmul_throughput
  where: {family: PowerVR, driver: "Mesa 26.2*"}
  outcome: crash
  stage: compile
  message: SIGABRT
  reason: As for test_register_tile.

- case: builtin/speed/test_latency.py::test_compile_time
  where: {family: PowerVR, driver: "Mesa 26.2*"}
  outcome: crash
  stage: compile
  message: SIGABRT
  reason: As for test_register_tile. It compiles the kernel of test_matmul_throughput.
