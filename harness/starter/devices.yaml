# `harness devices --add` appends the phones that are attached.
devices:
  local:
    local: true        # this machine's GPU
    optional: true     # a notice, not an error, when there is none
  cpu:
    software: default  # PoCL and lavapipe, to tell a kernel's fault from a driver's
  adreno750:
    compile_only: adreno750  # Mesa's compiler for that phone GPU; it runs nothing
    optional: true           # left out until it can be downloaded
