"""The pytest plugin. Every project loads it, so it imports the rest only once it meets a case."""

from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pytest

from harness.apis import Api
from harness.plugin.fixture_names import TARGET, VERSION
from harness.plugin.options import AUTO, add_options, joined, option, project_of, values_in
from harness.project import is_case_file

if TYPE_CHECKING:
    from harness.gpu import Gpu
    from harness.plugin.collection import Collection

_COLLECTION = "harness-collection"


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None]:
    # We go last, since `--device` may be the project's own. Until then its value looks like a path.
    paths = early_config.known_args_namespace.file_or_dir
    for value in values_in(args):
        if value in paths:
            paths.remove(value)
    try:
        yield
    finally:
        add_options(parser, args)


def _is_project(config: pytest.Config) -> bool:
    """Whether there is an inventory, which is known before anything is collected."""
    return bool(option(config, "harness-run") or option(config, "inventory") or project_of(config))


def _collection(config: pytest.Config) -> "Collection":
    found: Any = config.pluginmanager.get_plugin(_COLLECTION)
    if found is None:
        from harness.plugin.collection import Collection

        found = Collection(config)
        config.pluginmanager.register(found, _COLLECTION)
    return cast("Collection", found)


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    # Before xdist turns it into the number of cores.
    config.stash[AUTO] = config.getoption("numprocesses", None) in ("auto", "logical")
    return (yield)


@pytest.hookimpl(specname="pytest_cmdline_main", tryfirst=True)
def pytest_start_again(config: pytest.Config) -> int | None:
    """pytest seeks its configuration before it knows our options, and so takes the folder in
    `--results DIR` for one of tests and misses the project's file. `--results=DIR` is safe."""
    arguments = joined(config)
    if len(arguments) == len(config.invocation_params.args) or hasattr(config, "workerinput"):
        return None
    # It holds standard input already, which --pdb will need.
    capture = config.pluginmanager.get_plugin("capturemanager")
    if capture:
        capture.stop_global_capturing()
    return int(pytest.main(arguments, config.invocation_params.plugins))


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "library: a GPU case that runs with --full, or when named")
    config.addinivalue_line("markers", "risky: a GPU case that may reboot a phone; needs --risky")
    config.addinivalue_line("markers", "also(api): a GPU case that runs on this API as well")
    config.addinivalue_line("markers", "deadline(seconds): how long a whole GPU case may take")
    if _is_project(config) or "harness" in getattr(config, "workerinput", ()):
        _collection(config)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    config = parent.config
    if file_path.suffix == ".py":
        return None
    # Without an inventory, only these names in a folder of cases can be ours.
    ours = is_case_file(file_path) and "cases" in file_path.parts
    if ours or config.pluginmanager.has_plugin(_COLLECTION):
        return _collection(config).collector(file_path, parent)
    return None


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> Generator[None]:
    # Before the case's own parameters, so that the device comes first in a node id.
    if TARGET in metafunc.fixturenames or VERSION in metafunc.fixturenames:
        _collection(metafunc.config).parametrize(metafunc)
    yield


@pytest.fixture
def harness_target(request: pytest.FixtureRequest) -> "Gpu":
    """Parametrised with the inventory's devices; cases take `gpu` or an API's fixture."""
    if not hasattr(request, "param"):
        pytest.fail("a case must name its GPU fixture as an argument", pytrace=False)
    from harness.plugin.attempt import ATTEMPT

    return request.node.stash[ATTEMPT].gpu()  # type: ignore[no-any-return]


@pytest.fixture
def harness_version(request: pytest.FixtureRequest) -> Any:
    """Parametrised with a subject's versions; cases take `subject`."""
    if getattr(request, "param", None) is None:
        pytest.fail("`subject` needs a subject.yaml in the case's folder or above", pytrace=False)
    return request.param


def _fixture_for(api: Api) -> object:
    def fixture(harness_target: "Gpu") -> "Gpu":
        """Each device of the inventory, through the API of this name."""
        return harness_target

    return pytest.fixture(fixture, name=api.value)


# pytest finds a plugin's fixtures among its module's names.
globals().update({api.value: _fixture_for(api) for api in Api})


@pytest.fixture
def gpu(harness_target: "Gpu") -> "Gpu":
    """Each device of the inventory, through OpenCL and Vulkan in turn."""
    return harness_target


@pytest.fixture
def subject(harness_version: Any) -> Any:
    """Each version in the nearest subject.yaml: `.name`, `.version` and `.path`."""
    return harness_version
