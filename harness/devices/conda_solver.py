"""The process in which rattler works: a request as JSON on its command line, one reply as JSON.

rattler's threads cannot be stopped. One that is still handing over a result when Python shuts down
crashes the process, so they live only here, and this process ends without shutting Python down.
It runs in an environment that holds rattler alone, so it imports nothing of the harness.
"""

import asyncio
import json
import os
import sys
import threading
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

import rattler

CONNECT_TIMEOUT = 8.0


def check_channel(channel: str) -> None:
    """Raises ConnectionError within seconds, where rattler would go on retrying."""
    trouble: str | None = f"no answer within {CONNECT_TIMEOUT:.0f} s"

    def knock() -> None:
        nonlocal trouble
        try:
            request = urllib.request.Request(f"{channel}/noarch/repodata.json", method="HEAD")
            urllib.request.urlopen(request, timeout=CONNECT_TIMEOUT).close()
            trouble = None
        except urllib.error.HTTPError:
            trouble = None
        except (OSError, ValueError) as error:
            trouble = str(getattr(error, "reason", error))

    # A name lookup has no timeout of its own.
    thread = threading.Thread(target=knock, daemon=True)
    thread.start()
    thread.join(CONNECT_TIMEOUT)
    if trouble is not None:
        raise ConnectionError(
            f"it cannot be reached ({trouble}). Go online once, "
            "or name a mirror in HARNESS_CONDA_CHANNEL."
        )


async def versions(gateway: rattler.Gateway, channel: str, package: str) -> list[str]:
    found = await gateway.query([channel], [rattler.Subdir.current()], [package], recursive=False)
    by_text = {str(record.version): record.version for records in found for record in records}
    return sorted(by_text, key=by_text.__getitem__)


async def install(
    gateway: rattler.Gateway, channel: str, specs: list[str], prefix: str, packages: str
) -> None:
    records = await rattler.solve(
        [channel], specs, gateway=gateway, virtual_packages=rattler.VirtualPackage.detect()
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(
        f"harness: installing {specs[0].replace('==', ' ')} from conda-forge, once "
        f"({len(records)} packages, {megabytes:.0f} MB) into {prefix}",
        file=sys.stderr,
        flush=True,
    )
    await rattler.install(
        records, prefix, cache_dir=Path(packages), show_progress=sys.stderr.isatty()
    )


async def answer(request: dict[str, Any]) -> object:
    gateway = rattler.Gateway(cache_dir=request["index"])
    channel = (request["channel"] or rattler.Channel("conda-forge").base_url).rstrip("/")
    check_channel(channel)
    if "install" in request:
        await install(gateway, channel, **request["install"])
        return None
    return await versions(gateway, channel, request["versions"])


def _end_with_parent() -> None:
    """The parent holds the installation's lock, so no work may outlive it."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        reply = {"result": asyncio.run(answer(json.loads(sys.argv[1])))}
    except BaseException as error:  # rattler's errors share no base class, and it can panic.
        reply = {"error": str(error) or type(error).__name__}
    print(json.dumps(reply), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
