"""A reader for each kind of model file."""

import importlib
from pathlib import Path

from harness.errors import InputError
from harness.models.graph import Model

# Imported on first use, since onnx takes a while to load.
_READERS = {
    ".gguf": "gguf",
    ".litertlm": "litertlm",
    ".onnx": "onnx",
    ".pte": "pte",
    ".tflite": "tflite",
    ".xml": "openvino",
}


def read_model(path: Path) -> Model:
    """Raises InputError for a file that is broken, cut short or of an unknown kind."""
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"is no kind of model that is known: {', '.join(_READERS)}.", path)
    model: Model = importlib.import_module(f"{__name__}.{reader}").read(path)
    return model
