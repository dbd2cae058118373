"""Checks of an agent's key, and of the stops in force."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from handrail.errors import ApiError, HandrailError
from handrail.models import Key, StopPage
from handrail.models.agents import KEY_PREFIX
from handrail_cli.client import Client
from handrail_cli.doctor.finding import Finding
from handrail_cli.terminal.words import covered_by, local_time

EXPIRES_SOON = timedelta(days=7)
STOPS_NAMED = 5
_OF_SERVICES = {"HANDRAIL_DATABASE_URL", "HANDRAIL_JWT_SECRET", "HANDRAIL_JWKS_URL"}
_MAKE_ONE = "Make another with `handrail keys create`, and set HANDRAIL_KEY to it."


def is_all_an_agent_has(values: Mapping[str, str]) -> bool:
    """Where an agent runs, the services' own settings are rightly missing."""
    return "HANDRAIL_KEY" in values and _OF_SERVICES.isdisjoint(values)


async def check_key(url: str, secret: str) -> list[Finding]:
    if not secret.startswith(KEY_PREFIX):
        detail = f"HANDRAIL_KEY does not start with {KEY_PREFIX}, as an agent's key does"
        return [Finding("agent key", "problem", detail, _MAKE_ONE)]
    try:
        async with Client(url, secret, retry_for=0) as client:
            key = Key.model_validate(await client.ask("GET", "/api/keys/self"))
    except HandrailError as error:
        is_refused = isinstance(error, ApiError) and error.status == 401
        detail = f"HANDRAIL_KEY {'is refused' if is_refused else 'could not be checked'}: {error}"
        return [Finding("agent key", "problem", detail, _MAKE_ONE if is_refused else None)]
    detail = f"HANDRAIL_KEY is key {key.id} of the agent {key.agent}"
    if key.expires_at:
        detail += f", and expires at {local_time(key.expires_at)}"
        if key.expires_at - datetime.now(UTC) < EXPIRES_SOON:
            return [Finding("agent key", "warning", detail, _MAKE_ONE)]
    return [Finding("agent key", "ok", detail)]


async def check_stops(url: str, secret: str) -> list[Finding]:
    try:
        async with Client(url, secret, retry_for=0) as client:
            stops = await client.listed(StopPage, "/api/stops", STOPS_NAMED)
    except HandrailError:
        return []  # The checks of the review service and of the key report it.
    found = []
    for stop in stops[:STOPS_NAMED]:
        detail = f"{covered_by(stop)} is stopped: {stop.reason}"
        found.append(Finding("stops", "warning", detail, f"Lift it: handrail stops lift {stop.id}"))
    if len(stops) > STOPS_NAMED:
        advice = "`handrail stops list` shows all."
        found.append(Finding("stops", "warning", "more stops are in force", advice))
    return found or [Finding("stops", "ok", "none is in force")]
