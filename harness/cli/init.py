"""Start a project: a devices.yaml and a first case. Files that exist are left alone.

Example:
  harness init && pytest
"""

import argparse
import shlex
from pathlib import Path

from harness.errors import InputError
from harness.project import INVENTORY, find_project, inventory_in

_STARTER = Path(__file__).parent.parent / "starter"
_PYTEST_SETTINGS = {
    "pytest.toml": "",
    ".pytest.toml": "",
    "pytest.ini": "",
    ".pytest.ini": "",
    "pyproject.toml": "[tool.pytest",
    "tox.ini": "[pytest]",
    "setup.cfg": "[tool:pytest]",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, nargs="?", metavar="FOLDER", help="default: this one")


def run(args: argparse.Namespace) -> int:
    folder: Path = args.folder or Path()
    if folder.exists() and not folder.is_dir():
        raise InputError("is not a folder.", folder)
    # A second devices.yaml would hide the first from this folder, and split the history in two.
    outer = find_project(Path.cwd())
    if not args.folder and outer not in (None, Path.cwd()):
        raise InputError(
            f"this folder is part of the project in {outer}. "
            "To start another one here all the same: harness init ."
        )
    files = {
        file.relative_to(_STARTER): file.read_text()
        for file in sorted(_STARTER.rglob("*"))
        if file.is_file() and file.suffix != ".pyc"
    }
    own = inventory_in(folder)
    if own:
        files[Path(own.name)] = files.pop(Path(INVENTORY))
    files[Path("results/.gitignore")] = "*\n"
    own_tests = (folder / "tests").is_dir() or any(
        (folder / name).is_file() and section in (folder / name).read_text(errors="replace")
        for name, section in _PYTEST_SETTINGS.items()
    )
    if not own_tests:
        files[Path("pytest.ini")] = "[pytest]\ntestpaths = cases\n"
    for name, text in files.items():
        path = folder / name
        if path.exists() or path.is_symlink():
            print(f"kept     {path}")
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            print(f"created  {path}")
    go = "" if folder == Path() else f"cd {shlex.quote(str(folder))} && "
    print(f"Next: `{go}pytest cases` runs the case; `harness devices --add` adds attached phones.")
    return 0
