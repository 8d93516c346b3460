"""Samplers: how a kernel reads between an image's texels and beyond its edges."""

from copy import copy

from harness.gpu.context import Context, Handle
from harness.gpu.errors import CaseError

_ADDRESSES = ("edge", "border", "repeat", "mirror", "none")
_FILTERS = ("nearest", "linear")


class Sampler:
    def __init__(self, context: Context, normalized: bool, address: str, filter: str) -> None:
        for given, known in ((address, _ADDRESSES), (filter, _FILTERS)):
            if given not in known:
                raise CaseError(f"a sampler has no mode {given!r}. Choose from {', '.join(known)}")
        if address in ("repeat", "mirror") and not normalized:
            raise CaseError(f"a sampler can {address} only with normalized=True")
        context.require(["images"])
        self.normalized, self.linear = normalized, filter == "linear"
        modes = context.backend.sampler_fields(context, address, filter)
        self.handle = Handle("sampler", {"normalized": int(normalized), **modes})
        self._context = context
        self._twins: dict[int, Sampler] = {}
        context.create(self.handle)

    def with_border(self, border: int) -> "Sampler":
        """A twin with another border colour, by the API's number. It is freed with this one."""
        if border not in self._twins:
            self._context.alive(self.handle)
            twin = copy(self)
            fields = {**self.handle.fields, "border": border}
            twin.handle = Handle("sampler", fields, parent=self.handle)
            self._context.create(twin.handle)
            self._twins[border] = twin
        return self._twins[border]

    def free(self) -> None:
        self._context.free(self.handle)
