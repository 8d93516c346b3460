"""The runner's end of the connection."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from harness.runner import protocol
from harness.runner.protocol import ProtocolError, Record


class Channel:
    def connect(self, requests: int, replies: int) -> None:
        self._requests = os.fdopen(requests, "rb")
        self._replies = os.fdopen(replies, "wb")
        self._announced = ""
        self._quiet = False

    def receive(self) -> Record | None:
        """The next request, or None once the host has gone."""
        self._announced = ""
        header = self._requests.read(protocol.HEADER.size)
        if not header:
            return None
        if len(header) == protocol.HEADER.size:
            size = protocol.body_size(header)
            body = self._requests.read(size)
            if len(body) == size:
                return protocol.decode(body)
        raise ProtocolError("the connection closed inside a frame")

    def send(self, record: Record) -> None:
        self._replies.write(protocol.encode(record))
        self._replies.flush()

    def announce(self, call: str) -> None:
        """Tells the host which call to blame if nothing more is heard."""
        if call != self._announced and not self._quiet:
            self._announced = call
            self.send({"op": "call", "name": call})

    @contextmanager
    def quiet(self, quiet: bool = True) -> Iterator[None]:
        """Leaves the last announcement standing, so that the host sleeps while work is timed."""
        before, self._quiet = self._quiet, self._quiet or quiet
        try:
            yield
        finally:
            self._quiet = before


channel = Channel()
