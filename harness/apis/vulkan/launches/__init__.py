"""Vulkan launches that were recorded with their data. See docs/contributing/capture-format.md."""
