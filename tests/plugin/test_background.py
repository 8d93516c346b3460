"""Checks that fail outside a case's own thread of control."""

import pytest

from tests.project import Project

CASES = """
import asyncio
import multiprocessing
from multiprocessing.pool import ThreadPool

def fails(gpu):
    assert gpu.buffer(np.ones(1, np.int32)).read() == 2

async def fails_later(gpu):
    fails(gpu)

def test_task(vulkan):
    async def main():
        await asyncio.wait([asyncio.create_task(fails_later(vulkan))])
    asyncio.run(main())

def test_task_that_was_meant_to_fail(vulkan):
    async def main():
        with pytest.raises(AssertionError):
            await asyncio.create_task(asyncio.to_thread(fails, vulkan))
    asyncio.run(main())

def test_executor(vulkan):
    async def main():
        await asyncio.wait([asyncio.get_running_loop().run_in_executor(None, fails, vulkan)])
    asyncio.run(main())

def test_task_group(vulkan):
    async def main():
        async with asyncio.TaskGroup() as group:
            group.create_task(fails_later(vulkan))
    asyncio.run(main())

def test_never_awaited(vulkan):
    fails_later(vulkan)

def test_pool(vulkan):
    with ThreadPool(1) as pool:
        pool.apply_async(fails, [vulkan]).wait()

def test_pool_that_works(vulkan):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map(abs, [-1]) == [1]

def test_finalizer(vulkan):
    class Checker:
        def __del__(self):
            fails(vulkan)
    Checker()

def test_fork(vulkan):
    child = multiprocessing.get_context("fork").Process(target=fails, args=[vulkan])
    child.start()
    child.join()

def test_after_a_fork(vulkan):
    assert vulkan.buffer(np.ones(1, np.int32)).read() == 1

def test_buffer_is_not_read(vulkan):
    assert vulkan.buffer(np.ones(1, np.int32)) == 1

def test_lazy_conditions(vulkan):
    assert map(bool, vulkan.buffer(np.zeros(1, np.int32)).read())
"""


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("background"))
    project.cases(CASES)
    project.pytest("--retries=0", status=1)
    return project.by_name()


@pytest.mark.parametrize(
    ("name", "outcome", "said"),
    [
        ("test_task", "wrong", "== 2"),
        ("test_task_that_was_meant_to_fail", "pass", ""),
        ("test_executor", "wrong", "== 2"),
        ("test_task_group", "wrong", "== 2"),
        ("test_never_awaited", "error", "never awaited"),
        ("test_pool", "wrong", "== 2"),
        ("test_pool_that_works", "pass", ""),
        ("test_finalizer", "wrong", "== 2"),
        ("test_fork", "error", "exited with 1"),
        ("test_after_a_fork", "pass", ""),
        ("test_buffer_is_not_read", "error", "Call .read()"),
        ("test_lazy_conditions", "error", "always true"),
    ],
)
def test_outcome(cells, name, outcome, said):
    assert cells[name]["outcome"] == outcome, cells[name]["message"]
    assert said in (cells[name]["message"] or "")
