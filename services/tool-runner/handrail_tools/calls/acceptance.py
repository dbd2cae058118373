"""What a call must pass before it is stored or run."""

from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from typing import Any

from handrail import jsontext
from handrail.errors import ApiError, Unavailable, outside_scope
from handrail.models import ToolCall
from handrail.tools import results
from handrail.tools.arguments import Arguments
from handrail.tools.given import as_object, fingerprint
from handrail.tools.results import Output
from handrail_service.process.fairness import off_the_loop
from handrail_tools.calls.access import Principal, may_connect, offered_to
from handrail_tools.connections.account import Account
from handrail_tools.providers.names import with_own_names
from handrail_tools.providers.nulls import without_placeholder_nulls
from handrail_tools.settings import ToolsSettings
from handrail_tools.toolbox.checks import check_arguments
from handrail_tools.toolbox.registry import Offer, Registry

MAX_QUOTED_NAME = 100


@dataclass(frozen=True, slots=True)
class Accepted:
    call: ToolCall
    who: Principal
    offer: Offer
    given: dict[str, Any]
    arguments: Arguments
    fingerprint: str | None
    """Only if its tool's calls are stored."""
    account: Account | None = None
    """The user's own, if the call is stored and its tool has a connection."""


async def accept(
    call: ToolCall, who: Principal, registry: Registry, settings: ToolsSettings
) -> Accepted | Output:
    """The accepted call, or what to tell the model instead."""
    offer = registry.get(call.name)
    if offer is None:
        return _unknown_tool(call.name[:MAX_QUOTED_NAME], who, registry)
    tool = offer.tool
    if who.key and not may_connect(who.key, tool):
        raise outside_scope("connections", str(tool.connection))
    if offer.needs_auth and not who.signed_in:
        return results.need_login(tool.name)
    if missing := sorted(set(tool.required_groups) - who.groups):
        return results.missing_group(tool.name, missing)
    try:
        given, digest = await off_the_loop(_size_of(call), partial(_read, call, offer, settings))
        arguments = await check_arguments(tool, given, for_review=offer.reviewed)
        return Accepted(call, who, offer, given, arguments, digest)
    except Unavailable as cause:
        return results.unavailable(tool.name, cause)
    except ApiError:
        raise
    except Exception as error:
        return results.raised(tool.name, error, settings.expose_tool_errors)


async def fingerprint_of(call: ToolCall, settings: ToolsSettings) -> str:
    return await off_the_loop(_size_of(call), lambda: fingerprint(call, settings.max_json_depth))


def _read(
    call: ToolCall, offer: Offer, settings: ToolsSettings
) -> tuple[dict[str, Any], str | None]:
    """Its arguments as they were meant, and its fingerprint if it needs one."""
    schema, depth = offer.tool.parameters, settings.max_json_depth
    given = with_own_names(as_object(call.arguments, schema, depth), schema)
    digest = fingerprint(call, depth) if offer.is_stored else None
    return without_placeholder_nulls(given, schema), digest


def _size_of(call: ToolCall) -> int:
    return len(jsontext.dumps(call.arguments))


def _unknown_tool(name: str, who: Principal, registry: Registry) -> Output:
    if absence := registry.absence_of(name):
        return results.error("unknown_tool", f"Unknown tool: {name}. {absence}", {"similar": []})
    offered = offered_to(who.key, registry.offers())
    similar = get_close_matches(name, [offer.tool.name for offer in offered])
    hint = f". Did you mean {' or '.join(similar)}?" if similar else ""
    return results.error("unknown_tool", f"Unknown tool: {name}{hint}", {"similar": similar})
