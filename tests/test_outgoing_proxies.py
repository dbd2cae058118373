"""With proxy variables set, our clients reach loopback directly, and other hosts by proxy."""

import asyncio
import os
from contextlib import closing, suppress
from unittest import mock
from urllib.request import proxy_bypass_environment

import pytest
from mcp import Client
from opentelemetry import trace

from handrail import loopback, proxies
from handrail.errors import ApiError
from handrail.review import ReviewClient
from handrail.subscriber import Subscriber
from handrail.tools import ToolsClient
from handrail_cli.doctor.services import check_service
from handrail_review.deliveries.jobs.transports import Messenger, WebhookClient
from handrail_review.inbox.routes.provider import Provider
from handrail_review.settings import InboxSettings
from handrail_service.identity.jwks import KeySet
from handrail_service.process.traces import export_traces
from handrail_tools.mcp_servers.config import Server
from handrail_tools.mcp_servers.transports import transport_to
from tests.harness import eventually

pytestmark = pytest.mark.integration


class Listener:
    """Notes the first line of each request, and refuses it."""

    async def __aenter__(self):
        self.asked = []
        self._server = await asyncio.start_server(self._answer, "127.0.0.1")
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()

    async def _answer(self, reader, writer):
        with closing(writer):
            self.asked.append((await reader.readline()).decode())
            writer.write(b"HTTP/1.1 400 No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")


@pytest.fixture(autouse=True)
def _own_environment():
    kept = {name: value for name, value in os.environ.items() if "_proxy" not in name.lower()}
    with mock.patch.dict(os.environ, kept, clear=True):
        yield


async def reviews(address):
    async with ReviewClient(f"http://{address}", "key", retry_for=0) as client:
        await client.pending()


async def tools(address):
    async with ToolsClient(f"http://{address}", "key", retry_for=0) as client:
        await client.list_tools()


async def subscriber(address):
    async with Subscriber("token", f"ws://{address}/ws"):
        pass


async def doctor(address):
    await check_service("review", f"http://{address}", "key")


async def jwks(address):
    await KeySet(f"http://{address}/keys", 300).check()


async def sign_in(address):
    settings = InboxSettings.model_construct(jwt_issuer=f"http://{address}", oidc_client_id="inbox")
    await Provider(settings).begin("/")


async def webhook(address):
    client = WebhookClient(f"http://{address}/hook", "s" * 32)
    try:
        await client.send("1", b"{}")
    finally:
        await client.close()


async def notification(address):
    messenger = Messenger(f"json://{address}/notify")
    try:
        await messenger.send("1", b'{"title": "Review", "text": "Refund"}')
    finally:
        await messenger.close()


async def mcp_server(address, sse=False):
    server = Server.model_construct(url=f"http://{address}/mcp", sse=sse)
    async with Client(transport_to("files", server, 1024)):
        pass


async def mcp_over_sse(address):
    await mcp_server(address, sse=True)


async def traces(address):
    providers = []
    os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://{address}"
    with pytest.MonkeyPatch.context() as patch:
        # The real one is for the life of the process.
        patch.setattr(trace, "set_tracer_provider", providers.append)
        export_traces("review")
    providers[0].get_tracer("test").start_span("work").end()
    await asyncio.to_thread(providers[0].shutdown)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "elsewhere.invalid"])
@pytest.mark.parametrize(
    "client",
    [
        *[reviews, tools, subscriber, doctor, jwks, sign_in, webhook, notification],
        *[mcp_server, mcp_over_sse, traces],
    ],
)
async def test_only_other_hosts_are_reached_through_the_proxy(client, host):
    async with Listener() as proxy, Listener() as server:
        for name in ("HTTP_PROXY", "https_proxy", "ALL_PROXY"):
            os.environ[name] = f"http://127.0.0.1:{proxy.port}"
        asking = asyncio.create_task(client(f"{host}:{server.port}"))
        await eventually(lambda: proxy.asked or server.asked or asking.done())
        asking.cancel()
        (ending,) = await asyncio.gather(asking, return_exceptions=True)
    if host == "elsewhere.invalid":
        assert proxy.asked and host in proxy.asked[0], ending
    else:
        assert server.asked and not proxy.asked, ending


async def test_a_proxy_that_cannot_be_used_does_not_matter_to_loopback():
    os.environ["ALL_PROXY"] = "socks4://127.0.0.1:1080"
    async with Listener() as server:
        with suppress(ApiError):
            await reviews(f"127.0.0.1:{server.port}")
    assert server.asked


@pytest.mark.parametrize(
    "host",
    [
        *["localhost", "LOCALHOST.", "inbox.localhost", "user:password@localhost"],
        *["127.0.0.1", "127.8.9.10", "127.1", "0.0.0.0", "[::1]", "[::]", "[::ffff:127.0.0.1]"],
    ],
)
def test_each_spelling_of_loopback_is_known(host):
    assert loopback.is_loopback(f"https://{host}:8006/path")


@pytest.mark.parametrize(
    "host",
    [
        *["localhost.invalid", "notlocalhost", "127.0.0.1.invalid", "localhost@elsewhere.invalid"],
        *["192.0.2.1", "[2001:db8::1]", "", "[", "a..b"],
    ],
)
def test_what_only_looks_like_loopback_is_not(host):
    assert not loopback.is_loopback(f"https://{host}:8006/path")


@pytest.mark.parametrize("exempt", ["inside.invalid", "*"])
def test_the_hosts_that_an_operator_exempts_stay_exempt(exempt):
    os.environ.update(HTTP_PROXY="http://127.0.0.1:3128", NO_PROXY=exempt)
    proxies.exempt_loopback()
    assert proxy_bypass_environment("inside.invalid")
    assert proxy_bypass_environment("localhost")


def test_with_no_proxy_set_the_environment_is_left_alone():
    # On macOS and Windows, any such variable would hide the system's own settings.
    proxies.exempt_loopback()
    assert "no_proxy" not in os.environ
