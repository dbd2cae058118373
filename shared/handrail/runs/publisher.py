"""How a run publishes its events: through one sender for all the open runs of its loop."""

import asyncio
import logging
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from handrail import environment, jsontext, tracing
from handrail.errors import ApiError, is_outside_nodes
from handrail.events.publisher import Publisher
from handrail.events.sender import MAX_PENDING_BYTES, Sender, link_for

log = logging.getLogger("handrail")

_MAX_HIDDEN_STEPS = 1000
# A request costs the services as much as twenty events do, so many runs wait for fuller ones.
_REST_SECONDS_FOR_EACH_RUN = 0.001
_LONGEST_REST_SECONDS = 0.02


@dataclass
class _Shared:
    sender: Sender
    runs: set["RunPublisher"] = field(default_factory=set)
    hidden_steps: dict[str, str] = field(default_factory=dict)
    """Why the key may not show each. Every refusal would hold up the events of all the runs."""

    def set_pace(self) -> None:
        rest = (len(self.runs) - 1) * _REST_SECONDS_FOR_EACH_RUN
        self.sender.rest_seconds = min(rest, _LONGEST_REST_SECONDS)


_shared: dict[Hashable, _Shared] = {}


class RunPublisher(Publisher):
    _has_warned = False

    def __init__(self, settings: environment.Values, retry_for: float) -> None:
        # A request belongs to one trace, so a traced run shares none.
        loop = asyncio.get_running_loop()
        self._place = self if tracing.is_on() else (loop, jsontext.digest(dict(settings)))
        if self._place not in _shared:
            if "HANDRAIL_KEY" in settings:
                # The broker knows nothing of keys, so it would not file events under the agent.
                environment.require("HANDRAIL_REVIEW_URL", settings)
                settings = {**settings, "HANDRAIL_AMQP_URL": ""}
            sender = Sender(link_for(settings), retry_for, MAX_PENDING_BYTES)
            _shared[self._place] = _Shared(sender)
        self._shared = _shared[self._place]
        self._shared.runs.add(self)
        self._shared.set_pace()
        super().__init__(self._shared.sender)

    async def show(self, event: Mapping[str, Any]) -> None:
        if cause := self._shared.hidden_steps.get(event.get("node_id", "")):
            self._warn(cause)
        else:
            await self.enqueue(event)

    async def catch_up(self, seconds: float) -> None:
        """Give the events so far that long to arrive. A failure is left for `close` to raise."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._settled()

    async def leave(self) -> None:
        self._is_closed = True
        self._shared.runs.discard(self)
        self._shared.set_pace()
        if not self._shared.runs and _shared.get(self._place) is self._shared:
            del _shared[self._place]
            await super().leave()

    def _note(self, line: bytes, failure: BaseException) -> None:
        """Showing a step is no reason to fail a run, and adapters name steps of their own."""
        if not (isinstance(failure, ApiError) and is_outside_nodes(failure)):
            super()._note(line, failure)
            return
        if len(hidden := self._shared.hidden_steps) < _MAX_HIDDEN_STEPS:
            hidden[jsontext.loads_trusted(line)["node_id"]] = str(failure)
        self._warn(str(failure))

    def _warn(self, cause: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            log.warning("Watchers will not see some steps of this run: %r", cause)
