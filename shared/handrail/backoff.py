"""Trying again while a server is unavailable."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from handrail.errors import Unavailable

# A restart of one replica is over by then, and not worth a line.
_QUIET_FAILURES = 3

T = TypeVar("T")
log = logging.getLogger("handrail")


def backoff(failures: int, first: float = 0.1, longest: float = 2.0) -> float:
    """Seconds to wait after `failures` in a row, jittered so that replicas do not act in step."""
    ceiling = min(longest, first * 2.0 ** min(max(failures - 1, 0), 32))
    return random.uniform(ceiling / 2, ceiling)


async def retrying(attempt: Callable[[], Awaitable[T]], seconds: float) -> T:
    """Repeat `attempt` while it raises `Unavailable`, for `seconds` from its first failure."""
    failures = 0
    give_up_at = None
    while True:
        try:
            return await attempt()
        except Unavailable as error:
            give_up_at = give_up_at or time.monotonic() + seconds
            if time.monotonic() >= give_up_at:
                raise
            if failures == _QUIET_FAILURES:
                log.warning("%s. Trying again for up to %g s.", error, seconds)
        failures += 1
        await asyncio.sleep(backoff(failures))
