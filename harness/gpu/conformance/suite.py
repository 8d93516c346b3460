"""Running the checks, each on a runner that no earlier failure has touched."""

from collections.abc import Collection
from dataclasses import dataclass

from harness.devices.device import Connection, Device
from harness.devices.link import DriverFailed, Refused, RunnerLost
from harness.gpu.conformance.trial import Check, Mismatch
from harness.gpu.errors import CaseError, Unsupported
from harness.results.cell import Api, Outcome
from harness.runner.protocol import NEEDS_NATIVE


@dataclass(frozen=True)
class Result:
    name: str
    outcome: Outcome
    message: str = ""
    log: str = ""
    """What the driver printed during the check."""


def _checks(api: Api) -> dict[str, Check]:
    return {check.__name__.replace("_", " "): check for check in api.backend.trial.checks}


def check_names(api: Api) -> list[str]:
    return list(_checks(api))


def run_conformance(
    device: Device, api: Api, names: Collection[str] | None = None, timeout: float = 120.0
) -> list[Result]:
    """A result for each check, or for those named. `timeout` is that of one request.

    Raises what `device.connect` raises, and RackError.
    """
    results = []
    try:
        for name, check in _checks(api).items():
            if names is None or name in names:
                connection = device.connect(api)
                outcome, message = _attempt(check, connection, api, timeout)
                results.append(Result(name, outcome, message, connection.link.take_log()))
                if outcome not in (Outcome.PASS, Outcome.UNSUPPORTED):
                    device.discard(api)
    finally:
        device.discard(api)
    return results


def _attempt(check: Check, connection: Connection, api: Api, timeout: float) -> tuple[Outcome, str]:
    trial = api.backend.trial(connection, api, timeout)
    try:
        if connection.link.opened != trial.driver.open_fields():
            trial.open()
        try:
            check(trial)
        except Unsupported as error:
            trial.ask("reset")
            return Outcome.UNSUPPORTED, str(error)
        trial.ask("reset")
    except Mismatch as error:
        return Outcome.WRONG, str(error)
    except DriverFailed as error:
        return Outcome.FAIL, f"{error.call} returned {api.backend.error_name(error.code)}"
    except RunnerLost as error:
        return error.outcome, str(error)
    except (Refused, CaseError) as error:
        if NEEDS_NATIVE in str(error):
            trial.ask("reset")
            return Outcome.UNSUPPORTED, str(error)
        return Outcome.ERROR, str(error)
    return Outcome.PASS, ""
