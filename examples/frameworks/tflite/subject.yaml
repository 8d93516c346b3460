name: tflite
versions:
  2.16.1:  # from Maven Central
    aar: [aars/tensorflow-lite-2.16.1.aar, aars/tensorflow-lite-gpu-2.16.1.aar]
workloads:
  - name: mul
    framework: tflite
    model: ../litert/models/*.tflite
