"""The runtimes that models are checked on. The first to list a suffix is its default."""

from harness.subjects.runtimes.interface import Runtime

_ALL: tuple[Runtime, ...] = ()

RUNTIMES = {runtime.name: runtime for runtime in _ALL}
