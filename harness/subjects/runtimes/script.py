"""Starting one of our scripts in a pip version's environment."""

from harness.subjects.frameworks.wheel import PACKAGE
from harness.subjects.runtimes.interface import Start


def start_script(name: str, *options: str) -> Start:
    return Start(("python", "-E", "-m", f"{PACKAGE}.{name}", *options))
