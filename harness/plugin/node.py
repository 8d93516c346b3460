"""Starts one xdist worker for a lane."""

import contextlib
import pickle
import queue
import threading
from typing import Any

import execnet

from harness import internals
from harness.plugin.options import joined
from harness.plugin.worker import STOP, Assignment

Event = tuple["Node", str, dict[str, Any]]
EXIT_TIMEOUT = 3.0
_SSH = "-o BatchMode=yes -o ConnectTimeout=20 -o ServerAliveInterval=10 -o ServerAliveCountMax=6"


class Node:
    """Its events, xdist's and our own, arrive on `events` in the order that they were sent."""

    def __init__(
        self,
        manager: Any,
        name: str,
        host: str,
        assignment: Assignment,
        events: "queue.Queue[Event]",
    ) -> None:
        self.controller: Any = None
        """xdist's side of the worker, once it has started."""
        self._manager, self._name, self._host = manager, name, host
        self._assignment, self._events = assignment, events
        self._group = execnet.Group(execmodel="main_thread_only")
        self._channel: execnet.Channel | None = None
        # An ssh host may take long to answer, and the other devices must not wait for it.
        threading.Thread(target=self._connect, daemon=True).start()

    def _connect(self) -> None:
        spec = execnet.XSpec(f"execmodel=main_thread_only//{self._host}")
        spec.id = self._name
        if not spec.popen and not spec.chdir:
            spec.chdir = str(self._manager.config.invocation_params.dir)
        if spec.ssh:
            options, _, destination = spec.ssh.rpartition(" ")
            spec.ssh = f"{options} {_SSH} {destination}".strip()
        try:
            gateway = self._group.makegateway(spec)
            internals.await_answer(gateway)
        except Exception as error:
            self._events.put((self, "errordown", {"error": f"{type(error).__name__}: {error}"}))
        else:
            self._events.put((self, "connected", {"gateway": gateway}))

    def start(self, gateway: execnet.Gateway) -> None:
        self._channel = gateway.newchannel()
        self._channel.setcallback(self._hear)
        handed = {"assignment": pickle.dumps(self._assignment), "channel": self._channel}
        self.controller = internals.start_worker(
            self._manager,
            gateway,
            # By now the results folder exists, which pytest would take for one of tests.
            joined(self._manager.config, always=True),
            {"harness": handed},
            lambda name, details: self._events.put((self, name, details)),
        )

    def _hear(self, message: bytes) -> None:
        name, *values = pickle.loads(message)
        self._events.put((self, name, {"values": values}))

    def run_all(self) -> None:
        assert self.controller
        with contextlib.suppress(OSError):
            self.controller.send_runtest_all()
        self.controller.shutdown()

    def stop(self) -> None:
        """The worker ends after the case that it is in."""
        if self._channel and self.controller:
            with contextlib.suppress(OSError):
                self._channel.send(STOP)
            self.controller.shutdown()

    def close(self) -> threading.Thread:
        """Ends the worker now. Join the thread to wait for that."""
        closing = threading.Thread(target=self._group.terminate, args=[EXIT_TIMEOUT], daemon=True)
        closing.start()
        return closing
