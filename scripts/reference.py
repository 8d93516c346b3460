"""Writes the manual's generated pages. Run it after changing an option, a feature or a case.

python -m scripts.reference
"""

import argparse
import ast
from pathlib import Path

from harness.apis.gles import features as gles
from harness.apis.opencl import features as opencl
from harness.apis.vulkan import features as vulkan
from harness.cli import COMMANDS, _module_of
from harness.devices.features import SHORT
from harness.plugin.options import _OPTIONS

ROOT = Path(__file__).resolve().parent.parent

COMMANDS_HEAD = """\
# Commands and options

This page is generated from the code. Each command's `--help` adds examples and exit codes.

These options are shared, and are listed only here:

| Option | Meaning |
|---|---|
| `--inventory FILE` | The devices. The default is `devices.yaml` |
| `--results DIR` | Where runs are stored. The default is `results`, beside `devices.yaml` |
| `--expectations FILE` | The known failures. The default is `cases/expectations.yaml` |
| `--format` | `table`, the default, or [`json`](results.md#other-json). Some commands have more |
"""
SHARED = ("--help", "--inventory", "--results", "--expectations", "--format")

LIBRARY_HEAD = """\
# The built-in cases

This page is generated from the code. Each case's docstring says what it exposes, and links the
public report that it follows. To print one:

```sh
harness run builtin --full --collect-only -v -k test_uniform_array
```

`harness run` runs the files in bold. The rest are marked `library`, and run with `--full` or
when they are named. Cases marked `risky` may reboot a phone, and also need `--risky`.

| File | Tests |
|---|---|
"""

FEATURES_HEAD = """\
# Feature names

This page is generated from the code. `gpu.require()` takes these short names, or any of an API's
own names, such as `VK_KHR_16bit_storage`. A misspelt name is an `error`. On OpenGL ES, `fp16` means
that `mediump` has half precision.

| Name | OpenCL: any of | Vulkan: all of | OpenGL ES |
|---|---|---|---|
"""


def table(rows: list[tuple[str, str]]) -> str:
    lines = ["| Option | Meaning |", "|---|---|"]
    lines += [f"| `{option.strip()}` | {meaning} |" for option, meaning in rows]
    return "\n".join(lines) + "\n"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def pytest_section() -> str:
    rows = [
        (f"--{name} {details.get('metavar', '')}", details["help"])
        for name, details in _OPTIONS.items()
        if f"--{name}" not in (*SHARED, "--harness-run")
    ]
    return f"## pytest\n\n`harness run` takes these too, with all of pytest's own.\n\n{table(rows)}"


def command_section(name: str) -> str:
    parser = argparse.ArgumentParser()
    _module_of(name).configure(parser)
    arguments, rows = [], []
    # argparse has no public way to list a parser's options.
    for action in parser._actions:
        if not action.option_strings:
            argument = str(action.metavar or action.dest.upper())
            if action.nargs in ("?", "*"):
                argument = f"[{argument}]"
            arguments.append(argument)
        elif action.option_strings[-1] not in SHARED:
            metavar = action.metavar or ""
            if action.choices and not metavar:
                metavar = action.dest.upper()
            if isinstance(metavar, tuple):
                metavar = " ".join(metavar)
            rows.append((f"{', '.join(action.option_strings)} {metavar}", action.help or ""))
    heading = " ".join(["## harness", name, *arguments])
    parts = [heading + "\n", f"{capitalised(COMMANDS[name])}.\n"]
    if rows:
        parts.append(table(rows))
    return "\n".join(parts)


def commands_page() -> str:
    return "\n".join([COMMANDS_HEAD, pytest_section(), *map(command_section, COMMANDS)])


def functions_in(path: Path) -> list[ast.FunctionDef]:
    functions = [n for n in ast.parse(path.read_text()).body if isinstance(n, ast.FunctionDef)]
    return [function for function in functions if function.name.startswith("test_")]


def library_page() -> str:
    cases = ROOT / "cases"
    rows = []
    for path in sorted(cases.rglob("test_*.py"), key=lambda path: (len(path.parts), path)):
        names = ", ".join(f"`{test.name}`" for test in functions_in(path))
        file = path.relative_to(cases)
        link = f"[{file}](../../cases/{file})"
        if "pytest.mark.library" not in path.read_text():
            link = f"**{link}**"
        rows.append(f"| {link} | {names} |\n")
    return LIBRARY_HEAD + "".join(rows)


def features_page() -> str:
    rows = []
    for name in SHORT:
        columns = [name, *(api.SHORT.get(name, "") for api in (opencl, vulkan, gles))]
        quoted = [", ".join(f"`{word}`" for word in column.split()) for column in columns]
        rows.append(f"| {' | '.join(quoted)} |\n")
    return FEATURES_HEAD + "".join(rows)


PAGES = {
    ROOT / "docs/reference/features.md": features_page,
    ROOT / "docs/reference/commands.md": commands_page,
    ROOT / "docs/reference/library.md": library_page,
}

if __name__ == "__main__":
    for page, text_of in PAGES.items():
        page.write_text(text_of(), encoding="utf-8")
