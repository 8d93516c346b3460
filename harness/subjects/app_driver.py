"""Which GPU driver an app got. It may be an updatable one, which no shell program gets."""

import re
from collections.abc import Sequence

from harness.results.cell import Fact
from harness.subjects import shell
from harness.transport import Transport

_BUILT_IN = "0"
"""The version code of the driver in the system image."""
_NOT_THE_PROBED_ONE: dict[str, Fact] = dict.fromkeys(
    ("driver", "driver_string", "compiler", "api_version")
)
_DRIVER = re.compile(
    r"driverPackageName = (\S+)\s+driverVersionName = (.*)\s+driverVersionCode = (\d+)"
)


def driver_loads(transport: Transport) -> str:
    """Android's record of the drivers that apps have loaded, from Android 10 on."""
    return shell.attempt(transport, "dumpsys gpu --gpustats")[1]


def driver_facts(before: str, after: str, packages: Sequence[str]) -> dict[str, Fact]:
    """The facts that replace the shell's, given `driver_loads` before and after the app ran.

    Empty where the app got the built-in driver.
    """
    earlier, later = _records(before, packages), _records(after, packages)
    # A record has room for only so many loads, and then stops changing.
    changed = [key for key in later if later[key] != earlier.get(key)]
    codes = {code for _, code in changed or later}
    if codes == {_BUILT_IN}:
        return {}
    for package, version, code in _DRIVER.findall(after):
        if codes == {code}:
            return _NOT_THE_PROBED_ONE | {"driver": f"{package} {version.strip() or code}"}
    return dict(_NOT_THE_PROBED_ONE)


def _records(dump: str, packages: Sequence[str]) -> dict[tuple[str, str], str]:
    """The loading times of each package and driver version code."""
    records = {}
    for block in dump.split("appPackageName = ")[1:]:
        head = re.match(r"(\S+)\s+driverVersionCode = (\d+)", block)
        if head and head[1] in packages:
            records[head[1], head[2]] = " ".join(re.findall(r"\w+LoadingTime:.*", block))
    return records
