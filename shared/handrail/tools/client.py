"""The tool runner's routes, as methods."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import Any, Literal

from handrail import jsontext
from handrail.models import Operation, OperationPage, Settlement, StreamToolOutputAvailable
from handrail.rest import REQUEST_TIMEOUT, RestClient, long_poll, path_segment
from handrail.tools.model_calls import ModelCall, find_operation
from handrail.tools.providers import answer_tool_calls, message_id_of
from handrail.tools.turns import FirstUses, Turn

_API = "/api/tools"
_PENDING = ("operation_started", "operation_in_progress")
# The service bounds a call by its tool's time limit, which only it knows.
_CALL_TIMEOUT = 3600.0


class ToolsClient(RestClient):
    """With a user's token it acts as that user; with a key, for a named `user_id`.

    With the service key, `agent` says which program is calling. An agent's key has its own.
    """

    _service = "The tool runner"
    _url_variable = "HANDRAIL_TOOLS_URL"

    async def list_tools(
        self,
        format: Literal["openai", "openai-responses", "anthropic"] = "openai",
        strict: bool | Literal["auto"] = False,
        *,
        only: Iterable[str] | None = None,
        stored: bool | None = None,
    ) -> list[dict[str, Any]]:
        """The definitions, ready for that provider's `tools` parameter: all, or `only` these.

        `stored` chooses the tools whose calls are kept as operations, or the others.
        """
        names = only if only is None or isinstance(only, str) else ",".join(only)
        query = {"format": format, "strict": strict, "only": names, "stored": stored}
        return list(await self._request("GET", _API, None, query))

    async def call(
        self,
        name: str,
        arguments: dict[str, Any] | str,
        *,
        session_id: str,
        tool_call_id: str,
        context: Any = None,
        user_id: str | None = None,
        groups: Sequence[str] | None = None,
        wait: float | None = 0,
        agent: str | None = None,
        resume_queue: str | None = None,
        opening: str | None = None,
    ) -> StreamToolOutputAvailable:
        """Call a tool. Repeating a call with the same ids runs nothing again.

        One that awaits review or is long-running is followed for `wait` seconds; None is no limit.
        Its end is also announced on `resume_queue`.
        """
        body = {
            "session_id": session_id,
            "tool_call_id": tool_call_id,
            "name": name,
            "arguments": arguments,
            "context": context,
            "user_id": user_id,
            "groups": groups,
            "agent": agent,
            "resume_queue": resume_queue,
            "opening": opening,
        }
        answer = await self._request("POST", f"{_API}/call", body, timeout=_CALL_TIMEOUT)
        result = StreamToolOutputAvailable.model_validate(answer)
        if wait != 0 and (operation_id := unfinished_operation(result)):
            return (await self.operation(operation_id, wait=wait)).result or result
        return result

    async def run_tool_calls(
        self,
        message: Any,
        *,
        session_id: str,
        context: Any = None,
        user_id: str | None = None,
        groups: Sequence[str] | None = None,
        wait: float | None = 0,
        turn: str | int | None = None,
        agent: str | None = None,
    ) -> list[dict[str, Any]]:
        """Run the calls in an OpenAI or Anthropic assistant message, side by side.

        Returns what to append to the conversation: that provider's result for each call.
        After an exception, passing the same message again runs nothing twice.
        `turn` names this message within the session, for a model that uses its ids again.
        """

        async def send(call: ModelCall) -> StreamToolOutputAvailable:
            return await self.call(
                call.name,
                call.arguments,
                session_id=session_id,
                tool_call_id=call.id,
                context=context,
                user_id=user_id,
                groups=groups,
                wait=wait,
                agent=agent,
            )

        find = partial(find_operation, self.operations, user_id=user_id, session_id=session_id)
        calls = Turn(
            send, find, self._first_uses, user_id, session_id, turn, message_id_of(message)
        )
        return await answer_tool_calls(message, calls.run)

    @cached_property
    def _first_uses(self) -> FirstUses:
        return {}

    async def operation(
        self, operation_id: str, wait: float | None = 0, *, session_id: str | None = None
    ) -> Operation:
        """A stored call once it is final, or as it is after `wait` seconds; None is no limit.

        `session_id` is the run that reads the result, which gets the call's marks.
        """

        async def ask(seconds: float) -> Operation:
            query = {"wait": seconds, "session_id": session_id}
            answer = await self._request(
                "GET", _operation(operation_id), None, query, REQUEST_TIMEOUT + seconds
            )
            return Operation.model_validate(answer)

        return await long_poll(ask, lambda operation: operation.status.is_final, wait)

    async def operations(self, **filters: Any) -> OperationPage:
        """One page of stored calls, newest first. Pass its `next_cursor` as `cursor` for more."""
        answer = await self._request("GET", f"{_API}/operations", None, filters)
        return OperationPage.model_validate(answer)

    async def cancel(
        self, operation_id: str, *, session_id: str | None = None, unless_started: bool = False
    ) -> Operation:
        """Stop a call and withdraw its review.

        One that has ended is returned as it is; and, with `unless_started`, one that has started.
        """
        query = {"session_id": session_id, "unless_started": unless_started or None}
        answer = await self._request("POST", f"{_operation(operation_id)}/cancel", None, query)
        return Operation.model_validate(answer)

    async def settle(
        self, operation_id: str, status: Literal["succeeded", "failed"], message: str | None = None
    ) -> Operation:
        """As an admin, record what really became of an `unknown` call."""
        body = Settlement(status=status, message=message)
        answer = await self._request("POST", f"{_operation(operation_id)}/settle", body)
        return Operation.model_validate(answer)


def _operation(operation_id: str) -> str:
    return f"{_API}/operations/{path_segment(operation_id)}"


def unfinished_operation(result: StreamToolOutputAvailable) -> str | None:
    output = jsontext.loads_trusted(result.output)
    # `get_operation` speaks of another call's operation, whose result has another call's id.
    if output["type"] in _PENDING and output.get("tool_name") == result.toolName:
        return str(output["operation_id"])
    return None
