"""Vulkan 1.0 and later."""
