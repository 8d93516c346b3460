"""The verdict on a log. Every line here was written for these tests."""

import json

import pytest

from harness.apis.opencl.codes import NAMES as OPENCL
from harness.apis.vulkan.codes import NAMES as VULKAN
from harness.triage import Finding, advice, scan, triage
from tests.parts import shared

SEGV = "Fatal signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x8 in tid 7 (net), pid 7"
FRAME = "  #01 pc 00000000000a11c0  /vendor/lib64/"
MISUSE = "Validation Error: [ VUID-vkCmdDispatch-None-08600 ] | vkCmdDispatch(): set 0 is not bound"
NO_OPENCL = 'dlopen failed: library "libOpenCL.so" not found'


def read(log):
    return triage(log.splitlines())


def verdict(log):
    found = read(log)
    return f"{found.outcome} {found.stage}"


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        ("clGetPlatformIDs returned -1001", "fail load"),
        ("vkCreateInstance failed -9", "fail load"),
        ("vkCreateDevice failed -8", "unsupported load"),
        ("eglInitialize() failed with 0x3001", "fail load"),
        ("./net: error while loading shared libraries: libnet.so.2", "fail load"),
        (f"java.lang.UnsatisfiedLinkError: {NO_OPENCL}", "fail load"),
        ("INTERNAL: No adapters found", "fail load"),
        ("/system/bin/sh: ./net: No such file or directory", "fail load"),
        ("blur.compute: Kernel at index (2) is invalid", "fail compile"),
        ("Shader error in blur: no such function\nCompiling the next shader", "fail compile"),
        ("error: couldn't allocate input register for 'r'", "fail compile"),
        ("Status code -55 for n=3", "fail execution"),
        ("net needs more: Vulkan 1.2 is required", "unsupported load"),
        ("clBuildProgram failed with -11", "fail compile"),
        ("clBuildProgram(program, 1, &device, opts, NULL, NULL) returned -6", "fail compile"),
        ("vkCreateComputePipelines failed -2", "fail compile"),
        ("vk::Device::createComputePipeline: ErrorUnknown", "fail compile"),
        ("blur.cl:4:9: error: unknown type name 'halff'", "fail compile"),
        ("ERROR: 0:12: 'vec5' : undeclared identifier", "fail compile"),
        ("LLVM ERROR: ran out of registers", "crash compile"),
        ("  In Device::create_shader_module, label = 'blur'", "fail compile"),
        ("vkAllocateMemory failed -2", "fail allocation"),
        ("Error -61 in clCreateBuffer", "fail allocation"),
        ("unable to run kernel blur: CL_MEM_OBJECT_ALLOCATION_FAILURE", "fail allocation"),
        ("clEnqueueNDRangeKernel failed: CL_MEM_OBJECT_ALLOCATION_FAILURE", "fail allocation"),
        ("Buffer size (9000) exceeds the max buffer size limit (4096).", "fail allocation"),
        (
            "E lmkd    : Kill 'org.example' (71), uid 1, oom_score_adj 0 to free 9kB",
            "crash allocation",
        ),
        ("Out of memory: Killed process 71 (net) total-vm:9kB", "crash allocation"),
        ("failed to call clFinish: -5", "fail execution"),
        ("OpenCL error: -54", "fail execution"),
        ("vkQueueSubmit failed -4", "crash execution"),
        (" - While calling [Queue].Submit([[CommandBuffer]])", "fail execution"),
        ("[12.5] msm: hangcheck detected gpu lockup rb 0!", "hang execution"),
        ("[ADD] NMSE = 0.25 > 0.0000001 ADD(type=f32): FAIL", "wrong execution"),
        (MISUSE, "fail execution"),
        ("3 operations will run on the GPU, and the remaining 2 on the CPU.", "fallback compile"),
        ("Replacing 3 out of 35 node(s) with delegate (TfLiteGpuDelegateV2)", "fallback compile"),
        ("Can't Find type=7 backend, use 0 instead", "fallback load"),
        ("netlib: the OpenCL tiler could not launch its stripes", "fail execution"),
        ("VK_ERROR_INITIALIZATION_FAILED in net.pipeline.create", "fail compile"),
        ("VK_ERROR_INITIALIZATION_FAILED", "fail load"),
        ("Failed to apply delegate: Can not open OpenCL; Falling back to OpenGL", "fail load"),
        ("E/net: Kernel create failed!", "fail compile"),
        ("E/net: oops (ERROR CODE: -54)", "fail execution"),
        ("Vulkan is not supported on this device", "unsupported load"),
        ("the shader uses 40000 bytes of shared memory, but 32768 fit", "unsupported compile"),
        ("Info log: Assertion failed: no register", "fail compile"),
        ("net: a.cc:3: build_kernel: Assertion `ok' failed.", "crash compile"),
        ("Don't support type 45, pad_1", "fallback compile"),
        ("[9.1] mali 13000000.gpu: CS_FATAL.EXCEPTION_TYPE: 0x49", "crash execution"),
        ("[9.1] panthor fb000000.gpu: [drm] job timeout", "hang execution"),
        ("the GPU fence timed out, error 3", "hang execution"),
        ("clEnqueueNDRangeKernel failed -54, skipping", "fail execution"),
        ("vkQueueSubmit failed -4, retrying", "crash execution"),
        ("GPU 0 shader compilation failed", "fail compile"),
        ("Failed to allocate the buffer: 0", "fail allocation"),
        ("out of memory while trying to load, please retry", "fail allocation"),
        ("clBuildProgram failed, falling back to CPU kernels", "fallback compile"),
        ("net stopped with CL INVALID ARG SIZE", "fail execution"),
        ("vkCreateDevice failed -3, creating device 0", "fail load"),
        ("JNI DETECTED ERROR IN APPLICATION: no such field", "crash None"),
        ("Segmentation fault", "crash None"),
    ],
)
def test_a_failure_gets_its_outcome_stage_cause_and_advice(log, expected):
    found = read(f"starting\n{log}\nbye")
    assert f"{found.outcome} {found.stage}" == expected
    assert found.cause
    assert found.cause.split(" (-")[0].removesuffix(" bye") in " ".join(log.split())
    assert found.advice


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["vkCreateComputePipelines failed -3", "vkQueueSubmit failed -4"], "fail compile"),
        (["vkAllocateMemory failed -2", "failed to load model", SEGV], "crash allocation"),
        (["error loading model", "vkAllocateMemory failed -2"], "fail allocation"),
        (["clBuildProgram failed", "falling back to CPU"], "fallback compile"),
        ([NO_OPENCL, "Falling back to OpenGL", "GpuDelegate Invoke: no"], "fail execution"),
        ([NO_OPENCL, "Node number 3 (Gpu) failed to prepare."], "fail load"),
        ([NO_OPENCL, "vkAllocateMemory failed -2"], "fail allocation"),
        ([NO_OPENCL, SEGV], "crash load"),
        (
            ["EGL_BAD_DISPLAY", "Initialized OpenCL-based API", "GpuDelegate Init: no"],
            "fail compile",
        ),
        ([NO_OPENCL, SEGV, f"{FRAME}libllvm-qgl.so"], "crash compile"),
        ([SEGV, f"{FRAME}hw/vulkan.so (vkQueueSubmit+8)", f"{FRAME}libusc.so"], "crash execution"),
        ([SEGV, f"{FRAME}libOpenCL.so (clCreateBuffer+8)"], "crash allocation"),
        (["warming up the model", SEGV], "crash execution"),
        ([SEGV, "warming up the model"], "crash None"),
        (
            ["terminate called after throwing an instance of 'cl::Error'", "what(): clFinish"],
            "crash execution",
        ),
        (
            [
                "E AndroidRuntime: FATAL EXCEPTION: main",
                "E AndroidRuntime: java.lang.IllegalStateException: no",
                "E AndroidRuntime: \tat org.example.Net.applyDelegate(Native Method)",
            ],
            "crash compile",
        ),
        ([MISUSE, "vkAllocateMemory failed -2"], "fail allocation"),
        (["Successfully initialized EGL", NO_OPENCL, "Aborted"], "crash load"),
        ([NO_OPENCL, "Aborted", "Device Name   Mali-G52"], "crash load"),
        (["Device: Adreno 740", NO_OPENCL], "fail load"),
        (["the OpenCL tiler could not launch its stripes", "avg = 3.1"], "fail execution"),
        (
            [SEGV, f"{FRAME}libnet.so (net::Run(std::vector<int>, net::CreateBuffer*)+8)"],
            "crash execution",
        ),
        (
            [
                '  File "net.py", line 9, in infer',
                '  File "net.py", line 4, in compile_model',
                "RuntimeError: the GPU said no",
            ],
            "fail compile",
        ),
        (["\tat org.example.Net.loadLibrary(Net.java:3)", *["fine"] * 70, SEGV], "crash None"),
    ],
)
@pytest.mark.parametrize("joint", ["\n", "\r\n", "\r"])
def test_the_first_cause_counts_and_the_ending_gives_the_outcome(lines, expected, joint):
    found = triage([joint.join(lines)])
    assert f"{found.outcome} {found.stage}" == expected


