"""`/mcp` over HTTP. It keeps no sessions, so any replica answers any request."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from mcp import MCPError, types
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

from handrail import jsontext, tracing
from handrail.errors import ApiError, InvalidData, Unavailable
from handrail_service.identity.callers import Authenticator, Caller
from handrail_service.process.fairness import on_behalf_of
from handrail_service.web.bodies import read_body
from handrail_service.web.observe import error_response
from handrail_service.web.routes import invalid
from handrail_tools.calls import access
from handrail_tools.calls.commands.follow import Follower
from handrail_tools.calls.routes.slow_answers import SILENT_SECONDS
from handrail_tools.mcp_endpoint.batches import answer_batch
from handrail_tools.mcp_endpoint.handlers import EXCHANGE, Exchange, Handlers
from handrail_tools.mcp_endpoint.plain_calls import as_sent, plain_call_in
from handrail_tools.mcp_endpoint.resource import ProtectedResource
from handrail_tools.origins import Origins
from handrail_tools.settings import ToolsSettings
from handrail_tools.toolbox.dispatch import time_limit
from handrail_tools.toolbox.registry import NEVER_REVIEWED, Registry

# The JSON-RPC envelope puts arguments one level deeper than a REST body does.
_ENVELOPE_DEPTH = 1


class McpEndpoint:
    def __init__(
        self,
        registry: Registry,
        follower: Follower,
        authenticator: Authenticator,
        origins: Origins,
        settings: ToolsSettings,
    ) -> None:
        self._settings = settings
        self._registry = registry
        self._resource = ProtectedResource(settings, authenticator)
        self._origins = origins
        self._handlers = Handlers(registry, follower, settings)
        server = self._handlers.as_server()
        self._server_info = server.server_info_stamp
        # Plain JSON is much cheaper than a stream, so only a call that waits or reports gets one.
        self._plain, self._streamed = (
            StreamableHTTPSessionManager(
                server,
                stateless=True,
                json_response=as_json,
                max_request_body_size=settings.max_body_bytes,
            )
            for as_json in (True, False)
        )

    def routes(self) -> list[Route]:
        return [Route("/mcp", self), self._resource.route()]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._plain.run(), self._streamed.run():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            caller = await self._resource.identify(request)
            self._origins.check(request, caller)
            access.refuse_review_audience(caller)
            with on_behalf_of(caller.party):
                look = partial(self._look_at, request)
                body, message = await read_body(request, self._settings.max_body_bytes, look)
        except (ApiError, Unavailable) as refusal:
            await self._refuse(request, refusal)(scope, receive, send)
            return
        if isinstance(message, list):
            answer = partial(self._answer, self._plain, caller)
            await (await answer_batch(request, message, answer))(scope, receive, send)
        elif self._wants_stream(request, message):
            await self._answer(self._streamed, caller, request, body, send)
        elif params := self._plain_call_in(request, message):
            response = await self._answer_directly(Exchange(caller, request), params, message["id"])
            await response(scope, receive, send)
        else:
            await self._answer(self._plain, caller, request, body, send)

    def _plain_call_in(self, request: Request, message: Any) -> types.CallToolRequestParams | None:
        if tracing.is_on():  # The SDK's server is what traces a request.
            return None
        return plain_call_in(request, message, self._handlers.schema_of)

    async def _answer_directly(
        self, exchange: Exchange, params: types.CallToolRequestParams, id: int | str
    ) -> Response:
        request = exchange.request
        try:
            result = await self._handlers.call(exchange, params)
            reply = {"result": as_sent(result, request, self._server_info)}
        except MCPError as error:
            if exchange.refusal:
                return self._refuse(request, exchange.refusal)
            reply = {"error": error.error.model_dump(mode="json", exclude_none=True)}
        body = jsontext.dumps({"jsonrpc": "2.0", "id": id, **reply})
        return Response(body, media_type="application/json")

    async def _answer(
        self,
        manager: StreamableHTTPSessionManager,
        caller: Caller,
        request: Request,
        body: bytes,
        send: Send,
    ) -> None:
        exchange = Exchange(caller, request)
        scope, receive = {**request.scope, EXCHANGE: exchange}, request.receive
        reply = _HeldReply(exchange, send)
        await manager.handle_request(scope, _replaying(body, receive), reply.send)
        if exchange.refusal and not reply.has_begun:
            await self._refuse(request, exchange.refusal)(scope, receive, send)

    def _look_at(self, request: Request, body: bytes) -> tuple[bytes, Any]:
        return body, self._parse(body) if request.method == "POST" else None

    def _parse(self, body: bytes) -> Any:
        """The SDK's own parser lets NaN through, and does not know our limit on depth."""
        is_batch = body.lstrip().startswith(b"[")
        try:
            return jsontext.loads(body, self._settings.max_json_depth + _ENVELOPE_DEPTH + is_batch)
        except InvalidData as error:
            if str(error).startswith("Invalid JSON"):
                raise ApiError(400, "json_invalid", str(error)) from None
            raise invalid(["body"], str(error), "json_invalid") from None

    def _wants_stream(self, request: Request, message: Any) -> bool:
        if "text/event-stream" not in request.headers.get("accept", ""):
            return False
        match message:
            case {"params": {"_meta": {"progressToken": _}}}:
                return True
            case {"params": {"name": str(name)}} if offer := self._registry.get(name):
                may_be_slow = time_limit(offer.tool, self._settings) > SILENT_SECONDS
                waits = offer.reviewed or offer.tool.is_long_running or name == NEVER_REVIEWED
                return waits or may_be_slow
        return False

    def _refuse(self, request: Request, refusal: ApiError | Unavailable) -> Response:
        """A REST error with its status, which MCP clients can also read as a JSON-RPC error."""
        rest = error_response(refusal)
        body = jsontext.loads_trusted(bytes(rest.body))
        code = types.PARSE_ERROR if rest.status_code == 400 else types.INVALID_REQUEST
        text = str(refusal) if isinstance(refusal, ApiError) else body["detail"]
        body |= {"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": text}}
        headers = {name: value for name, value in rest.headers.items() if name != "content-length"}
        if rest.status_code == 401:
            headers["www-authenticate"] = self._resource.challenge(request)
        return JSONResponse(body, rest.status_code, headers)


class _HeldReply:
    """Keeps the SDK's headers back until its first bytes, so that a refusal can replace them."""

    def __init__(self, exchange: Exchange, send: Send) -> None:
        self.has_begun = False
        self._exchange = exchange
        self._send = send
        self._start: Message = {}

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._start = message
            return
        if not self.has_begun:
            if self._exchange.refusal:
                return
            self.has_begun = True
            await self._send(self._start)
        await self._send(message)


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
