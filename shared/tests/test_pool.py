"""The SDK's HTTP connections, against servers that answer in every way that HTTP/1.1 allows."""

import asyncio
import re
import ssl
from contextlib import asynccontextmanager, closing, suppress
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from handrail import pool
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
        body = await reader.readexactly(int(re.search(rb"Content-Length: (\d+)", head)[1]))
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


@pytest.mark.parametrize(
    ("answer", "connections"),
    [
        ([SEVEN], 1),
        ([SEVEN[:9], 0, SEVEN[9:22], 0, SEVEN[22:]], 1),
        ([OK + b"Transfer-Encoding: chunked\r\n\r\n1\r\n \r\n", 0, b"1\r\n7\r\n0\r\n\r\n"], 1),
        ([b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n", 0, SEVEN], 1),
        ([OK + b"Connection: close\r\nContent-Length: 1\r\n\r\n7"], 2),
        ([b"HTTP/1.0 200 OK\r\n\r\n7", CLOSE], 2),
        ([SEVEN + b"HTTP/1.1 408 Idle\r\nContent-Length: 0\r\n\r\n"], 2),
        ([SEVEN + b"HTTP/1.1 4"], 2),
    ],
    ids=range(8),
)
async def test_an_answer_is_read_whole_and_only_a_clean_connection_is_kept(answer, connections):
    async with talking(answer, answer) as (server, client):
        assert [await client._request("GET", "/") for _ in range(2)] == [7, 7]
    assert server.opened == connections
    await eventually(lambda: server.closed == connections)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ([CLOSE], "closed early"),
        ([OK + b"Content-Length: 2\r\n\r\n7", CLOSE], "closed early"),
        ([OK + b"Transfer-Encoding: chunked\r\n\r\n1\r\n7\r\n", CLOSE], "closed early"),
        ([b"AMQP\0\0\x09\x01"], "not HTTP"),
        ([], "no answer in 0.5 s"),
        ([b"HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n"], "answered 503"),
    ],
    ids=range(6),
)
async def test_half_an_answer_is_none_and_spoils_no_later_one(answer, cause):
    async with talking(answer, [SEVEN]) as (_, client):
        with pytest.raises(Unavailable, match=cause):
            await client._request("GET", "/", timeout=30 if answer else 0.5)
        assert await client._request("GET", "/") == 7


async def test_an_answer_that_trickles_is_not_silence_and_a_redirect_is_not_followed():
    trickle = [OK + b"Content-Length: 13\r\n\r\n", *[0.1, b" "] * 12, b"7"]
    moved = [b"HTTP/1.1 307 Moved\r\nLocation: /other\r\nContent-Length: 0\r\n\r\n"]
    async with talking(trickle, moved) as (_, client):
        assert await client._request("GET", "/", timeout=1) == 7
        with pytest.raises(ApiError, match="answered 307"):
            await client._request("GET", "/")


async def test_the_server_sees_a_caller_leave_and_an_idle_connection_end(monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.01)
    async with talking([SEVEN], [], []) as (server, client):
        await client._request("GET", "/")
        await eventually(lambda: server.closed == 1)
        cancelled, left = (asyncio.create_task(client._request("GET", "/")) for _ in range(2))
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
