"""The shaders that capture saw a workload build, as kept with its cell."""

from harness.results.diff import Change
from harness.results.regression import fails
from harness.results.rows import Seen, whole
from harness.results.store import Store

SHADERS = "shaders.txt"
"""The artifact: a name on each line."""


def new_shaders(store: Store, change: Change) -> list[str] | None:
    """Returns the shaders that only the failing cell built. None unless both were captured."""
    if not change.before or not change.after or not fails(change.after):
        return None
    after = _names(store, change.after)
    if not after:
        return None
    before = _names(store, change.before)
    if before is None:
        return None
    # By the hash at its end, since only one side may have known a shader's name.
    known = {name.rpartition("-")[2] for name in before}
    return [name for name in after if name.rpartition("-")[2] not in known]


def _names(store: Store, seen: Seen) -> list[str] | None:
    for artifact in whole(store, seen).artifacts:
        if artifact.name == SHADERS:
            data = store.artifact(seen.run, artifact)
            if data is not None:
                return data.decode(errors="replace").split()
    return None
