name: llama.cpp
versions:
  b8224: {conda: llama.cpp=8224}
  b8606: {conda: llama.cpp=8606}
  b8646: {conda: llama.cpp=8646}
  b9222: {conda: llama.cpp=9222}
workloads:
  - name: shaders
    framework: llama.cpp
    api: vulkan
    command: llama-bench -m {model} -ngl 99 -p 16 -n 1 -r 1 -t 1 -o json -v --no-warmup
    env: {GGML_VK_VISIBLE_DEVICES: "0"}
    proof: offloaded \d+/\d+ layers to GPU
    model: ../../frameworks/llamacpp/models/tiny.gguf
