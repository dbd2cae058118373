"""What this replica knows of the stops in force. A job keeps it current."""

import asyncio
import math
import time
from contextlib import suppress

from handrail.errors import Unavailable
from handrail_tools.restrictions.stops import Stops

# If the last news of stops is older than this, the process was frozen or has only just started.
STALE_SECONDS = 1.8
SECONDS_TO_LEARN = 5.0


class KnownStops:
    def __init__(self) -> None:
        self.latest = Stops()
        self._as_of = -math.inf
        self._learnt = asyncio.Event()

    def learn(self, stops: Stops, as_of: float) -> None:
        """`as_of` is when, by this process's clock, there was nothing newer to be had."""
        self.latest, self._as_of = stops, as_of
        self._learnt.set()

    async def current(self) -> Stops:
        """The stops to go by. Raises `Unavailable` if there has been no way to learn of any."""
        if self._is_stale():
            with suppress(TimeoutError):
                async with asyncio.timeout(SECONDS_TO_LEARN):
                    while self._is_stale():
                        self._learnt.clear()
                        await self._learnt.wait()
        if self._as_of == -math.inf:
            raise Unavailable("The list of stops", "neither it nor our copy of it can be read")
        return self.latest

    def _is_stale(self) -> bool:
        return time.monotonic() - self._as_of > STALE_SECONDS
