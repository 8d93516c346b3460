"""All that adb and ssh have in common: a device that is reached through its shell."""

import contextlib
import os
import re
import secrets
import shlex
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.atomic import replacing
from harness.errors import InputError, RackError
from harness.transport import Exit, staging
from harness.transport.parcel import Parcel, pack
from harness.transport.patience import patience
from harness.transport.sums import RECEIPT, build_tool
from harness.transport.supervisor import Script, Stream, SupervisedProcess, Watch
from harness.waits import waiting_for

_MAX_OUTPUT = 32 << 20
_LONGEST_COMMAND = 3 << 10
_TIDY_TIMEOUT = 5.0
_SLOWEST_STORAGE = 5 << 20
"""Bytes a second, for the deadlines of work that grows with a file."""
_CHECKED_ONCE = 64 << 20
"""Content above this size is read back once per connection, not at each push."""
LARGE = 8 << 20
"""From this size on, content is taken in and checked by a program of our own."""
WINDOW = 8 * RECEIPT
"""How far a push may run ahead of the storage. Android 14's adbd would queue all of it in RAM."""
# adbd's children start at -950 or lower, where the kernel would kill all else on the phone first.
_FIRST_TO_GO = "{ echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null"


@dataclass(frozen=True)
class Output:
    text: str
    log: str
    exit: Exit

    @property
    def ok(self) -> bool:
        return self.exit.code == 0


