"""One event loop for all of a worker's tests, so that they can share a browser."""

import asyncio
import gc

import pytest


def pytest_collection():
    gc.disable()


def pytest_collection_finish():
    # As in a service: no garbage collection need walk through what was imported.
    gc.freeze()
    gc.set_threshold(10_000)
    gc.enable()


@pytest.fixture(autouse=True)
async def _no_task_outlives_its_test():
    before = asyncio.all_tasks()
    yield
    left = asyncio.all_tasks() - before - {asyncio.current_task()}
    for task in left:
        task.cancel()
    if left:
        await asyncio.wait(left, timeout=5)
