"""Checks of PostgreSQL, RabbitMQ and the running services."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

import asyncpg
import httpx2

from handrail import broker, proxies
from handrail.errors import Unavailable, describe
from handrail.rest import Answer, refusal_in
from handrail_cli.doctor.finding import Finding
from handrail_cli.services import SERVICES
from handrail_service.storage.connecting import READ_ONLY
from handrail_service.storage.database import Database
from handrail_service.storage.migrations import check_migrated

TIMEOUT = 5.0
_MCP_SERVER_DOWN = re.compile(r'^handrail_mcp_server_up\{server="(.+)"\} 0', re.MULTILINE)
_STOPS_AGE = re.compile(r"^handrail_tool_stops_age_seconds (\S+)", re.MULTILINE)
# A runner asks twice a second.
_SECONDS_OUT_OF_TOUCH = 5
# Behind one address, `/readyz` is the review service's, so each is also asked for its own route.
_OWN_ROUTES = {
    "gateway": "/handrail.js",
    "review": "/api/review/items?limit=1",
    "tools": "/api/tools",
}
_ABOUT = (
    "SELECT current_setting('server_version') AS version, current_setting('fsync') AS fsync,"
    " current_setting('synchronous_commit') AS synchronous,"
    " current_setting('transaction_read_only')::boolean AS read_only"
)


async def check_postgres(url: str, packages: Sequence[str]) -> list[Finding]:
    database = Database(url, pool_size=1)
    try:
        (about,) = await database.fetch(_ABOUT)
        version, fsync, synchronous, is_read_only = about.values()
        found = [Finding("postgresql", "ok", f"version {version} at {broker.address_of(url)}")]
        if is_read_only:
            advice = "Point HANDRAIL_DATABASE_URL at the primary."
            return [*found, Finding("postgresql", "problem", READ_ONLY, advice)]
        if "off" in (fsync, synchronous):
            detail = "a crash can lose decisions that were acknowledged"
            found.append(
                Finding("postgresql", "warning", detail, "Turn fsync and synchronous_commit on.")
            )
        return found + [await _check_schema(database, package) for package in packages]
    except (Unavailable, asyncpg.PostgresError) as error:
        advice = "Start PostgreSQL, or correct HANDRAIL_DATABASE_URL."
        return [Finding("postgresql", "problem", str(error), advice)]
    finally:
        database.close()


async def _check_schema(database: Database, package: str) -> Finding:
    try:
        await check_migrated(database, package)
    except Unavailable as error:
        advice = "Run `handrail migrate`, and the services, from the newest release that you use."
        return Finding("migrations", "problem", f"{package}: {error}", advice)
    except asyncpg.PostgresError as error:
        advice = "If each service has its own role, check one at a time: `handrail doctor review`."
        return Finding("migrations", "problem", f"{package}: {error}", advice)
    return Finding("migrations", "ok", f"{package} is up to date")


async def check_rabbitmq(url: str) -> list[Finding]:
    try:
        await broker.close(await broker.connect([url]))
    except (Unavailable, ValueError) as error:
        advice = "Start it, or correct the address, user and virtual host in HANDRAIL_AMQP_URL."
        return [Finding("rabbitmq", "problem", str(error), advice)]
    return [Finding("rabbitmq", "ok", f"signed in at {broker.address_of(url)}")]


async def check_stream_port(url: str) -> list[Finding]:
    where = broker.address_of(url)
    try:
        parts = urlsplit(url)
        port = broker.stream_port(parts)
        async with asyncio.timeout(TIMEOUT):
            _, writer = await asyncio.open_connection(parts.hostname, port)
        writer.close()
    except (OSError, ValueError) as error:
        advice = "Run `rabbitmq-plugins enable rabbitmq_stream`, or unset HANDRAIL_STREAM_URL."
        return [Finding("stream", "problem", f"{where}: {describe(error)}", advice)]
    return [Finding("stream", "ok", f"{where} is listening")]


async def check_service(name: str, url: str, service_key: str | None) -> list[Finding]:
    base, where = url.rstrip("/"), broker.address_of(url)
    if name == "gateway":
        base = base.removesuffix("/ws").replace("ws", "http", 1)
    signed = {"Authorization": f"Bearer {service_key}"} if service_key and name != "gateway" else {}
    start_it = f"Run `handrail serve {name}`, or correct {SERVICES[name].url_setting}."
    try:
        async with proxies.http_client(base, base_url=base, timeout=TIMEOUT) as client:
            if not (ready := await client.get("/readyz")).is_success:
                advice = "Mend what it names, or read its log."
                why = refusal_in(Answer(ready.status_code, ready.headers, ready.content), where)
                return [Finding(name, "problem", f"not ready: {why}", advice)]
            own = await client.get(_OWN_ROUTES[name], headers=signed)
            metrics = (await client.get("/metrics")).text if name == "tools" else ""
    except (httpx2.TransportError, httpx2.InvalidURL) as error:
        return [Finding(name, "problem", f"{where}: {describe(error)}", start_it)]
    if own.status_code == 401 and signed:
        advice = "Give every service and agent the same HANDRAIL_SERVICE_KEY."
        return [Finding(name, "problem", "it refuses our service key", advice)]
    if own.status_code not in (200, 401):
        detail = f"{where} answers {own.status_code} for {own.url.path}"
        return [Finding(name, "problem", detail, start_it)]
    return [Finding(name, "ok", f"ready at {where}"), *_runners_troubles(metrics)]


def _runners_troubles(metrics: str) -> Iterator[Finding]:
    for server in _MCP_SERVER_DOWN.findall(metrics):
        advice = "The tool runner's log gives the cause, under `mcp_server_down`."
        yield Finding("tools", "warning", f"the MCP server {server} does not answer", advice)
    if (age := _STOPS_AGE.search(metrics)) and float(age[1]) > _SECONDS_OUT_OF_TOUCH:
        detail = (
            f"it has not heard from the review service for {float(age[1]):.0f} s, so it knows of "
            "no newer stop and takes no agent's key"
        )
        advice = "Check the tool runner's own HANDRAIL_REVIEW_URL and HANDRAIL_SERVICE_KEY."
        yield Finding("tools", "warning", detail, advice)