@pytest.mark.parametrize(
    "log",
    [
        "",
        "ERROR: could not read the tuning file",
        "clBuildProgram returned 0",
        "clFinish: error code 0",
        "OpenCL status: 4294967296\nVulkan result: 4294967297",
        "clBuildProgram took 12 ms\nvkQueueSubmit: 3 calls",
        "tests: 12 passed, 0 failed, on Vulkan",
        "if (status == CL_OUT_OF_RESOURCES) {",
        "blur.cl:4:9: warning: unused variable 'x'",
        "net.cpp:4:9: error: expected ';'",
        f"{NO_OPENCL}\nInitialized OpenGL-based API.",
        "ggml_vulkan: Found 2 Vulkan devices:\nclGetPlatformIDs failed -1001",
        "the OpenCL tiler could not launch its stripes\nwarming up the model",
        "Failed to allocate pinned memory.\nvk::Device::allocateMemory: ErrorOutOfDeviceMemory",
        "OpenCL program build log: dnn/dummy\nStatus -11: CL_BUILD_PROGRAM_FAILURE",
        "E GraphicBufferAllocator: Failed to allocate (4 x 4) layerCount 1 format 59",
        "Replacing 35 out of 35 node(s) with delegate (TfLiteGpuDelegateV2)",
        "Validation Warning: [ VUID-vkCmdDispatch-None-08600 ] slow",
        "Selected adapter: Mali\nlmkd: Kill 'org.idle' (9), uid 1, oom_score_adj 905 to free 9kB",
        "  native: #00 pc 000000000004df5c  /system/lib64/libc.so (syscall+28)",
        "harness: clBuildProgram failed",
        "ggml_vulkan: Warning: Device type is CPU.\nwarming up the model",
        "W AdrenoUtils: Failed to read the id from gpu_model",
        "mali gpu: could not initialise the regulator",
        "E/net: could not save the shader cache",
        "W/net: could not create a second command stream",
        "the fp16 kernel did not compile: error, skipping it",
        "GPU inference: max error 0.0003",
        "E/net: unable to find libnet_gpu_delegate",
        "java.io.IOException: no network",
        "Error: inference failed\nwarming up the model",
        "could not allocate 9 MiB, retrying with less",
        "IOCTL_KGSL_DEVICE_WAITTIMESTAMP_CTXTID) failed: errno 110",
        "ERROR: [Loader Message] Code 0 : /lib32/libvulkan_x.so: wrong ELF class",
        "clGetDeviceIDs(): CL_DEVICE_NOT_FOUND\nPlatform 2\n  Name.....: Mali-G610",
        "clCreateContextFromType (-1)\n  Device: QUALCOMM Adreno(TM)",
        "  ! -> not run: kernel compilation error",
        "  --spill   fall back to CPU where needed",
        "[       OK ] Queue.DeviceLost (1 ms)",
        "0 shader compilation errors",
        "kernel build failures: 0, device lost: no",
        "Allow fallback to CPU: [0]",
        "GPU watchdog is disabled\ngpu timeout = 3000",
        "vkAllocateMemory failed -2, trying host memory",
        "SVM alloc failed, falling back to plain buffers",
        "tuning candidate 3: CL_INVALID_WORK_GROUP_SIZE, skipping",
        "clBuildProgram from cache failed: CL_INVALID_BINARY",
        "E/net: could not read /data/opencl_program_build.bin",
        "Error: inference failed\navg = 3.1",
        "clGetDeviceInfo(CL_DEVICE_HALF_FP_CONFIG) failed: -30",
        "E/mnn: could not open it",
        "ERROR: [Loader Message] Code 0 : /lib32/libvulkan_x.so: cannot open shared object file",
        "error: the GPU context failed, continuing with another",
        "count=1 std=nan",
        "I0000 runner.cc:8] GPU suport is not available: RET_CHECK failure (egl.cc:7) no display",
        "E/emulator: eglGetConfigAttrib: error 0x3005 (EGL_BAD_CONFIG)",
        "-- Performing Test HAVE_SHADERS -- failed to compile",
        "ggml: the forward step of the third and last block failed\navg = 3.1",
        "ggml: the forward step of the third and last block failed" + "\nnext" * 20,
        "the forward step of the third and last block failed",
        "[1.2] mali 13000000.gpu: using the default power policy",
        "(net:7): GLib-CRITICAL **: g_unref: assertion 'object' failed",
        "could not load shared library libLiteRtTopKSampler.so:\ndlopen failed: no symbol",
    ],
)
def test_a_harmless_log_raises_no_alarm(log):
    assert read(log) == Finding()


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        *((f"E/net: {name} failed", "fail compile") for name in ("getKernel", "make_pipeline")),
        ("E/net: Pool::CreateImage failed", "fail allocation"),
        ("E/net: set_kernel_arg failed", "fail execution"),
        ("E/net: OpenDevice failed", "fail load"),
        ("ERROR: /src/compiler/net.cc: the heap is too small for 9 bytes", "fail allocation"),
        ("RuntimeError: bad state\n  at line 3, in forward", "fail execution"),
        ("error: unknown type name 'halff'", "fail compile"),
        ("glClear: GL error: 0x505", "fail allocation"),
        ("glClear: GL error 1282", "fail execution"),
        ("row 3: expected 4.0, got 0.0", "wrong execution"),
        ("offloaded 0/33 layers to GPU", "fallback load"),
        ("starting the prefill\nSegmentation fault", "crash execution"),
        (f"{SEGV}\n{FRAME}libnet.so (net::ShaderTranslator::Emit+8)", "crash compile"),
        ("Killed", "crash allocation"),
        ("[GL_INVALID_VALUE]: out of range: glTexStorage2D in a.cc:3", "fail allocation"),
        ("max diff 3.5 > 0.01\navg = 3.1", "wrong execution"),
        ("E/tnn: not support axis 3", "fail compile"),
        ("scores -nan", "wrong execution"),
        ("ggml: ready\nthe forward step of the third and last block failed", "fail execution"),
        ("E/net: inference_main.cc:9] could not read the model file", "fail load"),
        ("#3  0x00007f0000001234 in net::Backend::onCreate ()", "crash compile"),
        ("error in row 3: 0x1f vs 0x2f", "wrong execution"),
        (
            "\n".join([SEGV, *["  x0 0000"] * 14, f"{FRAME}libnet.so (net::Heap::Reserve+8)"]),
            "crash allocation",
        ),
    ],
)
def test_weak_signs_give_a_stage_that_is_called_a_guess(log, expected):
    found = read(log)
    assert f"{found.outcome} {found.stage}" == expected
    assert found.advice.startswith(advice.GUESS)


