"""Where a project's files are, and where the built-in cases are."""

from pathlib import Path

INVENTORY = "devices.yaml"
SUBJECT = "subject.yaml"
CAPTURE = "gpu-capture.json"
BUILTIN = "builtin"
FORMAT_SUFFIXES = (".cl", ".amber")
"""Those of `harness.formats`, which the plugin imports only once it meets such a file."""
MODEL_SUFFIXES = (".tflite", ".litertlm", ".onnx", ".xml", ".gguf", ".pte")
"""Those of `harness.models.formats`."""


def is_model(path: Path) -> bool:
    """Of all the .xml files, only those with weights beside them are taken for models."""
    suffix = path.suffix.lower()
    if path.name.startswith(".") or (suffix == ".xml" and not path.with_suffix(".bin").exists()):
        return False
    return suffix in MODEL_SUFFIXES


def is_case_file(path: Path) -> bool:
    """Whether its name says that it may hold cases, though it is not Python."""
    return path.name in (SUBJECT, CAPTURE) or path.suffix.lower() in FORMAT_SUFFIXES


def inventory_in(folder: Path) -> Path | None:
    """Also a link that leads nowhere, so that it is reported and not passed over."""
    paths = (folder / name for name in (INVENTORY, "devices.yml"))
    return next((path for path in paths if path.is_symlink() or path.exists()), None)


def find_project(start: Path) -> Path | None:
    """The nearest folder with a devices.yaml, going up no further than a repository's top."""
    for folder in (start, *start.parents):
        if inventory_in(folder):
            return folder
        if (folder / ".git").exists():
            break
    return None


def project_root() -> Path:
    return find_project(Path.cwd()) or Path.cwd()


def subject_file_over(path: Path, root: Path) -> Path | None:
    """The nearest subject.yaml beside a file or above it, within the project."""
    for folder in path.parents:
        if (folder / SUBJECT).is_file():
            return folder / SUBJECT
        if folder == root:
            break
    return None


def builtin_cases() -> Path:
    """Inside the package when it is installed from a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parent
    if (package / "cases").is_dir():
        return package / "cases"
    return package.parent / "cases"


def name_of(path: Path, root: Path) -> str:
    """The part of a case's name that says which file it is in."""
    real = path.resolve()
    if real.is_relative_to(builtin_cases()):
        return f"{BUILTIN}/{real.relative_to(builtin_cases()).as_posix()}"
    if path.is_relative_to(root):
        path = path.relative_to(root)
    return path.as_posix()


def path_of(name: str, root: Path) -> Path:
    """The reverse of `name_of`."""
    first, _, rest = name.partition("/")
    if first == BUILTIN:
        return builtin_cases() / rest
    return root / name
