"""The cap on how many tools run at once in this process, and sharing it between callers."""

import asyncio
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from handrail.errors import ApiError
from handrail.tools import BaseTool
from handrail_tools.metrics import Metrics
from handrail_tools.settings import ToolsSettings
from handrail_tools.toolbox.registry import NEVER_REVIEWED

# A user who holds many slots gets none of a cap's last quarter, or an agent of its last eighth.
_KEPT_FROM = {"user": 4, "agent": 8}

Kind = tuple[str, str]
"""A cap, and the worker that it is for, if each has its own."""


class Want(NamedTuple):
    """What a call needs a slot for."""

    tool: BaseTool
    user: str | None = None
    agent: str | None = None

    @property
    def kinds(self) -> list[Kind]:
        # This tool only waits for another call, so it must not take the slot that the other needs.
        if self.tool.name == NEVER_REVIEWED:
            return []
        uses = {
            "all": True,
            "long_running": self.tool.is_long_running,
            "thread": self.tool._needs_thread,
        }
        # Each worker has threads of its own, so one file's stuck calls hold up no other's.
        place = getattr(self.tool, "place", "")
        return [(kind, place if kind == "thread" else "") for kind, used in uses.items() if used]

    @property
    def holders(self) -> list[tuple[str, str]]:
        """All callers who have no token are one user."""
        return [("user", self.user or ""), *([("agent", self.agent)] if self.agent else [])]


class Slot:
    """Room for one tool to run, which is given back only once."""

    def __init__(self, give_back: Callable[[], None]) -> None:
        self._give_back = give_back
        self._is_held = True

    def release(self) -> None:
        if self._is_held:
            self._is_held = False
            self._give_back()


class Slots:
    def __init__(
        self, settings: ToolsSettings, metrics: Metrics, on_room: Callable[[], None]
    ) -> None:
        """`on_room` is called when a call that was turned away may now find a slot."""
        self._settings = settings
        self._limits = {
            "all": settings.max_running_tools,
            "long_running": settings.max_long_running_tools,
            "thread": settings.max_tool_threads,
        }
        self._used: Counter[Kind] = Counter()
        self._held: Counter[tuple[Kind, str, str]] = Counter()
        self._line: dict[asyncio.Future[Slot], Want] = {}
        self._has_turned_away = False
        self._on_room = on_room
        for kind in self._limits:
            metrics.slots.labels(kind).set_function(partial(self._count, kind))

    def has_room(self, tool: BaseTool) -> bool:
        """For a caller who holds no slot."""
        has_room = all(self._used[kind] < self._limits[kind[0]] for kind in Want(tool).kinds)
        self._has_turned_away |= not has_room
        return has_room

    def take(self, want: Want) -> Slot | None:
        kinds = want.kinds
        shares = [(kind, *holder) for kind in kinds for holder in want.holders]
        if not all(self._fits(*share) for share in shares):
            self._has_turned_away = True
            return None
        self._used.update(kinds)
        self._held.update(shares)
        return Slot(partial(self._give_back, kinds, shares))

    async def wait_for(self, want: Want) -> Slot:
        """Take a slot, after a short wait in a bounded line if need be; or raise a 503."""
        if slot := self.take(want):
            return slot
        if len(self._line) < self._settings.max_tool_waiters:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._settings.tool_turn_timeout):
                    return await self._stand_in_line(want)
        detail = "Too many tools are running; the call did not run"
        raise ApiError(503, "busy", detail, {"Retry-After": "1"})

    async def _stand_in_line(self, want: Want) -> Slot:
        place: asyncio.Future[Slot] = asyncio.get_running_loop().create_future()
        self._line[place] = want
        try:
            return await place
        except asyncio.CancelledError:
            if not place.cancelled():
                place.result().release()
            raise
        finally:
            del self._line[place]

    def _count(self, cap: str) -> int:
        return sum(used for kind, used in self._used.items() if kind[0] == cap)

    def _fits(self, kind: Kind, role: str, holder: str) -> bool:
        limit = self._limits[kind[0]]
        free, kept = limit - self._used[kind], limit // _KEPT_FROM[role]
        return free > kept or (free > 0 and self._held[kind, role, holder] <= kept // 4)

    def _give_back(self, kinds: list[Kind], shares: list[tuple[Kind, str, str]]) -> None:
        self._used.subtract(kinds)
        for share in shares:
            self._held[share] -= 1
            if not self._held[share]:
                del self._held[share]
        if self._has_turned_away:
            self._has_turned_away = bool(self._line)
            for place, want in self._line.items():
                if not place.done() and (slot := self.take(want)):
                    place.set_result(slot)
                    break
            self._on_room()
