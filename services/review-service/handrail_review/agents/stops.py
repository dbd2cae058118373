"""Stops: who may make, see and lift them."""

import uuid
from datetime import datetime

from handrail.errors import ApiError
from handrail.models import AuditEvent, Stop, StopRequest
from handrail.models.agents import STOP_FIELDS
from handrail_review.audit.records import NewRecord, record, user
from handrail_review.person import person
from handrail_service.identity.agents import matches
from handrail_service.identity.callers import Caller, Kind

# Every tool runner holds all the stops in memory. Users' own cannot use up the admins' share.
MAX_STOPS_OF_A_USER = 100
MAX_STOPS_OF_ALL_USERS = 10_000
MAX_STOPS = 11_000


def new_stop(request: StopRequest, caller: Caller, now: datetime) -> Stop:
    maker = person(caller).user_id
    if caller.kind is not Kind.ADMIN and request.user_id != maker:
        raise ApiError(403, "forbidden", "Only an admin may make a stop without their own user_id")
    covered = request.model_dump(exclude={"all"})
    return Stop(id=uuid.uuid4().hex, created_by=maker, created_at=now, **covered)


def check_room(caller: Caller, theirs: int, everyones: int) -> None:
    is_admin = caller.kind is Kind.ADMIN
    if not is_admin and theirs >= MAX_STOPS_OF_A_USER:
        raise _too_many(f"You have {MAX_STOPS_OF_A_USER} stops")
    if everyones >= (most := MAX_STOPS if is_admin else MAX_STOPS_OF_ALL_USERS):
        raise _too_many(f"There are {most} stops")


def may_see(stop: Stop, caller: Caller) -> bool:
    """A user or a key sees the stops that could cover their own work."""
    if key := caller.key:
        is_their_user = stop.user_id is None or matches(stop.user_id, key.users)
        return stop.agent in (None, key.agent) and is_their_user
    return caller.kind is not Kind.MEMBER or stop.user_id in (None, caller.user_id)


def show_stop(stop: Stop, caller: Caller) -> Stop:
    if caller.kind in Kind.OVERSEER | Kind.SERVICE or caller.user_id == stop.created_by:
        return stop
    return stop.model_copy(update={"created_by": None})


def check_may_lift(stop: Stop, caller: Caller) -> None:
    is_their_own = caller.user_id == stop.created_by == stop.user_id
    if caller.kind is not Kind.ADMIN and not is_their_own:
        raise ApiError(403, "forbidden", "Only an admin may lift a stop that you did not make")


def creation(stop: Stop) -> NewRecord:
    assert stop.created_by
    details = {"stop_id": stop.id} | stop.model_dump(include={"reason", *STOP_FIELDS})
    actor = user(stop.created_by)
    return record(
        AuditEvent.STOP_CREATED, actor=actor, at=stop.created_at, agent=stop.agent, details=details
    )


def lifting(stop: Stop, lifter: str) -> NewRecord:
    assert stop.lifted_at
    return record(
        AuditEvent.STOP_LIFTED,
        actor=user(lifter),
        at=stop.lifted_at,
        agent=stop.agent,
        details={"stop_id": stop.id},
    )


def _too_many(what: str) -> ApiError:
    return ApiError(409, "too_many_stops", f"{what} in force already; lift one first")