def test_the_sieve_for_long_logs_changes_no_finding(monkeypatch):
    logs = [
        "vkQueueSubmit failed -4",
        "OpenCL error: -54",
        "cl out of resources",
        "  In Device::create_shader_module",
        "the GPU heap is too small\nstep 1\nstep 2",
        f"{FRAME}libllvm-qgl.so\nstep 1\nAborted",
        "Replacing 4 out of 5 node(s) with delegate (TfLiteGpuDelegateV2)",
        MISUSE,
    ]
    expected = [read(log) for log in logs]
    monkeypatch.setattr(scan, "_SHORT", -1)
    assert [read(log) for log in logs] == expected
    assert all(found.stage for found in expected)


def test_a_crash_with_no_sign_of_its_stage_gets_no_guess():
    assert read("hello\nSegmentation fault").stage is None
    java = "FATAL EXCEPTION: main\n\tat android.os.Handler.dispatchMessage(Handler.java:1)"
    assert read(java).stage is None


def test_a_harmless_message_hides_nothing_else():
    pinned = "Failed to allocate pinned memory (no heap: ErrorOutOfDeviceMemory)"
    assert verdict(f"{pinned} vkQueueSubmit failed -4") == "crash execution"
    assert verdict(f"{pinned}\nvkQueueSubmit failed -4") == "crash execution"
    assert (
        verdict("Failed to allocate pinned memory.\nNo suitable memory type") == "fail allocation"
    )


