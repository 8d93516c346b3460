"""OpenCL 1.2 and later."""
