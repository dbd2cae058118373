"""Knowing which threads an async tool has left running, as with `asyncio.to_thread`."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

_begun: ContextVar[set[Future[Any]]] = ContextVar("begun")


class Pool(ThreadPoolExecutor):
    def submit(self, work: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future = super().submit(work, *args, **kwargs)
        if (begun := _begun.get(None)) is not None:
            begun.add(future)
            future.add_done_callback(begun.discard)
        return future


def count_threads() -> None:
    """From now on, for this task and those that it starts."""
    _begun.set(set())


async def threads_ended() -> None:
    await asyncio.gather(*map(asyncio.wrap_future, _begun.get().copy()), return_exceptions=True)
