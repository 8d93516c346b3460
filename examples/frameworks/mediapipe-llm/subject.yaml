name: mediapipe-llm
versions:  # the LLM inference sample app, built against each release of tasks-genai
  0.10.11: {apk: builds/llm-0.10.11.apk}
  0.10.14: {apk: builds/llm-0.10.14.apk}
workloads:
  - name: gemma
    framework: mediapipe
    activity: com.google.mediapipe.examples.llminference/.MainActivity
    model: models/gemma-2b-it-gpu-int4.bin
    model_at: /data/local/tmp/llm/model.bin  # the path in the app's source
    proof: "^generated \\d+ tokens"  # have the app answer one prompt as it starts, and log this
    self_check: "^the answer is the expected one"  # and this, once it has checked that answer
