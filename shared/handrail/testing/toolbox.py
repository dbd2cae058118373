"""The test's tools: what a call must pass, and running one in this process."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from handrail import jsontext
from handrail.errors import ConfigurationError
from handrail.models import ChatSession, ToolCall
from handrail.testing.reviews import ADDRESS
from handrail.testing.script import Moves
from handrail.tools import BaseTool, ToolContext, ToolError, results
from handrail.tools.arguments import Arguments
from handrail.tools.facts import as_facts
from handrail.tools.given import as_object
from handrail.tools.providers import definition_of
from handrail.tools.results import Output


@dataclass(frozen=True)
class Accepted:
    call: ToolCall
    tool: BaseTool
    arguments: Arguments
    context: ToolContext


class Toolbox:
    def __init__(self, tools: Iterable[BaseTool], moves: Moves) -> None:
        self.tokens: dict[tuple[str, str | None], str] = {}
        """By connection and user. None is any user."""
        self._moves = moves
        self._tools: dict[str, BaseTool] = {}
        for tool in tools:
            if not isinstance(tool, BaseTool):
                raise ConfigurationError(f"{tool!r} is not a tool. Decorate it with `@tool`.")
            tool._check_definition()
            if self._tools.setdefault(tool.name, tool) is not tool:
                raise ConfigurationError(f"Two tools are named {tool.name!r}")

    def is_reviewed(self, tool: BaseTool) -> bool:
        return tool.requires_review or tool.name in self._moves

    def is_stored(self, tool: BaseTool) -> bool:
        return self.is_reviewed(tool) or tool.is_long_running or not tool.read_only

    def definitions(self, format: str, only: str | None, stored: bool | None) -> list[Any]:
        return [
            definition_of(tool, format, tool.parameters)
            for tool in self._tools.values()
            if (only is None or tool.name in only.split(","))
            and stored in (None, self.is_stored(tool))
        ]

    def accept(self, call: ToolCall, operation_id: str) -> Accepted | Output:
        """The accepted call, or what the model is told instead."""
        if not (tool := self._tools.get(call.name)):
            return results.error("unknown_tool", f"Unknown tool: {call.name}", {"similar": []})
        groups = frozenset(call.groups or ())
        if missing := sorted(set(tool.required_groups) - groups):
            return results.missing_group(tool.name, missing)
        try:
            arguments = tool._validate_arguments(as_object(call.arguments, tool.parameters))
        except ToolError as error:
            return results.raised(tool.name, error)
        token = None
        if name := tool.connection:
            token = self.tokens.get((name, call.user_id)) or self.tokens.get((name, None))
            if token is None:
                return results.need_connection(tool.name, name, f"{ADDRESS}/connections")
        session = ChatSession(session_id=call.session_id, user_id=call.user_id)
        context = ToolContext(
            *(call.user_id, session, call.tool_call_id, operation_id, groups),
            agent=call.agent,
            access_token=token,
        )
        return Accepted(call, tool, arguments, context)


async def facts_of(accepted: Accepted) -> dict[str, Any] | None:
    """Raises the `ToolError` that refuses the call. Any other failure leaves them unknown."""
    if not accepted.tool._has_facts:
        return None
    try:
        found = await accepted.tool._find_facts(accepted.arguments, accepted.context)
        return as_facts(found, jsontext.MAX_DEPTH)
    except ToolError:
        raise
    except Exception as error:
        results.log_incident(accepted.tool.name, error)
        return None


async def run(accepted: Accepted) -> tuple[Output, bool]:
    output, success = await accepted.tool._outcome_of(accepted.arguments, accepted.context)
    if token := accepted.context.access_token:
        text = jsontext.dumps(output).replace(jsontext.dumps(token)[1:-1], b"[redacted]")
        output = jsontext.loads_trusted(text)
    return output, success
