"""Whom a call is for, and how often they may call."""

import math
from collections import OrderedDict
from dataclasses import dataclass

from handrail.errors import ApiError
from handrail.models import Key, ToolCall
from handrail.models.base import is_anonymous_id
from handrail.tools import BaseTool
from handrail_service.identity.agents import (
    TOOL_RUNNER_QUEUE,
    agent_for,
    check_scope,
    matches,
    own_user,
    reaches,
)
from handrail_service.identity.callers import Caller, Kind
from handrail_service.process.rate import TokenBucket
from handrail_tools.operations.operation import Operation
from handrail_tools.toolbox.registry import NEVER_REVIEWED, Offer

MAX_REMEMBERED_CALLERS = 100_000


@dataclass(frozen=True, slots=True)
class Principal:
    user_id: str | None
    groups: frozenset[str]
    signed_in: bool
    rate_key: tuple[str, str]
    agent: str | None = None
    key: Key | None = None
    is_anonymous: bool = False
    """Whether nobody answers for the call. A program answers for its anonymous users."""

    def may_know_of(self, offer: Offer | None) -> bool:
        """A stranger is not even told which other tools exist, or that they are stopped."""
        return not self.is_anonymous or (offer is not None and offer.is_public)


def may_read(operation: Operation, caller: Caller) -> bool:
    if caller.key:
        if operation.is_too_wide_for(caller.key):
            return False
        whose = operation.agent, operation.user_id
        return reaches(caller.key, *whose, operation.tool_name, operation.connection)
    is_owner = caller.is_user and caller.user_id == operation.user_id
    return is_owner or caller.kind in Kind.OVERSEER | Kind.SERVICE


def listed_for(caller: Caller, offers: list[Offer]) -> list[Offer]:
    if caller.kind is Kind.ANONYMOUS:
        return [offer for offer in offers if offer.is_public]
    return offered_to(caller.key, offers)


def offered_to(key: Key | None, offers: list[Offer]) -> list[Offer]:
    """A key is shown only the tools that it may call."""
    if key is None:
        return offers
    return [
        offer
        for offer in offers
        if (offer.tool.name == NEVER_REVIEWED or matches(offer.tool.name, key.nodes))
        and set(offer.tool.required_groups) <= set(key.groups)
        and may_connect(key, offer.tool)
    ]


def may_connect(key: Key, tool: BaseTool) -> bool:
    return tool.connection is None or tool.connection in key.connections


def refuse_review_audience(caller: Caller) -> None:
    """A token that can approve must be of no use to an agent, or it would be handed to one."""
    if caller.has_review_audience:
        detail = (
            "This token can decide reviews, so it calls no tools. "
            "Use an agent's key, or a user's token that cannot decide"
        )
        raise ApiError(403, "review_token", detail)


def principal_of(caller: Caller, call: ToolCall, address: str) -> Principal:
    refuse_review_audience(caller)
    if caller.kind in Kind.PROGRAM:
        user_id, groups = call.user_id or own_user(caller.key), frozenset(call.groups or ())
        if caller.key:
            # Whatever its nodes, a key must be able to collect its results.
            node_id = None if call.name == NEVER_REVIEWED else call.name
            check_scope(caller.key, user_id, node_id, groups, call.resume_queue)
        if call.resume_queue == TOOL_RUNNER_QUEUE:
            raise ApiError(403, "forbidden", f"The queue {TOOL_RUNNER_QUEUE} is the runner's own")
        signed_in = user_id is not None and not is_anonymous_id(user_id)
        # An anonymous user gets a rate limit of their own only when a program names them, since
        # anyone can get more anonymous tokens.
        named = user_id
    elif call.agent or call.groups is not None or call.user_id not in (None, caller.user_id):
        raise ApiError(403, "forbidden", "Only a service may give `user_id`, `groups` or `agent`")
    elif call.resume_queue:
        raise ApiError(403, "forbidden", "Only a service may give `resume_queue`")
    else:
        user_id, groups, signed_in = caller.user_id, caller.groups, caller.is_user
        named = user_id if signed_in else None
    rate_key = ("user", named) if named else ("address", address)
    groups, agent = groups if signed_in else frozenset(), agent_for(caller.key, call.agent)
    is_anonymous = caller.kind is Kind.ANONYMOUS
    return Principal(user_id, groups, signed_in, rate_key, agent, caller.key, is_anonymous)


class RateLimit:
    """A token bucket for each caller."""

    def __init__(self, per_second: float, burst: int) -> None:
        self._per_second = per_second
        self._burst = burst
        self._buckets: OrderedDict[tuple[str, str], TokenBucket] = OrderedDict()

    def spend(self, key: tuple[str, str]) -> None:
        bucket = self._buckets.pop(key, None) or TokenBucket(self._per_second, self._burst)
        self._buckets[key] = bucket
        if len(self._buckets) > MAX_REMEMBERED_CALLERS:
            self._buckets.popitem(last=False)
        if not bucket.spend():
            wait = math.ceil(1 / self._per_second)
            detail = f"Over the limit of {self._per_second:g} tool calls a second"
            raise ApiError(429, "rate_limited", detail, {"Retry-After": str(wait)})
