"""How much memory a worker may hold, and whether it does, with the processes that it starts."""

import time
from collections import defaultdict
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

import psutil

SHARE_OF_MEMORY = 0.75
_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def default_memory_limit() -> int:
    limits = [int(psutil.virtual_memory().total)]
    for file in _MEMORY_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(file).read_text()))
    return int(min(limits) * SHARE_OF_MEMORY)


def holds_over(limit: int, ancestor: int) -> bool:
    """Whether the descendants of that process do, all together. Blocks."""
    children = _children_by_parent(int(time.monotonic()))
    family = list(children.get(ancestor, ()))
    for member in family:
        family += children.get(member.pid, ())
    # The quick sum counts a page once for each fork that shares it.
    return sum(map(_resident, family)) > limit and sum(map(_share_of, family)) > limit


@lru_cache(maxsize=1)
def _children_by_parent(_second: int) -> dict[int, list[psutil.Process]]:
    """It reads every process, so all workers share one reading a second."""
    children = defaultdict(list)
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            children[process.ppid()].append(process)
    return children


def _resident(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0


def _share_of(process: psutil.Process) -> int:
    with suppress(psutil.Error, AttributeError):  # Only Linux has it.
        return int(process.memory_full_info().pss)
    return _resident(process)
