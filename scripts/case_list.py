"""Writes docs/library.md from the cases under cases/, as pytest collects them.

Run it after adding or changing a case: python scripts/case_list.py
With a path, it writes there.
"""

import inspect
import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import pytest

from harness.plugin.targets import planned

ROOT = Path(__file__).resolve().parent.parent
APIS = {"opencl": "OpenCL", "vulkan": "Vulkan", "gles": "GLES"}
LINK = re.compile(r"https://github\.com/[\w.-]+/([\w.-]+)/(?:(?:issues|pull)/(\d+)|\S+/(\S+))")

HEAD = """\
# The case library

Generated from the cases' docstrings by `python scripts/case_list.py`.

`harness run` runs the cases in **bold**, and `--full` all {total}. A named file runs whole.
Those marked † may reboot a phone, and need `--risky` too. Each case links the public reports that
it is shaped after. Causes are as their reporters gave them; none was reproduced on their hardware.
"""


class Collector:
    def __init__(self) -> None:
        self.files: dict[Path, dict[str, list[pytest.Item]]] = {}

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in filter(planned, session.items):
            tests = self.files.setdefault(item.path, defaultdict(list))
            tests[item.name.partition("[")[0]].append(item)


def collect() -> dict[Path, dict[str, list[pytest.Item]]]:
    collector = Collector()
    with tempfile.TemporaryDirectory() as folder:
        inventory = Path(folder, "devices.yaml")
        inventory.write_text("devices: {cpu: {software: default}}")
        options = ["--collect-only", "-qq", "--full", "-p", "no:cacheprovider"]
        places = ["--inventory", str(inventory), "--results", folder, "--rootdir", str(ROOT)]
        if pytest.main([str(ROOT / "cases"), *options, *places], [collector]):
            sys.exit("the cases could not be collected")
    return collector.files


def case_of(item: pytest.Item) -> str:
    plan = planned(item)
    assert plan
    return plan.case


def styled(text: str, items: list[pytest.Item]) -> str:
    if all(item.get_closest_marker("risky") for item in items):
        return f"`{text}`†"
    return f"`{text}`" if all(i.get_closest_marker("library") for i in items) else f"**`{text}`**"


def link(match: re.Match[str]) -> str:
    project, number, file = match.groups()
    return f"[{project}#{number}]({match[0]})" if number else f"[{project}: {file}]({match[0]})"


def prose(thing: object) -> str:
    text = " ".join((inspect.getdoc(thing) or "").split())
    parts = re.split(r"(`[^`]*`|https://\S+)", text)
    parts[::2] = [re.sub(r"([*<\[\]])", r"\\\1", part) for part in parts[::2]]
    return LINK.sub(link, "".join(parts)).replace("|", r"\|")


def row(name: str, items: list[pytest.Item]) -> str:
    forms = defaultdict(list)
    for item in items:
        forms[case_of(item).partition("[")[2].removesuffix("]")].append(item)
    parameters = " ".join(styled(form, those) for form, those in forms.items() if form)
    apis = sorted({APIS[plan.target.api] for plan in map(planned, items) if plan})
    function = getattr(items[0], "function", None)
    about = prose(function) if function else ""
    return f"| {styled(name, items)} | {parameters} | {', '.join(apis)} | {about} |"


def page() -> str:
    files = collect()
    cases = {case_of(i) for tests in files.values() for items in tests.values() for i in items}
    lines = [HEAD.format(total=len(cases))]
    for path in sorted(files, key=lambda path: (len(path.parts), path)):
        lines += [f"## {path.relative_to(ROOT / 'cases')}", ""]
        module = getattr(next(iter(files[path].values()))[0], "module", None)
        if module and (about := prose(module)):
            lines += [about, ""]
        lines += ["| Case | Parameters | APIs | What it does and exposes |", "|---|---|---|---|"]
        lines += [*(row(name, items) for name, items in files[path].items()), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    target = Path(sys.argv[1]) if sys.argv[1:] else ROOT / "docs" / "library.md"
    target.write_text(page(), encoding="utf-8")
