"""Waiting for a server to finish its work, so that it is not counted against what comes next."""

import asyncio
from collections.abc import Callable


async def until_idle(cpu: Callable[[], float], below: float) -> None:
    """Wait, for 30 s at most, until `cpu` gains less than `below` seconds in a tenth of one."""
    for _ in range(300):
        before = cpu()
        await asyncio.sleep(0.1)
        if cpu() - before < below:
            return
