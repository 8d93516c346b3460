"""Builds native code with ziglang on first use, and keeps it by content. No NDK is needed."""

import hashlib
import importlib.metadata
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.cache import cache_folder
from harness.errors import RackError
from harness.runner.build_targets import ABIS, Target, host_abi, target_of
from harness.waits import file_lock

__all__ = ["ABIS", "INCLUDE", "NATIVE", "RUNNER", "Product", "build", "build_runner", "host_abi"]

NATIVE = Path(__file__).parent / "native"
INCLUDE = NATIVE / "include"
"""The declarations of libc, OpenCL and Vulkan, on every product's include path."""

_START = NATIVE / "android" / "start.c"
_TIMEOUT = 900
_FLAGS = ("-std=c11", "-O2", "-g0", "-Wall", "-Wextra", "-D_GNU_SOURCE", "-fno-sanitize=all")
_ANDROID_FLAGS = (
    "-ffreestanding",
    "-nostdlib",
    "-fno-stack-protector",
    "-funwind-tables",
    "-Wl,--hash-style=both",
    "-Wl,-z,max-page-size=16384",
    "-Wl,-z,common-page-size=16384",
)
_IMPORT = re.compile(r"^extern (?:__attribute__\S+ )?[\w *]*?(\w+)([(;])", re.MULTILINE)


@dataclass(frozen=True)
class Product:
    """A program or a shared library, made of every `.c` file directly in a folder.

    A library exports only what it marks EXPORT. On Android a product may call what `libc.h`
    declares, and nothing else. The macro HARNESS_ABI is the ABI's name.
    """

    name: str
    folder: Path
    shared: bool = False
    flags: tuple[str, ...] = ()


RUNNER = Product("harness-runner", NATIVE)


def build_runner(abi: str) -> Path:
    """The native runner for an ABI. Raises InputError for an unknown one."""
    return build(RUNNER, abi)


def build(product: Product, abi: str) -> Path:
    """The product's file in the cache. Processes that ask at once share one build."""
    target = target_of(abi)
    try:
        folder = cache_folder("native") / f"{abi}-{_digest(product, target)}"
        path = folder / product.name
        if not path.exists():
            folder.mkdir(exist_ok=True)
            with file_lock(folder.with_suffix(".lock"), f"build {product.name} for {abi}"):
                if not path.exists():
                    with tempfile.TemporaryDirectory(dir=folder.parent) as work:
                        _compile(product, abi, Path(work)).replace(path)
    except OSError as error:
        raise RackError(
            f"Cannot build {product.name}: {error}. HARNESS_CACHE moves the cache."
        ) from error
    return path


def _digest(product: Product, target: Target) -> str:
    try:
        compiler = importlib.metadata.version("ziglang")
    except importlib.metadata.PackageNotFoundError:
        raise RackError("The native runner is built with ziglang: pip install ziglang") from None
    recipe = (compiler, target, product.name, product.shared, product.flags)
    digest = hashlib.sha256(repr(recipe).encode())
    for path in [Path(__file__), _START, *_c_files(INCLUDE), *_c_files(product.folder)]:
        digest.update(path.name.encode() + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:16]


def _c_files(folder: Path, pattern: str = "*.[ch]") -> list[Path]:
    return sorted(folder.glob(pattern))


def _compile(product: Product, abi: str, work: Path) -> Path:
    target = target_of(abi)
    arguments: list[str | Path] = [*_FLAGS, f'-DHARNESS_ABI="{abi}"', "-I", INCLUDE]
    arguments += ["-fvisibility=hidden", "-Wl,-z,defs", *product.flags]
    arguments += _c_files(product.folder, "*.c")
    arguments += ["-shared", f"-Wl,-soname,{product.name}"] if product.shared else ["-pie"]
    if not target.linker:
        arguments += ["-ldl", "-lpthread"]
    else:
        arguments += _bionic_stubs(target, work)
        if not product.shared:
            arguments += [_START, f"-Wl,--dynamic-linker={target.linker}"]
    return _zig_cc(target, arguments, work / product.name)


def _bionic_stubs(target: Target, work: Path) -> list[Path]:
    """Libraries with bionic's names and symbols, to link against. The device has the real ones."""
    definitions: dict[str, list[str]] = {"libc": [], "libdl": []}
    for name, opener in _IMPORT.findall((INCLUDE / "libc.h").read_text()):
        definition = f"void {name}(void) {{}}" if opener == "(" else f"void *{name};"
        definitions["libdl" if name.startswith("dl") else "libc"].append(definition)
    stubs = []
    for library, lines in definitions.items():
        source = work / f"{library}.c"
        source.write_text("\n".join(lines))
        arguments: list[str | Path] = ["-O2", "-w", "-shared", f"-Wl,-soname,{library}.so", source]
        stubs.append(_zig_cc(target, arguments, work / f"stub-{library}.so"))
    return stubs


def _zig_cc(target: Target, arguments: Sequence[str | Path], output: Path) -> Path:
    command = [sys.executable, "-m", "ziglang", "cc", "-target", target.triple, *target.flags]
    command += ["-fPIC", *(_ANDROID_FLAGS if target.linker else ())]
    cache = str(cache_folder("zig"))
    # Include paths that are meant for the host's own compiler must not reach this one.
    env = {k: v for k, v in os.environ.items() if k not in ("CPATH", "C_INCLUDE_PATH")}
    try:
        done = subprocess.run(
            [*command, *arguments, "-o", output],
            env=env | {"ZIG_GLOBAL_CACHE_DIR": cache, "ZIG_LOCAL_CACHE_DIR": cache},
            cwd=output.parent,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        raise RackError(f"Building {output.name} took over {_TIMEOUT} seconds.") from None
    if done.returncode:
        log = done.stderr.decode(errors="replace").strip()
        raise RackError(f"ziglang could not build {output.name} for {target.triple}:\n{log}")
    return output
