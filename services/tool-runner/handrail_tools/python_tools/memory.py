"""How much memory a worker may hold, and whether it does, with the processes that it starts."""

import asyncio
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

SHARE_OF_MEMORY = 0.75
SECONDS_BETWEEN_LOOKS = 0.2
# A search for new children reads every process of the machine.
LOOKS_BETWEEN_SEARCHES = 15
_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def default_memory_limit() -> int:
    limits = [int(psutil.virtual_memory().total)]
    for file in _MEMORY_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(file).read_text()))
    return int(min(limits) * SHARE_OF_MEMORY)


async def until_over(limit: int, ancestor: int) -> None:
    """Returns once the descendants of that process hold more, all together."""
    while True:
        family = await asyncio.to_thread(_descendants, ancestor)
        for _ in range(LOOKS_BETWEEN_SEARCHES):
            await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
            # The quick sum counts a page once for each fork that shares it.
            may_be_over = sum(map(_resident, family)) > limit
            if may_be_over and await asyncio.to_thread(sum, map(_share_of, family)) > limit:
                return


def _descendants(ancestor: int) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return psutil.Process(ancestor).children(recursive=True)
    return []


def _resident(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0


def _share_of(process: psutil.Process) -> int:
    with suppress(psutil.Error, AttributeError):  # Only Linux has it.
        return int(process.memory_full_info().pss)
    return _resident(process)
