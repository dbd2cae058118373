"""Agents' keys: who may make which, and what a stored one is still good for."""

import glob
import hashlib
import secrets
import uuid
from collections.abc import Sequence
from datetime import datetime, timedelta

from handrail.errors import ApiError
from handrail.models import AuditEvent, Key, KeyRequest, NewKey
from handrail.models.agents import KEY_PREFIX
from handrail_review.audit.records import NewRecord, record, user
from handrail_review.person import person
from handrail_service.identity.agents import TOOL_RUNNER_QUEUE, matches
from handrail_service.identity.callers import Caller, Kind, Refusal, Unauthenticated

MAX_PERSONAL_KEYS = 20
LONGEST_PERSONAL = timedelta(days=90)

_SETTING = "HANDRAIL_PERSONAL_KEY_NODES"


def hash_of(secret: str) -> bytes:
    """A key has 256 random bits, so a fast hash is as safe as a slow one."""
    return hashlib.sha256(secret.encode()).digest()


def new_key(
    request: KeyRequest, caller: Caller, personal_nodes: Sequence[str], now: datetime
) -> NewKey:
    maker = person(caller).user_id
    lifetime = timedelta(seconds=request.expires_in) if request.expires_in else None
    agent, nodes, users, prefix = request.agent, request.nodes, request.users, ""
    if request.personal:
        _check_personal(request, maker, personal_nodes, lifetime)
        agent, nodes, users = f"{maker}/{agent}", nodes or [*personal_nodes], [glob.escape(maker)]
        prefix = hashlib.sha256(agent.encode()).hexdigest()[:16] + "-"
        lifetime = lifetime or LONGEST_PERSONAL
    elif caller.kind is not Kind.ADMIN:
        raise _forbidden("Only an admin may make a key that is not `personal`")
    elif TOOL_RUNNER_QUEUE in request.queues:
        raise _forbidden(f"The queue {TOOL_RUNNER_QUEUE} is the tool runner's alone")
    return NewKey(
        id=uuid.uuid4().hex,
        key=KEY_PREFIX + secrets.token_urlsafe(32),
        agent=agent,
        personal=request.personal,
        nodes=nodes or ["*"],
        users=users or ["*"],
        groups=request.groups,
        queues=request.queues,
        connections=request.connections,
        id_prefix=prefix,
        created_by=maker,
        created_at=now,
        expires_at=now + lifetime if lifetime else None,
    )


def in_force(key: Key, personal_nodes: Sequence[str], now: datetime) -> Key:
    """The key with what it may do today; or a 401 that says why it may do nothing."""
    if key.revoked_at:
        raise invalid_key("it has been revoked")
    if key.expires_at and key.expires_at <= now:
        raise invalid_key("it has expired")
    if not key.personal:
        return key
    if not personal_nodes:
        raise invalid_key(f"personal keys are off ({_SETTING})")
    # The setting may have narrowed since the key was made.
    nodes = [each for each in key.nodes if _is_within(each, personal_nodes)]
    nodes += [each for each in personal_nodes if each not in nodes and _is_within(each, key.nodes)]
    return key.model_copy(update={"nodes": nodes})


def invalid_key(cause: str) -> Unauthenticated:
    return Unauthenticated(Refusal.INVALID_TOKEN, f"Invalid key: {cause}")


def is_theirs(key: Key, caller: Caller) -> bool:
    return caller.kind is Kind.ADMIN or (key.personal and key.created_by == caller.user_id)


def check_room(personal_keys: int) -> None:
    if personal_keys >= MAX_PERSONAL_KEYS:
        detail = f"You have {MAX_PERSONAL_KEYS} personal keys already; revoke one first"
        raise ApiError(409, "too_many_keys", detail)


def creation(key: Key) -> NewRecord:
    scope = {"personal", "nodes", "users", "groups", "queues", "connections", "expires_at"}
    details = {"key_id": key.id} | key.model_dump(include=scope)
    actor = user(key.created_by)
    return record(
        AuditEvent.KEY_CREATED, actor=actor, at=key.created_at, agent=key.agent, details=details
    )


def revocation(key: Key, revoker: str) -> NewRecord:
    assert key.revoked_at
    return record(
        AuditEvent.KEY_REVOKED,
        actor=user(revoker),
        at=key.revoked_at,
        agent=key.agent,
        details={"key_id": key.id},
    )


def _check_personal(
    request: KeyRequest, maker: str, allowed: Sequence[str], lifetime: timedelta | None
) -> None:
    if not allowed:
        raise _forbidden(f"Personal keys are off, as {_SETTING} is not set")
    if request.groups or request.queues or request.users not in (None, [maker]):
        raise _forbidden("A personal key acts for you alone, with no groups and no queues")
    if lifetime and lifetime > LONGEST_PERSONAL:
        problem = f"A personal key lasts at most {LONGEST_PERSONAL.days} days"
        where = ["body", "expires_in"]
        raise ApiError(422, "invalid_request", [{"type": "too_long", "loc": where, "msg": problem}])
    for node in request.nodes or ():
        if not _is_within(node, allowed):
            raise _forbidden(f"{node} is not within {', '.join(allowed)} ({_SETTING})")


def _is_within(node_glob: str, allowed: Sequence[str]) -> bool:
    """Whether all that one glob matches is surely matched by one of the others."""
    if not _has_wildcard(node_glob):
        return matches(node_glob, allowed)
    stems = [each[:-1] for each in allowed if each.endswith("*") and not _has_wildcard(each[:-1])]
    return node_glob in allowed or node_glob.startswith(tuple(stems))


def _has_wildcard(text: str) -> bool:
    return glob.escape(text) != text


def _forbidden(detail: str) -> ApiError:
    return ApiError(403, "forbidden", detail)
