"""What `/mcp` answers: the list of tools, and calls, through the same checks as REST."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

import structlog
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from pydantic import ValidationError
from starlette.requests import Request

from handrail import tracing
from handrail.errors import ApiError, Unavailable, explain
from handrail.models import Operation, OperationStatus, Progress, ToolCall
from handrail_service.identity.callers import Caller, Kind
from handrail_service.web.routes import address_of, admit
from handrail_tools.calls.access import listed_for
from handrail_tools.calls.answers import Answer
from handrail_tools.calls.commands.follow import FollowedCall, Follower, Update
from handrail_tools.calls.opening import Join
from handrail_tools.mcp_endpoint.shapes import mcp_result, mcp_tool
from handrail_tools.settings import ToolsSettings
from handrail_tools.toolbox.registry import Registry

EXCHANGE = "handrail.mcp_exchange"
_KEY_NAMES = ("idempotencyKey", "idempotency_key", "idempotency-key")
_SESSION_NAMES = ("session_id", "sessionId")
_SMALLEST_STEP = 0.001
_CRASHED = "Internal error, and the call may have run; see X-Request-ID in the log"

log = structlog.get_logger()

Context = ServerRequestContext[Any, Any]


@dataclass
class Exchange:
    """What the HTTP endpoint and a handler tell each other about one request."""

    caller: Caller
    request: Request
    refusal: ApiError | Unavailable | None = None


class Handlers:
    def __init__(self, registry: Registry, follower: Follower, settings: ToolsSettings) -> None:
        self._follower = follower
        self._registry = registry
        self._settings = settings

    def as_server(self) -> Server[Any]:
        server: Server[Any] = Server(
            "handrail",
            version=version("handrail"),
            get_tool_input_schema=self.schema_of,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        if not tracing.is_on():
            server.middleware.clear()
        return server

    def schema_of(self, name: str) -> dict[str, Any] | None:
        offer = self._registry.get(name)
        return offer.tool.parameters if offer else None

    async def _list_tools(self, context: Context, _params: object) -> types.ListToolsResult:
        await self._registry.settled()
        offers = listed_for(_exchange_of(context).caller, self._registry.offers())
        return types.ListToolsResult(tools=[mcp_tool(offer) for offer in offers])

    async def _call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        return await self.call(_exchange_of(context), params, context)

    async def call(
        self,
        exchange: Exchange,
        params: types.CallToolRequestParams,
        context: Context | None = None,
    ) -> types.CallToolResult:
        """Progress needs a `context`. Raises only `MCPError`, also for the exchange's `refusal`."""
        try:
            result = mcp_result(await self._answer(exchange, params, context))
        except MCPError:
            raise
        except (ApiError, Unavailable) as refusal:
            exchange.refusal = refusal
            raise MCPError(types.INTERNAL_ERROR, "The call was refused or interrupted") from None
        except Exception:
            # The SDK would send the caller its text, and a 500 invites a proxy to call again.
            log.exception("request_crashed")
            raise MCPError(types.INTERNAL_ERROR, _CRASHED) from None
        output = result.structured_content
        # MCP makes this an error of the protocol, and not a tool's result.
        if output.get("error") == "unknown_tool" and not self._registry.get(params.name):
            raise MCPError(types.INVALID_PARAMS, output["message"], output.get("details"))
        return result

    async def _answer(
        self, exchange: Exchange, params: types.CallToolRequestParams, context: Context | None
    ) -> Answer:
        meta: Mapping[str, Any] = params.meta or {}
        self._ask_to_sign_in(exchange.caller, params.name)
        session_id = _text_in(meta, _SESSION_NAMES)
        follow = partial(
            self._follower.follow,
            exchange.caller,
            _call_from(params, meta, session_id),
            address_of(exchange.request),
            self._settings.mcp_wait,
            join=Join(_text_in(meta, _KEY_NAMES), names_session=bool(session_id)),
            has_left=exchange.request.is_disconnected,
        )
        if context and "progress_token" in meta:
            return await self._with_notices(FollowedCall(follow), context)
        return await follow()

    def _ask_to_sign_in(self, caller: Caller, name: str) -> None:
        """With a provider to sign in at, answer 401: that is what starts a client's OAuth flow."""
        if self._settings.jwt_issuer and caller.kind is Kind.ANONYMOUS and not caller.user_id:
            offer = self._registry.get(name)
            if offer is None or not offer.is_public or offer.needs_auth:
                admit(caller, Kind.USER)

    async def _with_notices(self, followed: FollowedCall, context: Context) -> Answer:
        sent = -_SMALLEST_STEP
        latest = Progress(message="Running")
        try:
            async for update in followed.updates(self._settings.stream_keep_alive):
                latest = _as_progress(update) if update else latest
                # MCP wants every notice to count higher than the last.
                sent = max(latest.done or 0, round(sent + _SMALLEST_STEP, 6))
                total = latest.total if sent <= (latest.total or 0) else None
                await context.session.report_progress(sent, total, latest.message)
            return followed.answer.result()
        finally:
            followed.answer.cancel()


def _exchange_of(context: Context) -> Exchange:
    exchange: Exchange = context.request.scope[EXCHANGE]  # type: ignore[union-attr]
    return exchange


def _call_from(
    params: types.CallToolRequestParams, meta: Mapping[str, Any], session_id: str | None
) -> ToolCall:
    call_id = uuid.uuid4().hex
    try:
        return ToolCall(
            # The inbox and marks know this form of id as that of a call with no run.
            session_id=session_id or f"mcp-{call_id}",
            tool_call_id=call_id,
            name=params.name,
            arguments=params.arguments or {},
            user_id=meta.get("user_id"),
            groups=meta.get("groups"),
            agent=meta.get("agent"),
        )
    except ValidationError as error:
        raise MCPError(types.INVALID_PARAMS, explain(error, "_meta")) from None


def _text_in(meta: Mapping[str, Any], names: tuple[str, ...]) -> str | None:
    # MCP has no standard names for these, and puts a vendor's prefix before a slash.
    for name, text in meta.items():
        if name.rpartition("/")[2] in names:
            if not isinstance(text, str) or not 0 < len(text) <= 200:
                raise MCPError(types.INVALID_PARAMS, f"_meta.{name} must be 1 to 200 characters")
            return text
    return None


def _as_progress(update: Update) -> Progress:
    if not isinstance(update, Operation):
        return update
    waits = update.status is OperationStatus.AWAITING_REVIEW
    words = "is waiting for a person's approval" if waits else f"is {update.status}"
    return update.progress or Progress(message=f"Operation {update.operation_id} {words}")
