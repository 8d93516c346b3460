"""A script's buffers, which it may use on the host, as buffers and as images in turn."""

from harness.formats.amber.layout import FORMATS
from harness.formats.amber.model import IMAGES, TEXEL_BUFFERS, Bind, Data
from harness.gpu.arrays import Array, bytes_of
from harness.gpu.buffer import Buffer
from harness.gpu.device import Gpu
from harness.gpu.image import Image


class Memory:
    """One buffer. Its bytes move only when they are wanted where they are not."""

    def __init__(self, data: Data, gpu: Gpu) -> None:
        self._data, self._gpu = data, gpu
        self._host: Array | None = data.content
        self._held: Buffer | Image | None = None
        """The object on the device that has the newest bytes."""
        self._buffer: Buffer | None = None
        self._image: Image | None = None
        self._texels: Image | None = None
        self.origin: object = None
        """Stands for the RUN's result that it holds, which copies share. None before any."""

    def read(self) -> Array:
        if self._host is None:
            assert self._held
            self._host = bytes_of(self._held.read())
        return self._host

    def replace(self, content: Array, origin: object) -> None:
        self._host, self._held, self.origin = content, None, origin

    def lend(self, bind: Bind) -> Buffer | Image:
        """For a launch, which may write to it."""
        data = self._data
        if not data.content.size:
            raise bind.place.error(f"{data.name} is empty, so it cannot be bound.")
        lent = self._as_image(bind) if bind.type in IMAGES else self._as_buffer()
        self._held, self._host, self.origin = lent, None, object()
        if bind.type not in TEXEL_BUFFERS:
            return lent
        if self._texels is None:
            assert isinstance(lent, Buffer)
            shape = data.content.size // data.layout.size, len(data.layout.slots)
            numbers = lent.view(dtype=data.layout.slots[0][1])
            self._texels = self._gpu.image_over(numbers, shape, format=self._format(bind))
        return self._texels

    def _as_buffer(self) -> Buffer:
        if self._buffer is None:
            self._buffer = self._gpu.buffer(self.read())
        elif self._held is not self._buffer:
            self._buffer.write(self.read())
        return self._buffer

    def _as_image(self, bind: Bind) -> Image:
        data, number = self._data, self._format(bind)
        if self._image and self._held is self._image:
            return self._image
        if not data.extent:
            raise bind.place.error(f"{data.name} has no WIDTH, so it cannot be an image.")
        texels = self.read().view(data.layout.slots[0][1]).reshape(*data.extent[::-1], -1)
        if self._image is None:
            self._image = self._gpu.image(texels, dimensions=len(data.extent), format=number)
        else:
            self._image.write(texels)
        return self._image

    def _format(self, bind: Bind) -> int:
        if self._data.layout.format is None:
            raise bind.place.skip("texels of three channels, or of a type that is no image format")
        return FORMATS[self._data.layout.format]
