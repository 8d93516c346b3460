"""The names under which a model's cell keeps its figures and files."""

INIT = "init"
INFERENCE = "inference"
CPU_INFERENCE = "cpu inference"
PEAK_MEMORY = "peak memory"
ERROR = "error"
ON_GPU = "operators on GPU"
OPERATORS = "operators"

ARTIFACT_KIND = "model"
OPERATOR = "operator"
"""With the model's suffix: the guilty operator, as a model of its own."""
OPERATOR_INPUTS = "operator-inputs.npz"
