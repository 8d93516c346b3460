devices:
  g610-old:
    compile_only: mali-g610
    mesa: "25.0"
  g610:
    compile_only: mali-g610
