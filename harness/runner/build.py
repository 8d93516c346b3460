"""Finds a device program among those that came with the wheel, or else builds it with ziglang.

A build is named by a digest of its sources, so one of other sources is never used.
"""

import hashlib
import importlib.util
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness.cache import cache_folder
from harness.errors import RackError
from harness.runner.build_targets import ABIS, Target, host_abi, target_of
from harness.runner.products import RUNNER, Product
from harness.waits import file_lock, waiting_for

__all__ = ["ABIS", "Product", "build", "build_runner", "host_abi"]

PREBUILT = Path(__file__).parent / "prebuilt"
NATIVE = RUNNER.folder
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


def build_runner(abi: str) -> Path:
    """The native runner for an ABI. Raises InputError for an unknown one."""
    return build(RUNNER, abi)


def build(product: Product, abi: str) -> Path:
    """The product's file. Processes that ask at once share one build, which the cache keeps."""
    try:
        name = _build_name(product, abi)
        if (PREBUILT / name).exists():
            return PREBUILT / name
        path = cache_folder("native") / name
        if not path.exists():
            _build_once(product, abi, path)
    except OSError as error:
        raise RackError(
            f"Cannot build {product.name}: {error}. HARNESS_CACHE moves the cache."
        ) from error
    return path


def is_prebuilt(product: Product, abi: str) -> bool:
    return (PREBUILT / _build_name(product, abi)).exists()


def require_compiler(work: str) -> None:
    """Raises RackError where ziglang is not installed. `work` is what it is for: "build X"."""
    if importlib.util.find_spec("ziglang") is None:
        raise RackError(
            f"ziglang is needed to {work}, since this copy of the harness has no build of its "
            "present sources. In a checkout, run `pip install --editable '.[compiler]'`. "
            "Otherwise install the harness again."
        )


def _build_once(product: Product, abi: str, path: Path) -> None:
    work = f"build {product.name} for {abi}"
    require_compiler(work)
    path.parent.mkdir(exist_ok=True)
    with file_lock(path.parent.with_suffix(".lock"), work):
        if path.exists():
            return
        with (
            waiting_for(f"ziglang to {work}, which is done once"),
            tempfile.TemporaryDirectory(dir=path.parent.parent) as scratch,
        ):
            _compile(product, abi, Path(scratch)).replace(path)


def _build_name(product: Product, abi: str) -> str:
    # The compiler's version is left out: a machine with a wheel has no compiler to ask.
    recipe = (target_of(abi), product.name, product.shared, product.flags)
    digest = hashlib.sha256(repr(recipe).encode())
    for path in [Path(__file__), _START, *_c_files(INCLUDE), *_c_files(product.folder)]:
        digest.update(path.name.encode() + hashlib.sha256(path.read_bytes()).digest())
    return f"{abi}-{digest.hexdigest()[:16]}/{product.name}"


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
