"""Choosing the checks that apply, and running them."""

import asyncio
from collections.abc import Awaitable, Iterator, Mapping, Sequence
from urllib.parse import urlsplit

from handrail import environment
from handrail.broker import EVENTS_STREAM, address_of
from handrail_cli.doctor import (
    agents,
    identity,
    messages,
    policies,
    postgres,
    rabbitmq,
    services,
    settings,
)
from handrail_cli.doctor.finding import Finding
from handrail_cli.services import PACKAGES_WITH_SCHEMA, SERVICES
from handrail_service.continuity import witness


async def examine(names: Sequence[str], token: str | None = None) -> list[Finding]:
    """Check what the services of these names need."""
    values = environment.read()
    if not values:
        advice = "Run `handrail dev` in this folder first, or give the services' settings."
        return [Finding("settings", "problem", "no HANDRAIL_* variable is set", advice)]
    if agents.is_all_an_agent_has(values):
        names = []
    found = [*map(settings.check_start_up, names), *settings.check_names(values)]
    if "review" in names:
        found += settings.check_audit_key(values)
    malformed = [
        name for name in values if name.endswith("_URL") and not _is_url(name, values[name])
    ]
    for name in malformed:
        advice = "Percent-encode characters such as / ? # and @ in its password."
        found.append(Finding("settings", "problem", f"{name} is not a valid URL", advice))
        del values[name]
    if "HANDRAIL_KEY" in values and "HANDRAIL_REVIEW_URL" not in values:
        detail = "HANDRAIL_KEY cannot be checked or used without the review service's address"
        found.append(Finding("agent key", "problem", detail, "Set HANDRAIL_REVIEW_URL."))
    for findings in await asyncio.gather(*_over_the_network(names, values)):
        found += findings
    return found + await identity.check(values, token)


def _is_url(name: str, value: str) -> bool:
    """Where a password breaks an address, an error about its host would quote the password."""
    try:
        for url in (
            [value] if name.startswith("HANDRAIL_DATABASE_") else environment.split_list(value)
        ):
            if not urlsplit(url).scheme:
                return False
            for host in address_of(url).split(","):
                _ = urlsplit(f"//{host}").port
    except ValueError:
        return False
    return True


def _over_the_network(
    names: Sequence[str], values: Mapping[str, str]
) -> Iterator[Awaitable[list[Finding]]]:
    def listed(setting: str) -> list[str]:
        return environment.split_list(values[setting]) if setting in values else []

    packages = [p for name in names if (p := SERVICES[name].package) in PACKAGES_WITH_SCHEMA]
    if url := values.get("HANDRAIL_JWKS_URL"):
        yield settings.check_jwks(url)
    yield policies.check(names, values)
    if "review" in names:
        yield messages.check()
    if packages and (url := values.get("HANDRAIL_DATABASE_URL")):
        yield postgres.check_postgres(url, packages)
        yield postgres.check_notifications(url, values.get("HANDRAIL_DATABASE_DIRECT_URL"))
    # The tool runner's login need not be able to read events.
    stream = witness.STREAM if list(names) == ["tools"] else EVENTS_STREAM
    for url in listed("HANDRAIL_AMQP_URL"):
        yield rabbitmq.check_rabbitmq(url, stream)
    if "gateway" in names:
        yield from map(rabbitmq.check_stream_port, listed("HANDRAIL_STREAM_URL"))
    key = next(iter(listed("HANDRAIL_SERVICE_KEY")), None)
    if url := values.get("HANDRAIL_REVIEW_URL"):
        if agents_key := values.get("HANDRAIL_KEY"):
            yield agents.check_key(url, agents_key)
        if any_key := key or agents_key:
            yield agents.check_stops(url, any_key)
    for name, kind in SERVICES.items():
        if url := values.get(kind.url_setting):
            yield services.check_service(name, url, key)
