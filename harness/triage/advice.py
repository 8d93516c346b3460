"""What to try, by kind of failure."""

from harness.results.cell import Stage

DRIVER = (
    "The GPU's driver could not be started. Run `harness doctor` to see which APIs the device "
    "has, and check that the program may open the driver and its device files."
)
OPENCL_LIBRARY = (
    "Check that the device has OpenCL. An app for Android 12 or later must declare libOpenCL.so "
    "with <uses-native-library>; some Mali devices have it only as libGLES_mali.so."
)
LIBRARY = (
    "Ship the library that is named, built for the device's ABI, and put its folder on "
    "LD_LIBRARY_PATH."
)
FEATURE = (
    "The device lacks something that the program asks for. Compare the request with "
    "`harness devices`, and turn the feature off or take another back end."
)
NO_BACKEND = (
    "Check that the framework was built with its GPU back end, and that `harness doctor` finds "
    "the API on this device."
)
COMPILE = (
    "Find the kernel with `harness capture`, and read its build log. If other drivers build it, "
    "shrink it with `harness reduce` for the vendor."
)
SOURCE = (
    "The compiler rejected the kernel's source. Fix what its first diagnostic names; if a "
    "framework generated the kernel, try another version or other tensor shapes."
)
COMPILER_MEMORY = (
    "The kernel compiler ran out of memory, so a smaller model will not help. Unroll less, build "
    "fewer kernels per program, or go back to a version whose kernels built."
)
COMPILER_CRASH = (
    "The driver's compiler died. Find the kernel with `harness capture`, shrink it with "
    "`harness reduce`, and try a newer driver."
)
KERNEL_LIMIT = (
    "The kernel needs more than the device's limits allow. Use less shared memory, fewer "
    "bindings or a smaller workgroup."
)
LIMIT = (
    "The program asks for more than a limit of the device allows. `harness devices` lists the "
    "limits; stay within the one that is named."
)
SPIRV = (
    "The driver could not read the SPIR-V. Check the module with spirv-val, for the Vulkan "
    "version that the device has."
)
NULL_PIPELINE = (
    "A null pipeline was bound: an earlier one failed to build, and the program did not check. "
    "Run it under `harness capture` to name the shader."
)
CACHE = "Delete the program's kernel cache: a driver update makes old binaries invalid."
OPERATOR = (
    "The GPU back end does not take some of the model's operators, types or shapes. Replace "
    "those that the log names, or try a newer version of the framework."
)
MEMORY = (
    "Use a smaller model, batch or context, or put fewer layers on the GPU. A device can often "
    "back less memory than it advertises."
)
TOO_LARGE = (
    "One buffer or image is over the device's limit, whatever memory is free. Split it, or use "
    "a smaller batch or lower precision; an absurd size points to a wrong shape."
)
OPENVINO_LARGE = (
    f"{TOO_LARGE} In OpenVINO, ov::intel_gpu::hint::enable_large_allocations "
    "(GPU_ENABLE_LARGE_ALLOCATIONS) lifts the check."
)
KILLED = (
    "The system killed a process for lack of memory; check that it is yours. Use a smaller "
    "model or context, and close other apps."
)
EXECUTION = (
    "Drivers report a kernel's fault at a later call. Wait after each launch to find the kernel, "
    "then check its arguments, bounds and workgroup size."
)
WORKGROUP = (
    "Keep the workgroup within the kernel's own limit (CL_KERNEL_WORK_GROUP_SIZE), which can be "
    "below the device's, and make it divide the grid."
)
LOST = (
    "The GPU was reset, after a watchdog timeout or a bad memory access. Submit less work at a "
    "time (a smaller batch), and look for a GPU fault in the kernel's log."
)
WRONG = "Compare with the CPU one operator at a time, and try fp32 in place of fp16."
VALIDATION = "Fix the first validation error: after one, the driver may do anything."
CRASH = (
    "The log does not say why. Get the backtrace (`adb logcat -b crash`, or a debugger), or run "
    "the program under `harness capture` to see the driver call in flight."
)
SIGKILL = (
    "Something sent SIGKILL, most often for lack of memory. For an app, look for lmkd in logcat. "
    "For any other program, see whether oom_kill in /proc/vmstat has risen, or look in dmesg."
)
MODEL = "Check the model's path, and that this version of the framework reads its format."
FALLBACK = "The work ran on the CPU. Turn on the framework's verbose log to see why."
IN_FLIGHT = "Run the program under `harness capture` to see the driver call in flight."
GUESS = "The stage is a guess."

BY_STAGE = {
    Stage.LOAD: DRIVER,
    Stage.COMPILE: COMPILE,
    Stage.ALLOCATION: MEMORY,
    Stage.EXECUTION: EXECUTION,
}
