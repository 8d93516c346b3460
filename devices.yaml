# The devices that the cases run on. docs/reference/devices.md lists every key.
devices:
  local:
    local: true         # this machine's first real GPU, per API
    optional: true      # without one: a notice, not an error
  cpu:
    software: default   # PoCL for OpenCL and lavapipe for Vulkan; needs no GPU
  adreno750:
    compile_only: adreno750   # Mesa's compiler for that phone GPU; it runs nothing
    optional: true            # left out until it can be downloaded