@pytest.mark.parametrize(("call", "codes"), [("clFinish", OPENCL), ("vkQueueSubmit", VULKAN)])
def test_every_error_number_is_named_by_the_api_of_its_call(call, codes):
    for code in (code for code in codes if code < 0):
        assert read(f"{call} failed {code}").cause.endswith(f"({code} is {codes[code]})")


@pytest.mark.parametrize(
    ("log", "remedy"),
    [
        ("OpenCL build error\nError: CL_OUT_OF_HOST_MEMORY", advice.COMPILER_MEMORY),
        ("clBuildProgram failed -6", advice.COMPILER_MEMORY),
        ("clBuildProgram failed\n<source>:1:2: error: no", advice.SOURCE),
        ("clCreateBuffer failed -61", advice.TOO_LARGE),
        ("[GPU] Exceeded max size of memory object allocation", advice.OPENVINO_LARGE),
        ("clEnqueueNDRangeKernel failed -54", advice.WORKGROUP),
        (f"{SEGV}\n{FRAME}libufwriter.so", advice.COMPILER_CRASH),
    ],
)
def test_the_advice_follows_the_details(log, remedy):
    assert read(log).advice == remedy


@pytest.mark.parametrize(
    "columns",
    [
        "03-01 10:00:00.123  71  72 E net     : ",
        "E/net     (   71): ",
        "2026-03-01 10:00:00.123 71-72/org.example E/net: ",
        "2026-03-01 10:00:00.123    71-72    net     org.example    E  ",
    ],
)
def test_the_cause_is_quoted_without_logcats_columns(columns):
    assert read(f"{columns}clFinish failed").cause == "clFinish failed"


