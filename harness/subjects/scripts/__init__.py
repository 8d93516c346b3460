"""Programs that drive a framework's wheel, inside a pip version's own environment.

They import nothing from the harness, and say what they do in lines that start with "harness:".
"""

PACKAGE = "harness_scripts"
"""The name under which this package lies in a workload's folder."""


def script_command(name: str) -> tuple[str, ...]:
    return ("python", "-E", "-m", f"{PACKAGE}.{name}")
