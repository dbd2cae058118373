"""A run's calls of the tool runner's tools. The run is their session."""

import asyncio
import math
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from handrail import jsontext
from handrail.errors import ApiError, ConfigurationError
from handrail.models import (
    Operation,
    OperationStatus,
    Review,
    ReviewStatus,
    StreamToolOutputAvailable,
)
from handrail.models.reviews import MAX_WAIT_SECONDS
from handrail.review import ReviewClient
from handrail.runs.endings import Paused
from handrail.runs.timeline import Timeline
from handrail.runs.waits import Waits
from handrail.tools import ToolsClient

_UNFINISHED = ("operation_started", "operation_in_progress")
# A service that is shutting down answers waits at once; do not spin on it.
_SECONDS_BETWEEN_WAITS = 0.2


@dataclass(frozen=True)
class ToolResult:
    success: bool
    type: str
    message: str
    data: Any
    """What a decorated function returned."""
    output: str = field(repr=False)
    """The whole result as JSON text, for a model."""


async def definitions(client: ToolsClient, only: Collection[str] | None) -> list[dict[str, Any]]:
    """Each tool's `name`, `description` and `parameters`."""
    offered = {tool["function"]["name"]: tool["function"] for tool in await client.list_tools()}
    if missing := set(only or ()) - offered.keys():
        raise ConfigurationError(f"The tool runner has no tool named {min(missing)!r}")
    return [tool for name, tool in offered.items() if only is None or name in only]


class ToolCalls:
    def __init__(
        self,
        client: ToolsClient,
        reviews: Callable[[], ReviewClient],
        timeline: Timeline,
        waits: Waits,
        groups: list[str],
    ) -> None:
        self._client = client
        self._reviews = reviews
        self._timeline = timeline
        self._waits = waits
        self._groups = groups
        self._unfinished: set[str] = set()
        self._definitions: dict[frozenset[str] | None, list[dict[str, Any]]] = {}

    async def definitions(self, only: frozenset[str] | None) -> list[dict[str, Any]]:
        if only not in self._definitions:
            self._definitions[only] = await definitions(self._client, only)
        return self._definitions[only]

    async def call(
        self,
        name: str,
        arguments: dict[str, Any] | str,
        call_id: str,
        pause_after: float | None,
        context: Any = None,
    ) -> ToolResult:
        """The final result. The same `call_id` again runs nothing, and finds the same result."""
        result = _parsed(await self._waits.create(self._send(name, arguments, call_id, context)))
        if result.type in _UNFINISHED:
            operation = await self._follow(_operation_id(result), pause_after)
            # Where retention has dropped the result, the repeat is refused with that cause.
            result = _parsed(operation.result or await self._send(name, arguments, call_id, None))
        return result

    async def withdraw(self) -> None:
        """Cancel what has not started. Cutting off a running tool would lose its outcome."""
        for operation_id in list(self._unfinished):
            operation = await self._client.operation(operation_id)
            if operation.status in (OperationStatus.AWAITING_REVIEW, OperationStatus.QUEUED):
                await self._client.cancel(operation_id)

    async def _send(
        self, name: str, arguments: dict[str, Any] | str, call_id: str, context: Any
    ) -> StreamToolOutputAvailable:
        sent = await self._client.call(
            name,
            arguments,
            session_id=self._timeline.run_id,
            tool_call_id=call_id,
            context=context,
            user_id=self._timeline.user_id,
            groups=self._groups,
        )
        if (result := _parsed(sent)).type in _UNFINISHED:
            self._unfinished.add(_operation_id(result))
        return sent

    async def _follow(self, operation_id: str, pause_after: float | None) -> Operation:
        pause_at = math.inf if pause_after is None else time.monotonic() + pause_after
        operation = await self._client.operation(operation_id)
        while not operation.status.is_final:
            seconds: float = MAX_WAIT_SECONDS
            if operation.status is OperationStatus.AWAITING_REVIEW:
                # The runner hears of a decision a moment late, so the review has the last word:
                # a run that was resumed for that decision must not pause again.
                review = await self._review_of(operation_id)
                if review is None:
                    seconds = 0
                elif review.status is ReviewStatus.WAITING:
                    await self._waits.begin(review)
                    seconds = min(seconds, pause_at - time.monotonic())
                    if seconds <= 0:
                        raise Paused(operation_id)
            operation = await self._client.operation(operation_id, wait=round(seconds, 3))
            if not operation.status.is_final:
                await asyncio.sleep(_SECONDS_BETWEEN_WAITS)
        self._unfinished.discard(operation_id)
        await self._waits.end(operation_id)
        return operation

    async def _review_of(self, operation_id: str) -> Review | None:
        """None until the runner has asked for it."""
        try:
            return await self._reviews().get(operation_id)
        except ApiError as error:
            if error.status == 404 and error.code != "unexpected_answer":
                return None
            raise


def _parsed(result: StreamToolOutputAvailable) -> ToolResult:
    body = jsontext.loads_trusted(result.output)
    return ToolResult(
        result.success, body["type"], body["message"], body.get("data"), result.output
    )


def _operation_id(result: ToolResult) -> str:
    return str(jsontext.loads_trusted(result.output)["operation_id"])
