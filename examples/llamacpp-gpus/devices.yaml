devices:
  adreno610: {compile_only: adreno610}
  adreno618: {compile_only: adreno618}
  adreno630: {compile_only: adreno630}
  adreno660: {compile_only: adreno660}
  adreno702: {compile_only: adreno702}
  adreno730: {compile_only: adreno730}
  adreno740: {compile_only: adreno740}
  adreno750: {compile_only: adreno750}
  adreno810: {compile_only: adreno810}
  adreno830: {compile_only: adreno830}
  rdna2: {compile_only: rdna2}
  mali-g610: {compile_only: mali-g610}
  powervr-bxe-2-32: {compile_only: powervr-bxe-2-32}
