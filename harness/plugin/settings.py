"""What a run was asked to do, in a form that can be sent to its workers."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.gpu.device_session import Patience
from harness.plugin.options import option
from harness.results.expectations import DEFAULT_PATH, Expectations, project_expectations


@dataclass(frozen=True)
class Settings:
    run: str
    patience: Patience
    retries: int
    risky: bool
    expectations: Expectations
    present: frozenset[str] = frozenset()
    """Devices that this run has met. One that goes away now is lost, even if it is `optional`."""


def read_settings(config: pytest.Config, root: Path, run: str) -> Settings:
    case_timeout, usual = option(config, "case-timeout"), Patience()
    # Someone who set a short deadline does not want to wait minutes for a lost phone.
    reconnect = min(usual.reconnect, 2 * (case_timeout or usual.reconnect))
    patience = Patience(
        case=case_timeout,
        lock=option(config, "lock-timeout", usual.lock),
        reconnect=option(config, "reconnect-timeout", reconnect),
        cooling=option(config, "cool-timeout", usual.cooling),
    )
    debugging = config.getoption("usepdb", False) or config.getoption("trace", False)
    own = root / DEFAULT_PATH
    return Settings(
        run=run,
        patience=patience,
        retries=option(config, "retries", 0 if debugging else 1),
        risky=option(config, "risky", False),
        expectations=project_expectations(own if own.exists() else None),
    )
