"""Vulkan, through the vulkan package.

A structure of that package keeps alive what its own fields point to, but is copied when it goes
into a list or into another structure. So one that holds pointers has a name until the call ends.
"""
