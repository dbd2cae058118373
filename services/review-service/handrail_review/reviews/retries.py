"""Deciding again when another writer came first."""

import asyncio
import functools
import random
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, ParamSpec, TypeVar

from handrail_review.reviews import refusals
from handrail_review.reviews.store import Conflict

# Each conflict means that another writer got through, so few attempts are ever needed.
MAX_ATTEMPTS = 50

P = ParamSpec("P")
T = TypeVar("T")


def again_on_conflict(attempt: Callable[P, Awaitable[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    @functools.wraps(attempt)
    async def run(*args: P.args, **kwargs: P.kwargs) -> T:
        for number in range(MAX_ATTEMPTS):
            try:
                return await attempt(*args, **kwargs)
            except Conflict:
                await asyncio.sleep(random.uniform(0, number * 0.002))
        raise refusals.contended()

    return run