def test_validation_errors_are_noted_beside_the_cause_and_are_not_taken_for_it():
    misuse = f"{MISUSE}; the buffer size exceeds the limit"
    found = read(f"{misuse}\n{misuse}\nclBuildProgram failed")
    assert found.cause == (
        "clBuildProgram failed "
        "(the log also has Vulkan validation errors: VUID-vkCmdDispatch-None-08600)"
    )


@pytest.mark.parametrize(
    ("name", "expected", "said"),
    [
        ("mediapipe-adreno-build-abort", "crash compile", "compiler ran out of memory"),
        ("tflite-broadcast-mul", "fallback compile", "expected expression"),
        ("executorch-android16-pipeline", "fail compile", "VK_ERROR_INITIALIZATION_FAILED"),
        ("llamacpp-powervr-hang", "fail allocation", "validation errors: VUID-VkPipelineLayout"),
        ("openvino-max-allocation", "fail allocation", "GPU_ENABLE_LARGE_ALLOCATIONS"),
    ],
)
@pytest.mark.parametrize("joint", ["\n", " "])
def test_a_whole_bug_report_gives_its_cause_also_with_its_lines_run_together(
    name, expected, said, joint
):
    found = read(shared(f"reports/{name}.txt").read_text("utf-8").replace("\n", joint))
    assert f"{found.outcome} {found.stage}" == expected
    assert said in f"{found.cause} {found.advice}"


