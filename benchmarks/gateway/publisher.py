"""A bare AMQP publisher. A client library would spend more on a message than any server here."""

import asyncio
from functools import cache
from urllib.parse import urlsplit

from pamqp import body, commands, frame, header

from handrail.broker import JSON

_CHANNEL = 1


class Publisher:
    async def connect(self, url):
        parts = urlsplit(url)
        self._reader, self._writer = await asyncio.open_connection(parts.hostname, parts.port)
        self._writer.write(header.ProtocolHeader().marshal())
        await self._next_frame()
        login = commands.Connection.StartOk(response=f"\0{parts.username}\0{parts.password}")
        tune = await self._ask(login, 0)
        tuned = commands.Connection.TuneOk(tune.channel_max, tune.frame_max, heartbeat=0)
        self._writer.write(frame.marshal(tuned, 0))
        await self._ask(commands.Connection.Open("/"), 0)
        await self._ask(commands.Channel.Open())
        return self

    async def declare(self, exchange, durable):
        await self._ask(commands.Exchange.Declare(0, exchange, "fanout", durable=durable))

    async def delete(self, queue):
        await self._ask(commands.Queue.Delete(0, queue))

    def send(self, frames):
        self._writer.write(frames)

    def close(self):
        self._writer.close()

    async def _ask(self, request, channel=_CHANNEL):
        self._writer.write(frame.marshal(request, channel))
        answer = await self._next_frame()
        if answer.name.endswith(".Close"):
            raise RuntimeError(answer.reply_text)
        return answer

    async def _next_frame(self):
        head = await self._reader.readexactly(7)
        rest = await self._reader.readexactly(int.from_bytes(head[3:]) + 1)
        return frame.unmarshal(head + rest)[2]


def encode(exchange, user, message, content_type=JSON):
    """The frames of one message, which must fit the broker's 128 KiB frame."""
    content = frame.marshal(body.ContentBody(message), _CHANNEL)
    return _method(exchange, user) + _header(len(message), content_type) + content


@cache
def _method(exchange, user):
    return frame.marshal(commands.Basic.Publish(exchange=exchange, routing_key=user), _CHANNEL)


@cache
def _header(size, content_type):
    properties = commands.Basic.Properties(content_type=content_type)
    return frame.marshal(header.ContentHeader(0, size, properties), _CHANNEL)
