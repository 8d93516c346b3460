"""What each device last said of itself, so that `-k adreno` selects a phone that is offline.

It serves to select and to describe, never to judge. A damaged file is the same as none.
"""

import contextlib
import hashlib
import json
from pathlib import Path

import msgspec

from harness.atomic import replacing
from harness.cache import cache_folder
from harness.devices.entry import Entry
from harness.results.cell import Api
from harness.results.profile import Facts, Limits, Profile


def remember(entry: Entry, profile: Profile) -> None:
    """Never raises: a cache that cannot be written does not stop a run."""
    text = json.dumps(
        {
            "facts": dict(profile.facts),
            "features": sorted(profile.features),
            "limits": dict(profile.limits),
            "raw": dict(profile.raw),
        },
        default=str,
    )
    with contextlib.suppress(OSError), replacing(_path(entry, profile.api)) as draft:
        draft.write_text(text)


def recall(entry: Entry) -> dict[Api, Profile]:
    """Returns the cached profiles. The entry's name is not in the key, so it may be renamed."""
    profiles = {}
    for api in Api:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError, msgspec.MsgspecError):
            kept = json.loads(_path(entry, api).read_text())
            profiles[api] = Profile(
                api,
                msgspec.convert(kept["facts"], Facts),
                msgspec.convert(kept["features"], frozenset[str]),
                msgspec.convert(kept["limits"], Limits),
                dict(kept["raw"]),
            )
    return profiles


def _path(entry: Entry, api: Api) -> Path:
    which = [entry.kind, entry.address, entry.adb_server, entry.host, entry.gpu, entry.mesa]
    how = [entry.allow_software, entry.native, sorted(entry.env.items())]
    digest = hashlib.sha256(json.dumps([which, how]).encode()).hexdigest()[:24]
    return cache_folder("facts") / f"{digest}-{api}.json"
