"""Getting an app, and its model, onto a phone."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from harness.errors import RackError
from harness.subjects import shell
from harness.transport import Transport

INSTALL_TIMEOUT = 600.0
MODELS = "/data/local/tmp/gpu-harness-app"

# Through a pipe, since the package manager may not read the folder that files are pushed to.
_INSTALL = 'cat "$1" | pm install -r -d -g -t -S "$2"'
_IN_THE_WAY = "INSTALL_FAILED_(VERSION_DOWNGRADE|UPDATE_INCOMPATIBLE)"
_OURS = "/data/local/tmp/gpu-harness-apps.txt"
"""Lines of `pm list packages -f` for the apps that the harness was the first to install."""
_RECORD = 'file=$1; shift; for line; do echo "$line"; done >"$file"'
_PLACE = """\
if [ -e "$2" ]; then
  cmp -s "$1" "$2" && echo kept && exit
  case $2 in "$3"/*) ;; *) echo "another file is there. Remove it"; exit 1;; esac
fi
umask 022
mkdir -p "${2%/*}" && cp "$1" "$2.part" && chmod 644 "$2.part" && mv "$2.part" "$2" && exit
rm -f "$2.part"; exit 1"""


def install(transport: Transport, apks: list[Path], package: str) -> list[str]:
    """Returns `package`, and the app that it instruments if it does.

    Android refuses to downgrade a release build. Then the app is uninstalled first, but only if
    the harness put it there: uninstalling deletes an app's data.
    """
    pushed = [(transport.push(apk), apk) for apk in apks]
    _, recorded = shell.attempt(transport, 'cat "$1"', _OURS)
    before = replaced = _installed(transport)
    foreign = {name for name, line in before.items() if line not in recorded.splitlines()}

    refusal = _install_all(transport, pushed)
    packages = _with_target(transport, package)
    if refusal and re.search(_IN_THE_WAY, refusal):
        for name in packages:
            if name not in foreign:
                shell.attempt(transport, 'pm uninstall "$1"', name, timeout=INSTALL_TIMEOUT)
        replaced = _installed(transport)
        refusal = _install_all(transport, pushed)
        packages = list(dict.fromkeys([*packages, *_with_target(transport, package)]))

    own = {*before, *packages} - foreign
    after = _installed(transport)
    lines = [line for name, line in after.items() if name in own]
    shell.run(transport, "note which apps were installed", _RECORD, _OURS, *lines)

    in_the_way = [name for name in packages if name in foreign]
    if refusal and re.search(_IN_THE_WAY, refusal) and in_the_way:
        raise RackError(
            f"cannot install {refusal.rstrip('.')}. The harness did not install the "
            f"{in_the_way[0]} that is on the phone, and will not remove it. If its data can go, "
            f"run `adb uninstall {in_the_way[0]}` once. Or build the APK with another "
            "application id."
        )
    if refusal:
        raise RackError(f"cannot install {refusal}")
    # Otherwise an app that was there already, such as the store's build, would run in its place.
    # A test APK that comes alone is meant for the app on the phone.
    fresh = [name for name, line in after.items() if line != replaced.get(name)]
    for name in packages[: len(apks)]:
        if name not in fresh:
            raise RackError(
                f"the workload runs {name}, but this version's APKs installed "
                f"{', '.join(fresh) or 'no new app'}. Check the build's application id."
            )
    return packages


def _installed(transport: Transport) -> dict[str, str]:
    """For each package, a line with the path of its APK. Android picks a new path at each install.

    An app that was removed but whose data was kept counts as installed.
    """
    listed = shell.run(transport, "list the installed apps", "pm list packages -f -u")
    found = re.finditer(r"^package:.*=([\w.]+)(?=\r?$)", listed, re.MULTILINE)
    return {match[1]: match[0] for match in found}


def _install_all(transport: Transport, pushed: list[tuple[str, Path]]) -> str | None:
    """Tries every APK, since a test APK tells which app it is for. Returns the first refusal."""
    refusals = []
    for path, apk in pushed:
        size = str(apk.stat().st_size)
        _, said = shell.attempt(transport, _INSTALL, path, size, timeout=INSTALL_TIMEOUT)
        if not re.search(r"^Success\b", said, re.MULTILINE):
            refusals.append(f"{apk.name}: {said[-500:]}")
    return next(iter(refusals), None)


def _with_target(transport: Transport, package: str) -> list[str]:
    _, listed = shell.attempt(transport, "pm list instrumentation")
    targets = re.findall(rf"instrumentation:{re.escape(package)}/\S+ \(target=([\w.]+)\)", listed)
    return list(dict.fromkeys([package, *targets]))


@contextlib.contextmanager
def readable_model(transport: Transport, model: Path, place: str | None) -> Iterator[str]:
    """A copy that an app may read, for the length of the block. No other file is overwritten."""
    place = place or f"{MODELS}/{model.name}"
    words = (transport.push(model), place, MODELS)
    said = shell.run(
        transport, f"put the model at {place}", _PLACE, *words, timeout=INSTALL_TIMEOUT
    )
    try:
        yield place
    finally:
        if said != "kept":
            with contextlib.suppress(RackError):
                shell.attempt(transport, 'rm -f "$1"', place)
