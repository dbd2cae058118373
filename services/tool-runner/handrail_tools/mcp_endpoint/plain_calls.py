"""Recognising an ordinary `tools/call`, which needs nothing of the SDK's server.

That makes a transport, a session and tasks for each request, which cost more than the rest of a
call. Whatever is in any way unusual or wrong is left to it.
"""

from collections.abc import Callable
from typing import Any

from mcp import types
from mcp.server.streamable_http import check_accept_headers
from mcp.shared import inbound
from mcp.types import methods
from pydantic import ValidationError
from starlette.requests import Request

_OLDER = ("2025-06-18", "2025-11-25")
_NEWEST = "2026-07-28"
_VERSION = "mcp-protocol-version"


def plain_call_in(
    request: Request, message: Any, schema_of: Callable[[str], dict[str, Any] | None]
) -> types.CallToolRequestParams | None:
    match message:
        case {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": dict(given)}:
            pass
        case _:
            return None
    headers = request.headers
    if (
        len(message) != 4
        or headers.get(_VERSION) not in (*_OLDER, _NEWEST)
        or type(id) not in (int, str)
        or not given.keys() <= {"name", "arguments", "_meta"}
        or headers.get("content-type") != "application/json"
        or not check_accept_headers(request)[0]
    ):
        return None
    try:
        methods.validate_client_request("tools/call", headers[_VERSION], given)
        params = types.CallToolRequestParams.model_validate(given, by_name=False)
    except ValidationError:
        return None
    if (schema := schema_of(params.name)) is None or "progress_token" in (params.meta or {}):
        return None
    if headers[_VERSION] in _OLDER:
        return None if types.PROTOCOL_VERSION_META_KEY in (params.meta or {}) else params
    is_sound = (
        not inbound.find_duplicated_routing_header(headers.items())
        and isinstance(
            inbound.classify_inbound_request(message, headers=headers), inbound.InboundModernRoute
        )
        and not inbound.validate_mcp_param_headers(schema, params.arguments or {}, headers)
    )
    return params if is_sound else None


def as_sent(
    result: types.CallToolResult, request: Request, server_info: dict[str, Any]
) -> dict[str, Any]:
    """With only what the request's revision has."""
    revision = request.headers[_VERSION]
    fields = result.model_dump(mode="json", by_alias=True, exclude_none=True)
    if len(result.content) > 1:
        fields = methods.serialize_server_result("tools/call", revision, fields)
    if revision == _NEWEST:
        return fields | {"_meta": {types.SERVER_INFO_META_KEY: server_info}}
    fields.pop("resultType", None)
    return fields
