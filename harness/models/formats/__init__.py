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
_LFS_POINTER = b"version https://git-lfs"


def read_model(path: Path) -> Model:
    """Raises InputError for a file that is broken, cut short or of an unknown kind."""
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"is no kind of model that is known: {', '.join(_READERS)}.", path)
    if _is_lfs_pointer(path):
        raise InputError("is only Git LFS's pointer to the model. Run: git lfs pull", path)
    model: Model = importlib.import_module(f"{__name__}.{reader}").read(path)
    return model


def _is_lfs_pointer(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(_LFS_POINTER)) == _LFS_POINTER
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.", path) from None
