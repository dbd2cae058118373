"""A bare HTTP client. This process also runs every proxy, and a full client would starve them."""

import asyncio
import json
from collections import defaultdict
from urllib.parse import urlsplit

import httptools


class Answer:
    def __init__(self, request):
        self.request = request
        self.status = None
        self.content = bytearray()
        self.is_complete = False

    def json(self):
        return json.loads(self.content)

    def on_body(self, chunk):
        self.content += chunk

    def on_message_complete(self):
        self.is_complete = True


class Connections:
    def __init__(self):
        self._idle = defaultdict(list)

    async def request(self, method, url, path, token, body, timeout):
        """Raises OSError if no whole answer comes in time."""
        content = b"" if body is None else json.dumps(body).encode()
        answer = Answer(f"{method} {path}")
        head = f"{answer.request} HTTP/1.1\r\nHost: chaos\r\nAuthorization: Bearer {token}\r\n"
        head += f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n"
        parser = httptools.HttpResponseParser(answer)
        async with asyncio.timeout(timeout):
            reader, writer = await self._take(url)
            try:
                writer.write(head.encode() + content)
                while not answer.is_complete:
                    if not (data := await reader.read(2**18)):
                        raise ConnectionResetError
                    parser.feed_data(data)
            except BaseException:
                writer.close()
                raise
        self._idle[url].append((reader, writer))
        answer.status = parser.get_status_code()
        return answer

    def close(self):
        for connections in self._idle.values():
            for _, writer in connections:
                writer.close()

    async def _take(self, url):
        while self._idle[url]:
            reader, writer = self._idle[url].pop()
            if not (reader.at_eof() or writer.is_closing()):
                return reader, writer
            writer.close()
        return await asyncio.open_connection(urlsplit(url).hostname, urlsplit(url).port)
