"""What a model is given: the user's files, or seeded values that fit it."""

import math
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from harness.errors import InputError, did_you_mean
from harness.models.graph import Model, Port, Tensor

MAX_BYTES = 1 << 30
_SEQUENCE = 16
_SIDE = 224
_CHANNELS = (1, 3, 4)


def inputs_for(
    model: Model, files: Sequence[tuple[str | None, Path]], positive: bool = False
) -> dict[str, Tensor]:
    """`files` has each with the name of its input, or None for the next that has none yet.

    Inputs with no file get seeded values, in -1 to 1 unless they must be `positive`.
    """
    given: dict[str, Tensor] = {}
    # Named files go first, so that the others fill what is left.
    for name, file in sorted(files, key=lambda pair: pair[0] is None):
        for port, values in _assigned(model, name, file, given):
            given[port.name] = values
    sizes: dict[str, int] = {}
    for port in model.inputs:
        if port.name in given:
            pairs = zip(port.shape, given[port.name].shape, strict=False)
            sizes |= {
                size: real for size, real in pairs if isinstance(size, str) and size[0] != "?"
            }
    tensors = {}
    for seed, port in enumerate(model.inputs):
        if port.name in given:
            tensors[port.name] = given[port.name]
            continue
        shape = _shape(port, sizes)
        if min(shape, default=0) < 0 or math.prod(shape) * 8 > MAX_BYTES:
            message = f'its input "{port.name}" is too large to make: {_text(shape)}.'
            raise InputError(message, model.path)
        tensors[port.name] = _seeded(port, shape, seed, positive)
    return tensors


def _shape(port: Port, sizes: dict[str, int]) -> tuple[int, ...]:
    """Chooses the open sizes, and adds those that have a name to `sizes`."""
    shape = []
    for axis, size in enumerate(port.shape):
        if isinstance(size, int):
            shape.append(size)
        elif size.startswith("?"):
            # What follows is the size that the model itself suggests.
            shape.append(int(size[1:]) if size[1:].isdecimal() else _usual(port, axis, size))
        else:
            shape.append(sizes.setdefault(size, _usual(port, axis, size)))
    return tuple(shape)


def _usual(port: Port, axis: int, name: str) -> int:
    name = name.lower()
    if "batch" in name or (axis == 0 and len(port.shape) > 1):
        return 1
    # A decoder starts with an empty cache, which keeps its mask as long as its tokens.
    if re.fullmatch(r"past_\w*length", name):
        return 0
    if len(port.shape) == 4 and "seq" not in name:
        channels_first = axis == 1 and port.shape[3] not in _CHANNELS
        return 3 if "channel" in name or channels_first else _SIDE
    return _SEQUENCE


def _seeded(port: Port, shape: tuple[int, ...], seed: int, positive: bool) -> Tensor:
    # RandomState promises the same numbers in every release of numpy.
    random = np.random.RandomState(seed)
    dtype = np.dtype(port.dtype)
    if port.rows:
        return np.asarray(random.randint(0, port.rows, shape), dtype)
    if "attention_mask" in port.name.lower():
        return np.ones(shape, dtype)
    if dtype.kind == "f":
        values = random.uniform(0.1 if positive else -1, 1, shape)
        # A GPU in half precision then gets the very same values as the CPU.
        return np.asarray(values, np.float16).astype(dtype)
    if dtype.kind in "iu" and dtype.itemsize <= 2:
        limits = np.iinfo(dtype)
        return np.asarray(random.randint(limits.min, limits.max + 1, shape), dtype)
    # Wide integers are usually indices or flags, and 0 and 1 are in range for most.
    return np.asarray(random.randint(int(positive), 2, shape), dtype)


def _assigned(
    model: Model, name: str | None, file: Path, given: dict[str, Tensor]
) -> list[tuple[Port, Tensor]]:
    free = [port for port in model.inputs if port.name not in given]
    if name is not None:
        free = [_named(model, name, file)]
    if not free:
        raise InputError(f"is one input too many: {model.path.name} has {_listed(model)}.", file)
    if file.suffix.lower() not in (".npy", ".npz"):
        port = next(filter(_picture_layout, free), free[0])
        return [(port, _picture(file, port))]
    arrays = _arrays(file)
    # numpy calls arrays that were saved without a name arr_0, arr_1 and so on.
    if all(re.fullmatch(r"arr_\d+", key) for key in arrays) or len(arrays) == 1 == len(free):
        if len(arrays) > len(free):
            raise InputError(
                f"holds too many arrays: {model.path.name} has {_listed(model)}.", file
            )
        ports = free[: len(arrays)]
    else:
        ports = [_named(model, key, file) for key in arrays]
    pairs = zip(ports, arrays.values(), strict=True)
    return [(port, _fitted(values, port, file)) for port, values in pairs]


