"""One device through one run: locked, watched, and brought back when it is lost."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol

from harness.devices.device import LOAD_TIMEOUT, Connection, Device, Timing
from harness.devices.entry import Entry
from harness.devices.facts_cache import recall
from harness.devices.fitness import Fitness
from harness.devices.link import RunnerLost
from harness.devices.lock import Cores, Lock, TwoLocks, device_lock
from harness.devices.machine import ApiAbsent, System
from harness.devices.pauses import PauseWatch
from harness.devices.probe import LoadFailed
from harness.devices.recovery import Recovery, crashed_since
from harness.errors import HarnessError, RackError
from harness.gpu.canary import canary
from harness.gpu.device import Gpu
from harness.gpu.device_outcomes import after_reboot, api_absent, failed_load, may_wedge, trouble
from harness.gpu.rack_faults import RackState, as_rack_error, rack_fault
from harness.gpu.timeouts import Timeouts
from harness.results.cell import Api, Observation, Outcome, Stage
from harness.results.profile import Facts, Profile

# Attempts in a row that may end in rack trouble, or hang with no pass before, until an API is out.
STRIKES = 6
# Loads in a row that must fail before that verdict is given to the remaining cases untried.
_LOADS = 2
_MIN_LOAD_TIMEOUT = 20.0


@dataclass(frozen=True)
class Patience:
    """How long to wait for each thing, in seconds."""

    case: float | None = None
    lock: float = 600.0
    reconnect: float = 120.0
    cooling: float = 300.0


class Listener(Protocol):
    def notice(self, text: str) -> None: ...

    def profile(self, device: str, profile: Profile) -> None: ...


class DeviceSession:
    """For each attempt: `begin`, run the case if that gave a Gpu, then `end`."""

    def __init__(self, entry: Entry, patience: Patience, run: str, listener: Listener) -> None:
        self.device = Device(entry)
        self.troubled = False
        """Whether the last attempt ended in rack trouble that another attempt may not meet."""
        self.waiting = False
        """Whether the case is held up by a lock, a lost device or a hot one."""
        self._patience, self._run, self._listener = patience, run, listener
        self._recovery = Recovery(self.device, patience.reconnect, self._notice)
        self._fitness = Fitness(self.device.machine, patience.cooling, self._notice)
        self._cores = Cores(patience.lock, self._notice) if entry.kind.on_cpu else None
        self._lock: Lock | TwoLocks | None = None
        self._system: System | None = None
        self._profiles: dict[Api, Profile] = {}
        self._absent: dict[Api, str] = {}
        self._settled: dict[Api | None, Observation] = {}
        self._known_good: set[Api] = set()
        self._executes = True
        self._strikes: Counter[Api | None] = Counter()
        self._failed_loads: Counter[Api] = Counter()
        self._notes: list[str] = []
        self._began = False
        self._pauses: PauseWatch | None = None

    def facts(self, api: Api | None) -> Facts:
        """As probed in this run; for a device that could not be asked, as remembered."""
        if api in self._profiles:
            return self._profiles[api].facts
        now = self._system.facts if self._system else Facts()
        if api is None or api in self._absent:
            return now
        known = recall(self.device.entry).get(api)
        # What is remembered does not hold after an update of the system.
        if known and (not self._system or known.facts.build == now.build):
            return known.facts
        return now

    def _prepare(self, api: Api | None) -> Observation | None:
        """Returns the attempt's result if the device cannot take it, or None if it may begin."""
        self.troubled, self._began, self._notes = False, False, []
        if not self._system and not self._recovery.quarantine:
            self._claim()
        self._hold()
        reason = self._recovery.quarantine
        if reason:
            if self.device.entry.optional and not self._system:
                return Observation(outcome=Outcome.SKIPPED, message=reason)
            return trouble(reason)
        if api in self._settled:
            return self._settled[api]
        try:
            unfit = self._fitness.check()
            if unfit:
                return trouble(f"{self.device.entry.name} is not fit to run: {unfit}")
        except RackError as error:
            self.troubled = True
            return trouble(str(error))
        if self._cores:
            self._cores.share()
        self._began = True
        self._pauses = PauseWatch()
        return None

    def begin(self, api: Api) -> Gpu | Observation:
        with self._waits():
            return self._begin(api)

    def _begin(self, api: Api) -> Gpu | Observation:
        refusal = self._prepare(api)
        if refusal:
            return refusal
        try:
            return self._gpu(api)
        except ApiAbsent as error:
            self._absent[api] = str(error)
            self._settled[api] = self._without_api(api)
            return self._settled[api]
        except (LoadFailed, RunnerLost) as error:
            return self._load_failure(api, error)
        except HarnessError as error:
            self.troubled = True
            return trouble(str(error))

    def workload(
        self, api: Api | None, run: Callable[[Device, float | None, Timing], Observation]
    ) -> Observation:
        """Runs a whole program in place of `begin` and a case."""
        self.device.app_facts = {}
        refusal = self._prepare(api)
        if refusal:
            return refusal
        try:
            seen = run(self.device, self._patience.case, self._timing)
            absent = (seen.outcome, seen.stage) == (Outcome.UNSUPPORTED, Stage.LOAD)
            if absent and api in self._profiles:
                return trouble(f"the driver went away during the run: {seen.message}")
            return seen
        except HarnessError as error:
            return trouble(str(error))
        finally:
            for loaded in Api:
                connection = self.device.live(loaded)
                if connection:
                    self._note_profile(connection.driver.profile)

    def end(self, api: Api | None, seen: Observation, workload: bool = False) -> Observation:
        """Leaves the device ready for the next attempt, or quarantined."""
        paused = self._stop_watching()
        if self._cores:
            self._cores.release()
        health = {name: value for name, value in self._fitness.health.items() if value is not None}
        seen = replace(seen, health=health, notes=(*seen.notes, *self._notes))
        if self._began and api:
            self._tidy(api, seen)
        if self._began and workload and seen.outcome == Outcome.ERROR:
            self.troubled = not self._unchanged()
        if self.troubled:
            seen = self._after_loss(api, seen, self._began and (workload or bool(seen.call)))
        elif self._began:
            seen = self._after_verdict(api, seen, paused)
        if self._began or self.troubled:
            self._count_strike(api, seen)
        return seen

    def _after_verdict(self, api: Api | None, seen: Observation, paused: float) -> Observation:
        """Turns a failure that the rack caused into an `error`, and recovers a wedged GPU."""
        cause = self._rack_fault(seen, paused)
        if cause:
            self.troubled = True
            # A load that failed for this reason must not decide the remaining cases.
            self._failed_loads.clear()
            self._settled.pop(api, None)
            return as_rack_error(seen, cause)
        if may_wedge(seen):
            problem = self._check(api)
            if problem:
                self._recovery.restore(problem, lambda: self._check(api), reconnected=False)
                self._refresh()
        return seen

    def close(self) -> None:
        self._stop_watching()
        self.device.close()
        if self._cores:
            self._cores.release()
        if self._lock:
            self._lock.release()

    def _notice(self, text: str) -> None:
        self._listener.notice(f"{self.device.entry.name}: {text}")

    @contextlib.contextmanager
    def _waits(self) -> Iterator[None]:
        self.waiting = True
        try:
            yield
        finally:
            self.waiting = False

    def _stop_watching(self) -> float:
        """Returns the seconds for which the host was paused during the attempt."""
        watch, self._pauses = self._pauses, None
        return watch.stop() if watch else 0.0

    def _rack_fault(self, seen: Observation, paused: float) -> str | None:
        if not seen.outcome.failed:
            return None
        return rack_fault(seen, RackState(paused, self._fitness.free_storage()))

    def _claim(self) -> None:
        self._system = self._recovery.first_contact()
        if self._system:
            entry, transport = self.device.entry, self.device.machine.transport
            self._lock = device_lock(entry, self._system.facts, self._run, transport)

    def _hold(self) -> None:
        """Takes the device's lock, or quarantines it. A phone's lock ends with its connection."""
        if self._lock is None or self._lock.held or self._recovery.quarantine:
            return
        wait, waited = self._patience.lock, False

        def waiting(holder: str) -> None:
            nonlocal waited
            waited = True
            self._notice(f"waiting up to {wait:g} s for {holder}")

        try:
            holder = self._lock.acquire(wait, waiting)
        except RackError as error:
            self._recovery.quarantine = str(error)
            return
        if holder:
            self._recovery.quarantine = (
                f"{self.device.entry.name} is in use by {holder}, still after {wait:g} s. "
                "Wait for that run, or raise --lock-timeout."
            )
        elif waited:
            # The last holder may have rebooted it, for which our first case must not be blamed.
            self._recovery.reconnect()
            self._refresh()
            self._hold()

    def _connect(self, api: Api) -> Connection:
        timeout = min(LOAD_TIMEOUT, max(self._patience.case or LOAD_TIMEOUT, _MIN_LOAD_TIMEOUT))
        connection = self.device.connect(api, timeout)
        self._failed_loads[api] = 0
        self._executes = connection.driver.executes
        self._note_profile(connection.driver.profile)
        return connection

    def _note_profile(self, profile: Profile) -> None:
        known, self._profiles[profile.api] = self._profiles.get(profile.api), profile
        if known is not profile and known != profile:
            self._listener.profile(self.device.entry.name, profile)

    def _gpu(self, api: Api) -> Gpu:
        timeouts = Timeouts.of(self._patience.case)
        return Gpu(self._connect(api), timeouts, before_timing=self._before_timing)

    def _before_timing(self) -> None:
        with self._waits():
            if not self._fitness.cool_for_timing():
                self._note("timed while warm: the device did not cool in time")
            if self._cores and not self._cores.take():
                self._note("timed while another software device used the same cores")

    @contextlib.contextmanager
    def _timing(self) -> Iterator[None]:
        self._before_timing()
        yield
        if self._cores:
            with self._waits():
                self._cores.share_again()

    def _note(self, text: str) -> None:
        if text not in self._notes:
            self._notes.append(text)

    def _without_api(self, api: Api) -> Observation:
        if api in self._profiles:
            return trouble(f"the driver went away during the run: {self._absent[api]}")
        for other in set(Api) - set(self._absent) - set(self._profiles):
            try:
                self._connect(other)
            except ApiAbsent as error:
                self._absent[other] = str(error)
            except (LoadFailed, RunnerLost, HarnessError):
                pass
        return api_absent(self.device.entry, self._absent[api], len(self._absent) < len(Api))

    def _load_failure(self, api: Api, error: LoadFailed | RunnerLost) -> Observation:
        if api in self._known_good:
            self.troubled = True
            return trouble(f"the driver loaded earlier in this run and now does not: {error}")
        seen = failed_load(error, self.device.load_log)
        self._failed_loads[api] += 1
        if self._failed_loads[api] >= _LOADS:
            self._settled[api] = replace(seen, notes=("seen on earlier cases; not tried again",))
        return seen

    def _tidy(self, api: Api, seen: Observation) -> None:
        connection = self.device.live(api)
        if not connection:
            return
        link = connection.link
        link.served += 1
        if seen.outcome == Outcome.PASS and seen.stages.get(Stage.EXECUTION) == Outcome.PASS:
            self._known_good.add(api)
        if seen.outcome == Outcome.ERROR and link.broken:
            self.troubled = True
        if seen.outcome.failed or seen.outcome == Outcome.ERROR:
            self.device.discard(api)
        if seen.outcome == Outcome.HANG and self.device.entry.kind.remote:
            with contextlib.suppress(RackError):
                if not self.device.machine.kill(link.pid):
                    self._notice("the hung runner cannot be killed")

    def _unchanged(self) -> bool:
        """Whether the device still answers, and has not rebooted."""
        try:
            return bool(self._system and self.device.machine.boot_id() == self._system.boot_id)
        except RackError:
            return False

    def _after_loss(self, api: Api | None, seen: Observation, in_flight: bool) -> Observation:
        before, now = self._system, self._recovery.reconnect()
        if isinstance(now, System) and before and now.boot_id != before.boot_id:
            seen = after_reboot(seen, now, in_flight and crashed_since(before, now))
        if isinstance(now, RackError):
            problem: str | None = str(now)
        else:
            # Another host may have taken the phone meanwhile, and must not have it rebooted.
            self._hold()
            problem = None if self._recovery.quarantine else self._check(api)
        if problem:
            # Where the device did come back, it may be in the midst of going away again.
            gone = isinstance(now, RackError)
            self._recovery.restore(problem, lambda: self._check(api), reconnected=gone)
        self._refresh()
        self.troubled = seen.outcome == Outcome.ERROR and not self._recovery.quarantine
        return seen

    def _refresh(self) -> None:
        self._fitness.forget()
        if not self._recovery.quarantine:
            with contextlib.suppress(RackError):
                self._system = self.device.machine.system()

    def _check(self, api: Api | None) -> str | None:
        """Runs a trivial kernel, and returns why it fails, or None.

        It is run only on an API that has worked in this run.
        """
        if api is None or api not in self._known_good:
            return None
        try:
            gpu = Gpu(self._connect(api), Timeouts.of(self._patience.case))
        except (ApiAbsent, LoadFailed, RunnerLost, HarnessError) as error:
            return f"its driver no longer loads: {error}"
        seen = gpu.attempt(canary)
        if seen.outcome == Outcome.PASS:
            return None
        self.device.discard(api)
        return f"a trivial kernel no longer runs: {seen.message}"

    def _count_strike(self, api: Api | None, seen: Observation) -> None:
        unproven_hang = seen.outcome == Outcome.HANG and api not in self._known_good
        # Without hardware nothing can be wedged, so a hang is the case's own.
        unproven_hang &= self._executes
        if self.troubled or unproven_hang:
            self._strikes[api] += 1
        else:
            self._strikes[api] = 0
        if self._strikes[api] >= STRIKES:
            reason = f"quarantined after {STRIKES} attempts in a row, the last: {seen.message}"
            self._settled[api] = trouble(reason)
            self._notice(f"{api or 'workloads'} {reason}")
            self.troubled = False