def test_logs_from_the_field_get_their_stage_and_no_false_alarm():
    rows = map(json.loads, shared("field/logs.jsonl").read_text("utf-8").splitlines())
    missed = [
        (row["outcome"], read(row["log"]).outcome)
        for row in rows
        if (found := read(row["log"])).stage != (None if row["stage"] == "none" else row["stage"])
        or (found.outcome is None) != (row["outcome"] == "ok")
    ]
    # That log is an ordinary line and then silence, which only a deadline can tell.
    assert missed == [("hang", None)]


def test_a_status_held_against_success_is_no_wrong_value():
    finding = triage(["net.cc:3 Check failed: err == CL_SUCCESS (-44 vs. 0)"])
    assert finding.outcome == "fail"


@pytest.mark.parametrize(
    ("line", "stage"),
    [
        ("clBuildProgram failed: CL_BUILD_PROGRAM_FAILURE for binary_add, retrying", "compile"),
        ("clBuildProgram failed: CL_BUILD_PROGRAM_FAILURE, conv will not be available", "compile"),
        ("clEnqueueNDRangeKernel failed: CL_OUT_OF_RESOURCES reading from kv cache", "execution"),
        ("clEnqueueNDRangeKernel failed (-5) for model fine-tuned, skipping layer", "execution"),
        ("clCreateBuffer failed: CL_MEM_OBJECT_ALLOCATION_FAILURE, retrying on CPU", "allocation"),
        ("clCreateBuffer failed (-4). GPU acceleration will not be available", "allocation"),
    ],
)
def test_words_beside_a_failed_call_do_not_take_it_back(line, stage):
    assert read(line).stage == stage


@pytest.mark.parametrize(
    ("log", "stage", "cause", "remedy"),
    [
        (
            "vkGetPipelineCacheData failed -1\nclEnqueueNDRangeKernel failed -54",
            *("execution", "WORK_GROUP_SIZE", advice.WORKGROUP),
        ),
        ("clGetProgramInfo failed -44", "compile", "clGetProgramInfo", advice.COMPILE),
        (
            f"{SEGV}\n{FRAME}hw/vulkan.mali.so (vkCmdBindPipeline+8)",
            *("compile", "vkCmdBindPipeline", advice.NULL_PIPELINE),
        ),
        (
            f"Fatal signal 11, fault addr 0x7a3c001000\n{FRAME}vulkan.so (vkCmdBindPipeline+8)",
            *("execution", "vkCmdBindPipeline", advice.IN_FLIGHT),
        ),
        (
            " In Device::create_bind_group\n   Binding size 900 is larger than the maximum 512",
            *("execution", "larger than the maximum", advice.TOO_LARGE),
        ),
        (
            "vkQueueSubmit failed\n  the count of sets exceeds the limit of 4",
            *("execution", "exceeds the limit", advice.LIMIT),
        ),
        (
            '  File "a.py", line 3, in run\n    check("clFinish failed")\n'
            "Error: clBuildProgram failed for conv",
            *("compile", "for conv", advice.COMPILE),
        ),
        (
            "SPIR-V parsing FAILED:\n    In file a.c:4\n    Unhandled opcode\nAborted",
            *("compile", "Unhandled opcode", advice.SPIRV),
        ),
        (
            "E net: shader link error: number of storage blocks is greater than the maximum",
            *("compile", "storage blocks", advice.KERNEL_LIMIT),
        ),
        ("E/net: set_kernel_arg failed", "execution", "set_kernel_arg", advice.GUESS),
    ],
)
def test_the_cause_holds_the_reason_and_the_advice_fits_it(log, stage, cause, remedy):
    found = read(log)
    assert (found.stage, found.advice) == (stage, remedy)
    assert cause in found.cause
