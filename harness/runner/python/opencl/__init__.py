"""OpenCL, through pyopencl."""

import os

# Read when pyopencl is imported. A cached program would never reach the compiler under test.
os.environ["PYOPENCL_NO_CACHE"] = "1"
os.environ.pop("PYOPENCL_BUILD_OPTIONS", None)
