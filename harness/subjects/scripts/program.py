"""What every script that runs a model does. runtimes/program.md is the contract."""

import argparse
import resource
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

Tensor = np.ndarray[Any, Any]

WARM_UP_SECONDS = 0.2
SLICE_MS, ALL_SLICES_MS = 100, 1000


def parser() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(allow_abbrev=False)
    options.add_argument("--model", required=True)
    options.add_argument("--inputs", type=Path, required=True)
    options.add_argument("--outputs", type=Path, required=True)
    options.add_argument("--backend", required=True)
    options.add_argument("--precision", choices=["fp32", "fp16"], required=True)
    options.add_argument("--runs", type=int, required=True)
    options.add_argument("--stateless", action="store_true")
    options.add_argument("--placement", action="store_true")
    return options


def say(word: str, *values: object) -> None:
    # Drivers print banners with no newline.
    print(f"\nharness: {word}", *values, file=sys.stderr, flush=True)


@contextmanager
def compiling() -> Iterator[None]:
    say("stage", "compile")
    start = time.perf_counter()
    yield
    say("init", (time.perf_counter() - start) * 1000)


def read_tensors(path: Path) -> dict[str, Tensor]:
    tensors = {}
    with path.open("rb") as file:
        while line := file.readline():
            dtype, shape, size, name = line.decode()[:-1].split(" ", 3)
            sizes = [] if shape == "-" else [int(each) for each in shape.split("x")]
            tensors[name] = np.frombuffer(file.read(int(size)), dtype).reshape(sizes).copy()
    return tensors


def in_order(tensors: Mapping[str, Tensor], names: list[str]) -> list[Tensor]:
    if set(names) == set(tensors):
        return [tensors[name] for name in names]
    return list(tensors.values())


def measure(infer: Callable[[], list[Any]], names: list[str], args: argparse.Namespace) -> None:
    say("stage", "execution")
    first = kept = infer()
    _write_tensors(args.outputs, names, first)
    times: list[float] = []
    in_slice: list[float] = []
    slice_ms = 0.0
    if args.runs and args.stateless and args.backend != "cpu":
        slice_ms = min(SLICE_MS, ALL_SLICES_MS / args.runs)
    most_differing = 0
    warm = time.perf_counter() + WARM_UP_SECONDS if args.stateless else 0
    while len(times) < args.runs:
        start = time.perf_counter()
        outputs = infer()
        if start >= warm:
            in_slice.append((time.perf_counter() - start) * 1000)
            if sum(in_slice) >= slice_ms:
                times.append(float(np.median(in_slice)))
                in_slice.clear()
        differing = sum(map(_differing_bytes, first, outputs))
        if differing > most_differing or not args.stateless:
            kept, most_differing = outputs, differing
    if times:
        _write_tensors(args.outputs, names, kept)
    say("inference", *times)
    say("memory", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)
    say("done")


def _differing_bytes(first: Any, later: Any) -> int:
    ours, theirs = (np.frombuffer(np.asarray(each).tobytes(), np.uint8) for each in (first, later))
    if ours.size != theirs.size:
        return ours.size + theirs.size
    return int(np.count_nonzero(ours != theirs))


def _write_tensors(path: Path, names: list[str], outputs: list[Any]) -> None:
    with path.open("wb") as file:
        for name, output in zip(names, outputs, strict=True):
            tensor = np.asarray(output)
            if tensor.dtype.kind not in "biuf":
                say("error", f"the output {name} is not numbers, so it cannot be compared")
                sys.exit(2)
            shape = "x".join(map(str, tensor.shape)) or "-"
            file.write(f"{tensor.dtype.name} {shape} {tensor.nbytes} {name}\n".encode())
            file.write(tensor.tobytes())
