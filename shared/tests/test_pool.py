"""The SDK's HTTP connections, against servers that answer badly, slowly or not at all."""

import asyncio
import re
import socket
import ssl
from base64 import b64encode
from contextlib import asynccontextmanager, closing, suppress
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from yarl import URL

from handrail import pool, proxies
from handrail.errors import ApiError, ConfigurationError, HandrailError, InvalidData, Unavailable
from handrail.review import ReviewClient
from tests.harness import eventually

pytestmark = pytest.mark.integration

OK = b"HTTP/1.1 200 OK\r\n"
SEVEN = OK + b"Content-Length: 1\r\n\r\n7"
CLOSE = object()
HOUR = timedelta(hours=1)


class Server:
    """Each request gets the next answer: bytes to write, seconds to wait, or `CLOSE`."""

    def __init__(self, answers):
        self.answers, self.requests = list(answers), []
        self.opened = self.closed = 0

    async def serve(self, reader, writer):
        self.opened += 1
        with closing(writer), suppress(asyncio.IncompleteReadError, OSError):
            while await self._answer(reader, writer):
                pass
        self.closed += 1

    async def _answer(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        length = re.search(rb"Content-Length: (\d+)", head)
        body = await reader.readexactly(int(length[1]) if length else 0)
        self.requests.append(head + body)
        for part in self.answers.pop(0):
            if part is CLOSE:
                return False
            writer.write(part) if isinstance(part, bytes) else await asyncio.sleep(part)
        return True


@asynccontextmanager
async def talking(*answers, path="", tls=None, host="127.0.0.1"):
    server = Server(answers)
    with closing(await asyncio.start_server(server.serve, "127.0.0.1", ssl=tls)) as listener:
        url = f"http{'s' if tls else ''}://{host}:{listener.sockets[0].getsockname()[1]}{path}"
        async with ReviewClient(url, "key", retry_for=0) as client:
            yield server, client


async def test_a_request_is_written_under_the_addresss_path_with_its_values_escaped():
    async with talking([SEVEN], path="/behind/a/proxy/") as (server, client):
        query = {"a": "x y&\r\né", "b": True, "c": None, "d": [1, 2]}
        assert await client._request("POST", "/it em\r\n/%2E", {"n": 2**70}, query) == 7
        with pytest.raises(InvalidData, match="line break"):
            await client._exchange("GET", "/", headers={"Authorization": "a\r\nb: c"})
    [(line, *headers, _, body)] = [each.decode().split("\r\n") for each in server.requests]
    target = "/behind/a/proxy/it%20em%0D%0A/%2E?a=x+y%26%0D%0A%C3%A9&b=true&d=1&d=2"
    assert (line, body) == (f"POST {target} HTTP/1.1", f'{{"n":{2**70}}}')
    assert "Authorization: Bearer key" in headers


async def test_a_huge_request_and_answer_pass_whole_and_no_cookie_is_kept():
    text = "é" * 2_000_000
    body = f'"{text}"'.encode()
    huge = OK + b"Set-Cookie: a=b\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
    async with talking([huge], [SEVEN], host="localhost") as (server, client):
        assert await client._request("POST", "/", text) == text
        await client._request("GET", "/")
    assert server.requests[0].endswith(body) and b"Cookie" not in server.requests[1]
    assert server.opened == 1


async def test_an_upload_that_nobody_reads_times_out(monkeypatch):
    monkeypatch.setattr(pool, "CONNECT_SECONDS", 0.2)
    monkeypatch.setattr(pool, "_SLOWEST_UPLOAD_BYTES_A_SECOND", 10**9)
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        client = ReviewClient(f"http://127.0.0.1:{deaf.getsockname()[1]}", "key")
        with pytest.raises(Unavailable, match="timed out"):
            await client._exchange("POST", "/", bytes(20_000_000), timeout=0.1)


async def test_a_proxy_gets_its_password_and_no_key_and_no_error_shows_it(monkeypatch):
    async with talking([b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n"]) as (proxy, direct):
        monkeypatch.setenv("https_proxy", f"ann:secret@{direct._address.netloc}")
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(Unavailable, match=r"the proxy answered 407$"):
            await ReviewClient("https://review.invalid", "key", retry_for=0).pending()
    [request] = proxy.requests
    assert request.startswith(b"CONNECT review.invalid:443") and b"Bearer" not in request
    assert b64encode(b"ann:secret") in request


def test_no_proxy_is_read_as_people_write_it(monkeypatch):
    def proxy(url, exempt):
        monkeypatch.setenv("no_proxy", f"other, {exempt},")
        return proxies.proxy_for(URL(url))

    monkeypatch.setenv("http_proxy", "proxy.invalid:3128")
    named = "http://a.corp.invalid:8006"
    for exempt in ("*", "CORP.invalid", ".corp.invalid", "*.invalid", "a.corp.invalid:8006", named):
        assert proxy(named, exempt) is None, exempt
    for exempt in ("", "orp.invalid", "a.corp.invalid:1", "https://a.corp.invalid", "192.0.2.0/24"):
        assert str(proxy(named, exempt)) == "http://proxy.invalid:3128", exempt
    assert not proxy("http://192.0.2.1", "192.0.2.0/24") and proxy("http://192.0.2.1", "192.0.2.2")
    assert not proxy("http://[2001:db8::1]", "2001:db8::1")
    monkeypatch.setenv("http_proxy", "socks5://proxy.invalid")
    with pytest.raises(ConfigurationError, match="HTTP_PROXY must be an http"):
        proxy(named, "")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ([CLOSE], "disconnected"),
        ([OK + b"Content-Length: 2\r\n\r\n7", CLOSE], "not completed"),
        ([OK + b"Transfer-Encoding: chunked\r\n\r\n1\r\n7\r\n", CLOSE], "not completed"),
        ([b"AMQP\0\0\x09\x01"], "not HTTP"),
        ([], "timed out"),
        ([b"HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n"], "answered 503"),
    ],
    ids=range(6),
)
async def test_half_an_answer_is_none_is_not_asked_for_again_and_spoils_no_later_one(answer, cause):
    async with talking([SEVEN], answer, [SEVEN]) as (_, client):
        await client._request("POST", "/")
        with pytest.raises(Unavailable, match=cause):
            await client._request("POST", "/", timeout=30 if answer else 0.2)
        assert await client._request("POST", "/") == 7


async def test_an_answer_that_trickles_is_not_silence_and_a_redirect_is_not_followed():
    trickle = [OK + b"Content-Length: 13\r\n\r\n", *[0.1, b" "] * 12, b"7"]
    moved = [b"HTTP/1.1 307 Moved\r\nLocation: /other\r\nContent-Length: 0\r\n\r\n"]
    async with talking(trickle, moved) as (_, client):
        assert await client._request("GET", "/", timeout=1) == 7
        with pytest.raises(ApiError, match="answered 307"):
            await client._request("GET", "/")


async def test_the_server_sees_a_caller_leave_and_may_close_an_idle_connection():
    async with talking([SEVEN, CLOSE], [], []) as (server, client):
        await client._request("POST", "/")
        await eventually(lambda: server.closed == 1)
        cancelled, left = (asyncio.create_task(client._request("POST", "/")) for _ in range(2))
        await eventually(lambda: len(server.requests) == 3)
        cancelled.cancel()
        await eventually(lambda: server.closed == 2)
    for late in (left, client._request("GET", "/")):
        with pytest.raises(HandrailError, match="has been closed"):
            await late
    await eventually(lambda: server.closed == 3)


async def test_a_certificate_must_be_trusted_and_name_the_host(monkeypatch, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    write_certificate(key, certificate)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)

    async def ask(host):
        async with talking([SEVEN], [SEVEN], tls=tls, host=host) as (server, client):
            return [await client._request("GET", "/") for _ in range(2)], server.opened

    with pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
        await ask("localhost")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert await ask("localhost") == ([7, 7], 1)
    with pytest.raises(Unavailable, match="mismatch"):
        await ask("127.0.0.1")


def write_certificate(key_file, certificate_file):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - HOUR, now + HOUR)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    key_file.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    certificate_file.write_bytes(certificate.public_bytes(Encoding.PEM))


@pytest.mark.parametrize("url", ["http://", "http://127.0.0.1:99999", "http://127.0.0.1:x"])
def test_an_address_that_cannot_be_one_is_refused_by_its_setting(url):
    with pytest.raises(ConfigurationError, match="HANDRAIL_REVIEW_URL"):
        ReviewClient(url, "key")
