"""One of MediaPipe's vision tasks on a picture."""

import argparse
import importlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .program import Tensor, compiling, say

_BUNDLED = {
    "ImageSegmenter": "modules/selfie_segmentation/selfie_segmentation.tflite",
    "FaceDetector": "modules/face_detection/face_detection_short_range.tflite",
}


def _scores(result: Any) -> list[Any]:
    return [sorted(found.categories[0].score for found in result.detections)]


def _classes(result: Any) -> list[Any]:
    heads = [sorted(head.categories, key=lambda c: c.index) for head in result.classifications]
    return [[category.score for category in head] for head in heads]


_TASKS: dict[str, tuple[str, Callable[[Any], list[Any]]]] = {
    "ImageSegmenter": ("segment", lambda result: [m.numpy_view() for m in result.confidence_masks]),
    "ImageClassifier": ("classify", _classes),
    "FaceDetector": ("detect", _scores),
    "ObjectDetector": ("detect", _scores),
}


def _arguments() -> argparse.Namespace:
    options = argparse.ArgumentParser(allow_abbrev=False)
    options.add_argument("--model")
    options.add_argument("--output", type=Path, required=True)
    options.add_argument("--cpu", action="store_true")
    options.add_argument("--input", action="append", default=[], help="a picture, as a .npy file")
    options.add_argument("--runs", type=int, default=10)
    options.add_argument("--task", choices=_TASKS, default="ImageSegmenter")
    args = options.parse_args()
    if not args.model and args.task not in _BUNDLED:
        options.error(f"argument --task: {args.task} needs a model")
    return args


def main() -> None:
    args = _arguments()
    mediapipe = importlib.import_module("mediapipe")
    tasks = importlib.import_module("mediapipe.tasks.python")
    model = args.model or Path(mediapipe.__path__[0], _BUNDLED[args.task])
    delegates = tasks.BaseOptions.Delegate
    base = tasks.BaseOptions(str(model), delegate=delegates.CPU if args.cpu else delegates.GPU)
    with compiling():
        settings = getattr(tasks.vision, f"{args.task}Options")(base_options=base)
        task = getattr(tasks.vision, args.task).create_from_options(settings)

    image = mediapipe.Image(mediapipe.ImageFormat.SRGBA, _picture(args.input))
    method, values = _TASKS[args.task]

    def infer() -> list[Any]:
        result = getattr(task, method)(image)
        return [np.array(value, np.float32) for value in values(result)]

    with task:
        _measure(infer, args)


def _measure(infer: Callable[[], list[Any]], args: argparse.Namespace) -> None:
    """Saves the outputs of the first inference, and times the ones after it."""
    say("stage", "execution")
    with args.output.open("wb") as file:
        np.savez(file, *infer())
    times = []
    for _ in range(0 if args.cpu else args.runs):
        start = time.perf_counter()
        infer()
        times.append((time.perf_counter() - start) * 1000)
    say("inference", *times)
    say("done")


def _picture(files: list[str]) -> Tensor:
    """The user's, or a head and shoulders before a gradient. The GPU takes RGBA only."""
    if files:
        colours = np.load(files[0])[..., :3]
    else:
        y, x = np.mgrid[:256, :256]
        colours = np.dstack([x // 2 + 100, y // 2 + 100, np.full_like(x, 220)])
        colours[np.hypot((x - 128) / 105, (y - 256) / 100) < 1] = (40, 50, 90)
        colours[np.hypot((x - 128) / 42, (y - 105) / 56) < 1] = (220, 170, 140)
    opaque = np.full(colours.shape[:2], 255)
    return np.ascontiguousarray(np.dstack([colours, opaque]), np.uint8)


if __name__ == "__main__":
    main()