def _named(model: Model, name: str, file: Path) -> Port:
    ports = {port.name: port for port in model.inputs}
    if name not in ports:
        hint = did_you_mean(name, list(ports))
        raise InputError(f'there is no input "{name}".{hint} There is {_listed(model)}.', file)
    return ports[name]


def _arrays(file: Path) -> dict[str, Tensor]:
    try:
        loaded = np.load(file, allow_pickle=False)
        arrays = {"arr_0": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}.", file) from None
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile):
        arrays = {}
    numbers = [
        isinstance(each, np.ndarray) and each.dtype.kind in "biuf" for each in arrays.values()
    ]
    if not numbers or not all(numbers):
        raise InputError("holds no arrays of numbers. Write it with numpy.save or savez.", file)
    return arrays


def _fitted(values: Tensor, port: Port, file: Path) -> Tensor:
    """Axes of size 1 may be left out or added. Any other reshaping would scramble the values."""
    shape = _shape(port, {})
    if values.ndim == len(port.shape) - 1 and shape[0] == 1:
        values = values[np.newaxis]
    pairs = zip(port.shape, values.shape, strict=False)
    fits = values.ndim == len(shape) and all(isinstance(a, str) or a == b for a, b in pairs)
    flat = values.ndim == 1 and values.size == math.prod(shape)
    if not fits and (flat or values.squeeze().shape == tuple(n for n in shape if n != 1)):
        values = values.reshape(shape)
    elif not fits:
        message = f'is {_text(values.shape)}, but the input "{port.name}" is {_text(port.shape)}.'
        raise InputError(message, file)
    with np.errstate(all="ignore"):
        converted = values.astype(port.dtype)
    if converted.dtype.kind != "f" and not np.array_equal(converted, values):
        raise InputError(f'has values that the {port.dtype} input "{port.name}" cannot hold.', file)
    if port.rows and converted.size and converted.max() >= port.rows:
        message = f'holds {converted.max()}, but "{port.name}" indexes a table of {port.rows} rows.'
        raise InputError(message, file)
    return converted


def _picture_layout(port: Port) -> str | None:
    sizes = _shape(port, {})[-3:]
    if len(port.shape) not in (3, 4):
        return None
    if sizes[2] in _CHANNELS:
        return "hwc"
    return "chw" if sizes[0] in _CHANNELS else None


def _picture(file: Path, port: Port) -> Tensor:
    """Resized to fit. Floats run from 0 to 1, and integers over their whole range."""
    from PIL import Image, ImageOps

    layout, shape = _picture_layout(port), _shape(port, {})
    if layout is None:
        message = f'is no .npy or .npz file, and "{port.name}" is no picture: {_text(port.shape)}.'
        raise InputError(message, file)
    height, width, channels = shape[-3:] if layout == "hwc" else (*shape[-2:], shape[-3])
    try:
        with Image.open(file) as image:
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I;16"):
                # Pillow would clip such a picture to 8 bits, which leaves it white.
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            colours = upright.convert({1: "L", 3: "RGB", 4: "RGBA"}[channels])
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or "it is not a .npy, an .npz or a picture"
        raise InputError(f"cannot be read: {reason}.", file) from None
    pixels: Tensor = np.asarray(colours.resize((width, height)), np.float32).reshape(
        height, width, -1
    )
    if layout == "chw":
        pixels = pixels.transpose(2, 0, 1)
    if np.dtype(port.dtype).kind == "f":
        pixels = pixels / 255
    elif port.dtype == "int8":
        pixels = pixels - 128
    return np.broadcast_to(pixels, shape).astype(port.dtype)


def _listed(model: Model) -> str:
    return ", ".join(f'"{port.name}" ({_text(port.shape)})' for port in model.inputs) or "none"


def _text(shape: Sequence[int | str]) -> str:
    sizes = ("?" if str(size).startswith("?") else str(size) for size in shape)
    return " x ".join(sizes) or "a scalar"
