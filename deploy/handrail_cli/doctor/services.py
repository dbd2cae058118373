"""Checks of the running services."""

import re
from collections.abc import Iterator

import httpx2

from handrail import broker, proxies
from handrail.errors import describe
from handrail.rest import Answer, refusal_in
from handrail_cli.doctor.finding import Finding
from handrail_cli.services import SERVICES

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