class ShellTransport(ABC):
    """A Transport. A subclass says how to open a shell, and how to word its loss."""

    label: str
    """Starts every error: the device's name and address."""
    _watch: Watch

    def __init__(self, label: str) -> None:
        self.label = label
        self.abi: Callable[[], str] | None = None
        """Which native programs run there. It raises RackError if none does."""
        self._session = secrets.token_hex(6)
        self._folders = 0
        self._pruned = False
        self._in_use: set[str] = set()
        self._checked: dict[str, str] = {}

    @abstractmethod
    def _open(self, script: str, deadline: float) -> Stream:
        """A POSIX shell that runs the script, as the leader of a new process group."""

    @abstractmethod
    def _lost(self, log: str) -> RackError:
        """The error for a shell that ended, with this on standard error, before its script did."""

    @abstractmethod
    def _silent(self, seconds: float) -> RackError: ...

    @contextlib.contextmanager
    def _turn(self, size: int) -> Iterator[None]:
        """Held while that many bytes are pushed."""
        yield

    def start(
        self, argv: Sequence[str], env: Mapping[str, str] | None = None, cwd: str | None = None
    ) -> SupervisedProcess:
        lines = [_FIRST_TO_GO]
        if cwd:
            lines.append(f"cd {shlex.quote(cwd)} || exit 127")
        for name, value in (env or {}).items():
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
                raise InputError(f"{self.label}: {name!r} cannot name an environment variable")
            lines.append(f"export {name}={shlex.quote(value)}")
        body = "\n".join([*lines, f"exec {shlex.join(argv)}"])
        if "\0" in body:
            raise InputError(f"{self.label}: an argument or a variable holds a NUL character")
        return self._launch(Script(body, self._watch, tagged=True), patience())

    def run(self, script: str, timeout: float | None = None) -> Output:
        """Run a short script to its end, over a new connection."""
        if timeout is None:
            timeout = patience()
        deadline = time.monotonic() + timeout
        process = self._launch(Script(f"exec </dev/null\n{script}", self._watch), timeout)
        with self._bounded(process, timeout):
            return self._collect(process, deadline)

    def push(self, source: Path) -> str:
        parcel = pack(source)
        if parcel.size >= LARGE:
            parcel = replace(parcel, tool=self._tool())
        self._in_use.add(parcel.digest)
        if parcel.digest not in self._checked:
            folder = self._deliver(parcel)
            if parcel.size <= _CHECKED_ONCE:
                return f"{folder}/{parcel.name}"
            self._checked[parcel.digest] = folder
        return f"{self._checked[parcel.digest]}/{parcel.name}"

    def pull(self, path: str, target: Path) -> None:
        process = self._launch(Script(f"cat <{shlex.quote(path)}", self._watch), patience())
        try:
            with (
                self._bounded(process, patience()),
                replacing(target) as draft,
                draft.open("wb") as file,
            ):
                while data := process.receive(time.monotonic() + patience()):
                    file.write(data)
                if process.wait(time.monotonic() + patience()).code != 0:
                    reason = process.take_log().strip()
                    raise RackError(f"{self.label}: cannot copy {path}: {reason}")
        except OSError as error:
            raise RackError(f"cannot write {target}: {error.strerror}") from error

    def scratch(self) -> str:
        output = self.run(staging.make_scratch(self._new_folder()))
        if not output.ok:
            raise RackError(f"{self.label}: cannot make a folder: {output.log.strip()}")
        return output.text.removesuffix("\n")

    def forget(self) -> None:
        """The device may have restarted, so nothing that was pushed is taken on trust."""
        self._checked.clear()

    def close(self) -> None:
        if self._folders:
            self._tidy(staging.remove_session(self._session))
            self._session, self._folders = secrets.token_hex(6), 0

    def _new_folder(self) -> str:
        self._folders += 1
        return f"{self._session}-{self._folders}"

    def _tool(self) -> Parcel | None:
        with contextlib.suppress(RackError):
            if self.abi:
                tool = pack(build_tool(self.abi()))
                self._in_use.add(tool.digest)
                return tool
        return None

    def _deliver(self, parcel: Parcel) -> str:
        slow = patience() + parcel.size / _SLOWEST_STORAGE + len(parcel.items) / 100
        found = self._survey(parcel, slow)
        if parcel.tool and found.lacks_tool:
            self._deliver(parcel.tool)
            found = self._survey(parcel, slow)
            if found.lacks_tool:
                return self._deliver(replace(parcel, tool=None))
        if found.intact:
            return found.folder(parcel)
        if found.free is not None and found.free < staging.room_for(parcel):
            script = staging.make_room(parcel, self._in_use, self._session)
            free = self._stock(self.run(script, slow)).free
            if free is not None and free < staging.room_for(parcel):
                raise RackError(
                    f"{self.label}: {parcel.name} needs {staging.room_for(parcel) >> 20} MiB in "
                    f"{found.root}, which has {free >> 20} MiB free. Free some storage there."
                )
        stage = self._new_folder()
        with self._turn(parcel.size), self._told_if_large(parcel):
            script = staging.receive(parcel, stage)
            sent = self._feed(script, parcel.stream(), slow, paced=bool(parcel.tool))
        if sent.ok and not parcel.is_file:
            sent = self._long(staging.verify(parcel, stage), slow)
        if sent.ok:
            return found.folder(parcel)
        self._tidy(staging.remove_stage(stage))
        reason = sent.log.strip() or "the device refused it"
        raise RackError(
            f"{self.label}: cannot push {parcel.name}: {reason[-500:]}. "
            "Check the cable and the device's free storage."
        )

    def _told_if_large(self, parcel: Parcel) -> contextlib.AbstractContextManager[None]:
        if parcel.size < LARGE:
            return contextlib.nullcontext()
        return waiting_for(f"the push of {parcel.name} ({parcel.size >> 20} MiB)")

    def _survey(self, parcel: Parcel, timeout: float) -> staging.Stock:
        found = self._stock(self._long(staging.survey(parcel, not self._pruned), timeout))
        self._pruned = True
        return found

    def _long(self, script: str, timeout: float) -> Output:
        """Run a script that may be too long for a command line."""
        text = os.fsencode(script)
        if len(text) > _LONGEST_COMMAND:
            return self._feed("sh", [text], timeout)
        return self._feed(script, [], timeout)

    def _stock(self, output: Output) -> staging.Stock:
        if not output.ok:
            raise RackError(f"{self.label}: cannot keep files there: {output.log.strip()}")
        return staging.read_stock(output.text)

    def _feed(
        self, script: str, chunks: Iterable[bytes], timeout: float, paced: bool = False
    ) -> Output:
        """The timeout starts again with each chunk, so a slow link is not taken for a dead one."""
        process = self._launch(Script(script, None), patience())
        with self._bounded(process, timeout):
            ahead = 0
            for chunk in chunks:
                if paced and ahead >= WINDOW:
                    receipts = process.receive(time.monotonic() + timeout)
                    if not receipts:
                        break
                    ahead -= RECEIPT * len(receipts)
                process.send(chunk, time.monotonic() + timeout)
                ahead += len(chunk)
            process.close_input()
            return self._collect(process, time.monotonic() + timeout)

    def _launch(self, script: Script, timeout: float) -> SupervisedProcess:
        try:
            stream = self._open(script.text, time.monotonic() + timeout)
        except TimeoutError:
            raise self._silent(timeout) from None
        return SupervisedProcess(stream, script, self._lost, self._tidy)

    @contextlib.contextmanager
    def _bounded(self, process: SupervisedProcess, timeout: float) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise self._silent(timeout) from None
        finally:
            process.close()

    def _collect(self, process: SupervisedProcess, deadline: float) -> Output:
        text = bytearray()
        while data := process.receive(deadline):
            text += data
            if len(text) > _MAX_OUTPUT:
                raise RackError(f"{self.label}: a command prints without end")
        status = process.wait(deadline)
        return Output(text.decode(errors="replace"), process.take_log(), status)

    def _tidy(self, script: str) -> None:
        with contextlib.suppress(RackError, InputError, OSError):
            self.run(script, min(patience(), _TIDY_TIMEOUT))
