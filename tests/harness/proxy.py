"""A TCP proxy on loopback that breaks its connections on request."""

import asyncio
import contextlib
from dataclasses import dataclass
from urllib.parse import urlsplit

import pytest

from handrail_cli.stack.ports import HOST, free_port


@dataclass(eq=False)
class _Link:
    client: asyncio.StreamWriter
    server: asyncio.StreamWriter
    severed: bool = False


class Proxy:
    """Use as `async with Proxy(url) as link`; `link.url` is `url` by way of the proxy."""

    def __init__(self, url, tls=None):
        """With `tls`, a server's context, clients speak TLS to the proxy."""
        self._tls = tls
        self._target = urlsplit(url)
        self.port = free_port()
        credentials, at, _ = self._target.netloc.rpartition("@")
        self.url = self._target._replace(netloc=f"{credentials}{at}{HOST}:{self.port}").geturl()
        self._links = set()
        self._tasks = set()
        self._refusing = False
        self._flowing = asyncio.Event()
        self._flowing.set()

    async def __aenter__(self):
        self._listener = await asyncio.start_server(self._accept, HOST, self.port, ssl=self._tls)
        return self

    async def __aexit__(self, *_):
        self._listener.close()
        self.refuse()
        self._flowing.set()
        await asyncio.gather(*self._tasks)

    @property
    def connections(self):
        return sum(not link.severed for link in self._links)

    def cut(self, side=None):
        """Drop every connection. With a `side`, "client" or "server", the other is not told."""
        for link in self._links:
            link.severed = True
            for end in [side] if side else ["client", "server"]:
                getattr(link, end).transport.abort()

    def blackhole(self):
        """Keep connections open and accept new ones, but pass nothing until `restore`."""
        self._flowing.clear()

    def refuse(self):
        """Drop every connection, and each new one at once, until `restore`."""
        self._refusing = True
        self.cut()

    def restore(self):
        self._refusing = False
        self._flowing.set()

    def _accept(self, reader, writer):
        task = asyncio.create_task(self._relay(reader, writer))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _relay(self, from_client, client):
        with contextlib.closing(client), contextlib.suppress(OSError):
            if self._refusing:
                return
            target = self._target
            from_server, server = await asyncio.open_connection(target.hostname, target.port)
            with contextlib.closing(server):
                if self._refusing:
                    return
                link = _Link(client, server)
                self._links.add(link)
                await asyncio.gather(
                    self._pump(link, from_client, server), self._pump(link, from_server, client)
                )
                self._links.discard(link)

    async def _pump(self, link, reader, writer):
        with contextlib.suppress(OSError):
            while data := await reader.read(65536):
                await self._flowing.wait()
                if not link.severed:
                    writer.write(data)
                    await writer.drain()
        await self._flowing.wait()
        if not link.severed:
            writer.close()


@pytest.fixture
async def proxy():
    async with contextlib.AsyncExitStack() as stack:
        yield lambda url: stack.enter_async_context(Proxy(url))
