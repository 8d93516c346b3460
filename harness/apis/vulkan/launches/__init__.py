"""Vulkan launches that were recorded with their data. See docs/launch-format.md."""
