"""What the harness needs of pytest, xdist, execnet and asyncio, and they do not offer in public.

pyproject.toml bounds their versions for this module's sake. Every pytest run imports it, so xdist
is imported only where it is used.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

# It runs an item's phases without reporting them, so that several attempts give one result.
from _pytest.runner import runtestprotocol

if TYPE_CHECKING:
    import asyncio

    import execnet

__all__ = ["runtestprotocol"]

OUTCOME_MODULE = "_pytest.outcomes"
"""Where `pytest.fail` raises."""
CASE_RUNNING_MODULES = ("_pytest.python", "_pytest.fixtures")
"""A failure raised from these is pytest's complaint about a case, and not the case's check."""


def option_names(parser: pytest.Parser) -> set[str]:
    """Adding an option whose name is taken would stop the run."""
    groups = [*parser._groups, parser._anonymous]
    return {name for group in groups for option in group.options for name in option.names()}


def parameter_ids(item: pytest.Function) -> list[str]:
    """One for each `parametrize`. The public id joins them with "-", which they may hold too."""
    return list(item.callspec._idlist)


def fixture_functions(item: pytest.Function) -> list[Callable[..., Any]]:
    return [found[-1].func for found in item._fixtureinfo.name2fixturedefs.values()]


def node_manager(config: pytest.Config) -> Any:
    """What xdist's workers of one run share."""
    from xdist.workermanage import NodeManager

    return NodeManager(config, specs=["popen"])


def await_answer(gateway: "execnet.Gateway") -> None:
    """xdist asks this of each gateway, and the answer is kept, so that it will not wait."""
    gateway._rinfo()


def start_worker(
    manager: Any,
    gateway: "execnet.Gateway",
    arguments: list[str],
    workerinput: dict[str, Any],
    on_event: Callable[[str, dict[str, Any]], None],
) -> Any:
    """Runs pytest behind the gateway, and returns xdist's WorkerController for it.

    xdist's own set-up would rsync pytest, and refuse every path outside its rsync roots.
    """
    import xdist.remote
    from xdist.workermanage import Marker, WorkerController

    config = manager.config
    worker = WorkerController(manager, gateway, config, lambda event: on_event(*event))
    worker.workerinput.update(workerinput)
    config.hook.pytest_configure_node(node=worker)
    options, path = {}, None
    if gateway.spec.popen and not gateway.spec.chdir:
        path = [os.fspath(Path(folder).absolute()) for folder in sys.path]
        if hasattr(config, "_tmp_path_factory"):
            options["basetemp"] = str(config._tmp_path_factory.getbasetemp() / gateway.id)
    worker.channel = gateway.remote_exec(xdist.remote)
    worker.channel.send((worker.workerinput, arguments, options, path))
    worker.channel.setcallback(worker.process_from_remote, endmarker=Marker.END)
    return worker


def never_asked(future: "asyncio.Future[Any]") -> bool:
    """Whether it holds an exception that nobody retrieved. asyncio only logs that."""
    return future._log_traceback
