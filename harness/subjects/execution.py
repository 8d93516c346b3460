"""Starting a workload's program in its folder on the device, and seeing how it ends."""

import shlex
import signal
import time
from collections.abc import Mapping, Sequence

from harness.capture.calls import Calls
from harness.capture.program import exports
from harness.capture.watch import Unwatched, Watch
from harness.devices.logcat import split_line
from harness.devices.machine import Death
from harness.errors import RackError
from harness.subjects import shell
from harness.subjects.evidence import Ending
from harness.subjects.job import Job
from harness.subjects.transcript import Transcript, ends_of
from harness.subjects.workload import fill, refuse_values_as_code
from harness.subjects.workspace import Workspace
from harness.transport import Exit

_MOST_LOGGED = 500
"""Lines of logcat that a cell keeps."""


class Execution:
    def __init__(
        self, job: Job, space: Workspace, env: Mapping[str, str], printed: bool = False
    ) -> None:
        """With `printed`, what the program prints is its output."""
        self._job, self._space, self._env, self._printed = job, space, env, printed
        self._watches = 0
        self.took = 0.0
        """Seconds that the latest run took."""

    def watched(self, argv: Sequence[str]) -> tuple[Ending, Calls | Unwatched]:
        """A run under capture, where that is possible."""
        job = self._job
        if not job.case.capture:
            return self.run(argv), Unwatched('the workload says "capture: false"')
        folder = self._space.folder
        if self._watches:
            # Each journal needs a folder of its own.
            folder = f"{self._space.output}.{self._watches}"
            shell.run(job.transport, "prepare a folder", 'mkdir "$1"', folder)
        self._watches += 1
        abi = job.device.machine.system().runner_abi
        watch = Watch(job.transport, folder, abi, job.keeping)
        ending = self.run(argv, watch.environment)
        if ending.lost:
            return ending, Unwatched(ending.lost)
        segfaults = (Exit(signal=signal.SIGSEGV), Exit(code=128 + signal.SIGSEGV))
        capture = watch.collect(ending.log, segfaulted=ending.exit in segfaults)
        if isinstance(capture, Unwatched) and capture.interfered:
            ending = self.run(argv)
        return ending, capture

    def run(
        self, argv: Sequence[str], watching: Mapping[str, str] | None = None, more_time: float = 0.0
    ) -> Ending:
        machine = self._job.device.machine
        boot_id = machine.system().boot_id
        transcript = Transcript()
        status, death, lost = None, Death(), None
        logged = ""
        try:
            started = time.monotonic()
            status = self.execute(argv, watching or {}, transcript, more_time)
            self.took = time.monotonic() - started
            if self._printed:
                transcript.add(self.take_output() or b"")
            if status != Exit(code=0) and machine.boot_id() != boot_id:
                lost = "the device restarted"
            else:
                death, logged = self._ask_system(status, started)
        except RackError as error:
            lost = str(error)
        if death.cause:
            transcript.add(f"\n{death.cause}\n{death.backtrace}\n".encode())
        log = transcript.take_log()
        if logged:
            printed = ends_of(transcript.parts())
            # Some frameworks write each message to both, and a timing must not count twice.
            new = [line for line in logged.splitlines() if split_line(line).text not in printed]
            # They go first, since the last lines are searched for why the program ended.
            transcript.put_first("".join(f"{split_line(line).text}\n" for line in new))
            log += "".join(f"\n{line}" for line in new[-_MOST_LOGGED:])
        return Ending(transcript.parts(), log, status, death, lost=lost, whole=transcript.whole)

    def _ask_system(self, status: Exit | None, started: float) -> tuple[Death, str]:
        """Why the program died if it did, and what it wrote to logcat."""
        machine = self._job.device.machine
        died = status is not None and status.signal is not None
        on_android = machine.system().facts.android is not None
        if not died and not on_android:
            return Death(), ""
        pid = self._pid()
        if pid is None:
            return Death(), ""
        death = Death()
        if status and died:
            death = machine.examine(pid, status)
        return death, machine.system_log(pid, time.monotonic() - started)

    def execute(
        self,
        argv: Sequence[str],
        more: Mapping[str, str],
        transcript: Transcript,
        more_time: float = 0.0,
    ) -> Exit | None:
        job, space = self._job, self._space
        own = {name: fill(text, space.values) for name, text in job.case.env.items()}
        output = shlex.quote(space.output)
        redirect = f">{output}" if self._printed else ""
        # An earlier run's output must not pass for this one's.
        script = (
            f"{exports(own)}{space.preamble()}rm -f {output}\n{exports(more)}"
            f'echo $$ >{output}.pid\nexec "$@" {redirect}'
        )
        refuse_values_as_code(argv, space.values)
        words = [fill(word, space.values) for word in (space.program, *argv[1:])]
        process = shell.start(
            job.transport, script, *job.launcher, *words, env={**self._env, **job.env}
        )
        try:
            return shell.follow(process, time.monotonic() + job.timeout + more_time, transcript.add)
        finally:
            process.close()

    def take_output(self, most: int = 256 << 20) -> bytes | None:
        """None where the program wrote none."""
        return shell.read_output(self._job.transport, self._space.output, most)

    def _pid(self) -> int | None:
        _, text = shell.attempt(self._job.transport, 'cat "$1.pid"', self._space.output)
        return int(text) if text.isdecimal() else None
