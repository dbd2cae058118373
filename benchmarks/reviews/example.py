"""The README's example through the SDK, with an agent's key, while a reviewer approves each.

A cycle is five requests, four commits, six audit records and eleven events. Two further savings
would each weaken a promise: claiming an approval in the request that waits for it, and dropping
events that a later one replaces.
"""

import asyncio
import os
import time
import uuid
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from functools import partial
from typing import Any
from unittest.mock import patch

import handrail
from benchmarks.reviews.load import CALLERS, Caller, approval, payload, repeat
from benchmarks.stack import clean_environment
from handrail.models import Review
from handrail_cli.stack.service import Service

_OnWait = Callable[[Review], object]


def _example(on_wait: _OnWait) -> None:
    data = payload()
    with (
        handrail.Run("shop", user_id="alice", run_id=uuid.uuid4().hex, on_wait=on_wait) as run,
        run.review("send", data, editable=True) as approved,
    ):
        _check(approved, data)


async def _async_example(on_wait: _OnWait) -> None:
    data = payload()
    async with (
        handrail.AsyncRun("shop", user_id="alice", run_id=uuid.uuid4().hex, on_wait=on_wait) as run,
        await run.review("send", data, editable=True) as approved,
    ):
        _check(approved, data)


def _check(approved: Any, data: Any) -> None:
    if approved != data:
        raise RuntimeError(f"Handrail approved {approved} for {data}")


async def runs(service: Service, key: str, voter: str, in_threads: bool, seconds: int) -> int:
    """How many times it ran. The agents and their reviewer are all in this process."""
    loop, until = asyncio.get_running_loop(), time.perf_counter() + seconds

    def keep_running(on_wait: _OnWait) -> int:
        count = 0
        while time.perf_counter() < until:
            _example(on_wait)
            count += 1
        return count

    async def approve_each(waiting: asyncio.Queue[Review | None]) -> None:
        async with Caller(service.port) as link:
            while review := await waiting.get():
                await link.call(voter, "/action", approval(review.node_exec_id))

    async def agent(threads: ThreadPoolExecutor, waiting: asyncio.Queue[Review | None]) -> int:
        counting: Awaitable[int]
        if in_threads:
            tell = partial(loop.call_soon_threadsafe, waiting.put_nowait)
            counting = loop.run_in_executor(threads, keep_running, tell)
        else:
            counting = repeat([partial(_async_example, waiting.put_nowait)], seconds)
        count = await counting
        waiting.put_nowait(None)
        return count

    settings = {"HANDRAIL_REVIEW_URL": service.url, "HANDRAIL_KEY": key}
    async with AsyncExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, clean_environment() | settings, clear=True))
        threads = ThreadPoolExecutor(CALLERS)
        stack.callback(threads.shutdown, wait=False)
        await stack.enter_async_context(asyncio.timeout(seconds + 60))
        group = await stack.enter_async_context(asyncio.TaskGroup())
        agents = []
        for _ in range(CALLERS):
            waiting: asyncio.Queue[Review | None] = asyncio.Queue()
            group.create_task(approve_each(waiting))
            agents.append(group.create_task(agent(threads, waiting)))
    return sum(each.result() for each in agents)
