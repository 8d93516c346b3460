"""When no device will do: is the driver absent, or there and broken?"""

import json
import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from harness.devices import linux
from harness.devices.driver import LoadFailed
from harness.devices.link import Link
from harness.results.cell import Api
from harness.runner.protocol import Record
from harness.transport import Transport

_CALL = re.compile(r"[a-z]+[A-Z]\w+")
_VENDORS_OWN = re.compile(r"mali|pvr|pixel|adreno", re.IGNORECASE)
# One Mali library serves every API, and a phone's maker may build it without OpenCL.
_MALI = re.compile(r"lib(GLES_)?mali\.so", re.IGNORECASE)
_NO_OPENCL = "undefined symbol: clGetPlatformIDs"
_SOFTWARE = re.compile(r"pocl|lvp|swiftshader|oclgrind|intelocl", re.IGNORECASE)
# A driver that loads, on a machine that has its GPU, must list that GPU.
_NODES = {"nvidia": "/dev/nvidia[0-9]*", "mali": "/dev/mali[0-9]"}


@dataclass(frozen=True)
class Loader:
    """How an API's loader finds its drivers on Linux."""

    manifests: str
    """A shell pattern for the files that each name a driver."""
    places: str
    """A shell expression for those files or their folders, parted by colons."""
    library: Callable[[str, str], str]
    """From a manifest's path and text to its driver's path, or to "" if it names none."""
    listing_call: str
    no_device: Mapping[str, int]
    """What each call answers on a computer that merely has no GPU."""


def json_library(path: str, manifest: str) -> str:
    """A `Loader.library` for the JSON manifests that Vulkan and libglvnd share."""
    try:
        library = str(json.loads(manifest)["ICD"]["library_path"])
    except (ValueError, KeyError, TypeError):
        return ""
    if "/" in library:
        # A path is relative to the manifest. A bare name is left for the linker to find.
        return posixpath.join(posixpath.dirname(path), library)
    return library


def in_libraries(loaded: Record, api: Api, vendors_own: bool) -> LoadFailed | None:
    """Returns the failure of the first library that was there and would not load.

    A phone's libraries are its vendor's own and ship only with a GPU, so any error from one counts.
    """
    for row in loaded.get("tried", ()):
        library, error, code = row["library"], row.get("error", ""), row.get("code", 0)
        if not row.get("present"):
            continue
        if error == _NO_OPENCL and _MALI.match(posixpath.basename(library)):
            continue
        if not _CALL.fullmatch(error):
            return LoadFailed(f"{library} is there but will not load: {error}", "dlopen")
        is_loader = not vendors_own and not _VENDORS_OWN.search(posixpath.basename(library))
        if code and not (is_loader and api.backend.loader.no_device.get(error) == code):
            result = api.backend.error_name(code)
            return LoadFailed(f"{error} of {library} returned {result}", error)
    return None


def in_manifests(
    link: Link,
    transport: Transport,
    api: Api,
    env: Mapping[str, str],
    *,
    software: bool,
    listed: str,
    timeout: float,
) -> LoadFailed | None:
    """The first installed driver that the loader passed over in silence.

    CPU drivers count only if `software`. `listed` holds the names of the devices that it did list.
    """
    loader = api.backend.loader
    pattern, places = loader.manifests, loader.places
    script = (
        f'IFS=:; places="{places}"; for place in $places; do '
        # An OpenCL loader takes the path of a driver itself too.
        'case $place in *.so|*.so.*) echo; echo "==$place"; echo "$place";; esac; '
        f'for file in "$place" "$place"/{pattern}; do case $file in {pattern}) [ -f "$file" ] && '
        '{ echo; echo "==$file"; head -n 100 "$file"; };; esac; done; done'
    )
    questions = {"files": script, **{name: f"ls {node}" for name, node in _NODES.items()}}
    answers = linux.ask(transport, questions, env=env)
    parts = re.split(r"^==(.+)$", answers["files"], flags=re.MULTILINE)
    for path, content in zip(parts[1::2], parts[2::2], strict=True):
        library = loader.library(path, content)
        if not library or (_SOFTWARE.search(posixpath.basename(library)) and not software):
            continue
        error = link.request("library", timeout, path=library)["error"]
        # A multiarch system lists the drivers of its other word size too.
        if error and "ELF class" not in error and not re.search(r"\.i[36]86\.json$", path):
            return LoadFailed(f"{path} names a driver that will not load: {error}", "dlopen")
        for vendor in _NODES:
            if vendor in library.lower() and answers[vendor] and vendor not in listed.lower():
                node = answers[vendor].split()[0]
                message = f"{library} loads but lists no GPU, though there is {node}"
                return LoadFailed(message, loader.listing_call)
    return None
